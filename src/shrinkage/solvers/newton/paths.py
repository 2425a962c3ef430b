"""A penalty's whole path under any smooth loss."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector
from shrinkage.design.problems.objective import Objective
from shrinkage.design.sweeps.entrants import Entrants
from shrinkage.penalties.base import Penalty
from shrinkage.runtime.relay import let_followers_start
from shrinkage.solvers.blocks.shaped import Shaped
from shrinkage.solvers.fits import Fits
from shrinkage.solvers.ladder import RUN, runs
from shrinkage.solvers.newton.bases import on_spectrum
from shrinkage.solvers.newton.concave import along_ladder
from shrinkage.solvers.newton.lanes import Lanes
from shrinkage.solvers.newton.null import null_fit
from shrinkage.solvers.newton.pricing import entry_lams, gate_of, largest_lam, tolls_of
from shrinkage.solvers.newton.settling import (
    begun,
    held,
    is_swept,
    settle,
    surface_of,
    trial_start,
)
from shrinkage.solvers.newton.solution import Solution
from shrinkage.solvers.newton.surfaces import Known, Swept
from shrinkage.solvers.newton.tolls import BARRED, Tolls
from shrinkage.solvers.newton.trail import Trail
from shrinkage.solvers.newton.working_sets import Hints, by_working_sets

MOST_HELD = 2**22  # numbers in the η of one run
MOST_REMEMBERED = 16


@dataclass(frozen=True, eq=False)
class _Earlier:
    """A path on all the rows, for folds and longer grids to start from."""

    kind: tuple[object, ...]
    lams: Vector
    trail: Trail
    known: Known | None


def by_newton(problem: Objective, penalty: Penalty, lams: Matrix) -> Fits:
    own = lams[:, 0]
    wide = len(problem.live) > problem.free_rows and problem.decomposable
    if penalty.plain and not penalty.selects and (wide or not own.any()):
        return on_spectrum(problem, own).fits(lams)
    lanes = _Path(problem, penalty, own).solved()
    tolls = tolls_of(problem, penalty, lanes.terms, own)
    ridged = bool(penalty.ridge(own).any()) or penalty.fellows is not None
    return _solution(problem, lanes, tolls, ridged).fits(lams)


def relaxed(shrunk: Solution, lams: Matrix) -> Fits:
    """Each support refitted with no penalty."""
    problem, coordinates, tolls = shrunk.problem, shrunk.coordinates, shrunk.tolls
    ridges = np.where(np.arange(len(shrunk.B))[:, None] < problem.outputs, tolls.ridges, 0)
    tolls = replace(tolls, limits=BARRED * (tolls.cornered & (shrunk.B == 0)), ridges=ridges)
    if isinstance(tolls, Shaped):
        tolls = replace(tolls, norms=None, owners=None)
    descent = begun(problem, coordinates, tolls, shrunk.B)
    found = settle(problem, descent, surface_of(problem, coordinates))
    return _solution(problem, Lanes.of(coordinates.terms, found), tolls, False).fits(lams)


def _solution(problem: Objective, lanes: Lanes, tolls: Tolls, ridged: bool) -> Solution:
    B = lanes.B
    # Of equally good fits, the one whose middle is at 0.
    if problem.loss.coupled and not ridged and not isinstance(tolls, Shaped):
        shaped = B.reshape(-1, problem.outputs, B.shape[1])
        B = np.where(
            tolls.positive,
            B,
            (
                shaped
                - np.median(shaped, 1, keepdims=True)
                * tolls.limits.reshape(shaped.shape).all(axis=1, keepdims=True)
            ).reshape(B.shape),
        )
    shrunk, coordinates = ~problem.scaling.kept[lanes.terms], problem.coordinates(lanes.terms)
    return Solution(problem, coordinates, B, tolls, shrunk, lanes.miss, lanes.drift, ridged)


class _Path:
    def __init__(self, problem: Objective, penalty: Penalty, lams: Vector) -> None:
        self.problem, self.penalty, self.lams = problem, penalty, lams
        whole = problem.whole
        self.terms = np.sort(np.append(whole.kept, whole.live), kind="stable")
        self.memory: list[_Earlier] = whole.found.setdefault("paths", [])
        ridge = penalty.ridge(np.zeros(1))[0] / problem.share
        self.kind = type(penalty), penalty.emphasis is None, penalty.positive, f"{ridge:.6e}"

    def solved(self) -> Lanes:
        if self.penalty.concave:
            return along_ladder(self.problem, self.penalty, self.lams, self.terms)
        earlier = next((each for each in self.memory[::-1] if each.kind == self.kind), None)
        start, known = None, None
        if earlier is not None:
            gaps = np.abs(_logs(earlier.lams) - _logs(self.lams / self.problem.share)[:, None])
            start = partial(_nearest, earlier.trail, nearest := gaps.argmin(axis=1))
            if earlier.known and self.problem.share > 0.5:
                known = earlier.known.of(nearest)
        if is_swept(self.problem, 1 + len(self.terms)):
            lanes, known = self._swept(start(slice(None)) if start else None, known)
        elif entrants := self._entrants():
            return self._by_working_sets(entrants, start)
        else:
            lanes = self._held(start(slice(None)) if start else None)
        self._remembered(known).add(lanes)
        return lanes

    def _remembered(self, known: Known | None) -> Trail:
        trail = Trail(len(self.lams), self.problem.whole.kept)
        if self.problem.share == 1:
            others = [each for each in self.memory if each.kind != self.kind]
            own = _Earlier(self.kind, self.lams, trail, known)
            self.memory[:] = [*others[-MOST_REMEMBERED:], own]
        return trail

    def _entrants(self) -> Entrants | None:
        problem, penalty = self.problem, self.penalty
        if not penalty.selects:
            return None
        return Entrants.of(problem, gate_of(problem, penalty), entry_lams(problem, penalty))

    def _by_working_sets(self, entrants: Entrants, start: Hints | None) -> Lanes:
        """One run after another leaves threads idle, so the folds set out behind it."""
        parts = by_working_sets(
            self.problem, self.penalty, entrants, self.lams, start, self._null()
        )
        trail, found = self._remembered(None), []
        try:
            let_followers_start()
            for part in parts:
                trail.add(part)
                found.append(part)
        except BaseException:
            self.memory[:] = [each for each in self.memory if each.trail is not trail]
            raise
        return Lanes.joined(found, self.problem.whole.kept)

    def _null(self) -> Lanes:
        null = null_fit(self.problem.whole).B.reshape(-1, 1)
        return Lanes(self.problem.whole.kept, null, 0 * null, np.zeros(1), self.problem.outputs)

    def _swept(self, start: Lanes | None, known: Known | None) -> tuple[Lanes, Known]:
        problem, coordinates = self.problem, self.problem.coordinates(self.terms)
        tolls = tolls_of(problem, self.penalty, self.terms, self.lams)
        B = start.on(self.terms).B if start else trial_start(problem, coordinates, tolls)
        surface = Swept(problem, coordinates, known if problem.share < 1 else None)
        descent = begun(problem, coordinates, tolls, B)
        found = settle(problem, descent, surface)
        assert surface.formed is not None
        return Lanes.of(self.terms, found), Known(found.B, descent.gradient, surface.formed)

    def _held(self, start: Lanes | None) -> Lanes:
        problem, penalty, coordinates = (
            self.problem,
            self.penalty,
            self.problem.coordinates(self.terms),
        )
        surface, found, last = held(problem, coordinates), [], self._null()
        most = max(MOST_HELD // (problem.margins.rows * problem.outputs), RUN)
        laddered = start is None and penalty.selects and len(self.terms) > 50
        top = largest_lam(problem, penalty) if laddered else 0.0
        for lams, run in runs(self.lams, most if start else min(most, 2 * RUN), top):
            guess = start[run] if start and run else last[np.full(len(lams), -1)]
            tolls = tolls_of(problem, penalty, self.terms, lams)
            descent = begun(problem, coordinates, tolls, guess.on(self.terms).B)
            last = Lanes.of(self.terms, settle(problem, descent, surface))
            found += [last] if run else []
        return Lanes.joined(found, problem.whole.kept)


def _nearest(trail: Trail, nearest: Index, run: slice) -> Lanes:
    return trail.at(nearest[run])


def _logs(lams: Vector) -> Vector:
    logs: Vector = np.log(lams.clip(1e-300, 1e300))
    return logs
