"""Squared error's path under a shaped penalty: solve on a few terms, then check against all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from shrinkage.arrays import EPSILON, Array, Index, Mask, Matrix, Vector, strongest
from shrinkage.design.problems.base import Problem
from shrinkage.design.sweeps.curvature import Curvature
from shrinkage.model.coefficients import Listed
from shrinkage.penalties.base import Penalty
from shrinkage.runtime.once import once
from shrinkage.solvers.active_set.walk import Solutions
from shrinkage.solvers.blocks.degrees import estimated_df, exact_df
from shrinkage.solvers.blocks.factors import Dense
from shrinkage.solvers.blocks.least import least
from shrinkage.solvers.blocks.shaped import Shaped
from shrinkage.solvers.budget import MOST_FACTORED
from shrinkage.solvers.fits import Fits, unless_optimal
from shrinkage.solvers.ladder import RUN, ladder, runs
from shrinkage.solvers.newton.tolls import Tolls
from shrinkage.solvers.priced import charged

FEW = 250  # coefficients: up to here, one lane at a time is the quicker
GOAL = 2e-12  # for a violation, as a share of its column's norm times y's
FOLD_GOAL = 2e-5  # of λ, in a large fold: its risk is then good to about 1e-6
LEAST_ADDED = 100
NEAR = 0.9  # of its limit: a gradient whose term joins the working set
MOST_REFINEMENTS = 30
CHEAP = 3e9  # operations: with more, a path's degrees of freedom are estimated
SPOTS = 8


def by_blocks(problem: Problem, penalty: Penalty, lams: Matrix) -> Fits:
    every = np.arange(len(problem.total))
    walks = [
        _Walk(problem, penalty, each) for each in ([every] if penalty.joint else every[:, None])
    ]
    paths = [walk.along(lams[:, 0]) for walk in walks]
    outputs, points = len(walks[0].responses), len(lams)
    shaped = [path.theta.reshape(-1, points, outputs) for path in paths]
    listed = Listed(
        tuple(path.support for path in paths for _ in range(outputs)),
        tuple(theta[:, :, output] for theta in shaped for output in range(outputs)),
    )
    work = sum((np.count_nonzero(theta, axis=(0, 2)) ** 3.0).sum() for theta in shaped)
    is_exact = penalty.concave or 3 * work <= CHEAP

    def df() -> Matrix:
        own = zip(walks, paths, strict=True)
        each = [walk.df(path, lams[:, 0], is_exact) for walk, path in own]
        return np.asarray(np.transpose(each) / outputs).clip(0, problem.most_rank)

    miss = max(walk.miss for walk in walks)
    return Fits(listed, df, lams=lams, cautions=unless_optimal(miss), exact_df=is_exact)


@dataclass(frozen=True, eq=False)
class _Constant(Curvature):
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


class _Walk:
    """Down the path of one response, or of several that select together."""

    def __init__(self, problem: Problem, penalty: Penalty, responses: Index) -> None:
        self.problem, self.penalty, self.responses = problem, penalty, responses
        self.gate = penalty.gate(problem.scaling.factors, int(responses[0]))
        self.cross, self.everything = problem.cross[:, responses], np.arange(len(problem.cross))
        self.entry_lams = self.gate.entries(self.everything, self.cross[:, :, None])[:, 0]
        self.top = float(self.entry_lams.max(initial=0))
        self.size = float(np.sqrt(problem.total[responses].max()))
        self.last, self.last_lam = np.zeros_like(self.cross), self.top
        self.trend = np.zeros_like(self.cross)  # of θ in λ
        self.miss = 0.0  # the worst failure of the optimality conditions, as a share of λ_max

    def along(self, lams: Vector) -> Solutions:
        """Each fit has a column for each response."""
        steps, rungs, places = lams, np.ones(len(lams), bool), np.arange(len(lams))
        if self.penalty.concave:
            steps, rungs, places = ladder(self.top, lams)
        found, most = [], 8 * RUN if self._is_whole else RUN * (1 + self.penalty.concave)
        for own, run in runs(steps, most, 0.0 if self._is_whole else self.top):
            parts = list(self._run(own, rungs[run] if run else np.ones(1, bool)))
            found += parts if run else []
        outputs = len(self.responses)
        return Solutions.joined(found)[np.ravel(outputs * places[:, None] + np.arange(outputs))]

    def df(self, path: Solutions, lams: Vector, exact: bool) -> Vector:
        terms, outputs = path.support, len(self.responses)
        B = path.theta.reshape(-1, len(lams), outputs).transpose(0, 2, 1).reshape(-1, len(lams))
        curvature, tolls = _Constant(self.problem, terms, outputs), self._tolls(terms, lams)
        counts = tolls.face(B).sum(axis=0)
        if exact or not len(used := np.flatnonzero(counts)):
            return exact_df(curvature, tolls, B)
        spots = np.unique(used[np.linspace(0, len(used) - 1, SPOTS).round().astype(int)])
        df = estimated_df(curvature, tolls.of(spots), B[:, spots], np.ones_like(B[:, spots], bool))
        along: Vector = counts * np.interp(np.arange(len(lams)), spots, df / counts[spots])
        return along

    @property
    def _is_whole(self) -> bool:
        """Whether every term is worked on."""
        return not self.penalty.selects or len(self.problem.live) * len(self.responses) <= FEW

    def _run(self, lams: Vector, rungs: Mask) -> Iterator[Solutions]:
        """The fits that no other term objects to, then again with those that did."""
        problem, outputs = self.problem, len(self.responses)
        terms, guess = self._working(self.entry_lams, NEAR * lams[-1], self.last), None
        while len(lams):
            tolls, curvature = self._tolls(terms, lams), _Constant(problem, terms, outputs)
            B, is_rough = self._solved(curvature, tolls, lams, rungs, guess)
            shaped = B.reshape(len(terms), outputs, len(lams))
            used = shaped.any(axis=(1, 2))
            flat = shaped[used].reshape(-1, outputs * len(lams))
            gradient = problem.gradient(terms[used], flat, self.responses.repeat(len(lams)))
            gradient = gradient.reshape(-1, outputs, len(lams))
            entries = self.gate.entries(self.everything, gradient)
            shares = entries / ((1 + 1e-10) * lams + 1e-12 * self.top + 1e-300)
            shares[terms] = shares[terms].clip(0, 1)
            sound = int(np.append((shares > 1).any(axis=0), True).argmax())
            if sound:
                if not is_rough:
                    self._note(tolls, terms, B, gradient[terms].reshape(B.shape), sound)
                self._arrive(terms, shaped[:, :, :sound], lams[:sound], rungs[:sound])
                self.entry_lams = entries[:, sound - 1]
                theta = shaped[used, :, :sound].transpose(0, 2, 1)
                yield Solutions(terms[used], theta.reshape(-1, sound * outputs))
            lams, rungs = lams[sound:], rungs[sound:]
            if len(lams):
                before = terms
                terms = np.union1d(before, self._working(shares[:, sound:].max(1), 0.97, self.last))
                guess = np.zeros((len(terms), outputs, len(lams)))
                guess[np.searchsorted(terms, before)] = shaped[:, :, sound:]

    def _working(self, entries: Vector, least: float, theta: Matrix) -> Index:
        live = self.problem.live
        if self._is_whole:
            return live
        held = np.flatnonzero(theta.any(axis=1) | self.gate.spared)
        joining = strongest(entries, least, held, max(len(held), LEAST_ADDED))
        return np.intersect1d(self.gate.with_fellows(np.union1d(held, joining)), live, True)

    def _tolls(self, terms: Index, lams: Vector) -> Shaped:
        charges = self.penalty.charges(terms, self.gate.weights[terms], lams)
        emptied = self.penalty.emptied(lams, self.top)
        tolls: Tolls = charged(charges, np.ones(len(terms)), emptied, len(self.responses))
        return Shaped.like(tolls).among(np.arange(len(tolls.limits)))  # no class is anchored

    def _solved(
        self, curvature: _Constant, tolls: Shaped, lams: Vector, rungs: Mask, guess: Array | None
    ) -> tuple[Matrix, bool]:
        """On the working set alone. Also whether it stopped once a fold's risk was settled."""
        terms, size = curvature.terms, len(tolls.limits)
        cross, last = self.cross[terms].reshape(-1, 1), self.last[terms].reshape(-1, 1)
        B, goal = np.empty((size, len(lams))), GOAL * self.size
        if not size:
            return B, False
        if size <= (MOST_FACTORED if self.penalty.concave else FEW):
            dense = Dense(curvature.block(np.arange(size), 0), tolls)
            start = last[:, 0]
            for lane, is_rung in enumerate(rungs):
                b = start * ~tolls.barred[:, lane]
                dense.solve(lane, b, cross[:, 0] - dense.gram @ b, goal)
                B[:, lane], start = b, b if is_rung else start
            return B, False
        if self.penalty.concave:
            for lane, is_rung in enumerate(rungs):
                b = self._refined(
                    curvature, tolls.of(slice(lane, lane + 1)), last, np.full(1, goal)
                )
                B[:, [lane]], last = b, b if is_rung else last
            return B, False
        if guess is None:
            ahead = self.trend[terms].reshape(-1, 1) * (lams.clip(0, self.last_lam) - self.last_lam)
            guess = tolls.confined(last + 0 * ahead, last + ahead)
        goals, is_rough = np.full(len(lams), goal), self.problem.share < 1 and self.penalty.selects
        if is_rough:
            typical = np.median(
                np.sqrt(self.problem.diagonal[terms]) / self.gate.weights[terms].clip(1e-300)
            )
            goals = np.maximum(goals, FOLD_GOAL * lams.clip(0, self.top) / (2 * typical))
        return self._refined(curvature, tolls, guess.reshape(B.shape), goals), is_rough

    def _refined(self, curvature: _Constant, tolls: Shaped, B: Matrix, goals: Vector) -> Matrix:
        cross = self.cross[curvature.terms].reshape(-1, 1)
        B, lanes, roots = tolls.feasible(B), np.arange(len(goals)), np.sqrt(curvature.diagonal())
        for _ in range(MOST_REFINEMENTS):
            slope = cross - curvature.times(B[:, lanes])
            misses = tolls.of(lanes).violation(B[:, lanes], slope) / roots
            if not (short := misses.max(axis=0) > goals[lanes] + _noise(roots, B[:, lanes])).any():
                break
            lanes = lanes[short]
            B[:, lanes] = least(
                curvature, tolls.of(lanes), B[:, lanes], slope[:, short], goals[lanes]
            )
        return B

    def _note(self, tolls: Shaped, terms: Index, B: Matrix, gradient: Matrix, sound: int) -> None:
        """The optimality conditions, from the data, where rounding cannot explain a miss."""
        roots = np.sqrt(self.problem.diagonal[terms]).repeat(len(self.responses))[:, None]
        misses = tolls.violation(B, gradient)
        misses[misses <= roots * (4 * GOAL * self.size + _noise(roots, B))] = 0
        self.miss = max(self.miss, 2 * misses[:, :sound].max(initial=0) / (self.top or 1.0))

    def _arrive(self, terms: Index, fits: Array, lams: Vector, rungs: Mask) -> None:
        for lane in np.flatnonzero(rungs)[-2:]:
            theta, lam = np.zeros_like(self.last), min(lams[lane], self.top)
            theta[terms] = fits[:, :, lane]
            if lam < self.last_lam and self.penalty.selects:
                self.trend = (theta - self.last) / (lam - self.last_lam)
            self.last, self.last_lam = theta, lam


def _noise(roots: Matrix, B: Matrix) -> Vector:
    noise: Vector = 32 * EPSILON * (roots[:, 0] @ np.abs(B))
    return noise
