"""Dates and times in their usual spellings. One that has two readings is given neither."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.compute as pc

from shrinkage.files.arrays import strings
from shrinkage.files.cells import to_raw, trimmed
from shrinkage.messages import Message, ReadingOption
from shrinkage.terms.calendar import ORDERS, DateStyle

USUAL_FIRST_YEAR = 1969  # of the hundred that two digits stand for, in POSIX
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(_MONTHS.split(), start=1)
    for length in (3, 4, None)
}
_NAME = rf"(?P<name>{'|'.join(_MONTH_NUMBERS)})\.?"
_SMALL = r"[0-2]?\d|3[01]"
_DAY = rf"(?P<day>{_SMALL})(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:utc|gmt)?(?P<zone>z|[+-]\d\d(?::?\d\d)?)?"
)
_DATES = (
    rf"(?P<year>[12]\d{{3}})[-/.](?P<month>0?[1-9]|1[0-2])[-/.]{_DAY}",
    rf"(?P<left>{_SMALL})[-/](?P<middle>{_SMALL})[-/]{_YEAR}",
    rf"(?P<left>{_SMALL})(?P<dot>\.) ?(?P<middle>0[1-9]|1[0-2]|[1-9](?=\. ?\d{{4}}))\. ?{_YEAR}",
    r"(?P<left>[3-9]\d)[-/](?P<middle>0[1-9]|1[0-2])[-/](?P<year>[0-2]\d|3[01])",
    rf"{_DAY}[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
    rf"{_NAME}[-/ ]{_DAY},?[-/ ]{_YEAR}",
    rf"{_NAME}[-/ ]{_YEAR}",
    r"(?P<year>[12]\d{3})[-/](?P<month>0[1-9]|1[0-2])",
    r"(?P<month>0?[1-9]|1[0-2])/(?P<year>[12]\d{3})",
)
_SPELLINGS = (
    *(rf"(?i){_WEEKDAY}{date}(?:(?:t|,? +){_TIME})?" for date in _DATES),
    f"(?i){_TIME}",
    r"(?i)(?P<year>[12]\d{3})(?P<month>[01]\d)(?P<day>[0-3]\d)t(?P<hour>\d\d)(?P<minute>[0-5]\d)"
    r"(?P<second>[0-5]\d(?:\.\d+)?)?(?P<zone>z|[+-]\d\d(?::?\d\d)?)?",
)
_IN_WORDS = {"dmy": "the day first", "mdy": "the month first", "ymd": "the year first"}

_Day = tuple[str, int, int]  # the year's digits, the month and the day


def date_fields(text: str) -> dict[str, str]:
    """The parts of a date or a time, and none if the text is neither."""
    for spelling in _SPELLINGS:
        if match := re.fullmatch(spelling, text):
            return {name: value.lower() for name, value in match.groupdict().items() if value}
    return {}


def is_abridged(text: str) -> bool:
    """Whether a date leaves its order or its century to be learnt elsewhere."""
    fields = date_fields(text)
    return "left" in fields or len(fields.get("year", "")) == 2


def narrowed(style: DateStyle, columns: Iterable[pa.Array]) -> DateStyle:
    """Without the orders that a date like 31/01/2024 rules out."""
    orders = style.orders
    for cells in columns if len(orders) > 1 else ():
        for text in trimmed(cells).drop_null().unique().to_pylist():
            orders = tuple(_readings(date_fields(text), orders)) or orders
            if len(orders) == 1:
                return replace(style, orders=orders)
    return replace(style, orders=orders)


def to_dates(cells: pa.Array, style: DateStyle, settled: Callable[[], DateStyle]) -> pa.Array:
    """Timestamps in microseconds, each by its own clock. Null for any other cell.

    `settled` gives the style once the whole column has narrowed it, which may mean reading it.
    """
    stamp = pa.timestamp("us")
    if is_dated(cells.type):
        zoned = zone_of(cells.type) and not style.utc
        return (pc.local_timestamp(cells) if zoned else cells).cast(stamp, safe=False)
    text = trimmed(cells)
    with suppress(pa.ArrowInvalid):
        return text.cast(stamp)
    encoded = text.dictionary_encode()
    fields = map(date_fields, encoded.dictionary.to_pylist())
    standard = strings(
        _standard(own, style, settled().orders if "left" in own else style.orders) for own in fields
    )
    return to_raw(standard).cast(stamp).take(encoded.indices)


def is_dated(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def zone_of(kind: pa.DataType) -> str | None:
    return getattr(kind, "tz", None)


def date_fault(cell: str, style: DateStyle, in_file: bool) -> Message:
    """Why a cell was not read, and how to say what it means."""
    fields = date_fields(cell)
    readings = _readings(fields, style.orders)
    option = ReadingOption("date_order")
    if len(set(readings.values())) > 1:
        doubt = "day, month and year" if "ymd" in readings else "day and month"
        fault, answer = f"leaves the order of {doubt} in doubt", " or ".join(readings)
    elif not readings and _readings(fields, ORDERS):
        fault = "is not a date with " + " or ".join(map(_IN_WORDS.__getitem__, style.orders))
        return Message(f"{fault}, as the column's others are. Write them all like 2024-01-31.")
    elif readings and _year(fields, next(iter(readings.values()))[0], style) is None:
        option, answer = ReadingOption("first_year"), "the earliest year that two digits may mean"
        fault = "has a day or a year" if _may_lack_year(fields) else "leaves its century in doubt"
    else:
        return Message("is not a date. Write it like 2024-01-31, or leave the cell empty.")
    remedy = Message("give ", option, f" {answer}") if in_file else "convert the column to dates"
    return Message(f"{fault}. Write the dates like 2024-01-31, or ", remedy, ".")


def assumed_years(cells: Iterable[str], style: DateStyle) -> list[int]:
    """Those written in two digits, whose century the user did not give."""
    years = (
        _year(fields, digits, style)
        for fields in map(date_fields, cells if style.first_year is None else ())
        for digits, _, _ in _readings(fields, style.orders).values()
        if len(digits) == 2
    )
    return sorted({year for year in years if year is not None})


def _readings(fields: dict[str, str], orders: Iterable[str]) -> dict[str, _Day]:
    """The day that each of these orders makes of a date, if it makes one."""
    if not fields:
        return {}
    year = fields.get("year", "1970")
    if "left" in fields:
        left, middle = int(fields["left"]), int(fields["middle"])
        days = {"dmy": (year, middle, left)}
        days["mdy"] = days["dmy"] if "dot" in fields else (year, left, middle)
        if len(fields["left"]) == len(year):
            days["ymd"] = fields["left"], middle, int(year)
    else:
        month = _MONTH_NUMBERS[fields["name"]] if "name" in fields else int(fields.get("month", 1))
        days = dict.fromkeys(ORDERS, (year, month, int(fields.get("day", 1))))
    return {order: days[order] for order in orders if order in days and _exists(*days[order])}


def _exists(year: str, month: int, day: int) -> bool:
    try:
        date(2000 + int(year) % 400, month, day)
    except ValueError:
        return False
    return True


def _may_lack_year(fields: dict[str, str]) -> bool:
    """As Jan 05 does."""
    return "name" in fields and "day" not in fields and 0 < int(fields["year"]) <= 31


def _year(fields: dict[str, str], digits: str, style: DateStyle) -> int | None:
    """None for two digits that would lie in the future: a due date does, and a birth does not."""
    if len(digits) == 4:
        return int(digits)
    first = style.first_year or USUAL_FIRST_YEAR
    year = first + (int(digits) - first) % 100
    doubtful = year > date.today().year or _may_lack_year(fields)
    return None if doubtful and style.first_year is None else year


def _standard(fields: dict[str, str], style: DateStyle, orders: Iterable[str]) -> str:
    """The date in ISO 8601, or nothing if it is ambiguous or impossible."""
    if len(days := set(_readings(fields, orders).values())) != 1:
        return ""
    digits, month, day = days.pop()
    if (year := _year(fields, digits, style)) is None:
        return ""
    hour = int(fields.get("hour", 0))
    if "half" in fields:
        hour = hour % 12 + (12 if fields["half"] == "pm" else 0)
    clock = f"{hour:02}:{fields.get('minute', '00')}:{fields.get('second', '00')}"
    zone = fields.get("zone", "z").upper()
    try:
        moment = datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{clock}{zone}")
        return (moment.astimezone(UTC) if style.utc else moment).replace(tzinfo=None).isoformat()
    except (ValueError, OverflowError):
        return ""
