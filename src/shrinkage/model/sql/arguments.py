"""Each factor's argument, or its place among its levels, worked out once a row."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from shrinkage.model.sql.arithmetic import Arithmetic
from shrinkage.model.sql.cells import Cells, Reading
from shrinkage.model.sql.dates import Dates
from shrinkage.model.sql.levels import Places
from shrinkage.model.sql.syntax import NEVER, both, either, first_of, when
from shrinkage.table.cells.formula_schema import FormulaSchema, is_long
from shrinkage.table.cells.schema import Schema
from shrinkage.terms.expressions import (
    COMPARISONS,
    OF_DATES,
    Expression,
    Missing,
    Name,
    Number,
    columns_in,
    counted_levels,
)
from shrinkage.terms.factors import Amount, Levels, gapless


class Arguments:
    def __init__(self, sql: Arithmetic, schema: Schema, fill: bool) -> None:
        """Unless `fill`, a gap is filled only where the formula shows it with missing()."""
        self._sql, self._inputs = sql, schema.inputs
        self._cells = Cells(sql, self._inputs.na)
        self._dates = Dates(sql, self._cells)
        strict = gapless(schema.formula.factors) if isinstance(schema, FormulaSchema) else {}
        self._fills: Callable[[str], bool] = lambda name: fill or not strict.get(name, True)
        # Every class and every term asks again.
        self.reading, self._place = cache(self._reading), cache(self._find_place)
        self.used: set[str] = set()  # the columns that have been read

    def amount(self, factor: Amount) -> str:
        x = self.reading(factor.argument).value
        x = x if np.isnan(factor.fill) else self.filled(factor.argument, x, factor.fill)
        return self._sql.once(x)

    def filled(self, argument: Expression, value: str, fill: float) -> str:
        """The value, or `fill` where the argument has a gap that `predict` would fill."""
        names = columns_in(argument, (Name,))
        strict = [f"NOT {self.reading(Name(x)).gap}" for x in names if not self._fills(x)]
        if len(strict) == len(names):
            return value
        gap = both(self.reading(argument).gap, *strict)
        return f"COALESCE({value}, {when(gap, self._sql.number(fill))})"

    def place(self, factor: Levels) -> str:
        return self._place(factor.argument, factor.levels)

    def _find_place(self, argument: Expression, levels: tuple[str, ...]) -> str:
        places = Places(self._sql, self._cells, levels)
        if isinstance(argument, Name):
            numeric = argument.column not in self._inputs.levels
            rounded = self._inputs.ids_are_floats and any(map(is_long, levels))
            if not (numeric and (rounded or argument.column in self._inputs.dates)):
                self.used.add(argument.column)
                return places.of_column(argument.column, numeric)
        if names := counted_levels(argument):
            return places.of_count(self.reading(argument), names)
        return places.of_number(self.reading(argument))

    def _reading(self, expression: Expression) -> Reading:
        sql, inputs = self._sql, self._inputs
        self.used.update(columns_in(expression))
        match expression:
            case Number(value):
                return Reading(sql.number(value), NEVER)
            case Name(column) if column in inputs.dates:
                return self._dates.seconds(column, inputs.dates[column])
            case Name(column):
                return self._cells.number(column)
            case Missing(column) if column in inputs.levels:
                gap = Places(sql, self._cells, inputs.levels[column]).is_gap(column)
                return Reading(when(gap, sql.one, sql.zero), NEVER)
            case Missing(column):
                own = self.reading(Name(column))
                rules = [(own.gap, sql.one), (f"{own.value} IS NOT NULL", sql.zero)]
                return Reading(first_of(rules), NEVER)
        parts = [
            Reading(sql.once(each.value), each.gap)
            for each in map(self.reading, expression.arguments)
        ]
        result = self._call(expression.function, parts)
        if len(parts) == 1:
            return Reading(result, parts[0].gap)
        # A gap in one part does not excuse another that is outside its domain.
        sound = (either(f"{each.value} IS NOT NULL", each.gap) for each in parts)
        return Reading(result, sql.once(both(either(*(each.gap for each in parts)), *sound)))

    def _call(self, function: str, parts: Sequence[Reading]) -> str:
        sql, values = self._sql, [each.value for each in parts]
        if function in OF_DATES:
            return self._dates.part(function, *values)
        if function == "^":  # in NumPy, 1 to the power of a gap is 1, as is a gap to the power 0
            base, exponent = parts
            one = both(f"{base.value} = 1", exponent.gap), both(f"{exponent.value} = 0", base.gap)
            return when(either(*one), sql.one, sql.power(*values))
        x, *others = values
        if function == "bands":
            rules = [(f"{x} < {cut}", str(place)) for place, cut in enumerate(others)]
            return sql.once(first_of([*rules, (f"{x} IS NOT NULL", str(len(others)))]))
        if function == "clip":
            low, high = others
            return first_of([(f"{x} < {low}", low), (f"{x} > {high}", high)], x)
        if function in COMPARISONS:
            test = f"{x} {function.replace('==', '=').replace('!=', '<>')} {others[0]}"
            return first_of([(test, sql.one), (f"NOT ({test})", sql.zero)])
        functions: dict[str, Callable[..., str]] = {
            "log": sql.log,
            "log1p": sql.log1p,
            "sqrt": sql.sqrt,
            "abs": "ABS({})".format,
            "+": lambda *values: sql.dialect.finite(sql.total(values)),
            "-": "(- {})".format,
            "*": sql.times,
            "/": sql.over,
        }
        return functions[function](*values)
