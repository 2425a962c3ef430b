"""One pass over the rows, giving a summary for each cell of the folds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from math import ceil, log2
from operator import call
from typing import Any, Generic, Self, TypeAlias, TypeVar

import numpy as np

from shrinkage.arrays import FEW_COLUMNS, FEW_RESPONSES, Index, spans
from shrinkage.design.sample import Sample
from shrinkage.design.summaries.centring import Centred, centred_together
from shrinkage.design.summaries.levels import LevelMoments
from shrinkage.design.summaries.moments import Moments, Triangle
from shrinkage.runtime.devices import HOST
from shrinkage.runtime.threads import blas_for, checkpoint, parallel_map
from shrinkage.table.cells.columnar import Columnar, by_column
from shrinkage.table.encoding.batch import Batch
from shrinkage.table.roles.pieces import Summary, tree_sum

Kind = TypeVar("Kind", Moments, LevelMoments, Triangle)
Task: TypeAlias = Callable[[], Any]

LEAST_BLOCK = 256  # rows
LEAST_TASKS, MOST_TASKS = 4, 64  # cells are cut further, so that the threads all have work


@dataclass(frozen=True, eq=False)
class Summaries(Generic[Kind]):
    by_cell: dict[int, Kind]  # an empty cell has no entry
    sample: Sample | None

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, Summaries):
            return NotImplemented
        both = self.by_cell.keys() & other.by_cell.keys()
        sums = {cell: self.by_cell[cell] + other.by_cell[cell] for cell in both}
        sample = self.sample and other.sample and self.sample + other.sample
        return type(self)(self.by_cell | other.by_cell | sums, sample)


@dataclass(frozen=True)
class Summariser(Generic[Kind]):
    """The job that every route runs on every batch."""

    of_block: Callable[[Batch, Centred | None], Kind]  # it centres the inputs, unless given them
    label: Callable[[Batch], Index]
    draw: Callable[[Batch, Index], Sample] | None = None
    block_numbers: int = 2**22  # the most that `of_block` is given at once
    of_few_columns: Callable[[Batch, Index, Columnar], dict[int, Kind]] | None = None

    def __call__(self, batch: Batch) -> Summaries[Kind]:
        cells: Index = self.label(batch)
        columns = by_column(batch.X) if batch.device is HOST else None
        draw = partial(self.draw or (lambda *_: None), batch, cells)
        tasks: list[Task]
        few = batch.X.shape[1] <= FEW_COLUMNS and batch.Y.shape[1] <= FEW_RESPONSES
        if columns is None and len(batch) <= LEAST_BLOCK and not cells.any():
            return Summaries({0: self._checked(batch)}, draw())
        if columns is None:
            tasks = self._by_rows(batch, cells)
        elif few and self.of_few_columns:
            tasks = self._by_runs(batch, cells, columns)
        else:
            width = batch.X.shape[1]
            runs = spans(len(batch), 1, max(2**22 // width, 16 * min(width, 1000)))
            total = _total(self._by_columns(batch[run], cells[run], columns) for run in runs)
            return Summaries(total.by_cell, draw())
        with blas_for(_work(batch)):
            done: list[Any] = parallel_map(call, [draw, *tasks], _work(batch))
        return Summaries(_total(done[1:]).by_cell, done[0])

    def _by_runs(self, batch: Batch, cells: Index, columns: Columnar) -> list[Task]:
        """Tasks that each summarise all the cells in some consecutive rows."""
        width = batch.X.shape[1] + batch.Y.shape[1]

        def summarise(run: slice) -> Summaries[Kind]:
            assert self.of_few_columns
            block = batch[run]
            by_cell = self.of_few_columns(block, cells[run], columns)
            for summary in by_cell.values():
                block.require_finite(summary.margins.squares)
            return Summaries(by_cell, None)

        # With many cells the runs grow, so that their summaries stay a small part of the rows.
        longest = max(2**22 // width, 16 * width * (int(cells.max()) + 1))
        return [partial(summarise, run) for run in spans(len(batch), 1, longest)]

    def _by_rows(self, batch: Batch, cells: Index) -> list[Task]:
        """Tasks that each summarise some rows of one cell."""
        width, numbers = batch.X.shape[1], batch.device.block(self.block_numbers)
        step = max(numbers // (width + batch.Y.shape[1]), min(8 * width, 4096), LEAST_BLOCK)

        def summarise(cell: int, rows: Index) -> Summaries[Kind]:
            blocks = np.array_split(rows, -(-len(rows) // step))
            return Summaries({cell: _total(self._checked(batch[block]) for block in blocks)}, None)

        # Enough rows to dwarf a summary.
        enough = max(32 * width, 2**22 // max(width, 1), len(batch) / MOST_TASKS)
        longest = max(min(step, 4096), min(enough, len(batch) / LEAST_TASKS))
        longest = longest if batch.device is HOST else len(batch)
        return [
            partial(summarise, cell, run)
            for cell, rows in _members(cells).items()
            for run in np.array_split(rows, 2 ** max(ceil(log2(len(rows) / longest)), 0))
        ]

    def _by_columns(self, batch: Batch, cells: Index, columns: Columnar) -> Summaries[Kind]:
        """Fetching one cell's rows would read every column whole, so all cells go together."""
        blocks = {cell: batch[rows] for cell, rows in _members(cells).items()}
        span = batch.span
        rows = [each.rows - span.start for each in blocks.values()]
        inputs = centred_together(columns.in_rows(span), rows, batch.weights[span])
        tasks = list(zip(blocks.values(), inputs, strict=True))
        summaries = parallel_map(lambda task: self._checked(*task), tasks, _work(batch))
        return Summaries(dict(zip(blocks, summaries, strict=True)), None)

    def _checked(self, block: Batch, inputs: Centred | None = None) -> Kind:
        checkpoint()
        with np.errstate(invalid="ignore", over="ignore"):
            summary = self.of_block(block, inputs)
        block.require_finite(summary.margins.squares)
        return summary


def _work(batch: Batch) -> float:
    """A device has threads of its own, and each of the host's would take up its memory."""
    width = int(batch.X.shape[1]) if batch.device is HOST else 0
    return len(batch) * width * (width + int(batch.Y.shape[1])) / 8


def _members(cells: Index) -> dict[int, Index]:
    """The rows of each cell that has any."""
    order = np.argsort(cells.astype(np.min_scalar_type(cells.max())), kind="stable")
    runs = np.split(order, np.cumsum(np.bincount(cells))[:-1])
    return {cell: rows for cell, rows in enumerate(runs) if len(rows)}


def _total(parts: Iterable[Summary]) -> Summary:
    total = tree_sum(parts)
    assert total is not None
    return total
