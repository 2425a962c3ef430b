"""Kernel ridge: minimise RSS + λ‖f‖² with a free intercept. It is ridge on a kernel's features."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from shrinkage.arrays import Array, Index, Vector, is_sparse
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.base import Design
from shrinkage.design.routes.kernel import KernelDesign, Nystrom, NystromDesign, kernel_map
from shrinkage.design.sample import MOST_ROWS
from shrinkage.design.scaling import Scaling
from shrinkage.design.summaries.moments import MOST_CONDITION
from shrinkage.design.workspace import Workspace
from shrinkage.errors import DataError, RankWarning, SettingError
from shrinkage.methods import axis
from shrinkage.methods.axis import Axis
from shrinkage.methods.base import Chosen, Description, Fits, Method
from shrinkage.methods.ridge import MARGIN, ridge_fits
from shrinkage.model.kernels import KERNELS, WITH_GAMMA, Kernel
from shrinkage.runtime import memory
from shrinkage.runtime.devices import HOST
from shrinkage.settings import Settings, require_one_of

SMALLEST_LAM = 1e-12  # of the kernel's largest eigenvalue; below it, rounding decides the fit
GAMMA_STEP = 10**0.5
MATRICES_AT_ONCE = 7  # n×n: the kernel, LAPACK's workspace, and the best γ's eigenvectors


@dataclass(frozen=True, eq=False)
class KernelRidge(Method):
    lam: Any = None
    gamma: Any = None
    kernel: Any = "rbf"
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
                raise SettingError(f"{name} must be a whole number from 1 up, not {value!r}.")
        if not isinstance(self.coef0, Real) or not self.coef0 >= 0:
            raise SettingError(f"coef0 cannot be negative, but it is {self.coef0!r}.")
        lams, gammas = axis.penalty("lam", self.lam), axis.allowance("gamma", self.gamma)
        if self.kernel in WITH_GAMMA:
            if gammas.values is not None and not 0 < gammas.values[0] <= gammas.values[-1] < np.inf:
                raise SettingError("gamma must be positive and finite.")
            return lams, gammas
        if self.gamma is not None:
            raise SettingError(
                f"gamma has no meaning for the kernel {self.kernel!r}. Leave it out."
            )
        return (lams,)

    def stage(self, workspace: Workspace, settings: Settings) -> tuple[Design, Scaling]:
        base, scaling = self._base(workspace, settings)
        kernel = self._kernel(float(np.ravel(self.gamma or 1.0)[0]))
        if self.centers is None:
            return KernelDesign(workspace.rows, kernel), scaling
        anchors = base.sample.batch[: self.centers]
        nystrom = Nystrom.of(kernel_map(kernel, anchors, base.margins, scaling), anchors)
        design = NystromDesign(nystrom, workspace.source, workspace.folds, workspace.seed)
        return design, Scaling.plain(design.margins.width, settings.fit_intercept)

    def second_grid(self, workspace: Workspace, settings: Settings) -> Vector:
        """Around 1 over the mean distance between rows."""
        base, scaling = self._base(workspace, settings)
        margins, kernel = base.margins, self._kernel(1.0)
        variances = margins.squares[: margins.width] / margins.weight
        distance = 2 * variances @ scaling.units(margins).multiplier ** 2
        if self.kernel == "laplacian":
            rows = kernel_map(kernel, base.sample.batch[:500], margins, scaling).anchors
            distance = kernel.distances(rows, rows, HOST).mean()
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
        lams = grid * problem.share
        return ridge_fits(problem.spectrum(lams.min()), lams[:, None])

    def describe(self, chosen: Chosen) -> Description:
        assert chosen.fits.lams is not None
        problem, lams = chosen.problem, chosen.pick(chosen.fits.lams)
        each = {"lam": lams}
        if self.gamma is not None:
            each["gamma"] = np.full(len(lams), np.ravel(self.gamma)[0], float)
        if isinstance(chosen.design, NystromDesign):
            nystrom, theta = chosen.design.nystrom, chosen.theta
            intercepts = problem.units.intercepts(chosen.support, theta[:, None])[0]
            final = nystrom.whitening[:, chosen.support] @ theta, intercepts
            return Description(each, features=nystrom.features, final=final)
        values, cautions = problem.spectrum().values, []
        if len(values) and values[-1] + lams.min() < SMALLEST_LAM * values[0]:
            message = (
                "The kernel matrix is singular to working precision, and lam is too small to make "
                "up for it, so its weakest directions are left out. "
                f"Use lam ≥ {SMALLEST_LAM * values[0]:.1e}."
            )
            cautions.append(RankWarning(message))
        return Description(each, features=problem.features, cautions=tuple(cautions))

    def _kernel(self, gamma: float) -> Kernel:
        return Kernel(self.kernel, gamma, int(self.degree), float(self.coef0))

    def _base(self, workspace: Workspace, settings: Settings) -> tuple[Design, Scaling]:
        """The design of the inputs themselves, once it is known that the job can be done."""
        self._require_room(workspace)
        base = workspace.rows if workspace.source.loaded is not None else workspace.design
        scaling = workspace.scaling(settings, base, reference=False)
        if scaling.kept.any():
            raise SettingError(
                "Kernel ridge has no coefficient for a column, so it cannot keep one."
            )
        return base, scaling

    def _require_room(self, workspace: Workspace) -> None:
        batch, advice = (
            workspace.source.loaded,
            "Pass centers=m, such as centers=1000, to use m Nyström features.",
        )
        if self.kernel == "precomputed":
            if batch is None or self.centers is not None:
                raise SettingError("A precomputed kernel must be in memory, and takes no centers.")
            if batch.X.shape[0] != batch.X.shape[1]:
                raise DataError(f"A precomputed kernel must be square, not {batch.X.shape}.")
        if self.centers is not None:
            if self.centers > MOST_ROWS:
                raise SettingError(f"centers can be at most {MOST_ROWS:,}.")
            summaries = 2 * (workspace.folds.cells + 8) * self.centers**2
            memory.require(summaries, f"{self.centers:,} centres", "Use fewer centers or folds.")
        elif batch is None:
            raise SettingError(
                f"Kernel ridge needs its rows in memory, and these are streamed. {advice}"
            )
        else:
            rows = len(batch)
            copies = 3 * rows * batch.X.shape[1] if is_sparse(batch.X) else 0
            memory.require(
                MATRICES_AT_ONCE * rows**2 + copies, f"The kernel matrix of {rows:,} rows", advice
            )


def _largest_eigenvalue(whole: Problem) -> float:
    return float(whole.spectrum(np.inf).values.max(initial=1e-200))
