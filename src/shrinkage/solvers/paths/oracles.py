"""The smooth part of the objective: its gradient and curvature, however the data is held.

A lane is a fit to one of several training sets. B is flat: (coordinates × outputs, lanes).
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector, column_squares, is_sparse
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.family import FamilyDesign, Sweeper
from shrinkage.design.scaling import Scaling
from shrinkage.design.sweeps import jobs
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.design.sweeps.curvature import (
    MOST_INTERLEAVED,
    Curvature,
    Formed,
    Hessian,
    Implicit,
    overlap_in,
    overlap_of,
)
from shrinkage.design.sweeps.pattern import Pattern
from shrinkage.design.sweeps.rows import Rows
from shrinkage.messages import Argument, Message
from shrinkage.runtime import memory
from shrinkage.runtime.once import once

LEAST_SCREENED = 200  # terms: with fewer, all are worked on
MOST_FORMED = 2500  # coefficients
MOST_SCATTERED, MOST_PAIRS = 6000, 5e6  # the same, of sparse rows with so few pairs of entries
MOST_PATTERN = 600_000  # entries of a sparse Hessian
TALL = 5  # rows a coordinate
FEW_ROWS = 60  # a coordinate: with so few, each set gets its own Hessian if that is cheap
STILL = 0.02
ANCHORS = 8  # the most Hessians that one sweep forms along a path
CHEAP = 3e7  # operations: a Hessian that costs so little is formed for each model
SPACING = 0.5  # between them


class Oracle(ABC):
    """It works on `chosen` coordinates, of which the first is the intercept."""

    exact = True  # its curvature is that of the very point
    screens = False  # it may work on a few coordinates, and look at the others only now and then
    cheap = False  # its Hessians cost little to form and to cycle on
    rereads = False  # each sweep is a pass over a stream

    def __init__(self, coordinates: Coordinates, outputs: int) -> None:
        self.coordinates, self.outputs = coordinates, outputs
        self.chosen: Index = np.arange(len(coordinates))
        self.sets: Index = np.zeros(1, int)  # of each lane
        self.owners: Index | None = None  # of each coordinate, where a penalty has blocks

    def begin(self, sets: Index) -> None:
        self.sets = sets

    def select(self, chosen: Index) -> None:
        self.chosen = chosen

    @abstractmethod
    def gradient(self, B: Matrix, lanes: Index, single: bool, stale: Mask) -> Matrix:
        """−½ that of the loss. `single` allows float32, and `stale` lanes want new curvature."""

    @abstractmethod
    def curvature(self, accepted: Mask) -> Curvature:
        """For those lanes of the last sweep whose points were accepted."""

    def largest_changes(self, steps: Array) -> Vector:
        """In any row's η. The steps are (coordinates, outputs, lanes)."""
        raise NotImplementedError

    def everywhere(self) -> Matrix:
        """If it screens: the last sweep's gradient, on all the coordinates."""
        raise NotImplementedError


def forms_hessians(design: FamilyDesign, coordinates: int) -> bool:
    """Whether that beats multiplying by the rows."""
    is_scattered = design.entries**2 <= MOST_PAIRS * design.margins.rows and _may_have_pattern(
        design
    )
    most = MOST_SCATTERED if is_scattered and memory.fits(2 * coordinates**2) else MOST_FORMED
    return design.held is None or (
        design.margins.rows >= TALL * coordinates
        and design.loss.smooth
        and (design.loss.additive or not is_sparse(design.held.X) or coordinates < 50)
        and coordinates * design.sample.batch.Y.shape[1] <= most
    )


def _may_have_pattern(design: FamilyDesign) -> bool:
    sample, is_plain = design.sample.batch, design.loss.additive and design.rough_kind is np.float32
    return is_plain and design.is_small and is_sparse(sample.X) and sample.Y.shape[1] == 1


def oracle_of(
    design: FamilyDesign,
    trains: Sequence[Mask],
    scaling: Scaling,
    coordinates: Coordinates,
    screens: bool = False,
) -> Oracle:
    if forms_hessians(design, len(coordinates)):
        return BySweeps(design, trains, scaling, coordinates)
    oracle = ByRows(design, trains, scaling, coordinates)
    oracle.screens = (
        screens and len(coordinates) > LEAST_SCREENED and design.store(scaling) is not None
    )
    return oracle


class OfRows(Oracle):
    def __init__(
        self,
        design: FamilyDesign,
        trains: Sequence[Mask],
        scaling: Scaling,
        coordinates: Coordinates,
    ) -> None:
        super().__init__(coordinates, design.sample.batch.Y.shape[1])
        self.design, self.scaling, self.trains = design, scaling, np.transpose(trains)
        self.cells = np.asarray(self.trains.any(axis=1))

    def members(self, lanes: Index) -> Mask | None:
        """(cells, lanes), unless each lane has all the rows."""
        members: Mask = self.trains[:, self.sets[lanes]]
        return None if members[self.cells].all() else members

    def _kind(self, single: bool) -> type:
        return self.design.rough_kind if single else np.float64


class ByRows(OfRows):
    """Rows in memory, whose Hessian is never formed."""

    def __init__(
        self,
        design: FamilyDesign,
        trains: Sequence[Mask],
        scaling: Scaling,
        coordinates: Coordinates,
    ) -> None:
        super().__init__(design, trains, scaling, coordinates)
        self._whole: dict[type, Rows | None] = {}
        self._last: dict[type, tuple[Index, bytes | None, Rows]] = {}

    def rows(self, lanes: Index, kind: type = np.float64) -> Rows:
        members = self.members(lanes)
        key = None if members is None else members.tobytes()
        chosen, known, rows = self._last.get(kind, (None, b"", None))
        if rows is None or known != key:
            rows = self._columns(kind)
            rows = rows if members is None else rows.in_lanes(members)
        elif chosen is not self.chosen:
            own = self._columns(kind)
            rows = replace(rows, Z=own.Z, shift=own.shift)
        self._last[kind] = self.chosen, key, rows
        return rows

    def gradient(self, B: Matrix, lanes: Index, single: bool, stale: Mask) -> Matrix:
        self._swept = lanes, self._kind(single)
        rows = self.rows(*self._swept)
        self._residual, self._h = rows.slopes(B.reshape(len(self.chosen), -1, len(lanes)))
        with np.errstate(over="ignore", invalid="ignore"):
            return rows.back(self._residual).reshape(B.shape)

    def curvature(self, accepted: Mask) -> Curvature:
        overlap = None if self.owners is None else self._overlap[self.chosen].repeat(self.outputs)
        curvature = Implicit(self.rows(*self._swept), self._h, overlap)
        return curvature if accepted.all() else curvature.of(accepted)

    def everywhere(self) -> Matrix:
        with np.errstate(over="ignore", invalid="ignore"):
            if (whole := self._all_columns(self._swept[1])) is not None:
                found = whole.back(self._residual)
            else:
                found = self.design.back(self.coordinates, self.cells, self.scaling, self._residual)
        return found.reshape(-1, found.shape[2])

    def largest_changes(self, steps: Array) -> Vector:
        return np.asarray(jobs.largest_changes(steps, self.rows(*self._swept))[0][0])

    def signatures(self) -> Array:
        """(2, coordinates, sets): each centred column's products with two arbitrary vectors."""
        rows = self._all_columns(np.float64)
        assert rows is not None
        assert rows.cells is not None
        inside = self.trains[rows.cells][:, None]
        probes = np.random.default_rng(0).standard_normal((len(inside), 2, 1)) * inside
        probes -= self.scaling.intercept * probes.sum(axis=0) / inside.sum(axis=0) * inside
        return rows.back(probes).swapaxes(0, 1)

    def _columns(self, kind: type) -> Rows:
        if (whole := self._all_columns(kind)) is None:
            own = self.coordinates.among(self.chosen[1:] - 1)
            return self.design.held_rows(own, self.cells, self.scaling, kind)
        return whole if len(self.chosen) == len(self.coordinates) else whole.among(self.chosen[1:])

    def _all_columns(self, kind: type) -> Rows | None:
        """None where a copy would be dear, and the working set's columns will do."""
        if kind not in self._whole:
            self._whole[kind] = None
            if (wider := self._whole.get(np.float64)) is not None:
                self._whole[kind] = wider.as_kind(kind)
            elif not self.screens or self.design.may_copy(kind):
                self._whole[kind] = self.design.held_rows(
                    self.coordinates, self.cells, self.scaling, kind
                )
        return self._whole[kind]

    @once
    def _overlap(self) -> Vector:
        assert self.owners is not None
        whole = self._all_columns(self._swept[1])
        whole = whole or self.design.held_rows(
            self.coordinates, self.cells, self.scaling, np.float32
        )
        return overlap_of(whole.Z, self.owners)


class BySweeps(OfRows):
    """Rows that are dear to go through, so that Hessians are formed, seldom and in few lanes."""

    exact = False

    def __init__(
        self,
        design: FamilyDesign,
        trains: Sequence[Mask],
        scaling: Scaling,
        coordinates: Coordinates,
    ) -> None:
        super().__init__(design, trains, scaling, coordinates)
        self.rereads, self._size = design.rereads, len(coordinates) * self.outputs
        cost = design.entries * self._size * self.outputs
        self._cost = cost = cost * (1 if design.loss.additive else 10)
        self.cheap = cost < CHEAP and not self.rereads
        self._sweeps: dict[type, Sweeper] = {}
        few = design.margins.rows < FEW_ROWS * len(coordinates) * np.sqrt(self.outputs)
        self._first_doubt = int(self.cheap and (few or 10 * cost < CHEAP))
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
        if (
            is_trivial := self._cost * len(lanes) < (CHEAP if len(lanes) == 1 else CHEAP / 10)
            and self.cheap
        ):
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
            matrices = list(np.hstack(matrices).T)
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
        if not _may_have_pattern(self.design):
            return None
        pattern = Pattern.of(self._sweeper(True)(jobs.matrices, None, 1, 0)[0])
        return pattern if len(pattern.places) <= MOST_PATTERN or self._size > MOST_FORMED else None

    def _sweeper(self, single: bool) -> Sweeper:
        if (kind := self._kind(single)) not in self._sweeps:
            self._sweeps[kind] = self.design.sweeper(self.coordinates, self.cells, kind)
        return self._sweeps[kind]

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


class BySummaries(Oracle):
    """Squared error, from each training set's cross-products. They need no intercept."""

    def __init__(
        self,
        problems: Sequence[Problem],
        responses: Index,
        coordinates: Coordinates,
        to_theta: Matrix,
        screens: bool,
    ) -> None:
        super().__init__(coordinates, len(responses))
        self.problems, self.responses, self._to_theta = problems, responses, to_theta
        self.screens = screens and len(coordinates) > LEAST_SCREENED
        self._hessians: dict[int, Hessian] = {}

    def select(self, chosen: Index) -> None:
        if not np.array_equal(chosen, self.chosen):
            self._hessians = {}
        super().select(chosen)

    def gradient(self, B: Matrix, lanes: Index, single: bool, stale: Mask) -> Matrix:
        self._sets, terms, places = self.sets[lanes], self.coordinates.terms, self.chosen[1:] - 1
        shaped = B.reshape(len(self.chosen), self.outputs, -1)[1:]
        self._found = np.zeros((len(self.coordinates), self.outputs, len(lanes)))
        for each in np.unique(self._sets):
            own, units = np.flatnonzero(self._sets == each), self._to_theta[:, [each]]
            theta = shaped[:, :, own].reshape(len(places), self.outputs * len(own)) * units[places]
            used, responses = theta.any(axis=1), self.responses.repeat(len(own))
            found = self.problems[each].gradient(terms[places[used]], theta[used], responses)
            self._found[1:, :, own] = (found[terms] * units).reshape(
                len(terms), self.outputs, len(own)
            )
        return self._found[self.chosen].reshape(B.shape)

    def everywhere(self) -> Matrix:
        return self._found.reshape(-1, self._found.shape[2])

    def curvature(self, accepted: Mask) -> Curvature:
        hessians = tuple(map(self._hessian, self._sets[accepted].tolist()))
        overlap = None
        if self.owners is not None:
            overlap = overlap_in(hessians[0].matrix, self.owners[self.chosen]).repeat(self.outputs)
        weights = np.array([each.weight for each in hessians])
        return Formed(hessians, weights, None, overlap, self.outputs)

    def _hessian(self, each: int) -> Hessian:
        if each not in self._hessians:
            problem, places = self.problems[each], self.chosen[1:] - 1
            terms, units = self.coordinates.terms[places], self._to_theta[places, each]
            what = f"The cross-products of {len(terms):,} terms that are in or near the fit"
            memory.require(
                3 * len(terms) ** 2, what, Message("Give a larger ", Argument("lam"), ".")
            )
            matrix = np.zeros((len(self.chosen),) * 2)
            matrix[0, 0] = weight = problem.margins.weight * self.coordinates.unit**2
            matrix[1:, 1:] = problem.block(terms, terms) * units * units[:, None]
            self._hessians[each] = Hessian(matrix, weight)
        return self._hessians[each]
