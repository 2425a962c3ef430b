"""A model applied to new rows. This needs neither scikit-learn nor Numba."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from shrinkage.arrays import BLOCK_NUMBERS, AnyMatrix, Array, Matrix, Vector, spans
from shrinkage.errors import SettingError
from shrinkage.messages import Argument, Either
from shrinkage.model.fitted import Model
from shrinkage.model.parts.intervals import Covariance, require_level, t_multiple
from shrinkage.model.parts.lazy import now
from shrinkage.model.parts.projection import Diagnosis, Projection
from shrinkage.model.parts.results import KernelResult
from shrinkage.model.prediction.new_rows import on_new_rows
from shrinkage.runtime.devices import Device, is_on_device
from shrinkage.table.cells.matrices import dense_rows
from shrinkage.terms.logs import unlogged


def predictions(model: Model, X: AnyMatrix) -> Matrix:
    """(rows, outputs): η less its offset, for encoded rows."""
    if is_on_device(X):
        numbers = Device.of(X).block(BLOCK_NUMBERS)
        runs = list(spans(len(X), X.shape[1] + sum(model.coef.shape), numbers)) or [slice(0)]
        return np.concatenate([_dense_predictions(model, X[run]) for run in runs])
    if model.features is None:
        return np.asarray(X @ model.coef.T + model.intercept)
    return _by_blocks(X, model.coef.shape[1], lambda block: _dense_predictions(model, block))


def for_means(model: Model, X: AnyMatrix) -> Matrix:
    """As `predictions`, with what each row's own spread adds to the mean of a log target."""
    eta, units = predictions(model, X), model.own_units
    return eta if units is None else eta + units.excess(eta, columns_of(X, units.terms))


def intervals(model: Model, X: AnyMatrix) -> Matrix:
    """For encoded rows: η less its offset, and beside it what the intervals' widths follow."""
    uncertainty, eta = now(model.uncertainty), predictions(model, X)
    if isinstance(uncertainty, Covariance):
        return np.hstack([eta, _by_blocks(X, 0, uncertainty.of_fit)])
    assert uncertainty is not None
    return np.hstack([eta, columns_of(X, uncertainty.terms)])


def bounds(
    model: Model,
    found: Matrix,
    level: float,
    offset: Vector,
    weights: Vector | None = None,
    exposure: Vector | None = None,
) -> Array:
    """(rows, responses, 2), from `intervals` and the rows' offsets and weights.

    A model of rates takes the `exposure` too, whose log the offset includes.
    """
    if exposure is not None:
        weights = exposure if weights is None else weights * exposure
        return (
            bounds(model, found, level, offset - np.log(exposure), weights)
            * exposure[:, None, None]
        )
    uncertainty, (eta, beside) = now(model.uncertainty), np.split(found, [len(model.intercept)], 1)
    assert uncertainty is not None
    if not model.loss.quadratic:  # under squared error the offset was taken from y
        eta, offset = eta + offset[:, None], np.zeros(len(eta))
    if isinstance(uncertainty, Covariance):
        reach = t_multiple(uncertainty.dof, level) * uncertainty.of_new(beside, weights)
        ends = eta[..., None] + reach[..., None] * [-1, 1]
    else:
        ends = uncertainty.ends(level, model.loss.mean(eta), beside, weights)
    ends += offset[:, None, None]
    return unlogged(ends, model.own_units.transform) if model.own_units else ends


def predictive_sds(model: Model, X: AnyMatrix) -> Matrix:
    assert isinstance(model.uncertainty, Covariance)
    return model.uncertainty.of_new(_by_blocks(X, 0, model.uncertainty.of_fit))


def columns_of(X: AnyMatrix, terms: Sequence[int]) -> Matrix:
    """A few terms of encoded rows."""
    if not terms:
        return np.empty((X.shape[0], 0))
    if isinstance(X, np.ndarray) or is_on_device(X):
        return _by_blocks(X, 0, lambda block: block[:, terms])
    return np.asarray(X @ (np.arange(X.shape[1])[:, None] == terms).astype(float))


def require_intervals(model: Model, level: float) -> None:
    require_level(level)
    if model.uncertainty is not None:
        return
    if model.survival:
        raise SettingError(
            "A time to an event has a survival curve, and no interval. Use ",
            Either("predict_survival.", "--times."),
        )
    if model.training.classes:
        raise SettingError(
            "A class has probabilities, and no interval.", Either(" Use predict_proba.")
        )
    if not model.loss.quadratic and (model.tuning is not None or not model.path.argument):
        raise SettingError(
            "Intervals come from held-out errors, so fit with ", Argument("criterion", "cv"), "."
        )
    if not model.path.argument or model.tuning is not None:
        raise SettingError("This fit matches its rows exactly, so its errors cannot be estimated.")
    name, value = model.path.argument, f"{model.path.grid[0]:g}"
    raise SettingError(
        "Intervals come from held-out errors, and a fit that was not tuned has none. ",
        Either("Write ", "Fit with "),
        Argument(name),
        Either(
            f"=[{value}] for {name}={value}.", f" '{value},': the comma has it cross-validated."
        ),
    )


def diagnosis(model: Model, X: Any, level: float) -> Diagnosis:
    require_level(level)
    projection = model.projection
    assert projection is not None
    found = on_new_rows(model, X, partial(measures, projection))
    return Diagnosis(found[:, :-2], found[:, -2], found[:, -1], *projection.limits(level))


def measures(projection: Projection, X: AnyMatrix) -> Matrix:
    """The scores of encoded rows, then T² and Q."""
    return _by_blocks(X, 0, lambda block: np.column_stack(projection.measure(block)))


def _by_blocks(X: AnyMatrix, outputs: int, job: Callable[[Matrix], Array]) -> Array:
    blocks = list(spans(X.shape[0], X.shape[1] + outputs)) or [slice(0)]
    return np.concatenate([job(dense_rows(X, span)) for span in blocks])


def _dense_predictions(model: Model, X: Matrix) -> Matrix:
    if model.features is None:
        return np.asarray(X @ model.coef.T + model.intercept)
    result, kernel = np.empty((len(X), len(model.intercept))), model.features.kernel
    assert isinstance(model.result, KernelResult)
    gammas = model.result.gamma
    if gammas is None:
        gammas = np.full(len(model.intercept), kernel.gamma)
    for gamma in np.unique(gammas):
        features = replace(model.features, kernel=replace(kernel, gamma=gamma))(X)
        result[:, gammas == gamma] = features @ model.coef[gammas == gamma].T
    return result + model.intercept
