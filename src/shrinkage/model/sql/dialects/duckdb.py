"""DuckDB. A zone with a name needs its ICU extension."""

from collections.abc import Mapping, Sequence

from shrinkage.files.cells import PADDING
from shrinkage.model.sql.dialects.base import NUMBER, Dialect, Kind, fixed_offset, listed
from shrinkage.model.sql.steps import Steps, resolved, used_in
from shrinkage.model.sql.syntax import first_of, identifier, when

_TYPES: dict[Kind, list[str]] = {
    "number": ["[A-Z]*INT", "U?INTEGER", "DOUBLE", "FLOAT", "DECIMAL.*", "BOOLEAN"],
    "double": ["DOUBLE"],
    "single": ["FLOAT"],
    "date": ["DATE"],
    "timestamp": ["TIMESTAMP(_.*)?"],
    "zoned": ["TIMESTAMP.*ZONE"],
    "time": ["TIME(_NS)?"],
    "opaque": ["INTERVAL", "BLOB"],
}
_PADDING = f"DECODE(UNHEX('{PADDING.encode().hex()}'))"


class DuckDB(Dialect):
    name = "DuckDB"
    types = _TYPES
    lateral = False

    def finite(self, value: str) -> str:
        return when(f"ISFINITE({value})", value)

    def is_of_type(self, cell: str, names: Sequence[str]) -> str:
        return f"REGEXP_FULL_MATCH(TYPEOF({cell}), '{'|'.join(names)}')"

    def as_number(self, cell: str) -> str:
        return when(f"NOT ISNAN(TRY_CAST({cell} AS DOUBLE))", f"TRY_CAST({cell} AS DOUBLE)")

    def as_float(self, cell: str) -> str:
        return when(self.holds(cell, "double", "single"), self.as_number(cell))

    def as_text(self, cell: str) -> str:
        return f'(CAST({cell} AS TEXT) COLLATE "binary")'

    def trimmed(self, text: str) -> str:
        return f"TRIM({text}, {_PADDING})"

    def parsed(self, text: str) -> str:
        return when(f"REGEXP_FULL_MATCH({text}, '{NUMBER}')", f"TRY_CAST({text} AS DOUBLE)")

    def normalized(self, text: str, levels: Sequence[str]) -> str:
        return f"NFC_NORMALIZE({text})"

    def seconds(self, cell: str, zone: str | None) -> str:
        zoned = f"TRY_CAST({cell} AS TIMESTAMPTZ)"
        if (offset := fixed_offset(zone)) is not None:
            clock = f"EPOCH_US({zoned}) / 1e6 + {offset}"
        else:
            clock = f"EPOCH_US(TIMEZONE({self.string(str(zone))}, {zoned})) / 1e6"
        plain = f"EPOCH_US(TRY_CAST({cell} AS TIMESTAMP)) / 1e6"
        return first_of(
            [(self.holds(cell, "date", "timestamp"), plain), (self.holds(cell, "zoned"), clock)]
        )

    def iso(self, cell: str) -> str:
        utc = f"CAST(MAKE_TIMESTAMP(EPOCH_US(TRY_CAST({cell} AS TIMESTAMPTZ))) AS TEXT)"
        return when(self.holds(cell, "zoned"), utc, self.as_text(cell))

    def select(self, steps: Steps, results: Mapping[str, str], table: str) -> str:
        """A lateral join would lose the rows' order, so each row goes along as one struct.

        Of two columns with one name DuckDB renames the later, so the results start out first.
        """
        clause, last = self._subqueries(steps, used_in(results.values()), table)
        names = ", ".join(map(identifier, results))
        return (
            f"SELECT * EXCLUDE ({names}), {names}\nFROM ({clause}\n"
            f"  SELECT {resolved(listed(results))},\n  UNNEST(s.own)\n  FROM {last} AS s\n)"
        )
