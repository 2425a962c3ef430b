"""The adaptive lasso's weights, from a ridge fit that one training set tunes for itself."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from shrinkage.arrays import Matrix, Vector, ratio
from shrinkage.design.problems.base import Problem
from shrinkage.penalties.ridge import RidgePenalty
from shrinkage.solvers.choose import solve
from shrinkage.solvers.fits import Fits
from shrinkage.solvers.paths.null import linearised
from shrinkage.solvers.ridge.conjugate import by_products
from shrinkage.solvers.ridge.spectral import by_spectrum

_THETAS: WeakKeyDictionary[Problem, Matrix] = WeakKeyDictionary()


def emphasis(problem: Problem, together: bool) -> Matrix:
    """(terms, responses): one over the size of each θ, or of all of a term's `together`."""
    if problem not in _THETAS:
        _THETAS[problem] = _tuned_ridge(problem)
    theta = _THETAS[problem] / np.sqrt(problem.scaling.factors)[:, None]
    sizes = np.linalg.norm(theta, axis=1, keepdims=True) if together else np.abs(theta)
    return ratio(1.0, np.maximum(sizes, 1e-12 * sizes.max(axis=0)), 1.0)


def _tuned_ridge(problem: Problem) -> Matrix:
    """By generalised cross-validation. Another loss borrows the λ of its null fit's residuals."""
    (linear, curvature), theta = linearised(problem), np.zeros_like(problem.cross)
    if not problem.most_rank:
        return theta
    typical = problem.diagonal.sum() / problem.most_rank
    lams = typical * 10 ** np.arange(3, -1.1 if problem.large else -4.1, -0.25)
    fits, points = _ridge(linear, lams, linear is not problem), np.arange(len(lams))[:, None]
    support, path = fits.coefficients.at(points)
    explained = (path * (linear.cross[support, None] + lams[:, None] * path)).sum(axis=0)
    scores = ratio(linear.total - explained, (problem.free_rows - fits.df()).clip(0) ** 2, np.inf)
    if linear is problem:
        theta[support] = path[:, scores.argmin(axis=0), np.arange(theta.shape[1])]
    else:
        lam = curvature * lams[scores.sum(axis=1).argmin()]
        support, path = solve(problem, RidgePenalty(), np.full((1, 1), lam)).coefficients.at(
            points[:1]
        )
        theta[support] = path[:, 0]
    return theta


def _ridge(linear: Problem, lams: Vector, borrowed: bool) -> Fits:
    if not linear.decomposable:
        fits = by_products(linear, lams)
        assert fits is not None
        return fits
    spectrum = linear.spectrum(lams[-1])
    if borrowed:
        cross = np.asarray(spectrum.basis).T @ linear.cross[spectrum.support]
        spectrum = replace(spectrum, device_cross=cross)
    return by_spectrum(spectrum, lams[:, None])
