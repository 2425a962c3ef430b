"""The least of a quadratic plus a penalty, in every lane and for one λ after another.

Coordinate descent goes first. A lane on which it has spent what a factorisation would cost is
finished exactly, on its Hessian's block.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from shrinkage.arrays import (
    Array,
    Index,
    Mask,
    Matrix,
    Vector,
    aligned_empty,
    aligned_zeros,
    column_products,
)
from shrinkage.design.sweeps.columns import packed, padded
from shrinkage.design.sweeps.curvature import Curvature, Formed, Hessian, Implicit, Pack, overlap_in
from shrinkage.messages import Argument, Message
from shrinkage.penalties.prox import Bends, Bounds
from shrinkage.penalties.weights import BARRED, PenaltyWeights
from shrinkage.runtime import memory
from shrinkage.runtime.once import once
from shrinkage.runtime.simd import LANES
from shrinkage.runtime.threads import blas_for, checkpoint, parallel_map
from shrinkage.solvers.paths.quadratic import descent, state
from shrinkage.solvers.paths.quadratic.factored import (
    DAMPING,
    by_dual,
    by_pivots,
    made_positive,
    solved,
)
from shrinkage.solvers.paths.quadratic.lane_factors import Factors
from shrinkage.solvers.paths.quadratic.on_face import on_face

MOST_FACTORED = 4000  # coefficients
MOST_CYCLES, DEAR_CYCLES, LEAST_CYCLES, USUAL_CYCLES = 5000, 2000, 100, 15
# In operations: Python's share of a factorisation; an entry in a cycle; and a coordinate there.
CALL, ENTRY, COORDINATE = 3e7, 10, 600
BETWEEN_CHECKS = 5e9  # operations, before Ctrl-C is looked for
NEAR = 0.75  # of its threshold: a gradient whose coordinate joins a factored block
MOST_ROUNDS, MOST_BLOCKS, LEAST_JOINING = 100, 8, 60
LEAST_RIDGE = 1e-10  # of the trace, for the dual, which divides by it
FEWER = Message("Give a larger ", Argument("lam"), ".")
FEW = 150  # coefficients, whose factor costs less than a call of the kernel


class Steps(NamedTuple):
    """Each array is (points, lanes), or broadcasts to that."""

    lams: Array  # what multiplies the weights
    ridge_lams: Array
    paces: Array  # how far a start goes straight on, as a share of the step before
    leads: Array  # 0 where later points are not to set out from this one
    radius: float  # the run ends with a point that lies beyond it


_ONE = Steps(np.ones((1, 1)), np.ones((1, 1)), np.zeros((1, 1)), np.zeros((1, 1)), np.inf)


@dataclass(eq=False)
class Quadratic:
    """A loss's, about a centre. A distance from there is the root mean square change in η."""

    curvature: Curvature
    weights: PenaltyWeights
    centre: Matrix
    gradient: Matrix

    def least(self, share: Vector | float, eager: int = 0) -> tuple[Matrix, Vector]:
        """To within about a `share` of its distance, which is given too unless a factor was used.

        One is used at once wherever that is cheap if `eager` is 1, and wherever it can be if 2.
        """
        centre, lanes = self.centre, self.centre.shape[1]
        count, most = float(len(centre)), 0
        if self.weights.smooth and self.formed and count <= FEW:
            return self._by_factors()
        if lanes > 3 or count > FEW:
            count, _, most = self._budget
        is_cheap = (
            lanes <= 3 and (count <= FEW or most <= LEAST_CYCLES) and not self.weights.concave
        )
        if eager >= 2 and most >= DEAR_CYCLES and self._order(count) ** 3 > CALL:
            share = share / 30  # a factor is so dear that a closer descent has its turn first
        elif eager + is_cheap >= 2 and self._order(count) <= MOST_FACTORED:
            B = centre.copy()
            for lane in range(lanes):
                self._finish(B, self.weights, lane, float(np.min(share)))
            return B, np.full(lanes, np.nan)
        found, distances = self.along(centre, centre, _ONE, share)
        return found[0], distances[0]

    def along(
        self, older: Matrix, newer: Matrix, steps: Steps, share: Vector | float
    ) -> tuple[Array, Matrix]:
        """The fits that follow these two, as (points, coordinates, lanes), and their distances."""
        _, cycle, most = self._budget
        found, squares, short = self._descended(older, newer, steps, share, most, cycle)
        if short.any():
            weights = self._weights_at(steps, last := len(found) - 1)
            for lane in np.flatnonzero(short).tolist():
                self._finish(found[last], weights, lane, float(np.min(share)))
            step = (found[last] - self.centre)[:, short]
            squares[last, short] = column_products(step, self.curvature.of(short).times(step))
        return found, np.sqrt(np.abs(squares / self._totals))

    def exactly_along(self, newer: Matrix, steps: Steps) -> tuple[Array, Matrix]:
        """As `along`, with no descent."""
        lams, weights = np.maximum(steps.lams, 1e-100), self._weights_at(_ONE, 0)
        slopes = self.gradient - self.curvature.times(newer - self.centre)
        recentred = replace(self, centre=newer, gradient=slopes)

        def solved(lane: int) -> Matrix:
            return recentred._exactly(newer[:, lane], weights, lane, 0.0, lams[:, lane])

        count, lanes = self._budget[0], range(newer.shape[1])
        work = len(lanes) * self._order(count) * count * (self._order(count) + 10 * len(lams))
        with blas_for(work / len(lanes)):
            found = np.transpose(parallel_map(solved, lanes, work), (2, 1, 0))
        if steps.radius == np.inf:
            return found, np.zeros(lams.shape)
        squares = [
            column_products(each, self.curvature.times(each)) for each in found - self.centre
        ]
        return found, np.sqrt(np.abs(squares / self._totals))

    def lag(self, found: Array, steps: Steps) -> float:
        """How far the last of these fits lies from the exact one, in the last lane."""
        B, lane = found[-1].copy(), found.shape[2] - 1
        self._finish(B, self._weights_at(steps, len(found) - 1), lane, 0.0)
        step, own = (B - found[-1])[:, [lane]], self.curvature.of(np.array([lane]))
        return float(np.sqrt(abs(step[:, 0] @ own.times(step)[:, 0]) / self._totals[lane]))

    def _weights_at(self, steps: Steps, point: int) -> PenaltyWeights:
        lanes = np.zeros(self.centre.shape[1])
        return self.weights.scaled(steps.lams[point] + lanes, steps.ridge_lams[point] + lanes)

    def _by_factors(self) -> tuple[Matrix, Vector]:
        """Where the penalty is smooth, one linear solve a lane is all that it takes."""
        weights, curvature, B = self.weights, self.curvature, self.centre.copy()
        assert isinstance(curvature, Formed)
        slopes, squares = self.gradient - weights.ridge * B, np.zeros(B.shape[1])
        for lane in np.flatnonzero(np.isfinite(slopes.sum(axis=0))).tolist():
            if len(free := (~weights.barred[:, lane]).nonzero()[0]):
                block = curvature.block(free, lane)
                gram = _damped(block.copy(), free, weights, curvature.rounding, lane)
                gram.flat[:: len(gram) + 1] += weights.ridge[free, lane]
                step = solved(gram, slopes[free, lane])
                B[free, lane] += step
                squares[lane] = step @ block @ step
        return B, np.sqrt(np.abs(squares / curvature.weights))

    @property
    def formed(self) -> bool:
        return isinstance(self.curvature, Formed)

    @property
    def cycle_cost(self) -> float:
        return self._budget[1]

    @once
    def _budget(self) -> tuple[float, float, int]:
        """The coefficients on a lane's face, a cycle's cost, and the cycles that factors would."""
        B = self.centre
        free, lanes = (B != 0) | ~self.weights.cornered, B.shape[1]
        count = np.count_nonzero(free) / lanes + 1
        entries, block = self.curvature.costs(count)
        cycle = min(1.5 * count + 0.05 * len(B), len(B)) * (
            ENTRY * entries + COORDINATE
        ) + 20 * len(B)
        order = self._order(count)
        work = 2 * block + count**3 if order == count else 20 * count * order**2
        factor = (CALL + work) * (1 if self.weights.plain else 4)
        most = min(lanes, LANES) * factor / cycle if order <= MOST_FACTORED else MOST_CYCLES
        return (
            count,
            cycle,
            int(min(max(most, LEAST_CYCLES * (5 if self.weights.concave else 1)), MOST_CYCLES)),
        )

    def _order(self, count: float) -> float:
        """Of the factor for so many coefficients. The dual's is the number of rows."""
        curvature = self.curvature
        if not isinstance(curvature, Implicit) or count < max(2 * len(curvature.h), FEW):
            return count
        return len(curvature.h) if curvature.has_root and self._is_ridged(count) else count

    def _is_ridged(self, count: float) -> bool:
        """Whether it is an elastic net's, with enough of a ridge on all that the lasso shrinks."""
        weights = self.weights
        if not weights.plain or weights.ridge[0].any():
            return False
        held = (weights.cornered | (weights.ridge > 0)) & ~weights.barred
        is_enough = weights.ridge >= LEAST_RIDGE * count * self._totals
        is_alike = weights.lower is None or np.isfinite(weights.lower[held]).all()
        return bool(held.any() and is_alike and is_enough[held].all())

    def _descended(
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
        points[:, state.FLOOR] = (1e-30 if steps is _ONE else 1e-20) * self._totals
        points[:, state.RADIUS] = steps.radius**2 * self._totals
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

    def _starts(self, older: Matrix, newer: Matrix) -> Array:
        """The rows of `State.terms` from `GRADIENT` on, as (rows, coordinates, lanes)."""
        weights, centre = self.weights, self.centre
        starts = np.empty((state.TERM_ROWS - state.GRADIENT, *centre.shape))
        given = self.gradient, weights.l1, weights.ridge, newer, older, centre
        for row, values in zip(starts, given, strict=True):
            row[:] = values
        return starts

    @once
    def _packs(self) -> list[Pack]:
        return list(self.curvature.packs())

    @once
    def _totals(self) -> Vector:
        """The curvature of a shift of 1 in η. Cox's is 0, so there a usual column's stands in."""
        totals, outputs = np.empty(self.centre.shape[1]), self.weights.outputs
        for pack in self._packs:
            own = pack.diagonal[:outputs].sum(axis=0)
            usual = np.ones(len(pack.diagonal)) @ pack.diagonal / len(pack.diagonal)
            totals[pack.lanes] = np.where(own > 1e-3 * usual, own, usual)[: len(pack.lanes)]
            if pack.coupling is not None:  # the diagonal is then only a bound
                totals[pack.lanes] = pack.coupling.trace
        return totals + 1e-300

    def _finish(self, B: Matrix, weights: PenaltyWeights, lane: int, share: float) -> None:
        # NumPy's BLAS and SciPy's take turns here, and the idle one's threads would spin.
        with blas_for(self._order(self._budget[0]) ** 3):
            B[:, lane] = self._exactly(B[:, lane], weights, lane, share, np.ones(1))[:, 0]

    def _exactly(
        self, start: Vector, weights: PenaltyWeights, lane: int, share: float, lams: Vector
    ) -> Matrix:
        """On the coordinates that are near their thresholds, until no other passes one.

        It has a column for each multiple of the L1 weights. Only an elastic net may have several.
        """
        one, is_alone = np.array([lane]), self.centre.shape[1] == 1
        own, curvature = (
            (weights, self.curvature) if is_alone else (weights.of(one), self.curvature.of(one))
        )
        each, curvatures = own, curvature
        if (lams != 1).any():
            every = np.zeros(len(lams), int)
            each, curvatures = own.of(every).scaled(lams, every + 1.0), curvature.of(every)
        B, is_smooth = own.feasible(start[:, None]).repeat(len(lams), 1), own.smooth
        near, first = np.zeros(len(B), bool), 0
        for _ in range(1 if is_smooth else MOST_BLOCKS):
            checkpoint()
            slopes, moved = self.gradient[:, one] + 0 * lams, B - self.centre[:, one]
            slopes = slopes - curvatures.times(moved) if moved.any() else slopes
            if near.any():
                if not (is_short := (each.violation(B, slopes) > 0)[~near].any(axis=0)).any():
                    break
                first = int(is_short.argmax())
            near |= is_smooth or _joining(each, B, slopes, near)
            if own.norms is not None:
                near = np.asarray(own.over_blocks(near * 1.0) > 0)
            near &= ~own.barred[:, 0]
            chosen = np.flatnonzero(near)
            order, b, slope = self._order(len(chosen)), B[chosen, first], slopes[chosen, first]
            if not 0 < order <= MOST_FACTORED or not np.isfinite(slopes).all():
                break
            some, rest = own.among(chosen), lams[first:]
            if order < len(chosen) and isinstance(curvature, Implicit):
                memory.require(4 * order * len(chosen), f"A copy of {len(chosen):,} terms", FEWER)
                B[chosen, first:] = by_dual(curvature.root(chosen, 0), some, b, slope, rest)
                continue
            gram = _damped(curvature.block(chosen, 0), chosen, own, curvature.rounding)
            if own.plain:
                B[chosen, first:] = by_pivots(gram, some, b, slope, rest)
            else:
                B[chosen] = _by_faces(gram, some, b[:, None], slope[:, None], share)
        return B


def _joining(weights: PenaltyWeights, B: Matrix, slopes: Matrix, held: Mask) -> Mask:
    """The faces, and the nearest others. Among a spectrum's columns, nearly all are near."""
    face = (weights.face(B) | (B != 0)).any(axis=1)
    nearness = weights.violation(B, slopes / NEAR).max(axis=1) * ~(face | held)
    most = max(int(np.count_nonzero(face | held)) // (1 if held.any() else 2), LEAST_JOINING)
    least = np.partition(nearness, -most - 1)[-most - 1] if most < len(B) else 0
    return np.asarray(face | (nearness > least))


def _damped(
    gram: Matrix, chosen: Index, weights: PenaltyWeights, rounding: float, lane: int = 0
) -> Matrix:
    """So that no direction is quite flat, or curves down by rounding."""
    gram = gram.astype(np.float64, copy=False)
    diagonal = gram.diagonal().clip(0) * (1 + rounding)
    gram.flat[:: len(gram) + 1] = diagonal + DAMPING * diagonal.max() + 1e-250
    if weights.outputs > 1 and weights.classes:  # adding one number to every class changes no loss
        terms = chosen // weights.outputs
        smooth = ~weights.cornered[:, lane].reshape(-1, weights.outputs)[terms].any(axis=1)
        added = smooth * (np.bincount(terms, gram.diagonal()) / weights.outputs**2)[terms]
        gram += (terms[:, None] == terms) * added
    return gram


def _by_faces(
    gram: Matrix, weights: PenaltyWeights, b: Matrix, slope: Matrix, share: float
) -> Matrix:
    """Newton's method on the face, in turn with a few cycles that let blocks in and out."""
    gram = made_positive(gram)  # or the steps would run off along what rounding has bent down
    roots, (members, starts) = np.sqrt(gram.diagonal())[:, None], weights.grouping
    overlap = None if weights.owners is None else overlap_in(gram, weights.owners)
    weight = gram.diagonal().mean()
    curvature = Formed((Hessian(gram, weight),), np.array([weight]), overlap=overlap)

    def by_block(values: Matrix) -> Vector:
        return np.maximum.reduceat(values[members, 0], starts[:-1])

    goal = max(min(share, 1e-3) * (weights.violation(b, slope) / roots).max(), 1e-300)
    entered, admitting = by_block(b != 0), len(starts)
    for _ in range(MOST_ROUNDS + len(b)):
        checkpoint()
        on_face(gram, weights, b, slope, goal)
        inside, violations = by_block(b != 0), by_block(weights.violation(b, slope) / roots)
        if violations.max() <= goal + 1e-15 * np.abs(roots * b).sum():
            break
        if entered.any():  # near-copies would all enter, and leave one step at a time
            left = np.count_nonzero(entered & ~inside)
            admitting = min(max(admitting // 4, 1) if left else 2 * admitting, 1 + inside.sum())
        allowed = inside.copy()
        allowed[np.argsort(-violations * ~inside)[:admitting]] = True
        l1 = weights.l1.copy()
        l1[members[~allowed.repeat(np.diff(starts))]] = BARRED
        moved = Quadratic(curvature, replace(weights, l1=l1), b, slope)._descended(
            b, b, _ONE, 0, 3
        )[0][0]
        if (moved == b).all():
            break
        slope -= gram @ (moved - b)
        b, entered = moved, by_block(moved != 0) & ~inside
    return b


class _Descent:
    """The kernel's arguments for one pack of lanes."""

    def __init__(
        self,
        pack: Pack,
        weights: PenaltyWeights,
        given: Array,
        points: Array,
        overlap: Vector | None,
        shift: Vector | None,
    ) -> None:
        lanes, columns, (members, starts) = padded(pack.lanes), pack.columns, weights.grouping
        own = aligned_empty((given.shape[1], state.TERM_ROWS, LANES), np.float64)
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
        factors = Factors.of(len(own)) if weights.plain and bounds is None else None
        self._arguments = columns, pack.coupling, bounds, bends, norms, factors, own_state
        self._terms = own
        self.points, self.found = points.take(lanes, 2), np.empty((len(points), len(own), LANES))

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
