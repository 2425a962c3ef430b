"""A seeded sample of the rows, the same however they arrive, for intervals and plots."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np

from shrinkage.arrays import Index, Vector, column_squares, is_sparse, ratio, read_only
from shrinkage.hashing import uniform
from shrinkage.runtime.once import once
from shrinkage.table.cells.columnar import Columnar
from shrinkage.table.cells.matrices import dense_rows
from shrinkage.table.encoding.batch import Batch

LEAST_ROWS, MOST_ROWS = 500, 10_000
PROBED, SPANNED = 50, 0.05  # so many columns, and the middle eigenvalue of their correlations
MOST_ERRORS = 2 * 10**6  # so that thousands of responses get fewer rows each


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows whose positions hash lowest, in the order of their hashes."""

    batch: Batch
    cells: Index
    keys: Vector

    @classmethod
    def drawn(cls, batch: Batch, cells: Index, seed: int, copy: bool = False) -> Self:
        if len(batch) <= LEAST_ROWS:
            lowest, keys = _of_few(batch.position.astype(np.int64).tobytes(), seed, _size(batch))
        else:
            lowest, keys = _lowest_keys(batch.position, seed, _size(batch))
        sample = cls(batch[lowest], cells[lowest], keys)
        # Rows that lie in many columns, or have yet to be made, are dear to fetch again.
        return cls._copy_of([sample]) if copy or isinstance(batch.X, Columnar) else sample

    @once
    def is_spanned(self) -> bool:
        """Whether a few of the columns all but span the others, as those of a spectrum do."""
        rows, width = self.batch[:1000], self.batch.X.shape[1]
        is_full = not is_sparse(rows.X) or 2 * rows.X.nnz > rows.X.shape[0] * width
        if not is_full or (count := min(PROBED, width, len(rows) // 2)) < 10:
            return False
        X = dense_rows(rows.inputs(np.linspace(0, width - 1, count).astype(int)), slice(None))
        X = X[:, np.ptp(X, axis=0) > 0]
        X -= X.mean(axis=0)
        X *= ratio(1.0, np.sqrt(column_squares(X)))
        return bool(X.size and np.linalg.eigvalsh(X.T @ X)[X.shape[1] // 2] < SPANNED)

    def __add__(self, other: Self) -> Self:
        if not len(other.keys):
            return self
        keys = np.sort(np.concatenate([self.keys, other.keys]))[: _size(self.batch)]
        kept = [each._chosen(np.flatnonzero(each.keys <= keys[-1])) for each in (self, other)]
        return self._copy_of(kept)._lowest()

    def _lowest(self) -> Self:
        return self._chosen(np.argsort(self.keys, kind="stable")[: _size(self.batch)])

    def _chosen(self, rows: Index) -> Self:
        return type(self)(self.batch[rows], self.cells[rows], self.keys[rows])

    @classmethod
    def _copy_of(cls, samples: list[Self]) -> Self:
        """The rows alone, so that the batches that they came from can be freed."""
        batches = [sample.batch for sample in samples]
        inputs = [batch.inputs() for batch in batches]
        if is_sparse(inputs[0]):
            from scipy.sparse import vstack

            X = vstack(inputs, format="csr")
        else:
            X = np.concatenate(inputs)
        offsets: list[Any] = [batch.offsets for batch in batches]
        raw = [batch.raw[batch.rows] for batch in batches if batch.raw is not None]
        batch = Batch(
            X,
            np.concatenate([batch.responses for batch in batches]),
            np.concatenate([batch.row_weights for batch in batches]),
            batches[0].terms,
            np.arange(X.shape[0]),
            np.concatenate([batch.position for batch in batches]),
            offset=None if batches[0].offset is None else np.concatenate(offsets),
            raw=np.concatenate(raw) if raw else None,
        )
        cells = np.concatenate([sample.cells for sample in samples])
        return cls(batch, cells, np.concatenate([sample.keys for sample in samples]))


def _lowest_keys(positions: Index, seed: int, size: int) -> tuple[Index, Vector]:
    keys = uniform(positions, seed + 1)
    # A row after i others needs a key under about size/i, so late batches offer few rows.
    hopeful = np.flatnonzero(keys * positions < 1.25 * size)
    lowest = hopeful[keys[hopeful].argsort(kind="stable")[:size]]
    return lowest, read_only(keys[lowest])


@lru_cache(maxsize=8)
def _of_few(positions: bytes, seed: int, size: int) -> tuple[Index, Vector]:
    """Small fits in a loop draw the same rows each time."""
    return _lowest_keys(np.frombuffer(positions, np.int64), seed, size)


def _size(batch: Batch) -> int:
    return min(max(int(MOST_ERRORS // batch.Y.shape[1]), LEAST_ROWS), MOST_ROWS)
