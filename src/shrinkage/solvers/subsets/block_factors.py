"""Factors of one group's block of G, scaled to a unit diagonal, without its dependent columns.

A column is dependent if those before it span it, so that every solver passes over the same ones.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.linalg.blas import dtrsm

from shrinkage.arrays import Index, Matrix, Vector, column_squares
from shrinkage.design.summaries.moments import MOST_CONDITION
from shrinkage.runtime.jit import helper, kernel

PANEL = 64  # columns that are factored at once
SPANNED = 1e-9  # the share of its squares under which a column seems dependent
LEAST_EIGENVALUE = 1e-7  # of a block of levels, for it to be surely no rounded 0


class DoubtError(ArithmeticError):
    """The cross-products have too few digits."""


@dataclass(frozen=True, eq=False)
class Triangular:
    """The block is LLᵀ."""

    lower: Matrix

    def solve(self, right: Matrix, transposed: bool = False) -> Matrix:
        solved: Matrix = dtrsm(1.0, self.lower, right, lower=True, trans_a=transposed)
        return solved


@dataclass(frozen=True, eq=False)
class OfLevels:
    """No row has two levels, so their block is a diagonal D less what other columns take.

    The inverse of its factor is (I + VᵀV)·D^(−½), where V has a row for each of those columns.
    """

    scales: Matrix  # D^(−½), as a column
    V: Matrix

    @classmethod
    def of(cls, diagonal: Vector, taken: Matrix) -> tuple[Index, Self]:
        """The independent columns of D − takenᵀ·taken, and their factor."""
        scales = diagonal**-0.5
        taken = taken * scales
        values, mix = np.linalg.eigh(taken @ taken.T)
        pivots = np.delete(np.arange(len(scales)), _last_of(mix.T[values > 1 - SPANNED] @ taken))
        if len(pivots) < len(scales):
            taken = taken[:, pivots]
            values, mix = np.linalg.eigh(taken @ taken.T)
        if values[-1] > 1 - LEAST_EIGENVALUE:
            raise DoubtError
        roots = np.sqrt(1 - values)
        return pivots, cls(scales[pivots, None], (mix / np.sqrt(roots + roots**2)).T @ taken)

    def solve(self, right: Matrix, transposed: bool = False) -> Matrix:
        solved = right.copy() if transposed else self.scales * right
        solved += np.dot(self.V.T, self.V @ solved)
        return self.scales * solved if transposed else solved


def joined(steps: list[tuple[Any, Matrix]]) -> tuple[Triangular | OfLevels, Matrix]:
    """Triangular factors, each with its rows for all the later columns, as one."""
    if len(steps) == 1:
        return steps[0]
    size, start = sum(len(beyond) for _, beyond in steps), 0
    rows = np.zeros((size, size + steps[-1][1].shape[1]))
    for factor, beyond in steps:
        own = slice(start, start := start + len(beyond))
        rows[own, own], rows[own, start:] = factor.lower.T, beyond
    return Triangular(np.asfortranarray(rows[:, :size].T)), rows[:, size:]


def _last_of(null: Matrix) -> list[int]:
    """The columns that earlier ones span, given the dependences among them as orthonormal rows."""
    found = []
    for _ in null:
        found.append(last := int(np.flatnonzero(column_squares(null) > SPANNED**1.5)[-1]))
        direction = null[:, last] / np.linalg.norm(null[:, last])
        null = null - np.outer(direction, direction @ null)
    return found


def factored(block: Matrix) -> tuple[list[int], Matrix]:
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
def offers(
    rest: Matrix,
    starts: Index,
    widths: Index,
    lower: Matrix,
    pivots: Index,
    along: Vector,
    gains: Vector,
    ranks: Index,
) -> bool:
    """Each group's gain and rank. The last row of `rest` is the response's. False in doubt."""
    for group in range(len(starts)):
        ranks[group] = _factor(rest, starts[group], widths[group], lower, pivots)
        if ranks[group] < 0:
            return False
        for k in range(ranks[group]):
            along[k] = _less_product(rest[pivots[k], len(rest) - 1], lower, k, along) / lower[k, k]
            gains[group] += along[k] ** 2
    return True
