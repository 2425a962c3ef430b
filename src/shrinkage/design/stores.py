"""The matrix that all the training sets of a row design share, dense or sparse."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from shrinkage.arrays import AnyMatrix, Index, Mask, Matrix, Vector, column_squares, spans
from shrinkage.design.centring import shifted, sparse_binary, typical_row, with_data
from shrinkage.runtime.threads import Once, parallel_map

CACHED_NUMBERS = 2**16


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

    def rough_product(self, residuals: Matrix) -> tuple[Matrix, Any]:
        """XᵀR, and a bound on the error in each of its rows."""
        return self.X.T @ residuals, 0.0


class DenseStore(Store):
    def __init__(self, X: Matrix, shift: Vector | None = None) -> None:
        self.X = X
        self.shift = np.zeros(X.shape[1]) if shift is None else shift
        self._by_column = Once(self._transposed)
        self._single = Once(self._in_single_precision)

    @classmethod
    def of(cls, X: Matrix, rows: Index) -> "DenseStore":
        """X itself where it will do, and otherwise a shifted copy."""
        some = np.sort(X[rows[np.linspace(0, len(rows) - 1, 15).astype(int)]], axis=0)
        low, middle, high = some[[2, 7, 12]].astype(np.float64)
        usable = X.dtype == np.float64 and len(rows) == len(X) and X.flags.forc
        if usable and np.all(np.abs(middle) <= 32 * (high - low)):
            return cls(X)
        copy = np.empty((len(rows), X.shape[1]), order="F")
        for span in spans(X.shape[1], len(rows), CACHED_NUMBERS):
            copy[:, span] = X[rows, span] - middle[span]
        return cls(copy, middle)

    def sums(self, weights: Vector) -> tuple[Vector, Vector, Vector]:
        anchor = typical_row(self.X, np.flatnonzero(weights))
        first, second = np.empty((2, len(anchor)))
        for span in spans(len(anchor), len(weights), CACHED_NUMBERS):
            block = self.X[:, span] - anchor[span]
            first[span] = weights @ block
            second[span] = weights @ np.square(block, out=block)
        return anchor, first, second

    def binary(self) -> Mask:
        def among(X: Matrix, shift: Vector) -> Mask:
            return np.all((X == -shift) | (X == 1 - shift), axis=0)

        binary = among(self.X[:4], self.shift)
        hopeful = np.flatnonzero(binary)
        for span in spans(len(hopeful), len(self.X)):
            binary[hopeful[span]] = among(self.X[:, hopeful[span]], self.shift[hopeful[span]])
        return binary

    def columns(self, terms: Index | slice) -> Matrix:
        return self.X[:, terms] if isinstance(terms, slice) else self._by_column()[terms].T

    def rough_product(self, residuals: Matrix) -> tuple[Matrix, Any]:
        if self.X.size <= 16 * CACHED_NUMBERS:
            return super().rough_product(residuals)
        unit_columns, norms = self._single()
        size = np.sqrt(column_squares(residuals).max()) or 1.0
        product = unit_columns @ (residuals / size).astype(np.float32)
        bound = (len(residuals) + 2) * float(np.finfo(np.float32).eps)
        return product * (size * norms[:, None]), bound * size * norms

    def _transposed(self) -> Matrix:
        if self.X.flags.f_contiguous:
            return self.X.T
        copy = np.empty(self.X.shape[::-1])

        def fill(span: slice) -> None:
            copy[span] = self.X[:, span].T

        parallel_map(fill, list(spans(len(copy), len(self.X), CACHED_NUMBERS)), self.X.size)
        return copy

    def _in_single_precision(self) -> tuple[Matrix, Vector]:
        columns = self._by_column()
        norms = np.sqrt(column_squares(columns.T))
        single = np.empty(columns.shape, np.float32)
        np.divide(columns, np.where(norms, norms, 1)[:, None], out=single, casting="same_kind")
        return single, norms


class SparseStore(Store):
    def __init__(self, X: Any, weights: Vector) -> None:
        self._binary = sparse_binary(X)
        self.X, self.shift = shifted(X.tocsc(), weights)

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
