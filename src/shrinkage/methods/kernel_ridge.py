"""Kernel ridge: minimise RSS + λ‖f‖² with a free intercept. It is ridge on a kernel's features."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from shrinkage.arguments import (
    KernelChoice,
    Numbers,
)
from shrinkage.arrays import Array, Index, Vector
from shrinkage.design.kernels import kernel_design, kernel_inputs
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.base import Design
from shrinkage.design.routes.kernel import NystromDesign, kernel_map
from shrinkage.design.scaling import Scaling
from shrinkage.design.summaries.moments import MOST_CONDITION
from shrinkage.design.workspace import Workspace
from shrinkage.errors import RankWarning, SettingError
from shrinkage.messages import Argument
from shrinkage.methods import axis
from shrinkage.methods.axis import Axis
from shrinkage.methods.base import Chosen, Description, Fits, Method
from shrinkage.methods.ridge import MARGIN
from shrinkage.model.parts.kernels import KERNELS, WITH_GAMMA, Kernel
from shrinkage.model.parts.results import KernelResult
from shrinkage.penalties.ridge import RidgePenalty
from shrinkage.settings import Settings, require_one_of
from shrinkage.solvers.choose import solve

SMALLEST_LAM = 1e-12  # of the kernel's largest eigenvalue; below it, rounding decides the fit
GAMMA_STEP = 10**0.5


@dataclass(frozen=True, eq=False)
class KernelRidge(Method):
    lam: Numbers = None
    gamma: Numbers = None
    kernel: KernelChoice = "rbf"
    degree: int = 3
    coef0: float = 1.0
    centers: int | None = None

    name = "kernel"
    leaves_one_out = True

    def axes(self) -> tuple[Axis, ...]:
        if not callable(self.kernel):
            require_one_of("kernel", self.kernel, KERNELS)
        for name, value in (
            ("degree", self.degree),
            ("centers", 1 if self.centers is None else self.centers),
        ):
            if not isinstance(value, Integral) or value < 1:
                raise SettingError(
                    Argument(name), f" must be a whole number from 1 up, not {value!r}."
                )
        if not isinstance(self.coef0, Real) or not self.coef0 >= 0:
            raise SettingError(Argument("coef0"), f" cannot be negative, but it is {self.coef0!r}.")
        lams, gammas = axis.penalty("lam", self.lam), axis.allowance("gamma", self.gamma)
        if self.kernel in WITH_GAMMA:
            if gammas.values is not None and not 0 < gammas.values[0] <= gammas.values[-1] < np.inf:
                raise SettingError(Argument("gamma"), " must be positive and finite.")
            return lams, gammas
        if self.gamma is not None:
            raise SettingError(
                Argument("gamma"), f" has no meaning for the kernel {self.kernel!r}. Leave it out."
            )
        return (lams,)

    def stage(self, workspace: Workspace, settings: Settings) -> tuple[Design, Scaling]:
        return kernel_design(workspace, settings, self._kernel, self.centers)

    def second_grid(self, workspace: Workspace, settings: Settings) -> Vector:
        """Around 1 over the mean distance between rows."""
        base, scaling = kernel_inputs(workspace, settings, self._kernel, self.centers)
        margins, kernel = base.margins, self._kernel
        variances = margins.squares[: margins.width] / margins.weight
        distance = 2 * variances @ scaling.units(margins).multiplier ** 2
        if self.kernel == "laplacian":
            rows = kernel_map(kernel, base.sample.batch[:500], margins, scaling).anchors
            distance = kernel.distances(rows, rows).mean()
        return GAMMA_STEP ** np.arange(-2, 2) / (distance or 1.0)

    def second_further(self, start: Vector, grid: Vector, best: Index) -> Vector:
        """Down to 1e-3 of the natural size, where the kernel is all but linear; up to 1e6."""
        natural, beyond = start[2], []
        if best.min() == 0 and grid[0] > 1.01e-3 * natural:
            beyond.append(grid[0] / GAMMA_STEP)
        if best.max() == len(grid) - 1 and grid[-1] < 0.99e6 * natural:
            beyond.append(grid[-1] * GAMMA_STEP)
        return np.array(beyond)

    def grid(self, whole: Problem) -> Array:
        top = _largest_eigenvalue(whole)
        # With Nyström features a smaller λ needs a QR pass, so it waits until it is called for.
        bottom = 100 * SMALLEST_LAM if self.centers is None else 2 / MOST_CONDITION
        return np.append(np.inf, axis.decades(MARGIN * top, bottom * top, 4))

    def further(self, whole: Problem, grid: Array, best: Index) -> Array:
        floor = 2 * SMALLEST_LAM * _largest_eigenvalue(whole)
        at_the_end = best.max() == len(grid) - 1 and grid[-1] > 1.01 * floor
        return axis.decades(grid[-1], floor, 4)[1:] if at_the_end else grid[:0]

    def path(self, problem: Problem, grid: Array) -> Fits:
        return solve(problem, RidgePenalty(), problem.share * grid[:, None])

    def describe(self, chosen: Chosen) -> Description:
        problem, lams = chosen.problem, chosen.lams
        gammas = None if self.gamma is None else np.full(len(lams), self._kernel.gamma)
        result = KernelResult(lams, gammas)
        if isinstance(chosen.design, NystromDesign):
            nystrom, theta = chosen.design.nystrom, chosen.theta
            intercepts = problem.units.intercepts(chosen.support, theta[:, None])[0]
            final = nystrom.whitening[:, chosen.support] @ theta, intercepts
            return Description(result, features=nystrom.features, final=final)
        cautions = []
        values = problem.spectrum().values if problem.has_spectrum else np.empty(0)
        if len(values) and values[-1] + lams.min() < SMALLEST_LAM * values[0]:
            singular = (
                "The kernel matrix is singular to working precision, and the penalty is too small "
                "to make up for it, so its weakest directions are left out. Use "
            )
            advice = Argument("lam"), f" ≥ {SMALLEST_LAM * values[0]:.1e}."
            cautions.append(RankWarning(singular, *advice, topic="rank"))
        return Description(result, features=problem.features, cautions=tuple(cautions))

    @property
    def _kernel(self) -> Kernel:
        gamma = 1.0 if self.gamma is None else axis.single(self.gamma)
        return Kernel(self.kernel, gamma, int(self.degree), float(self.coef0))


def _largest_eigenvalue(whole: Problem) -> float:
    return float(whole.spectrum(np.inf).values.max(initial=1e-200))
