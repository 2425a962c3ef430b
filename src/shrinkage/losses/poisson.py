"""Counts and rates."""

from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Array, Mask, Vector, expm1
from shrinkage.losses.base import Loss
from shrinkage.losses.distributions import Amounts, Counts, Distribution
from shrinkage.losses.links import Log


class LogLinear(Loss):
    """μ = e^η."""

    link = Log()
    ratio = "ratio"

    def level_beside(self, offset: Vector, y: Vector, weights: Vector) -> float:
        return self.level(y / self.mean(offset), weights * self.information(offset))

    def distribution(self, y: Vector) -> Distribution:
        power = round(2 * float(np.log(self.spread(np.array([np.e]))[0])), 9)  # of the variance
        return Counts(1.0) if power == 1 and np.all(y == np.round(y)) else Amounts(power)

    def spread(self, mean: Array) -> Array:
        mean = np.maximum(mean, 1e-100)
        spread: Array = mean / np.sqrt(self.information(np.log(mean)))
        return spread


@dataclass(frozen=True)
class Poisson(LogLinear):
    """ℓ = 2[y log(y/μ) − (y − μ)]."""

    family = "poisson"
    known_dispersion = True
    ratio = "rate ratio"
    requirement = "counts or rates from 0 up"

    def impossible(self, y: Array) -> Mask:
        return y < 0

    def value(self, eta: Array, y: Array) -> Array:
        size = np.where(y > 0, y, 1)
        excess = eta - np.log(size)  # about log y, so that large counts keep digits
        value = expm1(excess)
        value += (y == 0).astype(value.dtype)
        value *= 2 * size
        excess *= 2 * y
        value -= excess
        return value

    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        mean = self.mean(eta)
        return y - mean, mean
