"""The lasso's path for a quantile."""

import numpy as np

from shrinkage.arrays import Matrix
from shrinkage.design.problems.objective import Objective
from shrinkage.penalties.base import Penalty
from shrinkage.solvers.fits import Fits
from shrinkage.solvers.newton.pricing import tolls_of
from shrinkage.solvers.newton.settling import from_cold
from shrinkage.solvers.newton.solution import Solution


def by_simplex(problem: Objective, penalty: Penalty, lams: Matrix) -> Fits:
    terms = np.union1d(problem.kept, problem.live)
    coordinates, tolls = problem.coordinates(terms), tolls_of(problem, penalty, terms, lams[:, 0])
    found, shrunk = from_cold(problem, coordinates, tolls), ~problem.scaling.kept[terms]
    return Solution(problem, coordinates, found.B, tolls, shrunk, found.miss, found.drift).fits(
        lams
    )
