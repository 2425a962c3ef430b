"""Gradients and Hessians from sweeps of any route.

Each fold has its own Hessian where that is cheap, or sums its cells'. Otherwise the folds share
one, until a lane converges slowly.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from shrinkage.arrays import (
    Array,
    Index,
    Mask,
    Matrix,
    Vector,
    column_products,
    column_squares,
    is_sparse,
)
from shrinkage.design.routes.swept import Sweeper, SweptDesign
from shrinkage.design.scaling import Scaling
from shrinkage.design.sweeps import jobs
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.design.sweeps.curvature import (
    MOST_INTERLEAVED,
    Curvature,
    Formed,
    Hessian,
    overlap_in,
)
from shrinkage.design.sweeps.pattern import Pattern
from shrinkage.messages import Argument, Message
from shrinkage.runtime import memory
from shrinkage.runtime.once import once
from shrinkage.solvers.paths.oracles.base import OfRows

MOST_FORMED = 2500  # coefficients
MOST_PATTERN = 600_000  # entries of a sparse Hessian
FEW_ROWS = 60  # a coordinate: with so few, each set gets its own Hessian if that is cheap
STILL = 0.02
ANCHORS = 8  # the most Hessians that one sweep forms along a path
CHEAP_HESSIAN = 3e7  # operations: a Hessian that costs so little is formed for each model
SPACING = 0.5  # between them


def may_have_pattern(design: SweptDesign) -> bool:
    sample, is_plain = (
        design.sample.batch,
        design.loss.additive and design.inexact_kind is np.float32,
    )
    return is_plain and design.is_small and is_sparse(sample.X) and sample.Y.shape[1] == 1


class BySweeps(OfRows):
    """Rows that are dear to go through, so that Hessians are formed, seldom and in few lanes."""

    exact = False

    def __init__(
        self,
        design: SweptDesign,
        trains: Sequence[Mask],
        scaling: Scaling,
        coordinates: Coordinates,
    ) -> None:
        super().__init__(design, trains, scaling, coordinates)
        self.rereads, self._size = design.rereads, len(coordinates) * self.outputs
        cost = design.entries * self._size * self.outputs
        self._cost = cost = cost * (1 if design.loss.additive else 10)
        self.cheap = cost < CHEAP_HESSIAN and not self.rereads
        self._is_hard = False  # shared Hessians have failed, so each lane forms its own
        self._sweeps: dict[type, Sweeper] = {}
        few = design.margins.rows < FEW_ROWS * len(coordinates) * np.sqrt(self.outputs)
        self._first_doubt = int(self.cheap and (few or 10 * cost < CHEAP_HESSIAN))
        self.begin(self.sets)

    def begin(self, sets: Index) -> None:
        super().begin(sets)
        self._hessians: list[Hessian | None] = [None] * len(sets)
        self._points = np.full((self._size, len(sets)), np.inf)
        self._asked = np.zeros(len(sets), int)
        self._doubts = np.full(len(sets), self._first_doubt)

    def gradient(self, B: Matrix, lanes: Index, single: bool, stale: Mask) -> Matrix:
        if stale.any():  # a lane that asks again, or has hardly moved, needs a closer one
            with np.errstate(invalid="ignore", over="ignore"):
                still = column_squares(B - self._points[:, lanes]) < STILL**2
            self._asked[lanes] += stale
            doubted = stale & (still | (self._asked[lanes] > 1))
            self._doubts[lanes] = np.minimum(self._doubts[lanes] + doubted, 3)
            if self._doubts.max() > 2 and self._cost < 10 * CHEAP_HESSIAN and not self.rereads:
                self.cheap = self._is_hard = True
        most = CHEAP_HESSIAN if len(lanes) == 1 else CHEAP_HESSIAN / 10
        if is_trivial := self._is_hard or (self.cheap and self._cost * len(lanes) < most):
            stale, self._doubts[lanes] = lanes >= 0, np.maximum(self._doubts[lanes], 1)
        stale, members = (
            stale | [self._hessians[lane] is None for lane in lanes],
            self.members(lanes),
        )
        together = (
            members is not None
            and stale.all()
            and self.design.is_small
            and self.design.loss.additive
        )
        # It is rounded to float32, so a fit that is slow to settle goes on without it.
        is_trusted = self._size > MOST_FORMED or (together and self._doubts[lanes].max() < 3)
        pattern = self._pattern if stale.any() and is_trusted else None
        stale |= pattern is not None
        by_cells = together and not pattern and self._suits_cells(B, lanes)
        self._swept, self._leaders = (B, lanes, single), np.arange(len(lanes))
        if pattern:
            hessians_of = partial(jobs.on_pattern, pattern)
        elif by_cells:
            hessians_of = partial(jobs.of_cells, len(self.cells))
        else:
            self._leaders = self._leaders if is_trivial else self._led(B, lanes, stale)
            hessians_of = partial(jobs.of_leaders, np.unique(self._leaders[stale]))
        leaders = np.unique(self._leaders[stale])
        one_lam = (", or one ", Argument("lam")) * (len(leaders) > 1)
        fewer = Message("Use fewer columns, or pass the data in memory", *one_lam, ".")
        memory.require(
            3 * len(leaders) * len(B) ** 2 * (not pattern),
            f"The curvature of {len(B):,} coefficients",
            fewer,
        )
        job = partial(
            jobs.derivatives, B.reshape(len(self.coordinates), self.outputs, -1), hessians_of
        )
        gradient, weights, shifts, *matrices = self._sweeper(single)(
            job, members, self.outputs * len(lanes), 8 * len(B) * bool(len(leaders))
        )
        if pattern:
            matrices = list(np.vstack(matrices).take(pattern.mirrors, 1))
        elif by_cells and members is not None:
            matrices = list(np.tensordot(members.T.astype(matrices[0].dtype), matrices[0], 1))
        self._shift, self._weights = shifts[0], weights * self.coordinates.unit**2 + 1e-300
        self._new = {
            leader: Hessian(matrix, self._weights[leader], pattern)
            for leader, matrix in zip(leaders.tolist(), matrices, strict=True)
        }
        return np.asarray(gradient.reshape(B.shape))

    def curvature(self, accepted: Mask) -> Curvature:
        B, lanes, single = self._swept
        renewed = np.flatnonzero(accepted & (self._leaders >= 0) & accepted[self._leaders])
        for lane, leader in zip(
            lanes[renewed].tolist(), self._leaders[renewed].tolist(), strict=True
        ):
            self._hessians[lane] = self._new[leader]
        self._points[:, lanes[renewed]] = B[:, renewed]
        hessians = tuple(
            each for lane in lanes[accepted] if (each := self._hessians[lane]) is not None
        )
        if len(hessians) < accepted.sum():  # a lane's leader overflowed
            self._doubts[lanes] = np.maximum(self._doubts[lanes], 1)
            self.gradient(B[:, accepted], lanes[accepted], single, ~accepted[accepted])
            return self.curvature(accepted[accepted])
        overlap = None
        if self.owners is not None:
            first = hessians[0].matrix[:: self.outputs, :: self.outputs]
            overlap = overlap_in(first, self.owners).repeat(self.outputs)
            overlap *= 2 if self.outputs > 1 else 1
        return Formed(hessians, self._weights[accepted], self._shift, overlap)

    def of_sample(self) -> "BySweeps":
        """The same on the design's sample, with weights that add up to those of all the rows."""
        other, sample = copy(self), self.design.sample
        inside = self.cells[sample.cells]
        rows = self.coordinates.rows(self.design.loss, sample.batch[inside])
        weights = rows.weights * self.design.weights[self.cells].sum() / rows.weights.sum()
        sweeper = jobs.Blocks([replace(rows, weights=weights, cells=sample.cells[inside])]).total
        other._sweeps, other.rereads = {np.float32: sweeper, np.float64: sweeper}, False
        other.begin(self.sets)
        return other

    @once
    def _pattern(self) -> Pattern | None:
        """Where sparse rows leave so few entries that each lane can have its own."""
        if not may_have_pattern(self.design) or self.coordinates.basis is not None:
            return None
        pattern = Pattern.of(self._sweeper(True)(jobs.matrices, None, 1, 0)[0])
        return pattern if len(pattern.places) <= MOST_PATTERN or self._size > MOST_FORMED else None

    def _sweeper(self, single: bool) -> Sweeper:
        if (kind := self._kind(single)) not in self._sweeps:
            self._sweeps[kind] = self.design.sweeper(self.coordinates, self.cells, kind)
        return self._sweeps[kind]

    def usual_changes(self, steps: Matrix) -> Vector:
        if self._gram is None:
            return super().usual_changes(steps)
        images = (self._gram @ steps.reshape(len(self._gram), -1)).reshape(steps.shape)
        return np.asarray(np.sqrt(np.abs(column_products(steps, images))))

    @once
    def _gram(self) -> Matrix | None:
        """Of the rows, divided by their number. None where a step's length will do."""
        if not self.cheap or self.coordinates.basis is not None or not self.cells.all():
            return None
        (gram,) = self._sweeper(True)(jobs.gram, None, 1, 0)
        return np.asarray(gram / (self.design.margins.rows * self.coordinates.unit**2))

    def largest_changes(self, steps: Array) -> Vector:
        (found,) = self._sweeper(True)(partial(jobs.largest_changes, steps), None, steps[0].size, 0)
        return np.asarray(np.max(found, axis=0))

    def _suits_cells(self, B: Matrix, lanes: Index) -> bool:
        """Whether each set's Hessian is best summed from its cells', which costs one in all."""
        if self._size > MOST_INTERLEAVED or len(self.cells) > 32 or self._doubts[lanes].any():
            return False
        return len(lanes) <= 64 and bool(column_squares(B - B[:, :1]).max() < 1)

    def _led(self, B: Matrix, lanes: Index, stale: Mask) -> Index:
        """For each stale lane, the one whose Hessian it is to use; for the others −1."""
        leaders, doubts, sets = np.full(len(lanes), -1), self._doubts[lanes], self.sets[lanes]
        keys = np.where(doubts > 0, sets, -1)
        if stale.all() and len(set(keys.tolist())) == len(keys):
            return np.arange(len(lanes))
        for key in set(keys[stale].tolist()):
            group = np.flatnonzero(stale & (keys == key))
            own = group[sets[group] == sets[group[0]]]
            spacing = SPACING * np.sqrt(self.outputs) / 8 ** (doubts[own].max() + self.rereads)
            own = own[_spaced(B[:, own], spacing)]
            leaders[group] = own[np.abs(group[:, None] - own).argmin(axis=1)]
        return leaders


def _spaced(B: Matrix, spacing: float) -> Index:
    """A few of the lanes, evenly along the path that they make."""
    if B.shape[1] == 1:
        return np.zeros(1, int)
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.sqrt(column_squares(np.diff(B, axis=1)))
    places = np.append(0, np.nan_to_num(steps, posinf=0).clip(0, 1e3).cumsum())
    count = int(min(places[-1] / spacing + 1, ANCHORS))
    wanted = (np.arange(count) + 0.5) * places[-1] / count
    return np.unique(np.abs(places - wanted[:, None]).argmin(axis=1))
