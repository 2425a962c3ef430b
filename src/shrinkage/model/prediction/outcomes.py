"""From new rows to η, with its offset, and from η to what the family predicts."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from shrinkage.arrays import AnyMatrix, Array, Index, Matrix, Vector, ratio
from shrinkage.errors import DataError, SettingError, counted
from shrinkage.losses.base import Loss
from shrinkage.messages import Argument, Message, Row
from shrinkage.model.fitted import Model
from shrinkage.model.parts.intervals import require_level, t_multiple
from shrinkage.model.parts.survival import band
from shrinkage.model.prediction import predicting
from shrinkage.model.prediction.new_rows import Job, with_roles
from shrinkage.table.cells.matrices import dense_rows, not_finite, real_array, role_name
from shrinkage.table.roles.offsets import OFFSETS, as_rates, require_offsets_suit, whole_offset
from shrinkage.table.roles.spells import spells_of
from shrinkage.table.roles.target import require_possible
from shrinkage.terms.formula import Transform


@dataclass(frozen=True, eq=False)
class Answers:
    """Rows whose outcome is known."""

    eta: Matrix
    y: Array  # for classes, each row's place among them
    weights: Vector | None
    offset: Vector  # which η includes
    strata: Array | None = None


def offset_roles(model: Model, offset: Any = None, exposure: Any = None) -> dict[str, Any]:
    """What is given for the new rows, or else the columns that the fit took them from."""
    given = {role: x for role, x in zip(OFFSETS, (offset, exposure), strict=True) if x is not None}
    require_offsets_suit(model.loss, given)
    trained = model.training.offsets
    if len(given) == len(trained) == 1:  # one may stand for the other
        return given
    for role, name in trained.items():
        if role not in given and name is None:
            raise SettingError(
                Message(
                    "The model was fitted with an ", Argument(role), ", so new rows need one too."
                )
            )
    return trained | given


def with_offset(model: Model, X: Any, job: Job, **roles: Any) -> tuple[Array, dict[str, Array]]:
    """What `job` makes of the rows, and the roles' values. "offset" includes the exposure."""
    own = offset_roles(model, roles.pop("offset", None), roles.pop("exposure", None))
    results, values = with_roles(model, X, roles | own, job)
    offset = whole_offset({role: values[role].reshape(len(results)) for role in own})
    return results, values | {"offset": np.zeros(len(results)) if offset is None else offset}


def exposure_of(model: Model, values: Mapping[str, Array]) -> Vector | None:
    """Where the model is of rates. A lone offset may stand for the exposure's log."""
    if not model.training.rates:
        return None
    return values["exposure"] if "exposure" in values else np.exp(values["offset"])


def require_weights(weights: Vector | None, origin: int = 0) -> None:
    """Of rows that are to have intervals."""
    for row in () if weights is None else np.flatnonzero(~(weights > 0) | np.isinf(weights))[:1]:
        where = Row(origin + int(row))
        raise DataError(Argument("sample_weight"), " must be above 0, and is not in ", where, ".")


def linear(
    model: Model, X: Any, offset: Any = None, exposure: Any = None, for_means: bool = False
) -> Matrix:
    """η, as (rows, outputs)."""
    job = partial(predicting.for_means if for_means else predicting.predictions, model)
    eta, values = with_offset(model, X, job, offset=offset, exposure=exposure)
    eta += values["offset"][:, None]
    return eta


def answered(model: Model, X: Any, y: Any, **roles: Any) -> Answers:
    """A row with no response is left out or refused, as in training."""
    if y is None:
        raise DataError("Scoring requires y to be passed, but the target y is None.")
    eta, values = with_offset(model, X, partial(predicting.for_means, model), y=y, **roles)
    kept = ~np.isnan(np.column_stack([values["y"]])).any(axis=1)
    if model.arguments["missing"] == "error" and not kept.all():
        raise not_finite(np.nan, role_name("y"), int(kept.argmin()), "Drop such rows.")
    if "trials" in values:
        values["sample_weight"] = values["trials"] * values.get("sample_weight", 1)
    eta += values["offset"][:, None]
    if (exposure := exposure_of(model, values)) is not None:
        values["y"], values["sample_weight"], _ = as_rates(
            {"exposure": exposure}, values["y"], values.get("sample_weight"), values["offset"]
        )
        eta, values["offset"] = eta - np.log(exposure)[:, None], values["offset"] - np.log(exposure)
    weights, strata = (
        values[role][kept] if role in values else None for role in ("sample_weight", "strata")
    )
    return Answers(eta[kept], values["y"][kept], weights, values["offset"][kept], strata)


def surviving(model: Model, X: Any, times: object, strata: Any, offset: Any) -> Matrix:
    assert model.survival is not None
    times, job = checked_times(times), partial(predicting.predictions, model)
    strata = model.survival.strata_role(strata)
    eta, values = with_offset(model, X, job, offset=offset, strata=strata)
    return model.survival.surviving(eta[:, 0] + values["offset"], values.get("strata"), times)


def survival_bounds(
    model: Model, X: AnyMatrix, offset: Vector, strata: Array | None, times: Vector, level: float
) -> Array:
    """(rows, times, 2), from the rows' terms."""
    require_level(level)
    survival, cov = model.survival, getattr(model.result, "cov", None)
    if survival is None or survival.errors is None or cov is None:
        raise SettingError("Survival has intervals only for a GLM of at most 1,000 terms.")
    used, own = model.coef[0, model.terms] != 0, dense_rows(X, slice(None))[:, model.terms]
    logs = survival.logs(own @ model.estimates[0] + offset, strata, times)
    spreads = survival.spreads(own[:, used], cov[np.ix_(used, used)], strata, times)
    return band(logs, spreads, t_multiple(np.inf, level))


def survival_interval(
    model: Model, X: Any, times: object, level: float, strata: Any, offset: Any
) -> Array:
    assert model.survival is not None
    job, strata = partial(dense_rows, rows=slice(None)), model.survival.strata_role(strata)
    terms, values = with_offset(model, X, job, offset=offset, strata=strata)
    given = values["offset"], values.get("strata"), checked_times(times)
    return survival_bounds(model, terms, *given, level)


def checked_times(times: object) -> Vector:
    values = np.atleast_1d(real_array(times, "times").astype(np.float64))
    if values.ndim != 1 or np.isnan(values).any():
        raise SettingError(Argument("times"), " must be a number or a list of them, with no gap.")
    return values


def concordance(answers: Answers) -> float:
    spells = spells_of(np.column_stack([answers.y]), answers.strata, np.ones(len(answers.y), bool))
    weights = np.ones(len(answers.y)) if answers.weights is None else answers.weights
    return float(spells.concordance(answers.eta, weights)[0])


def probabilities(model: Model, eta: Matrix) -> Matrix:
    """A column a class."""
    if model.loss.classes == "ordered":
        return np.asarray(np.exp(model.loss.link.log_chances(eta)))
    mean = model.loss.mean(eta)
    if eta.shape[1] > 1:
        return mean
    return np.hstack([np.exp(model.loss.link.log_chances(eta)[:, :1]), mean])


def likeliest(model: Model, eta: Matrix, threshold: float | None = None) -> Index:
    """Each row's class. Of two it is the second, once its chance is above the threshold."""
    if model.loss.classes == "ordered":
        eta = model.loss.link.log_chances(eta)
    if eta.shape[1] > 1:
        return np.asarray(eta.argmax(axis=1))
    with np.errstate(divide="ignore"):
        cut = model.loss.link(np.array(0.5 if threshold is None else threshold, float))
    return np.asarray(eta[:, 0] > cut, int)


def require_threshold(model: Model, threshold: float | None) -> None:
    if threshold is not None and model.loss.classes != "two":
        raise SettingError(Argument("threshold"), " is for a model of two classes.")
    if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold <= 1):
        raise SettingError(Argument("threshold"), f" must be from 0 to 1, not {threshold!r}.")


def predicted(model: Model, eta: Matrix, threshold: float | None = None) -> Array:
    """(rows, responses): labels, or means."""
    if (classes := model.training.classes) is not None:
        labels: Array = classes.array()[likeliest(model, eta, threshold), None]
        return labels
    return (model.own_units or model.loss).mean(eta)


def explained(model: Model, answers: Answers) -> float:
    """The share that the predictions remove of the deviance of these rows' own null model.

    That model keeps the offset. The shares of several responses are averaged.
    """
    loss, Y, offset = model.loss, answers.y.reshape(len(answers.y), -1), answers.offset
    weights = np.ones(len(Y)) if answers.weights is None else answers.weights
    if Y.shape[1] != answers.eta.shape[1]:
        raise DataError(
            f"y has {counted(Y.shape[1], 'column')}, and the model predicts {answers.eta.shape[1]}."
        )
    require_possible(loss, Y, np.ones(len(Y), bool))
    units = model.own_units
    own = units.mean(answers.eta) if units else answers.eta
    null = null_fit(loss, model.transform, Y, weights, offset)
    own, null = (weights @ loss.value(each, Y) for each in (own, null))
    return 1 - float(ratio(own, null, otherwise=1.0).mean())


def null_fit(
    loss: Loss, transform: Transform | None, Y: Matrix, weights: Vector, offset: Vector
) -> Matrix:
    """η of the best model with only an intercept and the offset; for a log target, its mean."""
    if transform:
        shift, sizes = transform == "log1p", np.exp(offset)[:, None]
        level = np.average((Y + shift) / sizes, 0, weights * sizes[:, 0] ** 2)
        return np.asarray(level * sizes - shift)
    if not loss.classes:
        return np.asarray(offset[:, None] + [loss.level_beside(offset, y, weights) for y in Y.T])
    mean = np.average(Y, 0, weights).clip(1e-15, max(Y.max(), 1) * (1 - 1e-15))
    eta = loss.link(mean) + offset[:, None]
    for _ in range(30 if offset.any() or not loss.exponential else 0):
        residual, curvature = loss.derivatives(eta, Y)
        eta += ratio(weights @ residual, weights @ curvature).clip(-2, 2)
    return np.asarray(eta)
