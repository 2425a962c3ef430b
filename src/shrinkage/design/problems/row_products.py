"""Products with the rows of a training set, which are centred, scaled and weighted on the way."""

from collections.abc import Callable
from dataclasses import replace
from math import prod
from typing import Self

import numpy as np

from shrinkage.arrays import (
    BLOCK_NUMBERS,
    CACHED_NUMBERS,
    AnyMatrix,
    Index,
    Matrix,
    Vector,
    column_squares,
    is_sparse,
    spans,
    submatrix,
    thin_product,
)
from shrinkage.design.matrices.store_loops import add_row_products
from shrinkage.design.matrices.stores import DenseStore, Store
from shrinkage.design.problems import costs, decompose
from shrinkage.design.problems.base import Problem, Root
from shrinkage.design.scaling import Scaling
from shrinkage.design.summaries.centring import with_data
from shrinkage.design.summaries.margins import Margins
from shrinkage.design.summaries.moments import MOST_CONDITION, Triangle
from shrinkage.model.parts.units import Kept
from shrinkage.runtime.devices import HOST, Device
from shrinkage.runtime.once import once
from shrinkage.runtime.threads import parallel_map, parallel_sum

THINLY_FILLED = 0.08  # the share of cells; above it, BLAS is quicker on dense blocks
MOST_FILLED_IN = 2**23  # cells of sparse columns, for one product
WORTH_A_KERNEL = 10**5  # entries


class RowProducts(Problem):
    """Z = (I − QQᵀ)·√W·X·S⁻¹, never formed whole. Q spans the constant and the kept columns."""

    def __init__(
        self,
        margins: Margins,
        scaling: Scaling,
        share: float,
        store: Store,
        weights: Vector,
        Y: Matrix,
        leftover: Vector | None = None,
    ) -> None:
        """A row of weight 0 is not in the training set. Y holds the others, centred and weighted.

        A triangle brings its `leftover`, and is centred already.
        """
        super().__init__(margins, scaling, share)
        self.units = scaling.units(margins)
        self._store, self.is_triangle = store, leftover is not None
        self.device = Device.of(store.X)
        self._rows: Index | slice = slice(None) if weights.all() else np.flatnonzero(weights)
        self._roots = np.sqrt(weights[self._rows])[:, None]
        self._unweighted = bool(np.all(self._roots == 1))
        self.leftover = np.zeros(Y.shape[1]) if leftover is None else leftover
        self._removed = np.empty((len(Y), 0))
        if scaling.intercept and not self.is_triangle:
            self._removed = self._roots / np.sqrt(margins.weight)
        self._device_Y = Y
        if (scaling.kept & scaling.varying(margins)).any():
            self._regress_out(np.flatnonzero(scaling.kept & scaling.varying(margins)))
        self.total = column_squares(self._device_Y) + self.leftover

    # A fold that is solved in a lane asks for none of the next three.
    @once
    def diagonal(self) -> Vector:
        margins, intercept = self.margins, self.scaling.intercept
        norms = np.sqrt(margins.squares[: margins.width]) if intercept else margins.raw_norms
        return np.asarray(np.square(norms * self.units.multiplier))

    @once
    def _offset(self) -> Vector:
        margins, inputs = self.margins, slice(self.margins.width)
        if self.is_triangle or not self.scaling.intercept:
            return np.zeros(margins.width)
        return np.asarray((margins.anchor[inputs] - self._store.shift) + margins.offset[inputs])

    @once
    def device_cross(self) -> AnyMatrix:
        return self.back(self._device_Y)

    @once
    def _Y(self) -> Matrix:
        return np.asarray(self._device_Y)

    @classmethod
    def of_triangle(cls, triangle: Triangle, scaling: Scaling, share: float) -> Self:
        margins, rows = triangle.margins, triangle.factor
        if not scaling.intercept:
            rows = np.vstack([rows, np.sqrt(margins.weight) * margins.mean])
        X, Y = np.split(rows, [margins.width], axis=1)
        store = DenseStore(np.asfortranarray(X))
        return cls(margins, scaling, share, store, np.ones(len(X)), Y, triangle.leftover)

    def scores(self, theta: Matrix) -> Matrix:
        """Z·θ."""
        product = self._store.times(self.units.multiplier[:, None] * theta)
        return self.project(self._roots * product[self._rows])

    def back(self, residuals: Matrix, terms: Index | None = None) -> Matrix:
        """ZᵀR, for R that is already clear of the constant and the kept columns."""
        product = self._store.products(terms, self._spread(residuals))
        product *= self.units.multiplier[slice(None) if terms is None else terms, None]
        return product

    def times(self, B: Matrix) -> Matrix:
        return self.back(self.scores(B))

    def block(self, rows: Index, columns: Index) -> Matrix:
        small = len(self._roots) * max(len(rows), len(columns)) <= MOST_FILLED_IN
        filled = small and not self._is_thinly_filled and not self._store.mixed
        if filled or not is_sparse(self._store.X):
            if rows is columns:
                return np.asarray(self._inner_product(rows))
            if len(rows) < len(columns):  # one side that is centred is enough, and saves a pass
                return np.asarray(self.back(self._dense(rows), columns)).T
            return np.asarray(self._dense(rows).T @ self._dense(columns))
        most = 5 * len(rows) * len(columns) > self.margins.width**2
        if "_mixed_gram" in vars(self) or (most and not self.large and self._store.mixed):
            part = submatrix(self._mixed_gram, rows, columns)
            part *= self.units.multiplier[rows, None]
            part *= self.units.multiplier[columns]
            return part
        if len(rows) < 4 and 2 * len(columns) > self.margins.width:  # no slice of X is then made
            return self.back(self._dense(rows))[columns].T
        left = self.sparse_columns(rows)
        right = left if rows is columns else self.sparse_columns(columns)
        block = _sparse_products(left, right)
        block -= np.dot(left.T @ self._removed, self._removed.T @ right)
        return block

    def gradient(self, support: Index, theta: Matrix, responses: Index) -> Matrix:
        return self.back(self._residuals(support, theta, responses))

    @property
    def is_sparse(self) -> bool:
        return is_sparse(self._store.X)

    @property
    def sparse_entries(self) -> float:
        """Infinite for dense data."""
        return self._store.X.size if is_sparse(self._store.X) else np.inf

    @property
    def product_cost(self) -> float:
        X = self._store.X
        each = costs.SCATTERED if is_sparse(X) else costs.STREAMED
        return float(2 * each * X.size + 10 * costs.STREAMED * sum(X.shape))

    @property
    def forming_cost(self) -> float:
        X = self._store.X
        pairs = costs.SCATTERED * X.size / max(X.shape) if is_sparse(X) else self.order
        return float(X.size * (pairs + 4 * costs.STREAMED))

    def row_space(self) -> tuple[Matrix, Matrix]:
        return self._removed, self._Y

    def restricted(self, terms: Index, rough: bool = False) -> Callable[[Matrix], Matrix]:
        if rough and isinstance(self._store.X, np.ndarray) and _suit_float32(self.diagonal[terms]):
            single = np.empty((len(terms), len(self._roots)), np.float32)
            runs = list(spans(len(terms), len(self._roots), 4 * CACHED_NUMBERS))

            def fill(run: slice) -> None:
                single[run] = self._dense(terms[run]).T

            parallel_map(fill, runs, single.size)
            return lambda B: thin_product(single, single.T @ B.astype(np.float32)).astype(float)
        Z = self.sparse_columns(terms) if is_sparse(self._store.X) else self._dense(terms)
        transposed = Z.T
        return lambda B: np.asarray(transposed @ self.project(Z @ B))

    def columns(self, terms: Index) -> Matrix:
        """Of Z, in a new array."""
        return np.asarray(self._dense(terms))

    def outer_block(self, terms: Index) -> Matrix:
        total = np.zeros((len(self._roots),) * 2)
        for run in spans(len(terms), len(total), max(BLOCK_NUMBERS, total.size)):
            block = self.columns(terms[run])
            total += block @ block.T
        return total

    def _residuals(self, support: Index, theta: Matrix, responses: Index) -> Matrix:
        beta = self.units.multiplier[support, None] * theta
        fitted = self._store.times_of(support, beta)[self._rows]
        fitted *= -self._roots
        fitted += self._Y[:, responses]
        return self.project(fitted)

    def project(self, columns: Matrix) -> Matrix:
        """In place, clear of the constant and the kept columns."""
        if self._removed.shape[1] == 1:  # NumPy's matrix product is slow for an outer one
            columns -= self._removed * (self._removed.T @ columns)
        elif self._removed.size:
            columns -= self._removed @ (self._removed.T @ columns)
        return columns

    def _spread(self, residuals: Matrix) -> Matrix:
        spread: Matrix = Device.of(residuals).zeros((self._store.X.shape[0], residuals.shape[1]))
        spread[self._rows] = residuals if self._unweighted else self._roots * residuals
        return spread

    def _centred(self, terms: Index | slice) -> Matrix:
        X = self._store.columns(terms)
        X = (X.toarray() if is_sparse(X) else X)[self._rows]
        own = isinstance(X, np.ndarray) and X.flags.owndata
        block: Matrix = np.subtract(X, self._offset[terms], out=X if own else None)
        return block if self._unweighted else np.multiply(block, self._roots, out=block)

    def _dense(self, terms: Index | slice) -> Matrix:
        block = self._centred(terms)
        block *= self.units.multiplier[terms]
        return block if self.units.kept is None else self.project(block)

    def sparse_columns(self, terms: Index | slice) -> AnyMatrix:
        """Sparse columns of Z, before the projection."""
        X = self._store.columns(terms)[self._rows]
        scales = np.repeat(self.units.multiplier[terms], np.diff(X.indptr))
        return with_data(X, X.data * self._roots[X.indices, 0] * scales)

    @once
    def _mixed_gram(self) -> Matrix:
        """The whole of G before scaling, which each method of a comparison asks for."""
        assert self._store.mixed is not None
        return self._store.mixed.gram(self._spread(self._roots)[:, 0], self._spread(self._removed))

    def _regress_out(self, terms: Index) -> None:
        sizes = self.margins.raw_norms[terms]
        A = np.asarray(self._centred(terms))
        Q, R, _ = decompose.without_dependence(Root(terms, A, A, sizes, self.tolerance * sizes))
        factor = np.linalg.pinv(R / sizes, rtol=0) / sizes[:, None]
        Q = self.project(Q)
        along = self.back(Q).T
        kept = Kept(terms, factor @ along, factor @ np.asarray(Q.T @ self._device_Y), factor)
        self.units = replace(self.units, kept=kept)
        self._removed = np.hstack([self._removed, Q])
        self._device_Y = self.project(self._device_Y.copy())
        before, self.diagonal = self.diagonal, self.diagonal - column_squares(along)
        cancelled = np.flatnonzero(self.diagonal * MOST_CONDITION < before)
        for span in spans(len(cancelled), len(Q)):
            self.diagonal[cancelled[span]] = column_squares(self._dense(cancelled[span]))
        explained = self.diagonal <= self.noise**2
        self.diagonal[explained] = self.units.multiplier[explained] = kept.on_inputs[
            :, explained
        ] = 0

    @property
    def _is_thinly_filled(self) -> bool:
        """Whether cross-products are quicker from the entries alone than from dense blocks."""
        return self.sparse_entries < THINLY_FILLED * prod(self._store.X.shape)

    def _live_scores(self, theta: Matrix) -> Matrix:
        padded = Device.of(theta).zeros((self.margins.width, theta.shape[1]))
        padded[self.live] = theta
        return self.scores(padded)

    def live_back(self, columns: Matrix) -> Matrix:
        product = self.back(self.project(columns.copy()))
        return product if len(self.live) == len(product) else product[self.live]

    def _inner_product(self, terms: Index) -> Matrix:
        """ZᵀZ, by BLAS's symmetric product."""
        Z = self._dense(
            slice(None) if terms is self.live and self.units.multiplier.all() else terms
        )
        return Z.T @ Z

    def _outer_product(self) -> Matrix:
        """ZZᵀ."""
        if self._is_thinly_filled:
            Z = self.sparse_columns(slice(None))
            return (Z @ Z.T).toarray()  # type: ignore[no-any-return]
        rows, width = len(self._roots), self.margins.width
        if width <= 2 * rows:  # then Z is hardly larger than the product
            Z = self._dense(slice(None))
            return Z @ Z.T
        numbers = min(max(2**20, rows * rows), max(rows * width // 16, 2**16))
        runs = list(spans(width, rows, self.device.block(numbers)))

        def product(run: slice) -> Matrix:
            block = self._dense(run)
            return block @ block.T

        total: Matrix = parallel_sum(product, runs, rows * rows * width / 8 * (self.device is HOST))
        return total


def _sparse_products(left: AnyMatrix, right: AnyMatrix) -> Matrix:
    """Leftᵀ·right. SciPy would list its entries first, which is slow where most are filled."""
    if left is not right or left.nnz < WORTH_A_KERNEL:
        return np.asarray((left.T @ right).toarray())
    X, products = left.tocsr(), np.zeros((left.shape[1],) * 2)
    add_row_products(X.indptr, X.indices, X.data, np.ones(X.shape[0]), products)
    return products


def _suit_float32(squares: Vector) -> bool:
    return bool(np.all((squares > 1e-16) & (squares < 1e16)))
