"""What the penalties with a corner at 0 share: a grid of λ that sets out from the empty model."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shrinkage.arguments import Numbers
from shrinkage.arrays import Array, Index, Vector
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.objective import Objective
from shrinkage.methods import axis
from shrinkage.methods.axis import Axis
from shrinkage.methods.base import Fits, Method
from shrinkage.penalties.base import Penalty
from shrinkage.runtime.threads import blas_for
from shrinkage.settings import require_one_of
from shrinkage.solvers.choose import solve
from shrinkage.solvers.paths.null import linearised

STEPS = 24.75  # of λ to a factor of ten: 100 points span 1e4
MANY_ROWS = 300


@dataclass(frozen=True, eq=False, kw_only=True)
class Selecting(Method):
    lam: Numbers = None
    positive: bool = False

    any_family = True

    @abstractmethod
    def penalty_on(self, problem: Problem) -> Penalty: ...

    def axes(self) -> tuple[Axis, ...]:
        require_one_of("positive", self.positive, (True, False))
        return (axis.penalty("lam", self.lam),)

    def grid(self, whole: Problem) -> Array:
        penalty = self.penalty_on(whole)
        together = penalty.joint or isinstance(whole, Objective)
        with blas_for(whole.margins.rows * whole.margins.width):
            tops = _largest_penalties(linearised(whole)[0], penalty, together)
        if not tops.any():
            return np.zeros(1)
        high, low = tops.max(), tops[tops > 0].min()
        # Adaptive weights square the spread of the λ at which terms enter.
        power = 1 if penalty.emphasis is None else 1.5
        if whole.large:  # on tall data, far enough for a rare level with a large effect to enter
            rare = np.median(whole.diagonal[whole.live]) / whole.diagonal.max()
            depth = min(1 / 20, rare / 2 if len(whole.live) < whole.free_rows else 1)
            return axis.decades(high, low * depth**power, STEPS / power)
        # The folds of nearly square data are wide, and a path that all but interpolates is dear.
        is_wide = len(whole.live) >= whole.free_rows * (0.9 if whole.free_rows > MANY_ROWS else 1)
        if is_wide and not self._on_spectra(whole):
            depth = 25 if penalty.concave else 100
            if isinstance(whole, Objective) and not whole.loss.additive:
                depth /= 5  # Cox's fit is far past its best by then, and each further one is dear
            return axis.decades(high, low / depth**power, 2 * STEPS / power)
        # A column of small norm enters late, however much it explains.
        norms = np.sqrt(whole.diagonal / whole.scaling.factors)[whole.live]
        depth = min(1e-4, 1e-3 * norms.min() / norms.max())
        return axis.decades(high, low * depth**power, STEPS / power)

    def further(self, whole: Problem, grid: Array, best: Index) -> Array:
        if best.max() < len(grid) - 1 or grid[-1] == 0:
            return grid[:0]
        if whole.large:  # by a third of the way so far
            lower = axis.decades(grid[-1], grid[-1] * (grid[-1] / grid[0]) ** (1 / 3), STEPS)[1:]
        elif self._would_ask_again(whole):
            lower = grid[-1] * np.logspace(-0.1, -6, 60)
            lower = lower[: max(40, np.count_nonzero(lower > 1e-7 * grid[0]) + 1)]
        else:
            lower = grid[-1] * np.logspace(-0.1, -2, 20)
        return lower if lower[-1] > 1e-7 * grid[0] else np.append(lower, 0.0)

    def _would_ask_again(self, whole: Problem) -> bool:
        """The path must end in least squares or ridge, and not in a fit through every row."""
        ridge = self.penalty_on(whole).ridge(np.zeros(1))[0]
        tall = whole.most_rank == len(whole.live)
        if len(whole.total) > 1:
            return tall or bool(ridge)
        return bool(ridge) and not tall and not isinstance(whole, Objective)

    def ends_once_turned(self, whole: Problem) -> bool:
        return not self._on_spectra(whole)

    def _on_spectra(self, whole: Problem) -> bool:
        """There what predicts may be a small difference of columns, which enters late."""
        if not isinstance(whole, Objective) or len(whole.live) < whole.free_rows:
            return False
        return self.penalty_on(whole).plain and whole.design.sample.is_spanned

    def penalty_along(self) -> Callable[[Problem], Penalty] | None:
        return self.penalty_on

    def path(self, problem: Problem, grid: Array) -> Fits:
        return solve(problem, self.penalty_on(problem), problem.share * grid[:, None])


def _largest_penalties(problem: Problem, penalty: Penalty, together: bool) -> Vector:
    """For each response, or for them `together`, the λ from which up the model is empty."""
    cross, factors = problem.cross[problem.live], problem.scaling.factors
    if together or penalty.emphasis is None:
        gradient = cross[:, :, None] if together else cross[:, None]
        return np.asarray(
            penalty.screening_rule(factors).entry_lams(problem.live, gradient).max(0, initial=0)
        )
    rules = (penalty.screening_rule(factors, response) for response in range(cross.shape[1]))
    pairs = zip(rules, cross.T[:, :, None, None], strict=True)
    return np.array([rule.entry_lams(problem.live, each).max(initial=0) for rule, each in pairs])
