"""Walking down the lasso's path: solve on a working set, then check against every column."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from shrinkage.arrays import EPSILON, Index, Mask, Matrix, Vector
from shrinkage.design.moments import MOST_CONDITION
from shrinkage.design.problem import Problem
from shrinkage.methods import active_set
from shrinkage.methods.active_set import GRADIENT_NOISE, ActiveSet, Block
from shrinkage.methods.lasso_crowded import solve_crowded
from shrinkage.runtime.threads import checkpoint

FEW_TERMS = 256  # so few that the working set may as well be all of them
STRIDE = 0.6  # one working set serves while λ falls by this factor
PENALTIES_AT_ONCE = 12
NEARLY_IN = 0.88  # a column joins the working set if its gradient may reach this share of λ/2


@dataclass(frozen=True, eq=False)
class Solution:
    support: Index  # ascending
    theta: Vector


class Walk:
    """The solver's state for one response. It goes to any λ, and fastest to a little lower one.

    Inside, h is λ/2: the size of an active column's gradient zᵀ(y − Zθ).
    """

    def __init__(
        self,
        problem: Problem,
        response: int,
        ridge: float,
        positive: bool,
        terms: Index | None = None,
    ) -> None:
        self.problem, self.response, self.ridge, self.positive = problem, response, ridge, positive
        self.weights = np.sqrt(problem.scaling.factors)
        self.norms = np.sqrt(problem.diagonal + ridge)
        self.response_norm = float(np.sqrt(problem.total[response]))
        self._terms = problem.live if terms is None else terms
        self._allowed = np.zeros(len(self.weights), bool)
        self._allowed[self._terms] = True
        cross = problem.cross[:, response]
        self._top = float((self.pull(cross) / self.weights)[self._terms].max(initial=0.0))
        self._half, self._gradient, self._slope = self._top, cross, np.zeros(len(cross))
        self._working, self._gram = self._terms[:0], np.empty((0, 0))
        self._active, self._count = ActiveSet.empty(0), 0
        self._crowded = False
        self.current = Solution(self._working, np.empty(0))
        self.miss = 0.0  # the worst failure of the optimality conditions, as a share of λ_max

    @property
    def lam_max(self) -> float:
        return 2 * self._top

    def pull(self, gradient: Matrix) -> Matrix:
        """How hard a gradient pulls a coefficient away from 0."""
        return gradient if self.positive else np.abs(gradient)

    def to(self, lams: Vector) -> list[Solution]:
        """The solution at each λ, given largest first."""
        wanted = np.minimum(lams / 2, self._top)
        halves, found = self._with_stepping_stones(wanted), {}
        while len(halves):
            checkpoint()
            count = len(halves)
            if len(self._terms) > FEW_TERMS:
                near = np.count_nonzero(halves >= STRIDE * min(self._half, halves[0]))
                count = 1 if self._crowded else min(near, PENALTIES_AT_ONCE)
            solutions = (
                self._crowded_step(halves[0]) if self._crowded else self._step(halves[:count])
            )
            found |= dict(zip(halves.tolist(), solutions, strict=False))
            halves, self.current = halves[len(solutions) :], solutions[-1]
        return [found[half] for half in wanted.tolist()]

    def direction(self) -> Vector:
        """dθ/dλ on the current support, which holds until the next knot."""
        support, theta = self.current.support, self.current.theta
        pushes = -self.weights[support] * np.sign(theta) / 2
        gram = self.problem.block(support, support) + self.ridge * np.eye(len(support))
        return np.linalg.solve(gram, pushes)

    def _with_stepping_stones(self, wanted: Vector) -> Vector:
        """Long jumps are cut up: each warm start stays close, and λ = 0 is reached as a limit."""
        halves, last = [], self._half
        for half in np.unique(wanted)[::-1].tolist():
            while (last := last * STRIDE) > max(half, 1e-11 * self._top):
                halves.append(last)
            halves.append(last := half)
        return np.array(halves)

    def _step(self, halves: Vector) -> list[Solution]:
        """Solve for these, or for as many of the first as are optimal over all the columns."""
        joining = self._candidates(halves[-1])
        while True:
            active = self._regroup(joining)
            block = self._block()
            thetas, count, condition = active_set.solve(block, active, self._count, halves)
            if condition > MOST_CONDITION:
                thetas = np.array(
                    [self._polished(*pair) for pair in zip(thetas, halves, strict=True)]
                )
            used = np.flatnonzero(thetas.any(axis=0))
            used = used[np.argsort(self._working[used])]
            support, theta = self._working[used], thetas[:, used].T
            terms, misses, gradients = self._check(support, theta, halves)
            outside = np.isin(terms, self._working, invert=True) & misses.any(axis=1)
            if not outside.any():
                break
            worst = np.argsort(-misses[outside].max(axis=1) / self.norms[terms[outside]])
            joining = np.union1d(self._working, terms[outside][worst[: self._most_joining]])
        self._active, self._count = active, count
        self._arrive(halves, gradients, misses)
        many = 1000 if not self.problem.decomposable else max(400, 2 * self.problem.free_rows)
        self._crowded = count > many
        return [Solution(support[values != 0], values[values != 0]) for values in theta.T]

    def _crowded_step(self, half: float) -> list[Solution]:
        theta = np.zeros(len(self.weights))
        theta[self.current.support] = self.current.theta
        noise = 10 * GRADIENT_NOISE * self.response_norm * self.norms
        limits = np.where(self._allowed, half * self.weights, np.inf)
        theta = solve_crowded(
            self.problem, self.response, self.ridge, self.pull, limits, noise, theta
        )
        support, halves = np.flatnonzero(theta), np.array([half])
        _, misses, gradients = self._check(support, theta[support, None], halves)
        self._arrive(halves, gradients, misses)
        return [Solution(support, theta[support])]

    def _arrive(self, halves: Vector, gradients: Matrix, misses: Matrix) -> None:
        if halves[-1] < self._half:
            self._slope = (gradients[:, -1] - self._gradient) / (halves[-1] - self._half)
        self._half, self._gradient = halves[-1], gradients[:, -1].copy()
        self.miss = max(self.miss, misses.max(initial=0.0) / (self._top or 1.0))

    @property
    def _most_joining(self) -> int:
        return FEW_TERMS + self._count

    def _candidates(self, half: float) -> Index:
        """The columns likely to be active by `half`, if their gradients keep their course."""
        if len(self._terms) <= FEW_TERMS:
            return self._terms
        expected = self.pull(self._gradient + self._slope * (half - self._half))
        closeness = np.maximum(expected, self.pull(self._gradient) * half / (self._half or 1.0))
        closeness = np.where(self._allowed, closeness / self.weights, -1.0)
        near = np.flatnonzero(closeness >= NEARLY_IN * half)
        return near[np.argsort(-closeness[near])[: self._count + self._most_joining]]

    def _regroup(self, joining: Index) -> ActiveSet:
        """Make the working set the active columns and these; return a copy of the state to work on."""
        count, before = self._count, self._working
        staying: Mask = np.isin(before, joining)
        staying[self._active.members[:count]] = True
        old, new = np.flatnonzero(staying), np.setdiff1d(joining, before, assume_unique=True)
        if len(new) or len(old) < len(before):
            self._working = np.concatenate([before[old], new])
            gram = np.empty((len(self._working),) * 2)
            gram[: len(old), : len(old)] = self._gram.take(old, axis=0).take(old, axis=1)
            gram[len(old) :] = self.problem.block(new, self._working)
            gram[: len(old), len(old) :] = gram[len(old) :, : len(old)].T
            np.fill_diagonal(gram[len(old) :, len(old) :], gram.diagonal()[len(old) :] + self.ridge)
            self._gram = gram
            self._active.members[:count] = np.searchsorted(old, self._active.members[:count])
        most = len(self._working) if self.ridge else self.problem.most_rank + 2
        return self._active.copy(count, min(len(self._working), most))

    def _block(self) -> Block:
        terms = self._working
        cross, norms = self.problem.cross[terms, self.response], self.norms[terms]
        return Block(
            self._gram, cross, self.weights[terms], norms, self.response_norm, self.positive
        )

    def _polished(self, theta: Vector, half: float) -> Vector:
        """The same signed equations, solved by QR, where the Cholesky factor has lost digits."""
        places = np.flatnonzero(theta)
        terms, signs = self._working[places], np.sign(theta[places])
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

    def _check(self, support: Index, theta: Matrix, halves: Vector) -> tuple[Index, Matrix, Matrix]:
        """The optimality conditions, from the data and not from the solver's own factor.

        Returns the terms at or near their limit, by how much each misses its condition at each h
        beyond what rounding explains, and rough gradients of all the terms.
        """
        responses = np.full(len(halves), self.response)
        rough, error = self.problem.rough_gradient(support, theta, responses)
        excess = (self.pull(rough) - self.weights[:, None] * halves).max(axis=1)
        terms = np.union1d(support, np.flatnonzero(self._allowed & (excess + error > 0)))
        exact = (
            self.problem.gradient(support, theta, responses, terms)
            if np.any(error)
            else rough[terms]
        )
        values = np.zeros_like(exact)
        values[np.searchsorted(terms, support)] = theta
        exact -= self.ridge * values
        limits = self.weights[terms, None] * halves
        misses = np.where(
            values, np.abs(exact - limits * np.sign(values)), self.pull(exact) - limits
        )
        noise = GRADIENT_NOISE * self.response_norm + 16 * EPSILON * (
            self.norms[support] @ np.abs(theta)
        )
        return terms, np.where(misses > 2 * self.norms[terms, None] * noise, misses, 0.0), rough
