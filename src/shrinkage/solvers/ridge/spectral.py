"""Ridge as a filter on the spectrum."""

from collections.abc import Callable

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector
from shrinkage.design.problems import decompose
from shrinkage.design.problems.base import Problem, Spectrum
from shrinkage.model.parts.coefficients import Shrunk
from shrinkage.solvers.fits import Fits


def by_spectrum(spectrum: Spectrum, lams: Matrix) -> Fits:
    """Every λ from one decomposition, at O(p²) each. `lams` is (points, 1 or responses)."""

    def rss() -> Matrix:
        if lams.shape[1] == 1:
            return spectrum.rss(spectrum.removed(lams[:, 0]))
        added: Matrix = np.einsum("prk,kr->pr", spectrum.removed(lams) ** 2, spectrum.explained)
        added += spectrum.leftover
        return added

    path = Shrunk(spectrum.support, spectrum.basis, spectrum.device_cross, spectrum.values, lams)
    return Fits(
        path, lambda: (spectrum.values / (spectrum.values + lams[..., None])).sum(2), rss, lams
    )


def fit_terms(problem: Problem, terms: Index) -> Matrix:
    """The least-squares θ of these terms alone: (terms, responses)."""
    spectrum = None
    if len(terms) <= problem.most_rank:
        pairs = decompose.eigenpairs(problem.block(terms, terms))
        spectrum = decompose.from_eigenpairs(terms, *pairs, problem.cross[terms], problem.total)
    if spectrum is None or not decompose.trusted(spectrum, 0.0, None):
        spectrum = decompose.from_root(problem.root(terms), with_left=False)
    theta: Matrix = spectrum.basis @ (spectrum.cross / spectrum.values[:, None])
    return theta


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
