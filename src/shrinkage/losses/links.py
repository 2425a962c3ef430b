"""Links: from the mean of y to the linear predictor η, and back."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Protocol

import numpy as np

from shrinkage.arrays import Array, Matrix
from shrinkage.errors import SettingError


class Sql(Protocol):
    """What a link may write its inverse with, beside SQL's own arithmetic."""

    def number(self, value: float, /) -> str: ...

    def exp(self, x: str, /) -> str: ...

    def total(self, parts: Sequence[str], /) -> str: ...

    def greatest(self, values: Sequence[str], /) -> str: ...

    def once(self, value: str, /) -> str:
        """A name for a value that is used several times."""


class Link(ABC):
    """Calling it gives η. Arrays are (rows, outputs, ...)."""

    scale: ClassVar[str]  # what η is, as in "the log odds of survived"

    @abstractmethod
    def __call__(self, mean: Array) -> Array: ...

    @abstractmethod
    def inverse(self, eta: Array) -> Array: ...

    def log_chances(self, eta: Matrix) -> Matrix:
        """For classes: (rows, classes)."""
        mean = self.inverse(eta)
        with np.errstate(divide="ignore"):
            return np.hstack([np.log1p(-mean), np.log(mean)])

    def inverse_in_sql(self, etas: list[str], sql: Sql) -> list[str]:
        """The mean of each output."""
        raise SettingError(f"A model of the {self.scale} cannot be put in SQL.")


class Identity(Link):
    scale = ""

    def __call__(self, mean: Array) -> Array:
        return mean

    def inverse(self, eta: Array) -> Array:
        return eta

    def inverse_in_sql(self, etas: list[str], sql: Sql) -> list[str]:
        return etas


class Log(Link):
    scale = "log"

    def __call__(self, mean: Array) -> Array:
        return np.log(mean)

    def inverse(self, eta: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(eta)

    def inverse_in_sql(self, etas: list[str], sql: Sql) -> list[str]:
        return [sql.exp(eta) for eta in etas]


class Logit(Link):
    scale = "log odds"

    def __call__(self, mean: Array) -> Array:
        odds: Array = mean / (1 - mean)
        return np.log(odds)

    def inverse(self, eta: Array) -> Array:
        mean: Array = np.negative(eta)
        with np.errstate(over="ignore"):
            np.exp(mean, out=mean)
        mean += 1
        np.reciprocal(mean, out=mean)
        return mean

    def log_chances(self, eta: Matrix) -> Matrix:
        return np.asarray(-np.logaddexp(0, np.hstack([eta, -eta])))

    def inverse_in_sql(self, etas: list[str], sql: Sql) -> list[str]:
        return [f"1 / (1 + {sql.exp(f'(- {eta})')})" for eta in etas]


def _normalised(eta: Array, axis: int) -> Array:
    mean: Array = np.exp(eta - eta.max(axis=axis, keepdims=True))
    mean /= mean.sum(axis=axis, keepdims=True)
    return mean


class Softmax(Link):
    """Adding one number to every output's η changes no mean."""

    scale = "log odds"

    def __call__(self, mean: Array) -> Array:
        return np.log(mean)

    def inverse(self, eta: Array) -> Array:
        if isinstance(eta, np.ndarray):  # NumPy is slow to reduce over a short axis
            return _normalised(eta.swapaxes(0, 1).copy(), 0).swapaxes(0, 1).copy()
        return _normalised(eta, 1)

    def log_chances(self, eta: Matrix) -> Matrix:
        return np.asarray(eta - np.logaddexp.reduce(eta, axis=1, keepdims=True))

    def inverse_in_sql(self, etas: list[str], sql: Sql) -> list[str]:
        top = sql.once(sql.greatest(etas))
        odds = [sql.once(sql.exp(f"({eta} - {top})")) for eta in etas]
        total = sql.once(sql.total(odds))
        return [f"{each} / {total}" for each in odds]
