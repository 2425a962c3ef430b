"""A problem given by its rows: a wide or sparse matrix, or the triangle of a tall one."""

from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from shrinkage.arrays import (
    CACHED_NUMBERS,
    Index,
    Mask,
    Matrix,
    Vector,
    column_squares,
    is_sparse,
    ratio,
    spans,
)
from shrinkage.design.problems import costs, decompose, deflate, lanczos, sharpen, slicing
from shrinkage.design.problems.base import Equations, Root, Spectrum
from shrinkage.design.problems.row_basis import RowBasis
from shrinkage.design.problems.row_products import RowProducts
from shrinkage.messages import Argument, Message
from shrinkage.runtime import memory
from shrinkage.runtime.devices import HOST
from shrinkage.runtime.once import once

WORTH_SHARPENING = 64  # directions; with fewer, an SVD takes a millisecond or so


class RowProblem(RowProducts):
    """Its spectrum and its root, each by the cheapest way that keeps their digits."""

    within: "RowProblem | None" = None  # that of all the rows, which may know of null directions

    @property
    def decomposable(self) -> bool:
        return not is_sparse(self._store.X) or not self.large

    @property
    def has_spectrum(self) -> bool:
        return "_quick_spectrum" in vars(self) or "_careful_spectrum" in vars(self)

    @property
    def has_sharp_spectrum(self) -> bool:
        return vars(self).get("_sharp_spectrum") is not None

    def spectrum(self, lam: float = 0.0, count: int | None = None) -> Spectrum:
        if leading := count and self._leading(count):
            return leading
        if self.is_triangle:
            return self._careful_spectrum
        if decompose.trusted(self._quick_spectrum, lam, count):
            return self._quick_spectrum
        return self._sharp_spectrum or self._careful_spectrum

    def equations(self) -> Equations | None:
        self._require_room_to_decompose(4 * self.order**2)
        if self.is_triangle or self._is_tall:
            return super().equations()
        kernel = decompose.set_apart(np.asarray(self._outer_product()), self._removed, 1)
        return Equations(self.live, kernel, self._Y, self._removed, self.live_back, True)

    def sharpened(self, rough: Spectrum) -> Spectrum | None:
        values, squares = rough.values, self.diagonal[self.live]
        if len(values) < WORTH_SHARPENING or squares.max() > decompose.GRADED**2 * squares.min():
            return None
        weak = len(values) - sharpen.count_strong(values)
        if not weak or not memory.fits(4 * weak * max(self._store.X.shape)):
            return None
        if rough.left is None:
            return self._sharpened_by_columns(values, rough.basis)
        return self._sharpened_by_rows(values, np.asarray(rough.left))

    def root(self, terms: Index | None = None) -> Root:
        terms = self.live if terms is None else terms
        memory.require(
            5 * len(self._roots) * len(terms) + 4 * min(len(self._roots), len(terms)) ** 2,
            f"An exact factorisation of {len(self._roots):,} rows by {len(terms):,} columns",
            "Use ridge with a larger penalty, the lasso or PLS, which need none.",
        )
        A, b, leftover = self.columns(terms), self._Y, self.leftover
        if not self.is_triangle and len(A) > 2 * len(terms):
            Q, A = np.linalg.qr(A)
            b = Q.T @ self._Y
            leftover = column_squares(self._Y - Q @ b)
        return Root(terms, A, b, leftover, self.noise[terms])

    def held_out_scores(self, basis: RowBasis, rows: Mask) -> Matrix | None:
        """Those of some rows of the store, without forming V. None where that is no quicker."""
        if basis.weak.size or self.units.kept or rows[self._rows].any():
            return None
        if len(rows) > 2 * len(self._roots):
            return None
        scores: Matrix = self._held_out_products[np.delete(rows, self._rows)] @ basis.weights
        return scores

    @once
    def _held_out_products(self) -> Matrix:
        """Of each row that is not in the training set, scaled alike, with each that is."""
        X = self._store.X
        others = np.delete(np.arange(X.shape[0]), self._rows)
        products: Matrix = self.device.zeros((len(others), X.shape[0]))
        squared = self.units.multiplier**2
        for run in spans(X.shape[1], len(others), self.device.block(4 * CACHED_NUMBERS)):
            part = X[:, run]
            block = part[others].toarray() if is_sparse(X) else part[others]
            block -= self._offset[run]
            block *= squared[run]
            products += block @ part.T
        return self.project(self._roots * products.T[self._rows]).T

    @property
    def _is_tall(self) -> bool:
        return len(self.live) < self.free_rows

    @once
    def _bare(self) -> "RowProblem":
        """For a spectrum to refer to. A cycle would keep every fold's matrices until collected."""
        return copy(self)

    def _leading_eigenpairs(self, count: int) -> tuple[Vector, Matrix] | None:
        """From the smaller matrix of cross-products, if its quicker products pay for it."""
        size, each = self.order, costs.STREAMED * self.order**2
        formed = lanczos.expected_cost(size, count, each)
        plain = lanczos.expected_cost(self.margins.width, count, self.product_cost)
        if not self.decomposable or self.forming_cost + formed > plain:
            if self.margins.width < 2 * len(self._Y):
                return super()._leading_eigenpairs(count)
            budget = self.spectrum_cost if self.decomposable else np.inf
            if self._outer_product_is_sparse:
                Z = self.sparse_columns(self.live)
                return self._from_left(slicing.leading_eigenpairs(Z, self._removed, count, budget))
            sizes = len(self._Y), count, self.product_cost, budget
            return self._from_left(lanczos.leading_eigenpairs(self._between_rows, *sizes))
        if formed > costs.eigenpairs(size) or not memory.fits(4 * size**2):
            return None
        if self._is_tall:
            matrix = self.block(self.live, self.live)
        else:
            matrix = decompose.set_apart(self._outer_product(), self._removed, 0)
        times, budget = partial(lanczos.times_block, matrix), costs.eigenpairs(size)
        found = lanczos.leading_eigenpairs(times, len(matrix), count, each, budget)
        return found if self._is_tall else self._from_left(found)

    @property
    def _outer_product_is_sparse(self) -> bool:
        """So much so that a product with it costs less than one through the columns."""
        X = self._store.X
        pairs = np.sum(np.diff(X.indptr) ** 2.0) if is_sparse(X) else np.inf
        return bool(costs.SCATTERED * pairs <= self.product_cost)

    def _between_rows(self, block: Matrix) -> Matrix:
        """ZZᵀ·B."""
        return self.scores(self.back(self.project(block.copy())))

    def _from_left(self, found: tuple[Vector, Matrix] | None) -> tuple[Vector, Matrix] | None:
        """G's eigenpairs, from those of ZZᵀ."""
        return found and (found[0], self.live_back(ratio(found[1], np.sqrt(found[0].clip(0)))))

    def _rss(self, theta: Matrix) -> Vector:
        return column_squares(self._device_Y - self._live_scores(theta)) + self.leftover

    def _require_room_to_decompose(self, numbers: int) -> None:
        memory.require(
            numbers,
            f"The spectrum of a matrix of rank {self.most_rank:,}",
            Message(
                "Use fewer columns, or ridge or PCR tuned by ",
                Argument("criterion", "cv"),
                ", which need only products.",
            ),
        )

    @once
    def _quick_spectrum(self) -> Spectrum:
        """From the smaller of the p×p and n×n cross-products."""
        self._require_room_to_decompose(self.spectrum_room)
        if self._is_tall:
            live = self.live
            pairs = self._eigenpairs_by_levels(len(live), np.inf) or deflate.eigenpairs(
                self.block(live, live) if self.device is HOST else self._inner_product(live),
                self._known_null(),
            )
            spectrum = decompose.from_eigenpairs(live, *pairs, self.device_cross[live], self.total)
            fit = spectrum.basis @ (spectrum.device_cross / spectrum.values[:, None])
            return replace(spectrum, leftover=self._rss(fit))
        values, left = decompose.complement_eigenpairs(self._outer_product(), self._removed)
        singular, nothing = np.sqrt(values), np.zeros_like(self.total)
        basis = RowBasis.of(self._bare.live_back, left / singular, np.empty((len(self.live), 0)))
        return Spectrum(
            self.live, basis, values, singular[:, None] * (left.T @ self._device_Y), nothing, left
        )

    @once
    def _sharp_spectrum(self) -> Spectrum | None:
        return self.sharpened(self._quick_spectrum)

    def _known_null(self) -> Matrix:
        """Those directions of all the rows' problem that prove to be null here too."""
        within, live = self.within, self.live
        if within is None or not self.level_block or not within._null.size:
            return np.empty((len(live), 0))
        scales = within.units.multiplier[live] / self.units.multiplier[live]
        null = deflate.orthonormal(scales[:, None] * within._null[live])
        return null[:, column_squares(self._live_scores(null)) <= self._noise_along(null) ** 2]

    @once
    def _null(self) -> Matrix:
        """On all the terms."""
        sharp = self._sharp_spectrum if self._is_tall and self.decomposable else None
        live = decompose.complement(sharp.basis) if sharp else np.empty((len(self.live), 0))
        null = np.zeros((self.margins.width, live.shape[1]))
        null[self.live] = live
        return null

    def _noise_along(self, directions: Matrix) -> Vector:
        noise: Vector = np.sqrt(self.noise[self.live] ** 2 @ directions**2)
        return noise

    def _sharpened_by_columns(self, values: Vector, basis: Matrix) -> Spectrum | None:
        if len(self._roots) < len(values) - sharpen.count_strong(values):
            return None
        every = sharpen.sharpened(values, basis, self._live_scores, self.live_back)
        if (found := every.above(self._noise_along(every.weak))) is None:
            return None
        strong, values = found.strong, values[: found.strong.shape[1]]
        along = found.images.T @ self._Y
        residuals, cross = self._Y - found.images @ along, 0.0
        for _ in range(2):  # the second round leaves nothing of a response that is fitted exactly
            step = strong.T @ self.live_back(residuals)
            residuals -= self._live_scores(strong @ (step / values[:, None]))
            cross = cross + step
        return Spectrum(
            self.live,
            np.hstack([strong, found.weak]) if found.weak.size else strong,
            np.append(values, found.singular**2),
            np.vstack([cross, found.singular[:, None] * along]),
            column_squares(residuals) + self.leftover,
        )

    def _sharpened_by_rows(self, values: Vector, left: Matrix) -> Spectrum | None:
        every = sharpen.sharpened(values, left, self.live_back, self._live_scores)
        if (found := every.above(self._noise_along(every.images))) is None:
            return None
        strong = np.sqrt(values[: found.strong.shape[1]])
        left, singular = np.hstack([found.strong, found.weak]), np.append(strong, found.singular)
        along = left.T @ self._Y
        leftover = column_squares(self._Y - left @ along) * (len(singular) < len(values))
        basis = RowBasis.of(self._bare.live_back, found.strong / strong, found.images)
        return Spectrum(self.live, basis, singular**2, singular[:, None] * along, leftover, left)

    @once
    def _careful_spectrum(self) -> Spectrum:
        root = self.root()
        return decompose.from_root(root, not self.is_triangle and len(self.live) >= self.free_rows)
