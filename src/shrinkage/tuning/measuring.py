"""The risk of a path on some rows, by any metric and on any route."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from shrinkage.arrays import Array, Mask, Matrix
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.base import Design, swept
from shrinkage.design.routes.family import FamilyDesign, swept_design
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.design.sweeps.rows import Rows
from shrinkage.errors import DataError, SettingError
from shrinkage.losses import metrics
from shrinkage.messages import Argument
from shrinkage.model.coefficients import Coefficients

EtaOf = Callable[[Rows], Array]

BINS = 2000  # of a stream's scores, whose ranks cannot be held


def total_by(
    metric: str, design: Design, problem: Problem, path: Coefficients, test: Mask
) -> Matrix:
    """(points, responses): the metric on the test cells, times their weight."""
    if problem.features is not None:
        raise SettingError(
            "Kernel ridge is tuned by squared error, not ", Argument("metric", metric), "."
        )
    coordinates, B = swept(problem.units, path)
    eta_of = partial(_eta, B)
    risk, _ = measured(metric, swept_design(design), coordinates, eta_of, B[0].size, test)
    total: Matrix = risk * design.weights[test].sum()
    return total


def measured(
    metric: str | None,
    design: FamilyDesign,
    coordinates: Coordinates,
    eta_of: EtaOf,
    outputs: int,
    cells: Mask,
) -> tuple[Matrix, Matrix]:
    """The metric's mean over these cells and its standard error, each (points, responses)."""
    if metric in ("auc", "concordance"):
        ranking = _area if metric == "auc" else _concordance
        missed = 1 - ranking(design, coordinates, eta_of, outputs, cells)
        return missed, np.full_like(missed, np.nan)
    job = partial(_sums, metric, eta_of)
    total, crossed, squares, own = design.total_of(job, coordinates, cells, outputs=outputs)
    weight, rows = design.weights[cells].sum(), design.rows[cells].sum()
    risk = total / weight
    spread = (squares - 2 * risk * crossed + risk**2 * own).clip(0) * rows / max(rows - 1, 1)
    return risk.T, np.sqrt(spread).T / weight


def _eta(B: Array, rows: Rows) -> Array:
    return rows.eta(B)


def _sums(metric: str | None, eta_of: EtaOf, rows: Rows) -> tuple[Any, ...]:
    values = rows.weights * metrics.of_rows(metric, rows.loss, eta_of(rows), rows.y)
    return (
        values.sum(0),
        (rows.weights * values).sum(0),
        (values**2).sum(0),
        (rows.weights**2).sum(),
    )


def _area(
    design: FamilyDesign, coordinates: Coordinates, eta_of: EtaOf, outputs: int, cells: Mask
) -> Matrix:
    """With many classes, the mean of each one's against the rest."""
    if design.held is not None:
        (blocks,) = design.total_of(partial(_scored, eta_of), coordinates, cells, outputs=outputs)
        areas = _each(_exact_area, *map(np.concatenate, zip(*blocks, strict=True)))
    else:
        sample = coordinates.rows(design.loss, design.sample.batch)
        edges = np.quantile(_scores(eta_of, sample), np.linspace(0, 1, BINS), axis=0)
        job = partial(_tallied, eta_of, edges)
        (tallied,) = design.total_of(job, coordinates, cells, outputs=outputs, least_rows=4 * BINS)
        areas = metrics.area(tallied)
    known = ~np.isnan(areas[:, 0])
    if not known.any():
        raise DataError(
            *("A fold holds only one class, so it has no ", Argument("metric", "auc")),
            *(". Use fewer folds, or ", Argument("criterion", "alo"), "."),
        )
    mean: Matrix = areas[known].mean(axis=0)[:, None]
    return mean


def _concordance(
    design: FamilyDesign, coordinates: Coordinates, eta_of: EtaOf, outputs: int, cells: Mask
) -> Matrix:
    assert design.held is not None
    batch = design.held[design.chosen(cells)]
    assert batch.spells is not None
    (eta,) = design.total_of(lambda rows: (eta_of(rows)[:, 0],), coordinates, cells)
    found = batch.spells[batch.rows].concordance(eta, batch.row_weights)
    if np.isnan(found[0]):
        raise DataError(
            "In one fold no row outlives another's event, so it has no ",
            *(Argument("metric", "concordance"), ". Use fewer folds, or the deviance."),
        )
    return found[:, None]


def _scores(eta_of: EtaOf, rows: Rows) -> Array:
    """In single precision, so that rounding does not break ties."""
    eta = eta_of(rows)
    return (rows.loss.mean(eta) if rows.loss.coupled else eta).astype(np.float32)


def _scored(eta_of: EtaOf, rows: Rows) -> tuple[Any, ...]:
    return ([(_scores(eta_of, rows), rows.y, rows.weights)],)


def _exact_area(scores: Array, y: Array, weights: Array, place: tuple[int, int]) -> Array:
    return metrics.area(metrics.tallies(scores, y, weights))


def _tallied(eta_of: EtaOf, edges: Array, rows: Rows) -> tuple[Any, ...]:
    def binned(scores: Array, y: Array, weights: Array, place: tuple[int, int]) -> Array:
        return metrics.tallies(scores, y, weights, edges[:, *place])

    return (_each(binned, _scores(eta_of, rows), rows.y, rows.weights),)


def _each(job: Callable[..., Array], scores: Array, y: Array, weights: Array) -> Array:
    """`job` of each class and fit."""
    places = np.ndindex(scores.shape[1:])
    found = np.array([job(scores[:, *at], y[:, at[0], 0], weights[:, 0, 0], at) for at in places])
    return found.reshape(*scores.shape[1:], *found.shape[1:])
