"""Gradients and curvature from rows in memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector
from shrinkage.design.routes.swept import SweptDesign
from shrinkage.design.scaling import Scaling
from shrinkage.design.sweeps import jobs
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.design.sweeps.curvature import (
    Curvature,
    Implicit,
    overlap_of,
)
from shrinkage.design.sweeps.rows import Rows
from shrinkage.runtime.once import once
from shrinkage.solvers.paths.oracles.base import OfRows


class ByRows(OfRows):
    """Rows in memory, whose Hessian is never formed."""

    responses: Index | None = None  # under squared error, where it fits only some

    def __init__(
        self,
        design: SweptDesign,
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
            self._last = {}
            rows = self._columns(kind)
            rows = rows if members is None else rows.in_lanes(members)
        elif chosen is not self.chosen:
            own = self._columns(kind)
            rows = replace(rows, Z=own.Z, shift=own.shift)
        self._last = {kind: (self.chosen, key, rows)}
        return rows

    def gradient(self, B: Matrix, lanes: Index, single: bool, stale: Mask) -> Matrix:
        residual = self._residual(B, lanes, single)
        with np.errstate(over="ignore", invalid="ignore"):
            return self.rows(*self._swept).back(residual).reshape(B.shape)

    def _residual(self, B: Matrix, lanes: Index, single: bool) -> Array:
        self._swept = lanes, self._kind(single)
        self._h = np.empty(0)  # the last sweep's would take room beside this one's
        shaped = B.reshape(len(self.chosen), -1, len(lanes))
        residual, self._h = self.rows(*self._swept).slopes(shaped)
        return residual

    def curvature(self, accepted: Mask) -> Curvature:
        overlap = None if self.owners is None else self._overlap[self.chosen].repeat(self.outputs)
        curvature = Implicit(self.rows(*self._swept), self._h, overlap)
        return curvature if accepted.all() else curvature.of(accepted)

    def everywhere(self, B: Matrix, lanes: Index, single: bool) -> Matrix:
        residual = self._residual(B, lanes, single)
        with np.errstate(over="ignore", invalid="ignore"):
            found = self._back(residual, self._swept[1])
        return found.reshape(-1, found.shape[2])

    def largest_changes(self, steps: Array) -> Vector:
        return np.asarray(jobs.largest_changes(steps, self.rows(*self._swept))[0][0])

    def held_out_squares(self, B: Matrix) -> float:
        """Of the errors in the rows that each lane of the last sweep left out, with no weights."""
        rows = self.rows(*self._swept)
        errors = (rows.y - rows.times(B[:, None])) * (0 if rows.inside is None else 1 - rows.inside)
        return float(np.vdot(errors, errors))

    def signatures(self) -> Array:
        """(2, coordinates, sets): each centred column's products with two arbitrary vectors."""
        inside = self.trains[self.design.held_cells[self.design.chosen(self.cells)]][:, None]
        found = []
        for probe in np.random.default_rng(0).standard_normal((len(inside), 2)).T:
            probes = probe[:, None, None] * inside
            means = self.scaling.intercept * probes.sum(axis=0) / inside.sum(axis=0)
            np.subtract(probes, means, out=probes, where=inside)
            found.append(self._back(probes, np.float64)[:, 0])
        return np.array(found)

    def _back(self, residual: Array, kind: type) -> Array:
        if (whole := self._all_columns(kind)) is not None:
            return whole.back(residual)
        return self.design.back(self.coordinates, self.cells, self.scaling, residual)

    def _columns(self, kind: type) -> Rows:
        if (whole := self._all_columns(kind)) is None:
            own = self.coordinates.among(self.chosen[1:] - 1)
            return self._held(own, kind)
        return whole if len(self.chosen) == len(self.coordinates) else whole.among(self.chosen[1:])

    def _all_columns(self, kind: type) -> Rows | None:
        """None where a copy would be dear, and the working set's columns will do."""
        if kind not in self._whole:
            self._whole[kind] = None
            if (wider := self._whole.get(np.float64)) is not None:
                self._whole[kind] = wider.as_kind(kind)
            elif not self.screens or self.design.may_copy(kind):
                self._whole[kind] = self._held(self.coordinates, kind)
        return self._whole[kind]

    def _held(self, coordinates: Coordinates, kind: type) -> Rows:
        rows = self.design.held_rows(coordinates, self.cells, self.scaling, kind)
        return rows if self.responses is None else replace(rows, y=rows.y[:, self.responses])

    @once
    def _overlap(self) -> Vector:
        assert self.owners is not None
        whole = self._all_columns(self._swept[1]) or self._held(self.coordinates, np.float32)
        return overlap_of(whole.Z, self.owners)
