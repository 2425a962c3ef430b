"""The parts of a date, which is held as microseconds since 1970, with NaN for a gap."""

from collections.abc import Callable

import numpy as np

from shrinkage.arrays import Array, Vector

HOUR, DAY = 3.6e9, 8.64e10
LEVELS = {  # the names of the parts that are levels, which are counted from 0
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "hour": tuple(map(str, range(24))),
}


def days(moments: Vector) -> Vector:
    return moments / DAY


def year(moments: Vector) -> Vector:
    return _of_day(moments, lambda day: day.astype("M8[Y]").astype(int) + 1970)


def month(moments: Vector) -> Vector:
    return _of_day(moments, lambda day: day.astype("M8[M]").astype(int) % 12)


def weekday(moments: Vector) -> Vector:
    return _of_day(moments, lambda day: (day.astype(int) + 3) % 7)  # 1970 began on a Thursday


def hour(moments: Vector) -> Vector:
    hours: Vector = np.floor(moments / HOUR) - 24 * np.floor(moments / DAY)
    return hours


def share_of_year(moments: Vector) -> Vector:
    """That has passed when the day begins."""

    def share(day: Array) -> Array:
        first, following = ((day.astype("M8[Y]") + later).astype("M8[D]") for later in (0, 1))
        passed: Array = (day - first) / (following - first)
        return passed

    return _of_day(moments, share)


def _of_day(moments: Vector, part: Callable[[Array], Array]) -> Vector:
    """NumPy's calendar is slow, so a long column looks its days up in a table."""
    day = np.floor(moments / DAY)
    first, last = np.fmin.reduce(day, initial=np.inf), np.fmax.reduce(day, initial=-np.inf)
    if not 0 <= last - first < len(day):
        return np.where(np.isnan(day), np.nan, part(np.nan_to_num(day).astype(int).astype("M8[D]")))
    table = np.append(part(np.arange(int(first), int(last) + 1).astype("M8[D]")), np.nan)
    day -= first
    found: Vector = table[np.fmin(day, len(table) - 1, out=day).astype(np.intp)]
    return found
