"""The ridge penalty."""

from dataclasses import dataclass, replace

from shrinkage.arrays import Index, Matrix, Vector, column_squares
from shrinkage.penalties.base import Penalty
from shrinkage.penalties.charges import Charges


@dataclass(frozen=True, eq=False)
class Squares(Penalty):
    """λΣθⱼ²."""

    selects = False

    def size(self, theta: Matrix, weights: Vector) -> Vector:
        return column_squares(theta)

    def ridge(self, lams: Vector) -> Vector:
        return lams

    def _shaped(self, lasso: Charges, terms: Index, weights: Vector, lams: Vector) -> Charges:
        return replace(lasso, limits=0 * lasso.limits)
