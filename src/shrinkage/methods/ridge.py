"""Ridge regression: minimise RSS + λ‖θ‖², or RSS subject to ‖θ‖² ≤ t."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector, column_squares
from shrinkage.design.problems.base import Problem, Spectrum
from shrinkage.errors import RankWarning
from shrinkage.methods import axis
from shrinkage.methods.axis import Axis
from shrinkage.methods.base import Chosen, Description, Fits, Method
from shrinkage.model.coefficients import Shrunk
from shrinkage.solvers.conjugate import ridge_by_products

MARGIN = 1e3  # beyond the spectrum by this factor, λ changes the fit by a thousandth at most


def ridge_fits(spectrum: Spectrum, lams: Matrix) -> Fits:
    """Every λ from one decomposition, at O(p²) each. `lams` is (points, 1 or responses)."""

    def rss() -> Matrix:
        explained = spectrum.explained
        if lams.shape[1] == 1:
            added: Matrix = spectrum.removed(lams[:, 0]) ** 2 @ explained
        else:
            added = np.einsum("prk,kr->pr", spectrum.removed(lams) ** 2, explained)
        added += spectrum.leftover
        return added

    path = Shrunk(spectrum.support, spectrum.basis, spectrum.cross, spectrum.values, lams)
    return Fits(
        path, lambda: (spectrum.values / (spectrum.values + lams[..., None])).sum(2), rss, lams
    )


def lam_for_df(spectrum: Spectrum, df: float) -> float:
    values = spectrum.values
    return _solve(
        lambda lam: np.sum(values / (values + lam)), df, values, lambda: values.sum() / df
    )


def lam_for_bound(spectrum: Spectrum, bound: float, response: int) -> float:
    values, cross = spectrum.values, spectrum.cross[:, response]
    size = float(np.linalg.norm(cross))
    return _solve(
        lambda lam: np.sum((cross / (values + lam)) ** 2), bound, values, lambda: size / bound**0.5
    )


def _solve(
    falling: Callable[[float], float], target: float, values: Vector, enough: Callable[[], float]
) -> float:
    """The λ at which a function that falls from its value at 0 towards 0 meets a target."""
    from scipy.optimize import brentq

    if target <= 0:
        return np.inf
    if falling(0.0) <= target:
        return 0.0
    low, high = np.log(values[-1]) - 45, np.log(2 * enough())
    return float(np.exp(brentq(lambda t: falling(np.exp(t)) - target, low, high, xtol=1e-15)))


@dataclass(frozen=True, eq=False)
class Ridge(Method):
    lam: Any = None
    bound: Any = None
    df: Any = None

    name = "ridge"
    leaves_one_out = True

    def axes(self) -> tuple[Axis, ...]:
        form = axis.only_one(lam=self.lam, bound=self.bound, df=self.df)
        return ((axis.penalty if form == "lam" else axis.allowance)(form, getattr(self, form)),)

    def grid(self, whole: Problem) -> Array:
        if not whole.most_rank:
            return np.zeros(1)
        if not whole.decomposable:
            typical = whole.diagonal.sum() / whole.most_rank
            return axis.decades(MARGIN * typical, typical / 3, 4)
        values = whole.spectrum().values
        return (
            axis.decades(values[0] * MARGIN, values[-1] / MARGIN, 8) if len(values) else np.zeros(1)
        )

    def further(self, whole: Problem, grid: Array, best: Index) -> Array:
        beyond = [grid[:0]]
        if best.min() == 0 and 0 < grid[0] < np.inf:
            beyond += [grid[0] * np.logspace(0.5, 3, 6), np.array([np.inf])]
        if best.max() == len(grid) - 1 and grid[-1] > 0:
            if whole.decomposable or grid[-1] < 1e-8 * whole.diagonal.max():
                beyond += [grid[-1] * np.logspace(-0.5, -6, 12), np.zeros(1)]
            else:  # products converge slowly at small penalties, so these come a few at a time
                beyond += [grid[-1] * np.logspace(-0.25, -1, 4)]
        return np.concatenate(beyond)

    def path(self, problem: Problem, grid: Array) -> Fits:
        if self.df is not None:
            spectrum = problem.spectrum()
            lams = [[lam_for_df(spectrum, df - problem.kept_rank)] for df in grid]
            return ridge_fits(spectrum, np.array(lams))
        if self.bound is not None:
            spectrum, responses = problem.spectrum(), range(len(problem.total))
            lams = [[lam_for_bound(spectrum, bound, each) for each in responses] for bound in grid]
            return ridge_fits(spectrum, np.array(lams))
        penalties = grid * problem.share
        if not problem.decomposable:
            return ridge_by_products(problem, penalties)
        return ridge_fits(problem.spectrum(penalties.min()), penalties[:, None])

    def describe(self, chosen: Chosen) -> Description:
        assert chosen.fits.lams is not None
        each = {"lam": chosen.pick(chosen.fits.lams), "bound": column_squares(chosen.theta)}
        cautions: tuple[RankWarning, ...] = ()
        if self.df is not None:
            least, asked = chosen.problem.kept_rank, chosen.grid[chosen.points]
            most = least + len(chosen.problem.spectrum().values)
            if asked.max() > most or asked.min() < least:
                advice = (
                    f"df can only run from {least} to the rank, {most}, so the nearer was used."
                )
                cautions = (RankWarning(advice),)
        return Description(each, shared=directions_of(chosen), cautions=cautions)


def directions_of(chosen: Chosen) -> dict[str, Vector]:
    """The singular values d, from which each direction's factor d²/(d² + λ) follows."""
    path = chosen.fits.coefficients
    return {"singular_values": np.sqrt(path.values)} if isinstance(path, Shrunk) else {}
