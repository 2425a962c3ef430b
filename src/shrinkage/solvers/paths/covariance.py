"""The elastic net under squared error, where all of G is formed.

The loss is then its own quadratic model, so a path needs no sweep and no working set: the pivots
run down it exactly, and all the responses share G. Inside, h is λ/2.
"""

import numpy as np
from scipy.linalg import solve_triangular

from shrinkage.arrays import BLOCK_NUMBERS, CACHED_NUMBERS, EPSILON, Index, Matrix, Vector, spans
from shrinkage.design.problems import costs
from shrinkage.design.problems.base import Problem
from shrinkage.design.problems.rows import RowProblem
from shrinkage.design.summaries.moments import MOST_CONDITION
from shrinkage.messages import Argument, Message
from shrinkage.model.parts.coefficients import Listed
from shrinkage.penalties.elastic_net import ElasticNetPenalty
from shrinkage.runtime import memory
from shrinkage.runtime.once import once
from shrinkage.runtime.threads import checkpoint, parallel_map
from shrinkage.solvers.degrees import of_elastic_net
from shrinkage.solvers.fits import Fits, unless_optimal
from shrinkage.solvers.paths.quadratic import dual, pivots
from shrinkage.solvers.paths.ties import with_levels_settled

STRIDE = 0.68  # of λ: no step is longer
AT_ONCE, LEAST_AT_ONCE = 4000, 8  # coefficients, and points, in one call of the pivots
LEAST_RIDGE = 1e-14  # of G's trace, for the dual: it bounds the condition of the factor
FEW_ACTIVE = 120  # columns, on which pivots cost less than setting up the dual

Sparse = tuple[Index, Matrix]  # a response's terms that are ever non-zero, and (terms, points)


def by_covariance(problem: Problem, penalty: ElasticNetPenalty, lams: Matrix) -> Fits:
    every = np.arange(len(problem.total))
    found, kkt_residual = Covariance(problem, penalty, problem.live).paths(every, lams)
    if not penalty.ridge_lam and not penalty.positive:
        found = [with_levels_settled(problem, penalty, k, *each) for k, each in enumerate(found)]
    path = Listed(*zip(*found, strict=True))
    return Fits(
        path,
        lambda: of_elastic_net(problem, path, penalty.ridge_lam),
        lams=np.broadcast_to(lams, (len(lams), len(every))),
        cautions=unless_optimal(kkt_residual),
    )


class Covariance:
    """Paths on some of a problem's terms."""

    def __init__(self, problem: Problem, penalty: ElasticNetPenalty, terms: Index) -> None:
        what = f"The cross-products of {len(terms):,} terms"
        memory.require(3 * len(terms) ** 2, what, Message("Give a larger ", Argument("lam"), "."))
        self.problem, self.penalty, self.terms = problem, penalty, terms
        self.ridge, self.cross = penalty.ridge_lam, problem.cross[terms]
        self.gram = np.ascontiguousarray(problem.block(terms, terms))
        self.gram.flat[:: len(terms) + 1] += self.ridge
        self.norms = np.sqrt(problem.diagonal[terms] + self.ridge)
        self.response_norms = np.sqrt(problem.total)

    def paths(self, responses: Index, lams: Matrix) -> tuple[list[Sparse], float]:
        """With the largest KKT residual, as a share of λ_max. `lams` is as for `solve`."""
        size, are_alike = len(self.terms), lams.shape[1] == 1 and self.penalty.emphasis is None
        runs = list(spans(len(responses), size * len(lams) + 1, CACHED_NUMBERS * are_alike))

        def solved(run: slice) -> tuple[list[Sparse], float]:
            return self._alike(responses[run], lams[:, run.start % lams.shape[1]] / 2)

        parts = parallel_map(solved, runs, costs.STREAMED * size**2)
        return [each for found, _ in parts for each in found], max(worst for _, worst in parts)

    def _alike(self, responses: Index, wanted: Vector) -> tuple[list[Sparse], float]:
        """Of responses that share their weights and their penalties."""
        rule = self.penalty.screening_rule(self.problem.scaling.factors, responses[0])
        weights, sizes = rule.weights[self.terms], self.penalty.gradient_size(self.cross)
        tops = (sizes[:, responses] / weights[:, None]).max(axis=0, initial=0.0)
        wanted = np.minimum(wanted, tops.max())
        halves = _with_stepping_stones(wanted, tops.max(), tops.min(where=tops > 0, initial=np.inf))
        # Without a ridge, the rank is passed only while two columns swap.
        room = len(weights) if self.ridge else min(len(weights), self.problem.most_rank + 2)
        active = pivots.ActiveSet.empty(room)
        for dual_from in self._dual_from, np.inf:  # the dual divides by λ₂, and may lose digits
            paths = [self._path(each, weights, halves, active, dual_from) for each in responses]
            missed = self._violations(responses, weights, halves, paths)
            if dual_from == np.inf or not missed.any():
                break
        points = np.searchsorted(-halves, -wanted)
        found = [_sparse(self.terms, path[points]) for path in paths]
        return found, float((missed / np.where(tops, tops, 1)).max())

    def _path(
        self,
        response: int,
        weights: Vector,
        halves: Vector,
        active: pivots.ActiveSet,
        dual_from: float,
    ) -> Matrix:
        """θ at each h, as (halves, terms)."""
        problem, positive, size = self.problem, self.penalty.positive, len(self.terms)
        cross, norm = self.cross[:, response].copy(), float(self.response_norms[response])
        block = pivots.Block(self.gram, cross, weights, self.norms, norm, positive)
        path, count = np.zeros((len(halves), size)), 0
        # A fold's fit is wanted for its predictions, which lose only half as many digits.
        most_condition = MOST_CONDITION * (1 if problem.share == 1 else 1e4)
        at_once = AT_ONCE // (size + 1) if dual_from == np.inf else 0
        for run in spans(len(halves), 1, max(at_once, LEAST_AT_ONCE)):
            checkpoint()
            path[run], count, condition = pivots.solve(block, active, count, halves[run])
            for point in range(run.start, run.stop) if condition > most_condition else ():
                self._polish(path[point], response, halves[point] * weights)
            if count > dual_from and run.stop < len(halves):
                y, last = problem.row_space()[1][:, response].copy(), run.stop - 1
                columns = dual.Columns(self._columns, 0 * weights, weights, 0 * weights, positive)
                path[run.stop :] = dual.solve(columns, y, self.ridge, path[last], halves[last:])
                break
        return path

    def _polish(self, theta: Vector, response: int, limits: Vector) -> None:
        """The same signed equations, solved by QR, where the Cholesky factor has lost digits."""
        places = np.flatnonzero(theta)
        if not 0 < len(places) <= (len(theta) if self.ridge else self.problem.most_rank):
            return
        root, signs = self.problem.root(self.terms[places]), np.sign(theta[places])
        Q, R = np.linalg.qr(np.vstack([root.A, np.sqrt(self.ridge) * np.eye(len(places))]))
        if np.any(np.abs(R.diagonal()) <= root.noise):
            return
        pushed = solve_triangular(R, limits[places] * signs, trans="T")
        exact = solve_triangular(R, Q[: len(root.A)].T @ root.b[:, response] - pushed)
        if np.array_equal(np.sign(exact), signs):
            theta[places] = exact

    def _violations(
        self, responses: Index, weights: Vector, halves: Vector, paths: list[Matrix]
    ) -> Vector:
        """Each response's worst of the KKT conditions, where rounding cannot explain it."""
        problem, theta, owners = self.problem, np.vstack(paths).T, responses.repeat(len(halves))
        used, each = theta.any(axis=1), np.tile(halves, len(paths))
        if problem.margins.rows < used.sum():  # the rows are then quicker
            gradients = problem.gradient(self.terms[used], theta[used], owners)[self.terms]
        else:
            gradients = self.cross[:, owners] - self.gram[used].T @ theta[used] + self.ridge * theta
        near = used | np.any(np.abs(gradients) > np.outer(weights, each), axis=1)
        theta, norms = theta[near], self.norms[near]
        violations = self.penalty.violation(theta, gradients[near], 2 * each, weights[near])
        noise = pivots.GRADIENT_NOISE * self.response_norms[owners]
        noise += 16 * EPSILON * (norms @ np.abs(theta))
        violations[violations <= np.outer(norms, 2 * noise)] = 0
        return np.asarray(violations.max(axis=0, initial=0).reshape(len(paths), -1).max(axis=1))

    @once
    def _dual_from(self) -> float:
        """The number of active columns past which the dual is the quicker. It may be infinite."""
        problem, rows, size = self.problem, self.problem.margins.rows, len(self.terms)
        if not isinstance(problem, RowProblem) or (self.ridge <= LEAST_RIDGE * self.gram.trace()):
            return np.inf
        if problem.is_sparse and rows * size > BLOCK_NUMBERS:  # it is to stay sparse
            return np.inf
        enough = max(1.25 * rows, FEW_ACTIVE)
        return enough if 2 * enough < size else np.inf

    @once
    def _columns(self) -> Matrix:
        assert isinstance(self.problem, RowProblem)
        return np.ascontiguousarray(self.problem.columns(self.terms).T)


def _sparse(terms: Index, path: Matrix) -> Sparse:
    used = path.any(axis=0)
    return terms[used], path[:, used].T


def _with_stepping_stones(wanted: Vector, start: float, top: float) -> Vector:
    """Long jumps are cut up: each warm start stays close, and λ = 0 is reached as a limit."""
    halves, last = [], start
    for half in np.unique(wanted)[::-1].tolist():
        while (last := last * STRIDE) > half and last > 1e-11 * top:
            halves.append(last)
        halves.append(last := half)
    return np.array(halves)
