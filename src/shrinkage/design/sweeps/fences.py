"""Tukey's fences for each input, by which a held-out row is known to lie far from all the rest.

A fit that never saw such a row extrapolates to it. Its loss, which grows as e^η under a log link,
would then favour the emptiest model, whatever the other rows say.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from shrinkage.arrays import (
    CACHED_NUMBERS,
    AnyMatrix,
    Index,
    Mask,
    Matrix,
    Vector,
    is_sparse,
    spans,
)
from shrinkage.runtime.devices import is_on_device
from shrinkage.runtime.threads import parallel_map
from shrinkage.table.encoding.batch import Batch

LEAST_ROWS, MOST_ROWS = 20, 2000
TRIMMED = 2  # values at each end. With more that are far, a training set holds some of them.
REACH = 2  # units of η: the tail of a skewed column seldom shifts it by more


@dataclass(frozen=True, eq=False)
class Fences:
    """A value is far if it lies beyond a column's trimmed range by more than that range."""

    low: Vector  # the ends of each range; infinite for a column that has no fences
    high: Vector
    reach: float  # the most that its far values may move a row's η

    @classmethod
    def of(cls, ends: Matrix, binary: Mask, sampled: int, unit: float) -> Self | None:
        """From `ends_of` a sample of so many rows. None where no row can be far."""
        least, low, high, most = ends
        fenced = (high > low) & ~binary & (sampled >= LEAST_ROWS)
        if sampled < MOST_ROWS:  # these are all the rows
            fenced &= _is_far(least, low, high) | _is_far(most, low, high)
        low, high = np.where(fenced, low, -np.inf), np.where(fenced, high, np.inf)
        return cls(low, high, REACH * unit) if fenced.any() else None

    def among(self, terms: Index) -> Self:
        return replace(self, low=self.low[terms], high=self.high[terms])

    def moved_in(
        self, batch: Batch, terms: Index, inputs: AnyMatrix | None = None
    ) -> tuple[Index, Batch] | None:
        """The places of the far rows, and those rows with each far value at the end of its range.

        These fences are those of `terms`, which are also all the columns of the new rows.
        A caller that has their sparse `inputs` saves choosing them again.
        """
        if not len(fenced := np.flatnonzero(np.isfinite(self.low))) or not len(batch):
            return None
        if is_sparse(batch.X) and not _is_far(np.zeros(1), self.low, self.high).any():
            X = batch.inputs(terms) if inputs is None else inputs
            places, inside = self._among_entries(X.tocsr())
        else:
            places, inside = self._among_cells(batch, terms, fenced)
        if not len(places):
            return None
        some, numbers = batch[places], np.arange(len(places))
        arrays = inside, some.responses, some.row_weights
        return places, Batch(*arrays, (), numbers, some.position, offset=some.offsets)

    def _among_entries(self, X: Any) -> tuple[Index, AnyMatrix]:
        """Of a matrix in CSR, none of whose zeros is far."""

        def far_in(X: Any) -> Index:
            low, high = self.low.take(X.indices), self.high.take(X.indices)
            return np.flatnonzero(_is_far(X.data, low, high))

        places = np.unique(X.indptr.searchsorted(far_in(X), "right") - 1)
        far = far_in(X := X[places])
        X.data[far] = X.data[far].clip(self.low[X.indices[far]], self.high[X.indices[far]])
        return places, X

    def _among_cells(self, batch: Batch, terms: Index, fenced: Index) -> tuple[Index, Matrix]:
        X, low, high = _columns(batch, terms[fenced]), self.low[fenced], self.high[fenced]
        least, most = (np.ravel(_dense(end)) for end in (X.min(axis=0), X.max(axis=0)))
        if not len(crossed := np.flatnonzero(_is_far(least, low, high) | _is_far(most, low, high))):
            return crossed, np.empty((0, len(terms)))
        values, low, high = _dense(X[:, crossed]), low[crossed], high[crossed]
        rows, columns = np.nonzero(_is_far(values, low, high))
        moved = values[rows, columns].clip(low[columns], high[columns])
        places, rows = np.unique(rows, return_inverse=True)
        inside = _dense(batch[places].inputs(terms))
        inside[rows, fenced[crossed][columns]] = moved
        return places, inside


def ends_of(sample: Batch, binary: Mask) -> Matrix:
    """Of each term's first rows: the least, the ends of the trimmed range, and the largest."""
    ends, terms = np.outer([0.0, 0, 1, 1], np.ones(len(binary))), np.flatnonzero(~binary)
    if len(terms) and len(sample) > TRIMMED:
        ends[:, terms] = _order_statistics(_columns(sample[:MOST_ROWS], terms))
    return ends


def _is_far(values: Matrix, low: Vector, high: Vector) -> Mask:
    far: Mask = (values < 2 * low - high) | (values > 2 * high - low)
    return far


def _columns(batch: Batch, terms: Index) -> AnyMatrix:
    """Where they lie: only a few numbers of each need be fetched from a device."""
    return batch.device_inputs(terms) if is_on_device(batch.X) else batch.inputs(terms)


def _dense(X: AnyMatrix) -> Matrix:
    return np.asarray(X.toarray() if is_sparse(X) else X, np.float64)


def _largest(X: AnyMatrix) -> Matrix:
    """Of each column, before and after trimming. A device has no sort."""
    most = high = X.max(axis=0)
    for _ in range(TRIMMED):
        above = X >= high
        enough = above.astype(np.float64).sum(axis=0) > TRIMMED
        high = np.where(enough, high, np.where(above, -np.inf, X).max(axis=0))
    return np.array([np.asarray(most), np.asarray(high)])


def _order_statistics(X: AnyMatrix) -> Matrix:
    """Of each column: the least, the ends of the trimmed range, and the largest."""
    ranks = np.array([0, TRIMMED, -1 - TRIMMED, -1])
    if isinstance(X, np.ndarray):
        runs = list(spans(X.shape[1], len(X), CACHED_NUMBERS))
        found = parallel_map(lambda run: np.sort(X.T[run].copy())[:, ranks], runs, X.size)
        return np.vstack(found).T.astype(np.float64)
    if not is_sparse(X):
        (most, high), (least, low) = _largest(X), -_largest(-X)
        return np.array([least, low, high, most])
    entries, columns = X.tocoo(), np.arange(X.shape[1])
    stored = np.bincount(entries.col, minlength=len(columns))
    zeros = np.minimum(X.shape[0] - stored, 1 + TRIMMED)  # more would change no rank that is asked
    values = np.append(entries.data, np.zeros(zeros.sum()))
    order, sizes = values.argsort(), stored + zeros
    # One key for the column and the rank within it sorts ten times as fast as two.
    keys = np.append(entries.col, columns.repeat(zeros))[order] * len(order) + np.arange(len(order))
    keys.sort()
    wanted = keys[sizes.cumsum() - sizes + ranks[:, None] % sizes]
    return np.asarray(values[order[wanted % len(order)]])
