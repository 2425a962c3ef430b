"""Ridge regression: minimise RSS + λ‖θ‖², or RSS subject to ‖θ‖² ≤ t."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shrinkage.arguments import (
    Numbers,
    Ranges,
)
from shrinkage.arrays import Array, Index
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.objective import Objective
from shrinkage.design.scaling import Scaling
from shrinkage.design.workspace import Workspace
from shrinkage.errors import RankWarning
from shrinkage.messages import Argument
from shrinkage.methods import axis, limits
from shrinkage.methods.axis import Axis
from shrinkage.methods.base import Chosen, Description, Fits, Method
from shrinkage.model.parts.coefficients import Shrunk
from shrinkage.model.parts.results import RidgeResult
from shrinkage.penalties.base import Penalty
from shrinkage.penalties.ridge import RidgePenalty
from shrinkage.settings import CRITERIA
from shrinkage.solvers.choose import solve
from shrinkage.solvers.paths.null import linearised
from shrinkage.solvers.ridge.spectral import by_spectrum, lam_for_bound, lam_for_df

MARGIN = 1e3  # beyond the spectrum by this factor, λ changes the fit by a thousandth at most


@dataclass(frozen=True, eq=False)
class Ridge(Method):
    lam: Numbers = None
    bound: Numbers = None
    df: Numbers = None
    limits: Ranges = None

    name = "ridge"
    any_family = leaves_one_out = True
    criteria = CRITERIA

    def axes(self) -> tuple[Axis, ...]:
        form = axis.only_one(lam=self.lam, bound=self.bound, df=self.df)
        if limits.ranges(self.limits) and form != "lam":
            raise limits.not_beside(Argument(form), Argument("limits"))
        return ((axis.penalty if form == "lam" else axis.allowance)(form, getattr(self, form)),)

    def squared_only(self) -> tuple[Argument, ...]:
        return tuple(Argument(name) for name in ("bound", "df") if getattr(self, name) is not None)

    def has_closed_leave_one_out(self) -> bool:
        return not self.limits

    def structured(self, scaling: Scaling, workspace: Workspace) -> Scaling:
        return limits.with_limits(scaling, self.limits, workspace)

    def grid(self, whole: Problem) -> Array:
        return linearised(whole)[1] * self._for_squares(whole)

    def _for_squares(self, whole: Problem) -> Array:
        if not whole.most_rank:
            return np.zeros(1)
        if whole.large:
            typical = whole.diagonal.sum() / whole.most_rank
            return axis.decades(MARGIN * typical, typical / 3, 8)
        if isinstance(whole, Objective) and len(whole.live) <= whole.free_rows:  # it needs no more
            values = np.linalg.eigvalsh(whole.block(whole.live, whole.live))[::-1]
            values = values[values > 1e-10 * values[0]]
        else:
            values = whole.spectrum().values
        # Under another loss, a good fit has less curvature than the null fit.
        below = MARGIN * (10 if isinstance(whole, Objective) else 1)
        return (
            axis.decades(values[0] * MARGIN, values[-1] / below, 8) if len(values) else np.zeros(1)
        )

    def further(self, whole: Problem, grid: Array, best: Index) -> Array:
        beyond = [grid[:0]]
        if best.min() == 0 and 0 < grid[0] < np.inf:
            beyond += [grid[0] * np.logspace(0.5, 3, 6), np.array([np.inf])]
        if best.max() == len(grid) - 1 and grid[-1] > 0:
            if not whole.large or grid[-1] < 1e-8 * whole.diagonal.max():
                beyond += [grid[-1] * np.logspace(-0.5, -6, 12), np.zeros(1)]
            else:  # small penalties are the dear ones, so they come a few at a time
                beyond += [grid[-1] * np.logspace(-0.125, -1, 8)]
        return np.concatenate(beyond)

    def ends_once_turned(self, whole: Problem) -> bool:
        """Only tall data can show that no weak direction is yet to come."""
        return (
            isinstance(whole, Objective) and len(whole.live) < whole.free_rows and not whole.large
        )

    def penalty_along(self) -> Callable[[Problem], Penalty] | None:
        return (
            None
            if self.squared_only()
            else lambda problem: RidgePenalty(limits=limits.limits_on(problem))
        )

    def path(self, problem: Problem, grid: Array) -> Fits:
        if penalty_on := self.penalty_along():
            return solve(problem, penalty_on(problem), problem.share * grid[:, None])
        spectrum, responses = problem.spectrum(), range(len(problem.total))
        if self.df is not None:
            lams = [[lam_for_df(spectrum, df - problem.kept_rank)] for df in grid]
        else:
            lams = [[lam_for_bound(spectrum, bound, each) for each in responses] for bound in grid]
        return by_spectrum(spectrum, np.array(lams))

    def describe(self, chosen: Chosen) -> Description:
        cautions: tuple[RankWarning, ...] = ()
        if self.df is not None:
            least, asked = chosen.problem.kept_rank, chosen.grid[chosen.points]
            most = least + len(chosen.problem.spectrum().values)
            if asked.max() > most or asked.min() < least:
                advice = f" can only run from {least} to the rank, {most}, so the nearer was used."
                cautions = (RankWarning(Argument("df"), advice),)
        return Description(
            ridge_result(chosen), final=limits.within_limits(chosen), cautions=cautions
        )


def ridge_result(chosen: Chosen) -> RidgeResult:
    path = chosen.fits.coefficients
    values = np.sqrt(path.values) if isinstance(path, Shrunk) else chosen.fits.singular_values
    return RidgeResult(chosen.lams, chosen.size_under(RidgePenalty()), values)
