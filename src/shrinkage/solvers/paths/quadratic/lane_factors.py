"""Newton's step for an elastic net, by a Cholesky factor in each of eight lanes.

Coordinate descent finds the active set quickly, and then crawls if its columns are correlated.
This step is exact on that set, as far as the first coefficient that would change its sign.
"""

from typing import NamedTuple, Self

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector
from shrinkage.design.sweeps.columns import Columns, Coupling, couple, move, product
from shrinkage.design.sweeps.curvature import SUMMED
from shrinkage.runtime.jit import helper, inlined
from shrinkage.runtime.simd import (
    LANES,
    Lanes,
    any_above,
    double,
    entry,
    get,
    if_above,
    put,
    root,
    single,
    size,
    smaller,
)
from shrinkage.solvers.paths.quadratic.state import (
    GRADIENT,
    L1,
    METRIC,
    NEWER,
    RIDGE,
    TERM_ROWS,
    B,
    State,
)

MOST_ACTIVE = 250  # coefficients: with more, the factors leave the cache and LAPACK is quicker
MOST_DROPS = 4  # in a row, before the descent has another turn
NOISE = 1e-6  # of the curvature: a slope that may be rounding
COORDINATE = 100  # operations: a coordinate's own part in a cycle


class Factors(NamedTuple):
    """The triangles are packed by rows."""

    chosen: Index  # the coordinates that are active in any lane
    hessian: Matrix
    factor: Matrix  # with the inverse of each pivot on its diagonal, or 0 off the lane's active set
    step: Matrix

    @classmethod
    def of(cls, centre: Vector) -> Self:
        """What is not 0 at a lane's centre stays active, so with many such no room is needed."""
        room = min(len(centre), MOST_ACTIVE) * (np.count_nonzero(centre) <= MOST_ACTIVE)
        triangle = room * (room + 1) // 2, LANES
        matrices = np.empty(triangle, np.float32), np.empty(triangle), np.empty((room, LANES))
        return cls(np.full(room, -1), *matrices)


@inlined
def cycles_worth(columns: Columns, factors: Factors, active: int) -> float:
    """The cycles that cost as much as the step."""
    if active > len(factors.chosen):
        return np.inf
    entries = columns.starts[-1] / (len(columns.starts) - 1)
    forming = columns.length * columns.outputs + active * (entries / 2 if columns.by_rows else 1)
    return float((forming + active * active / 3) / (2 * entries + COORDINATE))


@helper
def newton_step(
    columns: Columns,
    coupling: Coupling | None,
    state: State,
    factors: Factors,
    lam: Lanes,
    ridge_lam: Lanes,
) -> None:
    """It overwrites `state.fallen_before`, so the descent must drop its momentum."""
    terms, fallen, (chosen, _, _, step) = state.terms, state.fallen, factors
    count, known = 0, len(chosen)
    for j in range(len(state.members)):
        if entry(state.active, j):
            known = known if entry(chosen, count) == j else min(known, count)
            chosen[count], count = j, count + 1
    if count < len(chosen):
        chosen[count] = -1
    for row in range(known, count):
        _form_row(columns, coupling, state.fallen_before, factors, row)
    for _ in range(MOST_DROPS):
        _solve(columns, state, factors, count, lam, ridge_lam)
        share = double(1.0)
        for row in range(count):
            share = smaller(share, _to_corner(terms, entry(chosen, row), get(step, row)))
        if coupling is not None:
            for i in range(len(fallen)):
                put(coupling.start, i, get(fallen, i))
        for row in range(count):
            j = entry(chosen, row)
            now, way = get(terms, j * TERM_ROWS + B), get(step, row)
            to = if_above(_to_corner(terms, j, way), share, now + share * way, 0.0)
            move(columns, j, single(to - now), fallen)
            put(terms, j * TERM_ROWS + B, to)
        if coupling is not None:
            couple(columns, coupling, fallen)
        if not any_above(1.0, share):
            break


@inlined
def _to_corner(terms: Matrix, j: int, way: Lanes) -> Lanes:
    """The share of a step at which a penalised coefficient reaches 0, or else 2."""
    now = get(terms, j * TERM_ROWS + B)
    inward = if_above(get(terms, j * TERM_ROWS + L1), 0.0, now * way, 0.0)
    return if_above(0.0, inward, size(now / way), 2.0)


@inlined
def _form_row(
    columns: Columns, coupling: Coupling | None, scratch: Matrix, factors: Factors, row: int
) -> None:
    for i in range(len(scratch)):
        put(scratch, i, single(0.0))
        if coupling is not None:
            put(coupling.start, i, single(0.0))
    move(columns, entry(factors.chosen, row), single(1.0), scratch)
    if coupling is not None:
        couple(columns, coupling, scratch)
    for other in range(row + 1):
        value = product(columns, entry(factors.chosen, other), scratch)
        put(factors.hessian, row * (row + 1) // 2 + other, value)


@inlined
def _solve(
    columns: Columns, state: State, factors: Factors, count: int, lam: Lanes, ridge_lam: Lanes
) -> None:
    terms, (chosen, hessian, factor, step) = state.terms, factors
    scale, rounding = get(columns.scale, 0), SUMMED if columns.by_rows else 0.0
    for row in range(count):
        j, own = entry(chosen, row), row * (row + 1) // 2
        at = j * TERM_ROWS
        now, metric, l1 = get(terms, at + B), get(terms, at + METRIC), lam * get(terms, at + L1)
        ridge = get(terms, at + RIDGE) * (double(1.0) if j < state.intercepts else ridge_lam)
        slope = get(terms, at + GRADIENT) - scale * double(product(columns, j, state.fallen))
        slope -= columns.damping * metric * (now - get(terms, at + NEWER))
        slope -= ridge * now + if_above(now, 0.0, l1, if_above(0.0, now, 0.0 - l1, 0.0))
        squares = scale * double(get(hessian, own + row)) + ridge
        squares += (columns.damping + rounding) * metric
        for other in range(row):
            theirs = other * (other + 1) // 2
            value, second = scale * double(get(hessian, own + other)), double(0.0)
            for k in range(0, other - 1, 2):
                value -= get(factor, own + k) * get(factor, theirs + k)
                second -= get(factor, own + k + 1) * get(factor, theirs + k + 1)
            if other & 1:
                second -= get(factor, own + other - 1) * get(factor, theirs + other - 1)
            value = (value + second) * get(factor, theirs + other)
            put(factor, own + other, value)
            squares, slope = squares - value * value, slope - value * get(step, other)
        # A column that the others span stays where it is, unless the penalty moves it.
        least = if_above(size(slope), NOISE * metric, 1e-7, 10 * (columns.damping + rounding))
        inverse = if_above(squares, least * metric, 1.0 / root(size(squares)), 0.0)
        inverse = if_above(size(now), 0.0, inverse, if_above(l1, 0.0, 0.0, inverse))
        put(factor, own + row, inverse)
        put(step, row, slope * inverse)
    for row in range(count - 1, -1, -1):
        own = row * (row + 1) // 2
        value = get(step, row) * get(factor, own + row)
        put(step, row, value)
        for k in range(row):
            put(step, k, get(step, k) - value * get(factor, own + k))
