"""Sparse rows in the coordinates of a large basis, whose scores would be dense and dear to make."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from shrinkage.arrays import Array, Index, Matrix, Vector, column_squares
from shrinkage.design.sweeps import sparse_loops
from shrinkage.design.sweeps.rows import Rows

THIN = 0.03  # of a matrix's entries: with fewer, a product by those alone beats BLAS


@dataclass(frozen=True, eq=False, kw_only=True)
class RotatedRows(Rows):
    """They stand for Z·basis, with one output. The basis centres Z too, so there is no shift.

    They are made in float64, since the rotation magnifies rounding.
    """

    basis: Matrix

    def among(self, coordinates: Index) -> Self:
        return replace(self, basis=self.basis[:, np.append(0, coordinates)])

    def times(self, B: Array) -> Array:
        return super().times(np.tensordot(self.basis, B, 1))

    def back(self, R: Array) -> Array:
        return np.tensordot(self.basis, super().back(R), (0, 0))

    def squares(self, amounts: Array) -> Array:
        return np.tensordot(self.dense() ** 2, amounts, (0, 0))

    def norms(self) -> Vector:
        return np.asarray(np.sqrt(column_squares(self.dense().T)))

    def block(self, h: Matrix, chosen: Index) -> Matrix:
        return np.asarray(self.hessian(h)[np.ix_(chosen, chosen)])

    def dense(self) -> Matrix:
        return np.asarray(self.Z @ self.basis)

    def _gram(self, weights: Vector) -> Matrix:
        gram = sparse_loops.gram(self.Z, np.zeros(len(self.basis)), weights)
        if np.count_nonzero(gram) < THIN * gram.size:
            gram = csr_array(gram)
        return np.asarray(self.basis.T @ (gram @ self.basis))
