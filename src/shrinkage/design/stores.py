"""The matrix that all the training sets of a row design share, dense or sparse."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkage.arrays import (
    AnyMatrix,
    Index,
    Mask,
    Matrix,
    Vector,
    column_squares,
    ratio,
    read_only,
    spans,
    thin_product,
)
from shrinkage.design import sweeps
from shrinkage.design.centring import shifted, sparse_binary, typical_row, with_data
from shrinkage.runtime.once import once
from shrinkage.runtime.threads import parallel_map

CACHED_NUMBERS = 2**16
SINGLE_EPSILON = float(np.finfo(np.float32).eps)


class Store(ABC):
    """X less a shift in each column, chosen so that the rest of the centring can be implicit."""

    X: AnyMatrix
    shift: Vector

    @abstractmethod
    def sums(self, weights: Vector) -> tuple[Vector, Vector, Vector]:
        """For each column of X: an anchor a, Σw(x − a) and Σw(x − a)²."""

    @abstractmethod
    def binary(self) -> Mask: ...

    @abstractmethod
    def columns(self, terms: Index | slice) -> AnyMatrix:
        """Some columns of X, which the caller must not change."""

    @abstractmethod
    def rough_products(self, residuals: Matrix) -> tuple[Vector, Vector]:
        """For each column x, in float32: a sure bound on the largest |xᵀr|, and the last xᵀr."""

    def expect_columns(self) -> None:
        """Get ready for many calls of `columns`, while all the threads are free to help."""
        return


class DenseStore(Store):
    def __init__(self, X: Matrix, shift: Vector | None = None) -> None:
        self.X: Matrix = X
        self.shift = np.zeros(X.shape[1]) if shift is None else shift

    @classmethod
    def of(cls, X: Matrix, rows: Index, may_shift: bool) -> "DenseStore":
        """X itself where it will do, and otherwise a copy."""
        some = np.sort(X[rows[np.linspace(0, len(rows) - 1, 15).astype(int)]], axis=0)
        low, middle, high = some[[2, 7, 12]].astype(np.float64) * may_shift
        usable = X.dtype == np.float64 and len(rows) == len(X) and X.flags.forc
        if usable and np.all(np.abs(middle) <= 32 * (high - low)):
            return cls(X)
        copy = np.empty((len(rows), X.shape[1]), order="F")
        for span in spans(X.shape[1], len(rows), CACHED_NUMBERS):
            copy[:, span] = X[rows, span] - middle[span]
        return cls(copy, middle)

    def sums(self, weights: Vector) -> tuple[Vector, Vector, Vector]:
        anchor = typical_row(self.X, np.flatnonzero(weights))
        first, second = np.zeros((2, len(anchor)))
        if self.X.flags.c_contiguous and "_by_column" not in vars(self):
            sweeps.sums_by_row(read_only(self.X), weights, anchor, first, second)
        else:
            sweeps.sums_by_column(read_only(self._by_column), weights, anchor, first, second)
        return anchor, first, second

    def binary(self) -> Mask:
        def among(X: Matrix, shift: Vector) -> Mask:
            found: Mask = np.all((X == -shift) | (X == 1 - shift), axis=0)
            return found

        binary = among(self.X[:4], self.shift)
        hopeful = np.flatnonzero(binary)
        for span in spans(len(hopeful), len(self.X)):
            binary[hopeful[span]] = among(self.X[:, hopeful[span]], self.shift[hopeful[span]])
        return binary

    def columns(self, terms: Index | slice) -> Matrix:
        return self.X[:, terms] if isinstance(terms, slice) else self._by_column[terms].T

    def rough_products(self, residuals: Matrix) -> tuple[Vector, Vector]:
        unit_columns, norms = self._single
        single, size = _in_single_precision(residuals)
        products = np.ascontiguousarray(thin_product(unit_columns, single).T)
        error = (len(residuals) + 2) * SINGLE_EPSILON
        return (np.abs(products).max(axis=0) + error) * (size * norms), products[-1] * (
            size * norms
        )

    def expect_columns(self) -> None:
        self._single  # noqa: B018

    @once
    def _by_column(self) -> Matrix:
        if self.X.flags.f_contiguous:
            return self.X.T
        columns = np.empty(self.X.shape[::-1])
        self._in_parallel(
            lambda run: sweeps.transpose(read_only(self.X), run.start, run.stop, columns)
        )
        return columns

    @once
    def _single(self) -> tuple[Matrix, Vector]:
        """Columns of unit norm, which cannot overflow, and their norms."""
        columns = self._by_column
        single, norms = np.empty(columns.shape, np.float32), np.empty(len(columns))

        def convert(run: slice) -> None:
            norms[run] = np.sqrt(column_squares(columns[run].T))
            np.multiply(
                columns[run], ratio(1.0, norms[run])[:, None], out=single[run], casting="same_kind"
            )

        self._in_parallel(convert)
        return single, norms

    def _in_parallel(self, job: Callable[[slice], None]) -> None:
        runs = list(spans(self.X.shape[1], len(self.X), 4 * CACHED_NUMBERS))
        parallel_map(
            lambda half: list(map(job, half)),
            [runs[: len(runs) // 2], runs[len(runs) // 2 :]],
            self.X.size,
        )


class SparseStore(Store):
    def __init__(self, X: Any, weights: Vector, may_shift: bool) -> None:
        self._binary, X = sparse_binary(X), X.tocsc()
        self.X, self.shift = shifted(X, weights) if may_shift else (X, np.zeros(X.shape[1]))

    def sums(self, weights: Vector) -> tuple[Vector, Vector, Vector]:
        X = self.X
        anchor, first = np.zeros(X.shape[1]), weights @ X
        second = weights @ with_data(X, X.data**2)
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

    def rough_products(self, residuals: Matrix) -> tuple[Vector, Vector]:
        values, norms = self._single
        single, size = _in_single_precision(residuals)
        lanes = np.zeros(
            (len(single), -(-single.shape[1] // sweeps.LANES) * sweeps.LANES), np.float32
        )
        lanes[:, : single.shape[1]] = single
        largest, last = np.empty((2, len(norms)))
        starts, rows = self.X.indptr, self.X.indices
        unsigned = rows.view(rows.dtype.str.replace("i", "u"))  # spares a test for negative indices
        sweeps.sparse_products(
            starts, unsigned, values, lanes, lanes[0].copy(), largest, last, single.shape[1]
        )
        error = (np.diff(starts) + 2) * SINGLE_EPSILON
        return (largest + error) * (size * norms), last * (size * norms)

    @once
    def _single(self) -> tuple[Vector, Vector]:
        """The entries of columns of unit norm, and their norms."""
        X = self.X
        norms = np.sqrt(np.ones(X.shape[0]) @ with_data(X, X.data**2))
        values = np.repeat(ratio(1.0, norms), np.diff(X.indptr))
        return np.multiply(values, X.data, out=values).astype(np.float32), norms


def _in_single_precision(residuals: Matrix) -> tuple[Matrix, float]:
    """Scaled so that none has a norm above 1, and that scale."""
    size = float(np.sqrt(column_squares(residuals).max())) or 1.0
    return (residuals / size).astype(np.float32), size
