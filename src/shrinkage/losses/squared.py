"""Squared error."""

from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Array, Vector
from shrinkage.losses.base import Loss


@dataclass(frozen=True)
class Squared(Loss):
    """ℓ = (y − η)²."""

    family = "gaussian"
    quadratic = True

    def level(self, y: Vector, weights: Vector) -> float:
        return float(np.average(y, weights=weights))

    def value(self, eta: Array, y: Array) -> Array:
        squares: Array = (y - eta) ** 2
        return squares

    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        return y - eta, np.ones_like(eta)
