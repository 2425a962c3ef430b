"""The figures that words and plots both take from a model."""

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector, ratio
from shrinkage.losses import metrics
from shrinkage.model.fitted import Model
from shrinkage.report.words.wording import LIKELIHOODS

LEAST_SPECTRUM = 50  # terms


def largest(values: Vector, most: int) -> Index:
    """The places of the largest few that are above zero, largest first."""
    order = np.argsort(-values, kind="stable")[:most]
    return order[values[order] > 0]


def is_smooth(values: Matrix) -> bool:
    """Whether neighbouring rows are alike, as a spectrum's wavelengths are."""
    steps, spread = np.diff(values, axis=0), values - values.mean(axis=0)
    return bool(np.sum(steps**2) < 0.25 * np.sum(spread**2))


def at_chosen(model: Model, name: str) -> Vector:
    """Each response's `risk` or `stderr`, at the point that tuning chose for it."""
    assert model.tuning is not None
    count = len(model.df)
    values: Matrix = getattr(model.tuning, name).reshape(-1, count)
    return np.asarray(values[model.tuning.chosen, np.arange(count)])


def own_metric(model: Model) -> str | None:
    """What the fit was tuned by, unless that was its loss."""
    return metrics.own(model.arguments.get("metric", "deviance"), model.loss)


def risk_name(model: Model) -> str:
    plain = model.loss.quadratic and not own_metric(model)
    return "MSE" if plain else metrics.title(own_metric(model), model.loss)


def estimated_mse(model: Model) -> Vector | None:
    """The mean loss on new rows, if the fit made such an estimate."""
    if model.tuning is None or model.tuning.criterion in LIKELIHOODS or own_metric(model):
        return None
    return model.own_units.held_out_mse if model.own_units else at_chosen(model, "risk")


def estimate_stderr(model: Model) -> Vector:
    own = model.own_units.held_out_stderr if model.own_units else None
    return at_chosen(model, "stderr") if own is None else own


def training_mse(model: Model) -> Vector:
    if model.own_units:
        return model.own_units.training_mse
    return ratio(model.deviance.clip(0), model.training.weight)


def response_variance(model: Model, held_out: bool = False) -> Vector:
    """The squared error of the mean: on later rows, that of the past's."""
    if held_out and model.training.past_deviance is not None:
        return model.training.past_deviance
    return model.own_units.variance if model.own_units else model.training.response_sds**2


def null_mse(model: Model, held_out: bool = False) -> Vector:
    """The mean loss of a fit with no inputs."""
    training = model.training
    if model.loss.quadratic or (held_out and training.past_deviance is not None):
        return response_variance(model, held_out)
    return np.array([(training.null_deviance or 0.0) / training.weight])


def is_useless(model: Model) -> bool:
    """Whether its held-out error is that of a fit with no inputs, but for tuning's optimism."""
    if (estimate := estimated_mse(model)) is None or model.training.offsets:
        return False
    null, stderr = null_mse(model, held_out=True), np.nan_to_num(estimate_stderr(model))
    stderr *= not model.loss.robust  # wild rows swell both figures, and not the gap between them
    return bool(np.all(estimate >= null - np.minimum(stderr, 0.02 * null)))


def is_unshrunk(model: Model) -> bool:
    """Whether tuning came to the fit with no penalty, to within one row's worth of the loss."""
    path, training = model.path, model.training
    if model.tuning is None or model.features or model.arguments.get(path.argument, 0) is not None:
        return False
    terms = np.count_nonzero(~training.schema.references(model.arguments["fit_intercept"]))
    extra = model.deviance - path.deviance.min(axis=0)
    free = model.df >= 0.98 * terms * max(len(model.intercept) * model.loss.coupled - 1, 1)
    return bool(np.all(free & (extra * training.rows <= model.deviance)))


def of_log(model: Model) -> str:
    """What follows the name of a figure that is on a log target's scale."""
    return f" of the target's {model.own_units.transform}" if model.own_units else ""


def r_squared(model: Model, mse: Vector, held_out: bool = False) -> Vector:
    return 1 - ratio(mse, null_mse(model, held_out), otherwise=np.nan)


def is_spectrum(model: Model) -> bool:
    """Whether the terms are many readings along one curve, so that none can change alone."""
    training = model.training
    if len(training.means) <= LEAST_SPECTRUM or training.schema.levels or model.is_learnt:
        return False
    return is_smooth(training.means) and is_smooth(training.sds)
