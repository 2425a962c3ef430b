"""Forward selection among many columns, reading them once a step and changing none.

Each column's squares and its product with the residual are kept up by subtraction, with a bound on
what that loses. Only those that may be the best are then measured, by Gram–Schmidt.
"""

import numpy as np

from shrinkage.arrays import BLOCK_NUMBERS, EPSILON, Index, Matrix, Vector, column_squares, spans
from shrinkage.design.problems.rows import RowProblem
from shrinkage.runtime.threads import checkpoint
from shrinkage.solvers.subsets.elimination import Elimination, floors_of, nested_fits
from shrinkage.solvers.subsets.step_loops import Sums, list_contenders

LOST = 1e4 * EPSILON  # of a product's largest size: all that centring and the subtractions lose
EXACT = 1e-24  # of the response's squares: an RSS that is all rounding


def first_sums(problem: RowProblem, response: int, starts: Index) -> Sums:
    live = problem.live
    squares, cross = problem.diagonal[live], problem.cross[live, response]
    slack = LOST * np.sqrt(squares) + 8 * problem.noise[live]
    slacks = slack * np.linalg.norm(problem.row_space()[1][:, response]), slack * np.sqrt(squares)
    floors, hopeful = floors_of(problem.noise[live], squares), np.ones(len(starts) - 1, bool)
    return Sums(cross, slacks[0], squares, slacks[1], floors, starts, hopeful)


class Screened:
    """Like `Elimination`, but a column that cannot be the best is offered with no gain."""

    def __init__(self, problem: RowProblem, response: int, starts: Index) -> None:
        self._problem, self._sums = problem, first_sums(problem, response, starts)
        self._starts, self._sizes, self._floors = starts, np.diff(starts), self._sums.floors
        self._residual = problem.row_space()[1][:, response].copy()
        self._directions = np.empty((0, len(self._residual)))  # orthonormal, with room to spare
        self._read = 0  # the directions that the sums have lost
        self._along: list[float] = []  # the response, along each direction
        self._triangle: list[Vector] = []  # by columns
        self._pivots: list[int] = []
        self._last: dict[int, tuple[Matrix, Matrix]] = {}  # the remainders of a lone contender
        self.leftover = float(problem.leftover[response])
        self.order: list[int] = []
        self.ranks = [0]
        self.rss = [float(self._residual @ self._residual)]

    def offers(self) -> tuple[Vector, Index]:
        self._catch_up()
        gains, ranks = np.zeros(len(self._sizes)), np.zeros(len(self._sizes), np.int64)
        groups = np.empty(len(self._sizes), np.int64)
        groups = groups[: list_contenders(self._sums, groups)]
        width = len(self._residual) * self._sizes[groups].max(initial=1)
        exact = self.rss[-1] <= EXACT * self.rss[0]  # every gain is rounding, so any will do
        for run in spans(len(groups), width, 16 * width if exact else BLOCK_NUMBERS):
            some = groups[run]
            gains[some], ranks[some] = self._measured(some)
            self._sums.hopeful[some] = ranks[some] > 0
            if exact and ranks[some].any():
                break
        return gains, ranks

    def enter(self, group: int) -> None:
        checkpoint()
        for column in range(self._starts[group], self._starts[group + 1]):
            left, along = self._last.get(column) or self._remainders(np.array([column]))
            if (squares := column_squares(left)[0]) > self._floors[column]:
                self._triangle.append(np.append(along, np.sqrt(squares)))
                self._add(column, left[:, 0] / np.sqrt(squares))
        self._sums.hopeful[group], self._last = False, {}
        self.order.append(group)
        self.ranks.append(len(self._pivots))
        self.rss.append(float(self._residual @ self._residual))

    def fits(self) -> tuple[Index, Matrix]:
        triangle = np.zeros((len(self._pivots),) * 2)
        for place, column in enumerate(self._triangle):
            triangle[: place + 1, place] = column
        return np.array(self._pivots, int), nested_fits(triangle, np.array(self._along), self.ranks)

    def _add(self, column: int, direction: Vector) -> None:
        if (rank := len(self._pivots)) == len(self._directions):
            self._directions = np.pad(self._directions, ((0, max(rank, 8)), (0, 0)))
        self._directions[rank] = direction
        self._pivots.append(column)
        self._along.append(float(direction @ self._residual))
        self._residual -= self._along[-1] * direction

    def _catch_up(self) -> None:
        cross, squares = self._sums.cross, self._sums.squares
        unread, along = self._directions[self._read :], self._along[self._read :]
        for run in spans(len(along), len(cross)):
            products = self._problem.live_back(unread[run].T)
            cross -= np.dot(products, along[run])
            squares -= column_squares(products.T)
        self._read = len(self._along)

    def _measured(self, groups: Index) -> tuple[Vector, Index]:
        sizes = self._sizes[groups]
        if sizes.max() == 1:
            left, taken = self._remainders(self._starts[groups])
            self._last = {int(self._starts[groups[0]]): (left, taken)} if len(groups) == 1 else {}
            squares = column_squares(left)
            squares[squares <= self._floors[self._starts[groups]]] = np.inf
            return (self._residual @ left) ** 2 / squares, squares < np.inf
        starts = np.cumulative_sum(sizes, include_initial=True)
        columns = np.repeat(self._starts[groups] - starts[:-1], sizes) + np.arange(starts[-1])
        left, noise = self._remainders(columns)[0], np.sqrt(self._floors[columns])
        return Elimination(left, self._residual, starts, noise).offers()

    def _remainders(self, columns: Index) -> tuple[Matrix, Matrix]:
        """What the directions so far leave of some columns, and what they take."""
        left = self._problem.columns(self._problem.live[columns])
        directions, before = self._directions[: len(self._pivots)], column_squares(left)
        taken = np.zeros((len(directions), len(columns)))
        for _ in range(2):  # once leaves too much of the earlier directions when they cancel
            along = directions @ left
            left -= directions.T @ along
            taken += along
            if np.all(column_squares(along) < before / 2):
                break
        return left, taken
