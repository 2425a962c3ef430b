"""The user's columns as an additive model takes them, and the axis that each gives a table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Vector
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.table.cells.levels import level_names
from shrinkage.table.cells.raw_cells import RawCells
from shrinkage.table.cells.schema import MISSING_LEVEL, in_order
from shrinkage.terms.bands import band_of, roundest
from shrinkage.terms.calendar import DAY
from shrinkage.terms.expressions import Call, Name, Number, counted_levels, evaluate
from shrinkage.terms.factors import Amount, Curve, Factor, Levels

MOST_SORTED = 50_000  # rows, to find a column's knots
TAILS = 0.002  # of the rows lie beyond each end knot, so that an outlier stretches no curve
# The days that must be spanned for a rhythm to be told from the trend.
RHYTHMS = {"month": 400, "weekday": 10, "hour": 0}


@dataclass(frozen=True, eq=False)
class Axis:
    """Its slots are the knots or levels, then one for a gap, and one for a level that is unseen."""

    factor: Curve | Levels
    places: Array  # of each row among the slots, in float32
    count: int  # of the knots or levels, without a gap that follows those in order
    positions: Vector | None  # along a line, if they have an order

    @property
    def shown(self) -> int:
        """How many of the first slots the factor has a coefficient for."""
        return len(self.factor.levels) if isinstance(self.factor, Levels) else self.count + 1


@dataclass(frozen=True, eq=False)
class Numbers:
    factor: Amount
    values: Vector

    def knots(self, trained: Mask, most: int) -> Vector:
        """Halfway between even ranks of the rows and of the values, so that ties use up few."""
        seen = self.values[trained]
        seen = seen[~np.isnan(seen)]
        seen = np.sort(seen[:: len(seen) // MOST_SORTED + 1]) + 0.0
        knots = seen[np.append(True, seen[1:] > seen[:-1])] if len(seen) else np.zeros(1)
        if len(knots) <= most:
            return knots
        both = np.sort(np.concatenate([seen, knots]), kind="stable")
        return np.unique(both[(np.linspace(TAILS, 1 - TAILS, most) * len(both)).astype(int)])

    def curve(self, trained: Mask, most: int) -> Axis:
        factor = Curve(self.factor.name, self.factor.argument, self.knots(trained, most))
        places = factor.places(self.values).astype(np.float32)
        return Axis(factor, places, len(factor.knots), factor.knots)

    def cuts(self, trained: Mask, most: int) -> Vector:
        """A round number between each two knots."""
        knots = self.knots(trained, most).tolist()
        return np.array(list(map(roundest, knots, knots[1:])))

    def bands(self, trained: Mask, cuts: Vector) -> Axis:
        argument = Call("bands", (self.factor.argument, *map(Number, cuts.tolist())))
        names, places = counted_levels(argument), band_of(self.values, *cuts)
        gaps = np.isnan(places)
        places[gaps] = len(names)
        levels = (*names, MISSING_LEVEL) if (gaps & trained).any() else names
        factor = Levels(self.factor.name, argument, levels=levels)
        return Axis(factor, places.astype(np.float32), len(names), np.arange(len(names)) * 1.0)


@dataclass(frozen=True, eq=False)
class Categories:
    factor: Levels  # with every level of these rows, and any gap last
    codes: Index
    ordered: bool

    def axis(self, trained: Mask) -> Axis:
        met = np.flatnonzero(np.bincount(self.codes[trained]))
        levels = tuple(self.factor.levels[code] for code in met.tolist())
        count = len(levels) - (self.ordered and MISSING_LEVEL in levels)
        slots = np.full(len(self.factor.levels), count + 1, np.float32)
        slots[met] = np.arange(len(met))
        positions = met[:count] * 1.0 if self.ordered else None
        return Axis(replace(self.factor, levels=levels), slots[self.codes], count, positions)


Column: TypeAlias = Numbers | Categories


def columns_of(factor: Factor, cells: RawCells, rows: Index, schema: FormulaSchema) -> list[Column]:
    """One, but of a date its trend and as many of its rhythms as vary."""
    judged = np.zeros(len(cells), bool)
    judged[rows] = True
    argument = factor.argument
    if isinstance(argument, Name) and argument.column in schema.raw.dates:
        return list(_of_date(argument, cells, judged))
    if isinstance(factor, Amount):
        return [Numbers(factor, evaluate(argument, cells, judged)[rows])]
    assert isinstance(factor, Levels)
    order = schema.raw.orders.get(argument.column, ()) if isinstance(argument, Name) else ()
    return [_categories(factor, cells, judged, order or counted_levels(argument))]


def _of_date(date: Name, cells: RawCells, judged: Mask) -> Iterator[Column]:
    moments, trend = cells.numbers(date.column)[judged], Call("days", (date,))
    yield Numbers(Amount(str(trend), trend), moments / DAY)
    days = (np.fmax.reduce(moments) - np.fmin.reduce(moments)) / DAY
    for part in (Call(name, (date,)) for name, least in RHYTHMS.items() if days > least):
        found = _categories(Levels(str(part), part), cells, judged, counted_levels(part))
        if len(set(found.factor.levels) - {MISSING_LEVEL}) > 1:
            yield replace(found, ordered=part.function != "weekday")


def _categories(
    factor: Levels, cells: RawCells, judged: Mask, order: tuple[str, ...]
) -> Categories:
    codes, values = cells.indexed(factor, judged)
    codes, names = codes[judged], level_names(values)
    met = {names[code] for code in np.flatnonzero(np.bincount(codes)).tolist()}
    levels = [x for x in dict.fromkeys([*order, *in_order(met)]) if x in met]
    places = {level: place for place, level in enumerate(levels)}
    codes = np.array([places.get(name, 0) for name in names], np.int32)[codes]
    return Categories(replace(factor, levels=tuple(levels)), codes, bool(order))
