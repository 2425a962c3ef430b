"""Dates and times in their usual spellings."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime

import pyarrow as pa

from shrinkage.files.arrays import strings
from shrinkage.files.cells import to_raw, trimmed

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
    rf"(?P<left>{_SMALL})[-/](?P<right>{_SMALL})[-/]{_YEAR}",
    rf"{_DAY}\. ?(?P<month>0[1-9]|1[0-2]|[1-9](?=\. ?\d{{4}}))\. ?{_YEAR}",
    rf"{_DAY}[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
    rf"{_NAME}[-/ ]{_DAY},?[-/ ]{_YEAR}",
    rf"{_NAME}[-/ ]{_YEAR}",
    r"(?P<year>[12]\d{3})[-/](?P<month>0[1-9]|1[0-2])",
    r"(?P<month>0?[1-9]|1[0-2])/(?P<year>[12]\d{3})",
)
_SPELLINGS = (*(rf"(?i){_WEEKDAY}{date}(?:(?:t|,? +){_TIME})?" for date in _DATES), f"(?i){_TIME}")


def date_fields(text: str) -> dict[str, str]:
    """The parts of a date or a time, and none if the text is neither."""
    for spelling in _SPELLINGS:
        if match := re.fullmatch(spelling, text):
            return {name: value.lower() for name, value in match.groupdict().items() if value}
    return {}


def day_comes_first(columns: Iterable[pa.Array]) -> bool | None:
    """What the first date that reads only one way, like 31/01/2024, says of the others."""
    for cells in columns:
        for text in trimmed(cells).drop_null().unique().to_pylist():
            fields = date_fields(text)
            left, right = int(fields.get("left", 0)), int(fields.get("right", 0))
            if max(left, right) > 12:
                return left > 12
    return None


def to_dates(cells: pa.Array, day_first: Callable[[], bool | None]) -> pa.Array:
    """Timestamps in microseconds, in UTC where a zone is given. Null for any other cell."""
    stamp = pa.timestamp("us")
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return cells.cast(stamp, safe=False)
    text = trimmed(cells)
    with suppress(pa.ArrowInvalid):
        return text.cast(stamp)
    encoded = text.dictionary_encode()
    standard = strings(_standard(cell, day_first) for cell in encoded.dictionary.to_pylist())
    return to_raw(standard).cast(stamp).take(encoded.indices)


def _standard(text: str, day_first: Callable[[], bool | None]) -> str:
    """The date in ISO 8601, or nothing if it is ambiguous or impossible."""
    if not (fields := date_fields(text)):
        return ""
    month = _MONTH_NUMBERS[fields["name"]] if "name" in fields else int(fields.get("month", 1))
    day = int(fields.get("day", 1))
    if "left" in fields:
        day, month = int(fields["left"]), int(fields["right"])
        if day != month and day_first() is None:
            return ""
        if not day_first():
            day, month = month, day
    year, hour = int(fields.get("year", 1970)), int(fields.get("hour", 0))
    if year < 100:
        year += 2000 if year < 69 else 1900
    if "half" in fields:
        hour = hour % 12 + (12 if fields["half"] == "pm" else 0)
    clock = f"{hour:02}:{fields.get('minute', '00')}:{fields.get('second', '00')}"
    zone = fields.get("zone", "z").upper()
    try:
        moment = datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{clock}{zone}")
        return moment.astimezone(UTC).replace(tzinfo=None).isoformat()
    except (ValueError, OverflowError):
        return ""
