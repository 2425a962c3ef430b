"""A block of rows, centred and weighted, for each kind of matrix.

A constant column is found by its spread about one of its own values. That is as exact as its
minimum and maximum, and saves two reductions in the hottest loop.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from shrinkage.arrays import BLOCK_NUMBERS, AnyMatrix, Index, Mask, Vector, read_only, spans
from shrinkage.design.summaries import gathering
from shrinkage.design.summaries.margins import Margins
from shrinkage.runtime.devices import Device
from shrinkage.runtime.threads import parallel_map
from shrinkage.table.cells.matrices import dense_rows


class Centred(NamedTuple):
    """√w·(x − mean) for some rows, where the mean is `anchor + offset`."""

    values: AnyMatrix
    anchor: Vector
    offset: Vector
    binary: Mask

    def margins(self, weights: Vector, squares: Vector) -> Margins:
        size = len(weights), float(weights.sum()), len(squares)
        return Margins(*size, self.anchor, self.offset, squares, self.binary)


def centred(X: AnyMatrix, rows: Index, weights: Vector) -> Centred:
    """On the host, wherever X lies."""
    return next(centred_runs(X, rows, weights, len(rows)))


def centred_runs(X: AnyMatrix, rows: Index, weights: Vector, step: int) -> Iterator[Centred]:
    """Runs of `step` rows, with one anchor. Each overwrites the last, so they stay in cache."""
    width, roots, anchor = X.shape[1], np.sqrt(weights), typical_row(X, rows)
    buffer = np.empty((min(step, len(rows)), width))
    ready = isinstance(X, np.ndarray) and X.dtype == np.float64 and X.flags.c_contiguous
    for run in spans(len(rows), 1, step):
        source, chosen = X, np.ascontiguousarray(rows[run])
        if not ready:
            source, chosen = np.ascontiguousarray(dense_rows(X, chosen)), np.arange(len(chosen))
        values, offset, strays = buffer[: len(chosen)], np.zeros(width), np.zeros(width)
        gathering.by_row(read_only(source), chosen, roots[run], anchor, values, offset, strays)
        yield Centred(values, anchor, offset, strays == 0)


def centred_on_device(block: AnyMatrix, weights: AnyMatrix) -> Centred:
    """The block is overwritten."""
    anchor, binary = typical_row(block, np.arange(len(block))), dense_binary(block)
    block -= anchor
    offset = (weights / weights.sum()) @ block
    block -= offset
    if np.any(weights != 1):
        block *= np.sqrt(weights)[:, None]
    return Centred(block, anchor, np.asarray(offset), binary)


def dense_binary(X: AnyMatrix, shift: Vector | None = None) -> Mask:
    """Which columns held only 0s and 1s before the shift was taken from them."""
    zero = np.zeros(X.shape[1]) if shift is None else -shift

    def among(X: AnyMatrix, zero: Vector) -> Mask:
        return np.asarray(np.all((X == zero) | (X == 1 + zero), axis=0))

    binary = among(X[:4], zero)
    hopeful = np.flatnonzero(binary)
    for span in spans(len(hopeful), len(X), Device.of(X).block(BLOCK_NUMBERS)):
        binary[hopeful[span]] = among(X[:, hopeful[span]], zero[hopeful[span]])
    return binary


def centred_together(
    columns: Sequence[Vector], blocks: Sequence[Index], weights: Vector
) -> list[Centred]:
    """`centred` for each block of rows. Their rows interleave, so each column is fetched once."""
    rows, edges = np.concatenate(blocks).astype(np.uint64), np.cumsum([0, *map(len, blocks)])
    roots = np.sqrt(weights[rows])
    out, found = np.empty((len(columns), len(rows))), np.empty((len(columns), len(blocks), 3))

    def centre(terms: slice) -> None:
        for j in range(terms.start, terms.stop):
            gathering.by_column(read_only(columns[j]), rows, edges, roots, out[j], found[j])

    parallel_map(centre, list(spans(len(columns), len(rows), 2**19)), out.size)
    anchors, offsets, binary = found.T.copy()
    return [
        Centred(out[:, edges[i] : edges[i + 1]].T, anchors[i], offsets[i], binary[i] > 0)
        for i in range(len(blocks))
    ]


def typical_row(X: AnyMatrix, rows: Index) -> Vector:
    """The median of three rows: values from the data, which one outlier cannot move."""
    three = dense_rows(X, rows.take((0, len(rows) // 2, -1)))
    first, middle, last = three[0], three[1], three[2]
    low, high = np.minimum(first, middle), np.maximum(first, middle)
    median: Vector = np.maximum(low, np.minimum(high, last))
    return median


def shifted(X: Any, weights: Vector) -> tuple[Any, Vector]:
    """A sparse matrix less an anchor in each column that is mostly non-zero, and the anchors.

    The other columns have means below their spread, so centring them later cancels nothing.
    """
    anchor = np.zeros(X.shape[1])
    full = np.flatnonzero(weights @ with_data(X, np.ones(X.nnz)) > weights.sum() / 2)
    if not len(full):
        return X, anchor
    anchor[full] = typical_row(X, np.arange(X.shape[0]))[full]
    return (X - repeated(anchor, X.shape[0])).asformat(X.format), anchor


def repeated(row: Vector, count: int) -> Any:
    """So many copies of a row that is mostly 0, in CSR."""
    places = np.flatnonzero(row).astype(np.int32)
    starts = len(places) * np.arange(count + 1)
    starts = starts.astype(np.int32) if starts[-1] < 2**31 else starts
    parts = np.tile(row[places], count), np.tile(places, count), starts
    return scipy.sparse.csr_array(parts, (count, len(row)))


def with_data(X: Any, data: Vector) -> Any:
    """A sparse matrix with X's pattern, which it shares, and these entries."""
    other = copy(X)  # a new one would check the pattern again
    other.data = data
    return other


def sparse_binary(X: Any) -> Mask:
    binary: Mask = np.ones(X.shape[0]) @ with_data(X, np.abs(X.data * (X.data - 1))) == 0
    return binary
