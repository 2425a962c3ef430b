"""Wide or sparse data, held in memory. A training set is a weight vector with zeros."""

from dataclasses import replace

import numpy as np

from shrinkage.arrays import Mask, Matrix, Vector, column_squares, is_sparse
from shrinkage.design.base import Design, rss_of_rows
from shrinkage.design.centring import centred
from shrinkage.design.folds import Folds
from shrinkage.design.margins import Margins
from shrinkage.design.problem import Problem
from shrinkage.design.rows import RowProblem
from shrinkage.design.sample import Sample
from shrinkage.design.scaling import Scaling
from shrinkage.design.stores import DenseStore, SparseStore, Store
from shrinkage.results.coefficients import Coefficients
from shrinkage.runtime.devices import HOST, to_host
from shrinkage.runtime.once import once
from shrinkage.table.batch import Batch
from shrinkage.table.source import Source


class WideDesign(Design):
    def __init__(self, source: Source, folds: Folds, seed: int) -> None:
        assert source.loaded is not None
        self.batch = batch = source.loaded
        self.cells, self._seed = folds.label(batch), seed
        with np.errstate(invalid="ignore", over="ignore"):
            self._store = _store_of(batch, may_shift=True)
            self._binary = self._store.binary()
            self._whole = self._margins(batch.row_weights)
        if not np.isfinite(self._whole[0].squares).all():
            raise batch.fault()
        rows, weights = (
            np.bincount(self.cells, each, folds.cells) for each in (None, batch.row_weights)
        )
        sample = Sample.drawn(batch, self.cells, seed)
        super().__init__(source, folds, self._whole[0], rows, weights, sample)

    @property
    def work(self) -> float:
        return float(50 * self._store.X.size)

    def expect_columns(self, scaling: Scaling) -> None:
        self._store_for(scaling).expect_columns()

    def training(self, train: Mask) -> tuple[Vector, Margins, Matrix]:
        """The weight of every row in this training set, its margins, and its centred √w·y."""
        weights = self.batch.row_weights * train[self.cells]
        return weights, *(self._whole if weights.all() else self._margins(weights))

    def problem(self, train: Mask, scaling: Scaling) -> Problem:
        weights, margins, Y = self.training(train)
        if not scaling.intercept:
            Y = (np.sqrt(weights)[:, None] * self.batch.responses)[weights > 0]
        store = self._store_for(scaling)
        return RowProblem(margins, scaling, self.share(margins), store, weights, Y)

    def rss(self, problem: Problem, path: Coefficients, test: Mask) -> Matrix:
        return rss_of_rows(self.batch[test[self.cells]], problem, path)

    def refolded(self, folds: Folds) -> Design:
        return WideDesign(self.source, folds, self._seed)

    def _store_for(self, scaling: Scaling) -> Store:
        """Only an intercept can make up for a shift."""
        return self._store if scaling.intercept else self._unshifted

    @once
    def _unshifted(self) -> Store:
        return _store_of(self.batch, may_shift=False) if self._store.shift.any() else self._store

    def _margins(self, weights: Vector) -> tuple[Margins, Matrix]:
        anchor, first, second = self._store.sums(weights)
        training = weights > 0
        Y, responses = centred(self.batch.Y, self.batch.rows[training], weights[training], HOST)
        offset, shift = first / responses.weight, self._store.shift
        value = shift + anchor
        inputs = replace(
            responses,
            width=len(anchor),
            anchor=value,
            offset=((shift - value) + anchor) + offset,
            squares=np.maximum(second - first * offset, 0),
            binary=self._binary,
        )
        return inputs.beside(replace(responses, squares=column_squares(Y))), Y


def _store_of(batch: Batch, may_shift: bool) -> Store:
    if not is_sparse(batch.X):
        return DenseStore.of(to_host(batch.X), batch.rows, may_shift)
    every = len(batch) == batch.X.shape[0]
    return SparseStore(batch.X if every else batch.inputs(), batch.row_weights, may_shift)
