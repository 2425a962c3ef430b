"""The penalty of the lasso and the elastic net."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkage.arrays import Array, Matrix, Vector, column_squares
from shrinkage.penalties.base import Penalty


@dataclass(frozen=True)
class Sizes(Penalty):
    """λΣwⱼ|θⱼ| + λ₂Σθⱼ², and with `positive` no θ below 0."""

    ridge_lam: float = 0.0
    positive: bool = False

    selects = True

    def on(self, share: float) -> Self:
        return replace(self, ridge_lam=self.ridge_lam * share)

    def size(self, theta: Matrix, weights: Vector) -> Vector:
        size: Vector = weights @ np.abs(theta)
        return size

    def ridge(self, lams: Vector) -> Vector:
        return np.full(len(lams), self.ridge_lam)

    def value(self, theta: Matrix, lams: Vector, weights: Vector) -> Vector:
        return super().value(theta, lams, weights) + self.ridge_lam * column_squares(theta)

    def pull(self, gradient: Array) -> Array:
        """How hard a gradient pulls a coefficient away from 0."""
        return gradient if self.positive else np.abs(gradient)

    def violation(self, theta: Matrix, gradient: Matrix, lams: Vector, weights: Vector) -> Array:
        gradient, limits = gradient - self.ridge_lam * theta, np.outer(weights, lams / 2)
        return np.where(
            theta, np.abs(gradient - limits * np.sign(theta)), self.pull(gradient) - limits
        )
