"""The ridge penalty."""

from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Array, Matrix, Vector, column_squares
from shrinkage.penalties.base import Penalty


@dataclass(frozen=True)
class Squares(Penalty):
    """λΣθⱼ²."""

    selects = False

    def size(self, theta: Matrix, weights: Vector) -> Vector:
        return column_squares(theta)

    def ridge(self, lams: Vector) -> Vector:
        return lams

    def violation(self, theta: Matrix, gradient: Matrix, lams: Vector, weights: Vector) -> Array:
        misses: Array = np.abs(gradient - lams * theta)
        return misses
