"""Mergeable summaries of rows: all that a linear method needs of them.

There is no subtraction, on purpose: a total with one wild row has no digits left for the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from shrinkage.arrays import (
    CACHED_NUMBERS,
    Array,
    Index,
    Matrix,
    Vector,
    column_squares,
    ratio,
    spans,
    thin_product,
)
from shrinkage.design.summaries.margins import Margins
from shrinkage.runtime.devices import Device

# Cross-products lose ε·κ² where a triangle loses ε·κ. They are trusted while they keep ten digits.
MOST_CONDITION = 1e6


@dataclass(frozen=True, eq=False)
class Moments:
    """Centred, weighted cross-products."""

    margins: Margins
    gram: Matrix  # XᵀWX
    cross: Matrix  # XᵀWY

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        margins, between = Margins.merged([part.margins for part in parts])
        inputs = between[:, : margins.width]
        gram = np.empty_like(parts[0].gram)
        cross = inputs.T @ Device.of(parts[0].cross).put(between[:, margins.width :])
        for rows in spans(len(gram), len(gram), CACHED_NUMBERS):
            # The copy steers NumPy from its symmetric product, whose mirroring costs more here.
            slab = np.matmul(inputs.T[rows].copy(), inputs, out=gram[rows])
            for part in parts:
                slab += part.gram[rows]
        for part in parts:
            cross += part.cross
        return cls(margins, gram, cross)

    def __add__(self, other: Self) -> Self:
        return self.merged([self, other])

    def uncentred_gram(self) -> Matrix:
        centring = np.sqrt(self.margins.weight) * self.margins.mean[: self.margins.width]
        gram: Matrix = self.gram + np.outer(centring, centring)
        return gram

    def squared_errors(self, support: Index, beta: Array) -> tuple[Matrix, Matrix]:
        """Σw(y − xβ)² of the centred rows, and the size of the terms that cancelled to give it."""
        flat, gram = beta.reshape(len(beta), np.prod(beta.shape[1:])), self.gram
        if len(support) > 0.8 * len(gram):  # then zeros cost less than cutting the matrix down
            padded = np.zeros((len(gram), flat.shape[1]))
            padded[support] = flat
            product = thin_product(gram, padded)[support]
        else:
            product = gram.take(support, axis=0).take(support, axis=1) @ flat
        slope = product.reshape(beta.shape) - 2 * np.asarray(self.cross[support, None, :])
        total = self.margins.squares[self.margins.width :]
        size = np.tensordot(self.margins.squares[support], beta**2, 1)
        return total + np.einsum("jkr,jkr->kr", beta, slope), total + size

    def factored(self) -> "Triangle | None":
        """The triangle by Cholesky's method, unless that would lose too many digits."""
        width, squares = self.margins.width, self.margins.squares
        varying = np.flatnonzero(squares[:width])
        norms = np.sqrt(squares[varying])
        correlation = self.gram[varying][:, varying] / np.outer(norms, norms)
        values = np.linalg.eigvalsh(correlation)
        if not len(values) or values[0] * MOST_CONDITION < values[-1]:
            return None
        lower = np.linalg.cholesky(correlation)
        factor = np.zeros((len(varying), len(squares)))
        factor[:, varying] = lower.T * norms
        factor[:, width:] = np.linalg.solve(lower, np.asarray(self.cross[varying]) / norms[:, None])
        leftover = squares[width:] - column_squares(factor[:, width:])
        if ratio(leftover, squares[width:], 1).min() * MOST_CONDITION < 1:
            return None
        return Triangle(self.margins, factor, leftover)


@dataclass(frozen=True, eq=False)
class Triangle:
    """The R of a QR factorisation of the centred, weighted [X Y]. It acts as a small data set."""

    margins: Margins
    factor: Matrix  # at most one row for each input
    leftover: Vector  # the part of each response's squares that lies below those rows

    @classmethod
    def of(cls, margins: Margins, stacked: Matrix, leftover: Vector | float = 0.0) -> Self:
        width, factor = margins.width, np.asarray(np.linalg.qr(stacked, mode="r"))
        return cls(margins, factor[:width], leftover + column_squares(factor[width:, width:]))

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        margins, between = Margins.merged([part.margins for part in parts])
        stacked = np.vstack([*(part.factor for part in parts), between])
        return cls.of(margins, stacked, np.sum([part.leftover for part in parts], axis=0))

    def __add__(self, other: Self) -> Self:
        return self.merged([self, other])

    def squared_errors(self, support: Index, beta: Array) -> Matrix:
        responses = self.factor[:, None, self.margins.width :]
        fitted = np.tensordot(self.factor[:, support], beta, 1)
        return column_squares(responses - fitted) + self.leftover
