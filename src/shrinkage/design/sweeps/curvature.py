"""Half the Hessian of the loss in each lane. Here B is flat: (coordinates × outputs, lanes)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import ceil
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csc_array

from shrinkage.arrays import (
    AnyMatrix,
    Array,
    Index,
    Mask,
    Matrix,
    Vector,
    is_sparse,
    ratio,
    spans,
)
from shrinkage.design.sweeps.columns import Columns, Coupling, diagonal, interleaved, packed, padded
from shrinkage.design.sweeps.pattern import Pattern
from shrinkage.design.sweeps.rows import Rows, as_kind
from shrinkage.runtime.once import once
from shrinkage.runtime.simd import LANES
from shrinkage.runtime.threads import parallel_map

MOST_INTERLEAVED = 400  # coordinates: with more, lanes are packed only if they share a Hessian
# Of a Hessian's diagonal: what float32 may take from an eigenvalue, in storing and in summing.
STORED, SUMMED = 5e-7, 1e-5
SPARSE = 0.3  # of a Hessian's entries


class Pack(NamedTuple):
    """Up to eight lanes, for coordinate descent. A sparse Z is left uncentred here."""

    lanes: Index
    columns: Columns
    coupling: Coupling | None
    diagonal: Matrix

    @property
    def places(self) -> Index | slice:
        """Its lanes, as a slice where they are neighbours."""
        first, last = self.lanes[0], self.lanes[-1]
        return slice(first, last + 1) if last - first == len(self.lanes) - 1 else self.lanes


class Curvature(ABC):
    shift: Vector | None  # that of `Rows`
    overlap: Vector | None  # by coordinate: Gershgorin's bound within its block, over its diagonal

    @property
    @abstractmethod
    def rounding(self) -> float:
        """Of the diagonal: how far below 0 rounding may have taken a block's eigenvalues."""

    @abstractmethod
    def of(self, lanes: Index | Mask) -> Self: ...

    @abstractmethod
    def times(self, B: Matrix) -> Matrix: ...

    @abstractmethod
    def block(self, chosen: Index, lane: int) -> Matrix: ...

    @abstractmethod
    def packs(self) -> Iterator[Pack]: ...

    @abstractmethod
    def costs(self, chosen: float) -> tuple[float, float]:
        """The entries that a coordinate's update goes through, and the operations in a block."""


@dataclass(frozen=True, eq=False)
class Implicit(Curvature):
    """Exact, as two products with rows that are held."""

    rows: Rows
    h: Array  # (rows, outputs, lanes)
    overlap: Vector | None = None

    @property
    def shift(self) -> Vector | None:  # type: ignore[override]
        return self.rows.shift

    @property
    def rounding(self) -> float:
        return SUMMED * (self.h.dtype == np.float32)

    def of(self, lanes: Index | Mask) -> Self:
        h = np.ascontiguousarray(self.h[:, :, lanes])
        return replace(self, rows=self.rows.of_lanes(lanes), h=h)

    def times(self, B: Matrix) -> Matrix:
        change = self.rows.times(B.reshape(-1, *self.h.shape[1:]))
        return self.rows.back(self._curved(change)).reshape(B.shape)

    def diagonal(self) -> Matrix:
        return self.rows.diagonal(self.h).reshape(-1, self.h.shape[2])

    def block(self, chosen: Index, lane: int) -> Matrix:
        return self.rows.of_lanes(np.array([lane])).block(self.h[:, :, lane], chosen)

    @property
    def has_root(self) -> bool:
        return self.shift is None and self.h.shape[1] == 1 and self.rows.loss.additive

    def root(self, chosen: Index, lane: int) -> Matrix:
        """A, with AᵀA the block."""
        root = self.rows.of_lanes(np.array([lane])).root(self.h[:, :, lane], chosen)
        return root.astype(np.float64, copy=False)

    def packs(self) -> Iterator[Pack]:
        rows, (_, outputs, count) = self.rows, self.h.shape
        bound = rows.bound(self.h).swapaxes(0, 1).reshape(-1, count)
        scale = np.ones(len(bound), bound.dtype) @ bound / len(bound) + np.float64(1e-300)
        size, unit = rows.Z.shape[1] * outputs, 1 if 1e-4 < rows.unit < 1e4 else rows.unit
        Z = as_kind(rows.Z if unit == 1 else rows.Z / unit, np.float32)
        columns = Columns.of(Z.tocsc() if is_sparse(Z) else Z, True, outputs, scale[None])

        scales, divisors = unit**2 * scale[None], scale[None]
        if bound.dtype != np.float32:  # which may lack the range
            bound, divisors = bound / scale, np.ones((1, 1))

        def pack(run: slice) -> Pack:
            eight, found = padded(lanes := np.arange(count)[run]), np.empty((size, LANES))
            h, own_scale = packed(bound, eight, np.float32), packed(scales, eight)
            own = columns._replace(lanes=h, scale=own_scale)
            diagonal(own, packed(divisors, eight), found)
            return Pack(lanes, own, rows.coupling(self.h, scale, run), found)

        return iter(parallel_map(pack, _even_runs(count), 4 * outputs * Z.size))

    def costs(self, chosen: float) -> tuple[float, float]:
        rows = len(self.h)
        each = self.rows.Z.size / self.rows.Z.shape[1]
        return 2.0 * each, chosen**2 * (rows * min(1, 50 * (each / rows) ** 2) + 200)

    @once
    def _curved(self) -> Callable[[Array], Array]:
        return self.rows.curving(self.h)


@dataclass(frozen=True, eq=False)
class Hessian:
    """One that was formed, which several lanes may use."""

    values: Array  # the matrix, or its entries on the pattern; of a sparse Z before its shift
    weight: float  # the total curvature of its rows
    pattern: Pattern | None = None

    def __len__(self) -> int:
        return len(self.pattern.slots if self.pattern else self.values)

    @once
    def matrix(self) -> AnyMatrix:
        if self.pattern is None:
            return self.values
        return csc_array((self.values, self.pattern.places, self.pattern.starts), (len(self),) * 2)

    def rows(self, places: Index) -> Matrix:
        return np.asarray(
            self.matrix[:, places].toarray().T if self.pattern else self.values.take(places, 0)
        )

    def diagonal(self) -> Vector:
        return self.values[self.pattern.diagonal] if self.pattern else self.values.diagonal()

    @once
    def single(self) -> AnyMatrix:
        """In float32, divided by its weight, and stored by columns."""
        if self.pattern:
            return (self.matrix.astype(np.float64) / self.weight).astype(np.float32)
        own = np.multiply(self.matrix, 1 / self.weight, dtype=np.float64).astype(np.float32)
        is_thin = len(own) > 50 and np.count_nonzero(own) < SPARSE * own.size
        if not is_thin:
            return own.T
        stored = own != 0
        starts, places = np.append(0, stored.sum(axis=1).cumsum()), np.flatnonzero(stored)
        return csc_array((own.ravel()[places], places % len(own), starts), own.shape)


@dataclass(frozen=True, eq=False)
class Formed(Curvature):
    """Each lane has a Hessian from some point nearby, scaled to its own total curvature."""

    hessians: tuple[Hessian, ...]
    weights: Vector
    shift: Vector | None = None
    overlap: Vector | None = None
    copies: int = 1  # the Hessian is that of one output, and so many have it each

    @property
    def rounding(self) -> float:
        first = self.hessians[0]
        return STORED if first.pattern else SUMMED * (first.values.dtype == np.float32)

    def of(self, lanes: Index | Mask) -> Self:
        lanes = np.arange(len(self.weights))[lanes]
        own = tuple(self.hessians[lane] for lane in lanes)
        return replace(self, hessians=own, weights=self.weights[lanes])

    def times(self, B: Matrix) -> Matrix:
        shaped, product = B.reshape(-1, self.copies, B.shape[1]), np.empty_like(B)
        if self.shift is not None:
            shaped = shaped.copy()
            by_term = shaped.reshape(len(self.shift), -1)
            by_term[0] -= self.shift @ by_term
        for hessian, lanes in self._sharing.items():
            own = shaped[:, :, lanes].reshape(len(shaped), -1).astype(hessian.matrix.dtype)
            scales = self.weights[lanes] / hessian.weight
            product[:, lanes] = (hessian.matrix @ own).reshape(len(B), -1) * scales
        if self.shift is not None:
            by_term = product.reshape(len(self.shift), -1)
            product = (by_term - np.outer(self.shift, by_term[0])).reshape(B.shape)
        return product

    def diagonal(self) -> Matrix:
        own = np.array([each.diagonal() for each in self.hessians]).T
        scales = self.weights / np.array([each.weight for each in self.hessians])
        return np.repeat(own * scales, self.copies, axis=0)

    def block(self, chosen: Index, lane: int) -> Matrix:
        matrix, (places, copy) = self.hessians[lane], np.divmod(chosen, self.copies)
        block = matrix.rows(places).astype(np.float64, copy=False)
        if self.shift is None:
            block = block.take(places, 1)
        else:
            terms, intercepts = np.divmod(places, len(matrix) // len(self.shift))
            block -= self.shift[terms, None] * matrix.rows(
                intercepts[:1] if intercepts.max() == 0 else intercepts
            )
            block = block.take(places, 1) - block.take(intercepts, 1) * self.shift[terms]
        block *= self.weights[lane] / self.hessians[lane].weight
        return block if self.copies == 1 else np.asarray(block * (copy[:, None] == copy))

    def packs(self) -> Iterator[Pack]:
        groups, first, diagonals = list(self._sharing.values()), self.hessians[0], self.diagonal()
        alike = all(each.pattern is first.pattern for each in self._sharing)
        if alike and (
            first.pattern
            or (len(first) <= MOST_INTERLEAVED and len(groups) > len(self.weights) / 4)
        ):
            groups = [np.arange(len(self.weights))]
        for lanes in (group[run] for group in groups for run in _even_runs(len(group))):
            own, eight = [self.hessians[lane] for lane in lanes.tolist()], padded(lanes)
            scale = packed(self.weights[None], eight)
            if len(set(own)) == 1:
                columns = Columns.of(own[0].single, False, self.copies, scale)
            else:
                values, weights = [each.values for each in own], [each.weight for each in own]
                each, pattern = interleaved(values, 1 / np.array(weights, float)), first.pattern
                places = (pattern.starts, pattern.places) if pattern else None
                columns = Columns.interleaved(each, places, len(first), self.copies, scale)
            columns = columns._replace(damping=max(self.rounding, STORED))
            yield Pack(lanes, columns, None, packed(diagonals, eight))

    def costs(self, chosen: float) -> tuple[float, float]:
        first = self.hessians[0]
        return (first.values if len(self._sharing) > 1 else first.single).size / len(
            first
        ), 200 * chosen**2

    @once
    def _sharing(self) -> dict[Hessian, Index]:
        lanes: dict[Hessian, list[int]] = {}
        for lane, hessian in enumerate(self.hessians):
            lanes.setdefault(hessian, []).append(lane)
        return {hessian: np.array(own) for hessian, own in lanes.items()}


def _even_runs(lanes: int) -> list[slice]:
    """A pack works on the terms of all its lanes, so none has more lanes than it must."""
    return list(spans(lanes, 1, ceil(lanes / ceil(lanes / LANES))))


def overlap_in(gram: AnyMatrix, owners: Index) -> Vector:
    gram = gram.toarray() if is_sparse(gram) else gram
    roots = np.sqrt(gram.diagonal().clip(1e-300).astype(np.float64) + 1e-300)
    within: Vector = np.abs(gram) * (owners[:, None] == owners) @ (1 / roots) / roots
    return within.clip(1)


def overlap_of(Z: AnyMatrix, owners: Index) -> Vector:
    """Of rows with equal weights. A sparse block's is bounded without its Gram matrix."""
    if is_sparse(Z):
        sizes, norms = abs(Z), np.sqrt(Z.power(2).sum(axis=0))
        sizes = sizes @ csc_array(
            (ratio(1.0, norms), np.arange(len(norms)), np.arange(len(norms) + 1))
        )
        members = csc_array((np.ones(len(owners)), (np.arange(len(owners)), owners)))
        return np.asarray((sizes * (sizes @ members @ members.T)).sum(axis=0)).clip(1)
    found, order = np.ones(len(owners)), owners.argsort(kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
        if len(own) > 1:
            columns = Z.T[own]
            found[own] = overlap_in(columns @ columns.T, owners[own])
    return found
