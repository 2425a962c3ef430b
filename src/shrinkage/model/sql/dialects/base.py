"""What a dialect must supply, and the spellings that most databases share.

The query is written without seeing the table, so what reads a cell must suit a column of any type.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal

from shrinkage.errors import SettingError
from shrinkage.model.sql.steps import Steps
from shrinkage.model.sql.syntax import NEVER, ROW, identifier, quoted

# `single` is a 4-byte float, and `widened` what one becomes where there is no such type.
# `opaque` is a type whose text is not the one that `predict` sees.
Kind = Literal[
    "number", "double", "single", "widened", "date", "timestamp", "zoned", "time", "opaque"
]

NUMBER = "[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,3})?"


class Dialect(ABC):
    name: ClassVar[str]
    types: ClassVar[Mapping[Kind, Sequence[str]]]
    infinity: ClassVar[str] = "CAST('Infinity' AS FLOAT8)"
    greatest: ClassVar[str] = "GREATEST"
    position: ClassVar[str] = "STRPOS"
    character: ClassVar[str] = "CHR"
    today: ClassVar[str] = "(CURRENT_DATE - DATE '1970-01-01')"
    fence: ClassVar[str] = ""  # keeps a subquery's values from being copied to each of their uses
    lateral: ClassVar[bool] = True  # whether every step sees the table, and not only the first
    most_columns: ClassVar[float] = float("inf")
    longest_name: ClassVar[int | None] = None  # in bytes
    ignores_case: ClassVar[bool] = True  # in names, even quoted ones
    traps: ClassVar[bool] = False  # whether overflow and underflow stop the query

    def string(self, text: str) -> str:
        return quoted(text)

    def number(self, value: float, spec: str = "") -> str:
        """With every digit, and an exponent, so that it is not taken for a decimal."""
        text = format(float(value) + 0.0, spec)
        text += "e0" * ("e" not in text)
        return f"({text})" if value < 0 else text

    def finite(self, value: str) -> str:
        return f"NULLIF(NULLIF({value}, {self.infinity}), -{self.infinity})"

    def shape(self, text: str) -> str:
        """With 9 for each digit."""
        return f"TRANSLATE({text}, '012345678', '999999999')"

    def of_day(self, part: Literal["year", "month"], day: str) -> str:
        """Of a count of days since 1970."""
        return f"CAST(DATE_PART('{part}', DATE '1970-01-01' + CAST({day} AS INTEGER)) AS FLOAT8)"

    def holds(self, cell: str, *kinds: Kind) -> str:
        """Whether the cell is stored as one of these."""
        names = [name for kind in kinds for name in self.types.get(kind, ())]
        return self.is_of_type(cell, names) if names else NEVER

    def holds_number(self, cell: str) -> str:
        """Of a cell that is stored as a number or as text."""
        return self.holds(cell, "number")

    @abstractmethod
    def is_of_type(self, cell: str, names: Sequence[str]) -> str:
        """Given some of `types`."""

    @abstractmethod
    def as_number(self, cell: str) -> str:
        """Of a cell that is stored as a number. NULL for NaN."""

    @abstractmethod
    def as_float(self, cell: str) -> str:
        """The exact value of a cell that is stored as a float, and NULL for any other or NaN."""

    @abstractmethod
    def as_text(self, cell: str) -> str:
        """To be compared byte by byte, whatever the column's collation."""

    @abstractmethod
    def trimmed(self, text: str) -> str:
        """Without `PADDING`."""

    @abstractmethod
    def parsed(self, text: str) -> str:
        """The value of text like `NUMBER`, and NULL for any other."""

    @abstractmethod
    def normalized(self, text: str, levels: Sequence[str]) -> str:
        """In NFC or NFD, at least where the text is canonically equivalent to a level."""

    @abstractmethod
    def seconds(self, cell: str, zone: str | None) -> str:
        """Since 1970, of a date that needs no parsing, and otherwise NULL."""

    @abstractmethod
    def iso(self, cell: str) -> str:
        """A stored date or timestamp like 2024-01-31 12:00:00, in UTC if it has a zone."""

    @abstractmethod
    def select(self, steps: Steps, results: Mapping[str, str], table: str) -> str:
        """The table's columns and then the results, which are made of the steps' numbers.

        No subquery has both its own columns and the table's, so their names cannot collide.
        """

    def scalar(self, steps: Steps, wanted: list[int]) -> str:
        """One of the steps' values, as a subquery that reads the table's row."""
        clause, last = self._subqueries(steps, wanted)
        return f"({clause}\n  SELECT * FROM {last})"

    def require_width(self, columns: int) -> None:
        if columns > self.most_columns:
            raise SettingError(
                f"The query needs {columns:,} columns at once, and {self.name} allows "
                f"{self.most_columns:,}. Export it for DuckDB, or fit a smaller model."
            )

    def _subqueries(self, steps: Steps, wanted: list[int], table: str = "") -> tuple[str, str]:
        """The steps as a WITH clause, so that none nests in another, and the name of the last.

        Given a table, the first reads it, and each passes its rows on as the struct `own`.
        """
        named, prefix, last = [], "step", ""
        while prefix in table.lower():  # a step would hide a table of the same name
            prefix += "_"
        origin = f"\n  FROM {table} AS {ROW}" if table else ""
        for depth, columns in enumerate(steps.selections(wanted)):
            self.require_width(len(columns))
            carried = ["own" if depth else "STRUCT_PACK(*COLUMNS(*)) AS own"] * bool(table)
            selected, last = ",\n    ".join([*carried, *columns]), f"{prefix}{depth}"
            named.append(f"{last} AS (SELECT\n    {selected}{origin}{self.fence})")
            origin = f"\n  FROM {last} AS s"
        return "\n  WITH " + ",\n  ".join(named), last


def listed(results: Mapping[str, str]) -> str:
    return ",\n  ".join(f"{value} AS {identifier(name)}" for name, value in results.items())


def fixed_offset(zone: str | None) -> int | None:
    """In seconds, unless the zone has a name. Databases disagree on the sign of such a zone."""
    if not (found := re.fullmatch(r"([+-])(\d\d):?(\d\d)?", zone or "")):
        return 0 if zone in (None, "UTC") else None
    return int(f"{found[1]}1") * (3600 * int(found[2]) + 60 * int(found[3] or 0))
