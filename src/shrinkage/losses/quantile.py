"""The value that a given share of the responses fall below."""

from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Array, Vector
from shrinkage.errors import SettingError
from shrinkage.losses.base import Loss
from shrinkage.losses.ranks import quantile
from shrinkage.messages import Argument

ROUNDING = 1e-10


@dataclass(frozen=True)
class Quantile(Loss):
    """ℓ = 2r(τ − [r < 0]), where r = y − η and τ is the share."""

    share: float = 0.5

    family = "quantile"
    robust, exponential = True, False
    smooth = False
    unstreamable = "an exact quantile is found by thousands of steps among the rows"

    def __post_init__(self) -> None:
        if not 0 < self.share < 1:
            raise SettingError(
                Argument("family"),
                f" quantile takes a share between 0 and 1, as 0.9 is, not {self.share:g}.",
            )

    def scale_of_coefficients(self, outcome: str) -> str:
        return f"Coefficients are for the value that {100 * self.share:g}% of the target lie below."

    def level(self, y: Vector, weights: Vector) -> float:
        return quantile(y, weights, self.share)

    def value(self, eta: Array, y: Array) -> Array:
        residual = y - eta
        value: Array = 2 * np.maximum(self.share * residual, (self.share - 1) * residual)
        return value

    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        """A row that the fit passes through is given no slope."""
        apart = np.abs(y - eta) > ROUNDING * np.abs(eta).mean(axis=0)
        return (self.share - (y < eta)) * apart, np.zeros_like(eta)
