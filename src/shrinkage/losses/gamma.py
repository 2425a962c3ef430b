"""Positive amounts whose spread grows with their mean."""

from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Array, Mask
from shrinkage.losses.poisson import LogLinear


@dataclass(frozen=True)
class Gamma(LogLinear):
    """ℓ = 2[y/μ − 1 − log(y/μ)]."""

    family = "gamma"
    per_exposure = True
    requirement = "numbers above 0"

    def impossible(self, y: Array) -> Mask:
        return y <= 0

    def value(self, eta: Array, y: Array) -> Array:
        shortfall = np.log(y) - eta
        half: Array = np.expm1(shortfall) - shortfall
        return 2 * half

    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        relative = y * np.exp(-eta)
        return relative - 1, relative
