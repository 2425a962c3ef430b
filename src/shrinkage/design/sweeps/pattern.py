"""The Hessians of sparse rows in many lanes, formed together on the entries that any can have."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from shrinkage.arrays import AnyMatrix, Array, Index, Matrix, aligned_zeros, read_only, spans
from shrinkage.design.sweeps.columns import EACH_LANE, packed
from shrinkage.runtime.jit import kernel
from shrinkage.runtime.simd import LANES, entry, get, put


@dataclass(frozen=True, eq=False)
class Pattern:
    """A symmetric matrix's entries, column by column."""

    starts: Index
    places: Index
    slots: Index  # (size, size): where each entry and its mirror image are summed
    mirrors: Index  # the slot of each entry
    diagonal: Index  # the entries that lie on it

    @classmethod
    def of(cls, blocks: Sequence[AnyMatrix]) -> Self:
        """Of ZᵀZ, from blocks of Z's rows."""
        size = blocks[0].shape[1]
        slots = np.zeros((size, size), np.int32)
        np.fill_diagonal(slots, 1)
        for Z in blocks:
            _mark(*_by_rows(Z)[:2], slots)
        columns, places = np.divmod(np.flatnonzero(slots), size)
        upper = columns[places >= columns], places[places >= columns]
        slots[upper] = slots[upper[::-1]] = np.arange(len(upper[0]))
        starts, diagonal = (
            np.searchsorted(columns, np.arange(size + 1)),
            np.flatnonzero(columns == places),
        )
        return cls(starts, places.astype(np.int32), slots, slots[columns, places], diagonal)

    def grams(self, Z: AnyMatrix, weights: Matrix) -> Matrix:
        """(lanes, slots): Zᵀ·diag(weights)·Z. Sums in float32 would bend flat directions."""
        parts, found = _by_rows(Z), []
        for run in spans(weights.shape[1], 1, LANES):
            sums = aligned_zeros((self.mirrors.max() + 1, LANES), np.float64)
            _add_rows(*parts, packed(weights, run.start + EACH_LANE), self.slots, sums)
            found.append(sums[:, : run.stop - run.start].T.astype(np.float32, order="C"))
        return np.vstack(found)


def _by_rows(Z: AnyMatrix) -> tuple[Index, Index, Array]:
    Z = Z.tocsr()
    places = read_only(Z.indices.astype(np.int32, copy=False))
    return Z.indptr.astype(np.int64), places, Z.data.astype(np.float32, copy=False)


@kernel
def _mark(starts: Index, places: Index, slots: Index) -> None:
    for i in range(len(starts) - 1):
        for a in range(starts[i], starts[i + 1]):
            row = slots[entry(places, a)]
            for b in range(starts[i], starts[i + 1]):
                row[np.uint32(entry(places, b))] = 1


@kernel
def _add_rows(
    starts: Index, places: Index, values: Array, weights: Matrix, slots: Index, sums: Matrix
) -> None:
    for i in range(len(weights)):
        last = entry(starts, i + 1)
        for a in range(entry(starts, i), last):
            amount, row = get(weights, i) * entry(values, a), entry(places, a) * len(slots)
            for b in range(a, last):
                slot = entry(slots, row + entry(places, b))
                put(sums, slot, get(sums, slot) + amount * entry(values, b))
