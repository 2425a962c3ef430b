"""Squared error's path under a shaped penalty."""

from collections.abc import Iterator

import numpy as np

from shrinkage.arrays import Index, Mask, Matrix, Vector, ratio
from shrinkage.design.problems.base import Problem
from shrinkage.model.coefficients import Listed
from shrinkage.penalties.base import Penalty
from shrinkage.runtime.once import once
from shrinkage.solvers.active_set.solutions import Solutions
from shrinkage.solvers.blocks import walk
from shrinkage.solvers.blocks.panels import Panels
from shrinkage.solvers.blocks.walk import NEAR, Checked, Constant, Walk
from shrinkage.solvers.fits import Fits, unless_optimal
from shrinkage.solvers.ladder import RUN, ladder, runs

RUNGS_AT_ONCE = 6
COARSE = 100  # times a fold's goal
MOST_PASSES = 10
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
        self._lam = self.top  # of the last fit
        self._trend = np.zeros_like(self.last)  # of θ in λ
        found = []
        for own, run in runs(lams, *((8 * RUN, 0.0) if self.takes_all else (RUN, self.top))):
            parts = list(self._run(own))
            found += parts if run else []
        return Solutions.joined(found)

    def _run(self, lams: Vector) -> Iterator[Solutions]:
        """The fits that no other term objects to, then again with those that did."""
        # Among many blocks, the others' pulls fall nearly as fast as λ.
        likely = self._lam**0.75 * lams[-1] ** 0.25 if self._panels else NEAR * lams[-1]
        terms = self._at_hand(self.working(self.entry_lams, likely))
        ahead = self._trend[terms, :, None] * (lams.clip(0, self._lam) - self._lam)
        last = self.last[terms, :, None] + 0 * ahead
        guess = last + ahead * (self.gate.by_blocks | (last * (last + ahead) > 0))
        if self._panels and len(terms) > walk.FEW:
            found = self._by_panels(self._panels, terms, guess[:, 0], lams)
            if found.is_sound:
                yield self._reached(found, lams)
                return
            terms, guess = found.terms, found.theta
        while len(lams):
            tolls, goals = self.tolls(terms, lams), self.goals(terms, lams)
            if len(tolls.limits) <= walk.FEW:
                B = self.in_turn(terms, tolls, np.ones(len(lams), bool), goals)
            else:
                curvature = Constant(self.problem, terms, len(self.responses))
                B = self.together(curvature, tolls, guess.reshape(-1, len(lams)), goals)
            found = self.checked(terms, tolls, B, lams)
            sound = int(np.append(found.objected, True).argmax())
            yield self._reached(found, lams[:sound])
            if len(lams := lams[sound:]):
                terms = self.working(found.urges[:, sound:].max(axis=1), 0.97, terms)
                guess = found.on(terms)[:, :, sound:]

    def _by_panels(self, panels: Panels, terms: Index, B: Matrix, lams: Vector) -> Checked:
        """Coarsely until the terms have settled, then as finely as float32 allows in one go."""
        slopes, goals = None, COARSE * self.rough_goals(terms, lams)
        for _ in range(MOST_PASSES):
            tolls = self.tolls(terms, lams)
            B = panels.solved(tolls, B, self.cross[terms], slopes, goals)
            found = self.checked(terms, tolls, B, lams)
            if found.is_sound:
                break
            roots = np.sqrt(self.problem.diagonal[terms, None])
            left = (tolls.violation(B, found.slopes[terms]) / roots).max(axis=0)
            if (left > 30 * goals).any():  # cycles are too slow here
                break
            if found.objected.any():
                terms = self._at_hand(self.working(found.urges.max(axis=1), 0.98, terms))
                left = np.maximum(left, COARSE * self.rough_goals(terms, lams))
            goals = np.maximum(self.goals(terms, lams), 1e-4 * left)
            B, slopes = found.on(terms)[:, 0], found.slopes[terms]
        return found

    def _at_hand(self, terms: Index) -> Index:
        return self._panels.including(terms) if self._panels else terms

    def _reached(self, found: Checked, lams: Vector) -> Solutions:
        for lane in range(len(lams))[-2:]:
            before, lam = self.last, min(lams[lane], self.top)
            self.arrive(found, lane)
            self._trend = ratio(before - self.last, self._lam - lam) * self.penalty.selects
            self._lam = lam
        return self.kept(found, slice(len(lams)))

    @once
    def _panels(self) -> Panels | None:
        problem, blocks = self.problem, self.penalty.fellows
        if blocks is None or self.takes_all or len(self.responses) > 1:
            return None
        is_dense = problem.single_columns(problem.live[:1]) is not None
        return Panels(problem, blocks) if is_dense and np.bincount(blocks).max() <= 1000 else None


class _ByRungs(Walk):
    """A concave penalty: several rungs at a time, while no term outside objects."""

    def along(self, lams: Vector) -> Solutions:
        steps, rungs, places = ladder(self.top, lams)
        count, found = len(steps) if self.takes_all else RUNGS_AT_ONCE, []
        while len(steps):
            ends = 1 + np.flatnonzero(rungs)[:count]
            terms = self.working(self.entry_lams, NEAR**2 * steps[ends[-1] - 1])
            tried = self._tried(terms, steps[: ends[-1]], rungs)
            sound = int(np.append(tried.objected, True).argmax())
            count = min(2 * count, RUNGS_AT_ONCE) if sound == ends[-1] else 1
            if (end := int(ends[ends <= sound].max(initial=0))) == 0:
                end = int(ends[0])
                while tried.objected[:end].any():  # each fit goes on from where it got to
                    terms = self.working(tried.urges[:, :end].max(axis=1), NEAR**2, terms)
                    tried = self._tried(terms, steps[:end], rungs, tried.on(terms)[:, 0])
            found.append(self.kept(tried, slice(end)))
            self.arrive(tried, end - 1)
            steps, rungs = steps[end:], rungs[end:]
        return Solutions.joined(found)[places]

    def _tried(
        self, terms: Index, lams: Vector, rungs: Mask, starts: Matrix | None = None
    ) -> Checked:
        tolls = self.tolls(terms, lams)
        return self.checked(
            terms,
            tolls,
            self.in_turn(terms, tolls, rungs[: len(lams)], self.goals(terms, lams), starts),
            lams,
        )
