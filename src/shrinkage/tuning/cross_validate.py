"""K-fold cross-validation: centring, scaling and selection are redone on each training set."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix
from shrinkage.design.folds import Split
from shrinkage.design.passes import side_by_side
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.base import Design, residuals
from shrinkage.errors import DataError, ShrinkageWarning, counted
from shrinkage.runtime import memory
from shrinkage.runtime.devices import HOST
from shrinkage.runtime.threads import parallel_map
from shrinkage.tuning.measuring import Totals, nothing_to_rank
from shrinkage.tuning.trial import ErrorsAt, Estimate, Trial, cautions_of, over_folds


class _Fold(NamedTuple):
    totals: Totals | None
    weight: float
    sampled: Index  # its rows' places in the sample
    errors_at: ErrorsAt
    cautions: tuple[ShrinkageWarning, ...]


def require_folds(design: Design) -> None:
    if not any(design.splits()):
        raise DataError(
            "Tuning needs at least two folds that hold rows, and the data has "
            f"{counted(design.margins.rows, 'sample')} in "
            f"{counted(design.everything.sum(), 'fold')}."
        )


def cross_validate(trial: Trial, remember: bool = False, known: Estimate | None = None) -> Estimate:
    """With `remember`, the training sets are kept for the next method, if there is room.

    The folds skip the first points of the grid where those are `known`.
    """
    require_folds(design := trial.design)
    splits = list(design.splits())

    keep = remember and memory.fits((len(splits) + 2) * design.room)

    grid = trial.grid[len(known.risk) if known else 0 :]
    method = trial.method.in_folds(design, trial.scaling, lambda: trial.fits)
    folded = replace(trial, method=method, grid=grid)

    def fold(split: Split) -> _Fold:
        return _fold(folded, design.remembered(split.train, trial.scaling, keep), split.test)

    work, stage = len(splits) * trial.method.work(design), f"Tuning {trial.method.name}"
    loss = design.source.target.loss
    if trial.rereads:
        if not loss.quadratic:
            trial.fit()
        folds: list[_Fold] = side_by_side(design.source, fold, splits)
    else:
        tasks: list[Callable[[], Any]] = [trial.fit, *(partial(fold, split) for split in splits)]
        folds = parallel_map(memory.in_turns(call, design.room), tasks, work, stage)[1:]
    estimate = over_folds([f.totals for f in folds], np.array([f.weight for f in folds]))
    if estimate is None:
        raise nothing_to_rank(trial.metric)

    def errors_at(points: Index) -> Matrix:
        held_out = np.full((len(design.sample.cells), design.sample.batch.Y.shape[1]), np.nan)
        each = parallel_map(
            lambda fold: fold.errors_at(points), folds, len(held_out) * design.margins.width
        )
        for fold, values in zip(folds, each, strict=True):
            held_out[fold.sampled] = values
        return held_out

    cautions = next((fold.cautions for fold in folds if fold.cautions), ())
    estimate = replace(estimate, errors_at=errors_at, cautions=cautions)
    return known.followed_by(estimate) if known else estimate


def _fold(trial: Trial, problem: Problem, test: Mask) -> _Fold:
    design, fits = trial.design, trial.method.path(problem, trial.grid)
    path, sampled = fits.coefficients, np.flatnonzero(test[design.sample.cells])
    sampled = sampled[design.sample.batch.rows[sampled].argsort()]  # in order, they are read sooner
    rows, loss = design.sample.batch[sampled], design.source.target.loss
    _, points, responses = path.shape
    # The point is not chosen yet, so keep the smaller of the path and its errors at every point.
    # From a device only one point's are fetched, unless its path holds a kernel's eigenvectors.
    smaller = len(sampled) * points * responses <= path.size
    if loss.quadratic and smaller and (rows.device is HOST or problem.features):
        errors_at: ErrorsAt = partial(_among, design.held_out_errors(problem, path, rows))
    else:
        errors_at = partial(residuals, rows, loss, problem.units, problem.features, path)
    weight = float(design.weights[test].sum())
    return _Fold(trial.held_out(problem, fits, test), weight, sampled, errors_at, cautions_of(fits))


def _among(every_point: Array, points: Index) -> Matrix:
    return every_point[:, points, np.arange(len(points))]
