"""A concave penalty's path under any smooth loss: one λ after another, from the empty model.

A fold never starts from the fit to all the rows, which would keep what its test rows let in.
"""

from dataclasses import dataclass, replace

import numpy as np

from shrinkage.arrays import Index, Mask, Matrix, Vector
from shrinkage.design.problems.objective import Objective
from shrinkage.design.sweeps.curvature import Curvature
from shrinkage.design.sweeps.entrants import Entrants
from shrinkage.penalties.base import Penalty
from shrinkage.solvers.blocks.shaped import Shaped
from shrinkage.solvers.ladder import ladder
from shrinkage.solvers.newton.descent import GOAL, Descent
from shrinkage.solvers.newton.lanes import Lanes
from shrinkage.solvers.newton.null import null_fit
from shrinkage.solvers.newton.pricing import entry_lams, gate_of, tolls_of
from shrinkage.solvers.newton.quadratic import stepped
from shrinkage.solvers.newton.settling import Settled, held, surface_of, yard_of
from shrinkage.solvers.newton.surfaces import Held, Surface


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
            self.step[:], self._fallback = stepped(self._fallback, *given) - self.point, None
            self.step *= self.bounded(self.point, self.step)
        return super()._propose(surface, lanes, accepted, going, reduction)


@dataclass(frozen=True, eq=False)
class _Rung:
    fit: Lanes
    gradient: Matrix | None  # on the fit's terms
    entry_lams: Vector


def along_ladder(problem: Objective, penalty: Penalty, lams: Vector, every: Index) -> Lanes:
    null, entries = null_fit(problem).B.reshape(-1, 1), entry_lams(problem, penalty)
    steps, rungs, places = ladder(entries.max(initial=0), lams)
    walk = _Walk(problem, penalty, every, entries)
    last = _Rung(Lanes(problem.kept, null, 0 * null, np.zeros(1), problem.outputs), None, entries)
    found = []
    for lam, is_rung in zip(steps[:, None], rungs, strict=True):
        reached = walk.step(last, lam)
        found.append(reached.fit)
        last = reached if is_rung else last
    return Lanes.joined([found[place] for place in places], problem.whole.kept)


class _Walk:
    def __init__(self, problem: Objective, penalty: Penalty, every: Index, entries: Vector) -> None:
        self.problem, self.penalty = problem, penalty
        self.entrants = Entrants.of(problem, gate_of(problem, penalty), entries)
        self._work_on(every if self.entrants is None else problem.whole.kept)

    def step(self, last: _Rung, lam: Vector) -> _Rung:
        problem, entrants = self.problem, self.entrants
        if entrants and np.delete(last.entry_lams, self.terms).max(initial=0) > lam[0]:
            inside = np.union1d(last.fit.support, problem.whole.kept)
            near = replace(entrants, entry_lams=last.entry_lams).likely(0.9 * lam[0], inside)
            self._work_on(np.union1d(inside, near))
        while True:
            tolls, start = (
                tolls_of(problem, self.penalty, self.terms, lam),
                last.fit.on(self.terms).B,
            )
            is_known = last.gradient is not None and last.fit.terms is self.terms
            if is_known and (tolls.violation(start, last.gradient) <= GOAL * self.yard).all():  # type: ignore[arg-type]
                return last
            descent = _Cautious.begun(tolls, self.yard, start, start)
            descent.exactly(self.surface)
            drift = descent.taken * descent.drifting
            if not drift.any() and descent.miss[0] <= GOAL and (descent.point == start).all():
                drift = last.fit.on(self.terms).drift
            fit = Lanes.of(self.terms, Settled(descent.point, descent.miss, drift))
            if entrants is None:
                return _Rung(fit, descent.gradient, last.entry_lams)
            assert isinstance(self.surface, Held)
            residuals = self.surface.rows.slopes(fit.B.reshape(-1, problem.outputs, 1))[0]
            _, passing, _ = entrants.beyond(residuals, lam, self.terms)
            if not len(passing):
                return _Rung(fit, descent.gradient, entrants.entry_lams)
            self._work_on(np.union1d(self.terms, passing))

    def _work_on(self, terms: Index) -> None:
        problem, coordinates = self.problem, self.problem.coordinates(terms)
        self.terms, self.yard = terms, yard_of(problem, coordinates)
        self.surface = (held if self.entrants else surface_of)(problem, coordinates)
