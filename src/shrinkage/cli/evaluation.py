"""The error on rows that took no part in the fit: a share held out, or a test file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Any, Self

import numpy as np
import pyarrow as pa

from shrinkage.arrays import Array, Matrix, Vector, ratio, spans
from shrinkage.errors import DataError, counted, listing
from shrinkage.files import Kind, Scan
from shrinkage.log_target import own_responses
from shrinkage.losses.spells import Spells
from shrinkage.messages import (
    Column,
    File,
    Message,
)
from shrinkage.model import new_rows, outcomes, predicting
from shrinkage.model.fitted import Model
from shrinkage.model.scorecard import Marks, Scorecard
from shrinkage.report.content import Evaluation
from shrinkage.table.batch import Batch
from shrinkage.table.classes import Labels
from shrinkage.table.columns import numbers
from shrinkage.table.encode import Repairs
from shrinkage.table.kinds import label_kind
from shrinkage.table.offsets import whole_offset
from shrinkage.table.pieces import located, texts, tree_sum
from shrinkage.table.source import Source
from shrinkage.table.spells import spells_of
from shrinkage.table.target import Target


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
        spells = Spells(
            Y[:, 0] if Y.shape[1] == 3 else np.full(len(Y), -np.inf),
            *(Y[:, -2], Y[:, -1] == 1, np.unique(strata, return_inverse=True)[1]),
        )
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
    etas = [predicting.predictions(model, X) + given for model in models]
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
            return Rankings.of(models, block.dense(), offset, Y, block.row_weights, own.stratum)
        if units := models[0].own_units:
            Y, offset = own_responses(block, units.transform)
        return _errors(models, block.dense(), Y, block.row_weights, offset)

    total = tree_sum(map(of, batch.blocks()))
    assert total is not None
    return total


@dataclass(frozen=True)
class TestFile:
    scan: Scan
    targets: Sequence[str]
    weights: str | None
    offsets: dict[str, str]  # role → column
    strata: str | None = None

    def check(self, source: Source) -> None:
        """Read it through, so that a fault in it is met before the fit and not after."""
        batches = new_rows.scanned(source.schema, self.scan, self._roles(source.target))
        read = used = 0
        for _, table in batches:
            used += self._answers(table, source.target, read)[3].sum()
            read += len(table)
        if not used:
            raise DataError(File(self.scan.label), " has no row with a target to test on.")

    def errors(self, models: Sequence[Model]) -> tuple[Errors | FamilyErrors | Rankings, list[str]]:
        """With notes on what was done to the rows."""
        schema, repairs, read = models[0].training.schema, Repairs(), 0

        target = Target(models[0].loss, models[0].training.classes)

        def blocks() -> Iterator[Any]:
            nonlocal read
            for inputs, others in new_rows.scanned(schema, self.scan, self._roles(target)):
                for span in spans(len(inputs), inputs.num_columns + len(self.targets)):
                    Y, weights, offset, used = self._answers(others[span], target)
                    X = new_rows.encoded(models[0], inputs[span], repairs, read + span.start)
                    if target.loss.additive:
                        yield _errors(models, X[used], Y[used], weights[used], offset[used])
                        continue
                    strata = texts(others[span][self.strata], "strata") if self.strata else 0 * used
                    yield Rankings.of(models, *(x[used] for x in (X, offset, Y, weights, strata)))
                read += len(inputs)

        with located(Message(File(self.scan.label))):
            total = tree_sum(blocks())
        assert total is not None
        notes = repairs.fill_notices() + repairs.unseen_notices() + repairs.far_notices()
        if dropped := read - total.rows:
            notes.append(f"Dropped {counted(dropped, 'row')} with no target or weight.")
        return total, [Message("In the test file: ", note) for note in notes]

    def _roles(self, target: Target) -> dict[str, Kind]:
        numeric = filter(None, [*self.targets, self.weights, *self.offsets.values()])
        labelled = self.targets if target.classes else ()
        kinds: dict[str, Kind] = dict.fromkeys(numeric, "number")
        if not target.loss.additive:
            kinds[self.targets[-1]] = "event"
        if self.strata:
            kinds[self.strata] = "text"
        return kinds | {name: label_kind(self.scan, name) for name in labelled}

    def _answers(
        self, table: pa.Table, target: Target, origin: int = 0
    ) -> tuple[Matrix, Vector, Vector, Vector]:
        """The responses, the weights, the offsets, and which rows have the first two."""
        if (classes := target.classes) is None:
            Y = np.column_stack([numbers(table[name], name) for name in self.targets])
        else:
            cells = table[self.targets[0]]
            places = classes.places(Labels.of(cells))
            for row in np.flatnonzero(classes.unseen(places))[:1]:
                raise DataError(
                    *(
                        File(self.scan.label),
                        f" has the label {cells[int(row)].as_py()!r}, and the ",
                    ),
                    f"training rows have only {listing(classes.labels)}. Correct such rows.",
                )
            Y = classes.indicators(places, target.loss)
        weights = numbers(table[self.weights], self.weights) if self.weights else np.ones(len(Y))
        if self.weights and (weights < 0).any():
            raise DataError(
                File(self.scan.label), " has a negative weight in ", Column(self.weights), "."
            )
        used = (weights > 0) & ~np.isnan(Y).any(axis=1)
        if not target.loss.additive:
            with located(Message(File(self.scan.label))):
                spells_of(Y, None, used, origin)
        for value in Y[target.loss.impossible(Y).any(axis=1) & used][:1, 0]:
            raise DataError(
                File(self.scan.label),
                f" has a target of {value:g}. It needs {target.loss.requirement}.",
            )
        given = {role: numbers(table[name], name) for role, name in self.offsets.items()}
        offset = whole_offset(given, weights=used)
        return Y, weights, np.zeros(len(Y)) if offset is None else offset, used
