"""The error on rows that took no part in the fit: a share held out, or a test file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa

from shrinkage.arrays import Matrix, Vector, ratio, spans
from shrinkage.errors import DataError, counted
from shrinkage.files import Kind, Scan
from shrinkage.messages import (
    Column,
    File,
    Message,
)
from shrinkage.model import new_rows, predicting
from shrinkage.model.fitted import Model
from shrinkage.report.content import Evaluation
from shrinkage.table.batch import Batch
from shrinkage.table.columns import numbers
from shrinkage.table.encode import Repairs
from shrinkage.table.pieces import tree_sum
from shrinkage.table.source import Source


@dataclass(frozen=True, eq=False)
class Errors:
    """Weighted sums over some rows, which add up to those over all."""

    rows: int
    weight: float
    mean: Vector  # of each response
    spread: Vector  # its squares about that mean
    squares: Matrix  # (models, responses), of the errors

    @classmethod
    def of(cls, models: Sequence[Model], X: Matrix, Y: Matrix, weights: Vector) -> Self:
        mean = ratio(weights @ Y, weights.sum())
        squares = [weights @ (Y - predicting.predictions(model, X)) ** 2 for model in models]
        return cls(len(Y), weights.sum(), mean, weights @ (Y - mean) ** 2, np.array(squares))

    def __add__(self, other: Self) -> Self:
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight if weight else 0
        spread = self.spread + other.spread + self.weight * share * gap**2
        rows, squares = self.rows + other.rows, self.squares + other.squares
        return type(self)(rows, weight, self.mean + share * gap, spread, squares)

    def evaluations(self) -> list[Evaluation]:
        mse, r2 = self.squares / self.weight, 1 - ratio(self.squares, self.spread, np.nan)
        return [
            Evaluation(self.rows, tuple(own_mse), tuple(own_r2))
            for own_mse, own_r2 in zip(mse.tolist(), r2.tolist(), strict=True)
        ]


def held_out_errors(models: Sequence[Model], source: Source) -> Errors:
    return source.total(partial(_batch_errors, models))


def _batch_errors(models: Sequence[Model], batch: Batch) -> Errors:
    total = tree_sum(
        Errors.of(models, block.dense(), block.responses, block.row_weights)
        for block in batch.blocks()
    )
    assert total is not None
    return total


@dataclass(frozen=True)
class TestFile:
    scan: Scan
    targets: Sequence[str]
    weights: str | None

    def check(self, source: Source) -> None:
        """Read it through, so that a fault in it is met before the fit and not after."""
        batches = new_rows.scanned(source.schema, self.scan, self._roles)
        if not sum(self._answers(table)[2].sum() for _, table in batches):
            raise DataError(File(self.scan.label), " has no row with a target to test on.")

    def errors(self, models: Sequence[Model]) -> tuple[Errors, list[str]]:
        """With notes on what was done to the rows."""
        schema, repairs, read = models[0].training.schema, Repairs(), 0

        def blocks() -> Iterator[Errors]:
            nonlocal read
            for inputs, others in new_rows.scanned(schema, self.scan, self._roles):
                for span in spans(len(inputs), inputs.num_columns + len(self.targets)):
                    Y, weights, used = self._answers(others[span])
                    X = new_rows.encoded(models[0], inputs[span], repairs)
                    yield Errors.of(models, X[used], Y[used], weights[used])
                read += len(inputs)

        total = tree_sum(blocks())
        assert total is not None
        notes = repairs.fill_notices() + repairs.unseen_notices()
        if dropped := read - total.rows:
            notes.append(f"Dropped {counted(dropped, 'row')} with no target or weight.")
        return total, [Message("In the test file: ", note) for note in notes]

    @property
    def _roles(self) -> dict[str, Kind]:
        return dict.fromkeys(filter(None, [*self.targets, self.weights]), "number")

    def _answers(self, table: pa.Table) -> tuple[Matrix, Vector, Vector]:
        """The responses, the weights, and which rows have both."""
        Y = np.column_stack([numbers(table[name], name) for name in self.targets])
        weights = numbers(table[self.weights], self.weights) if self.weights else np.ones(len(Y))
        if self.weights and (weights < 0).any():
            raise DataError(
                File(self.scan.label), " has a negative weight in ", Column(self.weights), "."
            )
        return Y, weights, (weights > 0) & ~np.isnan(Y).any(axis=1)
