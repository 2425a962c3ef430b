"""A penalised quadratic, laid out in packs of eight lanes for the descent's kernel."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkage.arrays import (
    Array,
    Mask,
    Matrix,
    Vector,
    aligned_empty,
    aligned_zeros,
    read_only,
)
from shrinkage.design.sweeps.columns import packed, padded
from shrinkage.design.sweeps.curvature import Curvature, Pack
from shrinkage.penalties.prox import Bends, Bounds
from shrinkage.penalties.weights import BARRED, PenaltyWeights
from shrinkage.runtime.once import once
from shrinkage.runtime.simd import LANES
from shrinkage.runtime.threads import checkpoint, parallel_map
from shrinkage.solvers.paths.quadratic import descent, state
from shrinkage.solvers.paths.quadratic.lane_factors import Factors

USUAL_CYCLES = 15
BETWEEN_CHECKS = 5e9  # operations, before Ctrl-C is looked for


class Steps(NamedTuple):
    """Each array is (points, lanes), or broadcasts to that."""

    lams: Array  # what multiplies the weights
    ridge_lams: Array
    paces: Array  # how far a start goes straight on, as a share of the step before
    leads: Array  # 0 where later points are not to set out from this one
    radius: float  # the run ends with a point that lies beyond it


ONE = Steps(np.ones((1, 1)), np.ones((1, 1)), np.zeros((1, 1)), np.zeros((1, 1)), np.inf)


@dataclass(eq=False)
class Cycles:
    """A loss's, about a centre. A distance from there is the root mean square change in η."""

    curvature: Curvature
    weights: PenaltyWeights
    centre: Matrix
    gradient: Matrix

    def descended(
        self,
        older: Matrix,
        newer: Matrix,
        steps: Steps,
        share: Vector | float,
        most: int,
        cycle: float = 0,
    ) -> tuple[Array, Matrix, Mask]:
        """With so many cycles at most for a point. Also the lanes left short at the last one."""
        count, (size, lanes) = len(steps.lams), newer.shape
        points = np.zeros((count, state.POINT_ROWS, lanes))
        points[:, state.LAM] = np.maximum(steps.lams, 1e-100)  # what is barred stays so at λ = 0
        points[:, state.RIDGE_LAM], points[:, state.PACE] = steps.ridge_lams, steps.paces
        points[:, state.LEADS], points[:, state.SHARE] = steps.leads, share
        points[:, state.FLOOR] = (1e-30 if steps is ONE else 1e-20) * self.totals
        points[:, state.RADIUS] = steps.radius**2 * self.totals
        reached = [count]  # no pack need go further than another could
        overlap, at_once = self.curvature.overlap, int(BETWEEN_CHECKS / (cycle + 1)) + 10
        shared = self.weights, self._starts(older, newer), points, overlap, self._shift
        descents = [_Descent(pack, *shared) for pack in self._packs]
        del shared
        work = USUAL_CYCLES * cycle * count
        count = min(parallel_map(lambda own: own.run(reached, most, at_once), descents, work))
        results = [(own.found, own.points) for own in descents]
        del descents  # they and the fits would not be small together
        found, points = np.empty((count, size, lanes)), points[:count]
        for pack, (fits, marks) in zip(self._packs, results, strict=True):
            found[:, :, pack.places] = fits[:count, :, : len(pack.lanes)]
            points[:, :, pack.places] = marks[:count, :, : len(pack.lanes)]
        if self._shift is not None:
            found[:, : self.weights.outputs] += self.centre[: self.weights.outputs]
        short = ~(points[-1, state.EXCESS] <= 0)
        if not np.isfinite(found.sum()):
            sound = np.isfinite(found.sum(axis=1))
            count = int(sound.all(axis=1).argmin()) + 1
            found, points, short = found[:count], points[:count], ~sound[count - 1]
            found[-1][:, short] = newer[:, short]
        return found, points[:, state.DISTANCE], short

    @once
    def _shift(self) -> Vector | None:
        """The descent sees sparse columns uncentred, and the intercept makes up for that."""
        return None if self.weights.l1[0, 0] >= BARRED else self.curvature.shift

    def _starts(self, older: Matrix, newer: Matrix) -> tuple[Matrix, ...]:
        """The rows of `State.terms` from `GRADIENT` on."""
        given = self.gradient, self.weights.l1, self.weights.ridge, newer, older, self.centre
        return tuple(read_only(np.ascontiguousarray(each, np.float64)) for each in given)

    @once
    def _packs(self) -> list[Pack]:
        return list(self.curvature.packs())

    @once
    def totals(self) -> Vector:
        """The curvature of a shift of 1 in η. Cox's is 0, so there a usual column's stands in."""
        totals, outputs = np.empty(self.centre.shape[1]), self.weights.outputs
        for pack in self._packs:
            own = pack.diagonal[:outputs].sum(axis=0)
            usual = np.ones(len(pack.diagonal)) @ pack.diagonal / len(pack.diagonal)
            totals[pack.lanes] = np.where(own > 1e-3 * usual, own, usual)[: len(pack.lanes)]
            if pack.coupling is not None:  # the diagonal is then only a bound
                totals[pack.lanes] = pack.coupling.trace
        return totals + 1e-300


class _Descent:
    """The kernel's arguments for one pack of lanes."""

    def __init__(
        self,
        pack: Pack,
        weights: PenaltyWeights,
        given: tuple[Matrix, ...],
        points: Array,
        overlap: Vector | None,
        shift: Vector | None,
    ) -> None:
        lanes, columns, (members, starts) = padded(pack.lanes), pack.columns, weights.grouping
        own = aligned_empty((len(given[0]), state.TERM_ROWS, LANES), np.float64)
        bound = np.ones(len(own)) if overlap is None else overlap
        state.lay_out(given, lanes, pack.diagonal, bound, own.reshape(-1, LANES))
        is_single = weights.plain and weights.outputs == 1 and pack.coupling is None
        if is_centred := is_single and shift is not None:
            columns = columns._replace(centres=aligned_empty((len(own), LANES), np.float32))
        length = columns.length * columns.outputs + 2 * is_centred
        fallen = aligned_zeros((2, length, LANES), np.float32)
        work = np.empty((3 * (1 if weights.owners is None else np.diff(starts).max()), LANES))
        own_state = state.State(
            own.reshape(-1, LANES),
            fallen[0],
            fallen[1],
            members,
            starts,
            np.ones(len(starts), int),
            np.zeros(len(starts), int),
            np.full((len(starts), LANES), np.inf),
            weights.outputs,
            work,
            np.empty((len(work) + 3, LANES), np.float32),
            np.arange(len(starts) - 1),
            np.ones(1, int),
        )
        self._shifts: Matrix | None = None
        if shift is not None:
            self._shifts = np.empty((len(shift), LANES))
            state.shift_terms(pack.columns, columns.centres, own_state, shift, self._shifts)
        bounds = bends = None
        if weights.lower is not None:
            upper = np.full((len(own), 1), np.inf) if weights.upper is None else weights.upper
            bounds = Bounds(packed(weights.lower, lanes), packed(upper, lanes))
        if weights.bends is not None and weights.flats is not None:
            bends = Bends(packed(weights.bends, lanes), packed(weights.flats, lanes))
        norms = None if weights.norms is None else packed(weights.norms, lanes)
        factors = Factors.of(given[-1][:, lanes[0]]) if weights.plain and bounds is None else None
        self._arguments = columns, pack.coupling, bounds, bends, norms, factors, own_state
        self._terms = own
        self.points = points.take(lanes, 2)

    @once
    def found(self) -> Array:
        return np.empty((len(self.points), len(self._terms), LANES))

    def run(self, reached: list[int], most: int, at_once: int) -> int:
        """The points that it got to, of which the last may be left short."""
        solved = spent = 0
        while solved < (end := min(reached)):
            points, found = (
                each[solved:end].reshape(-1, LANES) for each in (self.points, self.found)
            )
            more, made = descent.descend(
                *self._arguments, points, found, min(at_once, most - spent), spent > 0
            )
            solved, spent = solved + more, 1 if more else spent + made
            last = self.points[solved - 1]
            if solved == end or (more and (last[state.DISTANCE] > last[state.RADIUS]).any()):
                break
            if spent >= most:
                self.found[solved], solved = self._terms[:, state.B], solved + 1
                break
            checkpoint()
        reached.append(solved)
        if self._shifts is not None:
            state.unshift(self._arguments[-1], self._shifts, self.found[:solved].reshape(-1, LANES))
        return solved
