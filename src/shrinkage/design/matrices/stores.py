"""The matrix that all the training sets of a row design share, dense or sparse."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from shrinkage.arrays import (
    CACHED_NUMBERS,
    AnyMatrix,
    Index,
    Mask,
    Matrix,
    Vector,
    is_sparse,
    read_only,
    spans,
    thin_product,
)
from shrinkage.design.matrices import store_loops as loops
from shrinkage.design.matrices.mixed import Mixed
from shrinkage.design.summaries.centring import dense_binary, shifted, sparse_binary, typical_row
from shrinkage.runtime import memory
from shrinkage.runtime.once import once
from shrinkage.runtime.threads import parallel_map

SPARSE_NUMBERS = 5  # for each entry, with its index: stored by columns, shifted, and split


class Store(ABC):
    """X less a shift in each column, chosen so that the rest of the centring can be implicit."""

    X: AnyMatrix
    shift: Vector

    @property
    def mixed(self) -> Mixed | None:
        """X again, where it is sparse but most of its entries are in a few columns."""
        return None

    @abstractmethod
    def sums(self, weights: Vector) -> tuple[Vector, Vector, Vector]:
        """For each column of X: an anchor a, Σw(x − a) and Σw(x − a)²."""

    @abstractmethod
    def binary(self) -> Mask: ...

    @abstractmethod
    def columns(self, terms: Index | slice) -> AnyMatrix:
        """Some columns of X, which the caller must not change."""

    @abstractmethod
    def products(self, terms: Index | None, other: Matrix) -> Matrix:
        """XᵀB, for some columns of X or all."""

    @abstractmethod
    def times(self, other: Matrix) -> Matrix:
        """X·B."""

    def times_of(self, terms: Index, other: Matrix) -> Matrix:
        """X[:, terms]·B."""
        if not self.mixed or 4 * len(terms) < self.X.shape[1]:
            return np.asarray(self.columns(terms) @ other)
        return self.mixed.times_of(terms, other)


class DenseStore(Store):
    def __init__(self, X: Matrix, shift: Vector | None = None) -> None:
        self.X: Matrix = X
        self.shift = np.zeros(X.shape[1]) if shift is None else shift

    @classmethod
    def of(cls, X: Matrix, rows: Index, may_shift: bool) -> "DenseStore":
        """X itself where it will do, and otherwise a copy."""
        middle, needed = shift_of(X, rows, may_shift)
        usable = X.dtype == np.float64 and is_every_row(rows, X) and X.flags.forc
        if usable and not needed:
            return cls(X)
        _require_copies(len(rows) * X.shape[1], X)
        copy = np.empty((len(rows), X.shape[1]), order="F")
        for span in spans(X.shape[1], len(rows), CACHED_NUMBERS):
            copy[:, span] = X[rows, span] - middle[span]
        return cls(copy, middle)

    def sums(self, weights: Vector) -> tuple[Vector, Vector, Vector]:
        anchor = typical_row(self.X, np.flatnonzero(weights))
        first, second = np.zeros((2, len(anchor)))
        X = read_only(self.X)

        def add_up(run: slice) -> None:
            own = weights, anchor[run], first[run], second[run]
            if X.flags.c_contiguous:
                loops.sums_by_row(X, run.start, *own)
            else:
                loops.sums_by_column(X.T[run], *own)

        runs = list(spans(len(anchor), 1, max(2**21 // len(X), 512)))
        parallel_map(add_up, runs, np.count_nonzero(weights) * len(anchor) / 2)
        return anchor, first, second

    def binary(self) -> Mask:
        return dense_binary(self.X, self.shift)

    def columns(self, terms: Index | slice) -> Matrix:
        return self.X[:, terms] if isinstance(terms, slice) else self._by_column[terms].T

    @once
    def _by_column(self) -> Matrix:
        if self.X.flags.f_contiguous:
            return self.X.T
        _require_copies(1.4 * self.X.size, self.X)  # with a first path
        X, columns = read_only(self.X), np.empty(self.X.shape[::-1])
        runs = list(spans(len(columns), len(X), 4 * CACHED_NUMBERS))
        parallel_map(lambda run: loops.transpose(X, run.start, run.stop, columns), runs, X.size)
        return columns

    def products(self, terms: Index | None, other: Matrix) -> Matrix:
        if terms is None:
            # NumPy's own order of the factors is slow for a long matrix stored by rows.
            return (
                thin_product(self.X.T, other) if self.X.flags.f_contiguous else (other.T @ self.X).T
            )
        product = np.empty((len(terms), other.shape[1]))
        for run in spans(len(terms), len(other), max(CACHED_NUMBERS, other.size)):
            product[run] = self._by_column[terms[run]] @ other
        return product

    def times(self, other: Matrix) -> Matrix:
        return thin_product(self.X, other) if self.X.flags.c_contiguous else (other.T @ self.X.T).T


class SparseStore(Store):
    def __init__(self, X: Any, weights: Vector, may_shift: bool) -> None:
        _require_copies(SPARSE_NUMBERS * X.nnz, X)
        self._binary, X = sparse_binary(X), X.tocsc()
        self.X, self.shift = shifted(X, weights) if may_shift else (X, np.zeros(X.shape[1]))

    def sums(self, weights: Vector) -> tuple[Vector, Vector, Vector]:
        X = self.X
        anchor, first, second = np.zeros((3, X.shape[1]))
        starts, rows, values = map(read_only, (X.indptr, X.indices, X.data))
        loops.sparse_sums(starts, rows, values, weights, first, second)
        # Within one training set a column may be nearly constant, and not at 0.
        level = np.flatnonzero(first**2 > 0.99 * weights.sum() * second)
        for span in spans(len(level), len(weights)):
            terms = level[span]
            anchor[terms], first[terms], second[terms] = DenseStore(X[:, terms].toarray()).sums(
                weights
            )
        return anchor, first, second

    def binary(self) -> Mask:
        return self._binary

    def columns(self, terms: Index | slice) -> Any:
        return self.X[:, terms]

    def products(self, terms: Index | None, other: Matrix) -> Matrix:
        if terms is None and self.mixed:
            return self.mixed.back(other)
        return np.asarray((self.X if terms is None else self.columns(terms)).T @ other)

    def times(self, other: Matrix) -> Matrix:
        return np.asarray((self.mixed or self.X) @ other)

    @property
    def mixed(self) -> Mixed | None:
        return self._mixed

    @once
    def _mixed(self) -> Mixed | None:
        return Mixed.of(self.X)


def is_every_row(rows: Index, X: AnyMatrix) -> bool:
    """In order, too: a sample may hold them all, shuffled."""
    return np.array_equal(rows, np.arange(X.shape[0]))


def shift_of(X: Matrix, rows: Index, may_shift: bool) -> tuple[Vector, bool]:
    """A middle value of each column, and whether any is far from 0 beside the column's spread."""
    some = np.sort(np.asarray(X[rows[np.linspace(0, len(rows) - 1, 15).astype(int)]]), axis=0)
    low, middle, high = some[[2, 7, 12]].astype(np.float64) * may_shift
    return middle, not np.all(np.abs(middle) <= 32 * (high - low))


def _require_copies(numbers: float, X: AnyMatrix) -> None:
    memory.require(
        numbers,
        f"A working copy of {X.shape[0]:,} rows by {X.shape[1]:,} columns",
        "Use fewer rows or columns."
        + (" An array of float64 in Fortran order needs no copy." if not is_sparse(X) else ""),
    )
