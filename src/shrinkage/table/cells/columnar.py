"""Matrices that are read a column at a time."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from shrinkage.arrays import AnyMatrix, Index, Matrix, Vector


class ByColumn(ABC):
    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @property
    def rows_at_once(self) -> int:
        """The most that it is good to ask for."""
        return self.shape[0]

    @abstractmethod
    def in_rows(self, rows: Index | slice) -> list[Vector]:
        """Each column, contiguous and in float64."""

    @abstractmethod
    def of_terms(self, terms: Index) -> Self: ...

    def name_any_fault(self) -> None:
        """Raise, if a value that is not finite is better named than by its column here."""
        return

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Matrix:
        return np.asarray(self[:], dtype)

    def __getitem__(self, rows: Index | slice) -> Matrix:
        return np.array(self.in_rows(rows)).T


@dataclass(frozen=True, eq=False)
class Columnar(ByColumn):
    """Joining a stream's columns into one array would cost as much as multiplying them."""

    columns: Sequence[Vector]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.columns[0]), len(self.columns)

    def in_rows(self, rows: Index | slice) -> list[Vector]:
        return [column[rows] for column in self.columns]

    def of_terms(self, terms: Index) -> Self:
        return type(self)([self.columns[term] for term in terms])


def by_column(X: AnyMatrix) -> ByColumn | None:
    """X, if it is stored column by column, as streams and most data frames are."""
    if isinstance(X, ByColumn):
        return X
    apart = isinstance(X, np.ndarray) and X.flags.f_contiguous and not X.flags.c_contiguous
    return Columnar(list(X.T)) if apart and X.dtype == np.float64 else None
