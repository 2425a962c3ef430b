"""The parts of a date, which is held as microseconds since 1970, with NaN for a gap."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from shrinkage.arrays import Array, Vector, spans

HOUR, DAY = 3.6e9, 8.64e10
ORDERS = ("dmy", "mdy", "ymd")
TICKS = 365 * 366  # in a year, so that each day of either length of year begins on one
LEVELS = {  # the names of the parts that are levels, which are counted from 0
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "hour": tuple(map(str, range(24))),
}


@dataclass(frozen=True)
class DateStyle:
    """What is known of how one column writes its dates."""

    orders: tuple[str, ...] = ORDERS  # those in which a date like 01/02/03 may still be meant
    first_year: int | None = None  # of the hundred that two digits stand for, if the user said
    zone: str | None = None  # that the column's type had in training
    utc: bool = False  # a zoned time is taken in UTC, and not by its own clock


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
        year = day.astype("M8[Y]")
        first, following = year.astype("M8[D]"), (year + np.timedelta64(1, "Y")).astype("M8[D]")
        passed: Array = (day - first) / (following - first)
        return passed

    return _of_day(moments, share)


def first_waves(shares: Vector) -> list[Vector]:
    """The sine and cosine of each `share_of_year`, and 0 in a gap. Many are looked up."""
    if len(shares) < 1000:
        return [np.nan_to_num(wave(2 * np.pi * shares)) for wave in (np.sin, np.cos)]
    ticks = np.fmin(shares * TICKS + 0.5, TICKS).astype(np.intp)
    return [table.take(ticks, mode="clip") for table in _waves()]


@cache
def _waves() -> list[Vector]:
    angles = 2 * np.pi * (np.arange(TICKS) / TICKS)
    return [np.append(wave(angles), 0) for wave in (np.sin, np.cos)]


def _of_day(moments: Vector, part: Callable[[Array], Array]) -> Vector:
    """NumPy's calendar is slow, so a long column looks its days up in a table."""
    first, last = (
        np.floor(each.reduce(moments, initial=np.nan) / DAY) for each in (np.fmin, np.fmax)
    )
    if not last - first < len(moments):
        day = np.floor(moments / DAY)
        return np.where(np.isnan(day), np.nan, part(np.nan_to_num(day).astype(int).astype("M8[D]")))
    table = np.append(part(np.arange(int(first), int(last) + 1).astype("M8[D]")), np.nan)
    found = np.empty(len(moments))
    for run in spans(len(moments), 1, 2**15):
        day = np.floor(moments[run] / DAY) - first
        table.take(
            np.fmin(day, len(table) - 1, out=day).astype(np.intp), out=found[run], mode="clip"
        )
    return found
