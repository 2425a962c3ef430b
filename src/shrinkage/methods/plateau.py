"""Where the terms that are in are not shrunk, the risk stays level until another enters."""

import numpy as np

from shrinkage.arrays import Matrix
from shrinkage.design.problems.base import Problem
from shrinkage.methods.base import Fits

LEVEL = 1e-6  # of the risk
LAST = 5  # points


def ends_on_a_plateau(whole: Problem, fits: Fits, risk: Matrix) -> bool:
    """Whether the best fit lasts to the end of the grid, with terms still to enter.

    Not even noise has then entered in any fold, so a smaller effect may be next.
    """
    level = (risk[-LAST:] <= risk.min(axis=0) * (1 + LEVEL)).all(axis=0)
    return bool(level.any() and np.any(level & (fits.df()[-1] < whole.most_rank)))
