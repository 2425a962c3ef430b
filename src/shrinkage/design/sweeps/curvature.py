"""Half the Hessian of the loss in each lane. Here B is flat: (coordinates × outputs, lanes)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector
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
        rows, h, weighted = self._steering
        change = rows.times(B.reshape(-1, *h.shape[1:]))
        if rows.loss.coupled:
            change -= np.einsum("ikl,ikl->il", h, change)[:, None]
        change *= weighted
        return rows.back(change).reshape(B.shape)

    def diagonal(self) -> Matrix:
        rows, h, weighted = self._steering
        squares = rows.squares(weighted * (1 - h) if rows.loss.coupled else weighted)
        return squares.reshape(-1, h.shape[2])

    def block(self, chosen: Index, lane: int) -> Matrix:
        outputs = self.h.shape[1]
        coordinates = np.union1d(0, chosen // outputs)
        hessian = self.rows.among(coordinates[1:]).hessian(self.h[:, :, lane])
        places = np.searchsorted(coordinates, chosen // outputs) * outputs + chosen % outputs
        return np.asarray(hessian.take(places, 0).take(places, 1), np.float64)

    def costs(self, chosen: float) -> tuple[float, float]:
        rows, outputs = self.h.shape[:2]
        return 4.0 * self.rows.Z.size * outputs, rows * chosen**2

    @once
    def _steering(self) -> tuple[Rows, Array, Array]:
        rows = self.rows.single if self.rough else self.rows
        h = self.h.astype(rows.Z.dtype, copy=False)
        return rows, h, h if rows.unweighted else h * rows.weights


@dataclass(frozen=True, eq=False)
class Formed(Curvature):
    """Matrices at a few places along a path. A lane's own lies between its two neighbours'."""

    anchors: Vector  # rising
    matrices: tuple[Matrix, ...]
    places: Vector  # of the lanes, rising
    share: float = 1.0  # of the rows that the matrices came from

    def of(self, lanes: Index | Mask) -> Self:
        return replace(self, places=self.places[lanes])

    def beside(self, older: "Formed | None", replaced: Vector) -> Self:
        """With the older matrices too, but for those at the places that were swept again."""
        found = dict(zip(self.anchors, self.matrices, strict=True))
        if older is not None and older.share == self.share:
            pairs = zip(older.anchors, older.matrices, strict=True)
            found |= {place: matrix for place, matrix in pairs if place not in replaced}
        anchors = sorted(found)
        return replace(self, anchors=np.array(anchors), matrices=tuple(map(found.get, anchors)))  # type: ignore[arg-type]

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
        return self.share * np.array(hats)

    @once
    def _parts(self) -> list[tuple[Matrix, slice, Matrix]]:
        parts = []
        for matrix, mix in zip(self.matrices, self._mix, strict=True):
            if len(used := np.flatnonzero(mix)):
                lanes = slice(used[0], used[-1] + 1)
                parts.append((matrix, lanes, mix[lanes, None].astype(matrix.dtype)))
        return parts
