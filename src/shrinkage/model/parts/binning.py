"""How a column's values were spread in training, by which later rows are seen to have moved."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from shrinkage.arrays import Array, Index, Vector

BANDS = 10
MOVED = 0.25  # the population stability index that is usually taken for a large shift
LEAST_SHARE = 1e-4  # what stands for an empty band, whose logarithm has no value


@dataclass(frozen=True, eq=False)
class Binning:
    """A number's bands or a text's levels, and then one place for its gaps or its unseen levels."""

    shares: Vector  # of the training rows, at each place
    edges: Vector | None = None  # each band but the last reaches up to its edge, and includes it

    @classmethod
    def of_numbers(cls, values: Vector, gaps: float | None = None, between: bool = False) -> Self:
        """At tenths. `gaps` is their share, if better known than from these values.

        With `between`, no edge lies on a value, so that rounding cannot move one across it.
        """
        known = np.sort(values[np.isfinite(values)])
        distinct = np.unique(known)
        places = np.arange(max(len(distinct) - 1, 0))
        if len(distinct) > BANDS:
            tenths = known[-(-np.arange(1, BANDS) * len(known) // BANDS) - 1]
            places = np.unique(np.searchsorted(distinct, tenths).clip(0, len(distinct) - 2))
        edges = distinct[places] + between * np.diff(distinct)[places] / 2
        counts = cls(np.empty(len(edges) + 2), edges).counts(known)
        gaps = 1 - len(known) / max(len(values), 1) if gaps is None else gaps
        return cls(np.append(counts[:-1] / max(len(known), 1) * (1 - gaps), gaps), edges)

    def places(self, values: Array) -> Index:
        """Of numbers, or of a text's places among its levels, where an unseen one is −1."""
        if self.edges is None:
            return np.where(values < 0, len(self.shares) - 1, values)
        found = np.zeros(len(values), np.uint8)
        for edge in self.edges:
            found += values > edge
        found[np.isnan(values)] = len(self.shares) - 1
        return found.astype(np.intp)

    def counts(self, values: Array) -> Index:
        """At each place. For numbers it is several times as quick as going by `places`."""
        if self.edges is None:
            return np.bincount(self.places(values), minlength=len(self.shares))
        gaps = np.count_nonzero(np.isnan(values))
        above = [len(values) - gaps, *(np.count_nonzero(values > edge) for edge in self.edges), 0]
        return np.append(-np.diff(np.array(above)), gaps)

    def stability_index(self, counts: Index) -> float:
        least = min(LEAST_SHARE, 0.1 / len(counts))
        old, new = (each.clip(least) for each in (self.shares, counts / counts.sum()))
        return float((new - old) @ np.log(new / old))

    def has_moved(self, counts: Index, trained: int) -> bool:
        """Far, and by more than chance would move so few rows from `trained` others."""
        rows, places = int(counts.sum()), int(np.count_nonzero(self.shares))
        old, new = self.shares.clip(0.5 / trained), counts.clip(0.5 * (self.shares > 0)) / rows
        index = (new - old) @ np.log(np.where(new, new, old) / old)
        return bool(rows >= 20 and index > MOVED + 3 * (places + 2) * (1 / rows + 1 / trained))

    def names(self, dated: bool = False) -> list[str]:
        """Of a number's bands."""
        assert self.edges is not None
        if not len(self.edges):
            return ["any"]
        edges = self.edges.astype("M8[us]").astype("M8[D]") if dated else _short(self.edges)
        inner = (f"over {low} to {high}" for low, high in pairwise(edges))
        return [f"up to {edges[0]}", *inner, f"over {edges[-1]}"]


def _short(values: Vector) -> list[str]:
    """With the fewest digits that tell them apart."""
    for digits in range(4, 18):
        texts = [np.format_float_positional(x, digits, fractional=False, trim="-") for x in values]
        if len(set(texts)) == len(texts):
            break
    return texts
