"""The lasso and the elastic net: minimise RSS + λ‖θ‖₁ + λ₂‖θ‖², the lasso on G + λ₂I."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector
from shrinkage.design.problems.base import Problem
from shrinkage.design.problems.rows import LARGEST_SPARSE_SPECTRUM
from shrinkage.design.routes.base import Design
from shrinkage.design.scaling import Scaling
from shrinkage.design.workspace import Workspace
from shrinkage.errors import OptimalityWarning, SettingError
from shrinkage.methods import axis
from shrinkage.methods.axis import Axis
from shrinkage.methods.base import Chosen, Description, Fits, Method
from shrinkage.methods.least_squares import fit_terms
from shrinkage.model.coefficients import Listed
from shrinkage.settings import Settings, require_one_of
from shrinkage.solvers.active_set.forms import knots, lam_for_bound
from shrinkage.solvers.active_set.walk import Solutions, Walk
from shrinkage.solvers.conjugate import estimated_df

MOST_MISS = 1e-9  # of λ_max


@dataclass(frozen=True, eq=False, kw_only=True)
class _Sparse(Method):
    lam: Any = None
    positive: bool = False
    relax: bool = False

    @property
    def ridge(self) -> float:
        return 0.0

    @property
    def at_knots(self) -> bool:
        return isinstance(self.lam, str) and self.lam == "knots"

    def axes(self) -> tuple[Axis, ...]:
        require_one_of("positive", self.positive, (True, False))
        require_one_of("relax", self.relax, (True, False))
        return (axis.penalty("lam", None if self.at_knots else self.lam),)

    def stage(self, workspace: Workspace, settings: Settings) -> tuple[Design, Scaling]:
        design, scaling = super().stage(workspace, settings)
        design.expect_columns(scaling)
        return design, scaling

    def grid(self, whole: Problem) -> Array:
        walks = [self._walk(whole, response) for response in range(len(whole.total))]
        tops = [walk.lam_max for walk in walks if walk.lam_max > 0]
        if not tops:
            return np.zeros(1)
        if self.at_knots:
            return np.unique(np.concatenate([knots(walk) for walk in walks]))[::-1]
        if not whole.decomposable:  # the fits grow dear quickly, so go down only as far as needed
            return axis.decades(max(tops), min(tops) / 20, 25)
        if len(whole.live) >= whole.free_rows:
            return axis.decades(max(tops), min(tops) / 100, 49.5)
        # A column of small norm enters late, however much it explains.
        norms = np.sqrt(whole.diagonal / whole.scaling.factors)[whole.live]
        return axis.decades(
            max(tops), min(tops) * min(1e-4, 1e-3 * norms.min() / norms.max()), 24.75
        )

    def further(self, whole: Problem, grid: Array, best: Index) -> Array:
        if best.max() < len(grid) - 1 or grid[-1] == 0:
            return grid[:0]
        lower = grid[-1] * (
            np.logspace(-0.1, -2, 20) if whole.decomposable else np.logspace(-0.05, -0.3, 6)
        )
        return lower if lower[-1] > 1e-7 * grid[0] else np.append(lower, 0.0)

    def path(self, problem: Problem, grid: Array) -> Fits:
        supports, values, all_lams, miss = [], [], [], 0.0
        for response in range(len(problem.total)):
            walk = self._walk(problem, response)
            lams = self._lams(walk, grid)
            solutions = walk.to(lams)
            if self.relax:
                solutions = self._relaxed(problem, response, solutions)
            supports.append(solutions.support)
            values.append(solutions.theta)
            all_lams.append(lams)
            miss = max(miss, walk.miss)
        cautions: tuple[OptimalityWarning, ...] = ()
        if miss > MOST_MISS:
            message = (
                f"A fit misses its optimality conditions by {miss:.1e} of the largest penalty, "
                f"where {MOST_MISS:.0e} is promised. Drop nearly dependent columns, or raise lam."
            )
            cautions = (OptimalityWarning(message),)
        path = Listed(tuple(supports), tuple(values))
        return Fits(
            path, lambda: self._df(problem, path), None, np.column_stack(all_lams), cautions
        )

    def describe(self, chosen: Chosen) -> Description:
        assert chosen.fits.lams is not None
        weights = np.sqrt(chosen.problem.scaling.factors[chosen.support])
        return Description(
            {"lam": chosen.pick(chosen.fits.lams), "bound": weights @ np.abs(chosen.theta)}
        )

    def _walk(self, problem: Problem, response: int) -> Walk:
        return Walk(problem, response, self.ridge * problem.share, bool(self.positive))

    def _lams(self, walk: Walk, grid: Array) -> Vector:
        return grid * walk.problem.share

    def _relaxed(self, problem: Problem, response: int, solutions: Solutions) -> Solutions:
        """Each support refitted with no penalty."""

        def refit(terms: Index) -> Solutions:
            if self.positive:
                return Walk(problem, response, 0.0, True, terms).to(np.zeros(1))
            return Solutions(terms, fit_terms(problem, terms)[:, [response]])

        patterns = [(theta != 0).tobytes() for theta in solutions.theta.T]
        refits = {
            each: refit(solutions.support[np.frombuffer(each, bool)]) for each in set(patterns)
        }
        return Solutions.joined([refits[each] for each in patterns])

    def _df(self, problem: Problem, path: Listed) -> Matrix:
        counts = np.column_stack([np.count_nonzero(theta, axis=0) for theta in path.values])
        if self.relax or not self.ridge:  # the solver keeps the active columns independent
            ranks: Matrix = np.minimum(counts, problem.most_rank)
            return ranks
        pairs, ridge = zip(path.supports, path.values, strict=True), self.ridge * problem.share
        return np.array(
            [
                [_ridge_df(problem, terms[at != 0], ridge) for at in theta.T]
                for terms, theta in pairs
            ]
        ).T


def _ridge_df(problem: Problem, terms: Index, ridge: float) -> float:
    """tr G_A(G_A + λ₂I)⁻¹."""
    if not problem.decomposable and len(terms) > LARGEST_SPARSE_SPECTRUM / 2:
        return float(estimated_df(problem.restricted(terms), len(terms), np.array([ridge]))[0])
    if len(terms) > problem.margins.rows:
        A = problem.root(terms).A
        values = np.linalg.eigvalsh(A @ A.T).clip(0)
    else:
        values = np.linalg.eigvalsh(problem.block(terms, terms)).clip(0)
    return float(np.sum(values / (values + ridge)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Lasso(_Sparse):
    bound: Any = None

    name = "lasso"

    def axes(self) -> tuple[Axis, ...]:
        by_lam = super().axes()
        if axis.only_one(lam=self.lam, bound=self.bound) == "lam":
            return by_lam
        return (axis.allowance("bound", self.bound),)

    def _lams(self, walk: Walk, grid: Array) -> Vector:
        if self.bound is None:
            return super()._lams(walk, grid)
        return np.array([lam_for_bound(walk, bound) for bound in grid])


@dataclass(frozen=True, eq=False, kw_only=True)
class ElasticNet(_Sparse):
    ridge_lam: Any = None

    name = "enet"

    @property
    def ridge(self) -> float:
        return float(np.ravel(self.ridge_lam)[0])

    def axes(self) -> tuple[Axis, ...]:
        second = axis.penalty("ridge_lam", self.ridge_lam)
        if second.values is not None and np.isinf(second.values).any():
            raise SettingError("ridge_lam must be finite.")
        return (*super().axes(), second)

    def second_grid(self, workspace: Workspace, settings: Settings) -> Vector:
        design, scaling = self.stage(workspace, settings)
        whole = design.whole(scaling)
        typical = np.median(whole.diagonal[whole.live]) if len(whole.live) else 0.0
        return np.unique(typical * np.array([1, 0.1, 0.01, 0.001, 0]))[::-1]

    def second_further(self, start: Vector, grid: Vector, best: Index) -> Vector:
        """Towards the empty model, which the first point of each path also is."""
        return grid[:1] * 10 if best.min() == 0 and 0 < grid[0] < 1e6 * start[0] else grid[:0]

    def describe(self, chosen: Chosen) -> Description:
        described = super().describe(chosen)
        return replace(
            described, each=described.each | {"ridge_lam": np.full(len(chosen.rss), self.ridge)}
        )
