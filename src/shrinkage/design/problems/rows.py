"""A problem given by its rows: a wide or sparse matrix, or the triangle of a tall one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from shrinkage.arrays import (
    AnyMatrix,
    Index,
    Matrix,
    Vector,
    column_squares,
    is_sparse,
    spans,
)
from shrinkage.design.matrices.stores import DenseStore, Store
from shrinkage.design.problems import decompose
from shrinkage.design.problems.base import Problem, Root, Spectrum
from shrinkage.design.scaling import Scaling, raw_norms
from shrinkage.design.summaries.margins import Margins
from shrinkage.design.summaries.moments import MOST_CONDITION, Triangle
from shrinkage.messages import Argument, Message
from shrinkage.model.units import Kept
from shrinkage.runtime import memory
from shrinkage.runtime.devices import HOST
from shrinkage.runtime.once import once
from shrinkage.runtime.threads import checkpoint, parallel_map

WORTH_SCREENING = 2**19  # entries


class RowProblem(Problem):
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
        self._store, self._is_triangle = store, leftover is not None
        self._rows: Index | slice = slice(None) if weights.all() else np.flatnonzero(weights)
        self._roots = np.sqrt(weights[self._rows])[:, None]
        self._unweighted = bool(np.all(self._roots == 1))
        self._leftover = np.zeros(Y.shape[1]) if leftover is None else leftover
        self._removed = np.empty((len(Y), 0))
        self._offset = np.zeros(margins.width)
        if scaling.intercept and not self._is_triangle:
            self._removed = self._roots / np.sqrt(margins.weight)
            inputs = slice(margins.width)
            self._offset = (margins.anchor[inputs] - store.shift) + margins.offset[inputs]
        norms = (
            np.sqrt(margins.squares[: margins.width]) if scaling.intercept else raw_norms(margins)
        )
        self.diagonal = (norms * self.units.multiplier) ** 2
        self._Y = Y
        if (scaling.kept & scaling.varying(margins)).any():
            self._regress_out(np.flatnonzero(scaling.kept & scaling.varying(margins)))
        self.total = column_squares(self._Y) + self._leftover
        self.cross = self.back(self._Y)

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
        product = self._store.X @ (self.units.multiplier[:, None] * theta)
        return self._project(self._roots * product[self._rows])

    def back(self, residuals: Matrix, terms: Index | None = None) -> Matrix:
        """ZᵀR, for R that is already clear of the constant and the kept columns."""
        product = self._store.products(terms, self._spread(residuals))
        product *= self.units.multiplier[slice(None) if terms is None else terms, None]
        return product

    def times(self, B: Matrix) -> Matrix:
        return self.back(self.scores(B))

    def block(self, rows: Index, columns: Index) -> Matrix:
        if not is_sparse(self._store.X):
            if len(rows) < len(columns):  # one side that is centred is enough, and saves a pass
                return self.back(self._dense(rows), columns).T
            return self._dense(rows).T @ self._dense(columns)
        left, right = self._weighted(rows), self._weighted(columns)
        block: Matrix = (left.T @ right).toarray() - (left.T @ self._removed) @ (
            self._removed.T @ right
        )
        return block

    def gradient(self, support: Index, theta: Matrix, responses: Index) -> Matrix:
        return self.back(self._residuals(support, theta, responses))

    def screen(
        self, support: Index, theta: Matrix, response: int, halves: Vector, weights: Vector
    ) -> tuple[Index, Matrix, Vector]:
        if self._store.X.size < WORTH_SCREENING or not halves.all():
            return super().screen(support, theta, response, halves, weights)
        residuals = self._spread(self._residuals(support, theta, np.array([response])))
        largest, last = self._store.screen.products(residuals / halves)
        multiplier = self.units.multiplier
        near = largest * multiplier > weights
        near[support] = True
        terms = np.flatnonzero(near)
        exact = multiplier[terms, None] * self._store.products(terms, residuals)
        return terms, exact, last * multiplier * halves[-1]

    @property
    def decomposable(self) -> bool:
        return not is_sparse(self._store.X) or not self.large

    def spectrum(self, lam: float = 0.0, count: int | None = None) -> Spectrum:
        if count and not self.decomposable and count < self.most_rank // 4:
            leading = self._leading(count)
            if decompose.trusted(leading, 0.0, count):
                return leading
        if not self._is_triangle and decompose.trusted(self._quick_spectrum, lam, count):
            return self._quick_spectrum
        return self._careful_spectrum

    def root(self, terms: Index | None = None) -> Root:
        terms = self.live if terms is None else terms
        memory.require(
            4 * len(self._Y) * len(terms),
            f"An exact factorisation of {len(self._Y):,} rows by {len(terms):,} columns",
            "Use ridge with a larger penalty, the lasso or PLS, which need none.",
        )
        A, b, leftover = self._dense(terms), self._Y, self._leftover
        if not self._is_triangle and len(A) > 2 * len(terms):
            Q, A = np.linalg.qr(A)
            b = Q.T @ self._Y
            leftover = column_squares(self._Y - Q @ b)
        return Root(terms, A, b, leftover, self.noise[terms])

    def row_space(self) -> tuple[Matrix, Matrix]:
        return self._removed, self._Y

    def restricted(self, terms: Index) -> Callable[[Matrix], Matrix]:
        Z = self._weighted(terms) if is_sparse(self._store.X) else self._dense(terms)
        transposed = Z.T
        return lambda B: transposed @ self._project(Z @ B)

    def _residuals(self, support: Index, theta: Matrix, responses: Index) -> Matrix:
        fitted = self._store.columns(support) @ (self.units.multiplier[support, None] * theta)
        fitted = fitted[self._rows]
        fitted *= -self._roots
        fitted += self._Y[:, responses]
        return self._project(fitted)

    def _project(self, columns: Matrix) -> Matrix:
        if self._removed.size:
            columns -= self._removed @ (self._removed.T @ columns)
        return columns

    def _spread(self, residuals: Matrix) -> Matrix:
        spread = np.zeros((self._store.X.shape[0], residuals.shape[1]))
        spread[self._rows] = residuals if self._unweighted else self._roots * residuals
        return spread

    def _centred(self, terms: Index | slice) -> Matrix:
        X = self._store.columns(terms)[self._rows]
        block: Matrix = (X.toarray() if is_sparse(X) else X) - self._offset[terms]
        return block if self._unweighted else np.multiply(block, self._roots, out=block)

    def _dense(self, terms: Index | slice) -> Matrix:
        block = self._centred(terms)
        block *= self.units.multiplier[terms]
        return block if self.units.kept is None else self._project(block)

    def _weighted(self, terms: Index | slice) -> AnyMatrix:
        """Sparse columns of Z, before the projection."""
        X = self._store.columns(terms)[self._rows]
        return X.multiply(self._roots).multiply(self.units.multiplier[terms]).tocsc()

    def _regress_out(self, terms: Index) -> None:
        sizes = raw_norms(self.margins)[terms]
        A = self._centred(terms)
        Q, R, _ = decompose.without_dependence(Root(terms, A, A, sizes, self.tolerance * sizes))
        factor = np.linalg.pinv(R / sizes, rtol=0) / sizes[:, None]
        Q = self._project(Q)
        along = self.back(Q).T
        kept = Kept(terms, factor @ along, factor @ (Q.T @ self._Y), factor)
        self.units = replace(self.units, kept=kept)
        self._removed = np.hstack([self._removed, Q])
        self._Y = self._project(self._Y.copy())
        before, self.diagonal = self.diagonal, self.diagonal - column_squares(along)
        cancelled = np.flatnonzero(self.diagonal * MOST_CONDITION < before)
        for span in spans(len(cancelled), len(Q)):
            self.diagonal[cancelled[span]] = column_squares(self._dense(cancelled[span]))
        explained = self.diagonal <= self.noise**2
        self.diagonal[explained] = self.units.multiplier[explained] = kept.on_inputs[
            :, explained
        ] = 0

    @once
    def _quick_spectrum(self) -> Spectrum:
        """From the smaller of the p×p and n×n cross-products."""
        memory.require(
            4 * self.most_rank**2,
            f"The spectrum of a matrix of rank {self.most_rank:,}",
            Message(
                "Tune by ",
                Argument("criterion", "cv"),
                " with ",
                Argument("lam"),
                " or ",
                Argument("n_components"),
                ", which need only products.",
            ),
        )
        if len(self.live) < self.free_rows:
            gram, cross = self.block(self.live, self.live), self.cross[self.live]
            spectrum = decompose.from_gram(self.live, gram, cross, self.total, HOST)
            fit = np.zeros_like(self.cross)
            fit[self.live] = spectrum.basis @ (spectrum.cross / spectrum.values[:, None])
            return replace(spectrum, leftover=column_squares(self._Y - self.scores(fit)))
        values, left = decompose.complement_eigenpairs(self._outer_product(), self._removed)
        singular, nothing = np.sqrt(values), np.zeros_like(self.total)
        basis = _RowBasis(self, left / singular)
        return Spectrum(
            self.live, basis, values, singular[:, None] * (left.T @ self._Y), nothing, left
        )

    def _outer_product(self) -> Matrix:
        """ZZᵀ."""
        if is_sparse(self._store.X):
            Z = self._weighted(slice(None))
            return (Z @ Z.T).toarray()  # type: ignore[no-any-return]
        rows, width = len(self._Y), self.margins.width
        runs = list(
            spans(width, rows, min(max(2**20, rows * rows), max(rows * width // 16, 2**16)))
        )

        def total_of(runs: list[slice]) -> Matrix:
            total = np.zeros((rows, rows))
            for run in runs:
                checkpoint()
                block = self._dense(run)
                total += block @ block.T
            return total

        first, second = parallel_map(total_of, [runs[::2], runs[1::2]], rows * rows * width / 8)
        return np.add(first, second, out=first)

    @once
    def _careful_spectrum(self) -> Spectrum:
        root = self.root()
        return decompose.from_root(root, not self._is_triangle and len(self.live) >= self.free_rows)

    def _leading(self, count: int) -> Spectrum:
        """By Lanczos iteration, to full precision."""
        width = self.margins.width

        def product(vector: Vector) -> Matrix:
            checkpoint()
            return self.times(vector.reshape(width, 1))

        start = np.random.default_rng(0).standard_normal(width)
        values, basis = eigsh(LinearOperator((width, width), product, dtype=float), count, v0=start)
        values, basis = values[::-1].clip(np.finfo(float).tiny), basis[self.live, ::-1]
        cross = basis.T @ self.cross[self.live]
        return Spectrum(self.live, basis, values, cross, self.total - (1 / values) @ cross**2)


@dataclass(frozen=True, eq=False)
class _RowBasis:
    """V = Zᵀ·U·D⁻¹, left unmultiplied because it is as large as the data."""

    problem: RowProblem
    weights: Matrix

    @property
    def size(self) -> int:
        return self.weights.size

    def __getitem__(self, index: tuple[slice, slice]) -> Self:
        return replace(self, weights=self.weights[index])

    def __matmul__(self, amounts: Matrix) -> Matrix:
        product, live = self.problem.back(self.weights @ amounts), self.problem.live
        return product if len(live) == len(product) else product[live]

    def __array__(self, dtype: object = None, copy: object = None) -> Matrix:
        return self @ np.eye(self.weights.shape[1])
