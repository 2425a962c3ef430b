"""The penalty of the lasso and the elastic net."""

from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector
from shrinkage.penalties.base import Penalty
from shrinkage.penalties.form import PenaltyForm


@dataclass(frozen=True, eq=False)
class ElasticNetPenalty(Penalty):
    """λΣwⱼ|θⱼ| + λ₂Σθⱼ², and with `positive` no θ below 0."""

    ridge_lam: float = 0.0

    @property
    def plain(self) -> bool:
        return type(self) is ElasticNetPenalty and self.limits is None

    def size(self, theta: Matrix, weights: Vector) -> Vector:
        size: Vector = weights @ np.abs(theta)
        return size

    def ridge(self, lams: Vector) -> Vector:
        return np.full(len(lams), self.ridge_lam)

    def gradient_size(self, gradient: Array) -> Array:
        """In the directions in which a coefficient may leave 0."""
        return gradient if self.positive else np.abs(gradient)

    def violation(self, theta: Matrix, gradient: Matrix, lams: Vector, weights: Vector) -> Array:
        """How far each term is from its optimality condition; not above 0 at the answer."""
        gradient, limits = gradient - self.ridge_lam * theta, np.outer(weights, lams / 2)
        return np.where(
            theta, np.abs(gradient - limits * np.sign(theta)), self.gradient_size(gradient) - limits
        )

    def from_lasso(
        self, lasso: PenaltyForm, terms: Index, weights: Vector, lams: Vector
    ) -> PenaltyForm:
        return lasso
