"""Some rows in a solver's coordinates, with what the loss needs of them.

Fits go through the rows together, as *lanes*. Their coefficients B are (coordinates, outputs,
lanes), and coordinate 0 is the intercept.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from shrinkage.arrays import AnyMatrix, Array, Index, Matrix, Vector, column_squares, is_sparse
from shrinkage.design.summaries.centring import with_data
from shrinkage.design.sweeps import sparse_loops
from shrinkage.losses.base import Loss
from shrinkage.runtime.once import once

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
    weights: Array  # (rows, 1, 1), as is the offset
    offset: Array | None
    unit: float = 1.0
    far: Far | None = None  # only where the rows are held out

    @once
    def single(self) -> "Rows":
        """In float32, for products that only steer."""
        y, weights, offset = (
            None if each is None else each.astype(np.float32, copy=False)
            for each in (self.y, self.weights, self.offset)
        )
        Z = as_kind(self.Z, np.float32)
        return replace(self, Z=Z, y=y, weights=weights, offset=offset)  # type: ignore[arg-type]

    def __getitem__(self, run: slice | Index) -> Self:
        offset = None if self.offset is None else self.offset[run]
        return replace(self, Z=self.Z[run], y=self.y[run], weights=self.weights[run], offset=offset)

    def among(self, coordinates: Index) -> Self:
        """With the intercept and these, which are above 0."""
        columns = np.append(0, coordinates)
        shift = None if self.shift is None else self.shift[columns]
        return replace(self, Z=self.Z[:, columns], shift=shift)

    def times(self, B: Array) -> Array:
        """Z·B, as (rows, outputs, lanes)."""
        flat = B.reshape(len(B), -1)
        if self.shift is not None:
            flat = np.vstack([flat[0] - self.shift @ flat, flat[1:]])
        product = _product(self.Z, np.ascontiguousarray(flat, self.Z.dtype))
        return product.reshape(-1, *B.shape[1:])

    def back(self, R: Array) -> Array:
        """ZᵀR in float64, as (coordinates, outputs, lanes)."""
        product = _product(self._transposed, R.reshape(len(R), -1)).astype(np.float64, copy=False)
        if self.shift is not None:
            product -= self.shift[:, None] * product[0]
        return product.reshape(-1, *R.shape[1:])

    def eta(self, B: Array) -> Array:
        eta = self.times(B)
        if self.offset is not None:
            eta += self.offset
        return eta

    def held_out(self, eta_of: EtaOf) -> Array:
        """η, but with far inputs moved in where they shift it much, unless y bears them out."""
        eta = eta_of(self)
        if self.far is None:
            return eta
        places, moved_in, reach = self.far
        actual, inside = np.asarray(eta[places]), eta_of(moved_in)
        kept = np.abs(actual - inside).max(axis=1, keepdims=True) <= reach
        if self.loss.additive:
            losses = (self.loss.value(each, moved_in.y) for each in (actual, inside))
            kept |= np.less_equal(*(each.sum(axis=1, keepdims=True) for each in losses))
        eta[places] = np.where(kept, actual, inside)
        return eta

    def slopes(self, B: Array) -> tuple[Array, Array]:
        """Each row's residual, weighted, and its curvature h, not weighted."""
        with np.errstate(over="ignore", invalid="ignore"):
            residual, curvature = self.loss.derivatives(self.eta(B), self.y)
            if not self.unweighted:
                residual *= self.weights
        return residual, curvature

    def deviances(self, B: Array) -> Vector:
        """Σwℓ in each lane."""
        values = self.loss.value(self.eta(B), self.y)
        return np.asarray(np.tensordot(self.weights[:, 0, 0], values, 1).sum(axis=0))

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

    def crossed(self, h: Matrix, active: Index) -> Array:
        """(coordinates, outputs, …): the Hessian's columns for the intercept and these."""
        inside = self.among(active).dense()[:, None, :, None]
        return self.back((self.pairs(h)[:, :, None, :] * inside).reshape(*h.shape, -1))

    def own_blocks(self, h: Matrix) -> Array:
        """(coordinates, outputs, outputs), from the Hessian's diagonal."""
        return self.squares(self.pairs(h))

    @once
    def unweighted(self) -> bool:
        return bool(np.all(self.weights == 1))

    def pairs(self, h: Matrix) -> Array:
        """(rows, outputs, outputs): each row's weighted curvature, from one lane's h."""
        pairs = h[:, :, None] * np.eye(h.shape[1])
        if self.loss.coupled:
            pairs -= h[:, :, None] * h[:, None, :]
        weighted: Array = pairs * self.weights
        return weighted

    def hessian(self, h: Matrix) -> Matrix:
        """Half the Hessian of Σwℓ, over coordinates and outputs, from one lane's h."""
        weights, (width, outputs) = self.weights[:, 0, 0], (self.Z.shape[1], h.shape[1])
        if not self.loss.coupled:
            return self._gram(weights * h[:, 0])
        # Since h sums to 1, a class's own block is the sum of those it shares. Nothing cancels.
        blocks = np.zeros((outputs, outputs, width, width), self.Z.dtype)
        for one, other in combinations(range(outputs), 2):
            shared = self._gram(weights * h[:, one] * h[:, other])
            blocks[one, other] = blocks[other, one] = -shared
            blocks[one, one] += shared
            blocks[other, other] += shared
        return blocks.transpose(2, 0, 3, 1).reshape(width * outputs, -1)

    def block(self, h: Matrix, chosen: Index) -> Matrix:
        """Some rows and columns of the Hessian."""
        coordinates, owners = np.divmod(chosen, h.shape[1])
        if self.shift is not None:
            own = np.union1d(0, coordinates)
            places = np.searchsorted(own, coordinates) * h.shape[1] + owners
            return np.asarray(self.among(own[1:]).hessian(h)[np.ix_(places, places)])
        Z, roots = self.Z.T[coordinates].T, np.sqrt(self.weights[:, 0])
        if not self.loss.coupled:
            Z *= roots * np.sqrt(h)
            return np.asarray(Z.T @ Z)
        shares = h.astype(np.float64)[:, owners]
        alone, together = Z * roots * np.sqrt(shares), Z * roots * shares
        return np.asarray((alone.T @ alone) * (owners[:, None] == owners) - together.T @ together)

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
    product: Matrix = np.dot(Z, lanes) if long else Z @ lanes
    return product
