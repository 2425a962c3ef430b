"""Forward selection among many columns, reading them once a step and changing none.

Each column's squares and its product with the residual are kept up by subtraction, with a bound on
what that loses. Only those that may be the best are then measured, by Gram–Schmidt.
"""

import numpy as np

from shrinkage.arrays import EPSILON, Index, Mask, Matrix, Vector, column_squares, spans
from shrinkage.design.problems.rows import RowProblem
from shrinkage.runtime.jit import kernel
from shrinkage.runtime.threads import checkpoint
from shrinkage.solvers.subsets.elimination import Elimination, floors_of, nested_fits
from shrinkage.solvers.subsets.span import Span

LOST = 1e4 * EPSILON  # of a product's largest size: all that centring and the subtractions lose


class Screened:
    """Like `Elimination`, but a column that cannot be the best is offered with no gain."""

    def __init__(self, problem: RowProblem, response: int, starts: Index, span: Span) -> None:
        self._span, self._starts, live = span, starts, problem.live
        self._residual = problem.row_space()[1][:, response].copy()
        self._squares, self._cross = problem.diagonal[live], problem.cross[live, response]
        self._floors = floors_of(problem.noise[live], self._squares)
        slack = LOST * np.sqrt(self._squares) + 8 * problem.noise[live]
        self._squares_slack = slack * np.sqrt(self._squares)
        self._cross_slack = slack * np.linalg.norm(self._residual)
        self._sizes = np.diff(starts)
        self._hopeful = np.ones(len(starts) - 1, bool)  # neither entered, nor spanned by those
        self._unread: list[Vector] = []  # the last directions, which the running sums lack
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
        groups = self._contenders()
        for run in spans(len(groups), len(self._residual) * self._sizes[groups].max(initial=1)):
            gains[groups[run]], ranks[groups[run]] = self._measured(groups[run])
        self._hopeful[groups] = ranks[groups] > 0
        return gains, ranks

    def enter(self, group: int) -> None:
        checkpoint()
        for column in range(self._starts[group], self._starts[group + 1]):
            left, along = self._last.get(column) or self._remainders(np.array([column]))
            if (squares := column_squares(left)[0]) > self._floors[column]:
                self._triangle.append(np.append(along, np.sqrt(squares)))
                self._add(column, left[:, 0] / np.sqrt(squares))
        self._hopeful[group], self._last = False, {}
        self.order.append(group)
        self.ranks.append(len(self._pivots))
        self.rss.append(float(self._residual @ self._residual))

    def fits(self) -> tuple[Index, Matrix]:
        triangle = np.zeros((len(self._pivots),) * 2)
        for place, column in enumerate(self._triangle):
            triangle[: place + 1, place] = column
        return np.array(self._pivots, int), nested_fits(triangle, np.array(self._along), self.ranks)

    def _add(self, column: int, direction: Vector) -> None:
        self._span = self._span.widened(column, direction, self._triangle[-1])
        self._unread.append(direction)
        self._pivots.append(column)
        self._along.append(float(direction @ self._residual))
        self._residual -= self._along[-1] * direction

    def _catch_up(self) -> None:
        along = self._along[len(self._along) - len(self._unread) :]
        for run in spans(len(along), len(self._cross)):
            products = self._span.back(np.array(self._unread[run]).T)
            self._cross -= np.dot(products, along[run])
            self._squares -= column_squares(products.T)
        self._unread = []

    def _contenders(self) -> Index:
        """Every group of several columns, and each single one whose gain may be the largest."""
        found = np.empty(len(self._sizes), np.int64)
        sums = self._cross, self._cross_slack, self._squares, self._squares_slack
        return found[: _list_contenders(*sums, self._starts, self._hopeful, found)]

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
        left, taken = self._span.columns(columns), np.zeros((self._span.rank, len(columns)))
        before = column_squares(left)
        for _ in range(2):  # once leaves too much of the earlier directions when they cancel
            along = self._span.along(left)
            left -= self._span.combined(along)
            taken += along
            if np.all(column_squares(along) < before / 2):
                break
        return left, taken


@kernel
def _list_contenders(
    cross: Vector,
    cross_slack: Vector,
    squares: Vector,
    squares_slack: Vector,
    starts: Index,
    hopeful: Mask,
    found: Index,
) -> int:
    sure = 0.0  # some column gains at least this much
    for group in range(len(hopeful)):
        j = starts[group]
        if hopeful[group] and starts[group + 1] == j + 1 and squares[j] > squares_slack[j]:
            least = max(abs(cross[j]) - cross_slack[j], 0.0)
            sure = max(sure, least * least / (squares[j] + squares_slack[j]))
    count = 0
    for group in range(len(hopeful)):
        j = starts[group]
        most = abs(cross[j]) + cross_slack[j]
        may_win = most * most >= sure * (squares[j] - squares_slack[j])
        if hopeful[group] and (may_win or starts[group + 1] > j + 1):
            found[count] = group
            count += 1
    return count
