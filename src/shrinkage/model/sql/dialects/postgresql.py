"""PostgreSQL, from version 13."""

from collections.abc import Mapping, Sequence

from shrinkage.files.cells import PADDING
from shrinkage.model.sql.dialects.base import NUMBER, Dialect, Kind, fixed_offset, listed
from shrinkage.model.sql.steps import Steps, resolved, used_in
from shrinkage.model.sql.syntax import ROW, among, first_of, quoted, when

_TYPES: dict[Kind, list[str]] = {
    "double": ["float8"],
    "single": ["float4"],
    "date": ["date"],
    "timestamp": ["timestamp"],
    "zoned": ["timestamptz"],
    "time": ["time"],
    "opaque": ["interval", "bytea"],
}
_PADDING = "E'" + "".join(f"\\u{ord(each):04x}" for each in PADDING if each != "\0") + "'"


class PostgreSQL(Dialect):
    name = "PostgreSQL"
    types = _TYPES
    fence = " OFFSET 0"
    most_columns = 1664
    longest_name = 63
    ignores_case = False
    traps = True

    def string(self, text: str) -> str:
        """A setting may make a backslash in a plain string an escape."""
        return "E" + quoted(text).replace("\\", "\\\\") if "\\" in text else quoted(text)

    def number(self, value: float, spec: str = "") -> str:
        """A bare number would be `numeric`, whose arithmetic is slow and rounds otherwise."""
        return f"{super().number(value, spec)}::float8"

    def is_of_type(self, cell: str, names: Sequence[str]) -> str:
        types = (f"'{name}'::regtype" for name in names)
        return among(f"pg_typeof(COALESCE({cell}, NULL))", types)  # COALESCE sees through a domain

    def holds_number(self, cell: str) -> str:
        """The literal takes the column's type, and a number drops its zero.

        Unlike pg_typeof this is settled in planning, so JIT does not compile the unused branch.
        """
        return f"COALESCE(CASE WHEN false THEN {cell} END, '01')::text NOT LIKE '0%'"

    def as_number(self, cell: str) -> str:
        return f"NULLIF({cell}::float8, 'NaN')"

    def as_float(self, cell: str) -> str:
        double = (self.holds(cell, "double"), f"{cell}::text::float8")
        single = (self.holds(cell, "single"), f"{cell}::text::float4::float8")
        return f"NULLIF({first_of([double, single])}, 'NaN')"

    def as_text(self, cell: str) -> str:
        return f'({cell}::text COLLATE "C")'

    def trimmed(self, text: str) -> str:
        return f"BTRIM({text}, {_PADDING})"

    def parsed(self, text: str) -> str:
        """A cast of text like 12e456 would stop the query."""
        value = f"{text}::float8"
        size = f"ABS({text}::numeric)"
        within = first_of([(f"{size} < 1e-323", "0"), (f"{size} < 1.797e308", value)])
        return when(f"{text} ~ '^{NUMBER}$'", within)

    def normalized(self, text: str, levels: Sequence[str]) -> str:
        return f"NORMALIZE({text}, NFC)"

    def seconds(self, cell: str, zone: str | None) -> str:
        plain, zoned = (f"{_written(cell)}::{kind}" for kind in ("timestamp", "timestamptz"))
        if (offset := fixed_offset(zone)) is not None:
            clock = f"DATE_PART('epoch', {zoned}) + {offset}"
        else:  # without the colon, a zone like CET is an abbreviation, and has no summer time
            clock = f"DATE_PART('epoch', {zoned} AT TIME ZONE {self.string(f':{zone}')})"
        unzoned = (self.holds(cell, "date", "timestamp"), f"DATE_PART('epoch', {plain})")
        return first_of([unzoned, (self.holds(cell, "zoned"), clock)])

    def iso(self, cell: str) -> str:
        utc = _written(f"{_written(cell)}::timestamptz AT TIME ZONE 'UTC'")
        return f"REPLACE({when(self.holds(cell, 'zoned'), utc, _written(cell))}, 'T', ' ')"

    def select(self, steps: Steps, results: Mapping[str, str], table: str) -> str:
        clause, last = self._subqueries(steps, used_in(results.values()))
        return (
            f"SELECT {ROW}.*,\n  {resolved(listed(results))}\nFROM {table} AS {ROW}\n"
            f"CROSS JOIN LATERAL ({clause}\n  SELECT * FROM {last}\n) AS s"
        )


def _written(value: str) -> str:
    """In ISO 8601, whatever the session's DateStyle."""
    return f"(TO_JSON({value}) #>> '{{}}')"
