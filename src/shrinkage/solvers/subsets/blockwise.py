"""Entering groups by Cholesky's method, where one has so many levels that Gram–Schmidt is dear.

Cross-products lose digits that rows keep. So the fits are refined on the rows, each column that
seems dependent is checked on them, and any doubt leaves the work to Gram–Schmidt.
"""

from itertools import groupby, product
from typing import NamedTuple

import numpy as np

from shrinkage.arrays import Index, Mask, Matrix, Vector, column_squares
from shrinkage.design.problems.base import Problem
from shrinkage.design.problems.rows import RowProblem
from shrinkage.design.summaries.moments import MOST_CONDITION
from shrinkage.runtime import memory
from shrinkage.runtime.once import once
from shrinkage.runtime.threads import checkpoint
from shrinkage.solvers.subsets import block_factors
from shrinkage.solvers.subsets.block_factors import PANEL, SPANNED, DoubtError, OfLevels, Triangular
from shrinkage.solvers.subsets.elimination import floors_of

MOST_REFINEMENTS = 4
REFINED = 1e-7  # a correction's share of θ, past which the next one would be rounding
TIED = 1e-8


class _Step(NamedTuple):
    """One group's rows of the factor."""

    pivots: Index
    own: Triangular | OfLevels
    columns: Index  # those that still waited, with the response's
    beyond: Matrix


class Blockwise:
    """As `Elimination`, on G scaled to a unit diagonal. Its widest block is never formed."""

    leftover = 0.0

    def __init__(self, problem: Problem, rows: RowProblem, response: int, starts: Index) -> None:
        self._problem, self._response, self._widths = rows, response, np.diff(starts)
        self._given = problem, rows, response, starts
        live, levels = problem.live, problem.level_block
        assert levels is not None
        self._norms = norms = np.sqrt(problem.diagonal[live])
        self.widest = int(np.searchsorted(starts, levels.places[0]))
        self._widths[self.widest] = 0  # it has no rows in `_rest`
        self._diagonal = levels.squares / norms[levels.places] ** 2
        self._taken = levels.centring[None] / norms[levels.places]  # and then by each column
        # What the entered columns leave of G and Zᵀy, for those that wait: others, y, levels.
        others = levels.others
        self._columns = np.concatenate([others, [len(live)], levels.places])
        self._rest = np.zeros((len(others) + 1, len(live) + 1))
        self._rest[:-1, :-1] = problem.block(live[others], live) / norms[others, None] / norms
        self._rest[-1, :-1] = self._cross = problem.cross[live, response] / norms
        self._rest[:-1, -1] = self._cross[others]
        self._rest = self._rest.take(self._columns, axis=1)
        self._left = np.ones(len(live) + 1)  # the share of each column's squares
        self._steps: list[_Step] = []
        self.waiting = np.ones(len(self._widths), bool)
        self.order: list[int] = []
        self.ranks = [0]
        self.rss = [float(problem.total[response])]

    @classmethod
    def if_quicker(cls, problem: Problem, response: int, starts: Index) -> "Blockwise | None":
        terms, levels = len(problem.live), problem.level_block
        if (
            not levels
            or terms >= problem.free_rows
            or not memory.fits(6 * terms * len(levels.others))
        ):
            return None
        rows = problem.precise()
        return cls(problem, rows, response, starts) if isinstance(rows, RowProblem) else None

    def anew(self) -> "Blockwise":
        return Blockwise(*self._given)

    def finished_with(self, groups: list[int]) -> "Blockwise":
        for group in groups:
            self.enter(group)
        self.finish()
        return self

    def others_root(self) -> Matrix:
        """The rows of [R, b] for the waiting groups but the widest, less any that are dependent."""
        return block_factors.factored(self._rest[:-1, : len(self._rest)])[1]

    def offers(self) -> tuple[Vector, Index]:
        gains, ranks = np.zeros(len(self.waiting)), np.zeros(len(self.waiting), int)
        starts, rest, wide = self._starts(), self._rest, self._widths > PANEL
        room = np.empty((PANEL, PANEL)), np.empty(PANEL, int), np.empty(PANEL)
        narrow = self._widths * (self.waiting & ~wide)
        if not block_factors.offers(rest, starts, narrow, *room, gains, ranks):
            raise DoubtError
        wide[self.widest] = True
        for group in np.flatnonzero(self.waiting & wide).tolist():
            along = self._factored(group, np.array([len(rest) - 1]))[2][:, 0]
            gains[group], ranks[group] = along @ along, len(along)
        gains[gains >= (1 - TIED) * gains.max()] = gains.max()
        return gains, ranks

    def enter(self, group: int) -> None:
        checkpoint()
        own = self._places(group)
        others = np.delete(np.arange(len(self._columns)), own)
        pivots, factor, beyond = self._factored(group, others)
        self._left[self._columns[own]] = 0
        pivots, self._columns = self._columns[own[pivots]], self._columns[others]
        if len(pivots):
            self._steps.append(_Step(pivots, factor, self._columns, beyond))
        self._left[pivots], self.waiting[group] = np.inf, False
        self._left[self._columns] -= column_squares(beyond)
        height = len(self._rest) - self._widths[group]
        self._rest = _without(self._rest, own, less=np.dot(beyond[:, :height].T, beyond))
        if self.waiting[self.widest]:
            self._taken = np.vstack([self._taken, beyond[:, height:]])
        self.order.append(group)
        self.ranks.append(self.ranks[-1] + len(pivots))
        self.rss.append(self.rss[-1] - float(beyond[:, height - 1] @ beyond[:, height - 1]))
        if self.rss[-1] * MOST_CONDITION < self.rss[0]:
            raise DoubtError

    def fits(self) -> tuple[Index, Matrix]:
        return self._pivots, self._theta[self._pivots]

    def finish(self) -> None:
        """Refine the fits, and see that nothing is left of the columns that got no share."""
        if not self._steps:
            raise DoubtError
        problem, norms = self._problem, self._norms[:, None]
        entered = np.arange(self.ranks[-1])[:, None] < self.ranks
        responses = np.full(len(self.ranks), self._response)
        cross = np.tile(self._cross[:, None] * norms, len(responses))
        self._theta = theta = self._solved(cross, entered)
        for _ in range(MOST_REFINEMENTS):
            gradient = problem.gradient(problem.live, theta, responses)[problem.live]
            theta += (step := self._solved(gradient, entered))
            if np.all(column_squares(norms * step) <= REFINED**2 * column_squares(norms * theta)):
                return self._find_null()
        raise DoubtError

    def _find_null(self) -> None:
        problem, passed = self._problem, self._problem.live[self._left[:-1] < SPANNED]
        self.null = null = np.zeros((problem.margins.width, len(passed)))  # each a θ with Zθ = 0
        doubted, every = np.arange(len(passed)), np.ones((self.ranks[-1], 1), bool)
        null[passed, doubted] = 1
        floors = floors_of(problem.noise[passed], problem.diagonal[passed])
        for _ in range(MOST_REFINEMENTS + 1):
            scores = problem.scores(null[:, doubted])
            left = column_squares(scores) > floors[doubted]
            if not left.any():
                return
            doubted, gradient = doubted[left], problem.live_back(scores[:, left])
            null[np.ix_(problem.live, doubted)] -= self._solved(gradient, every)
        raise DoubtError

    def _solved(self, gradient: Matrix, entered: Mask) -> Matrix:
        """G⁻¹ times each column, on the first pivots: those that have `entered` for it."""
        pivots, theta = self._pivots, np.zeros_like(gradient)
        right = gradient[pivots] / self._norms[pivots, None]
        for own, factor, beyond in self._triangle:
            right[own] = factor.solve(right[own]) * entered[own]
            right[own.stop :] -= np.dot(beyond.T, right[own])
        for own, factor, beyond in reversed(self._triangle):
            right[own] = factor.solve(right[own] - beyond @ right[own.stop :], transposed=True)
        theta[pivots] = right / self._norms[pivots, None]
        return theta

    @once
    def _pivots(self) -> Index:
        """Once all have entered."""
        return np.concatenate([step.pivots for step in self._steps])

    @once
    def _triangle(self) -> list[tuple[slice, Triangular | OfLevels, Matrix]]:
        """The factor, in blocks: their pivots' places, own factor, and rows for later pivots."""
        blocks: list[tuple[slice, Triangular | OfLevels, Matrix]] = []
        stop, places = 0, np.empty(len(self._left), int)
        for _, run in groupby(self._steps, lambda step: type(step.own)):
            start, rows = stop, []
            for step in run:
                stop += len(step.pivots)
                places[step.columns] = np.arange(len(step.columns))
                rows.append((step.own, step.beyond.take(places[self._pivots[stop:]], axis=1)))
            blocks.append((slice(start, stop), *block_factors.joined(rows)))
        return blocks

    def _factored(self, group: int, others: Index) -> tuple[Index, Triangular | OfLevels, Matrix]:
        """A group's independent columns, their factor, and its rows for some other columns."""
        own = self._places(group)
        if group == self.widest:
            pivots, factor = OfLevels.of(self._diagonal, self._taken)
            return pivots, factor, factor.solve(self._rest[others].T[own[pivots]])
        found, rows = block_factors.factored(self._rest[own].take(np.append(own, others), axis=1))
        return np.array(found, int), Triangular(rows.take(found, axis=1).T), rows[:, len(own) :]

    def _places(self, group: int) -> Index:
        """Of its columns in `_rest`."""
        if group == self.widest:
            return np.arange(len(self._rest), len(self._columns))
        places: Index = self._starts()[group] + np.arange(self._widths[group])
        return places

    def _starts(self) -> Index:
        widths = self._widths * self.waiting
        starts: Index = np.cumsum(widths) - widths
        return starts


def _without(matrix: Matrix, run: Index, less: Matrix) -> Matrix:
    """What is left of it without a run of rows and columns, less `less`, which is overwritten."""
    before, after = slice(run[0]), (slice(run[-1] + 1, None), slice(run[0], None))
    for (rows, new_rows), (columns, new_columns) in product([(before, before), after], repeat=2):
        part = less[new_rows, new_columns]
        np.subtract(matrix[rows, columns], part, out=part)
    return less


def least_squares(problem: Problem) -> Matrix | None:
    """The smallest θ of least RSS, on the live terms. None where a spectrum is quicker or surer."""
    live = problem.live
    if not isinstance(problem, RowProblem) or problem.has_spectrum or len(problem.total) > 1:
        return None
    if (levels := problem.level_block) is None:
        return None
    starts = np.unique([0, levels.places[0], levels.places[-1] + 1, len(live)])
    if (whole := Blockwise.if_quicker(problem, 0, starts)) is None:
        return None
    try:
        whole.finished_with(sorted(range(len(starts) - 1), key=lambda group: group != whole.widest))
    except DoubtError:
        return None
    theta, (columns, fits) = np.zeros((len(live), 1)), whole.fits()
    theta[columns] = fits[:, -1:]
    idle = np.linalg.qr(whole.null[live])[0]
    smallest: Matrix = theta - idle @ (idle.T @ theta)
    return smallest
