"""How well a model's predictions did on some rows."""

from dataclasses import dataclass, field, replace
from typing import Self

from shrinkage.arrays import Matrix

Measure = tuple[float, float, float]  # its value, and the ends of its 95% interval


@dataclass(frozen=True, eq=False)
class Scorecard:
    rows: int
    deviance: float  # the mean
    absolute_error: float  # the mean; for classes, of their probabilities
    auc: float | None = None  # with many classes, the mean of each one's against the rest
    confusion: Matrix | None = None  # the weight of each actual class (rows) by predicted class
    below: float | None = None  # the share of y at or below its prediction
    concordance: float | None = None  # for times to an event, in place of all the above
    # Formats 1 and 2 have neither of these.
    measures: dict[str, Measure] = field(default_factory=dict)
    tenths: Matrix | None = None  # (3, 10): weight, actual and expected, by rising prediction

    @property
    def accuracy(self) -> float:
        assert self.confusion is not None
        return float(self.confusion.trace() / self.confusion.sum())

    def with_auc(self, auc: float) -> Self:
        """Its interval moves with it."""
        value, low, high = self.measures["auc"]
        moved = auc, max(low + auc - value, 0.0), min(high + auc - value, 1.0)
        return replace(self, auc=auc, measures=self.measures | {"auc": moved})
