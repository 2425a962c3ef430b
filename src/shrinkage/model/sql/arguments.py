"""Each factor's argument, or its place among its levels, worked out once a row."""

from collections.abc import Callable
from functools import cache

import numpy as np

from shrinkage.model.sql.arithmetic import Arithmetic
from shrinkage.model.sql.cells import Cells, Reading
from shrinkage.model.sql.dates import Dates
from shrinkage.model.sql.levels import Places
from shrinkage.model.sql.syntax import both, either, first_of, when
from shrinkage.table.formula_schema import FormulaSchema
from shrinkage.table.schema import Schema
from shrinkage.terms import calendar
from shrinkage.terms.expressions import (
    OF_DATES,
    Call,
    Expression,
    Missing,
    Name,
    Number,
    columns_in,
)
from shrinkage.terms.factors import Amount, Levels, gapless


class Arguments:
    def __init__(self, sql: Arithmetic, schema: Schema, fill: bool) -> None:
        self._sql, self._inputs = sql, schema.inputs
        self._cells = Cells(sql, self._inputs.na)
        self._dates = Dates(sql, self._cells)
        strict = gapless(schema.formula.factors) if isinstance(schema, FormulaSchema) else {}
        self._fills: Callable[[str], bool] = lambda name: fill or not strict.get(name, True)
        # Every class and every term asks again.
        self.reading, self._place = cache(self._reading), cache(self._find_place)
        self.used: set[str] = set()  # the columns that have been read

    def amount(self, factor: Amount) -> str:
        x = self._value(factor.argument)
        x = x if np.isnan(factor.fill) else self.filled(factor.argument, x, factor.fill)
        return self._sql.once(x)

    def filled(self, argument: Expression, value: str, fill: float) -> str:
        """Only a gap is filled: a value outside a domain stays NULL."""
        gaps = {name: self.reading(name).gap for name in columns_in(argument, (Name,))}
        allowed = either(*(gap for name, gap in gaps.items() if self._fills(name)))
        others = (f"NOT {gap}" for name, gap in gaps.items() if not self._fills(name))
        stand_in = when(both(allowed, *others), self._sql.number(fill))
        return value if stand_in == "NULL" else f"COALESCE({value}, {stand_in})"

    def place(self, factor: Levels) -> str:
        return self._place(factor.argument, factor.levels)

    def _find_place(self, argument: Expression, levels: tuple[str, ...]) -> str:
        places = Places(self._sql, self._cells, levels)
        if isinstance(argument, Name):
            numeric = argument.column not in self._inputs.levels
            if not (numeric and argument.column in self._inputs.dates):
                self.used.add(argument.column)
                return places.of_column(argument.column, numeric)
        gap = either(*(self.reading(name).gap for name in columns_in(argument, (Name,))))
        number = Reading(self._sql.once(self._value(argument)), gap)
        if isinstance(argument, Call) and (names := calendar.LEVELS.get(argument.function)):
            return places.of_count(number, names)
        return places.of_number(number)

    def _reading(self, column: str) -> Reading:
        self.used.add(column)
        if column in self._inputs.dates:
            return self._dates.seconds(column, self._inputs.dates[column])
        return self._cells.number(column)

    def _value(self, expression: Expression) -> str:
        sql = self._sql
        match expression:
            case Number(value):
                return sql.number(value)
            case Name(column):
                return self.reading(column).value
            case Missing(column) if column in self._inputs.levels:
                self.used.add(column)
                places = Places(sql, self._cells, self._inputs.levels[column])
                return when(places.is_gap(column), sql.one, sql.zero)
            case Missing(column):
                own = self.reading(column)
                return first_of([(own.gap, sql.one), (f"{own.value} IS NOT NULL", sql.zero)])
            case Call(part, (date,)) if part in OF_DATES:
                return self._dates.part(part, self._value(date))
        functions: dict[str, Callable[..., str]] = {
            "log": sql.log,
            "log1p": sql.log1p,
            "sqrt": sql.sqrt,
            "abs": "ABS({})".format,
            "+": lambda *parts: sql.dialect.finite(sql.total(parts)),
            "-": "(- {})".format,
            "*": sql.times,
            "/": sql.over,
            "^": sql.power,
        }
        return functions[expression.function](
            *(sql.once(self._value(each)) for each in expression.arguments)
        )
