"""The ridge penalty."""

from dataclasses import dataclass, replace

from shrinkage.arrays import Index, Matrix, Vector, column_squares
from shrinkage.penalties.base import Penalty
from shrinkage.penalties.form import PenaltyForm


@dataclass(frozen=True, eq=False)
class RidgePenalty(Penalty):
    """λΣθⱼ²."""

    selects = False

    @property
    def plain(self) -> bool:
        return type(self) is RidgePenalty and self.limits is None

    def size(self, theta: Matrix, weights: Vector) -> Vector:
        return column_squares(theta)

    def ridge(self, lams: Vector) -> Vector:
        return lams

    def from_lasso(
        self, lasso: PenaltyForm, terms: Index, weights: Vector, lams: Vector
    ) -> PenaltyForm:
        return replace(lasso, l1=0 * lasso.l1)
