"""Walking down the lasso's path: solve on a working set, then check against every column."""

import numpy as np

from shrinkage.arrays import CACHED_NUMBERS, EPSILON, Index, Matrix, Vector
from shrinkage.design.problems.base import Problem
from shrinkage.penalties.elastic_net import ElasticNetPenalty
from shrinkage.runtime.threads import checkpoint
from shrinkage.solvers.active_set.by_products import copies, solve_by_products
from shrinkage.solvers.active_set.dual import Dual, dual_from
from shrinkage.solvers.active_set.primal import PENALTIES_AT_ONCE, Primal
from shrinkage.solvers.active_set.solutions import Solutions
from shrinkage.solvers.paths.quadratic.pivots import GRADIENT_NOISE

FEW_TERMS = 1024  # so few that the working set may as well be all of them
STRIDE = 0.68  # one working set serves while λ falls by this factor
MOST_FACTORED = 750  # active sparse columns: past this their block of G outweighs most matrices
NEAR = 0.9  # of its limit: a gradient whose column joins a large working set
HEAD_START = 1.07  # favours a column of the working set, since its row of G is already formed


class Walk:
    """The solver's state for one response. It goes to any λ, and fastest to a little lower one.

    Inside, h is λ/2: the size of an active column's gradient zᵀ(y − Zθ).
    """

    def __init__(
        self,
        problem: Problem,
        response: int,
        penalty: ElasticNetPenalty,
        terms: Index | None = None,
    ) -> None:
        self.problem, self.response, self.penalty = problem, response, penalty
        self.ridge = ridge = penalty.ridge_lam
        self.weights = penalty.screening_rule(problem.scaling.factors, response).weights
        self.norms = np.sqrt(problem.diagonal + ridge)
        self.response_norm = float(np.sqrt(problem.total[response]))
        self._terms = problem.live if terms is None else terms
        self._allowed = np.zeros(len(self.weights), bool)
        self._allowed[self._terms] = True
        cross = problem.cross[:, response]
        self._top = float(
            (self.penalty.gradient_size(cross) / self.weights)[self._terms].max(initial=0.0)
        )
        self._half, self._gradient, self._slope = self._top, cross, np.zeros(len(cross))
        self._solver: Primal | Dual = self._primal(dual_from(problem, ridge))
        self._retrying: Index | None = (
            None  # the last working set, with those that violated their KKT conditions
        )
        self._theta: Vector | None = None  # θ, once too many columns are active for a factor
        self.kkt_residual = (
            0.0  # the worst failure of the optimality conditions, as a share of λ_max
        )

    @property
    def lam_max(self) -> float:
        return 2 * self._top

    def to(self, lams: Vector) -> Solutions:
        """The solution at each λ, given largest first."""
        wanted = np.minimum(lams / 2, self._top)
        halves = left = with_stepping_stones(wanted, self._half, self._top)
        found = []
        while len(left):
            checkpoint()
            found.append(
                self._step(left) if self._theta is None else self._step_by_products(left[0])
            )
            left = left[found[-1].theta.shape[1] :]
        return Solutions.joined(found)[np.searchsorted(-halves, -wanted)]

    def stretch(self, lam: float) -> tuple[Index, Vector, Vector]:
        """The support at λ, its θ, and dθ/dλ, which holds as far as the next knot."""
        solution = self.to(np.array([lam]))
        support, theta = solution.support, solution.theta[:, 0]
        gram = self.problem.block(support, support) + self.ridge * np.eye(len(support))
        return support, theta, np.linalg.solve(gram, -self.weights[support] * np.sign(theta) / 2)

    def _step(self, halves: Vector) -> Solutions:
        """Solve on a working set. Keep the solutions up to the first KKT violation outside it."""
        solver, screened = self._solver, self._is_screened
        if screened:
            is_roomy = self._most_joining > 2 * self.problem.margins.rows  # beside the fit's size
            near = np.count_nonzero(halves >= STRIDE ** (1 + is_roomy) * self._half)
            halves = halves[: np.clip(near, 1, PENALTIES_AT_ONCE)]
        elif isinstance(solver, Dual):  # so that the path and its check take little room
            halves = halves[: max(PENALTIES_AT_ONCE, 2 * CACHED_NUMBERS // len(self.weights))]
        joining = self._candidates(halves[-1]) if self._retrying is None else self._retrying
        solutions = solver.solved(joining, halves)
        halves = halves[: solutions.theta.shape[1]]
        terms, violations, gradient = self._check(solutions, halves)
        held = solver.holds(terms)
        if isinstance(solver, Dual) and violations[held].any():  # it has lost digits
            self._solver, self._retrying = self._primal(np.inf), None
            return solutions[np.arange(0)]
        outside = np.where((violations > 0) & ~held[:, None], violations, 0)
        if outside.any():
            sound, sizes = int(outside.any(axis=0).argmax()), outside.max(axis=1)
            count = min(int(np.count_nonzero(sizes)), self._most_joining)
            worst = terms[np.argsort(-sizes / self.norms[terms].clip(1e-300))[:count]]
            self._retrying = np.append(solver.wanted, worst)
        else:
            sound, self._retrying = len(halves), None
            self._arrive(halves[-1], gradient)
        self._note(violations[:, :sound])
        if isinstance(solver, Primal):
            place = min(sound, len(halves) - 1)
            many = (
                max(400, 2 * self.problem.free_rows) if self.problem.decomposable else MOST_FACTORED
            )
            if solver.count > solver.enough:
                known = self.problem, self.response, self.penalty
                self._solver = Dual(*known, solutions[[place]], halves[place])
            elif screened and solver.count > many:
                self._drop_the_factor(solutions[[place]])
        return solutions[np.arange(sound)]

    def _primal(self, enough: float) -> Primal:
        return Primal(self.problem, self.response, self.penalty, len(self._terms), enough)

    def _drop_the_factor(self, start: Solutions) -> None:
        del self._solver  # the largest thing that a walk holds
        self._theta, self._needed = np.zeros(len(self.weights)), self._allowed.copy()
        self._theta[start.support] = start.theta[:, 0]
        if not self.ridge:
            self._needed &= ~copies(
                self.problem, self.weights, self.penalty.gradient_size, self._theta != 0
            )

    def _step_by_products(self, half: float) -> Solutions:
        assert self._theta is not None
        theta, limits = self._theta, half * self.weights
        noise = 10 * GRADIENT_NOISE * self.response_norm * self.norms
        wanted = (theta != 0) | (self._needed & (self._closeness(half) > NEAR * limits))
        while True:
            own = np.flatnonzero(wanted)
            known = self.response, self.ridge, self.penalty.gradient_size, limits[own], noise[own]
            theta[own] = solve_by_products(self.problem, own, *known, theta[own])
            solution = Solutions(np.flatnonzero(theta), theta[theta != 0, None])
            terms, violations, gradient = self._check(solution, np.array([half]))
            violators = terms[violations[:, 0] > noise[terms]]
            if wanted[violators].all():
                break
            wanted |= self._needed & (self.penalty.gradient_size(gradient) > NEAR * limits)
            wanted[violators] = True
        self._arrive(half, gradient)
        self._note(violations)
        return solution

    def _arrive(self, half: float, gradient: Vector) -> None:
        if half < self._half:
            self._slope = (gradient - self._gradient) / (half - self._half)
        self._half, self._gradient = half, gradient

    def _note(self, violations: Matrix) -> None:
        self.kkt_residual = max(self.kkt_residual, violations.max(initial=0.0) / (self._top or 1.0))

    @property
    def _is_screened(self) -> bool:
        """Whether a working set pays for the checks that it needs."""
        if isinstance(self._solver, Dual):
            return len(self._terms) > self._solver.most_unscreened
        return len(self._terms) > FEW_TERMS

    @property
    def _most_joining(self) -> int:
        return max(280, self._solver.count // 2)

    def _candidates(self, half: float) -> Index:
        """The columns most likely to be active by `half`."""
        if not self._is_screened:
            return self._terms
        closeness = self._closeness(half)
        closeness[self._solver.terms] *= HEAD_START
        count = min(self._solver.count + self._most_joining, len(self._terms))
        closest = np.argpartition((closeness / self.weights)[self._terms], -count)[-count:]
        return self._terms[np.sort(closest)]

    def _closeness(self, half: float) -> Vector:
        """Each gradient's size by `half`, if it keeps its course or its share of the limit."""
        expected = self.penalty.gradient_size(self._gradient + self._slope * (half - self._half))
        return np.maximum(
            expected, self.penalty.gradient_size(self._gradient) * (half / (self._half or 1.0))
        )

    def _check(self, solutions: Solutions, halves: Vector) -> tuple[Index, Matrix, Vector]:
        """The optimality conditions, from the data and not from the solver's own factor.

        Returns the terms at or near their limit, how far each misses its condition at each h
        where rounding cannot explain it, and roughly the last gradient of every term.
        """
        support, theta = solutions.support, solutions.theta
        terms, gradients, last = self.problem.screen(
            support, theta, self.response, halves, self.weights
        )
        values = np.zeros_like(gradients)
        values[np.searchsorted(terms, support)] = theta
        violations = self.penalty.violation(values, gradients, 2 * halves, self.weights[terms])
        noise = rounding(self.norms[terms], values, self.response_norm)
        violations[(violations <= noise) | ~self._allowed[terms, None]] = 0
        return terms, violations, last


def with_stepping_stones(wanted: Vector, start: float, top: float) -> Vector:
    """Long jumps are cut up: each warm start stays close, and λ = 0 is reached as a limit."""
    halves, last = [], start
    for half in np.unique(wanted)[::-1].tolist():
        while (last := last * STRIDE) > half and last > 1e-11 * top:
            halves.append(last)
        halves.append(last := half)
    return np.array(halves)


def rounding(norms: Vector, theta: Matrix, response_norms: Vector | float) -> Matrix:
    """The most that it can add to the gradient of each term, at each column of θ."""
    noise = GRADIENT_NOISE * response_norms + 16 * EPSILON * (norms @ np.abs(theta))
    return np.outer(norms, 2 * noise)
