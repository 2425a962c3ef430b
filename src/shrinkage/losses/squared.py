"""Squared error."""

from dataclasses import dataclass

from shrinkage.arrays import Array
from shrinkage.losses.base import Loss


@dataclass(frozen=True)
class Squared(Loss):
    """ℓ = (y − η)²."""

    quadratic = True

    def value(self, eta: Array, y: Array) -> Array:
        squares: Array = (y - eta) ** 2
        return squares
