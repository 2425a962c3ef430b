"""A model of levels, bands and steps as a rating table, or as a scorecard."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from shrinkage.arrays import Index, Vector, ratio
from shrinkage.errors import ColumnError, SettingError, suggestion
from shrinkage.losses.links import Logit
from shrinkage.messages import Argument, Column, Either, Part
from shrinkage.model.fitted import Model
from shrinkage.table.cells.formula_schema import FormulaSchema

BASE = "(base)"
Base = str | Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Rated:
    """One of the schema's columns, level by level."""

    name: str
    levels: tuple[str, ...]  # the last few have the `terms`, and any others none
    terms: Index
    effects: Vector
    weights: Vector
    order: Index  # to show them in

    def base(self, wanted: Base) -> int:
        level = wanted.get(self.name) if isinstance(wanted, Mapping) else None
        if level is None:
            return int(self.order[0] if wanted == "first" else self.weights.argmax())
        if str(level) not in self.levels:
            advice = f" has no level {level!r}. {suggestion(str(level), self.levels)}"
            raise SettingError("In ", Argument("base"), ", ", Column(self.name), advice)
        return self.levels.index(str(level))


def has_relativities(model: Model) -> bool:
    """Whether a prediction is a product."""
    return model.loss.logarithmic or model.transform == "log"


def rated(model: Model, place: int) -> Rated | None:
    """None of a column that has a slope or a curve."""
    training, schema = model.training, model.training.schema
    name, terms = schema.columns[place], np.arange(*schema.starts[place : place + 2])
    means = training.means[terms]
    is_indicator = (
        len(terms) == 1 and np.isclose(training.sds[terms] ** 2, means * (1 - means), 1e-9, 0)[0]
    )
    if name not in schema.levels and (model.is_learnt or not is_indicator):
        return None
    levels = schema.levels.get(name, ("0", "1"))
    bare, totals = len(levels) - len(terms), training.exposures
    own, total = (
        (means * training.weight, training.weight)
        if totals is None
        else (totals[terms], totals[-1])
    )
    shares = np.ones(bare)
    if isinstance(schema, FormulaSchema) and bare > 1:
        shares = schema.term_of[place].shares[:bare]
    weights = np.r_[ratio(shares, shares.sum()) * max(total - own.sum(), 0), own]
    ranks = {level: rank for rank, level in enumerate(schema.orders.get(name, ()))}
    order = np.argsort([ranks.get(level, len(ranks)) for level in levels], kind="stable")
    return Rated(name, levels, terms, np.pad(model.coef[0, terms], (bare, 0)), weights, order)


def columns_of(model: Model) -> list[Rated]:
    if model.features is not None or len(model.coef) > 1:
        raise SettingError("Such a table is for a linear model of one target, or of two classes.")
    if model.own_units and model.own_units.by_spread:
        raise SettingError(
            "This model's way back from the log differs from row to row, so no table gives its "
            "predictions. Fit the target itself, with ",
            *(Argument("family", "gamma"), "."),
        )
    schema, used = model.training.schema, set(model.selected.tolist())
    found = [rated(model, place) for place in range(len(schema.columns))]
    for place in (place for place in sorted(used) if found[place] is None):
        remedy: tuple[Part, ...] = (
            ("Fit with ", Argument("shape", "steps"), ".")
            if model.is_learnt
            else (
                "Cut it with bands() in ",
                Argument("formula"),
                ", or use ",
                Either("Additive", "the method additive"),
                ".",
            )
        )
        raise SettingError(
            "Such a table needs levels, bands or steps, and ",
            *(Column(schema.columns[place]), " has a slope or a curve. ", *remedy),
        )
    return [each for each in found if each and len(each.levels) > 1]


def is_tabular(model: Model) -> bool:
    try:
        return bool(columns_of(model))
    except SettingError:
        return False


def _level(model: Model) -> float:
    """η where every term is 0, with the columns that have only one level."""
    schema = model.training.schema
    lone = [own.start for name, own in schema.text_terms.items() if len(schema.levels[name]) == 1]
    return float(model.intercept[0] + model.coef[0, lone].sum())


def rating_table(model: Model, base: Base) -> list[dict[str, Any]]:
    columns = columns_of(model)
    if not isinstance(base, Mapping) and base not in ("largest", "first"):
        raise SettingError(
            Argument("base"), f" must be 'largest', 'first' or a level for each name, not {base!r}."
        )
    names = [each.name for each in columns]
    for name in (x for x in (base if isinstance(base, Mapping) else ()) if x not in names):
        raise ColumnError(Argument("base"), " names ", Column(name), f". {suggestion(name, names)}")
    bases, totals = [each.effects[each.base(base)] for each in columns], model.training.exposures
    smearing = (
        np.log(model.own_units.smearing[0]) if model.transform == "log" and model.own_units else 0
    )
    whole = model.training.weight if totals is None else totals[-1]
    rows = [(BASE, "", whole, _level(model) + sum(bases) + smearing)]
    for each, own in zip(columns, bases, strict=True):
        rows += [
            (each.name, each.levels[x], each.weights[x], each.effects[x] - own) for x in each.order
        ]
    return [
        {"column": column, "level": level, "weight": float(weight), "effect": float(effect)}
        | ({"relativity": float(np.exp(effect))} if has_relativities(model) else {})
        for column, level, weight, effect in rows
    ]


def has_points(model: Model) -> bool:
    return isinstance(model.loss.link, Logit) and model.loss.classes == "two"


def scorecard(model: Model, points: float, odds: float, double: float) -> list[dict[str, Any]]:
    """The intercept's points are shared among the columns, so that each's worst level has alike."""
    if not has_points(model):
        raise SettingError(
            "A scorecard is for two classes, by ", Argument("family", "binomial"), "."
        )
    for name, value in {"points": points, "odds": odds, "double": double}.items():
        least = -np.inf if name == "points" else 0
        if not (isinstance(value, Real) and least < float(value) < np.inf):
            raise SettingError(
                Argument(name), f" must be a number{' above 0' * (not least)}, not {value!r}."
            )
    columns, unit = columns_of(model), double / np.log(2)
    worst = [each.effects.max() for each in columns]
    least = round(points - unit * (np.log(odds) + _level(model) + sum(worst)))
    if not columns:
        return [{"column": BASE, "level": "", "points": least}]
    shares = [(least + place) // len(columns) for place in range(len(columns))]
    return [
        {
            "column": each.name,
            "level": each.levels[x],
            "points": share + round(unit * (top - each.effects[x])),
        }
        for each, top, share in zip(columns, worst, shares, strict=True)
        for x in each.order
    ]
