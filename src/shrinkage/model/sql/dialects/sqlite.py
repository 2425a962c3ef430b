"""SQLite, with its JSON and mathematical functions. Any column may hold a value of any type."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Literal

from shrinkage.files.cells import PADDING
from shrinkage.model.sql.accents import decomposing_swaps
from shrinkage.model.sql.dialects.base import Dialect, Kind, listed
from shrinkage.model.sql.steps import Steps, alias, resolved, used_in
from shrinkage.model.sql.syntax import ROW, among, chain, first_of, quoted, when

_TYPES: dict[Kind, list[str]] = {
    "number": ["real", "integer"],
    "double": ["real"],
    "widened": ["real"],
    "time": ["text"],
}
_PADDING = f"CHAR({', '.join(str(ord(each)) for each in PADDING if each != chr(0))})"
_EPOCH = 2440587.5  # as a Julian day


class SQLite(Dialect):
    name = "SQLite"
    types = _TYPES
    infinity = "9e999"
    greatest = "MAX"
    position = "INSTR"
    character = "CHAR"
    today = f"(JULIANDAY('now') - {_EPOCH})"
    fence = " LIMIT -1 OFFSET 0"
    most_columns = 2000

    def shape(self, text: str) -> str:
        return reduce(lambda inner, digit: f"REPLACE({inner}, '{digit}', '9')", range(9), text)

    def of_day(self, part: Literal["year", "month"], day: str) -> str:
        return f"CAST(STRFTIME('{'%Y' if part == 'year' else '%m'}', {day} + {_EPOCH}) AS REAL)"

    def is_of_type(self, cell: str, names: Sequence[str]) -> str:
        return among(f"TYPEOF({cell})", map(quoted, names))

    def as_number(self, cell: str) -> str:
        return f"CAST({cell} AS REAL)"

    def as_float(self, cell: str) -> str:
        return when(self.holds(cell, "double"), cell)

    def as_text(self, cell: str) -> str:
        """A cast keeps only 15 digits of a float."""
        return when(self.holds(cell, "double"), f"QUOTE({cell})", f"CAST({cell} AS TEXT)")

    def trimmed(self, text: str) -> str:
        """TRIM and REPLACE cannot look for a NUL, so JSON turns it into other padding."""
        other = f"JSON_EXTRACT(REPLACE(JSON_QUOTE({text}), '\\u0000', '\\u001a'), '$')"
        return f"TRIM({when(f'INSTR({text}, CHAR(0))', other, text)}, {_PADDING})"

    def parsed(self, text: str) -> str:
        """A cast takes 12a for 12, but a comparison converts only text that is all a number."""
        return when(f"CAST({text} AS NUMERIC) = {text}", f"CAST({text} AS REAL)")

    def normalized(self, text: str, levels: Sequence[str]) -> str:
        """SQLite has no such function. Only unknown text beyond ASCII goes through the swaps."""
        swaps = decomposing_swaps(levels)
        rows = (f"({at}, {quoted(old)}, {quoted(new)})" for at, (old, new) in enumerate(swaps))
        decomposed = (
            f"(WITH RECURSIVE swaps(at, old, new) AS (VALUES {', '.join(rows)}), "
            f"done(at, text) AS (SELECT 0, {text} UNION ALL "
            "SELECT at + 1, REPLACE(done.text, old, new) FROM done JOIN swaps USING (at)) "
            f"SELECT done.text FROM done WHERE done.at = {len(swaps)})"
        )
        known = among(text, map(quoted, levels))
        return when(f"NOT {known} AND {text} GLOB '*[^ -~]*'", decomposed, text)

    def seconds(self, cell: str, zone: str | None) -> str:
        """Text that comes back unchanged from date arithmetic is a real date, and has no offset."""
        written = f"SUBSTR(DATETIME({cell}, '+0 days'), 1, MAX(LENGTH({cell}), 10))"
        return when(f"{written} = {cell}", f"CAST(STRFTIME('%s', {cell}) AS REAL)")

    def iso(self, cell: str) -> str:
        return self.as_text(cell)

    def select(self, steps: Steps, results: Mapping[str, str], table: str) -> str:
        """A subquery gives one value, and only a table function joins laterally.

        So several values leave the steps as a JSON array, with all their digits.
        """
        wanted = used_in(results.values())
        if len(results) == len(wanted) == 1:
            columns = resolved(listed(results), lambda _: self.scalar(steps, wanted))
            return f"SELECT {ROW}.*, {columns}\nFROM {table} AS {ROW}"
        clause, last = self._subqueries(steps, wanted)
        array = chain(" || ',' ||\n    ", [self._in_json(f"s.{alias(at)}") for at in wanted])
        columns = resolved(
            listed(results), lambda at: f"JSON_EXTRACT(s.value, '$[{wanted.index(at)}]')"
        )
        return (
            f"SELECT {ROW}.*,\n  {columns}\nFROM {table} AS {ROW}\n"
            f"CROSS JOIN JSON_EACH(({clause}\n  SELECT '[[' || {array} || ']]' FROM {last} AS s\n"
            ")) AS s"
        )

    def _in_json(self, value: str) -> str:
        digits = (f"ABS({value}) < {self.infinity}", f"PRINTF('%!.17g', {value})")
        above, below = (f"{value} > 0", "'9e999'"), (f"{value} < 0", "'-9e999'")
        return first_of([digits, above, below], "'null'")
