"""What one of an additive model's tables does to η."""

from collections.abc import Callable

import numpy as np

from shrinkage.arrays import Array, Matrix, Vector
from shrinkage.errors import ColumnError, suggestion
from shrinkage.files.names import folded
from shrinkage.messages import Column
from shrinkage.model.explanation.effects import POINTS, Effect, average, bulk
from shrinkage.model.explanation.inference import sureness
from shrinkage.model.fitted import Model
from shrinkage.model.parts.lazy import now
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.terms.calendar import DAY
from shrinkage.terms.coding import Term
from shrinkage.terms.expressions import Call, Name, Number, columns_in
from shrinkage.terms.factors import Curve, Factor, Levels
from shrinkage.terms.syntax import quoted


def table_named(model: Model, name: object) -> Term:
    """Of an additive model. A date stands for its trend, and a pair may be a tuple."""
    schema = model.training.schema
    assert isinstance(schema, FormulaSchema)
    terms, factors = schema.formula.terms, schema.formula.factors
    if isinstance(name, int | np.integer) and str(name) not in schema.columns:
        name = schema.raw.columns[name] if 0 <= name < len(schema.raw.columns) else name
    parts = set(map(str, name)) if isinstance(name, tuple | list) else {str(name)}
    tests: tuple[Callable[[Term, tuple[str, ...]], bool], ...] = (
        lambda term, _: {factors[place].name for place in term.factors} == parts,
        lambda term, _: folded(term.name) == folded(schema.spelled(str(name))),
        lambda _, sources: set(sources) == parts,
    )
    for test in tests:
        for term in (x for x, own in zip(terms, schema.sources, strict=True) if test(x, own)):
            return term
    advice = suggestion(":".join(sorted(parts)), schema.columns)
    raise ColumnError("The model has no table ", Column(":".join(sorted(parts))), f". {advice}")


def values_along(model: Model, factor: Factor) -> tuple[Vector, Matrix]:
    """Points over the bulk of a number's rows; and the slots' weights there, then in a gap."""
    x = factor.argument
    x = x.arguments[0] if isinstance(x, Call) and x.function == "bands" else x
    marks = factor.knots if isinstance(factor, Curve) else _cuts(factor)
    rug = now(model.profile.rugs).get(columns_in(x)[0], np.zeros(1))
    is_date = isinstance(x, Call) and x.function == "days"
    if is_date or isinstance(x, Name):
        low, high = rug[[0, -1]] / DAY if is_date else bulk(rug)
    else:
        low, high = np.array([marks.min(), marks.max()]) + np.ptp(marks) * np.array([-0.05, 0.05])
    inside = marks[(marks > low) & (marks <= high)]
    grid = np.unique(np.r_[np.linspace(low, high, POINTS), inside, np.nextafter(inside, -np.inf)])
    if isinstance(factor, Curve):
        weights = np.zeros((len(grid) + 1, len(marks) + 1))
        np.put_along_axis(weights, *factor.nearest(np.append(grid, np.nan)), 1)
    else:
        assert isinstance(factor, Levels)
        slots = np.append(np.searchsorted(marks, grid, side="right"), len(marks) + 1)
        weights = np.equal.outer(slots, np.arange(len(factor.levels))) * 1.0
    return grid * (DAY if is_date else 1), weights


def _cuts(factor: Factor) -> Vector:
    assert isinstance(factor.argument, Call)
    return np.array([x.value for x in factor.argument.arguments[1:] if isinstance(x, Number)])


def effect_of_table(model: Model, term: Term) -> Effect:
    """Pairs are centred, so a column's own table is its effect."""
    schema, sure = model.training.schema, sureness(model)
    assert isinstance(schema, FormulaSchema)
    assert sure is not None
    own, factor = schema.terms_of(term), schema.formula.factors[term.factors[0]]
    means, coef, sds = model.training.means[own], model.coef[:, own].T, sure.stderr[:, own].T
    eta, x = average(model) - means @ coef + coef, factor.argument
    if isinstance(factor, Levels) and not (
        isinstance(x, Call) and x.function == "bands" and len(x.arguments) > 1
    ):
        return Effect(
            term.name,
            {"": eta},
            levels=dict(zip(factor.levels, means.tolist(), strict=True)),
            sds=sds,
        )
    grid, weights = values_along(model, factor)
    gaps = {"": weights[-1:] @ eta} if weights[-1] @ means > 0 else {}
    (column, *_), name = columns_in(x), term.name
    name = column if name == f"days({quoted(column)})" else name
    return Effect(name, {"": weights[:-1] @ eta}, grid, gaps=gaps, sds=weights[:-1] @ sds)


def pair_table(model: Model, term: Term) -> tuple[list[Factor], Array]:
    """Its factors, and its values as (outputs, the first's slots, the second's)."""
    schema = model.training.schema
    assert isinstance(schema, FormulaSchema)
    factors: list[Factor] = [*schema.formula.levels(term), *schema.formula.amounts(term)]
    sizes = [len(x.levels) if isinstance(x, Levels) else len(x.labels()) for x in factors]
    return factors, model.coef[:, schema.terms_of(term)].reshape(-1, *sizes)
