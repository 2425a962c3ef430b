"""One lane's curvature on some coordinates, factored, so that its Newton steps are exact."""

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve
from scipy.linalg.blas import dgemm

from shrinkage.arrays import Index, Mask, Matrix, Vector
from shrinkage.solvers.active_set import pivots

DAMPING = 1e-14  # of the largest curvature, so that no direction is quite flat


def smooth_first(chosen: Mask, cornered: Mask) -> tuple[Index, int]:
    """The chosen coordinates, and how many of them have no corner."""
    smooth = np.flatnonzero(chosen & ~cornered)
    return np.concatenate([smooth, np.flatnonzero(chosen & cornered)]), len(smooth)


class Factored:
    """The smooth coordinates follow the others, which the lasso's pivots solve for."""

    def __init__(self, gram: Matrix, smooth: int, start: Vector, positive: bool) -> None:
        self._smooth, own = smooth, gram.diagonal()[smooth:].astype(np.float64)
        self._factor = _factor(gram[:smooth, :smooth].astype(np.float64))
        self._along = self._solved(gram[:smooth, smooth:].astype(np.float64))
        rest = np.array(gram[smooth:, smooth:], np.float64)
        if smooth and len(rest):
            shared = gram[:smooth, smooth:]
            dgemm(-1.0, shared, self._along, 1.0, rest.T, trans_a=True, overwrite_c=True)
        np.fill_diagonal(rest, np.maximum(rest.diagonal(), DAMPING * own))
        self._pivots = pivots.Resumed(rest, start[smooth:], positive)

    def least(self, start: Vector, slope: Vector, limits: Vector) -> Vector:
        """Of the quadratic with this slope at `start`, plus Σ limit·|b|."""
        smooth, found = self._smooth, start.copy()
        pull = slope[smooth:] - slope[:smooth] @ self._along
        found[smooth:] = self._pivots.least(start[smooth:], pull, limits[smooth:])
        found[:smooth] += self._solved(slope[:smooth]) - self._along @ (found - start)[smooth:]
        return found

    def _solved(self, right: Matrix) -> Matrix:
        if self._factor is None:
            return np.zeros_like(right)
        if self._smooth == 1:
            return np.asarray(right / self._factor[0, 0] ** 2)
        return np.asarray(cho_solve((self._factor, False), right, check_finite=False))


def _factor(gram: Matrix) -> Matrix | None:
    """With more on the diagonal where rounding has left it short of positive."""
    damping = DAMPING
    while len(gram) and damping < 10:
        try:
            return np.asarray(cho_factor(gram, check_finite=False)[0])
        except LinAlgError:
            damping *= 100
            gram = gram + damping * gram.diagonal().max() * np.eye(len(gram))
    return None
