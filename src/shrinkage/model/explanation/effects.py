"""What one column does to a linear model's η, while the rest of the model stays at its average."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from shrinkage.arrays import Array, Matrix, Vector
from shrinkage.errors import ColumnError, SettingError, suggestion
from shrinkage.files.names import folded
from shrinkage.messages import Column
from shrinkage.model.fitted import Model
from shrinkage.model.parts.lazy import now
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.table.cells.raw_cells import RawCells
from shrinkage.table.cells.schema import MISSING_LEVEL, Schema
from shrinkage.table.encoding.encode import Repairs
from shrinkage.table.encoding.expanding import expanded
from shrinkage.terms.calendar import DAY, HOUR
from shrinkage.terms.expressions import Call, columns_in, evaluate
from shrinkage.terms.factors import Words

POINTS, MOST_DAYS = 200, 4000
MOST_LINES = 6


@dataclass(frozen=True, eq=False)
class Effect:
    """Along `grid`, or for each of `levels`. It has a line for each level that it depends on."""

    column: str
    lines: dict[str, Matrix]  # each (points, outputs), under its level of `by`
    grid: Vector = field(default_factory=lambda: np.empty(0))  # dates are microseconds since 1970
    levels: dict[str, float] = field(default_factory=dict)  # each one's share of the rows
    by: str | None = None
    gaps: dict[str, Matrix] = field(default_factory=dict)  # as `lines`, where the cell is empty
    sds: Matrix | None = None  # of the one line, where there is a posterior


def effect_of(model: Model, name: str | int) -> Effect:
    """Of one of the user's columns, or of a formula's term that has only levels."""
    schema = model.training.schema
    column = _found(schema, name)
    if column in worded(schema):
        raise SettingError(Column(column), " is free text. The plot 'coef' shows its words.")
    if isinstance(schema, FormulaSchema) and column in schema.raw.columns:
        return _under_formula(model, schema, column)
    place = schema.columns.index(column)
    terms = slice(*schema.starts[place : place + 2])
    means, coef = model.training.means[terms], model.coef[:, terms].T
    others = average(model) - means @ coef
    if column in schema.levels:
        levels = schema.levels[column]
        bare = len(levels) - len(means)  # those with no indicator
        shares = np.r_[np.full(bare, (1 - means.sum()) / max(bare, 1)), means]
        line = others + np.pad(coef, ((bare, 0), (0, 0)))
        return Effect(column, {"": line}, levels=dict(zip(levels, shares.tolist(), strict=True)))
    reach = means + np.array([-2, 2]) * model.training.sds[terms]
    rug = now(model.profile.rugs).get(column, reach)
    low, high = bulk(rug) if rug[0] < rug[-1] else reach
    grid, gaps = np.linspace(low, high, POINTS), {}
    if column in schema.indicators:
        mark = schema.indicators.index(column) - len(schema.indicators)
        others = others - model.training.means[mark] * model.coef[:, mark]
        gaps = {"": (others + means @ coef + model.coef[:, mark])[None]}
    return Effect(column, {"": others + grid[:, None] * coef}, grid, gaps=gaps)


def worded(schema: Schema) -> set[str]:
    """The columns of free text."""
    factors = schema.formula.factors if isinstance(schema, FormulaSchema) else ()
    return {each.argument.column for each in factors if isinstance(each, Words)}


def bulk(rug: Vector) -> tuple[float, float]:
    """Where the rows are. An end goes to the 1st or the 99th centile if it lies far beyond it."""
    low, high = np.quantile(rug, [0.01, 0.99]) if len(rug) > 100 else rug[[0, -1]]
    far = (high - low) / 4 or np.inf
    return low if low - rug[0] > far else rug[0], high if rug[-1] - high > far else rug[-1]


def subjects(schema: Schema, column: int) -> list[str]:
    """What to draw in order to show one of the schema's columns."""
    if not isinstance(schema, FormulaSchema):
        return list(schema.sources[column])
    term = schema.term_of[column]
    factors = [schema.formula.factors[place] for place in term.factors]
    if len(factors) == 1 and term.name in schema.levels:
        return (
            [term.name] if isinstance(factors[0].argument, Call) else list(schema.sources[column])
        )
    return sorted(schema.sources[column], key=schema.raw.levels.__contains__)


def views(schema: Schema, name: str, used: set[int]) -> list[str]:
    """What to draw of an input: itself, or for a date each of its rhythms among the `used`."""
    if name not in schema.inputs.dates:
        return [name] * (name not in worded(schema))
    own = (place for place, names in enumerate(schema.sources) if name in names and place in used)
    shown = (each for place in own for each in subjects(schema, place))
    return list(dict.fromkeys(x for x in shown if x == name or x not in schema.inputs.columns))


def _found(schema: Schema, name: str | int) -> str:
    known = list(dict.fromkeys([*schema.inputs.columns, *schema.levels]))
    if isinstance(schema, FormulaSchema):
        known = [
            x for x in known if x in schema.levels or x in schema.raw.levels or x in schema.amounts
        ]
    if isinstance(name, int | np.integer) and str(name) not in known:
        name = schema.inputs.columns[name] if 0 <= name < len(schema.inputs.columns) else name
    spelled = schema.spelled(str(name))
    if spelled in known:
        return spelled
    if spelled in schema.columns:
        return subjects(schema, schema.columns.index(spelled))[0]
    if len(alike := [each for each in known if folded(each) == folded(spelled)]) == 1:
        return alike[0]
    raise ColumnError(
        "The model has no column ", Column(spelled), f". {suggestion(spelled, known)}"
    )


def average(model: Model) -> Vector:
    """The mean η of the training rows."""
    return np.asarray(model.intercept + model.coef @ model.training.means)


def _under_formula(model: Model, schema: FormulaSchema, column: str) -> Effect:
    """Columns that share a term with this one are at their medians, or their commonest levels."""
    own = schema.sources
    partners = (name for each in own if column in each for name in each if name != column)
    by = next((name for name in partners if schema.shares(name)), None)
    moved = np.array([column in each or by in each for each in own])[schema.owners]
    coef = (model.coef * moved).T
    others = average(model) - model.training.means @ coef
    levels = schema.shares(column)
    if column in schema.raw.levels and not levels:  # only its gaps are used
        levels = {"present": np.nan, MISSING_LEVEL: np.nan}
    grid = np.empty(0) if levels else _grid(model, schema, column)

    def line(level: str | None, at: Vector = grid) -> Matrix:
        given = {column: np.array(list(levels), object) if levels else at}
        if by is not None:
            given[by] = np.full(len(given[column]), level, object)
        cells = _typical(model, schema, given)
        found: Matrix = (
            others + expanded(cells, schema, model.training.means, Repairs(), False) @ coef
        )
        for each in schema.formula.factors if at is grid and not levels else ():
            if column in columns_in(each.argument):  # a domain may end within the column's range
                found[np.isnan(evaluate(each.argument, cells, judged=False))] = np.nan
        return found

    shares = {"": 1.0} if by is None else schema.shares(by)
    commonest = sorted(shares, key=shares.__getitem__, reverse=True)[:MOST_LINES]
    lines = {x: line(x) for x in shares if x in commonest}
    gappy = column in schema.indicators and not levels and column not in schema.raw.dates
    gaps = {x: line(x, np.full(1, np.nan)) for x in lines if gappy}
    return Effect(column, lines, grid, levels, by, gaps)


def _grid(model: Model, schema: FormulaSchema, column: str) -> Vector:
    """Dates go a day at a time, so that no weekday is stepped over."""
    rug = now(model.profile.rugs).get(column, np.zeros(1))
    if column not in schema.raw.dates:
        return np.linspace(*bulk(rug), POINTS)
    low, high = rug[[0, -1]]
    days = (high - low) / DAY
    step = HOUR if days < 14 else DAY if days < MOST_DAYS else 7 * DAY * (days // MOST_DAYS)
    return np.arange(low, high + 1, step)


def _typical(model: Model, schema: FormulaSchema, given: dict[str, Array]) -> RawCells:
    rows, cells = len(next(iter(given.values()))), {}
    for name in (*schema.raw.levels, *schema.amounts):
        values = given.get(name)
        if values is None and (shares := schema.shares(name)):
            values = np.full(rows, max(shares, key=shares.__getitem__), object)
        elif values is None:
            rug = now(model.profile.rugs).get(name, np.zeros(1))
            values = np.full(rows, rug[len(rug) // 2])
        if values.dtype == object:
            cells[name] = pa.array(values, pa.string(), mask=values == MISSING_LEVEL)
        else:
            cells[name] = pa.array(values.astype("M8[us]") if name in schema.raw.dates else values)
    return RawCells(pa.table(cells), schema.raw)
