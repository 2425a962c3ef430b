"""Adding up what several models make of the same rows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from shrinkage.arrays import AnyMatrix, Array, Index, Mask, Matrix, Vector
from shrinkage.errors import DataError, counted
from shrinkage.model.evaluation.findings import Findings
from shrinkage.model.evaluation.groups import Grouping, Groups
from shrinkage.model.evaluation.of_survival import expected_events
from shrinkage.model.evaluation.request import Request
from shrinkage.model.evaluation.rows import Rows
from shrinkage.model.evaluation.tally import Tally
from shrinkage.model.fitted import Model
from shrinkage.model.parts.lazy import now
from shrinkage.model.prediction import predicting
from shrinkage.model.prediction.census import PREDICTION, Census, Values, score_of

MOST_UNASKED = 2**22  # cells: up to so many, every input has a table, though `by` lacks it


@dataclass(frozen=True, eq=False)
class Answers:
    """What happened in some rows, as `Rows` takes it."""

    used: Mask
    Y: Matrix
    weights: Vector
    offset: Vector
    exposure: Vector | None = None
    strata: Array | None = None


@dataclass(frozen=True, eq=False)
class Totals:
    """One model's. They add up over blocks of rows."""

    rows: int
    census: Census
    tally: Tally | None
    groups: dict[str, Groups]

    def __add__(self, other: Self) -> Self:
        tally = (
            self.tally + other.tally if self.tally and other.tally else self.tally or other.tally
        )
        groups = self.groups or other.groups
        if self.tally and other.tally:
            groups = {
                x: own + other.groups[x] for x, own in self.groups.items() if x in other.groups
            }
        return type(self)(self.rows + other.rows, self.census + other.census, tally, groups)


class Judge:
    """Of models that were fitted to one table."""

    def __init__(self, models: Sequence[Model], request: Request) -> None:
        self._models, self._request, self._totals = models, request, list[Totals]()
        inputs = models[0].training.schema.inputs.columns
        banded = dict.fromkeys(name for model in models for name in now(model.profile.binnings))
        self.columns = {*(banded or inputs[:512]), *(x for x in request.by if x in inputs)}
        self.columns &= {*models[0].training.schema.used_inputs, *request.by}
        names = self.columns.union(request.by)
        self._groupings = [{name: Grouping(model, name) for name in names} for model in models]

    @property
    def rows(self) -> int:
        return self._totals[0].rows if self._totals else 0

    @property
    def used(self) -> int:
        return tally.rows if self._totals and (tally := self._totals[0].tally) else 0

    def add(self, X: AnyMatrix, values: Values, answers: Answers | None, start: int) -> None:
        self.take(self.totals(X, values, answers, start + np.arange(X.shape[0])))

    def take(self, totals: list[Totals]) -> None:
        self._totals = list(map(Totals.__add__, self._totals, totals)) or totals

    def totals(
        self, X: AnyMatrix, values: Values, answers: Answers | None, positions: Index
    ) -> list[Totals]:
        """Of some rows' terms, and the values of their columns."""
        found, used = [], None if answers is None or answers.used.all() else answers.used
        is_small = (positions[-1] + 1) * len(values) <= MOST_UNASKED
        for model, groupings in zip(self._models, self._groupings, strict=True):
            eta, census = predicting.predictions(model, X), _census(model)
            inputs = {name: own for name, own in values.items() if name in self.columns}
            census.count(inputs | {_own_name(model): score_of(eta, model.loss.coupled)})
            if answers is None or not answers.used.any():
                found.append(Totals(len(eta), census, None, {}))
                continue
            rows = _rows(model, X, eta, answers)
            own = (rows, X, positions) if used is None else (rows[used], X[used], positions[used])
            groups = {
                name: groupings[name].of(_among(each, used), own[0])
                for name, each in values.items()
                if name in groupings and (is_small or name in self._request.by)
            }
            found.append(Totals(len(eta), census, Tally.of(model, *own), groups))
        return found

    def findings(self) -> list[Findings]:
        found = []
        for model, groupings, own in zip(self._models, self._groupings, self._totals, strict=True):
            groups = {name: groupings[name].in_order(each) for name, each in own.groups.items()}
            findings = Findings(model, self._request, own.rows, own.census, groups=groups)
            found.append(findings.judged(own.tally) if own.tally else findings)
        return found


def _own_name(model: Model) -> str:
    """Of the predictions, beside the columns."""
    return PREDICTION + "'" * (PREDICTION in model.training.schema.inputs.columns)


def _census(model: Model) -> Census:
    own = now(model.profile.predictions)
    return Census(now(model.profile.binnings) | ({_own_name(model): own} if own else {}))


def _among(values: Any, used: Mask | None) -> Any:
    if used is None:
        return values
    return values[used] if isinstance(values, np.ndarray) else values.filter(used)


def _rows(model: Model, X: AnyMatrix, eta: Matrix, answers: Answers) -> Rows:
    Y, offset, events = answers.Y, answers.offset, None
    if model.loss.additive and Y.shape[1] != eta.shape[1]:
        raise DataError(
            f"y has {counted(Y.shape[1], 'column')}, and the model predicts {eta.shape[1]}."
        )
    if units := model.own_units:
        eta = eta + units.excess(eta, predicting.columns_of(X, units.terms))
    eta = units.mean(eta + offset[:, None]) if units else eta + offset[:, None]
    if model.survival:
        events = np.full(len(eta), np.nan)
        with suppress(DataError):  # a new stratum has no baseline hazard, but can still be ranked
            events = expected_events(model.survival, eta[:, 0], Y, answers.strata)
    return Rows(
        model.loss, eta, Y, answers.weights, offset, answers.exposure, answers.strata, events
    )
