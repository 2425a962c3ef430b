"""The one place that chooses a solver."""

from shrinkage.arrays import Matrix
from shrinkage.design.problems.base import Problem
from shrinkage.design.problems.objective import Objective
from shrinkage.penalties.base import Penalty
from shrinkage.penalties.sizes import Sizes
from shrinkage.solvers.active_set.path import by_active_set
from shrinkage.solvers.blocks.path import by_blocks
from shrinkage.solvers.fits import Fits
from shrinkage.solvers.newton.paths import by_newton
from shrinkage.solvers.ridge import by_cheapest
from shrinkage.solvers.simplex.path import by_simplex


def solve(problem: Problem, penalty: Penalty, lams: Matrix) -> Fits:
    """Minimise the problem's loss plus the penalty, for each λ.

    `lams` is (points, 1 or responses), largest first, and is what this training set is to get.
    """
    if isinstance(problem, Objective):
        return (by_newton if problem.loss.smooth else by_simplex)(problem, penalty, lams)
    if not penalty.plain:
        return by_blocks(problem, penalty, lams)
    if isinstance(penalty, Sizes):
        return by_active_set(problem, penalty, lams)
    return by_cheapest(problem, lams)
