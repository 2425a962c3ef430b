"""Sure bounds on every column's products with a few residuals, from a coarse copy of X.

The lasso needs these at each step, and reading X is what they cost. So a dense column is kept in
one byte an entry, and a sparse one in float32, each with a bound on what the rounding lost.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from shrinkage.arrays import (
    Array,
    Index,
    Matrix,
    Vector,
    aligned_zeros,
    column_squares,
    ratio,
    read_only,
    spans,
)
from shrinkage.design.matrices import screening_loops as loops
from shrinkage.design.matrices.screening_loops import (
    LANES,
    SINGLE_EPSILON,
    TILE_COLUMNS,
    TILE_RESIDUALS,
)
from shrinkage.design.summaries.centring import with_data
from shrinkage.runtime.threads import parallel_map

DENSE_SHARE, SPARSE_SHARE = 2**21, 2**18  # the entries that a thread takes at once


class Screen(Protocol):
    def products(self, residuals: Matrix) -> tuple[Vector, Vector]:
        """For each column x: a bound on the largest |xᵀr|, and roughly the last xᵀr."""


@dataclass(frozen=True, eq=False)
class DenseScreen:
    """Each column is middle + step·code, and a remainder whose norm is at most `lost`."""

    codes: Array  # (panels, rows, TILE_COLUMNS), in int8
    middle: Vector
    step: Vector
    lost: Vector

    @classmethod
    def of(cls, columns: Matrix) -> Self:
        width, rows = columns.shape
        codes = np.zeros((-(-width // TILE_COLUMNS), rows, TILE_COLUMNS), np.int8)
        found, columns = np.empty((3, width)), read_only(columns)
        runs = list(spans(width, 1, 64 * TILE_COLUMNS))
        parallel_map(
            lambda run: loops.encode(columns, run.start, run.stop, codes, found), runs, codes.size
        )
        return cls(codes, *found)

    def products(self, residuals: Matrix) -> tuple[Vector, Vector]:
        width, size, sums = len(self.step), _size(residuals), residuals.sum(axis=0)
        largest, last = np.zeros((2, len(self.codes) * TILE_COLUMNS), np.float32)
        groups = list(_in_groups(residuals / size, TILE_RESIDUALS))

        def screen(panels: slice) -> None:
            tile = np.empty((TILE_RESIDUALS, TILE_COLUMNS), np.float32)
            own = slice(panels.start * TILE_COLUMNS, panels.stop * TILE_COLUMNS)
            for single in groups:
                loops.dense(self.codes[panels], single, tile, largest[own], last[own])

        runs = list(spans(len(self.codes), self.codes[0].size, DENSE_SHARE))
        parallel_map(screen, runs, self.codes.size)
        bound = size * (self.step * largest[:width] + self.lost)
        bound += np.abs(self.middle) * np.abs(sums).max()
        return bound, size * self.step * last[:width] + self.middle * sums[-1]


@dataclass(frozen=True, eq=False)
class SparseScreen:
    """A CSC matrix with columns of unit norm, which cannot overflow."""

    starts: Index
    rows: Index
    values: Array
    norms: Vector

    @classmethod
    def of(cls, X: Any) -> Self:
        norms = np.sqrt(np.ones(X.shape[0]) @ with_data(X, X.data**2))
        values = np.repeat(ratio(1.0, norms), np.diff(X.indptr))
        values *= X.data
        rows = np.ascontiguousarray(X.indices, np.int32)
        return cls(X.indptr.astype(np.int64), rows, values.astype(np.float32), norms)

    def products(self, residuals: Matrix) -> tuple[Vector, Vector]:
        size, (largest, last) = _size(residuals), np.zeros((2, len(self.norms)), np.float32)
        groups = list(_in_groups(residuals / size, LANES))

        def screen(own: slice) -> None:
            starts, total = self.starts[own.start : own.stop + 1], np.empty(LANES, np.float32)
            for single in groups:
                loops.sparse(starts, self.rows, self.values, single, total, largest[own], last[own])

        runs = list(spans(len(largest), len(self.values) // len(largest), SPARSE_SHARE))
        parallel_map(screen, runs, 4 * len(self.values))
        error = (np.diff(self.starts) + 2) * SINGLE_EPSILON
        return (largest + error) * (size * self.norms), last * (size * self.norms)


def _size(residuals: Matrix) -> float:
    return float(np.sqrt(column_squares(residuals).max())) or 1.0


def _in_groups(residuals: Matrix, count: int) -> Iterator[Array]:
    """In float32, and `count` at a time. Zeros fill a group from the left, so the last is last."""
    for run in spans(residuals.shape[1], 1, count):
        group = aligned_zeros((len(residuals), count), np.float32)
        group[:, run.start - run.stop :] = residuals[:, run]
        yield group
