"""The lasso's penalty from theory: in proportion to the noise, which the lasso itself finds."""

import numpy as np
from scipy.special import ndtr

from shrinkage.arrays import Vector, ratio
from shrinkage.design.problems.base import Problem
from shrinkage.penalties.elastic_net import ElasticNetPenalty
from shrinkage.solvers.choose import solve

MOST_ROUNDS, SETTLED = 30, 0.99
LEAST_NOISE = 1e-4  # of y's spread, so that an exact fit still has a penalty


def theoretical_lams(problem: Problem) -> Vector:
    """Sun and Zhang's scaled lasso: 2σ‖z‖L for each response, where the columns z are standardised.

    σ starts as y's spread, and falls to that of the lasso's residuals on their degrees of freedom.
    """
    live, rows, responses = problem.live, _distinct_rows(problem), np.arange(len(problem.total))
    if not len(live) or rows < 1:
        return np.zeros(len(responses))
    norm = np.median((problem.diagonal * problem.scaling.factors)[live]) ** 0.5
    unit, sigma = 2 * norm * _level(len(live)), np.sqrt(problem.total.clip(0) / rows)
    least = LEAST_NOISE * sigma
    for _ in range(MOST_ROUNDS):
        path = solve(problem, ElasticNetPenalty(), unit * sigma[None]).coefficients
        support, thetas = path.at(0 * responses[None])
        theta = thetas[:, 0]
        slopes = problem.cross + problem.gradient(support, theta, responses)
        rss = problem.total - (theta * slopes[support]).sum(axis=0)
        found = np.sqrt(ratio(rss.clip(0), rows - np.count_nonzero(theta, axis=0), np.inf))
        falling = np.maximum(found, least) < SETTLED * sigma
        if not falling.any():
            break
        sigma = np.where(falling, np.maximum(found, least), sigma)
    return np.asarray(unit * sigma)


def _distinct_rows(problem: Problem) -> int:
    """The free rows, less those of wide data that are copies, so that copies act as weights do.

    Copies show as a rank below both the rows and the terms, at which y is still fitted exactly.
    """
    if problem.share < 1 or not (problem.most_rank and problem.decomposable):
        return problem.free_rows  # a fold's penalty is not worth a decomposition
    spectrum = problem.spectrum()
    exact = np.all(spectrum.leftover <= LEAST_NOISE**2 * problem.total)
    copied = exact and len(spectrum.values) < problem.most_rank
    return len(spectrum.values) if copied else problem.free_rows


def _level(terms: int) -> float:
    """The L that L⁴ + 2L² of so many normal scores are expected to pass.

    It is about half the universal √(2 log p), which shrinks real effects too far to test well.
    """
    levels = np.linspace(0.01, 6, 600)
    return float(np.interp(terms, (levels**4 + 2 * levels**2) / ndtr(-levels), levels))
