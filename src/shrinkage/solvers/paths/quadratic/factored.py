"""One lane's elastic net on a block of its Hessian, exactly."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf

from shrinkage.arrays import Matrix, Vector
from shrinkage.penalties.weights import PenaltyWeights
from shrinkage.solvers.paths.quadratic import dual, pivots

DAMPING = 1e-14  # of the largest curvature, so that no direction is quite flat


def by_pivots(
    gram: Matrix, weights: PenaltyWeights, b: Vector, slope: Vector, lams: Vector
) -> Matrix:
    """A column for each multiple of the L1 weights. The smooth coordinates follow the others."""
    gram.flat[:: len(gram) + 1] += weights.ridge[:, 0]
    slope, found = slope - weights.ridge[:, 0] * b, b[:, None].repeat(len(lams), 1)
    if not weights.cornered.any():
        return found + solved(gram, slope)[:, None]
    smooth, cornered = (np.flatnonzero(weights.cornered[:, 0] == side) for side in (False, True))
    shared, rest = (gram.take(rows, 0).take(cornered, 1) for rows in (smooth, cornered))
    along = solved(gram.take(smooth, 0).take(smooth, 1), np.column_stack([slope[smooth], shared]))
    own = DAMPING * rest.diagonal()
    rest -= np.dot(shared.T, along[:, 1:])
    np.fill_diagonal(rest, np.maximum(rest.diagonal(), own))
    given = slope[cornered] - along[:, 0] @ shared, weights.l1[cornered, 0]
    found[cornered] = pivots.least(rest, b[cornered], *given, weights.lower is not None, lams).T
    found[smooth] += along[:, :1] - along[:, 1:] @ (found[cornered] - b[cornered, None])
    return found


def by_dual(
    root: Matrix, weights: PenaltyWeights, b: Vector, slope: Vector, lams: Vector
) -> Matrix:
    """The same from a wide root of the block. Each coordinate with a corner is to have a ridge."""
    ridge, positive = weights.ridge[:, 0], weights.lower is not None
    free, held = np.flatnonzero(ridge == 0), np.flatnonzero(ridge)
    A, Z, found = root[:, free], root.T[held], b[:, None].repeat(len(lams), 1)
    along = solved(A.T @ A, np.column_stack([slope[free], A.T @ Z.T]))
    units = ridge[held] ** -0.5  # in which every ridge is 1
    Z -= np.dot(along[:, 1:].T, A.T)
    Z *= units[:, None]
    offsets, start = (slope[held] - slope[free] @ along[:, 1:]) * units, b[held] / units
    columns = dual.Columns(Z, offsets, weights.l1[held, 0] * units, 0 * units, positive)
    found[held] = (dual.solve(columns, start @ Z, 1.0, start, np.append(lams[0], lams)) * units).T
    found[free] += along[:, :1] - along[:, 1:] @ (found[held] - b[held, None])
    return found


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
