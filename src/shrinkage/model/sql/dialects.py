"""The little that differs from one database to another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from shrinkage.errors import SettingError, suggestion
from shrinkage.messages import Argument

LONGEST_SUM = 50  # SQLite parses a sum as a tree, and allows it a depth of 1,000


@dataclass(frozen=True)
class Dialect:
    """Each is a pattern, with {0} for a column."""

    number: str  # in double precision, or NULL for a gap
    text: str  # with no spaces round it
    dates: Mapping[str, str]  # `seconds` since 1970, and as in `terms.calendar`; days count from 1
    escapes: bool = False  # whether a setting may make a backslash in a plain string an escape

    def string(self, text: str) -> str:
        quoted = "'" + _without_nul(text).replace("'", "''") + "'"
        return "E" + quoted.replace("\\", "\\\\") if self.escapes and "\\" in text else quoted


def _extracted(field: str, less: int = 0) -> str:
    cast = f"CAST(EXTRACT({field} FROM CAST({{0}} AS TIMESTAMP)) AS DOUBLE PRECISION)"
    return f"({cast} - {less})" if less else cast


def _formatted(code: str) -> str:
    return f"CAST(strftime('%{code}', {{0}}) AS REAL)"


_SPACES = (32, 9, 10, 13, 160)
_TRIMMED = f"(CAST({{0}} AS TEXT), {' || '.join(f'CHR({code})' for code in _SPACES)})"
_NUMBER = "NULLIF(CAST({0} AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION))"
_DATES = {
    "seconds": _extracted("EPOCH"),
    "year": _extracted("YEAR"),
    "month": _extracted("MONTH", 1),
    "weekday": _extracted("ISODOW", 1),
    "hour": _extracted("HOUR"),
    "day": _extracted("DOY"),
}
DIALECTS = {
    "sqlite": Dialect(
        # A column may hold anything, and a cast would take a word like NA for 0.
        "CASE WHEN typeof({0}) <> 'text' OR {0} GLOB '*[0-9]*' THEN CAST({0} AS REAL) END",
        f"TRIM(CAST({{0}} AS TEXT), CHAR{_SPACES})",
        {
            "seconds": "((julianday({0}) - 2440587.5) * 86400)",
            "year": _formatted("Y"),
            "month": f"({_formatted('m')} - 1)",
            "weekday": f"(({_formatted('w')} + 6) % 7)",
            "hour": _formatted("H"),
            "day": _formatted("j"),
        },
    ),
    "duckdb": Dialect(_NUMBER, f"TRIM{_TRIMMED}", _DATES),
    "postgresql": Dialect(_NUMBER, f"BTRIM{_TRIMMED}", _DATES, escapes=True),
}


def dialect_named(name: str) -> Dialect:
    own = {"postgres": "postgresql"}.get(str(name).lower(), str(name).lower())
    if own not in DIALECTS:
        advice = suggestion(own, list(DIALECTS))
        raise SettingError("There is no ", Argument("dialect"), f" {name!r}. {advice}")
    return DIALECTS[own]


def identifier(name: str) -> str:
    return '"' + _without_nul(name).replace('"', '""') + '"'


def number(value: float) -> str:
    """With every digit, and an exponent, so that it is not taken for a decimal."""
    text = repr(float(value) + 0.0)
    text += "e0" * ("e" not in text)
    return f"({text})" if value < 0 else text


def total(parts: Sequence[str], gap: str = " ") -> str:
    if len(parts) > LONGEST_SUM:
        runs = (parts[start : start + LONGEST_SUM] for start in range(0, len(parts), LONGEST_SUM))
        return total([total(run, gap) for run in runs], gap)
    return "(" + f"{gap}+ ".join(parts or ["0e0"]) + ")"


def case(key: str, values: Mapping[str, str], otherwise: str) -> str:
    whens = "".join(
        f" WHEN {own} THEN {value}" for own, value in values.items() if value != otherwise
    )
    return f"CASE {key}{whens} ELSE {otherwise} END" if whens else otherwise


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise SettingError(
            f"SQL cannot hold the NUL character in {text!r}. Rename it, and fit again."
        )
    return text
