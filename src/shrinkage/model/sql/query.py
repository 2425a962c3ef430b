"""From η to the columns that `predict` would write."""

from collections.abc import Iterator, Sequence

import numpy as np

from shrinkage.errors import SettingError
from shrinkage.messages import Argument
from shrinkage.model.fitted import Model
from shrinkage.model.sql.cells import ROW, Cells
from shrinkage.model.sql.dialects import Dialect, dialect_named, identifier, number, total
from shrinkage.model.sql.terms import parts

FAINTEST = -700  # PostgreSQL refuses an exponential that rounds to 0


def to_sql(model: Model, table: str | Sequence[str], dialect: str) -> str:
    if model.features is not None:
        raise SettingError("A kernel model needs its training rows, so it cannot be put in SQL.")
    cells = Cells(dialect_named(dialect), model.training.schema.inputs)
    source = ".".join(map(identifier, [table] if isinstance(table, str) else table))
    etas, names = list(_linear_predictors(model, cells)), model.output_names
    ends = [""] if len(etas) == 1 else [f"_{name}" for name in names]
    if not (model.loss.classes or model.loss.logarithmic or model.own_units):
        return _select(dict(zip((f"prediction{end}" for end in ends), etas, strict=True)), source)
    inner = dict(zip((f"linear_predictor{end}" for end in ends), etas, strict=True))
    etas = [f"{ROW}.{identifier(name)}" for name in inner]
    if model.loss.coupled:
        outer = _of_classes(model, etas, cells.dialect)
    else:
        outer = {f"prediction{end}": _mean(model, etas[at], at) for at, end in enumerate(ends)}
    return _select(outer, f"({_select(inner, source)})")


def _select(columns: dict[str, str], source: str) -> str:
    listed = "".join(f",\n  {value} AS {identifier(name)}" for name, value in columns.items())
    return f"SELECT {ROW}.*{listed}\nFROM {source} AS {ROW}"


def _linear_predictors(model: Model, cells: Cells) -> Iterator[str]:
    training, offsets = model.training, []
    for role, column in training.offsets.items():
        if column is None:
            raise SettingError(
                "The model's ", Argument(role), " was an array. For SQL, fit it as a named column."
            )
        offsets.append(
            f"LN({cells.number(column)})" if role == "exposure" else cells.number(column)
        )
    fill = model.arguments["missing"] != "error"
    for intercept, coef in zip(model.intercept, model.coef, strict=True):
        own = parts(training.schema, cells, coef, training.means, fill)
        yield total([number(intercept), *own, *offsets], "\n    ")


def _exp(value: str) -> str:
    return f"CASE WHEN {value} < {FAINTEST} THEN 0e0 ELSE EXP({value}) END"


def _mean(model: Model, eta: str, response: int) -> str:
    if model.loss.classes:
        return _chance([f"(- {eta})"])
    if (units := model.own_units) is None:
        return _exp(eta)
    mean = _exp(f"({eta} + {number(np.log(units.smearing[response]))})")
    return f"{mean} - 1" if units.transform == "log1p" else mean


def _chance(leads: Sequence[str]) -> str:
    """Of a class, given how far each other class's η is ahead of its own."""
    hopeless = " OR ".join(f"{lead} > {-FAINTEST}" for lead in leads)
    return f"CASE WHEN {hopeless} THEN 0e0 ELSE 1 / {total(['1e0', *map(_exp, leads)])} END"


def _of_classes(model: Model, etas: list[str], dialect: Dialect) -> dict[str, str]:
    assert model.training.classes is not None
    labels, whens, chances = model.training.classes.labels, [], {}
    for label, eta in zip(labels, etas, strict=True):
        others = [other for other in etas if other != eta]
        value = dialect.string(label) if isinstance(label, str) else str(1 * label)
        whens.append(f"WHEN {' AND '.join(f'{eta} >= {other}' for other in others)} THEN {value}")
        chances[f"probability_{label}"] = _chance([f"({other} - {eta})" for other in others])
    return {"prediction": f"CASE {' '.join(whens)} END", **chances}
