"""Some rows in a solver's coordinates, with what the loss needs of them.

Fits go through the rows together, as *lanes*. Their coefficients B are (coordinates, outputs,
lanes), and coordinate 0 is the intercept.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from math import comb
from typing import NamedTuple, Self

import numpy as np

from shrinkage.arrays import (
    CACHED_NUMBERS,
    AnyMatrix,
    Array,
    Index,
    Mask,
    Matrix,
    Vector,
    column_squares,
    is_sparse,
    outer,
    spans,
    thin_product,
)
from shrinkage.design.summaries.centring import with_data
from shrinkage.design.sweeps import narrow_grams, sparse_loops
from shrinkage.design.sweeps.columns import Coupling
from shrinkage.losses.base import Loss
from shrinkage.runtime.devices import HOST, Device
from shrinkage.runtime.once import once
from shrinkage.runtime.simd import LANES
from shrinkage.runtime.threads import parallel_map

SHARED_ENTRIES = 2**20  # of Z: a thread takes so many at a time
EtaOf = Callable[["Rows"], Array]


class Far(NamedTuple):
    """The rows that have an input beyond its `Fences`."""

    places: Index
    moved_in: "Rows"
    reach: float


@dataclass(frozen=True, eq=False)
class Rows:
    loss: Loss
    Z: AnyMatrix  # its first column is `unit` in every row
    shift: Vector | None  # the multiple of that column yet to be taken from each of a sparse Z
    y: Array  # (rows, outputs, 1)
    weights: Array  # (rows, 1, 1 or lanes)
    offset: Array | None  # (rows, 1, 1)
    unit: float = 1.0
    far: Far | None = None  # only where the rows are held out
    cells: Index | None = None  # of each row
    inside: Array | None = None  # like the weights: 1 in the lanes whose training set holds the row

    def as_kind(self, kind: type) -> Self:
        parts = {name: getattr(self, name) for name in ("Z", "y", "weights", "offset")}
        return replace(
            self, **{name: as_kind(each, kind) for name, each in parts.items() if each is not None}
        )

    def by_columns(self) -> Self:
        return replace(self, Z=self.Z.tocsc() if is_sparse(self.Z) else np.asfortranarray(self.Z))

    def in_lanes(self, members: Mask) -> Self:
        """With each lane's own training set. `members` is (cells, lanes)."""
        inside = Device.of(self.y).put(members.astype(self.y.dtype)).take(self._cells, 0)[:, None]
        return replace(
            self, weights=inside if self.unweighted else self.weights * inside, inside=inside
        )

    def of_lanes(self, lanes: Index | Mask | slice) -> Self:
        if self.inside is None:
            return self
        return replace(self, weights=self.weights[:, :, lanes], inside=self.inside[:, :, lanes])

    def __getitem__(self, run: slice | Index) -> Self:
        parts = {
            name: getattr(self, name) for name in ("Z", "y", "weights", "offset", "cells", "inside")
        }
        some, far = {name: each[run] for name, each in parts.items() if each is not None}, self.far
        if far is not None:
            assert isinstance(run, slice)
            start, stop, _ = run.indices(len(self.y))
            own = slice(*far.places.searchsorted([start, stop]))
            places = far.places[own] - start
            far = Far(places, far.moved_in[own], far.reach) if len(places) else None
        return replace(self, **some, far=far)

    def among(self, coordinates: Index) -> Self:
        """With the intercept and these, which are above 0."""
        columns = np.append(0, coordinates)
        shift = None if self.shift is None else self.shift[columns]
        Z = self.Z.T[columns].T if isinstance(self.Z, np.ndarray) else self.Z[:, columns]
        far = self.far and self.far._replace(moved_in=self.far.moved_in.among(coordinates))
        return replace(self, Z=Z, shift=shift, far=far)

    @once
    def cut_by_cell(self) -> dict[int, Self]:
        """They are sorted by cell."""
        assert self.cells is not None
        rows = replace(self, Z=self.Z.tocsr()) if is_sparse(self.Z) else self
        ends = [0, *(1 + np.flatnonzero(np.diff(self.cells))).tolist(), len(self.cells)]
        return {int(self.cells[start]): rows[start:stop] for start, stop in pairwise(ends)}

    def times(self, B: Array) -> Array:
        """Z·B, as (rows, outputs, lanes)."""
        flat = B.reshape(len(B), -1)
        if self.shift is None:
            own = np.ascontiguousarray(flat, self.Z.dtype)
        else:
            own = np.array(flat, self.Z.dtype, order="C")
            own[0] = flat[0] - self.shift @ flat
        product = _product(self.Z, own)
        return product.reshape(-1, *B.shape[1:])

    def back(self, R: Array) -> Array:
        """ZᵀR in float64, as (coordinates, outputs, lanes)."""
        product = _product(self._transposed, R.reshape(len(R), -1)).astype(np.float64, copy=False)
        if self.shift is not None:
            product -= outer(self.shift, product[0])
        return product.reshape(-1, *R.shape[1:])

    def eta(self, B: Array) -> Array:
        eta = self.times(B)
        if self.offset is not None:
            eta += self.offset if self.inside is None else self._offset_in_lanes
        if self.inside is not None:  # a row that is held out must not overflow
            eta *= self.inside
        return eta

    def eta_by_cell(self, B: Array) -> Array:
        """Of rows that are sorted by cell. B has a first axis, for each cell's own fits."""
        assert self.cells is not None
        Z, flat = self.Z, np.array(B.reshape(*B.shape[:2], -1), self.Z.dtype, order="C")
        if self.shift is None:
            eta = np.empty((len(Z), flat.shape[2]), Z.dtype)
            ends = self.cells.searchsorted(np.arange(len(B) + 1)).tolist()
            for own, (start, stop) in zip(flat, pairwise(ends), strict=True):
                np.matmul(Z[start:stop], own, out=eta[start:stop])
        else:
            flat[:, 0] = B[:, 0].reshape(len(B), -1) - self.shift @ B.reshape(flat.shape)
            eta = _product(self._apart, flat.reshape(-1, flat.shape[2])[: self._apart.shape[1]])
        eta = eta.reshape(-1, *B.shape[2:])
        return eta if self.offset is None else np.add(eta, self.offset, out=eta)

    def held_out(self, eta_of: EtaOf) -> Array:
        """η, but with far inputs moved in where they shift it much, unless y bears them out."""
        eta = eta_of(self)
        if self.far is None:
            return eta
        (places, _, reach), moved_in = self.far, self._moved_in
        actual, inside = np.asarray(eta[places]), eta_of(moved_in)
        if (shifts := np.abs(actual - inside)).max() <= reach:
            return eta
        # Past the reach it fades out, so that the risk has no jump.
        kept = (3 - 2 * shifts.max(axis=1, keepdims=True) / reach).clip(0, 1)
        if self.loss.additive:
            losses = (self.loss.value(each, moved_in.y) for each in (actual, inside))
            kept[np.less_equal(*(each.sum(axis=1, keepdims=True) for each in losses))] = 1
        eta[places] = np.where(kept > 0, inside + kept * (actual - inside), inside)
        return eta

    def slopes(self, B: Array) -> tuple[Array, Array]:
        """Each row's residual, weighted, and its curvature h, not weighted."""
        with np.errstate(over="ignore", invalid="ignore"):
            y = self.y if self.inside is None else self._y_in_lanes
            residual, curvature = self.loss.derivatives(self.eta(B), y)
            if not self.unweighted:
                residual *= self.weights
        return residual, curvature

    def deviances(self, B: Array) -> Vector:
        """Σwℓ in each lane."""
        return np.asarray(self.summed(self.loss.value(self.eta(B), self.y)).sum(axis=0))

    def summed(self, values: Array) -> Matrix:
        """Over the rows, with their weights. The sum is float64, or it would keep few digits."""
        flat = values.reshape(len(values), -1).astype(np.float64, copy=False)
        return np.asarray(self.weights[:, 0, 0].astype(np.float64) @ flat).reshape(values.shape[1:])

    def expected(self, B: Array) -> tuple[Matrix, float]:
        """For one lane: the h that is expected, and Pearson's statistic."""
        h, residual = self.loss.information(self.eta(B))[:, :, 0], self.slopes(B)[0][:, :, 0]
        return h, np.sum(residual**2 / np.maximum(self.weights[:, 0] * h, 1e-300))

    def scores(self, B: Array) -> Array:
        """For one lane: each row's part in −½ the gradient, as (rows, coordinates, outputs)."""
        scores: Array = self.dense()[:, :, None] * self.slopes(B)[0][:, None, :, 0]
        return scores

    def curving(self, h: Array) -> Callable[[Array], Array]:
        """What multiplies a change in η, which it may overwrite, by half the Hessian in η."""
        weighted = h if self.unweighted else h * self.weights

        def curved(change: Array) -> Array:
            if self.loss.coupled:
                change -= np.einsum("ikl,ikl->il", h, change)[:, None]
            change *= weighted
            return change

        return curved

    def total(self, h: Array) -> Vector:
        """Of the rows' curvature in each lane, by which one's Hessian is scaled to another's."""
        amounts = self.amounts(h).reshape(-1, h.shape[2])
        return np.asarray(Device.of(h).ones((len(amounts),), amounts.dtype) @ amounts, np.float64)

    def bound(self, h: Array) -> Array:
        """A diagonal that lies above half the Hessian in η."""
        return 2 * self.amounts(h) if self.loss.coupled else self.amounts(h)

    def coupling(self, h: Array, scale: Vector, run: slice) -> Coupling | None:
        """For up to eight lanes: half the Hessian in η over `scale`, unless it is diagonal."""
        if not self.loss.coupled:
            return None
        some, h = self.of_lanes(run), h[:, :, run]
        (rows, outputs, lanes), weights = h.shape, some.weights[:, 0] / scale[run]
        e = h.swapaxes(0, 1).astype(np.float64, order="C")
        e /= e.sum(axis=0)
        sources = np.arange(rows * outputs, dtype=np.uint64)
        additions = sources, len(sources) + sources % rows, np.empty((0, 1))
        own = (e * weights).reshape(-1, lanes)
        return Coupling.of(
            own, e.reshape(-1, lanes), weights, additions, len(sources) + rows, some.total(h)
        )

    def crossed(self, h: Matrix, active: Index) -> Array:
        """(coordinates, outputs, …): the Hessian's columns for the intercept and these."""
        width, outputs = self.Z.shape[1], h.shape[1]
        if outputs == 1 and width < min((3 if self.shift is None else 40) * len(active), 2500):
            return self.hessian(h)[:, None, np.append(0, active)]  # the whole is the less work
        inside = self.among(active).dense()[:, None, :, None]
        return self.back((self.pairs(h)[:, :, None, :] * inside).reshape(*h.shape, -1))

    def own_blocks(self, h: Matrix) -> Array:
        """(coordinates, outputs, outputs), from the Hessian's diagonal."""
        return self.squares(self.pairs(h))

    @once
    def unweighted(self) -> bool:
        return self.inside is None and bool(np.all(self.weights == 1))

    def pairs(self, h: Matrix) -> Array:
        """(rows, outputs, outputs): each row's weighted curvature, from one lane's h."""
        pairs = h[:, :, None] * np.eye(h.shape[1])
        if self.loss.coupled:
            pairs -= h[:, :, None] * h[:, None, :]
        weighted: Array = pairs * self.weights
        return weighted

    def hessians_by_cell(self, h: Array, count: int) -> Array:
        """At each row's mean h over the lanes that hold it. The rows are sorted by cell."""
        assert self.cells is not None
        assert self.inside is not None
        held = np.einsum("ikl->ik", self.inside)
        weights = (np.einsum("ikl->ik", self.weights) / np.maximum(held, 1))[:, :, None]
        mean = np.einsum("ikl,il->ik", h, self.inside[:, 0]) / np.maximum(held, 1)
        ends, size = np.searchsorted(self.cells, np.arange(count + 1)), self.Z.shape[1] * h.shape[1]
        found = np.zeros((count, size, size), h.dtype)
        for cell in np.flatnonzero(np.diff(ends)):
            run = slice(ends[cell], ends[cell + 1])
            own = Rows(
                self.loss, self.Z[run], self.shift, self.y[run], weights[run], None, self.unit
            )
            found[cell] = own.hessian(mean[run])
        return found

    def hessians(self, h: Array) -> list[Matrix]:
        """`hessian` in each lane."""
        (rows, outputs, lanes), width = h.shape, self.Z.shape[1]
        if not (
            isinstance(self.Z, np.ndarray)
            and self.loss.additive
            and (self.loss.coupled or outputs == 1)
            and rows >= LANES
            and width <= narrow_grams.MOST_COLUMNS
            and narrow_grams.LEAST_WEIGHTS <= max(comb(outputs, 2), 1) * lanes <= 2**23 // rows
        ):
            return [self.of_lanes(slice(k, k + 1)).hessian(h[:, :, k]) for k in range(lanes)]
        if outputs == 1:
            return list(narrow_grams.grams(self.Z, self.amounts(h)[:, 0].T))
        one, other = np.transpose(list(combinations(range(outputs), 2)))
        by_class = np.ascontiguousarray(h.transpose(1, 2, 0))
        pairs = (by_class * np.ascontiguousarray(self.weights[:, 0].T))[one]
        pairs *= by_class[other]
        shared = narrow_grams.grams(self.Z, pairs.reshape(-1, rows)).reshape(len(one), -1)
        # Each pair of classes adds its products to their own blocks, and takes them from two.
        signs = np.eye(outputs)[one] - np.eye(outputs)[other]
        of_pairs = (signs[:, :, None] * signs[:, None]).reshape(len(one), -1)
        blocks = shared.T @ of_pairs
        blocks = blocks.reshape(lanes, width, width, outputs, outputs).swapaxes(2, 3)
        return list(blocks.reshape(lanes, width * outputs, -1))

    def hessian(self, h: Matrix) -> Matrix:
        """Half the Hessian of Σwℓ, over coordinates and outputs, from one lane's h."""
        weights, (width, outputs) = self.weights[:, 0, 0], (self.Z.shape[1], h.shape[1])
        if not self.loss.coupled:
            gram = self._gram(weights * h[:, 0])
            return gram if outputs == 1 else np.kron(gram, np.eye(outputs))
        # A product for each pair of classes is under half the arithmetic, in more passes.
        if self.shift is None and width < 16 * outputs:
            spread = (self.Z.T[:, None] * (h.T * np.sqrt(weights)).copy()).reshape(-1, len(h))
            blocks = -np.asarray(spread @ spread.T).reshape(width, outputs, width, outputs)
        else:
            blocks = np.zeros((width, outputs, width, outputs), self.Z.dtype)
            for one, other in combinations(range(outputs), 2):
                shared = -self._gram(weights * h[:, one] * h[:, other])
                blocks[:, one, :, other] = blocks[:, other, :, one] = shared
        # Since h sums to 1, a class's own block is the sum of those it shares. Nothing cancels.
        each = np.arange(outputs)
        blocks[:, each, :, each] = 0
        own = -np.einsum("akbl->kab", blocks)
        blocks[:, each, :, each] = (own + own.transpose(0, 2, 1)) / 2
        return np.asarray(blocks.reshape(width * outputs, -1))

    def block(self, h: Matrix, chosen: Index) -> Matrix:
        """Some rows and columns of the Hessian."""
        coordinates, owners = np.divmod(chosen, h.shape[1])
        if self.shift is not None:
            own = np.union1d(0, coordinates)
            places = np.searchsorted(own, coordinates) * h.shape[1] + owners
            rows = self.among(own[1:])
            if self.loss.coupled and len(h) * len(chosen) <= 2 * CACHED_NUMBERS:
                return replace(rows, Z=rows.dense(), shift=None).block(h, places)
            return np.asarray(rows.hessian(h)[np.ix_(places, places)])
        if not self.loss.coupled:
            Z = self.root(h, coordinates)
            return np.asarray(Z.T @ Z * (h.shape[1] == 1 or owners[:, None] == owners))
        Z, roots = self.Z.T[coordinates].T, np.sqrt(self.weights[:, 0])
        shares = h.astype(np.float64)[:, owners]
        alone, together = Z * roots * np.sqrt(shares), Z * roots * shares
        return np.asarray((alone.T @ alone) * (owners[:, None] == owners) - together.T @ together)

    def root(self, h: Matrix, coordinates: Index) -> Matrix:
        """Of one output's block, for a dense Z under a loss that is a sum over the rows."""
        Z: Matrix = self.Z.T[coordinates].T
        Z *= np.sqrt(self.weights[:, 0] * h[:, :1])
        return Z

    def diagonal(self, h: Array) -> Array:
        """Of half the Hessian, in each lane."""
        return self.squares(self.amounts(h))

    def amounts(self, h: Array) -> Array:
        """The diagonal of half the Hessian in η."""
        amounts = h * (1 - h) if self.loss.coupled else h
        return amounts if self.unweighted else amounts * self.weights

    def squares(self, amounts: Array) -> Array:
        """Σ z²·amount over the rows, for each coordinate."""
        flat = amounts.reshape(len(amounts), -1)
        squares = _product(self._squared.T, flat).astype(np.float64, copy=False)
        if self.shift is not None:
            shift, sums = self.shift[:, None], self.unit * _product(self._transposed, flat)
            squares += shift * (shift * sums[0] - 2 * sums)
        return squares.reshape(-1, *amounts.shape[1:])

    def norms(self) -> Vector:
        """Of each row of Z, but for any shift."""
        squares = self._squared.sum(axis=1) if is_sparse(self.Z) else column_squares(self.Z.T)
        return np.asarray(np.sqrt(squares)).ravel()

    def dense(self) -> Matrix:
        Z: Matrix = self.Z if self.shift is None else self.Z.toarray() - self.unit * self.shift
        return Z

    def _gram(self, weights: Vector) -> Matrix:
        Z, shift = self.Z, self.shift
        if shift is None:
            scaled = Z * np.sqrt(weights)[:, None]
            gram: Matrix = scaled.T @ scaled
            return gram
        return sparse_loops.gram(Z, shift, weights)

    @once
    def _y_in_lanes(self) -> Array:
        return self._repeated(self.y)

    @once
    def _offset_in_lanes(self) -> Array:
        assert self.offset is not None
        return self._repeated(self.offset)

    def _repeated(self, values: Array) -> Array:
        """NumPy is slow to broadcast along so short an axis."""
        is_small = isinstance(values, np.ndarray) and values.size * self.weights.shape[2] < 2**20
        return values.repeat(self.weights.shape[2], 2) if is_small else values

    @once
    def _cells(self) -> AnyMatrix:
        """Where the rows lie. Sorted ones are known there by where each cell ends."""
        assert self.cells is not None
        if (device := Device.of(self.y)) is HOST:
            return self.cells
        if len(starts := np.flatnonzero(np.diff(self.cells, prepend=0))) > 100:
            return device.put(self.cells)
        cells = device.zeros(self.cells.shape, int)
        for start in starts.tolist():
            cells[start:] = self.cells[start]
        return cells

    @once
    def _moved_in(self) -> "Rows":
        assert self.far is not None
        places, rows, _ = self.far
        return rows if self.cells is None else replace(rows, cells=self.cells[places])

    @once
    def _apart(self) -> AnyMatrix:
        """A sparse Z in which each cell's rows have columns of their own."""
        assert self.cells is not None
        Z, width = self.Z.tocsr(), self.Z.shape[1]
        places = Z.indices + width * self.cells.astype(int).repeat(np.diff(Z.indptr))
        return type(Z)((Z.data, places, Z.indptr), (Z.shape[0], width * (int(self.cells[-1]) + 1)))

    @once
    def _transposed(self) -> AnyMatrix:
        return self.Z.T

    @once
    def _squared(self) -> AnyMatrix:
        return with_data(self.Z, self.Z.data**2) if is_sparse(self.Z) else self.Z**2


def as_kind(Z: AnyMatrix, kind: type) -> AnyMatrix:
    if is_sparse(Z):  # SciPy's own would copy and sort the pattern
        return with_data(Z, Z.data.astype(kind, copy=False))
    return Z.astype(kind, copy=False)


def _product(Z: AnyMatrix, lanes: Matrix) -> Matrix:
    if is_sparse(Z):
        return sparse_loops.product(Z, lanes.astype(Z.dtype, copy=False))
    # With few results, `@` keeps Python's lock however long it takes.
    long = isinstance(Z, np.ndarray) and Z.size > 200_000 and Z.flags.forc and lanes.shape[1] == 1
    if isinstance(Z, np.ndarray) and Z.flags.c_contiguous and not long:
        runs = list(spans(len(Z), Z.shape[1], SHARED_ENTRIES))
        if len(runs) < 2:
            return thin_product(Z, lanes)
        return np.vstack(parallel_map(lambda run: thin_product(Z[run], lanes), runs, Z.size * 2))
    product: Matrix = np.dot(Z, lanes) if long else Z @ lanes
    return product
