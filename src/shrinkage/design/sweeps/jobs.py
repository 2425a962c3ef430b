"""Adding something up over a training set's rows, a block at a time, on any route."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkage.arrays import Array, Index, Mask, column_max, is_sparse, spans
from shrinkage.design.passes import Sums
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.design.sweeps.pattern import Pattern
from shrinkage.design.sweeps.rows import Rows
from shrinkage.losses.base import Loss
from shrinkage.runtime.device_array import fetched
from shrinkage.runtime.devices import HOST, Device
from shrinkage.runtime.threads import checkpoint, parallel_sum
from shrinkage.table.encoding.batch import Batch

BLOCK = 2**18  # numbers: a block and its η stay in cache
Job = Callable[[Rows], tuple[Any, ...]]
TASKS = 32  # fixed, so that sums do not depend on the threads


@dataclass(frozen=True, eq=False)
class Sweep:
    """It travels to workers, so it holds no data."""

    of_rows: Job
    loss: Loss
    coordinates: Coordinates
    label: Callable[[Batch], Index]
    cells: Mask
    outputs: int = 1  # the numbers that `of_rows` makes for each row
    kind: type = np.float64
    least_rows: int = 64  # in a block, where each block's result is large
    members: Mask | None = None  # (cells, lanes), where lanes have training sets of their own

    def __call__(self, batch: Batch) -> Sums | None:
        labels = None if self.members is None and self.cells.all() else self.label(batch)
        if labels is not None and not self.cells.all():
            batch, labels = batch[self.cells[labels]], labels[self.cells[labels]]
        if not len(batch):
            return None
        sparse, terms = is_sparse(batch.X), len(self.coordinates.terms)
        entries = batch.X.size // batch.X.shape[0] + 1 if sparse else terms
        if self.coordinates.basis is not None:
            entries += len(self.coordinates)
        width = entries + self.outputs
        numbers = max(BLOCK * (8 if sparse else 1), self.least_rows * width)

        def of(run: slice) -> Sums:
            with np.errstate(over="ignore", invalid="ignore"):
                rows = self.coordinates.rows(self.loss, batch[run], self.kind, device=batch.device)
                if self.members is not None and labels is not None:
                    rows = replace(rows, cells=labels[run]).in_lanes(self.members)
                return Sums(fetched(self.of_rows(rows)))

        work = len(batch) * (entries + 10) * (self.outputs + 4) * (batch.device is HOST)
        return _in_tasks(of, list(spans(len(batch), width, batch.device.block(numbers))), work)


class Blocks:
    """Rows that are kept in a solver's coordinates, since they are to be swept many times."""

    def __init__(self, blocks: list[Rows]) -> None:
        self._blocks, self._in_lanes, self._key = blocks, blocks, b""

    def total(
        self, job: Job, members: Mask | None, outputs: int, least_rows: int
    ) -> tuple[Any, ...]:
        if members is not None and (key := members.tobytes()) != self._key:
            self._in_lanes, self._key = [each.in_lanes(members) for each in self._blocks], key

        def of(rows: Rows) -> Sums:
            with np.errstate(over="ignore", invalid="ignore"):
                return Sums(fetched(job(rows)))

        first = self._blocks[0]
        work = (
            len(self._blocks)
            * (first.Z.size + 10 * len(first.y))
            * outputs
            * (Device.of(first.y) is HOST)
        )
        return _in_tasks(of, self._blocks if members is None else self._in_lanes, work / 4).parts


def _in_tasks(of: Callable[[Any], Sums], blocks: list[Any], work: float) -> Sums:
    def total(own: list[Any]) -> Sums:
        found = of(own[0])
        for block in own[1:]:
            checkpoint()
            found += of(block)
        return found

    if len(blocks) == 1:
        return total(blocks)
    sums: Sums = parallel_sum(
        total, [blocks[first::TASKS] for first in range(min(TASKS, len(blocks)))], work
    )
    return sums


def derivatives(
    B: Array, hessians_of: Callable[[Rows, Array, slice], list[Array]], rows: Rows
) -> tuple[Any, ...]:
    """In each lane, −½ the gradient of Σwℓ and the total curvature. Then the rows' shift, and what
    `hessians_of` makes of their h. It gets sparse rows unshifted, so that a Hessian stays sparse.
    """
    count, parts, hessians = B.shape[2], [], []
    numbers = Device.of(rows.Z).block(max(4 * BLOCK, 16 * rows.y.size))
    for run in spans(count, rows.y.size, numbers):
        own = rows if run.stop - run.start == count else rows.of_lanes(run)
        residual, h = own.slopes(B[:, :, run])
        parts.append((np.asarray(own.back(residual)), own.total(h)))
        hessians += hessians_of(
            own if own.shift is None else replace(own, shift=0 * own.shift), h, run
        )
    gradient, totals = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
    return gradient, totals, [rows.shift], *hessians


def of_leaders(leaders: Index, rows: Rows, h: Array, run: slice) -> list[Array]:
    own = leaders[(leaders >= run.start) & (leaders < run.stop)] - run.start
    if len(own) < h.shape[2]:
        rows, h = rows.of_lanes(own), h[:, :, own]
    return rows.hessians(h) if len(own) else []


def of_cells(count: int, rows: Rows, h: Array, run: slice) -> list[Array]:
    return [rows.hessians_by_cell(h, count)] if run.start == 0 else []


def on_pattern(pattern: Pattern, rows: Rows, h: Array, run: slice) -> list[Array]:
    return [pattern.grams(rows.Z, rows.amounts(h)[:, 0])]


def matrices(rows: Rows) -> tuple[Any, ...]:
    return ([rows.Z],)


def gram(rows: Rows) -> tuple[Any, ...]:
    Z = rows.dense()
    return (np.asarray(Z.T @ Z, np.float64),)


def largest_changes(steps: Array, rows: Rows) -> tuple[Any, ...]:
    """In any row's η, in each lane."""
    changes = column_max(np.abs(rows.times(steps)).reshape(-1, steps.shape[2]))
    return ([np.asarray(changes) / rows.unit],)


def hessians(B: Array, rows: Rows) -> tuple[Any, ...]:
    """Half the Hessian in each lane."""
    h = rows.slopes(B)[1]
    return tuple(rows.hessian(h[:, :, lane]) for lane in range(B.shape[2]))


def deviances(B: Array, rows: Rows) -> tuple[Any, ...]:
    return (rows.deviances(B),)


def within(B: Array, rows: Rows) -> tuple[Any, ...]:
    """For one lane of Huber's loss: the weight of the rows that it squares."""
    return (np.sum(rows.weights * (rows.slopes(B)[1] == 1)),)
