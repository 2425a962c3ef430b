"""What best subset and stepwise selection share."""

import numpy as np

from shrinkage.arrays import Array, Index
from shrinkage.design.problems.base import Problem
from shrinkage.methods.base import Chosen, Description, Method
from shrinkage.model.parts.results import SubsetResult


class SubsetMethod(Method):
    reference_coded = True
    instead = "forward"

    def further(self, whole: Problem, grid: Array, best: Index) -> Array:
        last = min(2 * grid[-1], largest_size(whole))
        return np.arange(grid[-1] + 1, last + 1) if best.max() == len(grid) - 1 else grid[:0]

    def describe(self, chosen: Chosen) -> Description:
        return Description(SubsetResult(chosen.pick(np.asarray(chosen.fits.extra))))


def largest_size(problem: Problem) -> int:
    return min(len(np.unique(problem.scaling.owners[problem.live])), problem.most_rank)
