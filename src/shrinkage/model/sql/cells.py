"""Cells as numbers, read by the rules that `predict` follows."""

from dataclasses import dataclass

import numpy as np

from shrinkage.files.cells import MISSING
from shrinkage.files.gap_codes import numeric_codes
from shrinkage.model.sql.arithmetic import Arithmetic
from shrinkage.model.sql.syntax import ROW, among, both, case, either, identifier, when


@dataclass(frozen=True)
class Reading:
    """A gap may be filled. A cell that is infinite, or cannot be read, is no gap and stays NULL."""

    value: str  # NULL for both
    gap: str


class Cells:
    def __init__(self, sql: Arithmetic, na: tuple[str, ...]) -> None:
        self._sql, self._dialect, self._na = sql, sql.dialect, na
        self._codes: list[float] = numeric_codes(na).to_pylist()

    def stored(self, column: str) -> str:
        cell = f"{ROW}.{identifier(column)}"
        return cell if self._dialect.lateral else self._sql.once(cell)

    def number(self, column: str) -> Reading:
        dialect, own = self._dialect, self.stored(column)
        written = self._sql.lazily(lambda sql: self._written(sql, own))
        value = self._sql.once(when(dialect.holds_number(own), dialect.as_number(own), written))
        return self.reading(when(self.is_code(column, value), "NULL", value))

    def _written(self, sql: Arithmetic, own: str) -> str:
        dialect = self._dialect
        text = when(dialect.holds_number(own), "NULL", dialect.as_text(own))
        text = sql.once(dialect.trimmed(sql.once(text)))
        value = f"COALESCE({self.parsed(text)}, {dialect.infinity})"
        return when(self.is_gap_word(text), "NULL", value)

    def parsed(self, text: str) -> str:
        truths = {"'true'": self._sql.one, "'false'": self._sql.zero}
        return case(f"LOWER({text})", truths, self._dialect.parsed(text))

    def reading(self, value: str) -> Reading:
        """Of a value that is NULL for a gap, and infinite for a cell that cannot be read."""
        value = self._sql.once(value)
        return Reading(self._dialect.finite(value), f"{value} IS NULL")

    def is_gap_word(self, text: str, words: tuple[str, ...] = MISSING) -> str:
        return among(f"COALESCE({text}, '')", map(self._dialect.string, (*words, *self._na)))

    def is_code(self, column: str, value: str) -> str:
        """Whether the number is one of the user's codes for a gap, as -999.0 is -999."""
        with np.errstate(over="ignore"):
            singles = {float(np.float32(code)) for code in self._codes} - {np.inf, -np.inf}
        exact, rounded = (
            among(value, (self._sql.number(code, ".17e") for code in codes))
            for codes in (self._codes, sorted(singles.difference(self._codes)))
        )
        return either(
            exact, both(self._dialect.holds(self.stored(column), "single", "widened"), rounded)
        )
