"""A rough distribution for y about its mean, which makes held-out errors alike enough to be pooled.

Its pivots' own quantiles then correct it, so it need not be the true one.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from shrinkage.arrays import Vector
from shrinkage.hashing import uniform

_SURE = 1e-9  # no chance is taken to be nearer to 0 or 1
# Larger counts are taken to be gamma: SciPy's search for a whole number may never end there.
_COUNTABLE = 1e12


class Distribution(ABC):
    power: ClassVar[int]  # of the errors' size, whose mean is the `spread` below

    @abstractmethod
    def errors(self, y: Vector, mean: Vector) -> Vector: ...

    @abstractmethod
    def pivots(self, y: Vector, mean: Vector, spread: Vector) -> Vector: ...

    @abstractmethod
    def values(self, pivot: float, mean: Vector, spread: Vector) -> Vector:
        """The y that has this pivot."""


@dataclass(frozen=True)
class Shifted(Distribution):
    """The mean, and an error in proportion to the spread."""

    power = 1

    def errors(self, y: Vector, mean: Vector) -> Vector:
        return y - mean

    def pivots(self, y: Vector, mean: Vector, spread: Vector) -> Vector:
        return np.asarray((y - mean) / spread)

    def values(self, pivot: float, mean: Vector, spread: Vector) -> Vector:
        return mean + spread * pivot


@dataclass(frozen=True)
class _ByChance(Distribution):
    """The variance is spread·(mean^exponent + extra·mean²). A pivot is the chance of a less y."""

    exponent: float
    extra: float = 0.0

    power = 2

    def errors(self, y: Vector, mean: Vector) -> Vector:
        return np.asarray((y - mean) / np.sqrt(self._variance(mean)))

    def pivots(self, y: Vector, mean: Vector, spread: Vector) -> Vector:
        """A value with a chance of its own gets a seeded place within it."""
        below, up_to = self._chances(y, mean, spread * self._variance(mean))
        chances: Vector = below + uniform(np.arange(len(y)), 0) * (up_to - below)
        return chances.clip(_SURE, 1 - _SURE)

    def values(self, pivot: float, mean: Vector, spread: Vector) -> Vector:
        mean = mean.clip(1e-100, 1e100)
        return self._quantiles(pivot, mean, spread * self._variance(mean))

    def _variance(self, mean: Vector) -> Vector:
        return np.asarray(mean**self.exponent + self.extra * mean**2)

    @abstractmethod
    def _chances(self, y: Vector, mean: Vector, variance: Vector) -> tuple[Vector, Vector]: ...

    @abstractmethod
    def _quantiles(self, chance: float, mean: Vector, variance: Vector) -> Vector: ...


@dataclass(frozen=True)
class Counts(_ByChance):
    """Negative binomial, and all but Poisson where the variance is no more than the mean."""

    def _chances(self, y: Vector, mean: Vector, variance: Vector) -> tuple[Vector, Vector]:
        distribution = _negative_binomial(mean, variance)
        return distribution.cdf(y - 1), distribution.cdf(y)

    def _quantiles(self, chance: float, mean: Vector, variance: Vector) -> Vector:
        """A count at an end is inside if most of its chance is, so the level holds on average."""
        from scipy.special import gammaincinv

        scale = np.maximum(variance / mean, 1)
        huge = np.maximum(mean, scale) > _COUNTABLE
        distribution = _negative_binomial(np.where(huge, 1, mean), np.where(huge, 1, variance))
        count, inwards = distribution.ppf(chance), np.sign(0.5 - chance)
        outside = inwards * (distribution.cdf(count) - distribution.pmf(count) / 2 - chance) < 0
        count += inwards * (outside & (count != distribution.median()))
        count[huge] = np.rint(scale[huge] * gammaincinv(mean[huge] / scale[huge], chance))
        return np.asarray(count)


def _negative_binomial(mean: Vector, variance: Vector) -> Any:
    from scipy.stats import nbinom

    share = np.minimum(mean / variance, 0.999)
    return nbinom(mean * share / (1 - share), share)


@dataclass(frozen=True)
class Amounts(_ByChance):
    """Tweedie's chance of a zero, and otherwise a gamma that keeps the mean and variance."""

    def _chances(self, y: Vector, mean: Vector, variance: Vector) -> tuple[Vector, Vector]:
        from scipy.special import gammainc

        some, shape, scale = self._parts(mean, variance)
        up_to = 1 - some + some * gammainc(shape, y.clip(0) / scale)
        return up_to * (y > 0), up_to

    def _quantiles(self, chance: float, mean: Vector, variance: Vector) -> Vector:
        from scipy.special import gammaincinv

        some, shape, scale = self._parts(mean, variance)
        found: Vector = scale * gammaincinv(shape, np.maximum(1 - (1 - chance) / some, 0))
        return np.maximum(found, 1e-300 * (self.exponent == 2))

    def _parts(self, mean: Vector, variance: Vector) -> tuple[Vector, Vector, Vector]:
        """The chance that y is above 0, and its shape and scale if it is."""
        squared = variance / mean**2
        some = -np.expm1(-1 / (squared * max(2 - self.exponent, 1e-200)))
        inverse_shape = np.maximum(some * squared - (1 - some), 1e-3 * np.minimum(squared, 1))
        return some, 1 / inverse_shape, mean / some * inverse_shape
