"""Pieces of SQL that every database reads alike. None nests deeply, which SQLite cannot parse."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from shrinkage.errors import SettingError

ROW = "t"  # SQLite would take a quoted name that stands alone, and is no column, for a string
NEVER = "1 = 0"
LONGEST_RUN = 50  # SQLite allows an expression a depth of 1,000, and a function 127 arguments


def identifier(name: str) -> str:
    return '"' + _without_nul(name).replace('"', '""') + '"'


def quoted(text: str) -> str:
    return "'" + _without_nul(text).replace("'", "''") + "'"


def in_runs(parts: Sequence[str], join: Callable[[Sequence[str]], str]) -> str:
    """An associative operation on any number of parts."""
    if len(parts) <= LONGEST_RUN:
        return join(parts) if len(parts) > 1 else parts[0]
    starts = range(0, len(parts), LONGEST_RUN)
    return in_runs([in_runs(parts[at : at + LONGEST_RUN], join) for at in starts], join)


def chain(operator: str, parts: Sequence[str]) -> str:
    return in_runs(parts, lambda run: f"({operator.join(run)})")


def case(key: str, values: Mapping[str, str], otherwise: str = "NULL") -> str:
    whens = "".join(
        f" WHEN {own} THEN {value}" for own, value in values.items() if value != otherwise
    )
    return f"CASE {key}{whens}{_end(otherwise)}" if whens else otherwise


def first_of(rules: Iterable[tuple[str, str]], otherwise: str = "NULL") -> str:
    """The value beside the first condition that holds."""
    whens = "".join(f" WHEN {test} THEN {value}" for test, value in rules if test != NEVER)
    return f"CASE{whens}{_end(otherwise)}" if whens else otherwise


def when(test: str, value: str, otherwise: str = "NULL") -> str:
    return first_of([(test, value)], otherwise)


def both(*tests: str) -> str:
    return NEVER if NEVER in tests else chain(" AND ", tests)


def either(*tests: str) -> str:
    return chain(" OR ", [test for test in tests if test != NEVER] or [NEVER])


def among(value: str, others: Iterable[str]) -> str:
    listed = ", ".join(dict.fromkeys(others))
    return f"{value} IN ({listed})" if listed else NEVER


def _end(otherwise: str) -> str:
    return " END" if otherwise == "NULL" else f" ELSE {otherwise} END"


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise SettingError(
            f"SQL cannot hold the NUL character in {text!r}. Rename it, and fit again."
        )
    return text
