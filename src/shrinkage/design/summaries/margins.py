"""The size, means and spread of a set of rows, column by column."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import EPSILON, Mask, Matrix, Vector, column_squares
from shrinkage.runtime.once import once


@dataclass(frozen=True, eq=False)
class Margins:
    """Each vector runs over the inputs, then the responses.

    A mean is `anchor + offset`, where the anchor is a value from the column itself. So a mean of
    1e9 keeps all the digits of its small part, and a constant column has squares of exactly 0.
    """

    rows: int
    weight: float
    width: int  # the number of inputs
    anchor: Vector
    offset: Vector
    squares: Vector  # weighted, about the mean
    binary: Mask  # only 0s and 1s

    @property
    def mean(self) -> Vector:
        return self.anchor + self.offset

    @property
    def raw_norms(self) -> Vector:
        """Of the uncentred inputs: the sizes against which rounding is judged."""
        squares = np.maximum(self.squares, 0) + self.weight * self.mean**2
        norms: Vector = np.sqrt(squares[: self.width])
        return norms

    @once
    def constant(self) -> Mask:
        """The inputs that are so exactly, or but for the last bits, as 0.3 is beside 0.1 + 0.2."""
        spread = np.sqrt(np.maximum(self.squares[: self.width], 0))
        constant: Mask = spread <= 2 * EPSILON * self.raw_norms
        return constant

    def mean_from(self, other: "Margins") -> Vector:
        difference: Vector = (self.anchor - other.anchor) + (self.offset - other.offset)
        return difference

    @staticmethod
    def merged(parts: Sequence["Margins"]) -> tuple["Margins", Matrix]:
        """The margins of the union, and rows D such that its scatter is the parts' own plus DᵀD."""
        if len(parts) == 1:
            return parts[0], np.zeros((1, len(parts[0].anchor)))
        weights = np.array([part.weight for part in parts])
        heaviest = parts[int(weights.argmax())]
        offsets = np.array([part.mean_from(heaviest) for part in parts])
        shift = weights @ offsets / weights.sum()
        between = np.sqrt(weights)[:, None] * (offsets - shift)
        union = Margins(
            sum(part.rows for part in parts),
            float(weights.sum()),
            heaviest.width,
            heaviest.anchor,
            heaviest.offset + shift,
            sum((part.squares for part in parts), column_squares(between)),
            np.logical_and.reduce([part.binary for part in parts]),
        )
        return union, between

    def beside(self, responses: "Margins") -> "Margins":
        """These as the inputs, followed by the margins of the same rows' responses."""
        vectors = (
            np.concatenate([getattr(self, name), getattr(responses, name)])
            for name in ("anchor", "offset", "squares", "binary")
        )
        return Margins(self.rows, self.weight, self.width, *vectors)
