"""The outcome of selecting on half-samples."""

from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Index, Mask, Vector


@dataclass(frozen=True, eq=False)
class Selections:
    method: str
    columns: tuple[str, ...]
    named: bool
    shares: Vector  # of the half-samples that chose each column
    kept: Mask
    threshold: float  # infinite where no share would keep the bound
    bound: float  # on the expected number of false selections
    resamples: int
    taken: float  # columns, by the average half-sample
    rows: int
    notes: tuple[str, ...]

    @property
    def ranked(self) -> Index:
        """The columns that were open to choice, the most often chosen first."""
        order = np.argsort(-self.shares, kind="stable")
        return order[~self.kept[order]]

    @property
    def stable(self) -> Index:
        return self.ranked[self.shares[self.ranked] >= self.threshold - 1e-12]
