"""Each column's part in a row's η."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from shrinkage.arrays import AnyMatrix, Array, Index, Vector
from shrinkage.errors import SettingError
from shrinkage.model.explanation.attribution import column_parts
from shrinkage.model.fitted import Model
from shrinkage.model.prediction import outcomes
from shrinkage.runtime import memory
from shrinkage.table.cells.schema import Schema

OFFSET = "(offset)"


@dataclass(frozen=True, eq=False)
class Explanation:
    """`baseline + parts.sum(axis=1)` is `linear_predictor(X)`.

    Attributes:
        columns: The input columns, each with all the terms that are made from it. Any offset or
            exposure comes last. Under `words()`, each word that has a coefficient is one.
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
    columns = reasons(model)
    if model.training.offsets or given["offset"].any():
        columns, found = [*columns, OFFSET], beside_offset(found, given["offset"])
    baseline = model.intercept + model.coef @ model.training.means
    return Explanation(columns, model.shaped(baseline), model.shaped(found, axis=2))


def require_linear(model: Model) -> None:
    if model.features is not None:
        raise SettingError("A kernel model uses all the columns together, so none has a part.")


def reasons(model: Model) -> list[str]:
    """The input columns; but in place of a text, each of its words that has a coefficient."""
    schema = model.training.schema
    inputs = compress(schema.used_inputs, _are_whole(schema))
    return [*inputs, *(schema.terms[term] for term in _words_used(model))]


def _are_whole(schema: Schema) -> list[bool]:
    if not len(schema.word_terms):
        return [True] * len(schema.used_inputs)
    others = np.setdiff1d(schema.owners, schema.owners[schema.word_terms])
    names = {name for place in others for name in schema.sources[place]}
    return [name in names for name in schema.used_inputs]


def _words_used(model: Model) -> Index:
    terms = model.training.schema.word_terms
    return terms.compress(model.coef[:, terms].any(axis=0))


def parts_of(model: Model, X: AnyMatrix) -> Array:
    """(rows, `reasons`, outputs), for encoded rows."""
    schema, words = model.training.schema, _words_used(model)
    size = X.shape[0] * (len(schema.used_inputs) + 3 * len(words)) * len(model.coef)
    memory.require(size, "The parts of these rows", "Explain fewer at a time.")
    if not len(schema.word_terms):
        return column_parts(model, X)
    coef = model.coef.copy()
    coef[:, words] = 0
    whole = column_parts(replace(model, coef=coef), X).compress(_are_whole(schema), axis=1)
    values = X.sparse()[:, words].toarray() - model.training.means[words]
    return np.hstack([whole, values[:, :, None] * model.coef[:, words].T])


def beside_offset(parts: Array, offset: Vector) -> Array:
    return np.hstack([parts, offset[:, None, None] + np.zeros_like(parts[:, :1])])
