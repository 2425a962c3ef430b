"""Each column's part in η, or each term's of a formula, as an expression."""

from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np

from shrinkage.arrays import Array, Vector
from shrinkage.model.sql.cells import Cells
from shrinkage.model.sql.dialects import case, number, total
from shrinkage.table.formula_schema import FormulaSchema
from shrinkage.table.schema import MISSING_LEVEL, Schema
from shrinkage.terms import calendar
from shrinkage.terms.coding import Term, Terms
from shrinkage.terms.expressions import Call, Expression, Missing, Name, Number, columns_in
from shrinkage.terms.factors import Amount, Factor, Levels, Powers, Season, Spline, gapless

_PATTERNS = {
    "log": "LN({})",
    "log1p": "LN(1 + {})",
    "sqrt": "SQRT({})",
    "abs": "ABS({})",
    "-": "(- {})",
    "*": "({} * {})",
    "/": "({} / NULLIF({}, 0))",
    "^": "POWER({}, {})",
}


def parts(schema: Schema, cells: Cells, coef: Vector, means: Vector, fill: bool) -> Iterator[str]:
    """Unless `fill`, a gap in a number makes its part NULL."""
    for place in np.unique(schema.owners[coef != 0]).tolist():
        column, own = schema.columns[place], slice(*schema.starts[place : place + 2])
        if isinstance(schema, FormulaSchema):
            yield _Formula(schema.formula, cells, fill).part(schema.formula.terms[place], coef[own])
        elif column in schema.levels:
            levels = schema.levels[column]
            effects = np.pad(coef[own], (len(levels) - len(coef[own]), 0))
            yield cells.by_level(
                column, levels, list(map(number, effects)), number(float(coef[own] @ means[own]))
            )
        else:
            value = cells.number(column)
            value = f"COALESCE({value}, {number(means[own][0])})" if fill else value
            yield f"{number(coef[own][0])} * {value}"


class _Formula:
    def __init__(self, formula: Terms, cells: Cells, fill: bool) -> None:
        self._formula, self._cells = formula, cells
        self._filled = {
            name for name, strict in gapless(formula.factors).items() if fill or not strict
        }

    def part(self, term: Term, coef: Vector) -> str:
        amounts, levels = self._formula.amounts(term), self._formula.levels(term)
        by_cell = np.append(coef, 0)[term.slots]
        shape = [len(each.labels()) for each in amounts]
        *values, unseen = (
            self._product(amounts, each.reshape(shape))
            for each in (*by_cell, term.shares @ by_cell)
        )
        if not levels:
            return unseen
        if len(levels) == 1:
            known = dict(zip(term.cells[:, 0].tolist(), values, strict=True))
            values = [known.get(place, unseen) for place in range(len(levels[0].levels))]
            return self._by_level(levels[0], values, unseen)
        steps = np.cumprod([1, *(len(each.levels) for each in levels[:-1])], dtype=object)
        key = total(
            [
                self._by_level(each, [str(step * at) for at in range(len(each.levels))], "NULL")
                for each, step in zip(levels, steps, strict=True)
            ]
        )
        return case(key, dict(zip(map(str, term.cells @ steps), values, strict=True)), unseen)

    def _product(self, amounts: Sequence[Amount], coef: Array) -> str:
        """Σ coef × one piece of each amount. `coef` has an axis for each."""
        if not amounts:
            return number(float(coef))
        first, *rest = amounts
        if not rest:
            return self._combined(first, coef)
        return total(
            [
                f"{self._combined(first, piece)} * {self._product(rest, own)}"
                for piece, own in zip(np.eye(len(coef)), coef, strict=True)
                if own.any()
            ]
        )

    def _combined(self, factor: Amount, coef: Vector) -> str:
        x = self._argument(factor)
        if not coef.any():
            return "0e0"
        if isinstance(factor, Spline):
            return _spline(factor, x, coef)
        if isinstance(factor, Season):
            turns = (number(2 * np.pi * (at // 2 + 1)) for at in range(len(coef)))
            waves = [
                f"{number(weight)} * {wave}({turn} * {x})"
                for weight, wave, turn in zip(coef, cycle(["SIN", "COS"]), turns, strict=False)
                if weight
            ]
            return f"COALESCE({total(waves)}, 0e0)" if self._fills(factor) else total(waves)
        return _polynomial(x, coef) if isinstance(factor, Powers) else f"({number(coef[0])} * {x})"

    def _fills(self, factor: Factor) -> bool:
        return self._filled.issuperset(columns_in(factor.argument, (Name,)))

    def _argument(self, factor: Amount) -> str:
        """Only a gap is filled: a value outside a domain stays NULL, or is the database's error."""
        x, names = self._expression(factor.argument), columns_in(factor.argument, (Name,))
        if np.isnan(factor.fill) or not self._filled.intersection(names):
            return x
        if isinstance(factor.argument, Name):
            return f"COALESCE({x}, {number(factor.fill)})"
        gaps = " OR ".join(self._cells.is_gap(name) for name in names if name in self._filled)
        return f"CASE WHEN {gaps} THEN {number(factor.fill)} ELSE {x} END"

    def _by_level(self, factor: Levels, values: Sequence[str], unseen: str) -> str:
        argument = factor.argument
        if isinstance(argument, Name) and argument.column in self._cells.schema.levels:
            return self._cells.by_level(argument.column, factor.levels, values, unseen)
        known, key = dict(zip(factor.levels, values, strict=True)), self._expression(argument)
        gap = known.pop(MISSING_LEVEL, unseen)
        names = calendar.LEVELS.get(argument.function) if isinstance(argument, Call) else None
        chosen = {
            number(names.index(level) if names else float(level)): value
            for level, value in known.items()
        }
        found = case(key, chosen, unseen)
        return found if gap == unseen else f"CASE WHEN {key} IS NULL THEN {gap} ELSE {found} END"

    def _expression(self, expression: Expression) -> str:
        cells = self._cells
        match expression:
            case Number(value):
                return number(value)
            case Name(column):
                return cells.number(column)
            case Missing(column):
                return f"CASE WHEN {cells.is_gap(column)} THEN 1e0 ELSE 0e0 END"
            case Call("days", (Name(column),)):
                return f"({cells.of_date('seconds', column)} / 86400)"
            case Call("season", (Name(column),)):
                year = f"CAST({cells.of_date('year', column)} AS INTEGER)"
                leap = f"{year} % 4 = 0 AND ({year} % 100 <> 0 OR {year} % 400 = 0)"
                day = cells.of_date("day", column)
                return f"(({day} - 1) / CASE WHEN {leap} THEN 366 ELSE 365 END)"
            case Call("year" | "month" | "weekday" | "hour" as part, (Name(column),)):
                return cells.of_date(part, column)
        arguments = list(map(self._expression, expression.arguments))
        pattern = _PATTERNS.get(expression.function)
        return pattern.format(*arguments) if pattern else total(arguments)


def _polynomial(x: str, coef: Vector) -> str:
    """With no constant, by Horner's rule."""
    inner = f" + {_polynomial(x, coef[1:])}" if coef[1:].any() else ""
    return f"({x} * ({number(coef[0])}{inner}))"


def _spline(factor: Spline, x: str, coef: Vector) -> str:
    """A cubic between each two knots, and a line beyond the ends."""
    knots, weights = factor.knots, coef[1:] @ factor.curves
    levels, widths = coef @ np.array(factor.pieces(knots)), np.diff(knots)
    cubics = weights[:-2].reshape(3, len(widths)).T / widths[:, None] ** [1, 2, 3]
    cubics[:, 0] += coef[0]
    starts = [0, *range(len(knots))]
    shapes = [coef[:1] + weights[-2], *cubics, coef[:1] + weights[-1]]
    *within, beyond = (
        f"{number(levels[at])} + {_polynomial(f'({x} - {number(knots[at])})', own)}"
        for at, own in zip(starts, shapes, strict=True)
    )
    whens = (
        f"WHEN {x} < {number(knot)} THEN {own}" for knot, own in zip(knots, within, strict=True)
    )
    return f"CASE {' '.join(whens)} ELSE {beyond} END"
