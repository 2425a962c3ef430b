"""The ways to solve ridge's equations, by what each would cost."""

from dataclasses import replace

import numpy as np

from shrinkage.arrays import Matrix, Vector
from shrinkage.design.problems import costs
from shrinkage.design.problems.base import Problem
from shrinkage.design.problems.lanczos import largest_eigenvalue
from shrinkage.design.summaries.moments import MOST_CONDITION
from shrinkage.runtime.devices import HOST
from shrinkage.solvers.fits import Fits
from shrinkage.solvers.ridge.cholesky import by_cholesky
from shrinkage.solvers.ridge.conjugate import by_products
from shrinkage.solvers.ridge.spectral import by_spectrum

FEW_TERMS = 16  # whose spectrum costs less than weighing the other ways
LEAST_STEPS = 40  # conjugate gradients seldom finish in fewer


def by_cheapest(problem: Problem, lams: Matrix) -> Fits:
    fits, least = None, float(lams.min())
    if lams.shape[1] == 1 and not problem.decomposable:
        fits = by_products(problem, lams[:, 0])
    elif lams.shape[1] == 1 and least and not _spectrum_is_cheap(problem):
        fits = _by_few_products(problem, lams[:, 0]) or _by_factors(problem, lams[:, 0])
    return fits or by_spectrum(problem.spectrum(least), lams)


def _spectrum_is_cheap(problem: Problem) -> bool:
    """On a device it is, beside fetching the matrix for the other ways."""
    return problem.order <= FEW_TERMS or problem.has_spectrum or problem.device is not HOST


def _by_few_products(problem: Problem, lams: Vector) -> Fits | None:
    """Only for a fold, since products give no exact df and nobody asks for a fold's."""
    if problem.share == 1:
        return None
    direct = min(costs.eigenpairs(problem.order), _cost_of_factors(problem, lams))
    updates = 4 * costs.STREAMED * problem.margins.width + costs.CALL / 2
    step = len(problem.total) * (problem.product_cost + len(lams) * updates)
    most_steps = (problem.forming_cost + direct) / step / 2
    if most_steps < LEAST_STEPS or _largest(problem) > MOST_CONDITION * lams[-1]:
        return None
    fits = by_products(problem, lams, most_steps)

    def df() -> Matrix:
        return by_spectrum(problem.spectrum(lams[-1]), lams[:, None]).df()

    return fits and replace(fits, df=df, exact_df=True)


def _largest(problem: Problem) -> float:
    return largest_eigenvalue(lambda v: problem.times(v[:, None])[:, 0], problem.margins.width)


def _by_factors(problem: Problem, lams: Vector) -> Fits | None:
    if _cost_of_factors(problem, lams) > costs.eigenpairs(problem.order):
        return None
    equations = problem.equations()
    return by_cholesky(equations, lams, with_df=problem.share == 1) if equations else None


def _cost_of_factors(problem: Problem, lams: Vector) -> float:
    size, responses = problem.order, len(problem.total)
    each = costs.cholesky(size) + 2 * size**2 * responses
    return len(lams) * each if lams[0] < np.inf else np.inf
