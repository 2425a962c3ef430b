"""One response's lasso on a working set, by pivots on its block of G."""

import numpy as np
from scipy.linalg import solve_triangular

from shrinkage.arrays import Index, Mask, Vector, spans
from shrinkage.design.problems.base import Problem
from shrinkage.design.summaries.moments import MOST_CONDITION
from shrinkage.penalties.elastic_net import ElasticNetPenalty
from shrinkage.solvers.active_set.solutions import Solutions
from shrinkage.solvers.active_set.working_set import WorkingSet
from shrinkage.solvers.paths.quadratic import pivots

PENALTIES_AT_ONCE = 16


class Primal:
    def __init__(
        self, problem: Problem, response: int, penalty: ElasticNetPenalty, terms: int, enough: float
    ) -> None:
        """Among so many terms. It stops short once more than `enough` are active."""
        self.problem, self.response, self.enough = problem, response, enough
        self.weights = penalty.screening_rule(problem.scaling.factors, response).weights
        self.ridge, self.positive = penalty.ridge_lam, penalty.positive
        self.count, self._most = 0, most_active(problem, terms, self.ridge)
        self._working, self._active = WorkingSet(problem, self.ridge), pivots.ActiveSet.empty(0)

    @property
    def terms(self) -> Index:
        """Those whose products are made."""
        return self._working.terms

    @property
    def wanted(self) -> Index:
        return self._working.terms[self._working.wanted]

    def holds(self, terms: Index) -> Mask:
        return self._working.holds(terms)

    def solved(self, joining: Index, halves: Vector) -> Solutions:
        """On these terms and the active ones alone."""
        self._working.choose(joining, self._active.members[: self.count])
        room = min(len(self.terms), self._most)
        self._active = self._active.with_room(self.count, room, self._most)
        block, found = self._block(), list[Vector]()
        for run in spans(len(halves), 1, PENALTIES_AT_ONCE):  # few then need the dear polish
            some, self.count, condition = pivots.solve(block, self._active, self.count, halves[run])
            # A fold's fit is wanted for its predictions, which lose only half as many digits.
            unsure = condition > MOST_CONDITION * (1 if self.problem.share == 1 else 1e4)
            found.extend(map(self._polished, some, halves[run]) if unsure else some)
            if self.count > self.enough:
                break
        return Solutions.of(self.terms, np.array(found))

    def _block(self) -> pivots.Block:
        problem, working, terms = self.problem, self._working, self.terms
        norms = np.sqrt(problem.diagonal[terms] + self.ridge)
        vectors = problem.cross[terms, self.response], self.weights[terms], norms
        response_norm = float(np.sqrt(problem.total[self.response]))
        return pivots.Block(working.gram, working.wanted, *vectors, response_norm, self.positive)

    def _polished(self, theta: Vector, half: float) -> Vector:
        """The same signed equations, solved by QR, where the Cholesky factor has lost digits."""
        places = np.flatnonzero(theta)
        terms, signs = self.terms[places], np.sign(theta[places])
        if not 0 < len(terms) <= (len(theta) if self.ridge else self.problem.most_rank):
            return theta
        root = self.problem.root(terms)
        Q, R = np.linalg.qr(np.vstack([root.A, np.sqrt(self.ridge) * np.eye(len(terms))]))
        if np.any(np.abs(R.diagonal()) <= root.noise):
            return theta
        pushed = solve_triangular(R, half * self.weights[terms] * signs, trans="T")
        exact = solve_triangular(R, Q[: len(root.A)].T @ root.b[:, self.response] - pushed)
        if np.array_equal(np.sign(exact), signs):
            theta[places] = exact
        return theta


def most_active(problem: Problem, terms: int, ridge: float) -> int:
    """Of so many terms. Without a ridge, the rank is passed only while two columns swap."""
    return terms if ridge else min(terms, problem.most_rank + 2)
