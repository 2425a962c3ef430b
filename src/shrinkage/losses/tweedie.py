"""Amounts whose variance is a power of their mean, such as the cost of claims."""

from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Array, Mask
from shrinkage.errors import SettingError
from shrinkage.losses.gamma import Gamma
from shrinkage.losses.poisson import LogLinear, Poisson
from shrinkage.messages import Argument


@dataclass(frozen=True)
class Tweedie(LogLinear):
    """ℓ = 2[y^(2−p)/((1 − p)(2 − p)) − yμ^(1−p)/(1 − p) + μ^(2−p)/(2 − p)], where μ = e^η."""

    power: float = 1.5

    family = "tweedie"
    per_exposure = True
    requirement = "numbers from 0 up, and above 0 at the power 2"

    def __post_init__(self) -> None:
        if not 1 <= self.power <= 2:
            raise SettingError(
                Argument("family"), f" tweedie takes a power from 1 to 2, not {self.power:g}."
            )

    def impossible(self, y: Array) -> Mask:
        return y <= 0 if self.power == 2 else y < 0

    def value(self, eta: Array, y: Array) -> Array:
        if self.power in (1, 2):
            return (Poisson() if self.power == 1 else Gamma()).value(eta, y)
        low, high = 1 - self.power, 2 - self.power
        excess = eta - np.log(np.where(y > 0, y, 1))  # about log y, so that little cancels
        amount = y**high * (np.expm1(high * excess) / high - np.expm1(low * excess) / low)
        return 2 * np.where(y > 0, amount, np.exp(high * eta) / high)

    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        seen, fitted = y * np.exp((1 - self.power) * eta), np.exp((2 - self.power) * eta)
        return seen - fitted, (self.power - 1) * seen + (2 - self.power) * fitted
