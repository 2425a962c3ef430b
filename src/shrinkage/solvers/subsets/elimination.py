"""Entering groups of columns into a least-squares fit one at a time, by Gram–Schmidt."""

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector, column_squares
from shrinkage.runtime.jit import helper, kernel
from shrinkage.runtime.threads import checkpoint
from shrinkage.solvers.subsets.step_loops import TIED

ENTRIES_AT_ONCE = 2**22  # between two chances to stop


class Elimination:
    """Group g is the columns from starts[g] up to starts[g + 1]. Dependent columns get no share."""

    def __init__(self, A: Matrix, b: Vector, starts: Index, noise: Vector) -> None:
        self._columns, self._residual, self._starts = np.array(A.T, order="C"), b.copy(), starts
        self._floors = floors_of(noise, column_squares(A))
        self._no_ceilings = np.full(len(noise), np.inf)
        self._scratch = np.empty((np.diff(starts).max(initial=0), len(b)))
        self._rows: list[Vector] = []  # of the triangular factor, each followed by its part of b
        self._pivots: list[int] = []
        self.waiting = np.ones(len(starts) - 1, bool)
        self._state = self._columns, self._residual, starts, self.waiting, self._floors
        self.order: list[int] = []
        self.ranks = [0]  # after each entry
        self.rss = [float(b @ b)]

    def offers(self, ceilings: Vector | None = None) -> tuple[Vector, Index]:
        """For each waiting group, the fall in RSS and the rise in rank that it would bring.

        A column whose squares are above its ceiling is not counted in the rank.
        """
        gains, ranks = np.zeros(len(self.waiting)), np.zeros(len(self.waiting), np.int64)
        limits = self._no_ceilings if ceilings is None else ceilings
        _offers(*self._state, limits, self._scratch, gains, ranks)
        return gains, ranks

    def enter(self, group: int) -> None:
        checkpoint()
        for column in range(self._starts[group], self._starts[group + 1]):
            row = np.zeros(len(self._columns) + 1)
            if _eliminate(self._columns, self._residual, column, self._floors, row):
                self._rows.append(row)
                self._pivots.append(column)
        self.waiting[group] = False
        self.order.append(group)
        self.ranks.append(len(self._pivots))
        self.rss.append(float(self._residual @ self._residual))

    def step_to(self, most: int) -> None:
        """Enter the best group each time, until so many are in or none is left that adds."""
        at_once = max(ENTRIES_AT_ONCE // max(self._columns.size * len(self._scratch), 1), 1)
        offered = np.empty(len(self.waiting)), np.empty(len(self.waiting), np.int64)
        while (steps := min(most - len(self.order), at_once)) > 0:
            checkpoint()
            rows = np.zeros((steps * len(self._scratch), len(self._columns) + 1))
            pivots, taken = np.empty(len(rows), np.int64), np.zeros((2, steps + 1), np.int64)
            found = rows, pivots, taken, (rss := np.empty(steps))
            count = _take_steps(*self._state, self._no_ceilings, self._scratch, *offered, *found)
            self._rows.extend(rows[: taken[1, count]])
            self._pivots += pivots[: taken[1, count]].tolist()
            self.order += taken[0, 1 : count + 1].tolist()
            self.ranks += (self.ranks[-1] + taken[1, 1 : count + 1]).tolist()
            self.rss += rss[:count].tolist()
            if count < steps:
                break

    def fits(self) -> tuple[Index, Matrix]:
        """The columns that entered, and their coefficients after 0, 1, 2, … groups."""
        pivots = np.array(self._pivots, int)
        rows = np.reshape(self._rows, (len(pivots), len(self._columns) + 1))
        return pivots, nested_fits(rows[:, pivots], rows[:, -1], self.ranks)


def fit_columns(columns: Matrix, b: Vector, floors: Vector) -> tuple[Vector, int, float]:
    """θ, the rank and the RSS. Each column is a row of `columns`. It and `floors` are used up."""
    residual, theta = b.copy(), np.zeros(len(columns))
    rank = _fit(columns, residual, floors, np.zeros((len(columns), len(columns) + 1)), theta)
    return theta, rank, float(residual @ residual)


def floors_of(noise: Vector, squares: Vector) -> Vector:
    """The squares under which nothing is left of a column."""
    floors: Vector = np.maximum(noise**2, 1e-24 * squares)
    return floors


def nested_fits(triangle: Matrix, along: Vector, ranks: list[int]) -> Matrix:
    """The coefficients of the fits on so many of the first columns."""
    steps = np.linalg.inv(triangle) * along
    return np.cumulative_sum(steps, axis=1, include_initial=True)[:, ranks]


@helper
def _dot(x: Vector, y: Vector) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@helper
def _remove(target: Vector, direction: Vector, squares: float) -> float:
    """Take from `target` its part along `direction`, and return their product."""
    product = _dot(target, direction)
    share = product / squares
    for i in range(len(target)):
        target[i] -= share * direction[i]
    return product


@kernel
def _offers(
    columns: Matrix,
    residual: Vector,
    starts: Index,
    waiting: Mask,
    floors: Vector,
    ceilings: Vector,
    scratch: Matrix,
    gains: Vector,
    ranks: Array,
) -> None:
    for group in range(len(waiting)):
        if not waiting[group]:
            continue
        found = 0
        for j in range(starts[group], starts[group + 1]):
            column = columns[j]
            if starts[group + 1] > starts[group] + 1:
                column = scratch[found]
                for i in range(len(residual)):
                    column[i] = columns[j, i]
            for earlier in range(found):
                _remove(column, scratch[earlier], _dot(scratch[earlier], scratch[earlier]))
            squares = _dot(column, column)
            if squares > floors[j]:
                gains[group] += _dot(column, residual) ** 2 / squares
                ranks[group] += squares <= ceilings[j]
                found += 1


@kernel
def _eliminate(columns: Matrix, residual: Vector, pivot: int, floors: Vector, row: Vector) -> bool:
    """Take one column out of the others and the residual, unless nothing is left of it."""
    direction = columns[pivot]
    squares, floor = _dot(direction, direction), floors[pivot]
    floors[pivot] = np.inf  # marks it as entered
    if squares <= floor:
        return False
    row[pivot] = norm = np.sqrt(squares)
    for j in range(len(columns)):
        if floors[j] < np.inf:
            row[j] = _remove(columns[j], direction, squares) / norm
    row[len(columns)] = _remove(residual, direction, squares) / norm
    return True


@kernel
def _take_steps(
    columns: Matrix,
    residual: Vector,
    starts: Index,
    waiting: Mask,
    floors: Vector,
    ceilings: Vector,
    scratch: Matrix,
    gains: Vector,
    ranks: Array,
    rows: Matrix,
    pivots: Index,
    taken: Index,
    rss: Vector,
) -> int:
    """After a column of zeros, `taken` gets each group and the rows that are filled by then."""
    for step in range(len(rss)):
        for group in range(len(waiting)):
            gains[group], ranks[group] = 0.0, 0
        _offers(columns, residual, starts, waiting, floors, ceilings, scratch, gains, ranks)
        best, rank = -1, taken[1, step]
        for group in range(len(waiting)):
            if ranks[group] > 0 and (best < 0 or gains[group] * (1 - TIED) > gains[best]):
                best = group
        if best < 0:
            return step
        for column in range(starts[best], starts[best + 1]):
            pivots[rank] = column
            rank += _eliminate(columns, residual, column, floors, rows[rank])
        waiting[best], taken[0, step + 1], taken[1, step + 1] = False, best, rank
        rss[step] = _dot(residual, residual)
    return len(rss)


@kernel
def _fit(columns: Matrix, residual: Vector, floors: Vector, rows: Matrix, theta: Vector) -> int:
    rank, count = 0, len(columns)
    for j in range(count):
        rank += _eliminate(columns, residual, j, floors, rows[j])
    for j in range(count - 1, -1, -1):
        if rows[j, j]:
            theta[j] = (rows[j, count] - _dot(theta, rows[j])) / rows[j, j]
    return rank
