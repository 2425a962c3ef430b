"""What training learns of a column of dates, and what it tells the user."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Self

from shrinkage.files.arrays import strings
from shrinkage.files.cells import spelled
from shrinkage.files.dates import (
    assumed_years,
    date_fields,
    is_abridged,
    is_dated,
    narrowed,
    to_dates,
    zone_of,
)
from shrinkage.messages import Column, Message, ReadingOption
from shrinkage.table.cells import columns
from shrinkage.terms.calendar import DateStyle

GLANCED = 200  # different cells


@dataclass(frozen=True)
class Dates:
    cells: Collection[str] = ()  # some of the different ones, as text
    given: DateStyle = field(default_factory=DateStyle)  # by the user, and by the column's type
    in_file: bool = False

    @classmethod
    def of_column(cls, column: columns.Column) -> Self:
        """Of one whose type says that it holds dates or times."""
        style, values = DateStyle(zone=zone_of(column.type)), columns.indexed(column)[1]
        values = to_dates(values, style, lambda: style) if is_dated(values.type) else values
        return cls(spelled(values).to_pylist(), style)

    @property
    def hourly(self) -> bool:
        return (
            len({int(date_fields(cell).get("hour", 0)) for cell in islice(self.cells, GLANCED)}) > 1
        )

    @cached_property
    def settled(self) -> DateStyle:
        return narrowed(self.given, [strings(self._abridged)])

    def century_notices(self, name: str) -> list[Message]:
        if not (years := assumed_years(self._abridged, self.settled)):
            return []
        reading = f" has years of two digits, read as {years[0]} to {years[-1]}. If they are not, "
        remedy = (
            Message("give ", ReadingOption("first_year")) if self.in_file else "write them in full"
        )
        return [Message("Column ", Column(name), reading, remedy, ".")]

    @cached_property
    def _abridged(self) -> Collection[str]:
        return self.cells if any(map(is_abridged, islice(self.cells, GLANCED))) else ()


def zone_notices(styles: Mapping[str, DateStyle], zones: Mapping[str, str | None]) -> list[str]:
    """New rows in another zone may come from another place, or be the same place's, converted."""
    return [
        Message(
            *("Column ", Column(name), f" is read by the clock of its zone, {zones[name]}, and "),
            f"in training had the zone {style.zone}. If that clock is meant, convert it first.",
        )
        for name, style in styles.items()
        if style.zone and zones.get(name) not in (None, style.zone)
    ]
