"""Adding something up over a training set's rows, a block at a time, on any route."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage.arrays import Array, Index, Mask, is_sparse, spans
from shrinkage.design.passes import Sums
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.design.sweeps.risk_rows import RiskRows
from shrinkage.design.sweeps.rows import Rows
from shrinkage.losses.base import Loss
from shrinkage.runtime.devices import HOST, Device
from shrinkage.runtime.placed import fetched
from shrinkage.runtime.threads import checkpoint, parallel_map, parallel_sum
from shrinkage.table.batch import Batch

BLOCK = 2**18  # numbers: a block and its η stay in cache
TASKS = 32  # fixed, so that sums do not depend on the threads


@dataclass(frozen=True, eq=False)
class Sweep:
    """It travels to workers, so it holds no data."""

    of_rows: Callable[[Rows], tuple[Any, ...]]
    loss: Loss
    coordinates: Coordinates
    label: Callable[[Batch], Index]
    cells: Mask
    outputs: int = 1  # the numbers that `of_rows` makes for each row
    kind: type = np.float64
    least_rows: int = 64  # in a block, where each block's result is large

    def __call__(self, batch: Batch) -> Sums | None:
        batch = batch if self.cells.all() else batch[self.cells[self.label(batch)]]
        if not len(batch):
            return None
        sparse, terms = is_sparse(batch.X), len(self.coordinates.terms)
        entries = batch.X.size // batch.X.shape[0] + 1 if sparse else terms
        if self.coordinates.basis is not None:
            entries += len(self.coordinates)
        width = entries + self.outputs
        numbers = max(BLOCK * (8 if sparse else 1), self.least_rows * width)
        blocks = list(spans(len(batch), width, batch.device.block(numbers)))
        tasks = [blocks[first::TASKS] for first in range(min(TASKS, len(blocks)))]

        def total(runs: list[slice]) -> Sums:
            first, *others = runs
            return sum((self._of(batch[run]) for run in others), self._of(batch[first]))

        work = len(batch) * (entries + 10) * (self.outputs + 4) * (batch.device is HOST)
        sums: Sums = parallel_sum(total, tasks, work)
        return sums

    def _of(self, block: Batch) -> Sums:
        checkpoint()
        with np.errstate(over="ignore", invalid="ignore"):
            rows = self.coordinates.rows(self.loss, block, self.kind, device=block.device)
            parts = self.of_rows(rows)
        return Sums(fetched(parts))


def slopes(B: Array, diagonal: bool, rows: Rows) -> tuple[Any, ...]:
    """−½ the gradient of Σwℓ in each lane. For sparse rows, half the Hessian's `diagonal`."""

    def of(run: Rows) -> Sums:
        residual, h = run.slopes(B)
        return Sums(
            (run.back(residual), run.diagonal(h) if diagonal and run.shift is not None else None)
        )

    def of_lanes(lanes: slice) -> Array:
        return rows.back(rows.slopes(B[:, :, lanes])[0])

    if isinstance(rows, RiskRows):
        runs = list(rows.runs(B.shape[2]))
        work = B.size * len(rows.y) * (Device.of(rows.Z) is HOST)
        return np.concatenate(parallel_map(of_lanes, runs, work), axis=2), None
    first, *others = spans(len(rows.y), max(B[0].size, 64), Device.of(rows.Z).block(2 * BLOCK))
    return sum((of(rows[run]) for run in others), of(rows[first] if others else rows)).parts


def hessians(B: Array, rows: Rows) -> tuple[Any, ...]:
    """Half the Hessian in each lane."""
    h = rows.slopes(B)[1]
    return tuple(rows.hessian(h[:, :, lane]) for lane in range(B.shape[2]))


def both(B: Array, curved: Array, diagonal: bool, rows: Rows) -> tuple[Any, ...]:
    return slopes(B, diagonal, rows) + (hessians(curved, rows) if curved.size else ())


def deviances(B: Array, rows: Rows) -> tuple[Any, ...]:
    return (rows.deviances(B),)


def within(B: Array, rows: Rows) -> tuple[Any, ...]:
    """For one lane of Huber's loss: the weight of the rows that it squares."""
    return (np.sum(rows.weights * (rows.slopes(B)[1] == 1)),)
