"""The one place that chooses a solver."""

import numpy as np

from shrinkage.arrays import Matrix, Vector
from shrinkage.design.problems.base import MANY_LEVELS, Problem
from shrinkage.design.routes.objective import Objective
from shrinkage.penalties.base import Penalty
from shrinkage.penalties.elastic_net import ElasticNetPenalty
from shrinkage.solvers.active_set.path import by_active_set
from shrinkage.solvers.active_set.walk import FEW_TERMS
from shrinkage.solvers.fits import Fits
from shrinkage.solvers.paths.solve import solve_exactly, suits_a_spectrum
from shrinkage.solvers.ridge.cheapest import by_cheapest

VERY_WIDE = 8  # terms a row: then each fold's own spectrum pays for solving the folds apart
FEW_POINTS, PROBED = 10, 50
SPANNED = 0.05  # the middle eigenvalue of the correlations of so many columns


def solve(problem: Problem, penalty: Penalty, lams: Matrix) -> Fits:
    """Minimise the problem's loss plus the penalty, for each λ.

    `lams` is (points, 1 or responses), largest first, and is what this training set is to get.
    """
    if isinstance(problem, Objective) or not penalty.plain:
        return solve_exactly(problem, penalty, lams)
    if isinstance(penalty, ElasticNetPenalty):
        return by_active_set(problem, penalty, lams)
    return by_cheapest(problem, lams)


def in_lanes(whole: Problem, penalty: Penalty, lams: Vector) -> bool:
    """Whether the folds' paths are to be solved side by side, and not one by one."""
    if isinstance(whole, Objective):
        is_very_wide = len(whole.live) > VERY_WIDE * whole.free_rows or not lams.any()
        return whole.loss.smooth and not (is_very_wide and suits_a_spectrum(whole, penalty, lams))
    if len(whole.total) > 1 and not penalty.joint:
        return False
    if not penalty.plain or whole.design_of_rows is None:
        return not penalty.plain
    is_scattered = whole.large and whole.is_sparse
    if not penalty.selects:  # conjugate gradients are quick but for crossed levels
        block = whole.level_block if is_scattered else None
        return block is not None and len(block.others) > MANY_LEVELS
    # The lasso's pivots are exact, and quicker too on few terms or points, and on spectra.
    is_long = len(whole.live) > FEW_TERMS and len(lams) > FEW_POINTS
    return is_scattered or (is_long and not whole.is_sparse and not _is_collinear(whole))


def _is_collinear(whole: Problem) -> bool:
    """Whether columns are all but spanned by a few others, so that a descent would crawl."""
    count = min(PROBED, whole.free_rows // 2 + 1)
    terms = whole.live[np.linspace(0, len(whole.live) - 1, count).astype(int)]
    roots = np.sqrt(whole.diagonal[terms])
    values = np.linalg.eigvalsh(whole.block(terms, terms) / np.outer(roots, roots))
    return bool(np.median(values) < SPANNED)
