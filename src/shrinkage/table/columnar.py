"""A matrix whose columns stay where the reader put them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector


@dataclass(frozen=True, eq=False)
class Columnar:
    """Joining a stream's columns into one array would cost as much as multiplying them."""

    columns: Sequence[Vector]  # each contiguous, in float64

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.columns[0]), len(self.columns)

    def __getitem__(self, rows: Index | slice) -> Matrix:
        return np.array([column[rows] for column in self.columns]).T
