"""When to suggest the log of the target: where errors fan out, and a trial shows that it helps."""

from dataclasses import replace

import numpy as np

from shrinkage.arrays import Matrix, Vector, ratio
from shrinkage.jobs.sampled import foremost_terms
from shrinkage.messages import Message
from shrinkage.model.fitted import Model
from shrinkage.model.parts.smearing import smearing_of
from shrinkage.runtime.threads import blas_for
from shrinkage.table.cells.matrices import dense_rows
from shrinkage.table.encoding.batch import Batch
from shrinkage.terms.advice import with_log
from shrinkage.terms.formula import parse

LEAST_ROWS, FAN = 90, 1.5
MOST_ROWS, MOST_NUMBERS = 4000, 2**21  # in the trial
MANY_TERMS = 100
LEAST_GAIN = 0.02  # of the held-out squared error


def with_log_advice(model: Model, sample: Batch) -> Model:
    training, shown = model.training, model.sample
    plain = model.loss.quadratic and not (training.offsets or model.own_units or model.features)
    in_tables = training.schema.named or isinstance(sample.X, np.ndarray)
    if not (plain and in_tables) or len(shown.actual) < LEAST_ROWS or shown.actual.shape[1] > 1:
        return model
    every, y, predicted = sample.responses, shown.actual[:, 0], shown.predicted[:, 0]
    if every.min() < 0 or np.mean(every == 0) > 0.2 or len(np.unique(y)) < 10:
        return model
    sizes = np.abs(y - predicted) * (1 if shown.weights is None else shown.weights**0.5)
    low, _, high = (sizes[third].mean() for third in np.array_split(np.argsort(predicted), 3))
    # Beyond the chance spread of such a ratio, and beyond rounding.
    if not high > max(FAN, np.exp(8 / len(y) ** 0.5)) * low > 1e-9 * y.mean():
        return model
    terms, zeros = foremost_terms(model), not every.all()
    if len(terms) > MANY_TERMS and (used := model.coef[0, terms] != 0).any():
        terms = terms[used]  # which favours y as it is
    rows = min(MOST_ROWS, MOST_NUMBERS // max(len(terms), 1))
    X = dense_rows(sample[:rows].inputs(terms), slice(None))
    with blas_for(X.size * len(terms)):
        gain = _gain(X, every[: len(X), 0] + zeros, sample.row_weights[: len(X)])
    if gain < LEAST_GAIN:
        return model
    text = model.arguments.get("formula")
    notice = Message(
        f"The errors fan out: in the highest third of the predictions they are {high / low:.1f} "
        "times those in the lowest. Try ",
        with_log(parse(text) if text else None, model.target_names[0], zeros),
        ", which still predicts in the target's own units. In a trial by ridge, it took "
        f"{gain:.0%} off the held-out squared error.",
    )
    return replace(model, training=replace(training, notes=(*training.notes, notice)))


def _gain(X: Matrix, y: Vector, weights: Vector) -> float:
    """The share of ridge's leave-one-out squared error, in y's units, that the log takes off.

    It is 0 unless it is twice its standard error, as it is not where a few rows decide.
    """
    weights, Y = weights / weights.sum(), np.column_stack([y, np.log(y)])
    roots = np.sqrt(weights)[:, None]
    Z, centred = roots * (X - weights @ X), roots * (Y - weights @ Y)
    Z *= np.where(((X == 0) | (X == 1)).all(axis=0), 1, ratio(1, np.linalg.norm(Z, axis=0)))
    values, vectors = np.linalg.eigh(Z.T @ Z)
    scores, lams = Z @ vectors, np.geomspace(1e-8, 10, 28)
    gains = 1 / (values.clip(0)[:, None] + lams)
    spare = roots * np.maximum(1 - weights[:, None] - scores**2 @ gains, 1e-9)
    errors = [
        (own[:, None] - scores @ (gains * (own @ scores)[:, None])) / spare for own in centred.T
    ]
    plain, logged = (each[:, (weights @ each**2).argmin()] for each in errors)
    back = y * np.exp(np.minimum(-logged, 100)) * smearing_of(logged, weights)
    gain = weights @ (gains := plain**2 - (y - back) ** 2)
    clear = gain > 2 * np.linalg.norm(weights * (gains - gain))
    return float(gain / (weights @ plain**2)) if clear else 0.0
