"""Wide or sparse data, held in memory. A training set is a weight vector with zeros."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace

import numpy as np

from shrinkage.arrays import AnyMatrix, Array, Index, Mask, Matrix, Vector, is_sparse
from shrinkage.design.folds import Folds
from shrinkage.design.matrices.device_store import DeviceStore
from shrinkage.design.matrices.mixed import Mixed, scaled_columns
from shrinkage.design.matrices.stores import DenseStore, SparseStore, Store, is_every_row
from shrinkage.design.problems.base import Problem
from shrinkage.design.problems.row_basis import RowBasis
from shrinkage.design.problems.rows import RowProblem
from shrinkage.design.routes.base import Design, require_room_for_responses, rss_of_rows
from shrinkage.design.sample import MOST_ROWS, Sample
from shrinkage.design.scaling import Scaling
from shrinkage.design.summaries.margins import Margins
from shrinkage.design.summaries.products import centred_responses
from shrinkage.model.parts.coefficients import Coefficients, Filtered
from shrinkage.runtime.devices import HOST, is_on_device
from shrinkage.runtime.once import once
from shrinkage.table.encoding.batch import Batch
from shrinkage.table.source import Source

MANY_FITS = 32  # along a path: from here on, the rows' scores cost less than its coefficients
ROW_NUMBERS = 64  # for each row: weights, and the residuals of a stretch of a path


class WideDesign(Design):
    def __init__(self, source: Source, folds: Folds, seed: int) -> None:
        assert source.loaded is not None
        # Sending it block by block for every product would cost more than the product.
        self.batch = batch = (
            source.loaded if is_on_device(source.loaded.X) else source.loaded.on(HOST)
        )
        require_room_for_responses(
            4 * len(batch) + 3 * min(len(batch), MOST_ROWS), batch.Y.shape[1]
        )
        self.cells, self._seed = folds.label(batch), seed
        with np.errstate(invalid="ignore", over="ignore"):
            self._store = _store_of(batch, may_shift=True)
            self._binary = self._store.binary()
            self._whole = self._measured(np.ones(len(batch), bool))
            margins = self._whole.beside(centred_responses(batch)[1])
        batch.require_finite(margins.squares)
        rows, weights = (
            np.bincount(self.cells, each, folds.cells) for each in (None, batch.row_weights)
        )
        sample = Sample.drawn(batch, self.cells, seed)
        super().__init__(source, folds, margins, rows, weights, sample)

    @property
    def work(self) -> float:
        return float(50 * self._store.X.size)

    @property
    def room(self) -> float:
        return super().room + len(self.batch) * (ROW_NUMBERS + 4 * self.responses)

    def training(self, train: Mask) -> tuple[Vector, Margins, Matrix]:
        """The weight of every row in this training set, its margins, and its centred √w·y."""
        weights = self.batch.row_weights * train[self.cells]
        Y, responses = centred_responses(self.batch[weights > 0])
        return weights, self._input_margins(train).beside(responses), Y

    def problem(self, train: Mask, scaling: Scaling) -> Problem:
        weights, margins, Y = self.training(train)
        if not scaling.intercept:
            Y = (np.sqrt(weights)[:, None] * self.batch.device_responses)[weights > 0]
        store = self.store(scaling)
        problem = RowProblem(margins, scaling, self.share(margins), store, weights, Y)
        if store.mixed and margins.rows < self.margins.rows:
            whole = self.whole(scaling)
            assert isinstance(whole, RowProblem)
            problem.within = whole
        return self._with_rows(problem, train)

    def deviance(self, problem: Problem, path: Coefficients, test: Mask) -> Matrix:
        rows = test[self.cells]
        if (fitted := self._on_rows(problem, path, rows)) is not None:
            return _rss_of_fitted(self.batch[rows], problem, fitted)
        if (X := self._shifted_rows(problem, rows)) is not None:
            return _rss_of_shifted(self.batch[rows], problem, path, X, self._centre(problem))
        return rss_of_rows(self.batch[rows], problem, path)

    def held_out_errors(self, problem: Problem, path: Coefficients, rows: Batch) -> Array:
        chosen = np.isin(self.batch.position, rows.position)
        if not len(rows) or (fitted := self._on_rows(problem, path, chosen)) is None:
            return super().held_out_errors(problem, path, rows)
        found = np.hstack(list(map(np.asarray, _errors_of(self.batch[chosen], problem, fitted))))
        return found.take(np.searchsorted(self.batch.position[chosen], rows.position), axis=0)

    def refolded(self, folds: Folds) -> Design:
        return WideDesign(self.source, folds, self._seed)

    def of_response(self, place: int) -> Design:
        """The same rows with one of their responses. It shares the matrix."""
        other = copy(self)
        other.batch, sampled = (
            replace(each, Y=each.Y[:, [place]]) for each in (self.batch, self.sample.batch)
        )
        other.source = replace(self.source, loaded=other.batch, targets=None)
        other.margins = self._whole.beside(centred_responses(other.batch)[1])
        other.sample, other._problems = replace(self.sample, batch=sampled), {}
        return other

    def store(self, scaling: Scaling) -> Store:
        """Only an intercept can make up for a shift."""
        return self._store if scaling.intercept else self._unshifted

    def _on_rows(self, problem: Problem, path: Coefficients, rows: Mask) -> Filtered | None:
        """The path's predictions for some rows, where they can be had without its coefficients.

        With those rows' scores for its basis, a path's coefficients are its predictions.
        """
        if not isinstance(path, Filtered):
            return None
        if isinstance(path.basis, RowBasis):
            assert isinstance(problem, RowProblem)
            scores = problem.held_out_scores(path.basis, rows)
        else:
            scores = self._sparse_scores(problem, path, rows)
        if scores is None:
            return None
        return replace(path, support=np.arange(len(scores)), basis=scores)

    def _sparse_scores(self, problem: Problem, path: Filtered, rows: Mask) -> Matrix | None:
        many = path.shape[1] * path.shape[2] >= MANY_FITS and rows.sum() < len(path.support)
        if not many or problem.units.kept or (X := self._shifted_rows(problem, rows)) is None:
            return None
        scaled = Mixed.columns if isinstance(X, Mixed) else scaled_columns
        scales = problem.units.multiplier[path.support]  # on the basis they would copy it twice
        scores: Matrix = scaled(X, path.support, scales) @ path.basis
        scores -= (self._centre(problem)[path.support] * scales) @ path.basis
        return scores

    def _shifted_rows(self, problem: Problem, rows: Mask) -> AnyMatrix | None:
        """Of a sparse store that is quicker than the batch, or keeps a large mean's digits."""
        store = self.store(problem.scaling)
        if store.mixed or (is_sparse(store.X) and store.shift.any()):
            return (store.mixed or store.X)[np.flatnonzero(rows)]
        return None

    def _centre(self, problem: Problem) -> Vector:
        """Of the store's columns."""
        centre: Vector = problem.units.centre - self.store(problem.scaling).shift
        return centre

    @once
    def _unshifted(self) -> Store:
        return _store_of(self.batch, may_shift=False) if self._store.shift.any() else self._store

    def _input_margins(self, train: Mask) -> Margins:
        if train[self.cells].all():
            return self._whole
        if self._by_cell is None:
            return self._measured(train[self.cells])
        return Margins.merged([part for cell, part in self._by_cell.items() if train[cell]])[0]

    @once
    def _by_cell(self) -> dict[int, Margins] | None:
        """Where merging the margins of cells is quicker than a pass over the matrix."""
        cells = np.flatnonzero(self.rows).tolist()
        if self._store.X.size < 25 * len(cells) * self.margins.width:
            return None
        return {cell: self._measured(self.cells == cell) for cell in cells}

    def _measured(self, rows: Mask) -> Margins:
        weights, shift = self.batch.row_weights * rows, self._store.shift
        anchor, first, second = self._store.sums(weights)
        offset, value = first / weights.sum(), shift + anchor
        return Margins(
            int(rows.sum()),
            float(weights.sum()),
            len(anchor),
            value,
            ((shift - value) + anchor) + offset,
            np.maximum(second - first * offset, 0),
            self._binary,
        )


def _errors_of(batch: Batch, problem: Problem, fitted: Filtered) -> Iterator[Array]:
    Y = (batch.device_responses - problem.units.response_centre)[:, None]
    return (Y - fitted.device_at(run)[1] for run in fitted.cut(len(fitted.loadings)))


def _rss_of_fitted(batch: Batch, problem: Problem, fitted: Filtered) -> Matrix:
    squares = (each**2 for each in _errors_of(batch, problem, fitted))
    return np.concatenate(
        [np.asarray(np.tensordot(batch.row_weights, each, 1)) for each in squares]
    )


def _rss_of_shifted(
    batch: Batch, problem: Problem, path: Coefficients, X: AnyMatrix, centre: Vector
) -> Matrix:
    Y = (batch.responses - problem.units.response_centre)[:, None]

    def errors(support: Index, beta: Array) -> Array:
        flat = beta.reshape(len(beta), np.prod(beta.shape[1:]))
        fitted = X.times_of(support, flat) if isinstance(X, Mixed) else X[:, support] @ flat
        fitted -= centre[support] @ flat
        return np.asarray(Y - fitted.reshape(len(batch), *beta.shape[1:]))

    runs = (errors(*problem.units.coefficients(*run)) for run in path.runs(len(batch)))
    return np.concatenate([np.tensordot(batch.row_weights, each**2, 1) for each in runs])


def _store_of(batch: Batch, may_shift: bool) -> Store:
    if is_on_device(batch.X):
        return DeviceStore(batch, may_shift)
    if not is_sparse(batch.X):
        return DenseStore.of(np.asarray(batch.X), batch.rows, may_shift)
    every = is_every_row(batch.rows, batch.X)
    return SparseStore(batch.X if every else batch.inputs(), batch.row_weights, may_shift)
