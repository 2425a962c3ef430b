"""A number cut into bands, and what each band is called."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from shrinkage.arrays import Array, Vector
from shrinkage.terms.calendar import DAY


def band_of(x: Vector, *cuts: Array) -> Vector:
    """Counted from 0, with NaN for a gap. A cut is the least value of the band above it."""
    return np.where(np.isnan(x), np.nan, np.searchsorted(np.array(cuts), x, side="right"))


def band_names(cuts: Sequence[float], spelled: Callable[[float], str]) -> tuple[str, ...]:
    if not (ends := list(map(spelled, cuts))):
        return ("any",)
    within = (f"{low} to under {high}" for low, high in pairwise(ends))
    return (f"below {ends[0]}", *within, f"{ends[-1]} and over")


def as_number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def as_date(days: float) -> str:
    moment = np.datetime64(round(days * DAY / 1e6), "s")
    return str(moment).replace("T", " ").removesuffix(" 00:00:00")


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low`, and no more than `high`."""
    top = int(np.floor(np.log10(max(abs(low), abs(high))))) + 1
    for power in range(top, max(top - 16, -300), -1):
        for step in (10, 5):
            count = np.floor(high / 10.0 ** (power - 1) / step + 1e-9)
            if low < (value := float(f"{count * step:.0f}e{power - 1}") + 0.0) <= high:
                return value
    return high
