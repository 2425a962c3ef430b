"""Derived directions, and how well a row is described by them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkage.arrays import Index, Mask, Matrix, Vector, column_squares
from shrinkage.model.parts.units import Units

MOST_LEVERAGE = 0.8  # beyond it, one row would set the limit


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """Where rows lie with respect to the components of a PCR or PLS fit.

    Attributes:
        scores: (rows, components).
        t2: Hotelling's T², the distance from the centre within the components.
        q: The squared distance from the components' subspace.
        t2_limit: The T² that a new row like the training rows exceeds with chance 1 − level.
        q_limit: The same for Q, by Box's g·χ²ₕ approximation.
    """

    scores: Matrix
    t2: Vector
    q: Vector
    t2_limit: float
    q_limit: float

    @property
    def flagged(self) -> Mask:
        """The rows beyond either limit."""
        return (self.t2 > self.t2_limit) | (self.q > self.q_limit)


@dataclass(frozen=True, eq=False)
class Projection:
    """Scores are T = Z·rotation, and Z is approximated by T·loadingsᵀ."""

    units: Units
    support: Index
    rotation: Matrix
    loadings: Matrix
    score_variances: Vector
    rows: int
    q_mean: float = 0.0  # of the training rows, each as if held out
    q_variance: float = 0.0
    training: Matrix | None = None  # of some training rows, for plots: T², Q, then two scores

    def measure(self, X: Matrix) -> tuple[Matrix, Vector, Vector]:
        """The scores, T² and Q of each row."""
        Z = self.units.standardised(X)
        Z = Z if len(self.support) == Z.shape[1] else Z[:, self.support]
        scores = Z @ self.rotation
        size = column_squares(Z.T)
        Z -= scores @ self.loadings.T
        q = column_squares(Z.T)
        q[q <= 1e-20 * size] = 0  # only rounding is left when the components span the row
        return scores, scores**2 @ (1 / self.score_variances), q

    def calibrated(self, scores: Matrix, t2: Vector, q: Vector, weights: Vector) -> Self:
        """With the limit of Q matched to these training rows, as if each had been held out.

        The loadings are a regression on the scores, so a row's own pull on them is its leverage.
        """
        training = np.column_stack([t2, q, scores[:, :2]])[:1000]
        leverage = weights / weights.mean() * (1 / self.rows + t2 / max(self.rows - 1, 1))
        q = q / (1 - np.minimum(leverage, MOST_LEVERAGE)) ** 2
        mean = np.average(q, weights=weights)
        variance = np.average((q - mean) ** 2, weights=weights) * len(q) / max(len(q) - 1, 1)
        return replace(self, q_mean=float(mean), q_variance=float(variance), training=training)

    def limits(self, level: float) -> tuple[float, float]:
        """Of T², then of Q."""
        from scipy.special import chdtri, fdtri

        n, k = self.rows, len(self.score_variances)
        t2 = k * (n * n - 1) / (n * (n - k)) * fdtri(k, n - k, level) if 0 < k < n else np.inf
        if not self.q_variance > 0:
            return float(t2), self.q_mean
        g, h = self.q_variance / (2 * self.q_mean), 2 * self.q_mean**2 / self.q_variance
        return float(t2), float(g * chdtri(h, 1 - level))
