"""The elastic net as a problem in its residual r, by Newton's method with an updated factor.

With g = Zᵀr and h = λ/2, λ₂θ is the excess of g over ±h·w. So for given active columns A and signs,
r solves equations in M = Z_A·Z_Aᵀ + λ₂I, which has as many rows as the data however large A is.
Their `force`, λ₂(y − Zθ − r), is the downward slope of a convex function, which each step lowers.
"""

from typing import NamedTuple

import numpy as np

from shrinkage.arrays import Mask, Matrix, Vector
from shrinkage.runtime.jit import helper, kernel

AT_ONCE = 4  # columns that enter or leave in one pass over the factor
MOST_ROUNDS = 200  # at one λ: more can only be rounding going round in circles
NEGLIGIBLE = 3e-14  # of ‖y‖: a residual's error that rounding would explain


class Columns(NamedTuple):
    """Those that may be active."""

    Z: Matrix  # one in each row
    weights: Vector  # of the penalty
    signs: Vector  # 0 for one that is not in M
    positive: bool


class Dual(NamedTuple):
    """Everything here is as long as y."""

    y: Vector
    ridge: float
    residual: Vector
    factor: Matrix  # M = UᵀDU, with D on the diagonal and U above it
    pushed: Vector  # Z_A·(w·s): the force that h adds
    force: Vector
    step: Vector
    waiting: Matrix  # columns that the factor is yet to hear of
    amounts: Vector  # 1 for each of them that enters, −1 for one that leaves, 0 for an empty place

    @staticmethod
    def of(y: Vector, ridge: float, residual: Vector) -> "Dual":
        rows, waiting = len(y), np.zeros((AT_ONCE, len(y)))
        factor, vectors = ridge * np.eye(rows), np.zeros((3, rows))
        return Dual(y, ridge, residual, factor, *vectors, waiting, np.zeros(AT_ONCE))  # type: ignore[call-arg]


class Work(NamedTuple):
    """For each column."""

    gradients: Vector
    slopes: Vector  # of the gradient, along the step
    near: Mask  # its limit's move alone would carry it in or out by the next h


def solve(columns: Columns, dual: Dual, start: float, halves: Vector) -> Matrix:
    """θ at each h, as (halves, columns), from the residual that h = `start` left."""
    size = len(columns.Z)
    thetas, work = np.zeros((len(halves), size)), Work(*np.zeros((2, size)), np.zeros(size, bool))  # type: ignore[call-arg]
    _solve_each(columns, dual, work, start, halves, thetas)
    return thetas


@helper
def _dot(left: Vector, right: Vector) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@helper
def _add(total: Vector, amount: float, vector: Vector) -> None:
    for i in range(len(total)):
        total[i] += amount * vector[i]


@helper
def _pivot(dual: Dual, place: int, i: int) -> tuple[float, float]:
    entry, amount, before = dual.waiting[place, i], dual.amounts[place], dual.factor[i, i]
    dual.factor[i, i] = max(before + amount * entry * entry, dual.ridge)
    share = amount / dual.factor[i, i]
    dual.amounts[place] = share * before
    return entry, share * entry


@helper
def _update_factor(dual: Dual) -> None:
    """Method C1 of Gill, Golub, Murray and Saunders (1974), for all the waiting columns."""
    if dual.amounts[0] == 0.0:
        return
    rows, x = len(dual.y), dual.waiting
    for i in range(rows):
        (a, to_a), (b, to_b) = _pivot(dual, 0, i), _pivot(dual, 1, i)
        (c, to_c), (d, to_d) = _pivot(dual, 2, i), _pivot(dual, 3, i)
        row, xa, xb, xc, xd = dual.factor[i], x[0], x[1], x[2], x[3]
        for j in range(np.uint64(i + 1), np.uint64(rows)):
            entry = row[j]
            xa[j] = left = xa[j] - a * entry
            entry += to_a * left
            xb[j] = left = xb[j] - b * entry
            entry += to_b * left
            xc[j] = left = xc[j] - c * entry
            entry += to_c * left
            xd[j] = left = xd[j] - d * entry
            row[j] = entry + to_d * left
    for place in range(AT_ONCE):
        dual.amounts[place] = 0.0
        for i in range(rows):
            x[place, i] = 0.0


@helper
def _newton_step(dual: Dual) -> None:
    _update_factor(dual)
    rows, step = len(dual.y), dual.step
    for i in range(rows):
        step[i] = dual.force[i]
    for i in range(rows):
        row, amount = dual.factor[i], step[i]
        for j in range(np.uint64(i + 1), np.uint64(rows)):
            step[j] -= amount * row[j]
    for i in range(rows - 1, -1, -1):
        row, total = dual.factor[i], 0.0
        for j in range(np.uint64(i + 1), np.uint64(rows)):
            total += row[j] * step[j]
        step[i] = step[i] / row[i] - total


@helper
def _sign(gradient: float, limit: float, positive: bool) -> float:
    return 1.0 if gradient > limit else -1.0 if gradient < -limit and not positive else 0.0


@helper
def _excess(gradient: float, limit: float, sign: float) -> float:
    return gradient - sign * limit if sign != 0.0 else 0.0


@helper
def _change(columns: Columns, dual: Dual, j: int, sign: float) -> None:
    column, before = columns.Z[j], columns.signs[j]
    columns.signs[j] = sign
    _add(dual.pushed, (sign - before) * columns.weights[j], column)
    if abs(sign) != abs(before):
        place = 0
        while dual.amounts[place] != 0.0:
            place += 1
        _add(dual.waiting[place], 1.0, column)
        dual.amounts[place] = abs(sign) - abs(before)
        if place == AT_ONCE - 1:
            _update_factor(dual)


@helper
def _look_at_all(columns: Columns, dual: Dual, work: Work, half: float) -> int:
    """Find every gradient and the force afresh, and count the signs that change."""
    changes = 0
    for i in range(len(dual.y)):
        dual.force[i] = dual.ridge * (dual.y[i] - dual.residual[i])
    for j in range(len(columns.Z)):
        work.gradients[j] = gradient = _dot(columns.Z[j], dual.residual)
        limit = half * columns.weights[j]
        sign = _sign(gradient, limit, columns.positive)
        if sign != columns.signs[j]:
            _change(columns, dual, j, sign)
            changes, work.near[j] = changes + 1, True
        if sign != 0.0:
            _add(dual.force, sign * limit - gradient, columns.Z[j])
    return changes


@helper
def _look_at_near(columns: Columns, dual: Dual, work: Work, half: float) -> int:
    changes = 0
    for j in range(len(columns.Z)):
        if work.near[j]:
            gradient, limit = work.gradients[j], half * columns.weights[j]
            before, sign = columns.signs[j], _sign(gradient, limit, columns.positive)
            if sign != before:
                lost = _excess(gradient, limit, before) - _excess(gradient, limit, sign)
                _add(dual.force, lost, columns.Z[j])
                _change(columns, dual, j, sign)
                changes += 1
    return changes


@helper
def _step_length(columns: Columns, dual: Dual, work: Work, half: float) -> float:
    """Halved until the columns that it carries over their limits leave a tenth of its gain."""
    length, gain = 1.0, _dot(dual.step, dual.force)
    for _ in range(50):
        cost = 0.0
        for j in range(len(columns.Z)):
            if work.near[j]:
                moved = work.gradients[j] + length * work.slopes[j]
                limit = half * columns.weights[j]
                sign, assumed = _sign(moved, limit, columns.positive), columns.signs[j]
                if sign != assumed:
                    cost += _excess(moved, limit, sign) ** 2 - _excess(moved, limit, assumed) ** 2
        if cost <= 0.9 * length * (2 - length) * gain:
            break
        length /= 2
    return length


@helper
def _optimise(columns: Columns, dual: Dual, work: Work, half: float) -> None:
    """The far columns keep their signs until the near ones are content."""
    for _ in range(MOST_ROUNDS):
        _newton_step(dual)
        for j in range(len(columns.Z)):
            if work.near[j]:
                work.slopes[j] = _dot(columns.Z[j], dual.step)
        length = _step_length(columns, dual, work, half)
        _add(dual.residual, length, dual.step)
        _add(work.gradients, length, work.slopes)
        _add(dual.force, -length, dual.force)
        content = _look_at_near(columns, dual, work, half) == 0 and length == 1.0
        if content and _look_at_all(columns, dual, work, half) == 0:
            return


@helper
def _coefficients(columns: Columns, dual: Dual, work: Work, half: float, theta: Vector) -> None:
    """Dividing by λ₂ magnifies rounding. If that shows in the force, one more step goes into θ."""
    rough = _dot(dual.force, dual.force) > (NEGLIGIBLE * dual.ridge) ** 2 * _dot(dual.y, dual.y)
    if rough:
        _newton_step(dual)
    for j in range(len(theta)):
        sign = columns.signs[j]
        if sign != 0.0:
            excess = _excess(work.gradients[j], half * columns.weights[j], sign)
            excess += _dot(columns.Z[j], dual.step) if rough else 0.0
            theta[j] = excess / dual.ridge if sign * excess > 0.0 else 0.0


@kernel
def _solve_each(
    columns: Columns, dual: Dual, work: Work, start: float, halves: Vector, thetas: Matrix
) -> None:
    _look_at_all(columns, dual, work, start)
    for point in range(len(halves)):
        half = halves[point]
        for j in range(len(columns.Z)):
            gap = abs(abs(work.gradients[j]) - start * columns.weights[j])
            work.near[j] = gap <= abs(start - half) * columns.weights[j]
        _add(dual.force, half - start, dual.pushed)
        _optimise(columns, dual, work, half)
        _coefficients(columns, dual, work, half, thetas[point])
        start = half
