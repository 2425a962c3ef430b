"""Two classes, or shares of trials."""

from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Array, Mask, log1p, times_log
from shrinkage.losses.base import Loss
from shrinkage.losses.links import Logit


@dataclass(frozen=True)
class Binomial(Loss):
    """ℓ = −2[y log μ + (1 − y) log(1 − μ)], less its value at μ = y, where μ = 1/(1 + e^−η)."""

    family = "binomial"
    link = Logit()
    classes = "two"
    known_dispersion = True
    ratio = "odds ratio"
    requirement = "two labels, or shares from 0 to 1"

    def impossible(self, y: Array) -> Mask:
        return (y < 0) | (y > 1)

    def value(self, eta: Array, y: Array) -> Array:
        half: Array = log1p(np.exp(-np.abs(eta)))
        half += np.maximum(eta, 0)
        half -= y * eta
        if np.any(y * (1 - y)):
            half += times_log(y) + times_log(1 - y)
        half *= 2
        return half

    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        mean = self.mean(eta)
        residual = y - mean
        mean *= 1 - mean
        return residual, mean
