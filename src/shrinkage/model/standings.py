"""The outcome of a comparison."""

from dataclasses import dataclass

from shrinkage.arrays import Matrix
from shrinkage.model.fitted import Predictions


@dataclass(frozen=True)
class Standing:
    method: str
    risk: float  # by the metric, from nested cross-validation
    stderr: float
    difference: float  # from the best method's risk
    difference_stderr: float  # paired over the folds
    tied: bool
    df: float


@dataclass(frozen=True)
class Baseline:
    """A model with no inputs, trained on the same folds as the methods.

    Attributes:
        risk: By the comparison's metric.
        stderr: Its standard error over the folds.
        beaten: Whether the best method's risk is lower, by a one-sided paired test at 5%.
    """

    risk: float
    stderr: float
    beaten: bool


@dataclass(frozen=True, eq=False)
class Standings:
    table: tuple[Standing, ...]
    by_fold: Matrix  # (methods, folds)
    best: Standing
    erratic: tuple[str, ...]  # not tied, though a paired test cannot tell them from the best
    baseline: Baseline
    notes: tuple[str, ...]  # on methods that were replaced or left out
    measure: str = "MSE"  # what the risk is
    sample: Predictions | None = None  # of the best method, by the same nested folds

    @property
    def recommended(self) -> str | None:
        return self.best.method if self.baseline.beaten else None

    def verdict(self, row: Standing) -> str:
        if row is self.best:
            return "best"
        return "tied" if row.tied else "erratic" if row.method in self.erratic else "worse"
