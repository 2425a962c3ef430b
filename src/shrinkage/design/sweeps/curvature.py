"""Half the Hessian of the loss in each lane. Here B is flat: (coordinates × outputs, lanes)."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector, ratio
from shrinkage.design.sweeps.rows import Rows
from shrinkage.runtime.once import once


class Curvature(ABC):
    @abstractmethod
    def of(self, lanes: Index | Mask) -> Self: ...

    @abstractmethod
    def times(self, B: Matrix) -> Matrix: ...

    @abstractmethod
    def diagonal(self) -> Matrix: ...

    @abstractmethod
    def block(self, chosen: Index, lane: int) -> Matrix: ...

    @abstractmethod
    def costs(self, chosen: float) -> tuple[float, float]:
        """The operations in one lane's product, and in a block of so many."""


@dataclass(frozen=True, eq=False)
class Implicit(Curvature):
    """Exact, as two products with rows that are held."""

    rows: Rows
    h: Array  # (rows, outputs, lanes)
    rough: bool  # products may be in float32

    def of(self, lanes: Index | Mask) -> Self:
        return replace(self, h=np.ascontiguousarray(self.h[:, :, lanes]))

    def times(self, B: Matrix) -> Matrix:
        rows, h, curved = self._steering
        return rows.back(curved(rows.times(B.reshape(-1, *h.shape[1:])))).reshape(B.shape)

    def diagonal(self) -> Matrix:
        rows, h, _ = self._steering
        return rows.diagonal(h).reshape(-1, h.shape[2])

    def block(self, chosen: Index, lane: int) -> Matrix:
        return self.rows.block(self.h[:, :, lane], chosen)

    def costs(self, chosen: float) -> tuple[float, float]:
        rows, outputs = self.h.shape[:2]
        return 4.0 * self.rows.Z.size * outputs, rows * chosen**2

    @once
    def _steering(self) -> tuple[Rows, Array, Callable[[Array], Array]]:
        rows = self.rows.single if self.rough else self.rows
        h = self.h.astype(rows.Z.dtype, copy=False)
        return rows, h, rows.curving(h)


@dataclass(frozen=True, eq=False)
class Formed(Curvature):
    """Matrices at a few places along a path. A lane's own lies between its two neighbours'."""

    anchors: Vector  # rising
    matrices: tuple[Matrix, ...]
    points: Matrix  # the B at which each was formed
    places: Vector  # of the lanes, rising
    # Each lane's own diagonal, where it was summed: that of a rare level soon leaves the anchors'.
    own: Matrix | None = None

    def of(self, lanes: Index | Mask) -> Self:
        own = None if self.own is None else self.own[:, lanes]
        return replace(self, places=self.places[lanes], own=own)

    def stretch(self) -> Matrix | None:
        """What rows and columns are to be multiplied by, to give each lane its own diagonal."""
        if self.own is None:
            return None
        stretch: Matrix = np.sqrt(
            np.where(self.own, ratio(self.own, self.diagonal(), 1.0), 1).clip(0.01, 100)
        )
        return stretch

    def around(self, lane: int) -> tuple[Matrix, Matrix, float]:
        """The matrices on either side of a lane, and its share of the second."""
        used = np.flatnonzero(self._mix[:, lane])
        left, right = self.matrices[used[0]], self.matrices[used[-1]]
        return left, right, float(self._mix[used[-1], lane])

    def moved_to(self, places: Vector) -> Self:
        return replace(self, anchors=np.interp(self.anchors, self.places, places), places=places)

    def beside(self, older: "Formed") -> Self:
        """With the older matrices too, where they lie beyond these."""
        first, last = self.anchors[[0, -1]]
        near = 1e-3 if len(self.anchors) == 1 else (last - first) / (4 * len(self.anchors))
        kept = np.flatnonzero((older.anchors < first - near) | (older.anchors > last + near))
        anchors = np.append(self.anchors, older.anchors[kept])
        order, matrices = anchors.argsort(), self.matrices + tuple(older.matrices[k] for k in kept)
        kind = np.result_type(*matrices)
        alike = tuple(matrices[k].astype(kind, copy=False) for k in order)
        points = np.hstack([self.points, older.points[:, kept]])[:, order]
        return type(self)(anchors[order], alike, points, self.places)

    def times(self, B: Matrix) -> Matrix:
        by_lane = np.ascontiguousarray(B.T, self.matrices[0].dtype)
        product = np.zeros_like(by_lane)
        for matrix, lanes, mix in self._parts:
            product[lanes] += (by_lane[lanes] * mix) @ matrix
        return np.ascontiguousarray(product.T, np.float64)

    def diagonal(self) -> Matrix:
        diagonal: Matrix = np.transpose([each.diagonal() for each in self.matrices]) @ self._mix
        return diagonal

    def block(self, chosen: Index, lane: int) -> Matrix:
        block = np.zeros((len(chosen), len(chosen)))
        for anchor in np.flatnonzero(self._mix[:, lane]):
            block += self._mix[anchor, lane] * self.matrices[anchor].take(chosen, 0).take(chosen, 1)
        return block

    def costs(self, chosen: float) -> tuple[float, float]:
        return 4.0 * self.matrices[0].size, 100 * chosen**2

    @once
    def _mix(self) -> Matrix:
        """(anchors, lanes)."""
        hats = [np.interp(self.places, self.anchors, hat) for hat in np.eye(len(self.anchors))]
        return np.array(hats)

    @once
    def _parts(self) -> list[tuple[Matrix, slice, Matrix]]:
        parts = []
        for matrix, mix in zip(self.matrices, self._mix, strict=True):
            if len(used := np.flatnonzero(mix)):
                lanes = slice(used[0], used[-1] + 1)
                parts.append((matrix, lanes, mix[lanes, None].astype(matrix.dtype)))
        return parts
