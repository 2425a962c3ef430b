"""The user's columns in SQL, read by the rules that `predict` follows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from unicodedata import normalize

from shrinkage.files.arrays import strings
from shrinkage.files.gap_codes import numeric_codes
from shrinkage.model.sql.dialects import Dialect, case, identifier, number
from shrinkage.table.levels import GAPS_TO_PANDAS, UNSEEN, level_places
from shrinkage.table.schema import MISSING_LEVEL, Schema

ROW = "t"  # SQLite would take a quoted name that stands alone, and is no column, for a string


@dataclass(frozen=True)
class Cells:
    dialect: Dialect
    schema: Schema  # of the columns as the user has them

    def number(self, column: str) -> str:
        value = self.dialect.number.format(_own(column))
        for code in numeric_codes(self.schema.na).to_pylist():
            value = f"NULLIF({value}, {number(code)})"
        return value

    def of_date(self, part: str, column: str) -> str:
        return self.dialect.dates[part].format(_own(column))

    def is_gap(self, column: str) -> str:
        if column in self.schema.levels:
            gaps = ", ".join(map(self.dialect.string, ["", *self.schema.na]))
            return f"{self._text(column)} IN ({gaps})"
        dated = column in self.schema.dates
        return f"{self.of_date('year', column) if dated else self.number(column)} IS NULL"

    def by_level(
        self, column: str, levels: Sequence[str], values: Sequence[str], unseen: str
    ) -> str:
        """The value of the level that a text cell means."""
        cells = [*(each for level in levels for each in _spellings(level)), *sorted(GAPS_TO_PANDAS)]
        *places, gap = level_places(strings(cells), levels)
        found = {cell.strip(): place for cell, place in zip(cells, places, strict=True)}
        found |= dict.fromkeys(["", *self.schema.na], gap)
        chosen = {
            self.dialect.string(cell): values[place]
            for cell, place in found.items()
            if place != UNSEEN
        }
        return case(self._text(column), chosen, unseen)

    def _text(self, column: str) -> str:
        return f"COALESCE({self.dialect.text.format(_own(column))}, '')"


def _own(column: str) -> str:
    return f"{ROW}.{identifier(column)}"


def _spellings(level: str) -> Iterator[str]:
    """How a database may spell cells of this level. The rule of levels then has the last word."""
    yield from (level, normalize("NFD", level), level.replace("\n", "\r\n"))
    if MISSING_LEVEL in level:
        yield level[1:-1] if level.startswith("'") else level
    level = {"True": "1", "False": "0"}.get(level, level)
    if level in ("0", "1"):
        word = str(level == "1")
        yield from (word, word.lower(), word.upper())
    if re.fullmatch(r"[-+]?\d+\.?\d*", level):
        plain = f"{Decimal(level).normalize():f}"
        yield from (plain, plain if "." in plain else f"{plain}.0")
