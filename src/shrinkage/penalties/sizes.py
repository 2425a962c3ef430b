"""The penalty of the lasso and the elastic net."""

from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector
from shrinkage.penalties.base import Penalty
from shrinkage.penalties.charges import Charges


@dataclass(frozen=True, eq=False)
class Sizes(Penalty):
    """λΣwⱼ|θⱼ| + λ₂Σθⱼ², and with `positive` no θ below 0."""

    ridge_lam: float = 0.0

    def size(self, theta: Matrix, weights: Vector) -> Vector:
        size: Vector = weights @ np.abs(theta)
        return size

    def ridge(self, lams: Vector) -> Vector:
        return np.full(len(lams), self.ridge_lam)

    def pull(self, gradient: Array) -> Array:
        """How hard a gradient pulls a coefficient away from 0."""
        return gradient if self.positive else np.abs(gradient)

    def violation(self, theta: Matrix, gradient: Matrix, lams: Vector, weights: Vector) -> Array:
        """How far each term is from its optimality condition; not above 0 at the answer."""
        gradient, limits = gradient - self.ridge_lam * theta, np.outer(weights, lams / 2)
        return np.where(
            theta, np.abs(gradient - limits * np.sign(theta)), self.pull(gradient) - limits
        )

    def _shaped(self, lasso: Charges, terms: Index, weights: Vector, lams: Vector) -> Charges:
        return lasso
