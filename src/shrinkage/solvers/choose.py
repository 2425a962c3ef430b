"""The one place that chooses a solver."""

from shrinkage.arrays import Matrix, Vector
from shrinkage.design.problems.base import MANY_LEVELS, Problem
from shrinkage.design.routes.objective import Objective
from shrinkage.penalties.base import Penalty
from shrinkage.penalties.elastic_net import ElasticNetPenalty
from shrinkage.runtime import memory
from shrinkage.solvers.fits import Fits
from shrinkage.solvers.paths.covariance import by_covariance
from shrinkage.solvers.paths.solve import solve_exactly, suits_a_spectrum
from shrinkage.solvers.ridge.cheapest import by_cheapest

VERY_WIDE = 8  # terms a row: then each fold's own spectrum pays for solving the folds apart
# The most terms whose G is formed whole: of any data, and where a working set gains little.
FEW_TERMS, MOST_TERMS = 1024, 5000


def solve(problem: Problem, penalty: Penalty, lams: Matrix) -> Fits:
    """Minimise the problem's loss plus the penalty, for each λ.

    `lams` is (points, 1 or responses), largest first, and is what this training set is to get.
    """
    if not isinstance(problem, Objective) and penalty.plain:
        if not isinstance(penalty, ElasticNetPenalty):
            return by_cheapest(problem, lams)
        if _suits_covariance(problem):
            return by_covariance(problem, penalty, lams)
    return solve_exactly(problem, penalty, lams)


def in_lanes(whole: Problem, penalty: Penalty, lams: Vector) -> bool:
    """Whether the folds' paths are to be solved side by side, and not one by one."""
    if isinstance(whole, Objective):
        is_very_wide = len(whole.live) > VERY_WIDE * whole.free_rows or not lams.any()
        is_ridge = not penalty.selects and whole.outputs == 1
        is_apart = is_very_wide or (is_ridge and whole.design.sample.is_spanned)
        return whole.loss.smooth and not (is_apart and suits_a_spectrum(whole, penalty, lams))
    if len(whole.total) > 1 and not penalty.joint:
        return False
    if not penalty.plain:
        return True
    if whole.design_of_rows is None:
        return False
    if penalty.selects:
        return not _suits_covariance(whole)
    # For ridge, conjugate gradients are quick but for crossed levels.
    levels = whole.level_block if whole.large and whole.is_sparse else None
    return levels is not None and len(levels.others) > MANY_LEVELS


def in_lanes_by_response(whole: Problem, penalty: Penalty) -> bool:
    """Whether several responses gain nothing from each other, so each had better go in lanes."""
    if isinstance(whole, Objective) or len(whole.total) == 1 or penalty.joint:
        return False
    is_wide = whole.large or len(whole.live) > whole.free_rows
    return is_wide and penalty.selects and not (penalty.plain and _suits_covariance(whole))


def _suits_covariance(problem: Problem) -> bool:
    """G is worth forming if it is small, is at hand, or serves several responses.

    So it is on spectra, where the strong rule leaves few columns out and a descent crawls.
    """
    terms, rows = len(problem.live), problem.design_of_rows and problem.design_of_rows()
    if terms > MOST_TERMS or not problem.decomposable or not memory.fits(4 * terms**2):
        return False
    if terms <= FEW_TERMS or len(problem.total) > 1 or not problem.forming_cost:
        return True
    return bool(rows and rows.sample.is_spanned)
