"""The shared matrix of a row design, on a device. A product lies where its other factor does."""

import numpy as np

from shrinkage.arrays import BLOCK_NUMBERS, AnyMatrix, Index, Mask, Matrix, Vector, spans
from shrinkage.design.matrices.stores import Store, is_every_row, shift_of
from shrinkage.design.summaries.centring import dense_binary, typical_row
from shrinkage.runtime.devices import Device, beside
from shrinkage.table.encoding.batch import Batch


class DeviceStore(Store):
    def __init__(self, batch: Batch, may_shift: bool) -> None:
        middle, needed = shift_of(batch.X, batch.rows, may_shift)
        self.X, self.shift = batch.X, middle * needed
        if needed or batch.X.dtype != np.float64 or not is_every_row(batch.rows, batch.X):
            self.X = batch.device_inputs()
            self.X -= self.shift

    def sums(self, weights: Vector) -> tuple[Vector, Vector, Vector]:
        rows = np.flatnonzero(weights)
        anchor = typical_row(self.X, rows)
        first, second = np.zeros((2, len(anchor)))
        for run in spans(len(anchor), len(rows), Device.of(self.X).block(BLOCK_NUMBERS)):
            gaps = self.X[:, run][rows]
            gaps -= anchor[run]
            first[run] = weights[rows] @ gaps
            gaps *= gaps
            second[run] = weights[rows] @ gaps
        return anchor, first, second

    def binary(self) -> Mask:
        return dense_binary(self.X, self.shift)

    def columns(self, terms: Index | slice) -> AnyMatrix:
        return self.X[:, terms]

    def products(self, terms: Index | None, other: Matrix) -> AnyMatrix:
        return beside(other, (self.X if terms is None else self.X[:, terms]).T @ other)

    def times(self, other: Matrix) -> AnyMatrix:
        return beside(other, self.X @ other)
