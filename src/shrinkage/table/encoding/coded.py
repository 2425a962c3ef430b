"""Rows whose text columns are still level codes, and the matrices that they stand for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from shrinkage.arrays import CACHED_NUMBERS, Array, Index, Mask, Matrix, Vector, spans
from shrinkage.table.cells.levels import UNSEEN
from shrinkage.table.cells.schema import Schema


@dataclass(frozen=True, eq=False)
class Coded:
    """It multiplies, and gives its rows, as a matrix with one column a term would."""

    schema: Schema
    numbers: Matrix  # the numeric columns
    places: dict[str, Index]  # of each cell among its text column's levels, or `UNSEEN`
    means: Vector  # of each term: what an unseen level stands for

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), int(self.schema.starts[-1])

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Index | Mask | slice) -> Self:
        places = {name: own[rows] for name, own in self.places.items()}
        return replace(self, numbers=self.numbers[rows], places=places)

    def toarray(self) -> Matrix:
        if self.numbers.shape == self.shape:
            return self.numbers
        X = np.zeros(self.shape, order="F")
        X[:, self.schema.numeric_terms] = self.numbers
        for terms, places, first in self._text():
            indicated = np.flatnonzero(places >= first)
            X[indicated, places[indicated] + (terms.start - first)] = 1
            X[places == UNSEEN, terms] = self.means[terms]
        return X

    def __matmul__(self, B: Array) -> Array:
        product: Array = self.numbers @ B[self.schema.numeric_terms]
        for terms, places, first in self._text():
            effects = np.zeros((first + len(B[terms]) + 1, *B.shape[1:]))
            effects[first:UNSEEN], effects[UNSEEN] = B[terms], self.means[terms] @ B[terms]
            product += effects[places]
        return product

    def filled(self, rows: Index, terms: Index, values: Vector) -> Self:
        """With these values in some cells of numeric terms."""
        numbers = self.numbers.copy("F")
        numbers[rows, np.searchsorted(self.schema.numeric_terms, terms)] = values
        return replace(self, numbers=numbers)

    def sparse(self) -> Any:
        """As CSR, for training: a row with an unseen level takes no part, so it is left empty."""
        from scipy.sparse import csr_array

        rows, count = len(self), self.numbers.shape[1] + len(self.places)
        index = np.int32 if max(rows * count, self.shape[1]) < 2**31 else np.int64
        values, terms = np.empty((rows, count)), np.empty((rows, count), index)
        numeric, slots = self.schema.numeric_terms, np.zeros(self.shape[1], int)
        slots[[*numeric, *(own.start for own, _, _ in self._text())]] = 1
        owners = slots.cumsum() - 1  # each term's place among a row's entries
        for run in spans(rows, count, CACHED_NUMBERS):
            values[run, owners[numeric]], terms[run, owners[numeric]] = self.numbers[run], numeric
            for own, places, first in self._text():
                values[run, owners[own.start]] = places[run] >= first
                terms[run, owners[own.start]] = own.start + np.maximum(places[run] - first, 0)
        starts = np.arange(0, rows * count + 1, count, dtype=index)
        X = csr_array((values.ravel(), terms.ravel(), starts), shape=self.shape)
        X.has_canonical_format = True
        X.eliminate_zeros()
        return X

    def _text(self) -> Iterator[tuple[slice, Index, int]]:
        """Each text column's terms, its places, and the first place that has an indicator."""
        for name, terms in self.schema.text_terms.items():
            first = len(self.schema.levels[name]) - (terms.stop - terms.start)
            yield terms, self.places[name], first
