"""A matrix whose columns stay where the reader put them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage.arrays import AnyMatrix, Index, Matrix, Vector


@dataclass(frozen=True, eq=False)
class Columnar:
    """Joining a stream's columns into one array would cost as much as multiplying them."""

    columns: Sequence[Vector]  # each contiguous, in float64

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.columns[0]), len(self.columns)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Matrix:
        return np.asarray(self[:], dtype)

    def __getitem__(self, rows: Index | slice) -> Matrix:
        return np.array([column[rows] for column in self.columns]).T


def columns_of(X: AnyMatrix) -> Sequence[Vector] | None:
    """X's columns, if it is stored column by column, as streams and most data frames are."""
    if isinstance(X, Columnar):
        return X.columns
    by_column = isinstance(X, np.ndarray) and X.flags.f_contiguous and not X.flags.c_contiguous
    return list(X.T) if by_column and X.dtype == np.float64 else None
