"""Squared error's path under a shaped penalty."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from shrinkage.arrays import Index, Mask, Matrix, Vector, ratio
from shrinkage.design.problems.base import Problem
from shrinkage.model.coefficients import Listed
from shrinkage.penalties.base import Penalty
from shrinkage.solvers.active_set.walk import Solutions
from shrinkage.solvers.blocks import walk
from shrinkage.solvers.blocks.walk import NEAR, Checked, Constant, Walk
from shrinkage.solvers.budget import MOST_FACTORED
from shrinkage.solvers.fits import Fits, unless_optimal
from shrinkage.solvers.ladder import RUN, RUNG, ladder, runs

FOLD_GOAL = 2e-5  # of λ, in a large fold: its risk is then good to about 1e-6
RUNGS_AT_ONCE = 6
CHEAP = 3e9  # operations: with more, a path's degrees of freedom are estimated


def by_blocks(problem: Problem, penalty: Penalty, lams: Matrix) -> Fits:
    kind = _ByRungs if penalty.concave else _ByRuns
    every = np.arange(len(problem.total))
    walks = [
        kind(problem, penalty, each) for each in ([every] if penalty.joint else every[:, None])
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


class _ByRuns(Walk):
    """A convex penalty, several λ at a time."""

    def along(self, lams: Vector) -> Solutions:
        self._lam, self._trend = (
            self.top,
            np.zeros_like(self.last),
        )  # of the last fit, and of θ in λ
        found = []
        for own, run in runs(lams, *((8 * RUN, 0.0) if self.takes_all else (RUN, self.top))):
            parts = list(self._run(own))
            found += parts if run else []
        return Solutions.joined(found)

    def _run(self, lams: Vector) -> Iterator[Solutions]:
        """The fits that no other term objects to, then again with those that did."""
        terms = self.working(self.entry_lams, NEAR * lams[-1])
        ahead = self._trend[terms, :, None] * (lams.clip(0, self._lam) - self._lam)
        last = self.last[terms, :, None] + 0 * ahead
        guess = last + ahead * (last * (last + ahead) > 0)
        while len(lams):
            tolls, goals = self.tolls(terms, lams), self._goals(terms, lams)
            if is_few := len(tolls.limits) <= walk.FEW:
                B = self.in_turn(terms, tolls, np.ones(len(lams), bool), walk.FEW)
            else:
                curvature = Constant(self.problem, terms, len(self.responses))
                B = self.together(curvature, tolls, guess.reshape(-1, len(lams)), goals)
            found = self.checked(terms, tolls, B, lams)
            sound = int(np.append(found.objected, True).argmax())
            for lane in range(sound)[-2:]:
                before, lam = self.last, min(lams[lane], self.top)
                self.arrive(found, lane)
                self._trend = ratio(before - self.last, self._lam - lam) * self.penalty.selects
                self._lam = lam
            yield self.kept(found, slice(sound), is_few or bool((goals == self.goal).all()))
            if len(lams := lams[sound:]):
                terms = self.working(found.urges[:, sound:].max(axis=1), 0.97, terms)
                guess = np.zeros((len(terms), len(self.responses), len(lams)))
                guess[np.searchsorted(terms, found.terms)] = found.theta[:, :, sound:]

    def _goals(self, terms: Index, lams: Vector) -> Vector:
        if self.problem.share == 1 or not self.penalty.selects or not len(terms):
            return np.full(len(lams), self.goal)
        typical = np.median(self.gate.weights[terms] / np.sqrt(self.problem.diagonal[terms]))
        return np.asarray(FOLD_GOAL * typical * lams.clip(0, self.top) / 2).clip(self.goal)


class _ByRungs(Walk):
    """A concave penalty. Which terms are at hand can decide a fit, so only rungs choose them."""

    def along(self, lams: Vector) -> Solutions:
        steps, rungs, places = ladder(self.top, lams)
        count = len(steps) if self.takes_all else RUNGS_AT_ONCE
        ends = np.union1d(1 + np.flatnonzero(rungs)[count - 1 :: count], len(steps))
        found: list[Solutions] = []
        for place, (first, end) in enumerate(pairwise([0, *ends]), 1):
            terms = self.working(self.entry_lams, NEAR * self.top * RUNG ** (count * place))
            found += self._run(terms, steps[first:end], rungs[first:end])
        return Solutions.joined(found)[places]

    def _run(self, terms: Index, lams: Vector, rungs: Mask) -> Iterator[Solutions]:
        while len(lams):
            found = self._tried(terms, lams, rungs)
            failed = int(np.append(found.objected & rungs, True).argmax())
            sound = 1 + int(np.flatnonzero(rungs[:failed]).max(initial=-1))
            for lane, is_objected in enumerate(found.objected[:sound]):
                if is_objected:
                    yield self._alone(found, lane, lams[[lane]])
                else:
                    yield self.kept(found, slice(lane, lane + 1))
                if rungs[lane]:
                    self.arrive(found, lane)
            if sound < len(lams):
                terms = self.working(found.urges[:, failed], 0.75, terms)
            lams, rungs = lams[sound:], rungs[sound:]

    def _alone(self, found: Checked, lane: int, lam: Vector) -> Solutions:
        while found.objected[lane]:
            terms = self.working(found.urges[:, lane], NEAR, found.terms)
            found, lane = self._tried(terms, lam, np.zeros(1, bool)), 0
        return self.kept(found, slice(1))

    def _tried(self, terms: Index, lams: Vector, rungs: Mask) -> Checked:
        tolls = self.tolls(terms, lams)
        return self.checked(terms, tolls, self.in_turn(terms, tolls, rungs, MOST_FACTORED), lams)
