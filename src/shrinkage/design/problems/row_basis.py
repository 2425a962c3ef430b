"""Directions among the terms of wide data, held as combinations of its rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkage.arrays import AnyMatrix, Matrix
from shrinkage.runtime.devices import beside


@dataclass(frozen=True, eq=False)
class RowBasis:
    """V = Zᵀ·weights + weak·mix, left unmultiplied because it is as large as the data."""

    back: Callable[[Matrix], Matrix]  # multiplies by Zᵀ
    weights: Matrix
    weak: Matrix  # directions that the product with Zᵀ would spoil
    mix: Matrix

    @classmethod
    def of(cls, back: Callable[[Matrix], Matrix], weights: Matrix, weak: Matrix) -> Self:
        """The weak directions come last."""
        first, last = weights.shape[1], weak.shape[1]
        padded = np.pad(weights, ((0, 0), (0, last))) if last else weights
        return cls(back, padded, weak, np.eye(last, first + last, first))

    @property
    def size(self) -> int:
        return self.weights.size + self.weak.size

    def mixed(self, amounts: Matrix) -> Self:
        """V·amounts, still unmultiplied."""
        return replace(self, weights=self.weights @ amounts, mix=self.mix @ amounts)

    def __getitem__(self, columns: tuple[slice, slice]) -> Self:
        return replace(self, weights=self.weights[columns], mix=self.mix[columns])

    def __matmul__(self, amounts: Matrix) -> AnyMatrix:
        return beside(amounts, self.mixed(amounts).multiplied())

    def __array__(self, dtype: object = None, copy: object = None) -> Matrix:
        return np.asarray(self.multiplied())

    def multiplied(self) -> AnyMatrix:
        """On the device, if the rows are."""
        product = self.back(self.weights)
        if self.weak.size:
            product += self.weak @ self.mix
        return product
