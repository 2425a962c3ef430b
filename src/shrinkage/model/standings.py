"""The outcome of a comparison."""

from dataclasses import dataclass

from shrinkage.arrays import Matrix


@dataclass(frozen=True)
class Standing:
    method: str
    risk: float  # by the metric, from nested cross-validation
    stderr: float
    difference: float  # from the best method's risk
    difference_stderr: float  # paired over the folds
    tied: bool
    df: float


@dataclass(frozen=True, eq=False)
class Standings:
    table: tuple[Standing, ...]
    by_fold: Matrix  # (methods, folds)
    notes: tuple[str, ...]  # on methods that were replaced or left out
    measure: str = "MSE"  # what the risk is

    @property
    def best(self) -> Standing:
        return next(standing for standing in self.table if standing.difference == 0)
