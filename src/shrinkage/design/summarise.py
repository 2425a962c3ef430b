"""One pass over the rows, giving a summary for each cell of the folds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any, Generic, Self, TypeVar

import numpy as np

from shrinkage.arrays import Index, Vector, spans
from shrinkage.design.centring import Centred, centred_together
from shrinkage.design.moments import Moments, Triangle
from shrinkage.design.sample import Sample
from shrinkage.runtime.devices import is_on_device
from shrinkage.runtime.threads import checkpoint, parallel_map
from shrinkage.table.batch import Batch
from shrinkage.table.columnar import columns_of
from shrinkage.table.pieces import Summary, tree_sum

Kind = TypeVar("Kind", Moments, Triangle)

LEAST_TASKS = 4  # few cells are cut further, so that the threads all have work


@dataclass(frozen=True, eq=False)
class Summaries(Generic[Kind]):
    by_cell: dict[int, Kind]  # an empty cell has no entry
    sample: Sample | None

    def __add__(self, other: Self) -> Self:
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

    def __call__(self, batch: Batch) -> Summaries[Kind]:
        cells, (width, responses) = self.label(batch), (batch.X.shape[1], batch.Y.shape[1])
        step = max(self.block_numbers // (width + responses), min(8 * width, 4096), 256)
        if is_on_device(batch.X):
            step = max(2**27 // (width + responses), 1)
        tasks: list[Callable[[], Any]]
        if (columns := columns_of(batch.X)) is None:
            tasks = self._by_rows(batch, cells, step)
        else:
            tasks = self._by_columns(batch, cells, columns)
        sample = partial(self.draw or (lambda *_: None), batch, cells)
        work = len(batch) * width * (width + responses) / 8
        done: list[Any] = parallel_map(call, [sample, *tasks], work)
        return Summaries(_total(done[1:]).by_cell, done[0])

    def _by_rows(self, batch: Batch, cells: Index, step: int) -> list[Callable[[], Any]]:
        def summarise(cell: int, rows: Index) -> Summaries[Kind]:
            blocks = np.array_split(rows, -(-len(rows) // step))
            return Summaries({cell: _total(self._checked(batch[block]) for block in blocks)}, None)

        longest = max(min(step, 4096), -(-len(batch) // LEAST_TASKS))
        return [
            partial(summarise, cell, rows[run])
            for cell, rows in _members(cells).items()
            for run in spans(len(rows), 1, longest)
        ]

    def _by_columns(
        self, batch: Batch, cells: Index, columns: Sequence[Vector]
    ) -> list[Callable[[], Any]]:
        """Fetching one cell's rows would read every column whole, so all cells go together."""

        def of_run(run: slice) -> Summaries[Kind]:
            blocks = {cell: batch[run][rows] for cell, rows in _members(cells[run]).items()}
            rows = [block.rows for block in blocks.values()]
            inputs = centred_together(columns, rows, batch.weights)
            summaries = map(self._checked, blocks.values(), inputs)
            return Summaries(dict(zip(blocks, summaries, strict=True)), None)

        step = max(2**20 // len(columns), 16 * min(len(columns), 1000))
        runs = list(spans(len(batch), 1, step))
        threads = min(len(runs), LEAST_TASKS)
        shares = [runs[first::threads] for first in range(threads)]
        return [partial(_total, map(of_run, share)) for share in shares]

    def _checked(self, block: Batch, inputs: Centred | None = None) -> Kind:
        checkpoint()
        with np.errstate(invalid="ignore", over="ignore"):
            summary = self.of_block(block, inputs)
        if not np.isfinite(summary.margins.squares).all():
            raise block.fault()
        return summary


def _members(cells: Index) -> dict[int, Index]:
    """The rows of each cell that has any."""
    order = np.argsort(cells.astype(np.min_scalar_type(cells.max())), kind="stable")
    runs = np.split(order, np.cumsum(np.bincount(cells))[:-1])
    return {cell: rows for cell, rows in enumerate(runs) if len(rows)}


def _total(parts: Iterable[Summary]) -> Summary:
    total = tree_sum(parts)
    assert total is not None
    return total
