"""The lasso and the elastic net: minimise RSS + λ‖θ‖₁ + λ₂‖θ‖², the lasso on G + λ₂I."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shrinkage.arguments import (
    Numbers,
    Penalties,
)
from shrinkage.arrays import Array, Index, Matrix, Vector
from shrinkage.design.problems.base import Problem
from shrinkage.design.problems.objective import Objective
from shrinkage.design.routes.base import Design
from shrinkage.design.scaling import Scaling
from shrinkage.design.workspace import Workspace
from shrinkage.errors import SettingError
from shrinkage.messages import Argument
from shrinkage.methods import axis
from shrinkage.methods.axis import Axis
from shrinkage.methods.base import Chosen, Description, Fits, Method
from shrinkage.model.results import LassoResult
from shrinkage.penalties.sizes import Sizes
from shrinkage.settings import CRITERIA, Settings, require_one_of
from shrinkage.solvers.active_set.forms import knots, lam_for_bound, largest_penalties
from shrinkage.solvers.active_set.path import relaxed
from shrinkage.solvers.active_set.walk import Walk
from shrinkage.solvers.choose import solve
from shrinkage.solvers.newton import paths
from shrinkage.solvers.newton.null import linearised

STEPS = 24.75  # of λ to a factor of ten: 100 points span 1e4


@dataclass(frozen=True, eq=False, kw_only=True)
class SparseMethod(Method):
    lam: Penalties = None
    positive: bool = False
    relax: bool = False

    any_family = True
    criteria = CRITERIA

    @property
    def penalty(self) -> Sizes:
        return Sizes(positive=bool(self.positive))

    @property
    def at_knots(self) -> bool:
        return isinstance(self.lam, str) and self.lam == "knots"

    def axes(self) -> tuple[Axis, ...]:
        require_one_of("positive", self.positive, (True, False))
        require_one_of("relax", self.relax, (True, False))
        return (axis.penalty("lam", None if self.at_knots else self.lam),)

    def squared_only(self) -> tuple[Argument, ...]:
        return (Argument("lam", "knots"),) if self.at_knots else ()

    def stage(self, workspace: Workspace, settings: Settings) -> tuple[Design, Scaling]:
        design, scaling = super().stage(workspace, settings)
        design.expect_columns(scaling)
        return design, scaling

    def grid(self, whole: Problem) -> Array:
        tops = largest_penalties(linearised(whole)[0], self.penalty)
        tops = tops.max(keepdims=True) if isinstance(whole, Objective) else tops
        if not tops.any():
            return np.zeros(1)
        if self.at_knots:
            return np.unique(np.concatenate([knots(walk) for walk in self._walks(whole)]))[::-1]
        high, low = tops.max(), tops[tops > 0].min()
        if whole.large:  # on tall data, far enough for a rare level with a large effect to enter
            rare = np.median(whole.diagonal[whole.live]) / whole.diagonal.max()
            tall = len(whole.live) < whole.free_rows
            return axis.decades(high, low * min(1 / 20, rare / 2 if tall else 1), STEPS)
        if len(whole.live) >= whole.free_rows:
            return axis.decades(high, low / 100, 2 * STEPS)
        # A column of small norm enters late, however much it explains.
        norms = np.sqrt(whole.diagonal / whole.scaling.factors)[whole.live]
        return axis.decades(high, low * min(1e-4, 1e-3 * norms.min() / norms.max()), STEPS)

    def further(self, whole: Problem, grid: Array, best: Index) -> Array:
        if best.max() < len(grid) - 1 or grid[-1] == 0:
            return grid[:0]
        if whole.large:  # by a third of the way so far
            lower = axis.decades(grid[-1], grid[-1] * (grid[-1] / grid[0]) ** (1 / 3), STEPS)[1:]
        elif len(whole.total) > 1 and whole.most_rank == len(whole.live):
            lower = grid[-1] * np.logspace(-0.1, -4, 40)  # some response would ask again
        else:
            lower = grid[-1] * np.logspace(-0.1, -2, 20)
        return lower if lower[-1] > 1e-7 * grid[0] else np.append(lower, 0.0)

    def path(self, problem: Problem, grid: Array) -> Fits:
        penalty = self.penalty.on(problem.share)
        fits = solve(problem, penalty, self._lams(problem, grid))
        if not self.relax:
            return fits
        assert fits.lams is not None
        return (
            paths.relaxed(fits.solution, fits.lams)
            if fits.solution
            else relaxed(problem, penalty, fits)
        )

    def describe(self, chosen: Chosen) -> Description:
        return Description(LassoResult(chosen.lams, chosen.size_under(self.penalty)))

    def _walks(self, problem: Problem) -> Iterator[Walk]:
        penalty = self.penalty.on(problem.share)
        return (Walk(problem, response, penalty) for response in range(len(problem.total)))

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
        walks = self._walks(problem)
        return np.array([[lam_for_bound(walk, bound) for bound in grid] for walk in walks]).T


@dataclass(frozen=True, eq=False, kw_only=True)
class ElasticNet(SparseMethod):
    ridge_lam: Numbers = None

    name = "enet"

    @property
    def penalty(self) -> Sizes:
        return Sizes(axis.single(self.ridge_lam), bool(self.positive))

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
        ridge_lams = np.full(len(chosen.points), self.penalty.ridge_lam)
        return Description(LassoResult(chosen.lams, chosen.size_under(self.penalty), ridge_lams))
