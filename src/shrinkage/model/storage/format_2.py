"""The reader of format 2: the records that differ from today's, and how."""

from typing import Any

from shrinkage.terms.calendar import DateStyle

_ORDERS = {True: ("dmy",), False: ("mdy",), None: ("dmy", "mdy")}  # by whether the day came first


def migrated(kind: str, saved: dict[str, Any]) -> dict[str, Any]:
    """A record's entries as today's class takes them. A field that was added has a default."""
    if kind not in ("Schema", "FormulaSchema"):
        return saved
    dates = {
        column: DateStyle(_ORDERS[day_first], first_year=1969, utc=True)
        for column, day_first in saved.get("dates", {}).items()
    }
    return saved | {"dates": dates, "spans_are_ticks": True, "ids_are_floats": True}
