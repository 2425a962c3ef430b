"""A model under the names that a report's reader knows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from shrinkage.errors import ColumnError, SettingError, suggestion
from shrinkage.messages import Argument, Column
from shrinkage.model.fitted import Model
from shrinkage.model.parts.lazy import now
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.table.cells.schema import Schema
from shrinkage.terms.coding import Terms, term_name
from shrinkage.terms.expressions import Call, Expression, Missing, Name, columns_in
from shrinkage.terms.factors import Factor
from shrinkage.terms.formula import parse

Value = TypeVar("Value")


@dataclass(frozen=True)
class Presentation:
    title: str | None = None
    labels: Mapping[str, str] | None = None  # of input columns and targets
    units: str | None = None  # of the target

    def of(self, model: Model) -> Model:
        """For showing only: it could not find its columns in new rows."""
        training = replace(model.training, units=str(self.units or ""))
        if not self.labels:
            return replace(model, training=training)
        old, names = training.schema, {str(key): str(value) for key, value in self.labels.items()}
        _require_sound(names, old.inputs.columns, model.target_names)
        schema = (
            _of_formula(old, names) if isinstance(old, FormulaSchema) else _of_table(old, names)
        )
        targets = tuple(names.get(name, name) for name in model.target_names)
        profile = replace(
            model.profile,
            rugs=_keys(now(model.profile.rugs), names),
            column_spreads=_keys(model.profile.column_spreads, names),
            spreads=_keys(
                model.profile.spreads, dict(zip(old.columns, schema.columns, strict=True))
            ),
        )
        training = replace(training, schema=schema, targets=targets)
        return replace(model, training=training, profile=profile)


def _require_sound(
    names: dict[str, str], columns: tuple[str, ...], targets: tuple[str, ...]
) -> None:
    for name in [name for name in names if name not in columns + targets][:1]:
        advice = f", which the model does not have. {suggestion(name, columns + targets)}"
        raise ColumnError(Argument("labels"), " names ", Column(name), advice)
    if len({names.get(name, name) for name in columns}) < len(columns):
        raise SettingError(Argument("labels"), " would give two columns the same name.")


def _keys(values: Mapping[str, Value], names: Mapping[str, str]) -> dict[str, Value]:
    return {names.get(key, key): value for key, value in values.items()}


def _of_table(schema: Schema, names: Mapping[str, str]) -> Schema:
    if schema.indicators:
        return _of_table(schema.inputs, names).marking([names.get(x, x) for x in schema.indicators])
    return replace(
        schema,
        columns=tuple(names.get(name, name) for name in schema.columns),
        levels=_keys(schema.levels, names),
        every_level_of=schema.every_level_of
        and names.get(schema.every_level_of, schema.every_level_of),
        orders=_keys(schema.orders, names),
        dates=_keys(schema.dates, names),
    )


def _of_formula(schema: FormulaSchema, names: Mapping[str, str]) -> FormulaSchema:
    factors = tuple(_factor(each, names) for each in schema.formula.factors)
    terms = tuple(
        replace(term, name=term_name([factors[place] for place in term.factors]))
        for term in schema.formula.terms
    )
    shown = FormulaSchema.of(Terms(factors, terms), _of_table(schema.raw, names), schema.transform)
    orders = _keys(schema.orders, dict(zip(schema.columns, shown.columns, strict=True)))
    return replace(shown, orders=orders, learnt=schema.learnt)


def _factor(factor: Factor, names: Mapping[str, str]) -> Factor:
    name = names.get(factor.name, factor.name)
    if columns_in(factor.argument) != [factor.name]:
        name = str(parse(factor.name).renamed(lambda own: names.get(own, own)).right)
    argument: Any = _expression(factor.argument, names)
    return replace(factor, name=name, argument=argument)


def _expression(expression: Expression, names: Mapping[str, str]) -> Expression:
    if isinstance(expression, Name | Missing):
        return replace(expression, column=names.get(expression.column, expression.column))
    if isinstance(expression, Call):
        return Call(expression.function, tuple(_expression(x, names) for x in expression.arguments))
    return expression
