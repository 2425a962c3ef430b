"""Any number of classes."""

from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Array
from shrinkage.losses.base import Loss
from shrinkage.losses.links import Softmax


@dataclass(frozen=True)
class Multinomial(Loss):
    """ℓ = −2 log μ_y, where μ = softmax(η)."""

    family = "multinomial"
    classes = "many"
    link = Softmax()
    known_dispersion = True

    def scale_of_coefficients(self, outcome: str) -> str:
        return "The difference of two classes' coefficients is on the scale of their log odds."

    def value(self, eta: Array, y: Array) -> Array:
        if isinstance(eta, np.ndarray):  # NumPy is slow to reduce over a short axis
            eta, y = np.asfortranarray(eta), np.asfortranarray(y)
        below: Array = eta.max(axis=1, keepdims=True) - eta
        below += np.log(np.exp(-below).sum(axis=1, keepdims=True))
        below *= 2 * y
        return below

    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        mean = self.mean(eta)
        return y - mean, mean
