"""One response's elastic net once more columns are active than there are rows.

It divides by λ₂, so where the KKT check finds that digits were lost, the pivots take over again.
"""

import numpy as np

from shrinkage.arrays import BLOCK_NUMBERS, Index, Mask, Vector, spans
from shrinkage.design.problems.base import Problem
from shrinkage.design.problems.rows import RowProblem
from shrinkage.design.routes.base import PATH_NUMBERS
from shrinkage.messages import Argument, Message
from shrinkage.penalties.elastic_net import ElasticNetPenalty
from shrinkage.runtime import memory
from shrinkage.solvers.active_set import dual_loops
from shrinkage.solvers.active_set.solutions import Solutions

LEAST_RIDGE = 1e-14  # of G's trace, which bounds the condition of the factor
FEW_ACTIVE = 120  # columns, on which pivots cost less than setting up the dual


def dual_from(problem: Problem, ridge: float) -> float:
    """The number of active columns past which the dual is the quicker. It may be infinite."""
    if not isinstance(problem, RowProblem) or ridge <= LEAST_RIDGE * problem.diagonal.sum():
        return np.inf
    rows, terms = problem.margins.rows, len(problem.live)
    if problem.sparse_entries < np.inf and rows * terms > BLOCK_NUMBERS:  # it is to stay sparse
        return np.inf
    enough = max(1.25 * rows, FEW_ACTIVE)
    return enough if 2 * enough < terms else np.inf


class Dual:
    """It keeps every column that it has been given."""

    def __init__(
        self,
        problem: Problem,
        response: int,
        penalty: ElasticNetPenalty,
        start: Solutions,
        half: float,
    ) -> None:
        """`start` is one solution, at h = `half`."""
        assert isinstance(problem, RowProblem)
        self._problem, self._positive = problem, penalty.positive
        self._weights = penalty.screening_rule(problem.scaling.factors, response).weights
        y = np.ascontiguousarray(problem.row_space()[1][:, response])
        self._Z, self._signs = np.empty((0, len(y))), np.empty(0)
        self.terms: Index = np.empty(0, int)
        self.count, self._held = len(start.support), np.zeros(len(self._weights), bool)
        self._add(start.support)
        residual = y - start.theta[:, 0] @ self._Z[: self.count]
        self._state, self._half = dual_loops.State.of(y, penalty.ridge_lam, residual), half

    @property
    def wanted(self) -> Index:
        return self.terms

    @property
    def most_unscreened(self) -> int:
        """Looking at so many columns costs less than choosing among them."""
        return max(3 * self.count, BLOCK_NUMBERS // self._Z.shape[1])

    def holds(self, terms: Index) -> Mask:
        held: Mask = self._held[terms]
        return held

    def solved(self, joining: Index, halves: Vector) -> Solutions:
        self._add(joining[~self._held[joining]])
        Z, weights = self._Z[: len(self.terms)], self._weights[self.terms]
        columns = dual_loops.Columns(Z, weights, self._signs, self._positive)
        thetas = dual_loops.solve(columns, self._state, self._half, halves)
        self._half, self.count = halves[-1], int(np.count_nonzero(self._signs))
        return Solutions.of(self.terms, thetas)

    def _add(self, terms: Index) -> None:
        before, rows = len(self.terms), self._Z.shape[1]
        self.terms = np.append(self.terms, terms)
        if len(self.terms) > len(self._Z):
            room = min(3 * len(self.terms) // 2, len(self._problem.live))
            memory.require(
                room * (rows + PATH_NUMBERS),
                f"The columns and paths of {room:,} terms that are in or near the fit",
                Message("Give a larger ", Argument("lam"), "."),
            )
            held, self._Z = self._Z[:before], np.empty((room, rows))
            self._Z[:before] = held
        for run in spans(len(terms), rows):
            self._Z[before:][run] = self._problem.columns(terms[run]).T
        self._signs, self._held[terms] = np.append(self._signs, np.zeros(len(terms))), True
