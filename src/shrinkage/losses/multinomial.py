"""Any number of classes."""

from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Array
from shrinkage.losses.base import Loss


@dataclass(frozen=True)
class Multinomial(Loss):
    """ℓ = −2 log μ_y, where μ = softmax(η)."""

    family = "multinomial"
    classes = "many"
    coupled = True
    known_dispersion = True

    def mean(self, eta: Array) -> Array:
        mean: Array = eta - eta.max(axis=1, keepdims=True)
        np.exp(mean, out=mean)
        mean /= mean.sum(axis=1, keepdims=True)
        return mean

    def link(self, mean: Array) -> Array:
        return np.log(mean)

    def value(self, eta: Array, y: Array) -> Array:
        below: Array = eta.max(axis=1, keepdims=True) - eta
        below += np.log(np.exp(-below).sum(axis=1, keepdims=True))
        below *= 2 * y
        return below

    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        mean = self.mean(eta)
        return y - mean, mean
