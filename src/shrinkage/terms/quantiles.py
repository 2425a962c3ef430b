"""The spread of a column's values, in bounded memory and the same however its rows arrive."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from shrinkage.arrays import Index, Vector

MOST_VALUES = 2**16
ALL_BUT_SIGN = 2**63 - 1


@dataclass(frozen=True, eq=False)
class Histogram:
    """Each different value and its count. Of too many, those that share leading bits are one.

    No more bits are dropped than must be, so merging in any order gives the same bins.
    """

    firsts: Index  # the least value in each bin, as a whole number that sorts as it does
    counts: Index
    dropped_bits: int
    greatest: float

    @classmethod
    def of(cls, values: Vector) -> Self:
        """Of those that are not NaN."""
        ordered = np.sort(values)
        ordered = ordered[: np.searchsorted(ordered, np.nan)]
        ordered += 0.0  # −0 is 0
        greatest = float(ordered[-1]) if len(ordered) else -np.inf
        keys = ordered.view(np.int64)
        keys[: np.searchsorted(ordered, 0)] ^= ALL_BUT_SIGN
        starts, bits = _bins(keys, 0)
        return cls(keys[starts], np.diff(starts, append=len(keys)), bits, greatest)

    def __add__(self, other: Self) -> Self:
        keys, counts = np.r_[self.firsts, other.firsts], np.r_[self.counts, other.counts]
        order = np.argsort(keys, kind="stable")
        bits, greatest = (
            max(self.dropped_bits, other.dropped_bits),
            max(self.greatest, other.greatest),
        )
        return type(self)(keys[order], counts[order], bits, greatest).coarsened()

    def coarsened(self) -> Self:
        """Of bins in order, which may be too many."""
        starts, bits = _bins(self.firsts, self.dropped_bits)
        counts = np.add.reduceat(self.counts, starts)
        return type(self)(self.firsts[starts], counts, bits, self.greatest)

    @cached_property
    def _ends(self) -> Index:
        return self.counts.cumsum()

    def values(self, bins: Index | slice = slice(None)) -> Vector:
        keys = self.firsts[bins]
        return np.where(keys < 0, keys ^ ALL_BUT_SIGN, keys).view(np.float64)

    def quantiles(self, shares: Vector) -> Vector:
        """As R's and NumPy's default: straight between neighbouring rows."""
        ranks = (shares * (self._ends[-1] - 1)).astype(np.int64)
        low, high = (
            self.values(np.searchsorted(self._ends, rank, side="right"))
            for rank in (ranks, np.minimum(ranks + 1, self._ends[-1] - 1))
        )
        parts = shares * (self._ends[-1] - 1) - ranks
        return np.where(shares == 1, self.greatest, low + (high - low) * parts)


def _bins(keys: Index, bits: int) -> tuple[Index, int]:
    """Where each bin starts among sorted keys, and the bits dropped, which are at least `bits`."""
    changes = (keys[1:] ^ keys[:-1]).view(np.uint64)  # the highest bit set is where two part
    if not bits and np.count_nonzero(changes) >= MOST_VALUES:
        bits = int(np.partition(changes, -MOST_VALUES)[-MOST_VALUES]).bit_length()
    while np.count_nonzero(parted := changes >= 2**bits) >= MOST_VALUES:
        bits += 1
    return np.flatnonzero(np.append(True, parted)[: len(keys)]), bits
