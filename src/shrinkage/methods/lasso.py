"""The lasso and the elastic net: minimise RSS + λ‖θ‖₁ + λ₂‖θ‖², the lasso on G + λ₂I."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from shrinkage.arguments import (
    Numbers,
    Penalties,
    Ranges,
)
from shrinkage.arrays import Array, Index, Matrix, Vector
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.objective import Objective
from shrinkage.design.scaling import Scaling
from shrinkage.design.workspace import Workspace
from shrinkage.errors import SettingError
from shrinkage.messages import Argument
from shrinkage.methods import axis, limits
from shrinkage.methods.axis import Axis
from shrinkage.methods.base import Chosen, Description, Fits, Method
from shrinkage.methods.plateau import ends_on_a_plateau
from shrinkage.methods.selecting import Selecting
from shrinkage.model.parts.results import LassoResult
from shrinkage.penalties.base import Penalty
from shrinkage.penalties.elastic_net import ElasticNetPenalty
from shrinkage.penalties.groups import GroupPenalty
from shrinkage.settings import CRITERIA, Settings, require_one_of
from shrinkage.solvers.choose import solve
from shrinkage.solvers.paths.knots import Probe, knots, lam_for_bound
from shrinkage.solvers.paths.null import linearised
from shrinkage.solvers.pilot import emphasis
from shrinkage.solvers.relax import relaxed


@dataclass(frozen=True, eq=False, kw_only=True)
class SparseMethod(Selecting):
    lam: Penalties = None  # type: ignore[assignment]
    relax: bool = False
    joint: bool = False
    adaptive: bool = False
    limits: Ranges = None

    criteria = CRITERIA

    @property
    def ridge(self) -> float:
        return 0.0

    @property
    def at_knots(self) -> bool:
        return isinstance(self.lam, str) and self.lam == "knots"

    def axes(self) -> tuple[Axis, ...]:
        for switch in ("positive", "relax", "joint", "adaptive"):
            require_one_of(switch, getattr(self, switch), (True, False))
        if limits.ranges(self.limits) and self.relax:
            refit = " refits with no penalty, so it cannot keep to "
            raise SettingError(Argument("relax"), refit, Argument("limits"), ".")
        for argument in self.squared_only() if self.joint or self.limits else ():
            raise limits.not_beside(argument, Argument("joint" if self.joint else "limits"))
        return (axis.penalty("lam", None if self.at_knots else self.lam),)

    def squared_only(self) -> tuple[Argument, ...]:
        return (Argument("lam", "knots"),) if self.at_knots else ()

    def tunable_by(self) -> tuple[str, ...]:
        """One step away from the fit, a row would still have its say in adaptive weights."""
        return Method.criteria if self.adaptive else self.criteria

    def responses_share_point(self) -> bool:
        return bool(self.joint)

    def structured(self, scaling: Scaling, workspace: Workspace) -> Scaling:
        return limits.with_limits(scaling, self.limits, workspace)

    def penalty_on(self, problem: Problem) -> ElasticNetPenalty:
        together = bool(self.joint) or isinstance(problem, Objective)
        penalty = ElasticNetPenalty(
            self.ridge * problem.share,
            positive=bool(self.positive),
            limits=limits.limits_on(problem),
            emphasis=emphasis(problem, together) if self.adaptive else None,
        )
        if not self.joint or len(problem.total) == 1:
            return penalty
        terms = np.arange(problem.margins.width)
        return GroupPenalty(
            **vars(penalty), blocks=terms, counts=1.0 + 0 * terms, across_responses=True
        )

    def grid(self, whole: Problem) -> Array:
        grid = super().grid(whole)
        if self.at_knots and grid.any():
            return np.unique(np.concatenate([knots(probe) for probe in self._probes(whole)]))[::-1]
        return grid

    def promises_more(self, whole: Problem, fits: Callable[[], Fits], risk: Matrix) -> bool:
        return bool(self.relax) and ends_on_a_plateau(whole, fits, risk)

    def ends_at_saturation(self) -> bool:
        """A refit can saturate with the first term that enters."""
        return not self.relax

    def ends_once_turned(self, whole: Problem) -> bool:
        return not self.relax and not self.at_knots

    def penalty_along(self) -> Callable[[Problem], Penalty] | None:
        return None if self.relax or self.squared_only() else self.penalty_on

    def path(self, problem: Problem, grid: Array) -> Fits:
        penalty = self.penalty_on(problem)
        fits = solve(problem, penalty, self._lams(problem, grid))
        return relaxed(problem, penalty, fits) if self.relax else fits

    def describe(self, chosen: Chosen) -> Description:
        result = LassoResult(chosen.lams, chosen.size_under(self.penalty_on(chosen.problem)))
        return Description(result, final=limits.within_limits(chosen))

    def _probes(self, problem: Problem) -> Iterator[Probe]:
        penalty = self.penalty_on(problem)
        return (Probe(problem, response, penalty) for response in range(len(problem.total)))

    def _lams(self, problem: Problem, grid: Array) -> Matrix:
        return problem.share * grid[:, None]


@dataclass(frozen=True, eq=False, kw_only=True)
class Lasso(SparseMethod):
    bound: Numbers = None

    name = "lasso"
    exact_quantiles = True

    def axes(self) -> tuple[Axis, ...]:
        by_lam = super().axes()
        if axis.only_one(lam=self.lam, bound=self.bound) == "lam":
            return by_lam
        return (axis.allowance("bound", self.bound),)

    def squared_only(self) -> tuple[Argument, ...]:
        return super().squared_only() if self.bound is None else (Argument("bound"),)

    def _lams(self, problem: Problem, grid: Array) -> Matrix:
        if self.bound is None:
            return super()._lams(problem, grid)
        probes = self._probes(problem)
        return np.array([[lam_for_bound(probe, bound) for bound in grid] for probe in probes]).T


@dataclass(frozen=True, eq=False, kw_only=True)
class ElasticNet(SparseMethod):
    ridge_lam: Numbers = None

    name = "enet"

    @property
    def ridge(self) -> float:
        return axis.single(self.ridge_lam)

    def axes(self) -> tuple[Axis, ...]:
        second = axis.penalty("ridge_lam", self.ridge_lam)
        if second.values is not None and np.isinf(second.values).any():
            raise SettingError(Argument("ridge_lam"), " must be finite.")
        return (*super().axes(), second)

    def second_grid(self, workspace: Workspace, settings: Settings) -> Vector:
        design, scaling = self.stage(workspace, settings)
        whole = design.whole(scaling)
        typical = np.median(whole.diagonal[whole.live]) if len(whole.live) else 0.0
        return np.unique(linearised(whole)[1] * typical * np.array([1, 0.1, 0.01, 0.001, 0]))[::-1]

    def second_further(self, start: Vector, grid: Vector, best: Index) -> Vector:
        """Towards the empty model, which the first point of each path also is."""
        return grid[:1] * 10 if best.min() == 0 and 0 < grid[0] < 1e6 * start[0] else grid[:0]

    def describe(self, chosen: Chosen) -> Description:
        description, ridge_lams = super().describe(chosen), np.full(len(chosen.points), self.ridge)
        assert isinstance(description.result, LassoResult)
        return replace(description, result=replace(description.result, ridge_lam=ridge_lams))
