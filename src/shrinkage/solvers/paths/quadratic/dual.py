"""The elastic net as a problem in its residual r, by Newton's method with an updated factor.

With g = Zᵀr + c and h = λ/2, λ₂θ is the excess of g over ±h·w. So for given active columns A and
signs, r solves equations in M = Z_A·Z_Aᵀ + λ₂I, which has the data's rows however large A is.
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
    offsets: Vector  # c
    weights: Vector  # of the penalty
    signs: Vector  # 0 for one that is not in M
    positive: bool


class State(NamedTuple):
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
    def of(y: Vector, ridge: float, residual: Vector) -> "State":
        factor, (pushed, force, step) = ridge * np.eye(len(y)), np.zeros((3, len(y)))
        waiting, amounts = np.zeros((AT_ONCE, len(y))), np.zeros(AT_ONCE)
        return State(y, ridge, residual, factor, pushed, force, step, waiting, amounts)


class Work(NamedTuple):
    """For each column."""

    gradients: Vector
    slopes: Vector  # of the gradient, along the step
    near: Mask  # its limit's move alone would carry it in or out by the next h


def solve(columns: Columns, y: Vector, ridge: float, start: Vector, halves: Vector) -> Matrix:
    """θ at each h after the first, as (halves, columns), from the `start` that the first left."""
    size, state = len(columns.Z), State.of(y, ridge, y - start @ columns.Z)
    thetas = np.zeros((len(halves) - 1, size))
    work = Work(np.zeros(size), np.zeros(size), np.zeros(size, bool))
    _solve_each(columns, state, work, halves[0], halves[1:], thetas)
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
def _pivot(state: State, place: int, i: int) -> tuple[float, float]:
    entry, amount, before = state.waiting[place, i], state.amounts[place], state.factor[i, i]
    state.factor[i, i] = max(before + amount * entry * entry, state.ridge)
    share = amount / state.factor[i, i]
    state.amounts[place] = share * before
    return entry, share * entry


@helper
def _update_factor(state: State) -> None:
    """Method C1 of Gill, Golub, Murray and Saunders (1974), for all the waiting columns."""
    if state.amounts[0] == 0.0:
        return
    rows, x = len(state.y), state.waiting
    for i in range(rows):
        (a, to_a), (b, to_b) = _pivot(state, 0, i), _pivot(state, 1, i)
        (c, to_c), (d, to_d) = _pivot(state, 2, i), _pivot(state, 3, i)
        row, xa, xb, xc, xd = state.factor[i], x[0], x[1], x[2], x[3]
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
        state.amounts[place] = 0.0
        for i in range(rows):
            x[place, i] = 0.0


@helper
def _newton_step(state: State) -> None:
    _update_factor(state)
    rows, step = len(state.y), state.step
    for i in range(rows):
        step[i] = state.force[i]
    for i in range(rows):
        row, amount = state.factor[i], step[i]
        for j in range(np.uint64(i + 1), np.uint64(rows)):
            step[j] -= amount * row[j]
    for i in range(rows - 1, -1, -1):
        row, total = state.factor[i], 0.0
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
def _change(columns: Columns, state: State, j: int, sign: float) -> None:
    column, before = columns.Z[j], columns.signs[j]
    columns.signs[j] = sign
    _add(state.pushed, (sign - before) * columns.weights[j], column)
    if abs(sign) != abs(before):
        place = 0
        while state.amounts[place] != 0.0:
            place += 1
        _add(state.waiting[place], 1.0, column)
        state.amounts[place] = abs(sign) - abs(before)
        if place == AT_ONCE - 1:
            _update_factor(state)


@helper
def _look_at_all(columns: Columns, state: State, work: Work, half: float) -> int:
    """Find every gradient and the force afresh, and count the signs that change."""
    changes = 0
    for i in range(len(state.y)):
        state.force[i] = state.ridge * (state.y[i] - state.residual[i])
    for j in range(len(columns.Z)):
        work.gradients[j] = gradient = _dot(columns.Z[j], state.residual) + columns.offsets[j]
        limit = half * columns.weights[j]
        sign = _sign(gradient, limit, columns.positive)
        if sign != columns.signs[j]:
            _change(columns, state, j, sign)
            changes, work.near[j] = changes + 1, True
        if sign != 0.0:
            _add(state.force, sign * limit - gradient, columns.Z[j])
    return changes


@helper
def _look_at_near(columns: Columns, state: State, work: Work, half: float) -> int:
    changes = 0
    for j in range(len(columns.Z)):
        if work.near[j]:
            gradient, limit = work.gradients[j], half * columns.weights[j]
            before, sign = columns.signs[j], _sign(gradient, limit, columns.positive)
            if sign != before:
                lost = _excess(gradient, limit, before) - _excess(gradient, limit, sign)
                _add(state.force, lost, columns.Z[j])
                _change(columns, state, j, sign)
                changes += 1
    return changes


@helper
def _step_length(columns: Columns, state: State, work: Work, half: float) -> float:
    """Halved until the columns that it carries over their limits leave a tenth of its gain."""
    length, gain = 1.0, _dot(state.step, state.force)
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
def _optimise(columns: Columns, state: State, work: Work, half: float) -> None:
    """The far columns keep their signs until the near ones are content."""
    for _ in range(MOST_ROUNDS):
        _newton_step(state)
        for j in range(len(columns.Z)):
            if work.near[j]:
                work.slopes[j] = _dot(columns.Z[j], state.step)
        length = _step_length(columns, state, work, half)
        _add(state.residual, length, state.step)
        _add(work.gradients, length, work.slopes)
        _add(state.force, -length, state.force)
        content = _look_at_near(columns, state, work, half) == 0 and length == 1.0
        if content and _look_at_all(columns, state, work, half) == 0:
            return


@helper
def _coefficients(columns: Columns, state: State, work: Work, half: float, theta: Vector) -> None:
    """Dividing by λ₂ magnifies rounding. If that shows in the force, one more step goes into θ."""
    rounding = (NEGLIGIBLE * state.ridge) ** 2 * _dot(state.y, state.y)
    rough = _dot(state.force, state.force) > rounding
    if rough:
        _newton_step(state)
    for j in range(len(theta)):
        sign = columns.signs[j]
        if sign != 0.0:
            excess = _excess(work.gradients[j], half * columns.weights[j], sign)
            excess += _dot(columns.Z[j], state.step) if rough else 0.0
            theta[j] = excess / state.ridge if sign * excess > 0.0 else 0.0


@kernel
def _solve_each(
    columns: Columns, state: State, work: Work, start: float, halves: Vector, thetas: Matrix
) -> None:
    _look_at_all(columns, state, work, start)
    for point in range(len(halves)):
        half = halves[point]
        for j in range(len(columns.Z)):
            gap = abs(abs(work.gradients[j]) - start * columns.weights[j])
            work.near[j] = gap <= abs(start - half) * columns.weights[j]
        _add(state.force, half - start, state.pushed)
        _optimise(columns, state, work, half)
        _coefficients(columns, state, work, half, thetas[point])
        start = half
