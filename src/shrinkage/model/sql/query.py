"""From η to the columns that `predict` would write."""

from collections.abc import Iterator, Sequence

import numpy as np

from shrinkage.errors import SettingError
from shrinkage.messages import Argument
from shrinkage.model.fitted import Model
from shrinkage.model.parts.own_units import OwnUnits
from shrinkage.model.sql.arithmetic import Arithmetic
from shrinkage.model.sql.dialects import dialect_named
from shrinkage.model.sql.names import distinct, require_distinct
from shrinkage.model.sql.smearing import excess
from shrinkage.model.sql.steps import Steps
from shrinkage.model.sql.syntax import case, identifier, when
from shrinkage.model.sql.terms import Parts
from shrinkage.terms.expressions import Name


def to_sql(model: Model, table: str | Sequence[str], dialect: str) -> str:
    if model.features is not None:
        raise SettingError("A kernel model needs its training rows, so it cannot be put in SQL.")
    if len(model.training.schema.word_terms):
        raise SettingError(
            "A model with words() cannot be put in SQL, which cannot split text alike."
        )
    if model.training.spectrum:
        raise SettingError("A model with ", Argument("preprocess"), " cannot be put in SQL.")
    training, steps = model.training, Steps()
    sql = Arithmetic(dialect_named(dialect), steps)
    parts = Parts(sql, training.schema, training.means, model.arguments["missing"] != "error")
    results = _results(model, sql, parts)
    require_distinct(parts.arguments.used, training.schema.inputs.columns, sql.dialect)
    sql.dialect.require_width(len(parts.arguments.used) + sum(map(len, results.values())))
    named = {
        name: value
        for stem, values in results.items()
        for name, value in zip(_names(model, stem, len(values), sql), values, strict=True)
    }
    source = ".".join(map(identifier, [table] if isinstance(table, str) else table))
    return sql.dialect.select(steps, named, source)


def _names(model: Model, stem: str, count: int, sql: Arithmetic) -> list[str]:
    outputs = classes.labels if (classes := model.training.classes) else model.output_names
    names = [stem] if count == 1 else [f"{stem}_{name}" for name in outputs]
    return distinct(names, sql.dialect)


def _offsets(model: Model, sql: Arithmetic, parts: Parts) -> Iterator[str]:
    for role, column in model.training.offsets.items():
        if column is None:
            raise SettingError(
                "The model's ", Argument(role), " was an array. For SQL, fit it as a named column."
            )
        value = sql.once(parts.arguments.reading(Name(column)).value)
        yield sql.once(sql.log(value)) if role == "exposure" else value


def _results(model: Model, sql: Arithmetic, parts: Parts) -> dict[str, list[str]]:
    """The columns under each stem of a name: one, or one for each target or class."""
    offsets = list(_offsets(model, sql, parts))
    fits = [
        sql.once(sql.total([sql.number(intercept), *parts.of(coef)], "\n      "))
        for intercept, coef in zip(model.intercept, model.coef, strict=True)
    ]
    etas = [sql.once(sql.total([fit, *offsets])) for fit in fits]
    if units := model.own_units:
        means = [_unlogged(sql, parts, units, at, fits[at], eta) for at, eta in enumerate(etas)]
    elif (means := model.loss.link.inverse_in_sql(etas, sql)) == etas:
        return {"prediction": etas}
    means = list(map(sql.once, means))
    if model.loss.several:
        label = _label(model, sql, _likeliest(sql, etas if etas[1:] else means, means[0]))
        return {"linear_predictor": etas, "prediction": [label], "probability": means}
    return {"linear_predictor": etas, "prediction": means}


def _unlogged(
    sql: Arithmetic, parts: Parts, units: OwnUnits, response: int, fit: str, eta: str
) -> str:
    logs = [eta, sql.number(np.log(units.smearing[response]))]
    if units.by_spread and (smearing := units.by_spread[response]):
        logs.append(excess(sql, parts, smearing, fit))
    mean = sql.exp(sql.once(sql.total(logs)))
    return f"{mean} - 1" if units.transform == "log1p" else mean


def _likeliest(sql: Arithmetic, etas: list[str], chance: str) -> str:
    """The place of the first class that is likeliest. GREATEST would pass over a NULL."""
    places = {eta: str(etas.index(eta)) for eta in etas}
    return sql.once(when(f"{chance} IS NOT NULL", case(sql.greatest(etas), places)))


def _label(model: Model, sql: Arithmetic, place: str) -> str:
    assert model.training.classes is not None
    labels = (
        sql.dialect.string(label) if isinstance(label, str) else str(1 * label)
        for label in model.training.classes.labels
    )
    return case(place, {str(at): label for at, label in enumerate(labels)})
