"""A penalty's whole path under any smooth loss."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector
from shrinkage.design.problems.objective import Objective
from shrinkage.design.sweeps.curvature import Formed
from shrinkage.design.sweeps.entrants import Entrants
from shrinkage.penalties.base import Penalty
from shrinkage.solvers.fits import Fits
from shrinkage.solvers.newton.bases import on_spectrum
from shrinkage.solvers.newton.null import null_fit, priced
from shrinkage.solvers.newton.settling import (
    Settled,
    begun,
    held,
    is_swept,
    settle,
    surface_of,
    trial_start,
)
from shrinkage.solvers.newton.solution import Solution
from shrinkage.solvers.newton.surfaces import Swept
from shrinkage.solvers.newton.tolls import BARRED, Tolls

RUN = 16  # lanes that share a working set
REACH = 0.4  # of the last λ solved: how far a cold run of a selecting penalty may go
MOST_HELD = 2**22  # numbers in the η of one run
MOST_REMEMBERED = 16


@dataclass(frozen=True, eq=False)
class _Lanes:
    """Fits on some terms. Each matrix is flat."""

    terms: Index
    B: Matrix
    drift: Matrix
    miss: Vector
    outputs: int

    @classmethod
    def of(cls, terms: Index, found: Settled) -> Self:
        return cls(terms, found.B, found.drift, found.miss, len(found.B) // (1 + len(terms)))

    @classmethod
    def joined(cls, runs: list[Self], kept: Index) -> Self:
        terms = np.unique(np.concatenate([kept, *(run.support for run in runs)]))
        B, drift, miss = zip(
            *((each.B, each.drift, each.miss) for each in (run.on(terms) for run in runs)),
            strict=True,
        )
        return cls(terms, np.hstack(B), np.hstack(drift), np.concatenate(miss), runs[0].outputs)

    @property
    def support(self) -> Index:
        return self.terms.compress(self.B.reshape(1 + len(self.terms), -1)[1:].any(axis=1))

    def __getitem__(self, lanes: Index | slice) -> Self:
        return replace(self, B=self.B[:, lanes], drift=self.drift[:, lanes], miss=self.miss[lanes])

    def on(self, terms: Index) -> Self:
        _, here, there = np.intersect1d(self.terms, terms, True, return_indices=True)

        def moved(values: Matrix) -> Matrix:
            placed = np.zeros((1 + len(terms), self.outputs * values.shape[1]))
            placed[np.append(0, 1 + there)] = values.reshape(1 + len(self.terms), -1)[
                np.append(0, 1 + here)
            ]
            return placed.reshape(-1, values.shape[1])

        return replace(self, terms=terms, B=moved(self.B), drift=moved(self.drift))


@dataclass(frozen=True, eq=False)
class _Earlier:
    """A path on all the rows, for folds and longer grids to start from."""

    kind: tuple[object, ...]
    lams: Vector
    lanes: _Lanes
    formed: Formed | None


def by_newton(problem: Objective, penalty: Penalty, lams: Matrix) -> Fits:
    own = lams[:, 0]
    wide = len(problem.live) > problem.free_rows and problem.decomposable
    if not penalty.selects and (wide or not own.any()):
        return on_spectrum(problem, own).fits(lams)
    lanes = _Path(problem, penalty, own).solved()
    tolls = _tolls(problem, penalty, lanes.terms, own)
    ridged = bool(penalty.ridge(own).any())
    return _solution(problem, lanes, tolls, ridged).fits(lams)


def relaxed(shrunk: Solution, lams: Matrix) -> Fits:
    """Each support refitted with no penalty."""
    problem, coordinates, tolls = shrunk.problem, shrunk.coordinates, shrunk.tolls
    ridges = np.where(np.arange(len(shrunk.B))[:, None] < problem.outputs, tolls.ridges, 0)
    tolls = replace(tolls, limits=BARRED * (tolls.cornered & (shrunk.B == 0)), ridges=ridges)
    descent = begun(problem, coordinates, tolls, shrunk.B)
    found = settle(problem, descent, surface_of(problem, coordinates))
    return _solution(problem, _Lanes.of(coordinates.terms, found), tolls, False).fits(lams)


def _solution(problem: Objective, lanes: _Lanes, tolls: Tolls, ridged: bool) -> Solution:
    B = lanes.B
    if problem.loss.coupled and not ridged:  # of equally good fits, the one whose middle is at 0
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


def _tolls(problem: Objective, penalty: Penalty, terms: Index, lams: Vector) -> Tolls:
    multiplier, shrunk = problem.units.multiplier[terms], ~problem.scaling.kept[terms]
    to_theta = problem.to_theta(terms)
    finite = np.minimum(lams, BARRED**0.5)
    limits = np.outer(shrunk * to_theta * np.sqrt(problem.scaling.factors[terms]), finite / 2)
    limits *= penalty.selects
    empty = np.isinf(lams)
    if problem.share == 1 and penalty.selects:  # so that rounding lets nothing in at λ_max
        empty |= lams >= (1 - 1e-9) * _largest(problem, penalty)
    limits[(multiplier == 0)[:, None] | (shrunk[:, None] & empty)] = BARRED
    ridges = np.outer(shrunk * to_theta**2, penalty.ridge(finite))
    return priced(problem, limits, ridges, shrunk & penalty.positive)


def _entry_lams(problem: Objective, penalty: Penalty) -> Vector:
    """The λ at which each term would leave the null fit of all the rows."""
    cross = null_fit(problem.whole).cross
    pulls = (cross if penalty.positive else np.abs(cross)).max(axis=1)
    lams: Vector = 2 * problem.share * pulls / np.sqrt(problem.scaling.factors)
    return lams


def _largest(problem: Objective, penalty: Penalty) -> float:
    return float(_entry_lams(problem, penalty).max(initial=0))


class _Path:
    def __init__(self, problem: Objective, penalty: Penalty, lams: Vector) -> None:
        self.problem, self.penalty, self.lams = problem, penalty, lams
        whole = problem.whole
        self.terms = np.union1d(whole.kept, whole.live)
        self.memory: list[_Earlier] = whole.found.setdefault("paths", [])
        ridge = penalty.ridge(np.zeros(1))[0] / problem.share
        self.kind = penalty.selects, penalty.positive, f"{ridge:.6e}"

    def solved(self) -> _Lanes:
        earlier = next((each for each in self.memory[::-1] if each.kind == self.kind), None)
        start, formed = None, None
        if earlier is not None:
            nearest = np.abs(
                _logs(earlier.lams) - _logs(self.lams / self.problem.share)[:, None]
            ).argmin(axis=1)
            start = earlier.lanes[nearest]
            if earlier.formed and np.array_equal(nearest, np.arange(len(nearest))):
                formed = replace(earlier.formed, share=self.problem.share)
        if is_swept(self.problem, 1 + len(self.terms)):
            lanes, formed = self._swept(start, formed)
        else:
            lanes = self._held(start)
        if self.problem.share == 1:
            others = [each for each in self.memory if each.kind != self.kind]
            self.memory[:] = [
                *others[-MOST_REMEMBERED:],
                _Earlier(self.kind, self.lams, lanes, formed),
            ]
        return lanes

    def _swept(self, start: _Lanes | None, formed: Formed | None) -> tuple[_Lanes, Formed | None]:
        problem, coordinates = self.problem, self.problem.coordinates(self.terms)
        tolls = _tolls(problem, self.penalty, self.terms, self.lams)
        B = start.on(self.terms).B if start else trial_start(problem, coordinates, tolls)
        surface = Swept(problem, coordinates, formed)
        found = settle(problem, begun(problem, coordinates, tolls, B), surface)
        return _Lanes.of(self.terms, found), surface.formed

    def _held(self, start: _Lanes | None) -> _Lanes:
        problem, whole = self.problem, self.problem.whole
        null = null_fit(whole).B.reshape(-1, 1)
        last = _Lanes(whole.kept, null, 0 * null, np.zeros(1), problem.outputs)
        entrants = None
        if self.penalty.selects:
            entrants = Entrants.of(
                problem, self.penalty.positive, _entry_lams(problem, self.penalty)
            )
        surface = None if entrants else held(problem, problem.coordinates(self.terms))
        most = RUN if entrants else max(MOST_HELD // (problem.margins.rows * problem.outputs), RUN)
        found = []
        for lams, run in self._runs(most if start else min(most, 2 * RUN), start is None):
            guess = start[run] if start and run else last[np.full(len(lams), -1)]
            if entrants:
                last = self._on_working_set(entrants, lams, guess, last)
            else:
                assert surface is not None
                tolls = _tolls(problem, self.penalty, self.terms, lams)
                descent = begun(
                    problem, problem.coordinates(self.terms), tolls, guess.on(self.terms).B
                )
                last = _Lanes.of(self.terms, settle(problem, descent, surface))
            found += [last] if run else []
        return _Lanes.joined(found, whole.kept)

    def _runs(self, most: int, cold: bool) -> Iterator[tuple[Vector, slice | None]]:
        """Penalties to solve together, and their places. Those with none only lead up to others."""
        lams, first = self.lams, 0
        top = reached = _largest(self.problem, self.penalty)
        laddered = cold and self.penalty.selects and len(self.terms) > 50
        while first < len(lams):
            count = most
            if laddered and reached > 1e-4 * top:
                count = min(most, int(np.count_nonzero(lams[first:] >= REACH * reached)))
            run = slice(first, first + count) if count else None
            own = np.array([REACH * reached]) if run is None else lams[run]
            yield own, run
            first, reached = first + count, min(reached, own[-1])

    def _on_working_set(
        self, entrants: Entrants, lams: Vector, guess: _Lanes, last: _Lanes
    ) -> _Lanes:
        """Coarsely until the set has settled, then finely, and checked against every term."""
        problem, coarse = self.problem, True
        terms = np.union1d(
            np.union1d(guess.support, last[np.array([-1])].support), problem.whole.kept
        )
        terms = np.union1d(terms, entrants.likely(lams[-1], terms))
        while True:
            coordinates = problem.coordinates(terms)
            tolls, surface = _tolls(problem, self.penalty, terms, lams), held(problem, coordinates)
            descent = begun(problem, coordinates, tolls, guess.on(terms).B)
            if coarse:
                descent.roughly(surface, slack=0.05)
                found = Settled(descent.end, descent.miss, 0 * descent.step)
            else:
                found = settle(problem, descent, surface)
            guess = _Lanes.of(terms, found)
            residuals = surface.rows.slopes(found.B.reshape(len(coordinates), -1, len(lams)))[0]
            passing, near = entrants.beyond(residuals, lams, terms)
            if not coarse and not len(passing):
                return guess
            coarse = len(passing) > 0.2 * len(terms)
            terms = np.union1d(
                np.union1d(guess.support, problem.whole.kept), np.union1d(passing, near)
            )


def _logs(lams: Vector) -> Vector:
    logs: Vector = np.log(lams.clip(1e-300, 1e300))
    return logs
