"""One lane's elastic net on a block of its Hessian, exactly."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf

from shrinkage.arrays import Matrix, Vector
from shrinkage.penalties.weights import PenaltyWeights
from shrinkage.solvers.paths.quadratic import pivots

DAMPING = 1e-14  # of the largest curvature, so that no direction is quite flat


def by_pivots(gram: Matrix, weights: PenaltyWeights, b: Vector, slope: Vector) -> Vector:
    """The smooth coordinates follow the others, which the lasso's pivots solve for."""
    gram.flat[:: len(gram) + 1] += weights.ridge[:, 0]
    slope, b = slope - weights.ridge[:, 0] * b, b.copy()
    if not weights.cornered.any():
        return b + solved(gram, slope)
    smooth, cornered = (np.flatnonzero(weights.cornered[:, 0] == side) for side in (False, True))
    shared, rest = (gram.take(rows, 0).take(cornered, 1) for rows in (smooth, cornered))
    along = solved(gram.take(smooth, 0).take(smooth, 1), np.column_stack([slope[smooth], shared]))
    b[smooth] += along[:, 0]
    if len(cornered):
        own = DAMPING * rest.diagonal()
        rest -= shared.T @ along[:, 1:]
        np.fill_diagonal(rest, np.maximum(rest.diagonal(), own))
        given = slope[cornered] - along[:, 0] @ shared, weights.l1[cornered, 0]
        found = pivots.least(rest, b[cornered], *given, weights.lower is not None)
        b[smooth] -= along[:, 1:] @ (found - b[cornered])
        b[cornered] = found
    return b


def solved(gram: Matrix, right: Matrix) -> Matrix:
    for damped in _ever_more_damped(gram):
        _, solution, failed = dposv(damped, right)
        if not failed:
            return np.asarray(solution)
    return np.zeros(right.shape)


def made_positive(gram: Matrix) -> Matrix:
    return next((each for each in _ever_more_damped(gram) if not dpotrf(each)[1]), gram)


def _ever_more_damped(gram: Matrix) -> Iterator[Matrix]:
    """For where rounding has left a Hessian short of positive."""
    damping = DAMPING
    while len(gram) and damping < 10:
        yield gram
        damping *= 100
        gram = gram + damping * gram.diagonal().max() * np.eye(len(gram))
