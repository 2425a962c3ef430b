"""A concave penalty's path under any smooth loss: one λ after another, from the empty model.

A fold never starts from the fit to all the rows, which would keep what its test rows let in.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shrinkage.arrays import Index, Mask, Matrix, Vector
from shrinkage.design.problems.objective import Objective
from shrinkage.design.sweeps.curvature import Curvature
from shrinkage.design.sweeps.entrants import Entrants
from shrinkage.penalties.base import Penalty
from shrinkage.solvers.blocks.shaped import Shaped
from shrinkage.solvers.fits import MOST_MISS
from shrinkage.solvers.ladder import ladder
from shrinkage.solvers.newton.descent import GOAL, LONGEST, Descent
from shrinkage.solvers.newton.lanes import Lanes
from shrinkage.solvers.newton.null import is_saturated, null_fit
from shrinkage.solvers.newton.pricing import entry_lams, gate_of, tolls_of
from shrinkage.solvers.newton.quadratic import stepped
from shrinkage.solvers.newton.settling import Settled, finish, held, surface_of, yard_of
from shrinkage.solvers.newton.surfaces import Held, Surface
from shrinkage.solvers.newton.tolls import lengths

FIRST_ROUNDS = 25


class _Cautious(Descent):
    """In one lane. Part of a failed step may lie uphill, so the next uses the tangent penalty."""

    _fallback: Curvature | None = None

    def _propose(
        self, surface: Surface, lanes: Index, accepted: Mask, going: Mask, reduction: Vector | float
    ) -> Vector:
        if accepted.all():
            self._fallback = surface.curvature(accepted)
        elif self._fallback is not None and self.step.any() and isinstance(self.tolls, Shaped):
            given = self.tolls.tangent(self.point), self.point, self.gradient, np.full(1, 0.01)
            with np.errstate(over="ignore", invalid="ignore"):  # such a step is not accepted
                self.step[:], self._fallback = stepped(self._fallback, *given) - self.point, None
                self.step *= self.bounded(self.point, self.step)
        return super()._propose(surface, lanes, accepted, going, reduction)


@dataclass(frozen=True, eq=False)
class _Ground:
    """A working set."""

    terms: Index
    surface: Surface
    yard: Matrix


@dataclass(frozen=True, eq=False)
class _Rung:
    fit: Lanes
    entry_lams: Vector
    ground: _Ground
    gradient: Matrix | None = None
    saturated: bool = False  # no finite fit lies beyond it, so the path stops
    separated: bool = False  # this fit or an earlier one ran off to infinity


def along_ladder(problem: Objective, penalty: Penalty, lams: Vector, every: Index) -> Lanes:
    null, entries = null_fit(problem).B.reshape(-1, 1), entry_lams(problem, penalty)
    steps, rungs, places = ladder(entries.max(initial=0), lams)
    walk = _Walk(problem, penalty, Entrants.of(problem, gate_of(problem, penalty), entries))
    empty = Lanes(problem.kept, null, 0 * null, np.zeros(1), problem.outputs)
    last, found = _Rung(empty, entries, walk.ground(problem.kept if walk.entrants else every)), []
    for lam, is_rung in zip(steps[: places.max() + 1, None], rungs, strict=False):
        reached = last if last.saturated else walk.step(last, lam)
        found.append(reached.fit)
        last = reached if is_rung else last
    return Lanes.joined([found[place] for place in places], problem.whole.kept)


def _end_of_path(last: _Rung, start: Lanes, failed: Descent) -> _Rung | None:
    """The last fit, if the next one failed because columns separate the outcome.

    The loss then has no curvature along them, and every later λ would stall in the same way.
    """
    ran_off = lengths(failed.point - start.B)[0] > LONGEST + lengths(start.B)[0]
    if not (last.separated or ran_off):
        return None
    drift = start.drift if start.drift.any() else np.nan_to_num(failed.point)
    return replace(last, fit=replace(start, drift=drift), saturated=True)


@dataclass(frozen=True, eq=False)
class _Walk:
    problem: Objective
    penalty: Penalty
    entrants: Entrants | None

    def step(self, last: _Rung, lam: Vector) -> _Rung:
        problem, entrants, ground = self.problem, self.entrants, last.ground
        if entrants and np.delete(last.entry_lams, ground.terms).max(initial=0) > lam[0]:
            inside = np.union1d(last.fit.support, problem.kept)
            near = replace(entrants, entry_lams=last.entry_lams).likely(0.9 * lam[0], inside)
            ground = self.ground(np.union1d(inside, near))
        while True:
            terms, surface, yard = ground.terms, ground.surface, ground.yard
            tolls, start = tolls_of(problem, self.penalty, terms, lam), last.fit.on(terms)
            known = last.gradient if ground is last.ground else None
            if known is not None and (tolls.violation(start.B, known) <= GOAL * yard).all():
                return last
            descent = _Cautious.begun(tolls, yard, start.B, start.B)
            if not problem.loss.additive:
                descent.exactly(surface, rounds=FIRST_ROUNDS)
                if is_saturated(problem, terms, B := descent.point):
                    fit = Lanes.of(terms, Settled(B, np.zeros(1), B))
                    return _Rung(fit, last.entry_lams, ground, saturated=True)
            if descent.miss[0] > GOAL:
                finish(problem, descent, surface, np.zeros(1, int))
            if not descent.miss[0] <= MOST_MISS and (end := _end_of_path(last, start, descent)):
                return end
            drift = descent.taken * descent.drifting if descent.taken.any() else start.drift
            fit = Lanes.of(terms, Settled(descent.point, descent.miss, drift))
            rung = partial(_Rung, fit, separated=last.separated or bool(drift.any()))
            if entrants is None:
                return rung(last.entry_lams, ground, descent.gradient)
            assert isinstance(surface, Held)
            residuals = surface.rows.slopes(fit.B.reshape(-1, problem.outputs, 1))[0]
            if not len(passing := entrants.beyond(residuals, lam, terms)[1]):
                return rung(entrants.entry_lams, ground, descent.gradient)
            ground = self.ground(np.union1d(terms, passing))

    def ground(self, terms: Index) -> _Ground:
        problem, coordinates = self.problem, self.problem.coordinates(terms)
        surface = (held if self.entrants else surface_of)(problem, coordinates)
        return _Ground(terms, surface, yard_of(problem, coordinates))
