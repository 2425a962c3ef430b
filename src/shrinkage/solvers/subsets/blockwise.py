"""Entering groups by Cholesky's method, where one has so many levels that Gram–Schmidt is dear.

Cross-products lose digits that rows keep. So the fits are refined on the rows, each column that
seems dependent is checked on them, and any doubt leaves the work to Gram–Schmidt.
"""

import numpy as np
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dtrcon

from shrinkage.arrays import Index, Matrix, Vector, column_squares
from shrinkage.design.problems.base import Problem
from shrinkage.design.problems.rows import RowProblem
from shrinkage.design.summaries.moments import MOST_CONDITION
from shrinkage.runtime import memory
from shrinkage.runtime.jit import helper, kernel
from shrinkage.runtime.threads import checkpoint
from shrinkage.solvers.subsets.elimination import floors_of

WIDE_GROUP = 100
PANEL = 64  # columns that are factored at once
SPANNED = 1e-9  # the share of its squares under which a column seems dependent
MOST_REFINEMENTS = 4
TIED = 1e-8
LEAST_RECIPROCAL = 1e-7  # of the factor's condition in the 1-norm, for refinement to converge


class DoubtError(ArithmeticError):
    """The cross-products have too few digits."""


class Blockwise:
    """As `Elimination`, on G scaled to a unit diagonal."""

    leftover = 0.0

    def __init__(self, problem: Problem, rows: RowProblem, response: int, starts: Index) -> None:
        self._problem, self._response, self._widths = rows, response, np.diff(starts)
        live = problem.live
        self._norms = norms = np.sqrt(problem.diagonal[live])
        # What the entered columns leave of [G, Zᵀy], for those that wait.
        self._rest = np.column_stack([problem.block(live, live), problem.cross[live, response]])
        self._rest /= np.outer(norms, np.append(norms, 1))
        self._columns = np.arange(len(live) + 1)
        self._factor = np.zeros((len(live), len(live) + 1))
        self._pivots: list[int] = []
        self.waiting = np.ones(len(self._widths), bool)
        self.order: list[int] = []
        self.ranks = [0]
        self.rss = [float(problem.total[response])]

    @staticmethod
    def suits(problem: Problem, widest: int) -> bool:
        terms = len(problem.live)
        quicker = widest >= max(WIDE_GROUP, terms / 4) and terms < problem.free_rows
        return quicker and problem.units.kept is None and memory.fits(5 * terms**2)

    @classmethod
    def if_quicker(cls, problem: Problem, response: int, starts: Index) -> "Blockwise | None":
        if not cls.suits(problem, np.diff(starts).max(initial=0)):
            return None
        rows = problem.precise()
        return cls(problem, rows, response, starts) if isinstance(rows, RowProblem) else None

    def offers(self) -> tuple[Vector, Index]:
        gains, ranks = np.zeros(len(self.waiting)), np.zeros(len(self.waiting), int)
        starts, rest, wide = self._starts(), self._rest, self._widths > PANEL
        room = np.empty((PANEL, PANEL)), np.empty(PANEL, int), np.empty(PANEL)
        if not _offers(rest, starts, self._widths * (self.waiting & ~wide), *room, gains, ranks):
            raise DoubtError
        for group in np.flatnonzero(self.waiting & wide):
            own = slice(starts[group], starts[group] + self._widths[group])
            along = _factored(np.hstack([rest[own, own], rest[own, -1:]]))[1][:, -1]
            gains[group], ranks[group] = along @ along, len(along)
        gains[gains >= (1 - TIED) * gains.max()] = gains.max()
        return gains, ranks

    def enter(self, group: int) -> None:
        checkpoint()
        start, width = self._starts()[group], self._widths[group]
        own = np.arange(start, start + width)
        others = np.delete(np.arange(len(self._columns)), own)
        pivots, rows = _factored(self._rest[own].take(np.append(own, others), axis=1))
        rank, beyond = len(self._pivots), rows[:, width:]
        self._factor[rank : rank + len(rows), self._columns[np.append(own, others)]] = rows
        self._pivots += self._columns[own[pivots]].tolist()
        self._rest = self._rest[others[:-1]].take(others, axis=1)
        self._rest -= beyond[:, :-1].T @ beyond
        self._columns, self.waiting[group] = self._columns[others], False
        self.order.append(group)
        self.ranks.append(len(self._pivots))
        self.rss.append(self.rss[-1] - float(rows[:, -1] @ rows[:, -1]))
        if self.rss[-1] * MOST_CONDITION < self.rss[0]:
            raise DoubtError

    def fits(self) -> tuple[Index, Matrix]:
        return np.array(self._pivots, int), self._theta

    def finish(self) -> None:
        """Refine the fits, and see that nothing is left of the columns that got no share."""
        problem, pivots = self._problem, np.array(self._pivots, int)
        rows, norms = self._factor[: len(pivots)], self._norms[:, None]
        lower = rows.take(pivots, axis=1).T  # Rᵀ, stored as LAPACK wants it
        if not len(pivots) or dtrcon(lower, "I", "L")[0] < LEAST_RECIPROCAL:
            raise DoubtError

        def theta_of(along: Matrix) -> Matrix:
            solved: Matrix = dtrsm(1.0, lower, along, lower=True, trans_a=True) / norms[pivots]
            return solved

        def along_of(gradient: Matrix) -> Matrix:
            solved: Matrix = dtrsm(1.0, lower, gradient[pivots] / norms[pivots], lower=True)
            return solved

        terms, entered = problem.live[pivots], np.arange(len(pivots))[:, None] < self.ranks
        theta = theta_of(entered * rows[:, -1:])
        gradient = problem.gradient(terms, theta, np.full(len(self.ranks), self._response))
        self._theta: Matrix = theta + theta_of(entered * along_of(gradient[problem.live]))

        spanned = np.setdiff1d(np.arange(len(norms)), pivots)
        spanned = spanned[column_squares(rows[:, spanned]) > 1 - SPANNED]
        null, passed = np.zeros((problem.margins.width, len(spanned))), problem.live[spanned]
        self.null: Matrix = null  # each column is a θ with Zθ = 0
        null[passed, np.arange(len(spanned))] = 1
        null[terms] = -theta_of(rows[:, spanned] * norms[spanned].T)
        floors = floors_of(problem.noise[passed], problem.diagonal[passed])
        doubted = np.arange(len(spanned))
        for _ in range(MOST_REFINEMENTS):
            scores = problem.scores(null[:, doubted])
            left = column_squares(scores) > floors[doubted]
            if not left.any():
                return
            doubted = doubted[left]
            null[np.ix_(terms, doubted)] -= theta_of(along_of(problem.live_back(scores[:, left])))
        raise DoubtError

    def _starts(self) -> Index:
        widths = self._widths * self.waiting
        starts: Index = np.cumsum(widths) - widths
        return starts


def least_squares(problem: Problem) -> Matrix | None:
    """The smallest θ of least RSS, on the live terms. None where a spectrum is quicker or surer."""
    live = problem.live
    if not isinstance(problem, RowProblem) or problem.has_spectrum or len(problem.total) > 1:
        return None
    widest = np.bincount(problem.scaling.owners[live]).max(initial=0)
    if not Blockwise.suits(problem, widest):
        return None
    whole = Blockwise(problem, problem, 0, np.array([0, len(live)]))
    try:
        whole.enter(0)
        whole.finish()
    except DoubtError:
        return None
    theta, (columns, fits) = np.zeros((len(live), 1)), whole.fits()
    theta[columns] = fits[:, 1:]
    idle = np.linalg.qr(whole.null[live])[0]
    smallest: Matrix = theta - idle @ (idle.T @ theta)
    return smallest


def _factored(block: Matrix) -> tuple[list[int], Matrix]:
    """The independent columns of a block's leading square, in order, and their rows of R."""
    rows, pivots = np.zeros(block.shape), list[int]()
    lower, own = np.zeros((PANEL, PANEL)), np.empty(PANEL, int)
    for start in range(0, len(block), PANEL):
        width, done = min(PANEL, len(block) - start), rows[: len(pivots), start:]
        panel = block[start : start + width, start:] - done[:, :width].T @ done
        if (rank := _cholesky(panel, width, lower, own)) < 0:
            raise DoubtError
        found = dtrsm(1.0, lower[:rank, :rank].T, panel[own[:rank]].T, side=1).T
        found[:, :width] *= np.arange(width) >= own[:rank, None]
        rows[len(pivots) : len(pivots) + rank, start:] = found
        pivots += (start + own[:rank]).tolist()
    return pivots, rows[: len(pivots)]


@helper
def _less_product(value: float, lower: Matrix, k: int, row: Vector) -> float:
    for i in range(k):
        value -= lower[k, i] * row[i]
    return value


@helper
def _factor(G: Matrix, start: int, width: int, lower: Matrix, pivots: Index) -> int:
    """Of a block on the diagonal, without its dependent columns. Their rank, or −1 if in doubt."""
    rank = 0
    for j in range(start, start + width):
        row = lower[rank]
        for k in range(rank):
            row[k] = _less_product(G[j, pivots[k]], lower, k, row) / lower[k, k]
        squares = _less_product(G[j, j], lower, rank, row)
        if squares * MOST_CONDITION >= 1:
            row[rank], pivots[rank] = np.sqrt(squares), j
            rank += 1
        elif squares > SPANNED:
            return -1
    return rank


@kernel
def _cholesky(G: Matrix, width: int, lower: Matrix, pivots: Index) -> int:
    return _factor(G, 0, width, lower, pivots)


@kernel
def _offers(
    rest: Matrix,
    starts: Index,
    widths: Index,
    lower: Matrix,
    pivots: Index,
    along: Vector,
    gains: Vector,
    ranks: Index,
) -> bool:
    for group in range(len(starts)):
        ranks[group] = _factor(rest, starts[group], widths[group], lower, pivots)
        if ranks[group] < 0:
            return False
        for k in range(ranks[group]):
            along[k] = _less_product(rest[pivots[k], len(rest)], lower, k, along) / lower[k, k]
            gains[group] += along[k] ** 2
    return True
