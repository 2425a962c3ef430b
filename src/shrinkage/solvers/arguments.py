"""Newton's step in a loss's own arguments, allowing for how β would follow them."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from shrinkage.arrays import Array, Matrix, Vector
from shrinkage.design.routes.base import swept
from shrinkage.design.routes.objective import Objective
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.design.sweeps.rows import Rows
from shrinkage.losses.estimated import Estimated, Slopes
from shrinkage.runtime.devices import Device
from shrinkage.solvers.fits import Fits

MOST_FOLLOWED = 1000  # coefficients: with more, their curvature costs more than further fits


class Profile(NamedTuple):
    """Of the penalised −log likelihood, as a function of the arguments alone."""

    score: Vector
    hessian: Matrix
    is_exact: bool  # otherwise the Hessian holds β still, and is too large


def slopes_of(rows: Rows, B: Array) -> Slopes:
    assert isinstance(rows.loss, Estimated)
    return rows.loss.slopes(*(np.asarray(x).ravel() for x in (rows.eta(B), rows.y, rows.weights)))


def totals(problem: Objective, coordinates: Coordinates, B: Array) -> tuple[Any, ...]:
    """The score, the Hessian's block between the coordinates and the arguments, and their own."""
    outputs = 2 * len(classes.labels) if (classes := problem.design.source.target.classes) else 2
    return problem.total_of(partial(_totals, B), coordinates, outputs=outputs)


def profile(problem: Objective, fits: Fits) -> Profile:
    """At a fit of one point."""
    if (solution := fits.solution) is None:
        score, _, hessian = totals(problem, *swept(problem.units, fits.coefficients))
        return Profile(score, hessian, False)
    score, cross, hessian = totals(problem, solution.coordinates, solution.shaped(solution.B))
    if len(solution.B) > MOST_FOLLOWED:
        return Profile(score, hessian, False)
    cross = cross[solution.active(0)]
    followed = hessian - cross.T @ solution.inverses(np.zeros(1, int))[0] @ cross
    own = slice(int(problem.loss.has_levels), None)
    if np.linalg.eigvalsh(followed[own, own]).min(initial=1) > 0:
        return Profile(score, followed, True)
    return Profile(score, hessian, False)


def _totals(B: Array, rows: Rows) -> tuple[Any, ...]:
    scores, cross, hessian = slopes_of(rows, B)
    return scores.sum(axis=0), rows.back(Device.of(rows.y).put(cross)), hessian
