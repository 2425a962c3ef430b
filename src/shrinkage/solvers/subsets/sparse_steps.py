"""Forward selection by screening on sparse columns, which stay sparse."""

from functools import partial

import numpy as np

from shrinkage.arrays import AnyMatrix, Index, Matrix, Vector
from shrinkage.design.problems.rows import RowProblem
from shrinkage.runtime import memory
from shrinkage.runtime.threads import checkpoint
from shrinkage.solvers.subsets import step_loops as loops
from shrinkage.solvers.subsets.block_factors import DoubtError
from shrinkage.solvers.subsets.screened import first_sums

COLUMNS_AT_ONCE = 64  # between two chances to stop


class SparseSteps:
    """Like `Screened`, but it raises DoubtError where the columns that enter all but cancel."""

    def __init__(self, problem: RowProblem, response: int, starts: Index) -> None:
        Z, (removed, Y) = problem.sparse_columns(problem.live), problem.row_space()
        along = Z.T @ removed
        norms = np.sqrt(problem.diagonal[problem.live] + np.sum(along**2, axis=1))
        centring = removed.T.copy(), along.T.copy()
        self._data = loops.Data(_lines(Z), _lines(Z.tocsr()), *centring, norms)
        self._sums, self._widest = first_sums(problem, response, starts), np.diff(starts).max()
        residual, count = Y[:, response].copy(), len(starts) - 1
        self._fit = loops.Fit(np.empty((0, 0)), np.empty(0, int), np.empty(0), residual)
        groups = np.empty(count, int), np.empty(count), np.empty(count, int)
        measured = np.empty(len(residual)), np.full(2, -1)
        self._work = loops.Work(*groups, *measured, np.empty(len(norms)), np.empty((2, 0)))
        self.leftover = float(problem.leftover[response])
        self.order: list[int] = []
        self.ranks = [0]
        self.rss = [float(residual @ residual)]

    def offers(self) -> tuple[Vector, Index]:
        self._work.gains[:] = self._work.ranks[:] = 0
        _sure(loops.offer(*self._with_room(1)))
        return self._work.gains.copy(), self._work.ranks.copy()

    def enter(self, group: int) -> None:
        self.ranks.append(_sure(loops.enter(*self._with_room(1), group)))
        self.order.append(group)
        self.rss.append(float(self._fit.residual @ self._fit.residual))

    def step_to(self, most: int) -> None:
        """Enter the best group each time, until so many are in or none is left that adds."""
        while steps := min(most - len(self.order), max(COLUMNS_AT_ONCE // self._widest, 1)):
            taken, rss = np.empty((2, steps), int), np.empty(steps)
            count = _sure(loops.take_steps(*self._with_room(steps), taken, rss))
            self.order += taken[0, :count].tolist()
            self.ranks += taken[1, :count].tolist()
            self.rss += rss[:count].tolist()
            if count < steps:
                break

    def fits(self) -> tuple[Index, Matrix]:
        (inverse, pivots, along, _), rank = self._fit, self.ranks[-1]
        steps = inverse[:rank, :rank] * along[:rank, None]
        return pivots[:rank], np.cumulative_sum(steps, axis=0, include_initial=True)[self.ranks].T

    def _with_room(self, steps: int) -> tuple[loops.Data, loops.Sums, loops.Fit, loops.Work, int]:
        checkpoint()
        (inverse, pivots, along, residual), rank = self._fit, self.ranks[-1]
        if (needed := rank + steps * self._widest) > len(pivots):
            room = max(needed, 2 * len(pivots))
            memory.require(2 * room**2, f"A fit of {room:,} terms", "Use the lasso.")
            grown = partial(np.pad, pad_width=(0, room - len(pivots)))
            self._fit = loops.Fit(grown(inverse), grown(pivots), grown(along), residual)
            self._work = self._work._replace(short=np.empty((2, room)))
        return self._data, self._sums, self._fit, self._work, rank


def _lines(matrix: AnyMatrix) -> loops.Lines:
    """With one kind of index, since each kind would be compiled for."""
    return loops.Lines(matrix.indptr.astype(int), matrix.indices.astype(np.uint32), matrix.data)


def _sure(outcome: int) -> int:
    if outcome == loops.IN_DOUBT:
        raise DoubtError
    return outcome
