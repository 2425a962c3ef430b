"""Partial least squares: a fit on the k directions that have most covariance with y."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from shrinkage.arrays import Array, column_squares, ratio
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.objective import Objective
from shrinkage.methods.base import Chosen, Description, Fits
from shrinkage.methods.components import ComponentMethod, describe_components, on_all_terms
from shrinkage.model.parts.results import PLSResult
from shrinkage.solvers.directions import Directions, pls_directions
from shrinkage.solvers.paths.bases import on_components
from shrinkage.solvers.paths.null import linearised

FIRST_GRID = 20


@dataclass(frozen=True, eq=False)
class PLS(ComponentMethod):
    name = "pls"
    criteria = ("cv", "loo")  # its directions depend on y, so counting them understates its df
    shared_point = True

    def grid(self, whole: Problem) -> Array:
        return np.arange(min(whole.most_rank, FIRST_GRID) + 1)

    def path(self, problem: Problem, grid: Array) -> Fits:
        found = pls_directions(linearised(problem)[0], grid.max())
        counts = np.minimum(grid, len(found.squares))
        if isinstance(problem, Objective):
            directions = found.rotation[:, problem.live].T
            return Fits.of(on_components(problem, directions, found.squares, counts), extra=found)
        return Fits(found.path(counts), lambda: counts[:, None], extra=found)

    def describe(self, chosen: Chosen) -> Description:
        found, problem = chosen.fits.extra, chosen.problem
        assert isinstance(found, Directions)
        live, used = problem.live, slice(chosen.grid[chosen.points[0]])
        rotation, squares = found.rotation[used, live].T, found.squares[used]
        weights = np.linalg.qr(rotation)[0]  # the unit vectors that the rotation was made from
        explained = squares * column_squares(found.slopes[used].T)
        vip = np.sqrt(len(live) * weights**2 @ ratio(explained, explained.sum()))
        result = partial(PLSResult, n_components=len(squares), vip=on_all_terms(problem, vip))
        return describe_components(chosen, rotation, found.loadings[used, live].T, squares, result)
