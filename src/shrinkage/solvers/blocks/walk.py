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
from shrinkage.solvers.active_set.walk import Solutions
from shrinkage.solvers.blocks.degrees import estimated_df, exact_df
from shrinkage.solvers.blocks.factors import Dense
from shrinkage.solvers.blocks.least import least
from shrinkage.solvers.blocks.shaped import Shaped
from shrinkage.solvers.priced import charged

FEW = 250  # coefficients: up to here, one lane at a time is the quicker
GOAL = 2e-12  # for a violation, as a share of its column's norm times y's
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
    entry_lams: Matrix  # (all the terms, lanes)
    urges: Matrix  # the same as a share of λ: above 1 where a term outside would enter
    misses: Vector  # of the optimality conditions within the set, as a share of λ_max

    @property
    def objected(self) -> Mask:
        return np.asarray((self.urges > 1).any(axis=0))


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
        self.takes_all = not penalty.selects or len(problem.live) * len(responses) <= FEW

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
        joining = strongest(urges, least, held, max(len(held), LEAST_ADDED))
        wanted = self.gate.with_fellows(np.union1d(held, joining))
        return np.intersect1d(wanted, self.problem.live, True)

    def tolls(self, terms: Index, lams: Vector) -> Shaped:
        charges = self.penalty.charges(terms, self.gate.weights[terms], lams)
        emptied = self.penalty.emptied(lams, self.top)
        tolls = charged(charges, np.ones(len(terms)), emptied, len(self.responses))
        return replace(Shaped.like(tolls), outputs=1)  # responses are no classes, to be anchored

    def in_turn(self, terms: Index, tolls: Shaped, rungs: Mask, most_formed: int) -> Matrix:
        """Each lane from the last of the `rungs` before it."""
        curvature, B = (
            Constant(self.problem, terms, len(self.responses)),
            np.empty_like(tolls.limits),
        )
        cross, start = self.cross[terms].ravel(), self.last[terms].ravel()
        dense = 0 < len(B) <= most_formed and Dense(curvature.block(np.arange(len(B)), 0), tolls)
        for lane, is_rung in enumerate(rungs if len(B) else ()):
            b = start * ~tolls.barred[:, lane]
            if dense:
                dense.solve(lane, b, cross - dense.gram @ b, self.goal)
            else:
                own, goal = tolls.of(slice(lane, lane + 1)), np.full(1, self.goal)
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
        flat, responses = theta[used].reshape(-1, prod(shape)), self.responses.repeat(len(lams))
        gradient = self.problem.gradient(terms[used], flat, responses).reshape(-1, *shape)
        entries = self.gate.entries(self.everything, gradient)
        urges = entries / ((1 + 1e-10) * lams + 1e-12 * self.top + 1e-100)
        urges[terms] = urges[terms].clip(0, 1)
        roots = np.sqrt(self.problem.diagonal[terms]).repeat(shape[0])[:, None]
        misses = tolls.violation(B, gradient[terms].reshape(B.shape))
        misses[misses <= roots * (4 * self.goal + _noise(roots, B))] = 0
        worst = 2 * misses.max(axis=0, initial=0) / (self.top or 1.0)
        return Checked(terms, theta, entries, urges, worst)

    def kept(self, found: Checked, lanes: slice, exact: bool = True) -> Solutions:
        self.miss = max(self.miss, exact * found.misses[lanes].max(initial=0))
        theta = found.theta[:, :, lanes].transpose(0, 2, 1)
        used = theta.any(axis=(1, 2))
        return Solutions(found.terms[used], theta[used].reshape(-1, prod(theta.shape[1:])))

    def arrive(self, found: Checked, lane: int) -> None:
        self.last, self.entry_lams = np.zeros_like(self.last), found.entry_lams[:, lane]
        self.last[found.terms] = found.theta[:, :, lane]


def _noise(roots: Matrix, B: Matrix) -> Vector:
    noise: Vector = 32 * EPSILON * (roots[:, 0] @ np.abs(B))
    return noise
