"""Each column's part in a row's η."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from shrinkage.arrays import AnyMatrix, Array, Vector
from shrinkage.errors import SettingError
from shrinkage.model.explanation.attribution import column_parts
from shrinkage.model.fitted import Model
from shrinkage.model.prediction import outcomes
from shrinkage.runtime import memory

OFFSET = "(offset)"


@dataclass(frozen=True, eq=False)
class Explanation:
    """`baseline + parts.sum(axis=1)` is `linear_predictor(X)`.

    Attributes:
        columns: The input columns, each with all the terms that are made from it. Any offset or
            exposure comes last.
        baseline: η of the average training row: a number, or one for each response or class.
        parts: (rows, columns): how far each column moves η from the baseline. Several responses
            or classes add a last axis.
    """

    columns: list[str]
    baseline: Any
    parts: Array


def explanation(model: Model, X: Any, **offsets: Any) -> Explanation:
    require_linear(model)
    found, given = outcomes.with_offset(model, X, partial(parts_of, model), **offsets)
    columns = list(model.training.schema.used_inputs)
    if model.training.offsets or given["offset"].any():
        columns, found = [*columns, OFFSET], beside_offset(found, given["offset"])
    baseline = model.intercept + model.coef @ model.training.means
    return Explanation(columns, model.shaped(baseline), model.shaped(found, axis=2))


def require_linear(model: Model) -> None:
    if model.features is not None:
        raise SettingError("A kernel model uses all the columns together, so none has a part.")


def parts_of(model: Model, X: AnyMatrix) -> Array:
    """(rows, columns, outputs), for encoded rows."""
    size = X.shape[0] * len(model.training.schema.used_inputs) * len(model.coef)
    memory.require(size, "The parts of these rows", "Explain fewer at a time.")
    return column_parts(model, X)


def beside_offset(parts: Array, offset: Vector) -> Array:
    return np.hstack([parts, offset[:, None, None] + np.zeros_like(parts[:, :1])])
