"""Huber's δ where it is left out: 1.345 robust deviations of a pilot fit's residuals.

It is found once, from the sample that every route draws alike, so that all folds and all the
methods of a comparison are judged by one loss. It depends on the rows' values and weights alone,
and not on their order, so that a whole weight is a repeated row.
"""

from dataclasses import replace

import numpy as np

from shrinkage.arrays import Index, Vector, is_sparse
from shrinkage.design.folds import make_folds
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.design.workspace import Workspace
from shrinkage.hashing import uniform
from shrinkage.losses.huber import DEVIATIONS, LEAST, Huber
from shrinkage.losses.ranks import centre_and_spread, robust_deviation
from shrinkage.losses.squared import Squared
from shrinkage.methods.lasso import Lasso
from shrinkage.settings import Settings
from shrinkage.table.encoding.batch import Batch
from shrinkage.tuning.search import Search

TALL = 2  # rows a coefficient: with fewer, a fit with no penalty leaves its residuals too small
MOST_TERMS = 2000
MOST_ROUNDS = 500
PILOT_FOLDS, PILOT_POINTS, PILOT_FITS = 5, 25, 3


def settle_threshold(workspace: Workspace, settings: Settings) -> None:
    if workspace.source.target.loss != Huber():
        return
    rows = _distinct(workspace.design.sample.batch)
    y = rows.responses[:, 0] - (0 if rows.offset is None else rows.offsets)
    centre, spread = centre_and_spread(y, rows.row_weights)
    used = workspace.scaling(settings, workspace.design, True).varying(workspace.design.margins)
    if used.sum() < min(len(rows) / TALL, MOST_TERMS) or len(rows) < 2 * PILOT_FOLDS:
        y -= centre * settings.fit_intercept
        deviation = _unpenalised(
            workspace, rows, np.flatnonzero(used), y, settings.fit_intercept, spread
        )
    else:
        deviation = _held_out(workspace, rows, settings, spread)
    workspace.settle(Huber.at(deviation, spread))


def _distinct(rows: Batch) -> Batch:
    """Equal rows as one, with their total weight, in the order of y."""
    mix = uniform(np.arange(rows.X.shape[1]), 0)
    blocks = (block.inputs() for block in rows.blocks())
    # BLAS might round two equal rows differently.
    keys = [X @ mix if is_sparse(X) else np.einsum("ij,j->i", X, mix) for X in blocks]
    offsets = np.zeros(len(rows)) if rows.offset is None else rows.offset[rows.rows]
    marks = np.column_stack([rows.responses, np.concatenate(keys), offsets])
    _, firsts, owners = np.unique(marks, axis=0, return_index=True, return_inverse=True)
    weights = np.zeros(len(rows.weights))
    weights[rows.rows[firsts]] = np.bincount(owners.ravel(), rows.row_weights)
    return replace(rows[firsts], weights=weights, position=np.arange(len(firsts)))


def _unpenalised(
    workspace: Workspace, batch: Batch, terms: Index, errors: Vector, intercept: bool, spread: float
) -> float:
    """The δ that gives itself back, by least squares on residuals cut at the latest δ."""
    weights = batch.row_weights
    coordinates = Coordinates.standard(workspace.design.margins, intercept).among(terms)
    rows, free = coordinates.rows(Squared(), batch), np.append(intercept, np.ones(len(terms)))
    gram = rows.hessian(np.ones((len(batch), 1))) * np.outer(free, free)
    inverse = np.linalg.pinv(gram, 1e-12, hermitian=True)
    for _ in range(MOST_ROUNDS):
        deviation = max(robust_deviation(errors, weights), LEAST * spread)
        scores = weights * errors.clip(-DEVIATIONS * deviation, DEVIATIONS * deviation)
        change = rows.times(inverse @ rows.back(scores[:, None]))[:, 0]
        if np.abs(change).max() <= 1e-8 * deviation:
            break
        errors = errors - change
    return deviation


def _held_out(workspace: Workspace, rows: Batch, settings: Settings, deviation: float) -> float:
    """Of a coarsely tuned lasso, which is fitted again while its errors are far below its δ."""
    source = replace(workspace.source, loaded=rows, notes=[])
    plain = replace(settings, rule="min", metric="deviance", criterion="cv")
    for _ in range(PILOT_FITS):
        folds = make_folds(PILOT_FOLDS, replace(source, groups=None, times=None), workspace.seed)
        pilot = Workspace(source.under(Huber(DEVIATIONS * deviation)), folds, workspace.seed)
        design, scaling = Lasso().stage(pilot, plain)
        top = Lasso().grid(design.whole(scaling))[0]
        lasso = Lasso(lam=top * np.geomspace(1, 0.02, PILOT_POINTS) if top else [0.0])
        search = Search.run(lasso, plain, pilot, "cv")
        search.refine(search.chosen, np.ones((1, 1), bool), 0.0)  # so that every route agrees
        errors_at = search.curves[0].estimate.errors_at
        assert errors_at is not None
        errors, before = errors_at(search.chosen)[:, 0], deviation
        deviation = robust_deviation(errors, design.sample.batch.row_weights)
        if not 0 < deviation < before / 2:
            break
    return deviation
