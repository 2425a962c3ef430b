"""A selecting penalty's path on very many terms: solve on a few, then check against them all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Index, Vector, is_sparse, ratio
from shrinkage.design.problems.objective import Objective
from shrinkage.design.sweeps.entrants import Entrants
from shrinkage.penalties.base import Penalty
from shrinkage.solvers.ladder import RUN, runs
from shrinkage.solvers.newton.following import followed
from shrinkage.solvers.newton.lanes import Lanes
from shrinkage.solvers.newton.pricing import largest_lam, tolls_of
from shrinkage.solvers.newton.settling import (
    Settled,
    begun,
    held,
    is_rough,
    settle,
    slack_of,
    yard_of,
)
from shrinkage.solvers.newton.surfaces import Held

FEW_FOLLOWED, MOST_FOLLOWED = 200, 1200  # active coefficients

Hints = Callable[[slice], Lanes]


def by_working_sets(
    problem: Objective,
    penalty: Penalty,
    entrants: Entrants,
    lams: Vector,
    start: Hints | None,
    null: Lanes,
) -> Iterator[Lanes]:
    """A few lanes at a time. `start` is the same path on all the rows, if there is one."""
    top, dense = largest_lam(problem, penalty), penalty.plain and not is_sparse(entrants.store.X)
    walk = _Walk(problem, penalty, entrants, null[np.array([0, 0])], np.full(2, top))
    for own, run in runs(lams, RUN, top if start is None or dense else 0.0):
        hint = start(run) if start and run else None
        parts = list(walk.followed(own, hint)) if dense else []
        if (done := sum(len(part.miss) for part in parts)) < len(own):
            parts.append(walk.descended(own[done:], hint and hint[done:]))
        yield from parts if run else []


@dataclass(eq=False)
class _Walk:
    problem: Objective
    penalty: Penalty
    entrants: Entrants
    last: Lanes  # the two latest fits
    last_lams: Vector

    def followed(self, lams: Vector, hint: Lanes | None) -> Iterator[Lanes]:
        """As many of the first lanes as settle one after another."""
        problem, terms = self.problem, self._likely(lams, hint)
        # Only a ridge lets more be active than there are rows, and it makes the descent quick.
        most = np.clip(1.5 * problem.margins.rows * problem.outputs, FEW_FOLLOWED, MOST_FOLLOWED)
        while len(lams) and np.count_nonzero(self.last.B[:, -1]) <= most:
            coordinates = problem.coordinates(terms)
            surface, tolls = (
                held(problem, coordinates),
                tolls_of(problem, self.penalty, terms, lams),
            )
            steps = -np.diff(np.log(np.append(self.last_lams, lams).clip(1e-300, 1e300)))
            yard = None if is_rough(problem) else yard_of(problem, coordinates)[:, 0]
            paces = ratio(steps[1:], steps[:-1]).clip(0, 1)
            B, miss = followed(
                surface, tolls, self.last.on(terms).B, paces, yard, slack_of(problem)
            )
            if not (settled := int(np.isfinite(miss).sum())):
                return
            lanes = Lanes.of(terms, Settled(B, miss, 0 * B))[:settled]
            sound, passing, near = self._checked(surface, lanes, lams[:settled])
            if sound:
                yield self._arrived(lanes[:sound], lams[:sound])
            lams, terms = lams[sound:], self._with_held(lanes.support, passing, near)

    def descended(self, lams: Vector, hint: Lanes | None) -> Lanes:
        """Coarsely until the set has settled, then finely."""
        problem, coarse, terms = self.problem, True, self._likely(lams, hint)
        guess = hint or self.last[np.full(len(lams), -1)]
        while True:
            coordinates = problem.coordinates(terms)
            surface, tolls = (
                held(problem, coordinates),
                tolls_of(problem, self.penalty, terms, lams),
            )
            descent = begun(problem, coordinates, tolls, guess.on(terms).B)
            if coarse:
                descent.roughly(surface, slack=0.05)
                found = Settled(descent.end, descent.miss, 0 * descent.step)
            else:
                found = settle(problem, descent, surface)
            guess = Lanes.of(terms, found)
            _, passing, near = self._checked(surface, guess, lams, coarse)
            if not coarse and not len(passing):
                return self._arrived(guess, lams)
            coarse = len(passing) > 0.2 * len(terms)
            terms = self._with_held(guess.support, passing, near)

    def _likely(self, lams: Vector, hint: Lanes | None) -> Index:
        terms = self._with_held(*([hint.support] if hint else []))
        return self._with_held(terms, self.entrants.likely(lams[-1], terms))

    def _with_held(self, *others: Index) -> Index:
        wanted = self.entrants.gate.spared.copy()
        for terms in (self.last.support, self.problem.whole.kept, *others):
            wanted[terms] = True
        return self.entrants.gate.with_fellows(np.flatnonzero(wanted))

    def _checked(
        self, surface: Held, lanes: Lanes, lams: Vector, coarse: bool = False
    ) -> tuple[int, Index, Index]:
        rows = surface.steering if coarse or is_rough(self.problem) else surface.rows
        residuals = rows.slopes(lanes.B.reshape(1 + len(lanes.terms), -1, len(lams)))[0]
        return self.entrants.beyond(residuals, lams, lanes.terms)

    def _arrived(self, lanes: Lanes, lams: Vector) -> Lanes:
        self.last = Lanes.joined([self.last[1:], lanes[-2:]], self.problem.whole.kept)[-2:]
        self.last_lams = np.append(self.last_lams, lams)[-2:]
        return lanes
