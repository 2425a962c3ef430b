"""Each column's part in η, or each term's of a formula, as an expression."""

from collections.abc import Iterator, Sequence
from functools import cache, reduce
from itertools import pairwise

import numpy as np

from shrinkage.arrays import Array, Vector
from shrinkage.model.sql.arguments import Arguments
from shrinkage.model.sql.arithmetic import Arithmetic
from shrinkage.model.sql.levels import by_place
from shrinkage.model.sql.syntax import case, chain, first_of, when
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.table.cells.schema import Schema
from shrinkage.terms.coding import Term, Terms
from shrinkage.terms.expressions import Missing, Name
from shrinkage.terms.factors import Amount, Curve, Levels, Powers, Season, Spline


class Parts:
    def __init__(self, sql: Arithmetic, schema: Schema, means: Vector, fill: bool) -> None:
        """Unless `fill`, a gap in a number makes its part NULL."""
        self._sql, self._schema, self._means = sql, schema, means
        self.arguments = Arguments(sql, schema, fill)
        self._among_knots = cache(self._find_among_knots)

    def of(self, coef: Vector) -> Iterator[str]:
        """Of any weights on the schema's terms. What they have in common is worked out once."""
        sql, schema, means = self._sql, self._schema, self._means
        for place in np.unique(schema.owners[coef != 0]).tolist():
            column, own = schema.columns[place], slice(*schema.starts[place : place + 2])
            if isinstance(schema, FormulaSchema):
                yield self._of_formula(schema.formula, schema.term_of[place], coef[own])
            elif place >= len(schema.inputs.columns):
                shown = Amount(column, Missing(*schema.sources[place]))
                yield sql.scaled(coef[own][0], self.arguments.amount(shown))
            elif column in schema.levels:
                levels = schema.levels[column]
                effects = np.pad(coef[own], (len(levels) - len(coef[own]), 0))
                found = self.arguments.place(Levels(column, Name(column), levels=levels))
                unseen = sql.number(float(coef[own] @ means[own]))
                yield by_place(found, list(map(sql.number, effects)), unseen)
            else:
                x = self.arguments.amount(Amount(column, Name(column), fill=means[own][0]))
                yield sql.scaled(coef[own][0], x)

    def term(self, place: int) -> str:
        """The value of one of the schema's terms."""
        alone = (np.arange(len(self._means)) == place).astype(float)
        return self._sql.once(self._sql.total(list(self.of(alone))))

    def _of_formula(self, formula: Terms, term: Term, coef: Vector) -> str:
        amounts, levels = formula.amounts(term), formula.levels(term)
        by_cell = np.append(coef, 0)[term.slots]
        shape = [len(each.labels()) for each in amounts]
        *values, unseen = (
            self._product(amounts, each.reshape(shape))
            for each in (*by_cell, term.shares @ by_cell)
        )
        places = list(map(self.arguments.place, levels))
        if not levels:
            return unseen
        if len(levels) == 1:
            known = dict(zip(term.cells[:, 0].tolist(), values, strict=True))
            values = [known.get(place, unseen) for place in range(len(levels[0].levels))]
            return by_place(places[0], values, unseen)
        key = self._sql.once(chain(" || ' ' || ", [f"CAST({each} AS TEXT)" for each in places]))
        cells = (f"'{' '.join(map(str, cell))}'" for cell in term.cells.tolist())
        return when(f"{key} IS NOT NULL", case(key, dict(zip(cells, values, strict=True)), unseen))

    def _product(self, amounts: Sequence[Amount], coef: Array) -> str:
        """Σ coef × one piece of each amount. `coef` has an axis for each."""
        sql = self._sql
        if not amounts:
            return sql.number(float(coef))
        if isinstance(amounts[0], Curve):
            return self._interpolated(amounts, coef)
        if len(amounts) == 1:
            return self._combined(amounts[0], coef)
        parts = []
        for index in np.argwhere(coef).tolist():
            pieces = map(self._piece, amounts, index)
            product = reduce(lambda a, b: sql.times(sql.once(a), b), pieces)
            parts.append(sql.scaled(coef[tuple(index)], product))
        return sql.total(parts)

    def _interpolated(self, curves: Sequence[Amount], table: Array) -> str:
        """The value at the knot below, and a share of the way to the next."""
        (curve, *others), sql = curves, self._sql
        assert isinstance(curve, Curve)
        place = self._among_knots(curve)
        knot = sql.once(f"FLOOR({place})")
        share, values = sql.once(sql.flushed(f"({place} - {knot})", 1e-30)), {}
        for at, own in enumerate(table):
            values[str(at)] = self._product(others, own)
            if at < len(curve.knots) - 1 and np.any(rise := table[at + 1] - own):
                values[str(at)] += f" + {share} * {self._product(others, rise)}"
        return case(knot, values)

    def _find_among_knots(self, curve: Curve) -> str:
        """As `Curve.places`."""
        sql, knots = self._sql, curve.knots.tolist()
        x = self.arguments.amount(curve)
        x = sql.once(sql.flushed(x, 1e-40 * (knots[-1] - knots[0] or 1)))
        rules = [(f"{x} <= {sql.number(knots[0])}", sql.zero)]
        for at, (low, high) in enumerate(pairwise(knots)):
            share = f"({x} - {sql.number(low)}) / {sql.number(high - low)}"
            rules.append((f"{x} < {sql.number(high)}", f"{at} + {share}"))
        place = first_of([*rules, (f"{x} IS NOT NULL", sql.number(len(knots) - 1))])
        return sql.once(self.arguments.filled(curve.argument, place, len(knots)))

    def _combined(self, factor: Amount, coef: Vector) -> str:
        if isinstance(factor, Spline) and coef.any():
            return self._spline(factor, coef)
        pieces = np.flatnonzero(coef).tolist()
        return self._sql.total([self._sql.scaled(coef[x], self._piece(factor, x)) for x in pieces])

    def _piece(self, factor: Amount, piece: int) -> str:
        sql, x = self._sql, self.arguments.amount(factor)
        if isinstance(factor, Spline):
            return sql.once(self._spline(factor, np.eye(len(factor.labels()))[piece]))
        if isinstance(factor, Season):
            turn = sql.number(2 * np.pi * (piece // 2 + 1))
            wave = f"{'COS' if piece % 2 else 'SIN'}({turn} * {x})"
            return sql.once(self.arguments.filled(factor.argument, wave, 0))
        return sql.once(sql.whole_power(x, piece + 1)) if isinstance(factor, Powers) else x

    def _spline(self, factor: Spline, coef: Vector) -> str:
        """A cubic between each two knots, and a line beyond the ends."""
        sql, knots, weights = self._sql, factor.knots, coef[1:] @ factor.curves
        x = sql.once(sql.flushed(self.arguments.amount(factor), 1e-40 * (np.ptp(knots) or 1)))
        levels, widths = coef @ np.array(factor.pieces(knots)), np.diff(knots)
        cubics = weights[:-2].reshape(3, len(widths)).T / widths[:, None] ** [1, 2, 3]
        cubics[:, 0] += coef[0]
        starts = [0, *range(len(knots))]
        shapes = [coef[:1] + weights[-2], *cubics, coef[:1] + weights[-1]]
        *within, beyond = (
            self._polynomial(f"({x} - {sql.number(knots[at])})", [levels[at], *own])
            for at, own in zip(starts, shapes, strict=True)
        )
        tests = (f"{x} < {sql.number(knot)}" for knot in knots)
        return first_of(zip(tests, within, strict=True), beyond)

    def _polynomial(self, x: str, coef: Sequence[float]) -> str:
        """By Horner's rule, with the nesting on the left, where it costs SQLite's parser least."""
        highest, *lower = map(self._sql.number, coef[::-1])
        return reduce(lambda inner, each: f"({inner} * {x} + {each})", lower, highest)
