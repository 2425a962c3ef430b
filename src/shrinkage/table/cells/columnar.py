"""A matrix that is stored a column at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from shrinkage.arrays import AnyMatrix, Index, Matrix, Vector


@dataclass(frozen=True, eq=False)
class Columnar:
    """Joining a stream's columns into one array would cost as much as multiplying them."""

    columns: Sequence[Vector]  # each contiguous, and in float64

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.columns[0]), len(self.columns)

    def in_rows(self, rows: Index | slice) -> list[Vector]:
        return [column[rows] for column in self.columns]

    def of_terms(self, terms: Index) -> Self:
        return type(self)([self.columns[term] for term in terms])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Matrix:
        return np.asarray(self[:], dtype)

    def __getitem__(self, rows: Index | slice) -> Matrix:
        return np.array(self.in_rows(rows)).T


def by_column(X: AnyMatrix) -> Columnar | None:
    """X, if it is stored column by column, as streams and most data frames are."""
    if isinstance(X, Columnar):
        return X
    apart = isinstance(X, np.ndarray) and X.flags.f_contiguous and not X.flags.c_contiguous
    return Columnar(list(X.T)) if apart and X.dtype == np.float64 else None
