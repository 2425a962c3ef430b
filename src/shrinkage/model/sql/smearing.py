"""What a row's own spread adds to the mean of a log target, as `OwnUnits.excess` finds it."""

import numpy as np

from shrinkage.arrays import Vector
from shrinkage.model.parts.own_units import Smearing
from shrinkage.model.parts.spread import PREDICTION
from shrinkage.model.sql.arithmetic import Arithmetic
from shrinkage.model.sql.syntax import first_of
from shrinkage.model.sql.terms import Parts


def excess(sql: Arithmetic, parts: Parts, smearing: Smearing, fit: str) -> str:
    """`fit` is η without its offset."""
    lines = [
        _broken_line(
            sql, fit if x.source == PREDICTION else parts.term(x.source), x.knots, x.values
        )
        for x in smearing.spread.bends
    ]
    log_spread = sql.once(sql.total([sql.number(smearing.spread.level), *lines]))
    return _broken_line(sql, log_spread, smearing.knots, smearing.values)


def _broken_line(sql: Arithmetic, x: str, knots: Vector, values: Vector) -> str:
    """As `numpy.interp`: level beyond its ends."""
    rules = [(f"{x} < {sql.number(knots[0])}", sql.number(values[0]))]
    for at in np.flatnonzero(np.diff(knots)).tolist():
        slope = (values[at + 1] - values[at]) / (knots[at + 1] - knots[at])
        rise = sql.scaled(slope, f"({x} - {sql.number(knots[at])})")
        rules.append((f"{x} < {sql.number(knots[at + 1])}", f"{sql.number(values[at])} + {rise}"))
    return first_of([*rules, (f"{x} IS NOT NULL", sql.number(values[-1]))])
