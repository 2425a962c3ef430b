"""The argument `limits`: bounds on β, in the user's units."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from shrinkage.arguments import Ranges
from shrinkage.arrays import Matrix, Vector
from shrinkage.design.problems.base import Problem
from shrinkage.design.scaling import Scaling, place_of
from shrinkage.design.workspace import Workspace
from shrinkage.errors import SettingError
from shrinkage.messages import Argument, Column, Either
from shrinkage.methods.base import Chosen
from shrinkage.penalties.limits import Limits
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.table.cells.schema import Schema
from shrinkage.terms.factors import Spline

_LIMITS = Argument("limits")


def ranges(given: Any) -> dict[Any, tuple[float, float]]:
    if given is not None and not hasattr(given, "items"):
        raise SettingError(
            _LIMITS, ' must be a dict like {"price": (None, 0)}, ', f"not {given!r}."
        )
    return {} if given is None else {name: _range(name, pair) for name, pair in given.items()}


def with_limits(scaling: Scaling, given: Ranges, workspace: Workspace) -> Scaling:
    """A kept term with a bound stays among those that a method sees, but has no penalty."""
    if given is None:
        return scaling
    schema = workspace.source.schema
    lower, upper = bounds = np.outer([-np.inf, np.inf], np.ones(len(schema.terms)))
    for name, pair in ranges(given).items():
        if name in schema.terms and name not in schema.columns:  # one level of a text column
            terms = np.array([schema.terms.index(name)])
        else:
            terms = np.flatnonzero(schema.owners == place_of(name, "limits", schema))
        if np.isfinite(pair).any() and _is_spline(schema, schema.owners[terms[0]]):
            raise SettingError(
                *(_LIMITS, " cannot bound ", Column(str(name)), ": a spline's coefficients are "),
                "not its slopes, so bounding them would not make it monotone. Bound a plain term.",
            )
        bounds[:, terms] = np.c_[list(pair)]
    if not (bounded := np.isfinite(bounds).any(axis=0)).any():
        return scaling
    own = lower, upper, scaling.kept & bounded
    return workspace.known(replace(scaling, kept=scaling.kept & ~bounded, bounds=own))


def limits_on(problem: Problem) -> Limits | None:
    bounds = problem.scaling.bounds
    return bounds and Limits(*bounds).on_theta(problem.units.multiplier)


def within_limits(chosen: Chosen) -> tuple[Matrix, Vector] | None:
    """β and the intercepts, where a coefficient at its bound is that very number."""
    units, bounds = chosen.problem.units, chosen.problem.scaling.bounds
    if bounds is None:
        return None
    support, beta = units.coefficients(chosen.support, chosen.theta[:, None])
    levels = chosen.fits.coefficients.levels_at(chosen.points[None])
    coef = np.zeros((len(units.centre), beta.shape[2]))
    coef[support] = beta[:, 0]
    for bound in (bounds[0][:, None], bounds[1][:, None]):
        coef = np.where(np.isclose(coef, bound, 1e-12, 0), bound, coef)
    return coef, (units.intercepts(support, beta) + levels)[0]


def not_beside(argument: Argument, beside: Argument) -> SettingError:
    return SettingError(
        *(argument, " cannot go with ", beside, ". Give ", Argument("lam")),
        " as numbers, or leave it to be tuned.",
    )


def _is_spline(schema: Schema, column: int) -> bool:
    if not isinstance(schema, FormulaSchema):
        return False
    amounts = schema.formula.amounts(schema.term_of[column])
    return any(isinstance(amount, Spline) for amount in amounts)


def _range(name: object, pair: Any) -> tuple[float, float]:
    column = Column(str(name))
    is_pair = np.shape(pair) == (2,) and all(end is None or isinstance(end, Real) for end in pair)
    if not is_pair:
        example = Either("(None, 0)", ":0")
        raise SettingError(
            _LIMITS, " needs a range like ", example, " for ", column, f", not {pair!r}."
        )
    low, high = (-np.inf if pair[0] is None else pair[0]), (np.inf if pair[1] is None else pair[1])
    if not low <= 0 <= high:
        raise SettingError(
            *(_LIMITS, " must hold 0 in each range, which the penalty shrinks towards. That of "),
            *(column, f" runs from {low:g} to {high:g}."),
        )
    return float(low), float(high)
