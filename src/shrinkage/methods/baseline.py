"""The model with no inputs, which every other must beat."""

from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Array
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.objective import Objective
from shrinkage.methods.base import Fits, Method
from shrinkage.model.parts.coefficients import Listed
from shrinkage.solvers.paths.null import null_fit


@dataclass(frozen=True, eq=False)
class NoInputs(Method):
    name = "baseline"
    any_family = exact_quantiles = True

    def path(self, problem: Problem, grid: Array) -> Fits:
        nothing, count = np.empty(0, int), len(problem.total)
        path = Listed((nothing,) * count, (np.empty((0, 1)),) * count)
        if isinstance(problem, Objective):
            path = problem.path(problem.coordinates(nothing), null_fit(problem).B)
        return Fits(path, lambda: np.zeros((1, 1)))
