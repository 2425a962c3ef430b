"""Actual against expected, in each band or level of a column."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from shrinkage.arrays import Array, Index, Matrix
from shrinkage.errors import DataError
from shrinkage.messages import Argument, Column
from shrinkage.model.evaluation.rows import Rows
from shrinkage.model.fitted import Model
from shrinkage.model.parts.binning import Binning
from shrinkage.model.parts.lazy import now
from shrinkage.table.cells import columns
from shrinkage.table.cells.schema import MISSING_LEVEL, in_order
from shrinkage.terms.calendar import DateStyle

UNSEEN_LEVEL = "(unseen)"
MOST_GROUPS = 100_000


@dataclass(frozen=True, eq=False)
class Groups:
    """They add up over blocks of rows."""

    names: list[str]
    totals: Matrix  # (4, groups): weight, actual, expected, and the variance of their difference

    @classmethod
    def of(cls, names: list[str], places: Index, rows: Rows) -> Self:
        each = *rows.totals, (rows.totals[1] - rows.totals[2]) ** 2
        return cls(names, np.array([np.bincount(places, own, len(names)) for own in each]))

    def __add__(self, other: Self) -> Self:
        """Levels are only ever added at the end."""
        short, long = sorted([self, other], key=lambda each: len(each.names))
        padding = (0, 0), (0, len(long.names) - len(short.names))
        return type(self)(long.names, long.totals + np.pad(short.totals, padding))

    def present(self, order: list[str]) -> Self:
        """Those that have rows. Any that are in `order` come first, and so."""
        ranks = {name: rank for rank, name in enumerate(order)}
        places = np.flatnonzero(self.totals[0] > 0).tolist()
        places.sort(key=lambda place: ranks.get(self.names[place], len(ranks)))
        return type(self)([self.names[place] for place in places], self.totals[:, places])


class Grouping:
    """By the training bands or levels. A column that has none gets its own, from its first rows."""

    def __init__(self, model: Model, name: str) -> None:
        inputs = model.training.schema.inputs
        self._name, self._binning = name, now(model.profile.binnings).get(name)
        self._levels, self._dated = inputs.levels.get(name), name in inputs.dates
        self._order, self._met = model.training.schema.orders.get(name, ()), dict[str, int]()

    def of(self, values: Array | columns.Column, rows: Rows) -> Groups:
        """`values` are an input's numbers or places, or the cells of another column."""
        if self._levels is not None:
            names = [*self._levels, UNSEEN_LEVEL]
            return Groups.of(names, np.asarray(values) % len(names), rows)
        if isinstance(values, pa.Array | pa.ChunkedArray):
            if (kind := columns.kind_of(values)) in ("text", "span"):
                return self._of_text(values, rows)
            self._dated = kind == "date"
            values = (
                columns.moments(values, self._name, DateStyle(), 0)
                if self._dated
                else columns.numbers(values, self._name)
            )
        self._binning = self._binning or Binning.of_numbers(values)
        names = [*self._binning.names(self._dated), MISSING_LEVEL]
        return Groups.of(names, self._binning.places(values), rows)

    def in_order(self, groups: Groups) -> Groups:
        return groups.present(list(self._order or in_order(self._met)))

    def _of_text(self, cells: columns.Column, rows: Rows) -> Groups:
        codes, levels = columns.coded(cells)
        places = np.array([self._met.setdefault(level, len(self._met)) for level in levels])
        if len(self._met) > MOST_GROUPS:
            raise DataError(
                *(Argument("by"), " names ", Column(self._name), ", which has over "),
                f"{MOST_GROUPS:,} different values. Name a column that has fewer.",
            )
        return Groups.of(list(self._met), places[codes], rows)
