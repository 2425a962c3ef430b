"""The one place that chooses a solver."""

from shrinkage.arrays import Matrix, Vector
from shrinkage.design.problems.base import MANY_LEVELS, Problem
from shrinkage.design.routes.objective import Objective
from shrinkage.penalties.base import Penalty
from shrinkage.penalties.elastic_net import ElasticNetPenalty
from shrinkage.runtime import memory
from shrinkage.solvers.active_set.path import by_active_set
from shrinkage.solvers.active_set.walk import FEW_TERMS
from shrinkage.solvers.fits import Fits
from shrinkage.solvers.paths.solve import solve_exactly, suits_a_spectrum
from shrinkage.solvers.ridge.cheapest import by_cheapest

VERY_WIDE = 8  # terms a row: then each fold's own spectrum pays for solving the folds apart
LANE_NUMBERS = 300  # what the lanes hold for each term
MOST_TERMS = 50  # a row: with more, the best fit is usually too close for lanes
LEAST_ROWS = 120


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
        is_ridge = not penalty.selects and whole.outputs == 1
        is_apart = is_very_wide or (is_ridge and whole.design.sample.is_spanned)
        return whole.loss.smooth and not (is_apart and suits_a_spectrum(whole, penalty, lams))
    if len(whole.total) > 1 and not penalty.joint:
        return False
    # The lasso's pivots are exact, and quicker too until thousands of sparse columns are active.
    is_scattered = whole.large and whole.is_sparse and whole.design_of_rows is not None
    if is_scattered and not penalty.selects:  # conjugate gradients are quick but for crossed levels
        is_scattered = whole.level_block is not None and len(whole.level_block.others) > MANY_LEVELS
    return not penalty.plain or is_scattered


def tries_lanes(whole: Problem, penalty: Penalty) -> bool:
    """Whether an automatic grid, which ends early, is likely to be quicker in lanes than by pivots.

    It is not on few rows or terms, or on spectra.
    """
    if isinstance(whole, Objective) or len(whole.total) > 1 or not penalty.selects:
        return False
    terms, rows = len(whole.live), whole.margins.rows
    is_sized = rows >= LEAST_ROWS and FEW_TERMS < terms <= MOST_TERMS * rows
    if not is_sized or whole.is_sparse or not whole.design_of_rows:
        return False
    is_spanned = whole.design_of_rows().sample.is_spanned
    return not is_spanned and memory.fits((LANE_NUMBERS + rows) * terms)
