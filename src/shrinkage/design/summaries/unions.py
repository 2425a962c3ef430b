"""Summaries of any set of cells, from about 2√K pieces: whole bundles, and single cells.

Prefix and suffix sums would not do: nested cross-validation needs training sets with two holes.
"""

from dataclasses import dataclass
from math import isqrt
from typing import Generic

import numpy as np

from shrinkage.arrays import Index, Mask
from shrinkage.design.summaries.summarise import Kind
from shrinkage.runtime.once import once


@dataclass(frozen=True, eq=False)
class _Bundle(Generic[Kind]):
    cells: Index
    parts: list[Kind]

    @once
    def whole(self) -> Kind:
        return _merged(self.parts)

    def of(self, cells: Mask) -> list[Kind]:
        chosen = cells[self.cells].nonzero()[0]
        return [self.whole] if len(chosen) == len(self.parts) else [self.parts[i] for i in chosen]


class Unions(Generic[Kind]):
    def __init__(self, by_cell: dict[int, Kind]) -> None:
        cells = np.array(sorted(by_cell))
        runs = np.array_split(cells, isqrt(len(cells))) if len(cells) > 3 else [cells]
        self._bundles: list[_Bundle[Kind]] = [
            _Bundle(run, [by_cell[cell] for cell in run]) for run in runs
        ]

    def of(self, cells: Mask) -> Kind:
        return _merged([part for bundle in self._bundles for part in bundle.of(cells)])


def _merged(parts: list[Kind]) -> Kind:
    return type(parts[0]).merged(parts)
