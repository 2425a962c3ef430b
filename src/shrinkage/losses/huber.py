"""Squared error for ordinary rows, and absolute error for wild ones."""

from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Array, Vector
from shrinkage.errors import SettingError
from shrinkage.losses.base import Loss
from shrinkage.losses.ranks import centre_and_spread, robust_deviation
from shrinkage.messages import Argument

DEVIATIONS = 1.345  # as δ, it costs 5% of least squares' efficiency where errors are normal
BEND = 1e-3
LEAST = 1e-6  # of y's own spread, for a fit that is exact in most rows


@dataclass(frozen=True)
class Huber(Loss):
    """ℓ = r² up to |r| = δ, then 2δ|r| − δ², where r = y − η. A δ of None is yet to be found."""

    threshold: float | None = None

    family = "huber"
    robust, exponential = True, False

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 < self.threshold < np.inf:
            raise SettingError(
                Argument("family"), f" huber takes a threshold above 0, not {self.threshold:g}."
            )

    @property
    def delta(self) -> float:
        assert self.threshold is not None
        return self.threshold

    @property
    def is_settled(self) -> bool:
        return self.threshold is not None

    def settled(self, eta: Vector, y: Vector, weights: Vector) -> "Huber":
        deviation = robust_deviation(y - eta, weights)
        return self.at(deviation, centre_and_spread(y, weights)[1])

    @staticmethod
    def at(deviation: float, spread: float) -> "Huber":
        """For residuals of this robust deviation, where y itself has that `spread`."""
        return Huber(float(f"{DEVIATIONS * max(deviation, LEAST * spread):.6g}"))

    def level(self, y: Vector, weights: Vector) -> float:
        values = np.unique(np.concatenate([y - self.delta, y + self.delta]))
        low, high = 0, len(values) - 1

        def score(place: int) -> float:
            return float(weights @ (y - values[place]).clip(-self.delta, self.delta))

        while high - low > 1:  # it is straight between neighbouring values
            middle = (low + high) // 2
            low, high = (middle, high) if score(middle) > 0 else (low, middle)
        return float(np.interp(0, [score(high), score(low)], values[[high, low]]))

    def unit(self, spread: float) -> float:
        return float(np.clip(self.delta, spread / 30, spread))

    def value(self, eta: Array, y: Array) -> Array:
        size = np.abs(y - eta)
        near = np.minimum(size, self.delta)
        value: Array = near * (2 * size - near)
        return value

    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        """Beyond δ the loss is straight. A trace of curvature there keeps Newton's step finite."""
        residual = y - eta
        curvature = np.abs(residual)
        near = curvature <= self.delta
        np.maximum(curvature, self.delta, out=curvature)
        np.divide(BEND * self.delta, curvature, out=curvature)
        np.maximum(curvature, near, out=curvature)
        return residual.clip(-self.delta, self.delta, out=residual), curvature
