"""What squared error's walks down a path share: solve on a few terms, then check against all."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import prod
from typing import Self

import numpy as np

from shrinkage.arrays import EPSILON, Array, Index, Mask, Matrix, Vector, strongest
from shrinkage.design.problems.base import Problem
from shrinkage.design.sweeps.curvature import Curvature
from shrinkage.penalties.base import Penalty
from shrinkage.runtime.once import once
from shrinkage.solvers.active_set.solutions import Solutions
from shrinkage.solvers.blocks.degrees import estimated_df, exact_df
from shrinkage.solvers.blocks.factors import Dense
from shrinkage.solvers.blocks.least import least
from shrinkage.solvers.blocks.shaped import Shaped
from shrinkage.solvers.budget import MOST_FACTORED
from shrinkage.solvers.priced import charged

FEW = 250  # coefficients: up to here, one lane at a time is the quicker
GOAL = 2e-12  # for a violation, as a share of its column's norm times y's
FOLD_GOAL = 1e-4  # of λ, in a large fold: its risk is then good to about 1e-5
LEAST_ADDED = 100
NEAR = 0.9  # of its limit: a gradient whose term joins the working set
MOST_REFINEMENTS = 30
SPOTS = 8


@dataclass(frozen=True, eq=False)
class Constant(Curvature):
    """G on some terms, for each response. The same in every lane."""

    problem: Problem
    terms: Index
    outputs: int

    def of(self, lanes: Index | Mask) -> Self:
        return self

    def times(self, B: Matrix) -> Matrix:
        return np.reshape(self._product(B.reshape(len(self.terms), -1)), B.shape)

    def diagonal(self) -> Matrix:
        return self.problem.diagonal[self.terms].repeat(self.outputs)[:, None]

    def block(self, chosen: Index, lane: int) -> Matrix:
        places, owners = np.divmod(chosen, self.outputs)
        if self.outputs == 1:
            return self.problem.block(terms := self.terms[places], terms)
        distinct, places = np.unique(self.terms[places], return_inverse=True)
        gram = self.problem.block(distinct, distinct)[np.ix_(places, places)]
        return np.asarray(gram * (owners[:, None] == owners))

    def costs(self, chosen: float) -> tuple[float, float]:
        rows = min(self.problem.margins.rows, self.problem.margins.width)
        return 4.0 * min(rows, len(self.terms)) * len(self.terms) * self.outputs, rows * chosen**2

    @once
    def _product(self) -> Callable[[Matrix], Matrix]:
        return self.problem.restricted(self.terms)


@dataclass(frozen=True, eq=False)
class Checked:
    """Fits on a working set, and what every term says to them."""

    terms: Index
    theta: Array  # (terms, responses, lanes)
    slopes: Matrix  # (all the terms, lanes), of the first response
    entry_lams: Matrix  # (all the terms, lanes)
    urges: Matrix  # the same as a share of λ: above 1 where a term outside would enter
    misses: Vector  # of the optimality conditions within the set, as a share of λ_max

    def on(self, terms: Index) -> Array:
        """θ, for more terms."""
        theta = np.zeros((len(terms), *self.theta.shape[1:]))
        theta[np.searchsorted(terms, self.terms)] = self.theta
        return theta

    @property
    def objected(self) -> Mask:
        return np.asarray((self.urges > 1).any(axis=0))

    @property
    def is_sound(self) -> bool:
        return not self.misses.any() and not self.objected.any()


class Walk(ABC):
    """Down the path of one response, or of several that select together."""

    def __init__(self, problem: Problem, penalty: Penalty, responses: Index) -> None:
        self.problem, self.penalty, self.responses = problem, penalty, responses
        self.gate = penalty.gate(problem.scaling.factors, int(responses[0]))
        self.cross, self.everything = problem.cross[:, responses], np.arange(len(problem.cross))
        self.entry_lams = self.gate.entries(self.everything, self.cross[:, :, None])[:, 0]
        self.top = float(self.entry_lams.max(initial=0))
        self.goal = GOAL * float(np.sqrt(problem.total[responses].max()))
        self.last = np.zeros_like(self.cross)
        self.miss = 0.0  # the worst failure of the optimality conditions, as a share of λ_max
        few = FEW * (6 if penalty.concave else 1)  # whose fit may depend on the terms at hand
        self.takes_all = not penalty.selects or len(problem.live) * len(responses) <= few
        self._formed: tuple[Index, Matrix] = np.empty(0, int), np.empty((0, 0))

    @abstractmethod
    def along(self, lams: Vector) -> Solutions:
        """Each fit has a column for each response."""

    def df(self, path: Solutions, lams: Vector, exact: bool) -> Vector:
        terms, outputs = path.support, len(self.responses)
        B = path.theta.reshape(-1, len(lams), outputs).transpose(0, 2, 1).reshape(-1, len(lams))
        curvature, tolls = Constant(self.problem, terms, outputs), self.tolls(terms, lams)
        counts = tolls.face(B).sum(axis=0)
        if exact or not len(used := np.flatnonzero(counts)):
            return exact_df(curvature, tolls, B)
        spots = np.unique(used[np.linspace(0, len(used) - 1, SPOTS).round().astype(int)])
        df = estimated_df(curvature, tolls.of(spots), B[:, spots], np.ones_like(B[:, spots], bool))
        along: Vector = counts * np.interp(np.arange(len(lams)), spots, df / counts[spots])
        return along

    def working(self, urges: Vector, least: float, terms: Index | None = None) -> Index:
        """These terms, or else those in the last fit, and the keenest others."""
        if self.takes_all:
            return self.problem.live
        held = np.flatnonzero(self.last.any(axis=1) | self.gate.spared) if terms is None else terms
        joining = strongest(
            urges, least, held, max(len(held) // (1 + self.penalty.concave), LEAST_ADDED)
        )
        wanted = self.gate.with_fellows(np.union1d(held, joining))
        return np.intersect1d(wanted, self.problem.live, True)

    def tolls(self, terms: Index, lams: Vector) -> Shaped:
        charges = self.penalty.charges(terms, self.gate.weights[terms], lams)
        emptied = self.penalty.emptied(lams, self.top)
        tolls = charged(charges, np.ones(len(terms)), emptied, len(self.responses))
        return replace(Shaped.like(tolls), outputs=1)  # responses are no classes, to be anchored

    def goals(self, terms: Index, lams: Vector) -> Vector:
        """A fold of many terms is solved only as finely as its risk needs."""
        if self.problem.share == 1 or self.takes_all or not len(terms):
            return np.full(len(lams), self.goal)
        return self.rough_goals(terms, lams)

    def rough_goals(self, terms: Index, lams: Vector) -> Vector:
        typical = np.median(self.gate.weights[terms] / np.sqrt(self.problem.diagonal[terms]))
        return np.asarray(FOLD_GOAL * typical * lams.clip(0, self.top) / 2).clip(self.goal)

    def in_turn(
        self, terms: Index, tolls: Shaped, rungs: Mask, goals: Vector, starts: Matrix | None = None
    ) -> Matrix:
        """Each lane from its own start, or else from the last of the `rungs` before it."""
        curvature, B = (
            Constant(self.problem, terms, len(self.responses)),
            np.empty_like(tolls.limits),
        )
        cross, start = self.cross[terms].ravel(), self.last[terms].ravel()
        dense = 0 < len(B) <= MOST_FACTORED and Dense(self._gram(terms), tolls)
        for lane, is_rung in enumerate(rungs if len(B) else ()):
            b = (start if starts is None else starts[:, lane]) * ~tolls.barred[:, lane]
            if dense:
                dense.solve(lane, b, cross - dense.gram @ b, goals[lane])
            else:
                own, goal = tolls.of(slice(lane, lane + 1)), goals[[lane]]
                b = self.together(curvature, own, b[:, None], goal)[:, 0]
            B[:, lane], start = b, b if is_rung else start
        return B

    def together(self, curvature: Constant, tolls: Shaped, B: Matrix, goals: Vector) -> Matrix:
        cross = self.cross[curvature.terms].reshape(-1, 1)
        B, lanes, roots = tolls.feasible(B), np.arange(len(goals)), np.sqrt(curvature.diagonal())
        for _ in range(MOST_REFINEMENTS):
            slope = cross - curvature.times(B[:, lanes])
            misses = (tolls.of(lanes).violation(B[:, lanes], slope) / roots).max(axis=0)
            if not (short := misses > goals[lanes] + _noise(roots, B[:, lanes])).any():
                break
            lanes, slope = lanes[short], slope[:, short]
            aims = 0.8 * goals[lanes]
            B[:, lanes] = least(curvature, tolls.of(lanes), B[:, lanes], slope, aims)
        return B

    def checked(self, terms: Index, tolls: Shaped, B: Matrix, lams: Vector) -> Checked:
        """From the data, and not from the solver's own sums. Rounding is allowed for."""
        shape = len(self.responses), len(lams)
        theta = B.reshape(len(terms), *shape)
        used = theta.any(axis=(1, 2))
        gradient = self._gradient(terms[used], theta[used].reshape(-1, prod(shape)), lams)
        gradient = gradient.reshape(-1, *shape)
        entries = self.gate.entries(self.everything, gradient)
        urges = entries / ((1 + 1e-10) * lams + 1e-12 * self.top + 1e-100)
        urges[terms] = urges[terms].clip(0, 1)
        roots = np.sqrt(self.problem.diagonal[terms]).repeat(shape[0])[:, None]
        misses = tolls.violation(B, gradient[terms].reshape(B.shape))
        misses[misses <= roots * (4 * self.goals(terms, lams) + _noise(roots, B))] = 0
        worst = 2 * misses.max(axis=0, initial=0) / (self.top or 1.0)
        return Checked(terms, theta, gradient[:, 0], entries, urges, worst)

    def kept(self, found: Checked, lanes: slice) -> Solutions:
        self.miss = max(self.miss, found.misses[lanes].max(initial=0))
        theta = found.theta[:, :, lanes].transpose(0, 2, 1)
        used = theta.any(axis=(1, 2))
        return Solutions(found.terms[used], theta[used].reshape(used.sum(), prod(theta.shape[1:])))

    def arrive(self, found: Checked, lane: int) -> None:
        self.last, self.entry_lams = np.zeros_like(self.last), found.entry_lams[:, lane]
        self.last[found.terms] = found.theta[:, :, lane]

    def _gradient(self, support: Index, theta: Matrix, lams: Vector) -> Matrix:
        """Where terms enter alone, it is rough for those that surely do not."""
        if self.takes_all or self.gate.by_blocks:
            return self.problem.gradient(support, theta, self.responses.repeat(len(lams)))
        halves, weights = lams.clip(0, self.top) / 2, self.gate.weights
        near, exact, last = self.problem.screen(support, theta, self.responses[0], halves, weights)
        gradient = np.outer(
            last.clip(-halves[-1] * weights, halves[-1] * weights), np.ones(len(lams))
        )
        gradient[near] = exact
        return gradient

    def _gram(self, terms: Index) -> Matrix:
        """Only the rows that the last one lacked are worked out."""
        before, old = self._formed
        if not (known := np.isin(terms, before, True)).any():
            gram = self.problem.block(terms, terms)
        else:
            places = np.searchsorted(before, terms).clip(0, len(before) - 1)
            gram = old.take(places, 0).take(places, 1)
            if not known.all():
                gram[~known] = rows = self.problem.block(terms[~known], terms)
                gram[:, ~known] = rows.T
        self._formed = terms, gram
        return gram if len(self.responses) == 1 else np.kron(gram, np.eye(len(self.responses)))


def _noise(roots: Matrix, B: Matrix) -> Vector:
    noise: Vector = 32 * EPSILON * (roots[:, 0] @ np.abs(B))
    return noise
