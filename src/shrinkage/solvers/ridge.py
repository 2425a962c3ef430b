"""The ways to solve ridge's equations, by what each would cost."""

from shrinkage.arrays import Matrix
from shrinkage.design.problems.base import Problem
from shrinkage.solvers.conjugate import by_products
from shrinkage.solvers.fits import Fits
from shrinkage.solvers.spectral import by_spectrum


def by_cheapest(problem: Problem, lams: Matrix) -> Fits:
    if problem.decomposable or lams.shape[1] > 1:
        return by_spectrum(problem.spectrum(lams.min()), lams)
    return by_products(problem, lams[:, 0])
