"""The error on rows that took no part in the fit: a share held out, or a test file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Any, Self

import numpy as np
import pyarrow as pa

from shrinkage.arrays import Array, Mask, Matrix, Vector, ratio, spans
from shrinkage.errors import DataError, counted, listing
from shrinkage.files import Scan
from shrinkage.jobs.log_target import own_responses
from shrinkage.messages import (
    Column,
    File,
    Message,
)
from shrinkage.model.fitted import Model
from shrinkage.model.parts.scorecard import Marks, Scorecard
from shrinkage.model.prediction import new_rows, outcomes, predicting
from shrinkage.report.words.content import Evaluation
from shrinkage.table.cells.schema import Schema
from shrinkage.table.encoding.batch import Batch
from shrinkage.table.encoding.encode import Repairs
from shrinkage.table.roles.labels import with_trials
from shrinkage.table.roles.offsets import as_rates, whole_offset
from shrinkage.table.roles.pieces import located, tree_sum
from shrinkage.table.roles.spells import spells_of
from shrinkage.table.roles.target import Target
from shrinkage.table.roles.values import read_named, role_kinds
from shrinkage.table.source import Source


@dataclass(frozen=True, eq=False)
class Errors:
    """Weighted sums over some rows, which add up to those over all."""

    rows: int
    weight: float
    mean: Vector  # of each response
    spread: Vector  # its squares about that mean
    sums: Array  # (models, 2, responses): of the errors' sizes, and of their squares

    @classmethod
    def of(cls, predictions: Iterable[Matrix], Y: Matrix, weights: Vector) -> Self:
        mean = ratio(weights @ Y, weights.sum())
        sums = [(weights @ np.abs(Y - each), weights @ (Y - each) ** 2) for each in predictions]
        return cls(len(Y), weights.sum(), mean, weights @ (Y - mean) ** 2, np.array(sums))

    def __add__(self, other: Self) -> Self:
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight if weight else 0
        spread = self.spread + other.spread + self.weight * share * gap**2
        rows, sums = self.rows + other.rows, self.sums + other.sums
        return type(self)(rows, weight, self.mean + share * gap, spread, sums)

    def evaluations(self) -> list[Evaluation]:
        means, r2 = self.sums / self.weight, 1 - ratio(self.sums[:, 1], self.spread, np.nan)
        return [
            Evaluation(self.rows, tuple(mse), tuple(own_r2), mae=tuple(mae))
            for (mae, mse), own_r2 in zip(means.tolist(), r2.tolist(), strict=True)
        ]


@dataclass(frozen=True, eq=False)
class FamilyErrors:
    """The same, for another loss."""

    marks: tuple[Marks, ...]  # one a model

    @property
    def rows(self) -> int:
        return self.marks[0].rows

    def __add__(self, other: Self) -> Self:
        return type(self)(tuple(map(add, self.marks, other.marks)))

    def evaluations(self) -> list[Evaluation]:
        return [Evaluation(self.rows, (), (), each.scorecard()) for each in self.marks]


@dataclass(frozen=True, eq=False)
class Rankings:
    """Concordance does not add up over blocks, so each keeps its η, times, weights and strata."""

    blocks: tuple[tuple[Matrix, Matrix, Vector, Array], ...]

    @classmethod
    def of(cls, models: Sequence[Model], X: Matrix, offset: Vector | None, *rest: Array) -> Self:
        eta = np.hstack([predicting.predictions(model, X) for model in models])
        Y, weights, strata = rest
        return cls(((eta if offset is None else eta + offset[:, None], Y, weights, strata),))

    @property
    def rows(self) -> int:
        return sum(len(block[0]) for block in self.blocks)

    def __add__(self, other: Self) -> Self:
        return type(self)(self.blocks + other.blocks)

    def evaluations(self) -> list[Evaluation]:
        eta, Y, weights, strata = map(np.concatenate, zip(*self.blocks, strict=True))
        spells = spells_of(Y, strata, np.ones(len(Y), bool))
        cards = (
            Scorecard(len(Y), np.nan, np.nan, concordance=each)
            for each in spells.concordance(eta, weights).tolist()
        )
        return [Evaluation(len(Y), (), (), card) for card in cards]


def _errors(
    models: Sequence[Model], X: Matrix, Y: Matrix, weights: Vector, offset: Vector | None
) -> Any:
    loss, given = models[0].loss, 0 if offset is None else offset[:, None]
    if loss.quadratic and not models[0].own_units:
        return Errors.of((predicting.predictions(model, X) for model in models), Y - given, weights)
    etas = [predicting.for_means(model, X) + given for model in models]
    if loss.quadratic:
        return Errors.of(map(outcomes.predicted, models, etas), Y, weights)
    return FamilyErrors(tuple(Marks.of(loss, eta, Y, weights) for eta in etas))


def held_out_errors(models: Sequence[Model], source: Source) -> Errors | FamilyErrors | Rankings:
    errors: Errors | FamilyErrors | Rankings = source.total(partial(_batch_errors, models))
    return errors


def _batch_errors(models: Sequence[Model], batch: Batch) -> Any:
    def of(block: Batch) -> Any:
        Y, offset = block.responses, block.offsets
        if block.spells is not None:
            own = block.spells[block.rows]
            Y = np.column_stack([own.start, own.stop, own.event])
            Y = Y[:, 1:] if np.isinf(own.start).all() else Y
            strata = own.stratum.astype(str)[:, None]
            return Rankings.of(models, block.dense(), offset, Y, block.row_weights, strata)
        if units := models[0].own_units:
            Y, offset = own_responses(block, units.transform)
        return _errors(models, block.dense(), Y, block.row_weights, offset)

    total = tree_sum(map(of, batch.blocks()))
    assert total is not None
    return total


@dataclass(frozen=True, eq=False)
class _Answers:
    """Of the rows that are `used`: those with a target and a weight."""

    used: Mask
    Y: Matrix
    weights: Vector
    offset: Vector
    strata: Array


@dataclass(frozen=True)
class TestFile:
    scan: Scan
    named: dict[str, tuple[str, ...]]  # role → the columns that play it

    def check(self, source: Source) -> None:
        """Read it through, so that a fault in it is met before the fit and not after."""
        with located(Message(File(self.scan.label))):
            used = sum(len(own.Y) for _, own, _ in self._blocks(source.schema, source.target))
        if not used:
            raise DataError(File(self.scan.label), " has no row with a target to test on.")

    def errors(self, models: Sequence[Model]) -> tuple[Errors | FamilyErrors | Rankings, list[str]]:
        """With notes on what was done to the rows."""
        schema, repairs, read = models[0].training.schema, Repairs(), 0
        target = Target(models[0].loss, models[0].training.classes)

        def blocks() -> Iterator[Any]:
            nonlocal read
            for inputs, own, start in self._blocks(schema, target):
                X, read = new_rows.encoded(models[0], inputs, repairs, start), start + len(inputs)
                if target.loss.additive:
                    yield _errors(models, X[own.used], own.Y, own.weights, own.offset)
                else:
                    yield Rankings.of(
                        models, X[own.used], own.offset, own.Y, own.weights, own.strata
                    )

        with located(Message(File(self.scan.label))):
            total = tree_sum(blocks())
        assert total is not None
        notes = repairs.fill_notices() + repairs.unseen_notices() + repairs.far_notices()
        if dropped := read - total.rows:
            notes.append(f"Dropped {counted(dropped, 'row')} with no target or weight.")
        return total, [Message("In the test file: ", note) for note in notes]

    def _blocks(self, schema: Schema, target: Target) -> Iterator[tuple[pa.Table, _Answers, int]]:
        """Inputs, answers and the number of their first row."""
        kinds, read = role_kinds(self.scan, self.named, target.loss), 0
        for inputs, others in new_rows.scanned(schema, self.scan, kinds):
            for span in spans(len(inputs), inputs.num_columns + len(kinds)):
                start = read + span.start
                yield inputs[span], self._answers(others[span], target, start), start
            read += len(inputs)

    def _answers(self, table: pa.Table, target: Target, origin: int) -> _Answers:
        roles = read_named(table, self.named, target.loss, origin)
        Y, weights = roles["y"], with_trials(roles["y"], roles.get("sample_weight"))
        if (classes := target.classes) is not None:
            places = Y.among(classes)
            for row in np.flatnonzero(classes.unseen(places))[:1]:
                raise DataError(
                    File(self.scan.label),
                    f" has the label {table[self.named['y'][0]][int(row)].as_py()!r}, and the ",
                    f"training rows have only {listing(classes.labels)}. Correct such rows.",
                )
            Y = classes.indicators(places, target.loss)
        weights = np.ones(len(Y)) if weights is None else weights
        if (weights < 0).any():
            column = Column(*self.named["sample_weight"])
            raise DataError(File(self.scan.label), " has a negative weight in ", column, ".")
        used = (weights > 0) & ~np.isnan(Y).any(axis=1)
        if not target.loss.additive:
            spells_of(Y, None, used, origin)
        for value in Y[target.loss.impossible(Y).any(axis=1) & used][:1, 0]:
            raise DataError(
                File(self.scan.label),
                f" has a target of {value:g}. It needs {target.loss.requirement}.",
            )
        offset = whole_offset(roles, origin, used)
        if target.loss.per_exposure and "exposure" in roles and offset is not None:
            Y, weights, offset = as_rates(roles, Y, weights * used, offset)
        offset = np.zeros(len(Y)) if offset is None else offset
        strata = roles.get("strata", np.full((len(Y), 1), "all"))
        return _Answers(used, *(each[used] for each in (Y, weights, offset, strata)))
