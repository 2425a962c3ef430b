"""One lane's curvature on some coordinates, factored, so that its Newton steps are exact."""

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.linalg.blas import dgemm

from shrinkage.arrays import Index, Mask, Matrix, Vector
from shrinkage.runtime.jit import brief_kernel
from shrinkage.solvers.active_set import pivots

DAMPING = 1e-14  # of the largest curvature, so that no direction is quite flat


def smooth_first(chosen: Mask, cornered: Mask) -> tuple[Index, int]:
    """The chosen coordinates, and how many of them have no corner."""
    smooth = np.flatnonzero(chosen & ~cornered)
    return np.concatenate([smooth, np.flatnonzero(chosen & cornered)]), len(smooth)


class Factored:
    """The smooth coordinates follow the others, which the lasso's pivots solve for."""

    def __init__(self, gram: Matrix, chosen: Index, smooth: int, b: Vector, positive: bool) -> None:
        """`gram` is of the `chosen` coordinates."""
        own, factor = gram.diagonal()[smooth:].astype(np.float64), _factor(gram[:smooth, :smooth])
        self._chosen, self._factor = chosen, factor
        self._along = self._solved(gram[:smooth, smooth:].astype(np.float64))
        rest = np.array(gram[smooth:, smooth:], np.float64)
        if smooth and len(rest):
            shared = gram[:smooth, smooth:]
            dgemm(-1.0, shared, self._along, 1.0, rest.T, trans_a=True, overwrite_c=True)
        np.fill_diagonal(rest, np.maximum(rest.diagonal(), DAMPING * own))
        self._pivots = pivots.Resumed(rest, b[chosen[smooth:]], positive)

    def move(self, b: Vector, slope: Vector, limits: Vector) -> float:
        """To the least of the quadratic with this slope at b, plus Σ limit·|b|. Gives how far."""
        chosen, along = self._chosen, self._along
        own = np.empty((3, along.shape[1]))
        _reduce(chosen, along, b, slope, limits, own)
        found, alone = self._pivots.least(*own), self._solved(slope[chosen[: len(along)]])
        return _move(chosen, along, found, alone, b)

    def _solved(self, right: Matrix) -> Matrix:
        if self._factor is None:
            return np.zeros(right.shape)
        if len(right) == 1:
            return np.ascontiguousarray(right / self._factor[0, 0] ** 2)
        return np.ascontiguousarray(cho_solve((self._factor, False), right, check_finite=False))


@brief_kernel
def _reduce(
    chosen: Index, along: Matrix, b: Vector, slope: Vector, limits: Vector, own: Matrix
) -> None:
    """The start, slope and limit of each cornered coordinate, with the smooth ones following."""
    smooth = len(along)
    for j in range(along.shape[1]):
        place = chosen[smooth + j]
        own[0, j], own[1, j], own[2, j] = b[place], slope[place], limits[place]
    for i in range(smooth):
        for j in range(along.shape[1]):
            own[1, j] -= slope[chosen[i]] * along[i, j]


@brief_kernel
def _move(chosen: Index, along: Matrix, found: Vector, alone: Vector, b: Vector) -> float:
    """`alone` is the smooth coordinates' step, were the others to stay."""
    smooth, squares = len(along), 0.0
    for i in range(smooth):
        step = alone[i]
        for j in range(len(found)):
            step -= along[i, j] * (found[j] - b[chosen[smooth + j]])
        b[chosen[i]] += step
        squares += step**2
    for j in range(len(found)):
        squares += (found[j] - b[chosen[smooth + j]]) ** 2
        b[chosen[smooth + j]] = found[j]
    return float(np.sqrt(squares))


def _factor(gram: Matrix) -> Matrix | None:
    """With more on the diagonal where rounding has left it short of positive."""
    damping, gram = DAMPING, gram.astype(np.float64)
    while len(gram) and damping < 10:
        try:
            return np.asarray(cho_factor(gram, check_finite=False)[0])
        except LinAlgError:
            damping *= 100
            gram = gram + damping * gram.diagonal().max() * np.eye(len(gram))
    return None
