"""Judging rows that came with the training data: those of the folds, and those held out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector
from shrinkage.losses.named import loss_named
from shrinkage.model.evaluation.findings import Findings
from shrinkage.model.evaluation.judge import Answers, Judge, Totals
from shrinkage.model.evaluation.measures import Measuring
from shrinkage.model.evaluation.ranking import held_out_auc
from shrinkage.model.evaluation.request import Request
from shrinkage.model.evaluation.rows import Rows
from shrinkage.model.fitted import Model
from shrinkage.model.parts.lazy import Lazy
from shrinkage.model.parts.scorecard import Scorecard
from shrinkage.model.prediction.census import decoded, values_of
from shrinkage.model.prediction.new_rows import with_cells
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.table.encoding.batch import Batch
from shrinkage.table.encoding.encode import Repairs
from shrinkage.table.roles.pieces import tree_sum
from shrinkage.table.source import Source
from shrinkage.terms.formula import Transform
from shrinkage.terms.logs import unlogged


def own_responses(rows: Batch, transform: Transform) -> tuple[Matrix, Vector]:
    """y in its own units, and the offset that was taken from its log."""
    offset = rows.raw[rows.rows][:, -1]
    return unlogged(rows.responses + offset[:, None], transform), offset


def scorecard_of(
    source: Source, batch: Batch, means: Matrix, held_out: bool, folds: Index | None
) -> Lazy[Scorecard]:
    loss, own = source.target.loss, _answers(batch, None, has_exposure(source))

    def made() -> Scorecard:
        least = 1e-15 if loss.classes or loss.logarithmic else -np.inf
        top = loss.mean(np.full((1, 1), np.inf)).item() if loss.classes == "ordered" else 1
        eta = loss.link(means.clip(least, top * (1 - 1e-15) if loss.classes else None))
        rows = Rows(loss, eta, own.Y, own.weights, own.offset, own.exposure)
        card = Measuring(rows, None).scorecard()
        if loss.classes and held_out:
            card = card.with_auc(held_out_auc(rows, folds))
            if not card.measures["auc"][1] > 0.5:  # the slope is then that of the folds' intercepts
                card.measures.pop("calibration_slope", None)
        return card

    return Lazy(made)


def in_own_units(batch: Batch, means: Matrix, transform: Transform) -> Lazy[Scorecard]:
    """The scorecard of a log target."""
    own = _answers(batch, transform, False)
    rows = Rows(loss_named("gaussian"), means, own.Y, own.weights, own.offset)
    return Lazy(lambda: Measuring(rows, transform).scorecard())


def on_held_out(models: Sequence[Model], source: Source) -> list[Findings]:
    judge = Judge(models, Request())
    job = partial(_totals, judge, models[0], source.fills, has_exposure(source))
    if models[0].is_learnt:
        job = partial(_totals_of_raw, judge, models[0], source.as_read(), has_exposure(source))
    judge.take(source.total(job).each)
    return judge.findings()


@dataclass(frozen=True, eq=False)
class _Totals:
    each: list[Totals]  # one a model

    def __add__(self, other: Self) -> Self:
        return type(self)(list(map(Totals.__add__, self.each, other.each)))


def _totals(
    judge: Judge, model: Model, fills: dict[str, float], exposed: bool, batch: Batch
) -> _Totals:
    schema, transform = model.training.schema, model.transform

    def of(block: Batch) -> _Totals:
        X = block.dense()
        if isinstance(schema, FormulaSchema):
            values = dict(zip(schema.amounts, block.raw[block.rows].T, strict=False))
        else:
            values = decoded(schema, np.arange(X.shape[1]), X, fills)
        answers = _answers(block, transform, exposed)
        return _Totals(judge.totals(X, values, answers, block.position))

    total = tree_sum(map(of, batch.blocks()))
    assert total is not None
    return total


def _totals_of_raw(judge: Judge, model: Model, raw: Any, exposed: bool, batch: Batch) -> _Totals:
    """The batch has no terms, which the model makes from the rows as they were read."""
    rows = raw[batch.rows] if isinstance(raw, np.ndarray) else raw.take(batch.rows)
    X, cells = with_cells(model, rows, Repairs())
    values = values_of(model.training.schema, cells, judge.columns)
    return _Totals(
        judge.totals(X, values, _answers(batch, model.transform, exposed), batch.position)
    )


def has_exposure(source: Source) -> bool:
    """Whether the offset is the log of one."""
    return "exposure" in source.offsets and not source.target.loss.per_exposure


def _answers(batch: Batch, transform: Transform | None, exposed: bool) -> Answers:
    Y, offset = own_responses(batch, transform) if transform else (batch.responses, batch.offsets)
    offset = np.zeros(len(Y)) if offset is None else offset
    exposure = np.exp(offset) if exposed and batch.spells is None else None
    found = Answers(np.ones(len(Y), bool), Y, batch.row_weights, offset, exposure)
    if batch.spells is None:
        return found
    own = batch.spells[batch.rows]
    Y = np.column_stack([own.start, own.stop, own.event])[:, int(np.isinf(own.start).all()) :]
    strata = np.array(own.labels)[own.stratum].reshape(len(Y), -1) if own.labels else None
    return replace(found, Y=Y, strata=strata)
