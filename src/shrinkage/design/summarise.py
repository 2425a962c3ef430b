"""One pass over the rows, giving a summary for each cell of the folds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

import numpy as np

from shrinkage.arrays import Index, column_squares, is_sparse, spans
from shrinkage.design.centring import Centred, centred, centred_together, shifted, sparse_binary
from shrinkage.design.margins import Margins
from shrinkage.design.moments import Moments, Triangle
from shrinkage.design.sample import Sample
from shrinkage.runtime.devices import HOST, Device, to_host
from shrinkage.runtime.threads import checkpoint, parallel_map
from shrinkage.table.batch import Batch
from shrinkage.table.columnar import Columnar
from shrinkage.table.pieces import tree_sum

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

    def __call__(self, batch: Batch) -> Summaries[Kind]:
        cells = self.label(batch)
        order = np.argsort(cells.astype(np.min_scalar_type(cells.max())), kind="stable")
        runs = np.split(order, np.cumsum(np.bincount(cells))[:-1])
        members = {cell: rows for cell, rows in enumerate(runs) if len(rows)}
        summarise = self._by_columns if isinstance(batch.X, Columnar) else self._by_rows
        return Summaries(summarise(batch, members), self.draw(batch, cells) if self.draw else None)

    def _by_columns(self, batch: Batch, members: dict[int, Index]) -> dict[int, Kind]:
        """For a batch of a stream, which is small enough to be centred all at once."""
        blocks = [batch[rows] for rows in members.values()]
        inputs = centred_together(batch.X, [block.rows for block in blocks], batch.weights)
        tasks = list(zip(blocks, inputs, strict=True))
        summaries = parallel_map(lambda task: self._checked(*task), tasks, _work(batch))
        return dict(zip(members, summaries, strict=True))

    def _by_rows(self, batch: Batch, members: dict[int, Index]) -> dict[int, Kind]:
        step = _block_rows(batch)
        longest = max(step, -(-len(batch) // LEAST_TASKS))
        tasks = [
            (cell, rows[run])
            for cell, rows in members.items()
            for run in spans(len(rows), 1, longest)
        ]

        def summarise(task: tuple[int, Index]) -> Summaries[Kind]:
            cell, rows = task
            blocks = np.array_split(rows, -(-len(rows) // step))
            summary = tree_sum(self._checked(batch[block]) for block in blocks)
            assert summary is not None
            return Summaries({cell: summary}, None)

        total = tree_sum(parallel_map(summarise, tasks, _work(batch)))
        assert total is not None
        return total.by_cell

    def _checked(self, block: Batch, inputs: Centred | None = None) -> Kind:
        checkpoint()
        with np.errstate(invalid="ignore", over="ignore"):
            summary = self.of_block(block, inputs)
        if not np.isfinite(summary.margins.squares).all():
            raise block.fault()
        return summary


def _work(batch: Batch) -> float:
    width = int(batch.X.shape[1])
    return len(batch) * width * (width + int(batch.Y.shape[1])) / 8


def _block_rows(batch: Batch) -> int:
    """Few enough to stay in cache, and enough that merging costs little beside the product."""
    width = batch.X.shape[1]
    if Device.of(batch.X) is not HOST:
        return int(max(2**27 // (width + batch.Y.shape[1]), 1))
    return int(max(2**19 // (width + batch.Y.shape[1]), min(8 * width, 4096), 256))


def moments_of(block: Batch, ready: Centred | None = None) -> Moments:
    if is_sparse(block.X):
        return _sparse_moments(block)
    device = Device.of(block.X)
    X, inputs = ready or centred(block.X, block.rows, block.row_weights, device)
    Y, responses = _centred_responses(block)
    gram = to_host(X.T @ X)
    margins = replace(inputs, squares=gram.diagonal()).beside(responses)
    return Moments(margins, gram, to_host(X.T @ device.put(Y)))


def triangle_of(block: Batch, ready: Centred | None = None) -> Triangle:
    X, inputs = ready or centred(block.X, block.rows, block.row_weights, HOST)
    Y, responses = _centred_responses(block)
    margins = replace(inputs, squares=column_squares(X)).beside(responses)
    return Triangle.of(margins, np.hstack([X, Y]))


def _centred_responses(block: Batch) -> tuple[Any, Margins]:
    Y, margins = centred(block.Y, block.rows, block.row_weights, HOST)
    return Y, replace(margins, squares=column_squares(Y))


def _sparse_moments(block: Batch) -> Moments:
    weights, raw = block.row_weights, block.inputs()
    X, anchor = shifted(raw, weights)
    total, roots = float(weights.sum()), np.sqrt(weights)
    offset = weights @ X / total
    X = X.multiply(roots[:, None]).tocsr()
    gram = (X.T @ X).toarray() - total * np.outer(offset, offset)
    Y, responses = _centred_responses(block)
    inputs = Margins(
        len(block), total, len(gram), anchor, offset, gram.diagonal(), sparse_binary(raw)
    )
    return Moments(inputs.beside(responses), gram, X.T @ Y)
