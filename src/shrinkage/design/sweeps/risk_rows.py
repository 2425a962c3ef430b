"""A whole training set under Cox's loss, which cannot be cut into blocks of rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector, spans
from shrinkage.design.sweeps.columns import Coupling
from shrinkage.design.sweeps.risk_sets import Hazards, RiskSets, deviances
from shrinkage.design.sweeps.rows import Rows
from shrinkage.runtime.devices import HOST, Device

CACHED = 2**18  # numbers
LEAST_COLUMNS = 16


@dataclass(frozen=True, eq=False, kw_only=True)
class RiskRows(Rows):
    """The curvature is not diagonal in the rows. What stands for it, as h, is η itself."""

    sets: RiskSets

    def __getitem__(self, run: slice | Index) -> Self:
        raise NotImplementedError("a risk set needs all its rows")

    def in_lanes(self, members: Mask) -> Self:
        assert self.cells is not None
        rows = super().in_lanes(members)
        _, firsts, lanes = np.unique(members, True, True, axis=1)
        weights = np.exp(self.sets.logs) * members[:, firsts].take(self.cells, 0)
        return replace(rows, sets=self.sets.weighted(weights).of_lanes(lanes.ravel()))

    def of_lanes(self, lanes: Index | Mask | slice) -> Self:
        return replace(super().of_lanes(lanes), sets=self.sets.of_lanes(lanes))

    def total(self, h: Array) -> Vector:
        return np.asarray(self.sets.weights.T @ np.ones(len(self.sets.when)) + np.zeros(h.shape[2]))

    def bound(self, h: Array) -> Array:
        return self.amounts(h)

    def coupling(self, h: Array, scale: Vector, run: slice) -> Coupling | None:
        return Hazards(self.sets.of_lanes(run), h[:, 0, run]).coupling(scale[run])

    def runs(self, lanes: int) -> Iterator[slice]:
        """Of lanes or columns, so that their sums stay in cache."""
        return spans(
            lanes, len(self.y), Device.of(self.Z).block(max(CACHED, LEAST_COLUMNS * len(self.y)))
        )

    def slopes(self, B: Array) -> tuple[Array, Array]:
        eta = self.eta(B)
        residual = Device.of(eta).zeros(eta.shape, eta.dtype)
        with np.errstate(over="ignore", invalid="ignore"):
            for run in self.runs(eta.shape[2]):
                sets = self.sets.of_lanes(run)
                residual[:, 0, run] = sets.events - Hazards(sets, eta[:, 0, run]).expected
        return residual, eta

    def deviances(self, B: Array) -> Vector:
        return np.asarray(self.deviances_of(B, [self.sets])[0])

    def deviances_of(self, B: Array, sets: Sequence[RiskSets]) -> Matrix:
        """(sets, lanes), under other weights."""

        def of_lanes(run: slice) -> Matrix:
            eta = self.held_out(lambda rows: rows.eta(B[:, :, run]))[:, 0]
            return deviances(sets, eta)

        runs = spans(
            B.shape[2], len(self.y), Device.of(self.Z).block(max(CACHED, 32 * len(self.y)))
        )
        return np.hstack([of_lanes(run) for run in runs])

    def expected(self, B: Array) -> tuple[Matrix, float]:
        return self.eta(B)[:, :, 0], np.nan

    def scores(self, B: Array) -> Array:
        return Hazards(self.sets, self.eta(B)[:, 0]).scores(self.dense())[:, :, None]

    def amounts(self, h: Array) -> Array:
        """An upper bound, so that `diagonal` is one too. It is close unless there are strata."""
        return Hazards(self.sets, h[:, 0]).expected[:, None].astype(self.Z.dtype)

    def curving(self, h: Array) -> Callable[[Array], Array]:
        hazards = Hazards(self.sets, h[:, 0])
        return lambda change: hazards.curved(change[:, 0])[:, None].astype(change.dtype, copy=False)

    def hessian(self, h: Matrix) -> Matrix:
        if self.shift is None:
            return self._hessian_of(self.Z.copy("K"), h)
        hessian = self.crossed(h, np.arange(1, self.Z.shape[1]))[:, 0]
        return np.asarray((hessian + hessian.T) / 2, self.Z.dtype)

    def block(self, h: Matrix, chosen: Index) -> Matrix:
        if self.shift is not None:
            return super().block(h, chosen)
        return self._hessian_of(self.Z.T[chosen].T, h)

    def crossed(self, h: Matrix, active: Index) -> Array:
        hazards, columns = Hazards(self.sets, h), np.append(0, active)
        curved = (hazards.curved(self._columns(columns[run])) for run in self.runs(len(columns)))
        return np.hstack([self.back(each.astype(self.Z.dtype)) for each in curved])[:, None]

    def own_blocks(self, h: Matrix) -> Array:
        hazards, columns = Hazards(self.sets, h), np.arange(self.Z.shape[1])
        means = (hazards.means(self._columns(columns[run])) for run in self.runs(len(columns)))
        squares = self.squares(hazards.expected)[:, 0]
        own = squares - np.concatenate([self.sets.weights[:, 0] @ each**2 for each in means])
        return np.where(own > 1e-10 * squares, own, 0)[:, None, None]

    def _columns(self, chosen: Index) -> Matrix:
        if self.shift is None:
            return np.asarray(self.Z[:, chosen])
        return np.asarray(self.Z[:, chosen].toarray() - self.shift[chosen])

    def _hessian_of(self, Z: Matrix, h: Matrix) -> Matrix:
        """The weighted sum of the risk sets' covariances. It overwrites Z.

        In float32 it only shapes a step, and may be a little too large.
        """
        hazards, roots = Hazards(self.sets, h), np.sqrt(self.sets.weights)
        device = Device.of(Z)
        is_inexact = Z.dtype == np.float32 and len(roots) > 0 and device is HOST and Z.shape[1] > 40
        if is_inexact and (pooled := hazards.pooled(Z.shape[1] // 2)) is not None:
            means = pooled.T.astype(Z.dtype) @ Z
        else:
            means = device.zeros((len(roots), Z.shape[1]), Z.dtype)
            for run in self.runs(Z.shape[1]):
                means[:, run] = hazards.means(Z[:, run]) * roots
        Z *= np.sqrt(hazards.expected).astype(Z.dtype)
        hessian: Matrix = Z.T @ Z
        hessian -= means.T @ means
        return hessian
