"""Tables that are padded to one size, so that one product serves them all.

A table is U·Θ·Vᵀ, where U and V are the bases of its axes. Coefficients are (outputs, tables,
directions), slots are (outputs, tables, height, width), and rows are (outputs, rows).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector, spans
from shrinkage.design.tables.bases import CURVE, LEVEL, LINE, OF_CURVE, Basis
from shrinkage.design.tables.columns import Axis
from shrinkage.design.tables.lookups import gather, scatter
from shrinkage.runtime.once import once
from shrinkage.runtime.threads import parallel_map

RUN = 2**15  # rows. Their sums stay in cache, and are added in one order on any number of threads.
# A prior is a sum of parts, each a power of the random walk's variances: a smooth, and a rough.
POWERS_OF_CURVES, POWERS_OF_PAIRS = (2, 1), (1.5, 0.3)


@dataclass(frozen=True, eq=False)
class Axes:
    axes: Sequence[Axis]
    bases: Sequence[Basis]
    places: Array  # (axes, rows)

    @classmethod
    def of(cls, axes: Sequence[Axis], weights: Vector) -> Self:
        bases = parallel_map(lambda x: Basis.of(x, weights), axes, 30.0 * len(axes) * len(weights))
        places = np.array([axis.places for axis in axes], np.float32).reshape(-1, len(weights))
        return cls(
            [replace(x, places=own) for x, own in zip(axes, places, strict=True)], bases, places
        )

    def among(self, rows: Index | slice) -> Self:
        return replace(self, places=np.ascontiguousarray(self.places[:, rows]))

    @once
    def padded(self) -> tuple[Array, Array, Matrix, Index]:
        """Each basis's values, squares, variances and kinds."""
        shape = np.max([(2, 1), *(basis.values.shape for basis in self.bases)], axis=0)
        values, squares = np.zeros((2, len(self.bases), *shape))
        variances, kinds = np.zeros((len(values), shape[1])), np.full((len(values), shape[1]), -1)
        for place, basis in enumerate(self.bases):
            slots, count = basis.values.shape
            values[place, :slots, :count], squares[place, :slots, :count] = (
                basis.values,
                basis.squares,
            )
            variances[place, :count], kinds[place, :count] = basis.variances, basis.kinds
        return values, squares, variances, kinds

    def cut(self, chosen: Index) -> tuple[Array, Array, Matrix, Index]:
        """Those of some axes, with no more padding than they need."""
        slots, count = np.max([(2, 1), *(self.bases[x].values.shape for x in set(chosen))], axis=0)
        values, squares, variances, kinds = self.padded
        own = values[chosen, :slots, :count], squares[chosen, :slots, :count]
        return *own, variances[chosen, :count], kinds[chosen, :count]


class Stack:
    """`parts` is (tables, parts, directions): each table's prior variances are a sum of them."""

    def __init__(self, axes: Axes, members: Index) -> None:
        """`members` is (tables, 1 or 2): the axes of each."""
        self.axes, self.members, self.places = axes, members, axes.places
        values, squares, variances, kinds = axes.cut(members[:, 0])
        self._first, self._second = (values, squares), (np.ones((1, 1, 1)),) * 2
        if members.shape[1] == 1:
            curves = ((kinds == CURVE) * (variances / OF_CURVE) ** x for x in POWERS_OF_CURVES)
            self.parts = np.stack([kinds == LINE, (kinds == LEVEL) * variances, *curves], axis=1)
        else:
            values, squares, others, _ = axes.cut(members[:, 1])
            self._second = values, squares
            both = (variances[:, :, None] * others[:, None]).reshape(len(members), -1)
            self.parts = np.stack([both**power for power in POWERS_OF_PAIRS], axis=1)
        self.shape = len(members), self._first[0].shape[1], self._second[0].shape[1]
        self.directions = self._first[0].shape[2], self._second[0].shape[2]

    def axes_of(self, table: int) -> list[Axis]:
        return [self.axes.axes[place] for place in self.members[table]]

    def tables(self, theta: Array, squared: bool = False) -> Array:
        """From variances, and `squared`, they hold each slot's variance."""
        U, V = (each[0] ** 2 if squared else each[0] for each in (self._first, self._second))
        return np.asarray(U @ theta.reshape(*theta.shape[:2], *self.directions) @ V.mT)

    def along(self, sums: Array, squared: bool = False) -> Array:
        """The transpose of `tables`. Of weights, and `squared`, it is about the Gram diagonal."""
        found: Array = self._first[squared].mT @ sums @ self._second[squared]
        return found.reshape(*sums.shape[:2], -1)

    def add(self, tables: Array, sums: Matrix) -> None:
        """Each row's values in the tables, onto its sum."""

        def of(run: slice) -> None:
            for own, total in zip(tables, sums, strict=True):
                gather(self.places, self._ends, run.start, own, total[run])

        parallel_map(of, self._runs, self._work)

    def of_rows(self, tables: Array, table: int, rows: Index | slice = slice(None)) -> Matrix:
        """In one table."""
        places = np.array([self.places[axis, rows] for axis in self._ends[table]])
        values = np.zeros((len(tables), places.shape[1]))
        for own, total in zip(tables, values, strict=True):
            gather(places, np.array([[0, 1]]), 0, own[table : table + 1], total)
        return values

    def summed(self, values: Matrix) -> Array:
        """The rows' values, in the slots of every table."""

        def of(run: slice) -> Array:
            sums = np.zeros((len(values), *self.shape))
            for own, tables in zip(values, sums, strict=True):
                scatter(self.places, self._ends, run.start, own[run], tables)
            return sums

        first, *others = parallel_map(of, self._runs, self._work)
        return sum(others, first)

    @once
    def _ends(self) -> Index:
        return np.ascontiguousarray(self.members[:, [0, -1]])

    @once
    def _runs(self) -> list[slice]:
        return list(spans(self.places.shape[1], 1, RUN))

    @property
    def _work(self) -> float:
        return 10.0 * self.members.size * len(self.places[0])


class ManyLevels(Stack):
    """One column, whose directions are its centred indicators: a basis would be too large."""

    def __init__(self, axis: Axis, weights: Vector) -> None:
        self.places, self.members = axis.places[None], np.zeros((1, 1), int)
        self.axes, self.shape = Axes([axis], (), self.places), (1, axis.count + 2, 1)
        self._shares = self.summed(weights[None] / weights.sum())[0, 0]
        self.parts = (self._shares.T > 0)[None] * 1.0

    def tables(self, theta: Array, squared: bool = False) -> Array:
        centre = 0 if squared else theta @ self._shares
        return np.asarray((theta - centre) * self.parts[0])[..., None]

    def along(self, sums: Array, squared: bool = False) -> Array:
        shares, total = self._shares, sums.sum(axis=2, keepdims=True)
        own = sums * (1 - 2 * shares) + total * shares**2 if squared else sums - total * shares
        return np.asarray(own[..., 0])
