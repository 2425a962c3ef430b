"""Leave-one-out for ridge in closed form: the error of row i is eᵢ/(1 − hᵢ).

The scales and λ are held fixed, and the intercept is refitted. Where 1 − hᵢ is too small to
trust, it is measured again without the difference, and failing that the row is really refitted.
"""

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Self

import numpy as np

from shrinkage.arrays import (
    BLOCK_NUMBERS,
    EPSILON,
    Array,
    Index,
    Mask,
    Matrix,
    Vector,
    column_squares,
    is_sparse,
    spans,
)
from shrinkage.design.folds import Folds
from shrinkage.design.problems import costs, decompose
from shrinkage.design.problems.base import Problem, Spectrum
from shrinkage.design.problems.rows import RowProblem
from shrinkage.design.routes.base import Design
from shrinkage.design.sweeps import sparse_loops
from shrinkage.errors import DataError
from shrinkage.model.parts.units import Units
from shrinkage.runtime.devices import HOST
from shrinkage.runtime.once import once
from shrinkage.runtime.threads import parallel_map
from shrinkage.solvers.ridge.spectral import by_spectrum
from shrinkage.table.encoding.batch import Batch
from shrinkage.tuning.trial import Estimate, Trial

LEAST_SLACK = 1e-6  # of 1 − h
NO_SLACK = 1e-26
MOST_SPREAD = 1e11  # of G's eigenvalues, for the rows' own vectors to keep their digits
REFITS_AT_ONCE = 24
LONG = 200  # rows for each λ: the leverages then cost more than an SVD of their gains


@dataclass(frozen=True, eq=False)
class _Sums:
    """Of the squared errors e², each (points, responses), over the rows that could be trusted."""

    weighted: Matrix
    plain: Matrix
    squared: Matrix
    doubtful: Index  # the positions of the other rows
    doubtful_weights: Vector

    @classmethod
    def of(cls, squares: Array, weights: Vector, positions: Index, trusted: Mask) -> Self:
        squares[~trusted] = 0
        both = np.concatenate([weights[None], np.ones_like(weights)[None]])
        weighted, plain = np.asarray(np.tensordot(both, squares, 1))
        doubtful = positions[~trusted], np.asarray(weights[~trusted])
        return cls(weighted, plain, column_squares(squares), *doubtful)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.weighted + other.weighted,
            self.plain + other.plain,
            self.squared + other.squared,
            np.append(self.doubtful, other.doubtful),
            np.append(self.doubtful_weights, other.doubtful_weights),
        )


@dataclass(frozen=True, eq=False)
class _Product:
    """(x − centre)·matrix, which multiplies sparse rows as they are."""

    matrix: Matrix
    centre: Vector
    far: Index  # the terms so far from 0 that they must be centred before they are multiplied

    @once
    def _near_centre(self) -> Vector:
        near = self.centre.copy()
        near[self.far] = 0
        return near @ self.matrix

    def __call__(self, rows: Batch) -> Matrix:
        if not is_sparse(X := rows.device_inputs()) or X.nnz * costs.STREAMED > np.prod(X.shape):
            X = X.toarray() if is_sparse(X) else X
            X -= self.centre
            scores: Matrix = X @ self.matrix
            return scores
        X = X.tocsr()
        if len(self.far):
            X.data[np.isin(X.indices, self.far)] = 0
        product = sparse_loops.product(X, self.matrix)
        product -= self._near_centre
        if len(self.far):
            product += self.centred(rows, self.far) @ self.matrix[self.far]
        return product

    def centred(self, rows: Batch, terms: Index) -> Matrix:
        X = rows.inputs(terms)
        return np.asarray((X.toarray() if is_sparse(X) else X) - self.centre[terms])


@dataclass(frozen=True, eq=False)
class _ByColumns:
    """For tall data: each row's leverage from its scores on the p×p spectrum."""

    units: Units
    scores: _Product
    values: Vector
    cross: Matrix
    centre_leverage: float
    # At the penalties that it will be asked for:
    fitted: _Product | None = None
    factors: tuple[Matrix, Matrix] | None = None  # of 1/(d² + λ)

    @classmethod
    def of(cls, problem: Problem, spectrum: Spectrum) -> Self:
        units, width = problem.units, problem.margins.width
        support, basis = units.directions(spectrum.support, np.asarray(spectrum.basis))
        directions = np.zeros((width, basis.shape[1]))
        directions[support] = basis
        of_centre = problem.scaling.intercept / problem.margins.weight
        margins = problem.margins
        far = 16 * margins.weight * units.centre**2 > margins.squares[:width]
        scores = _Product(directions, units.centre, np.flatnonzero(far))
        return cls(units, scores, spectrum.values, spectrum.device_cross, of_centre)

    def only_at(self, lams: Matrix) -> Self:
        """Sparse rows then get their fitted values from β, and not from their dense scores."""
        amounts = self.cross[:, None, :] / (self.values[:, None, None] + lams)
        beta = _times(self.scores.matrix, amounts).reshape(len(self.scores.matrix), -1)
        return replace(self, fitted=replace(self.scores, matrix=beta))

    def factored_at(self, lams: Vector) -> Self:
        """d²/(d² + λ) is so smooth that its rank is low, to within rounding."""
        values = self.values[:, None]
        left, sizes, right = np.linalg.svd(values / (values + lams), full_matrices=False)
        if 2 * (rank := np.count_nonzero(sizes > 2 * EPSILON * sizes[0])) > len(lams):
            return self
        return replace(
            self, factors=(left[:, :rank] * sizes[:rank] / values, right[:rank, :, None])
        )

    def errors(self, rows: Batch, lams: Matrix) -> tuple[Array, Mask]:
        """(rows, points, responses), and which rows they can be trusted for."""
        Y = rows.on_device("Y") - self.units.response_centre
        leverage = rows.device.zeros((len(Y),)) + self.centre_leverage
        if (kept := self.units.kept) is not None:
            along = self.scores.centred(rows, kept.terms)
            leverage += column_squares((along @ kept.factor).T)
            Y -= along @ kept.on_responses
        scores, gains = self.scores(rows), 1 / (self.values[:, None, None] + lams)
        if self.fitted is None:
            errors = _times(scores, gains * self.cross[:, None, :])
        else:
            errors = self.fitted(rows).reshape(len(Y), len(lams), -1)
        np.subtract(Y[:, None, :], errors, out=errors)
        slack = reduce(_times, self.factors or [gains], np.square(scores, out=scores))
        slack += leverage[:, None, None]
        slack *= -rows.on_device("weights")[:, None, None]
        slack += 1
        trusted = np.ones(len(Y), bool)
        if not slack.min() >= LEAST_SLACK:
            trusted = np.asarray(slack.min(axis=(1, 2)) >= LEAST_SLACK)
            slack[~trusted] = 1
        return np.divide(errors, slack, out=errors), trusted


@dataclass(frozen=True, eq=False)
class _ByRows:
    """For wide data and kernels: aᵢ/[(K + λI)⁻¹]ᵢᵢ, which holds as e and 1 − h vanish together."""

    left: Matrix
    values: Vector
    along: Matrix  # UᵀY
    slack: Vector  # 1 − h and e at λ = 0; nothing, unless the rank is short
    residuals: Matrix
    positions: Index

    @classmethod
    def of(cls, problem: Problem, spectrum: Spectrum, positions: Index) -> Self:
        left, (removed, Y) = spectrum.left, problem.row_space()
        assert left is not None
        null = np.empty((len(left), 0))
        if left.shape[1] + removed.shape[1] < len(left):
            null = decompose.complement(np.hstack([removed, left]))
        slack = column_squares(null.T)
        null[slack < NO_SLACK] = slack[slack < NO_SLACK] = 0
        return cls(left, spectrum.values, left.T @ Y, slack, null @ (null.T @ Y), positions)

    @classmethod
    def of_some(cls, problem: Problem, batch: Batch, places: Index) -> Self | None:
        """For some rows of tall data, if the problem can get at all of them."""
        if (spectrum := problem.spectrum()).left is not None:
            return None
        values, basis = spectrum.values[:, None], np.asarray(spectrum.basis)
        rows = problem.precise()
        if not isinstance(rows, RowProblem) or rows.is_triangle or not len(values):
            return None
        if len(Y := rows.row_space()[1]) < len(batch) or values[0] > MOST_SPREAD * values[-1]:
            return None
        # Regress each row's unit vector on Z: what is left has the squares 1 − h, uncancelled.
        left, theta = np.zeros((len(Y), len(places))), np.zeros((batch.X.shape[1], len(places)))
        left[places, np.arange(len(places))], mix = 1, 0.0
        for _ in range(3):
            step = basis.T @ rows.live_back(rows.project(left)) / values
            mix, theta[spectrum.support] = mix + step, basis @ step
            left -= rows.scores(theta)
        left[:, column_squares(left) < NO_SLACK] = 0
        own = (np.sqrt(values) * mix).T, spectrum.values, spectrum.cross / np.sqrt(values)
        return cls(*own, column_squares(left), left.T @ Y, batch.position[places])

    def errors(self, rows: Batch, lams: Matrix) -> tuple[Array, Mask]:
        places = np.searchsorted(self.positions, rows.position)
        left, slack = self.left[places], self.slack[places, None, None]
        lams, least = np.minimum(lams, 1e300), self.values.min(initial=1e280)
        gains = (least + lams) / (self.values[:, None, None] + lams)
        share = np.where(slack > 0, lams / (least + lams), 1.0)
        above = (
            share * _times(left, gains * self.along[:, None, :]) + self.residuals[places, None, :]
        )
        below = share * _times(left**2, gains) + slack
        trusted = np.asarray(below.min(axis=(1, 2)) >= LEAST_SLACK**2)
        below[~trusted] = 1
        return above / below / np.sqrt(rows.row_weights)[:, None, None], trusted


def _times(matrix: Matrix, stack: Array) -> Array:
    return np.tensordot(matrix, stack, 1)


def leave_one_out(trial: Trial) -> Estimate:
    design, whole = trial.design, trial.whole
    if design.margins.rows < 2:
        raise DataError("Tuning needs at least two rows, and the data has 1 sample.")
    whole.spectrum(np.inf)  # first, so that the fits come from it too
    lams = trial.fits.lams
    assert lams is not None
    spectrum, source = whole.spectrum(lams.min()), design.source
    form: _ByColumns | _ByRows
    if spectrum.left is None or source.loaded is None:
        form = _ByColumns.of(whole, spectrum)
    else:
        form = _ByRows.of(whole, spectrum, source.loaded.position)
    sums = source.total(partial(_sums, form, lams), "leave-one-out errors")
    doubtful, refits = sums.doubtful, _doubtful_errors(trial, lams, sums.doubtful)
    sums += _Sums.of(refits**2, sums.doubtful_weights, doubtful, np.ones(len(doubtful), bool))

    def errors_at(points: Index) -> Matrix:
        each, sample = np.arange(len(points)), design.sample.batch
        chosen = np.take_along_axis(lams, points[None], 0)
        blocks = parallel_map(
            lambda rows: form.errors(rows, chosen)[0], _blocks(form, sample), design.work
        )
        errors = np.asarray(np.concatenate(blocks))[:, 0]
        _, sampled, refitted = np.intersect1d(sample.position, doubtful, return_indices=True)
        signs = np.where(trial.residuals(sample, points)[sampled] < 0, -1, 1) if len(sampled) else 1
        errors[sampled] = signs * refits[:, points, each][refitted]
        return errors

    n = design.margins.rows
    variance = np.maximum(sums.squared - sums.plain**2 / n, 0) / (n - 1)
    return Estimate(sums.weighted / design.margins.weight, np.sqrt(variance / n), errors_at)


def _blocks(form: _ByColumns | _ByRows, batch: Batch, outputs: int = 0) -> list[Batch]:
    terms = batch.X.shape[1] if isinstance(form, _ByColumns) else 0
    numbers = BLOCK_NUMBERS * (4 if is_sparse(batch.X) else 1)  # each fetches all the directions
    return batch.blocks(len(form.values) + outputs, terms, numbers)


def _sums(form: _ByColumns | _ByRows, lams: Matrix, batch: Batch) -> _Sums:
    responses = batch.Y.shape[1]
    numbers = batch.device.block(BLOCK_NUMBERS)
    runs = list(spans(len(lams), responses * max(len(form.values), 1), numbers))
    if isinstance(form, _ByColumns) and len(runs) == 1:
        form = form.only_at(lams) if is_sparse(batch.X) else form
        if lams.shape[1] == 1 and len(form.values) > len(lams) and len(batch) > LONG * len(lams):
            form = form.factored_at(lams[:, 0])

    def of_block(rows: Batch) -> _Sums:
        parts = [form.errors(rows, lams[run]) for run in runs]
        errors = parts[0][0] if len(parts) == 1 else np.hstack([errors for errors, _ in parts])
        trusted = np.logical_and.reduce([trusted for _, trusted in parts])
        return _Sums.of(
            np.square(errors, out=errors), rows.on_device("weights"), rows.position, trusted
        )

    on_host = batch.device is HOST
    blocks = _blocks(form, batch, len(lams) * responses // (len(runs) if on_host else 1))
    work = len(batch) * len(form.values) * len(lams) * on_host
    first, *rest = parallel_map(of_block, blocks, work, "Leaving each row out")
    return sum(rest, first)


def _doubtful_errors(trial: Trial, lams: Matrix, positions: Index) -> Array:
    """|e| at every point. Each refit costs a spectrum, and every level with one row may ask."""
    found, left = np.empty((len(positions), *trial.deviance.shape)), np.ones(len(positions), bool)
    batch = trial.design.source.loaded
    if batch is not None and isinstance(trial.whole, Problem) and len(positions) > 1:
        for run in spans(len(positions), len(batch)):
            places = np.searchsorted(batch.position, positions[run])
            if form := _ByRows.of_some(trial.whole, batch, np.sort(places)):
                errors, trusted = form.errors(batch[places], lams)
                found[run], left[run] = np.abs(errors), ~trusted
    found[left] = _refit_errors(trial, lams, positions[left])
    return found


def _refit_errors(trial: Trial, lams: Matrix, positions: Index) -> Array:
    """|e| at every point, from fits that really leave each of these rows out."""
    scaling, found = (
        trial.scaling.frozen_at(trial.design.margins),
        [np.empty((0, *trial.deviance.shape))],
    )
    for run in spans(len(positions), 1, REFITS_AT_ONCE):
        cells = np.arange(run.stop - run.start + 1)
        design = trial.design.refolded(Folds(partial(_own_cells, positions[run]), len(cells)))

        def refit(cell: int, design: Design = design, cells: Index = cells) -> Matrix:
            problem = design.problem((cells != cell) & design.everything, scaling)
            path = by_spectrum(problem.spectrum(lams.min()), lams).coefficients
            sizes: Matrix = np.sqrt(
                design.deviance(problem, path, cells == cell) / design.weights[cell]
            )
            return sizes

        found.append(np.array(parallel_map(refit, cells[1:].tolist(), design.work * len(cells))))
    return np.concatenate(found)


def _own_cells(positions: Index, batch: Batch) -> Index:
    """Cell i + 1 for the row at positions[i], and cell 0 for all the others."""
    return np.where(
        np.isin(batch.position, positions), np.searchsorted(positions, batch.position) + 1, 0
    )
