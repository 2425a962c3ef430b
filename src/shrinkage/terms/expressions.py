"""Arithmetic on columns, as plain data, and its one evaluator."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from operator import eq, ge, gt, le, lt, ne
from typing import Protocol, TypeAlias

import numpy as np

from shrinkage.arrays import Array, Mask, Vector
from shrinkage.errors import DataError
from shrinkage.messages import Column, Row, joined
from shrinkage.terms import bands, calendar
from shrinkage.terms.syntax import COMPARING, quoted

OF_NUMBERS: dict[str, Callable[..., Array]] = {
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "abs": np.abs,
}
OF_DATES: dict[str, Callable[..., Array]] = {
    "year": calendar.year,
    "days": calendar.days,
    "month": calendar.month,
    "weekday": calendar.weekday,
    "hour": calendar.hour,
    "season": calendar.share_of_year,
}
SIGNS: dict[str, Callable[..., Array]] = {
    "+": lambda *parts: reduce(np.add, parts),
    "-": np.negative,
    "*": np.multiply,
    "/": np.divide,
    "^": lambda base, power: base**power,
}


def _compared(test: Callable[..., Array], x: Array, other: Array) -> Array:
    return np.where(np.isnan(x) | np.isnan(other), np.nan, test(x, other))


COMPARISONS: dict[str, Callable[..., Array]] = {
    sign: partial(_compared, test)
    for sign, test in zip(COMPARING, (lt, le, gt, ge, eq, ne), strict=True)
}
_INFIX = SIGNS | COMPARISONS
_WITH_NUMBERS: dict[str, Callable[..., Array]] = {"clip": np.clip, "bands": bands.band_of}
_FUNCTIONS = OF_NUMBERS | OF_DATES | _INFIX | _WITH_NUMBERS
_ARGUMENTS = dict.fromkeys(("*", "/", "^", *COMPARISONS), 2) | {"clip": 3}
NEEDS = {
    "log": "values above 0",
    "log1p": "values above −1",
    "sqrt": "values of 0 or more",
    "/": "a divisor other than 0",
}


@dataclass(frozen=True)
class Number:
    value: float

    def __str__(self) -> str:
        return bands.as_number(self.value)


@dataclass(frozen=True)
class Name:
    column: str

    def __str__(self) -> str:
        return quoted(self.column)


@dataclass(frozen=True)
class Missing:
    """1 where the column has a gap, and otherwise 0."""

    column: str

    def __str__(self) -> str:
        return f"missing({quoted(self.column)})"


@dataclass(frozen=True)
class Call:
    """`+` adds any number of arguments, and `-` negates one."""

    function: str
    arguments: tuple["Expression", ...]

    def __post_init__(self) -> None:
        given = len(self.arguments)
        count = (_ARGUMENTS | {"+": max(given, 2), "bands": max(given, 1)}).get(self.function, 1)
        if self.function not in _FUNCTIONS or given != count:
            raise ValueError(f"There is no such use of {self.function!r}.")

    def __str__(self) -> str:
        if self.function not in _INFIX:
            return f"{self.function}({', '.join(map(str, self.arguments))})"
        parts = [
            f"({each})" if isinstance(each, Call) and each.function in _INFIX else str(each)
            for each in self.arguments
        ]
        return f"-{parts[0]}" if self.function == "-" else f" {self.function} ".join(parts)


Expression: TypeAlias = Number | Name | Missing | Call


class Cells(Protocol):
    """Some rows of the user's columns."""

    origin: int  # the number of the first

    def __len__(self) -> int: ...

    def numbers(self, column: str) -> Vector:
        """With NaN for a gap. A date is microseconds since 1970."""

    def is_finite(self, column: str) -> bool: ...

    def gaps(self, column: str) -> Mask: ...


def all_finite(values: Array) -> bool:
    """By their sum, which is quick. So it is False for values near 1e308 too."""
    with np.errstate(all="ignore"):
        return bool(np.isfinite(values.sum()))


def spelling(expression: Expression) -> Callable[[float], str]:
    """Of its values, in a name."""
    is_date = isinstance(expression, Call) and expression.function == "days"
    return bands.as_date if is_date else bands.as_number


def counted_levels(expression: Expression) -> tuple[str, ...]:
    """The levels that its values count from 0, as a month's do. Most expressions have none."""
    if not isinstance(expression, Call):
        return ()
    if expression.function != "bands":
        return calendar.LEVELS.get(expression.function, ())
    x, *cuts = expression.arguments
    return bands.band_names([cut.value for cut in cuts if isinstance(cut, Number)], spelling(x))


def walk(expression: Expression) -> Iterator[Expression]:
    yield expression
    for argument in expression.arguments if isinstance(expression, Call) else ():
        yield from walk(argument)


def columns_in(expression: Expression, kinds: tuple[type, ...] = (Name, Missing)) -> list[str]:
    leaves = (each for each in walk(expression) if isinstance(each, Name | Missing))
    return list(dict.fromkeys(leaf.column for leaf in leaves if isinstance(leaf, kinds)))


def evaluate(expression: Expression, cells: Cells, judged: Mask | bool = True) -> Vector:
    """NaN where a cell has a gap. A value outside a domain is refused in the `judged` rows."""
    with np.errstate(all="ignore"):
        return np.broadcast_to(_value(expression, cells, judged), len(cells))


def _value(expression: Expression, cells: Cells, judged: Mask | bool) -> Array:
    arguments: list[Array] = []
    match expression:
        case Number(value):
            return np.array(value, float)
        case Missing(column):
            return cells.gaps(column).astype(float)
        case Name(column):
            values = cells.numbers(column)
            if cells.is_finite(column):
                return values
        case Call(function, parts):
            arguments = [_value(part, cells, judged) for part in parts]
            values = _FUNCTIONS[function](*arguments)
    if (finite := np.isfinite(values)).all():
        return values
    gaps = reduce(np.logical_or, map(np.isnan, arguments or [values]))
    for row in np.flatnonzero(np.broadcast_to(~finite & ~gaps & judged, len(cells)))[:1]:
        raise _outside(expression, cells, int(row))
    return np.where(finite, values, np.nan)


def _outside(expression: Expression, cells: Cells, row: int) -> DataError:
    where = Row(cells.origin + row)
    if isinstance(expression, Name):
        fault = " is infinity in ", where, ". Correct or drop the row."
        return DataError("Column ", Column(expression.column), *fault)
    assert isinstance(expression, Call)
    held = [
        joined(" ", ["column", Column(name), f"is {cells.numbers(name)[row]:g}"])
        for name in columns_in(expression, (Name,))
    ]
    needs = NEEDS.get(expression.function)
    return DataError(
        *(f"{expression} has no value in ", where, ", where " * bool(held), joined(" and ", held)),
        f". It needs {needs}." if needs else ".",
        " log1p takes 0 too." * (expression.function == "log"),
    )
