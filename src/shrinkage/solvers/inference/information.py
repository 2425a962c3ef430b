"""How sharply a loss with no penalty rises about its fit: what standard errors come from."""

from functools import partial

import numpy as np
from scipy.special import ndtri

from shrinkage.arrays import Matrix, ratio
from shrinkage.design.sweeps import jobs
from shrinkage.losses.quantile import Quantile
from shrinkage.losses.ranks import NORMAL_QUARTILE, quantile
from shrinkage.solvers.solution import Solution, expected


def information(solution: Solution, spare: int) -> tuple[Matrix, float]:
    """The expected curvature, and the dispersion that multiplies its inverse. `spare` is n − k."""
    problem, coordinates, B = solution.problem, solution.coordinates, solution.shaped(solution.B)
    if isinstance(problem.loss, Quantile):
        return _by_kernel(solution, problem.loss.share), np.nan
    total_of = partial(problem.total_of, coordinates=coordinates, least_rows=8 * B.size)
    curvature, pearson = total_of(partial(expected, B))
    if problem.loss.known_dispersion:
        return curvature, 1.0
    dispersion = float(ratio(pearson, spare, otherwise=np.nan))
    if problem.loss.robust:  # Huber's K²/m², where the share m of the rows lies within δ
        within = total_of(partial(jobs.within, B))[0] / problem.margins.weight
        widened = within + (1 - spare / problem.margins.rows) * (1 - within)
        dispersion *= float(ratio(widened**2, within**4, otherwise=np.nan))
    return curvature, dispersion


def observed_information(solution: Solution) -> Matrix:
    """For a sandwich, which does not take all the rows' errors to be alike."""
    B = solution.shaped(solution.B)
    job, least = partial(jobs.hessians, B), 8 * B.size
    return np.asarray(solution.problem.total_of(job, solution.coordinates, least_rows=least)[0])


def _by_kernel(solution: Solution, share: float) -> Matrix:
    """Powell's: each row counts by a normal density at its residual, of Hall and Sheather's width.

    It is 0 where half the residuals are, since no density can then be told.
    """
    problem = solution.problem
    rows = problem.design.held_rows(solution.coordinates, problem.train, problem.scaling)
    errors, weights = (rows.y - rows.eta(solution.shaped(solution.B))).ravel(), rows.weights.ravel()
    z = ndtri(share)
    reach = (ndtri(0.975) ** 2 * 1.5 * _normal(z) ** 2 / (2 * z**2 + 1) / len(errors)) ** (1 / 3)
    while reach >= min(share, 1 - share):
        reach /= 2
    quartiles = quantile(errors, weights, 0.75) - quantile(errors, weights, 0.25)
    deviation = np.sqrt(np.cov(errors, aweights=weights)) if len(errors) > 1 else 0.0
    spread = min(deviation, quartiles / (2 * NORMAL_QUARTILE))
    if not spread > 1e-10 * np.abs(rows.y).mean():
        return np.zeros((len(solution.B),) * 2)
    width = spread * (ndtri(share + reach) - ndtri(share - reach))
    return rows.hessian(_normal(errors / width)[:, None] / width)


def _normal(z: Matrix) -> Matrix:
    density: Matrix = np.exp(-(np.clip(z, -40, 40) ** 2) / 2) / np.sqrt(2 * np.pi)
    return density
