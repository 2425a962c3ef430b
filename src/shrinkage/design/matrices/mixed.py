"""A sparse matrix whose crowded columns are held dense, since BLAS is several times as quick."""

from dataclasses import dataclass, replace
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np

from shrinkage.arrays import CACHED_NUMBERS, Index, Matrix, Vector, read_only, spans
from shrinkage.design.matrices.store_loops import add_row_products
from shrinkage.runtime.once import once

CROWDED = 0.2  # the share of a column's cells


@dataclass(frozen=True, eq=False)
class Mixed:
    crowded: Index
    dense: Matrix  # those columns
    sparse: Any  # by rows, and of the whole width, with nothing in those columns

    @classmethod
    def of(cls, X: Any) -> Self | None:
        """Of a matrix stored by columns. None where too few of its entries would gain."""
        counts = np.diff(X.indptr)
        chosen = counts > CROWDED * X.shape[0]
        if 2 * counts[chosen].sum() <= X.nnz:
            return None
        others, starts = np.repeat(~chosen, counts), np.append(0, np.cumsum(counts * ~chosen))
        sparse = type(X)((X.data[others], X.indices[others], starts), X.shape)
        return cls(np.flatnonzero(chosen), X[:, chosen].toarray("C"), sparse.tocsr())

    def __getitem__(self, rows: Index | slice) -> Self:
        return replace(self, dense=self.dense[rows], sparse=self.sparse[rows])

    def __matmul__(self, B: Matrix) -> Matrix:
        product: Matrix = self.sparse @ B
        product += self.dense @ B[self.crowded]
        return product

    def columns(self, terms: Index, scales: Vector) -> Self:
        """X[:, terms]·diag(scales)."""
        crowded = np.isin(terms, self.crowded).nonzero()[0]
        dense = self.dense.take(self.crowded.searchsorted(terms[crowded]), axis=1)
        return type(self)(
            crowded, dense * scales[crowded], scaled_columns(self.sparse, terms, scales)
        )

    def times_of(self, terms: Index, B: Matrix) -> Matrix:
        """X[:, terms]·B."""
        padded = np.zeros((self.sparse.shape[1], B.shape[1]))
        padded[terms] = B
        return self @ padded

    def back(self, R: Matrix) -> Matrix:
        """XᵀR."""
        product: Matrix = self._transposed @ R
        product[self.crowded] = (R.T @ self.dense).T
        return product

    def gram(self, weights: Vector, removed: Matrix) -> Matrix:
        """XᵀWX − XᵀRRᵀX, read-only. Scalings of one training set share it while any holds it."""
        key = weights.tobytes(), removed.tobytes()
        if (gram := self._grams.get(key)) is not None:
            return gram
        X, gram = self.sparse, np.zeros((self.sparse.shape[1],) * 2)
        add_row_products(X.indptr, X.indices, X.data, weights, gram)
        border, along = self.back(weights[:, None] * self.dense), self.back(removed)
        gram[:, self.crowded], gram[self.crowded] = border, border.T
        for run in spans(len(gram), len(gram), CACHED_NUMBERS):
            gram[run] -= np.dot(along[run], along.T)
        return self._grams.setdefault(key, read_only(gram))

    @once
    def _grams(self) -> WeakValueDictionary[tuple[bytes, bytes], Matrix]:
        return WeakValueDictionary()

    @once
    def _transposed(self) -> Any:
        return self.sparse.T.tocsr()


def scaled_columns(X: Any, terms: Index, scales: Vector) -> Any:
    chosen = X[:, terms].tocsr()
    chosen.data *= scales[chosen.indices]
    return chosen
