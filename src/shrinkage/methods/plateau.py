"""Where the terms that are in are not shrunk, the risk stays level until another enters."""

from collections.abc import Callable

import numpy as np

from shrinkage.arrays import Matrix
from shrinkage.design.problems.base import Problem
from shrinkage.methods.base import Fits

LEVEL = 1e-4  # of the risk
LAST = 5  # points


def ends_on_a_plateau(whole: Problem, fits: Callable[[], Fits], risk: Matrix) -> bool:
    """Whether the best fit lasts to the end of the grid, with terms still to enter.

    Not even noise has then entered in any fold, so a smaller effect may be next.
    """
    level = (risk[-LAST:] <= risk.min(axis=0) * (1 + LEVEL)).all(axis=0)
    if not level.any():
        return False
    # One level of a text column is implied by its others, and need never enter.
    implied = np.count_nonzero(np.bincount(whole.scaling.owners[whole.live]) > 1)
    return bool(np.any(level & (fits().df()[-1] < whole.most_rank - implied)))
