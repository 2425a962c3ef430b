"""What an evaluation finds."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shrinkage.arrays import Matrix, Vector
from shrinkage.errors import DataError, DataWarning, SettingError
from shrinkage.messages import Argument, Column
from shrinkage.model.evaluation import intervals, of_survival, ranking
from shrinkage.model.evaluation.groups import Groups
from shrinkage.model.evaluation.measures import Measuring, evenness
from shrinkage.model.evaluation.request import Request, column_name
from shrinkage.model.evaluation.rows import Rows, ranked
from shrinkage.model.evaluation.tally import Tally
from shrinkage.model.fitted import Model
from shrinkage.model.parts.scorecard import Measure, Scorecard
from shrinkage.model.prediction import predicting
from shrinkage.model.prediction.census import Census

LEVEL = 0.9  # of the intervals whose coverage is measured
MOST_COUNTS = 2**15  # rows whose intervals are found, where each takes a search


@dataclass(frozen=True, eq=False)
class Findings:
    model: Model
    request: Request
    rows: int  # that were read
    census: Census
    scorecard: Scorecard | None = None  # None where there is no target
    mse: Vector = field(default_factory=lambda: np.empty(0))  # these three for each response
    mae: Vector = field(default_factory=lambda: np.empty(0))
    r2: Vector = field(default_factory=lambda: np.empty(0))
    rankings: tuple[Matrix, ...] = ()  # as `Rows.rankings`, totalled by rising score
    groups: dict[str, Groups] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def card(self) -> Scorecard:
        if self.scorecard is None:
            raise DataError("These rows have no target, so only their drift was measured.")
        return self.scorecard

    @property
    def measures(self) -> dict[str, Measure]:
        return dict(self.scorecard.measures) if self.scorecard else {}

    def groups_of(self, name: str | int) -> Groups:
        self.card  # noqa: B018
        if (column := column_name(self.model, name)) not in self.groups:
            raise SettingError(
                *("No table was kept for ", Column(column), ". Evaluate with "),
                *(Argument("by", column), "."),
            )
        return self.groups[column]

    def table(self, by: str | int | None = None) -> list[dict[str, Any]]:
        names: list[Any] = list(range(1, ranking.TENTHS + 1))
        totals = self.card.tenths
        if by is not None:
            names, totals = (groups := self.groups_of(by)).names, groups.totals
        assert totals is not None
        return [
            {"group": name, "weight": weight, "actual": actual, "expected": expected}
            for name, weight, actual, expected in zip(names, *totals[:3].tolist(), strict=True)
            if weight > 0
        ]

    def judged(self, tally: Tally) -> "Findings":
        model, rows = self.model, tally.sample()
        if model.survival:
            return self._of_survival(tally, rows)
        measuring = Measuring(rows, model.transform, tally.whole(rows))
        card = measuring.scorecard()
        if rows.intervals is not None:
            some = tally.sample(MOST_COUNTS) if model.loss.logarithmic else rows
            card.measures["coverage"] = _coverage(model, some)
        found = replace(self, scorecard=card, rankings=tuple(measuring.rankings))
        if model.loss.classes:
            return found
        mse, mae = measuring.mean("square"), measuring.mean("size")
        return replace(found, mse=mse, mae=mae, r2=measuring.explained)

    def _of_survival(self, tally: Tally, rows: Rows) -> "Findings":
        assert self.model.survival is not None
        if len(self.request.times) and rows.Y.shape[1] == 3:
            raise SettingError(
                Argument("times"), " needs rows that are followed from the start, with one time."
            )
        measures = of_survival.measures(self.model.survival, rows, self.request.times)
        totals = tally.bins[0] if len(rows) < tally.rows else ranked(*rows.rankings()[0])[0]
        card = Scorecard(tally.rows, np.nan, np.nan, concordance=measures["concordance"][0])
        card = replace(card, measures=measures, tenths=ranking.tenths(totals))
        return replace(self, scorecard=card, rankings=(totals,))


def _coverage(model: Model, rows: Rows) -> Measure:
    """Of the intervals for rows of unknown weight. An amount's exposure is known, as its weight."""
    assert rows.intervals is not None
    weights = rows.weights if model.training.rates else None
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        ends = predicting.bounds(model, rows.intervals, LEVEL, rows.offset, weights)
    inside = ((ends[..., 0] <= rows.Y) & (ends[..., 1] >= rows.Y)).mean(axis=1)
    return intervals.of_share(
        float(np.average(inside, 0, rows.weights)), len(rows) * evenness(rows)
    )
