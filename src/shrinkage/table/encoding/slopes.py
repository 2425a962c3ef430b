"""Amounts with a coefficient for each level or knot. They stay a few codes and values a row."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix
from shrinkage.table.cells.levels import UNSEEN
from shrinkage.table.encoding.coded import Coded
from shrinkage.terms.coding import LEFT_OUT, Term


@dataclass(frozen=True, eq=False)
class Slopes:
    """One term's. A row in an unseen cell is shared among the cells as the training rows were."""

    term: Term
    start: int  # its first column
    places: Index  # each row's cell, or `UNSEEN`
    values: Matrix  # (rows, pieces), or only those that `pieces` names
    pieces: Index | None = None

    def __getitem__(self, rows: Index | Mask | slice) -> Self:
        pieces = None if self.pieces is None else self.pieces[rows]
        return replace(self, places=self.places[rows], values=self.values[rows], pieces=pieces)

    def _of_rows(self, table: Array) -> Array:
        """From (cells + 1, pieces, ...), whose last cell is the unseen one."""
        own = (
            table[self.places] if self.pieces is None else table[self.places[:, None], self.pieces]
        )
        return np.asarray(own)

    def entries(self) -> tuple[Index, Index, Array]:
        """Rows, columns and values, in the cells that are known."""
        unseen = np.full_like(self.term.slots[:1], LEFT_OUT)
        slots = self._of_rows(np.vstack([self.term.slots, unseen]))
        kept = slots != LEFT_OUT
        if kept.all():
            rows = np.arange(len(slots)).repeat(slots.shape[1])
            return rows, slots.ravel() + self.start, self.values.ravel()
        return kept.nonzero()[0], slots[kept] + self.start, self.values[kept]

    def write(self, X: Matrix) -> None:
        rows, columns, values = self.entries()
        X[rows, columns] = values
        unseen, (cells, pieces) = self.places == UNSEEN, np.nonzero(self.term.slots != LEFT_OUT)
        every = self.values[unseen]
        if self.pieces is not None:
            every = np.zeros((len(every), self.term.slots.shape[1]))
            np.put_along_axis(every, self.pieces[unseen], self.values[unseen], 1)
        shared = every[:, pieces] * self.term.shares[cells]
        X[unseen.nonzero()[0], self.start : self.start + self.term.width] = shared

    def times(self, B: Array) -> Array:
        own = np.concatenate([B[self.start : self.start + self.term.width], np.zeros_like(B[:1])])
        effects = own[self.term.slots]
        effects = np.concatenate([effects, np.tensordot(self.term.shares, effects, 1)[None]])
        product: Array = np.einsum("ij,ij...->i...", self.values, self._of_rows(effects))
        return product


@dataclass(frozen=True, eq=False)
class Counted:
    """The words of one column."""

    start: int
    matrix: Any  # CSR

    def __getitem__(self, rows: Index | Mask | slice) -> Self:
        return replace(self, matrix=self.matrix[rows])

    @property
    def values(self) -> Array:
        return np.asarray(self.matrix.data)

    @property
    def terms(self) -> slice:
        return slice(self.start, self.start + self.matrix.shape[1])

    def write(self, X: Matrix) -> None:
        X[:, self.terms] = self.matrix.toarray()

    def times(self, B: Array) -> Array:
        return np.asarray(self.matrix @ B[self.terms])

    def sparse(self, width: int) -> Any:
        own = self.matrix
        indices = own.indices + self.start if self.start else own.indices
        return type(own)((own.data, indices, own.indptr), shape=(own.shape[0], width))


@dataclass(frozen=True, eq=False)
class Sloped:
    """It multiplies, and gives its rows, as a matrix with one column a term would."""

    coded: Coded  # the other terms
    slopes: tuple[Slopes | Counted, ...]

    @property
    def shape(self) -> tuple[int, int]:
        return self.coded.shape

    def __len__(self) -> int:
        return len(self.coded)

    def __getitem__(self, rows: Index | Mask | slice) -> Self:
        return type(self)(self.coded[rows], tuple(each[rows] for each in self.slopes))

    def __matmul__(self, B: Array) -> Array:
        return sum((each.times(B) for each in self.slopes), self.coded @ B)

    def toarray(self) -> Matrix:
        X = self.coded.toarray()
        for each in self.slopes:
            each.write(X)
        return X

    def sparse(self) -> Any:
        """As CSR, for training: a row with an unseen level takes no part."""
        from scipy.sparse import csr_array

        parts = [each.sparse(self.shape[1]) for each in self.slopes if isinstance(each, Counted)]
        if entries := [each.entries() for each in self.slopes if isinstance(each, Slopes)]:
            rows, columns, values = map(np.concatenate, zip(*entries, strict=True))
            index = np.int32 if max(len(rows), *self.shape) < 2**31 else np.int64
            parts.append(
                csr_array((values, (rows.astype(index), columns.astype(index))), self.shape)
            )
        if self.coded.places or self.coded.numbers.size:
            parts.append(self.coded.sparse())
        return sum(parts[1:], parts[0])
