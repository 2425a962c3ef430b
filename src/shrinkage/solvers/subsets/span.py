"""An orthonormal basis of the columns that have entered, held whole or as a mix of sparse ones."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from shrinkage.arrays import Index, Matrix, Vector
from shrinkage.design.problems.rows import RowProblem

MOST_CANCELLED = 1e3  # in a direction's mix of columns: the factor by which its rounding grows


class Span:
    """Columns are given by their places among the live terms."""

    def __init__(self, problem: RowProblem) -> None:
        self._problem, self.rank = problem, 0
        self._rows = np.empty((0, len(problem.row_space()[1])))  # with room to spare

    def columns(self, places: Index) -> Matrix:
        return self._problem.columns(self._problem.live[places])

    def back(self, vectors: Matrix) -> Matrix:
        return self._problem.live_back(vectors)

    def along(self, vectors: Matrix) -> Matrix:
        return self._rows[: self.rank] @ vectors

    def combined(self, along: Matrix) -> Matrix:
        return self._rows[: self.rank].T @ along

    def widened(self, place: int, direction: Vector, along: Vector) -> "Span":
        """By a column that is `along` the directions, of which this new one is the last."""
        if self.rank == len(self._rows):
            self._rows = np.pad(self._rows, ((0, max(self.rank, 8)), (0, 0)))
        self._rows[self.rank] = direction
        self.rank += 1
        return self


class SparseSpan(Span):
    """The directions are Z·R⁻¹, so a step reads R⁻¹ and not a whole vector for each earlier one."""

    def __init__(self, problem: RowProblem) -> None:
        super().__init__(problem)
        self._all = problem.sparse_columns(problem.live).T  # each is a row
        self._entered: Any = self._all[:0]
        self._norms: list[float] = []

    def columns(self, places: Index) -> Matrix:
        if len(places) > 1:
            return self._problem.project(self._all[places].T.toarray())
        column, own = np.zeros((self._all.shape[1], 1)), self._entries(places[0])
        column[self._all.indices[own], 0] = self._all.data[own]
        return self._problem.project(column)

    def back(self, vectors: Matrix) -> Matrix:
        return np.asarray(self._all @ self._problem.project(vectors.copy()))

    def along(self, vectors: Matrix) -> Matrix:
        # The columns are not centred, so R⁻¹ would magnify any rounding along the constant.
        products = self._entered @ self._problem.project(vectors.copy())
        return np.asarray(self._rows[: self.rank, : self.rank] @ products)

    def combined(self, along: Matrix) -> Matrix:
        mix = self._rows[: self.rank, : self.rank].T @ along
        return self._problem.project(self._entered.T @ mix)

    def widened(self, place: int, direction: Vector, along: Vector) -> Span:
        rank, own, entered = self.rank, self._entries(place), self._entered
        mix = np.append(-along[:-1] @ self._rows[:rank, :rank], 1) / along[-1]
        self._norms.append(float(np.linalg.norm(self._all.data[own])))
        if np.linalg.norm(mix * self._norms) > MOST_CANCELLED:
            whole = Span(self._problem)
            whole._rows, whole.rank = self.combined(np.eye(rank)).T, rank
            return whole.widened(place, direction, along)
        if rank == len(self._rows):
            self._rows = np.pad(self._rows[:, :rank], (0, max(rank, 8)))
        self._rows[rank, : rank + 1], self.rank = mix, rank + 1
        values = np.append(entered.data, self._all.data[own])
        cells = np.append(entered.indices, self._all.indices[own])
        starts = np.append(entered.indptr, cells.dtype.type(len(cells)))
        self._entered = csr_array((values, cells, starts), (self.rank, entered.shape[1]))
        return self

    def _entries(self, place: int) -> slice:
        return slice(*self._all.indptr[place : place + 2])
