"""A complexity argument: nothing, one number, or a sequence to tune over."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from shrinkage.arrays import Array, Vector
from shrinkage.errors import SettingError
from shrinkage.messages import Argument, Either, joined


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    values: Array | None  # simplest first; None to build a grid from the data
    tuned: bool
    largest_is_simplest: bool
    continuous: bool = True

    def ordered(self, values: Array) -> Array:
        distinct = np.unique(values)
        return distinct[::-1] if self.largest_is_simplest else distinct


def penalty(name: str, given: object) -> Axis:
    return _axis(name, given, largest_is_simplest=True)


def allowance(name: str, given: object) -> Axis:
    return _axis(name, given, largest_is_simplest=False)


def count(name: str, given: object) -> Axis:
    axis = allowance(name, given)
    if axis.values is None:
        return Axis(name, None, True, False, continuous=False)
    if not np.all(np.isfinite(axis.values) & (axis.values == np.round(axis.values))):
        raise SettingError(Argument(name), f" must be a whole number, or several, not {given!r}.")
    return Axis(name, axis.values.astype(int), axis.tuned, False, continuous=False)


def single(given: object) -> float:
    """The value of a second argument, which the search has fixed for one path. NaN for None."""
    return float(np.asarray(given, float).ravel()[0])


def only_one(**given: object) -> str:
    """The name of the argument that was given, or the first if none was."""
    names = [name for name, value in given.items() if value is not None]
    if len(names) > 1:
        raise SettingError(
            joined(" and ", map(Argument, names)), " set the same thing. Pass only one of them."
        )
    return (names or list(given))[0]


def decades(high: float, low: float, steps: float, most: int = 200) -> Vector:
    """From `high` down to `low` in equal ratios, `steps` of them to a factor of ten."""
    return np.geomspace(high, low, min(int(np.log10(high / low) * steps + 1.5), most))


def _axis(name: str, given: object, largest_is_simplest: bool) -> Axis:
    if type(given) in (int, float) and 0 <= cast(float, given) < 2**53:  # a fit asks several times
        return Axis(name, np.array([given], float), False, largest_is_simplest)
    automatic = Axis(name, None, True, largest_is_simplest)
    if given is None:
        return automatic
    values = np.asarray(given)
    if values.dtype.kind not in "iuf" or values.ndim > 1 or not values.size:
        raise SettingError(
            Argument(name),
            " must be ",
            Either("None, a number or a sequence of numbers", "a number or a list like 1,10,100"),
            f", not {given!r}.",
        )
    if not np.all(values >= 0):
        raise SettingError(
            Argument(name), f" cannot be negative or NaN, but it holds {values.min():g}."
        )
    return Axis(
        name, automatic.ordered(values.astype(float)), values.ndim == 1, largest_is_simplest
    )
