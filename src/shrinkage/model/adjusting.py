"""A model with some of its relativities or coefficients set by its user."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real

import numpy as np

from shrinkage.errors import ColumnError, SettingError, suggestion
from shrinkage.messages import Column
from shrinkage.model import rating
from shrinkage.model.explanation.inference import sureness
from shrinkage.model.fitted import Model
from shrinkage.model.parts.results import Result


def adjusted(model: Model, changes: Mapping[str, float]) -> Model:
    """A level's relativity is to its column's largest level, as the rating table shows it."""
    if model.features is not None or len(model.coef) > 1:
        raise SettingError("Only a linear model of one target, or of two classes, can be adjusted.")
    if not isinstance(changes, Mapping):
        raise SettingError(f"The changes must be like {{'zone[B]': 1.3}}, not {changes!r}.")
    schema, relative = model.training.schema, rating.has_relativities(model)
    columns = filter(None, (rating.rated(model, place) for place in range(len(schema.columns))))
    levels = {f"{x.name}[{level}]": (x, at) for x in columns for at, level in enumerate(x.levels)}
    for column in {own for own, _ in levels.values() if own.name in schema.levels}:
        first = len(column.levels) - len(column.terms)
        levels |= {schema.terms[x]: (column, at) for at, x in enumerate(column.terms, first)}
    coef, intercept, listed = model.coef.copy(), model.intercept.copy(), dict(model.adjustments)
    for name, value in changes.items():
        if not (isinstance(value, Real) and (0 if relative else -np.inf) < float(value) < np.inf):
            what = "relativity above 0" if relative else "finite coefficient"
            raise SettingError(Column(str(name)), f" needs a {what}, not {value!r}.")
        if name in levels:
            column, place = levels[name]
            before = column.effects[place] - relative * column.effects[column.base("largest")]
            place -= len(column.levels) - len(column.terms)
            term = column.terms[place] if place >= 0 else None
        elif name in schema.terms:
            before = model.coef[0, term := schema.terms.index(name)]
        else:
            advice = suggestion(str(name), [*dict.fromkeys([*levels, *schema.terms])])
            raise ColumnError("The model has no term or level ", Column(str(name)), f". {advice}")
        change = (np.log(value) if relative else value) - before
        if term is not None and term in model.terms:
            coef[0, term] += change
        elif (
            name in levels
            and len(others := np.intersect1d(column.terms, model.terms)) == len(column.levels) - 1
        ):
            intercept += change  # it is the level from which the others are measured
            coef[0, others] -= change
        else:
            raise SettingError(
                Column(name), " has no coefficient of its own: other terms imply it."
            )
        shown = float(np.exp(before) if relative else before)
        listed[name] = listed.get(name, (shown,))[0], float(value)
    # Standard errors were of the fit.
    result = model.result if model.is_learnt or not sureness(model) else Result()
    return replace(model, coef=coef, intercept=intercept, adjustments=listed, result=result)
