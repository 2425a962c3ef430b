"""The lasso on a block of G, by an exact active-set method with an updated Cholesky factor.

With h = λ/2, the active columns A and their signs s, the optimum solves G_AA·θ = c_A − h·w·s.
If that flips a sign, step to the first zero and drop that column. Otherwise admit the columns whose
gradient passes h·w. Every change lowers the objective, so no active set comes twice.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from shrinkage.arrays import EPSILON, Index, Mask, Matrix, Vector
from shrinkage.runtime.jit import helper, kernel

ADMITTED_AT_ONCE = 16
NEAR = 0.9  # of its limit: a gradient that is watched at every round
MOST_ADMISSIONS = 30  # of one column at one λ: more can only be rounding going round in circles
DEPENDENT = 1e-10  # a squared pivot, relative to the column's own squares
GRADIENT_NOISE = 1e-13  # relative to ‖z‖·‖y‖


class Block(NamedTuple):
    gram: Matrix  # with any ridge penalty on its diagonal
    cross: Vector
    weights: Vector  # of the penalty
    norms: Vector
    response_norm: float
    positive: bool


class ActiveSet(NamedTuple):
    """Each array has room to spare, and holds the active columns in order of admission."""

    factor: Matrix  # upper triangular, UᵀU = G_AA
    members: Index  # places in the block
    signs: Vector
    theta: Vector
    forward: Matrix  # two rows: U⁻ᵀ·c_A, and U⁻ᵀ·(w·s)

    @staticmethod
    def empty(room: int) -> "ActiveSet":
        vectors = np.zeros(room, np.int64), np.zeros(room), np.zeros(room), np.zeros((2, room))
        return ActiveSet(np.empty((room, room)), *vectors)


class Work(NamedTuple):
    """Room for the kernels, which cannot allocate."""

    gradients: Vector
    near: Mask  # at the last look, the gradient was close to its limit
    tries: Index
    candidates: Index
    scratch: Matrix

    @staticmethod
    def of(size: int) -> "Work":
        most = ADMITTED_AT_ONCE
        places = np.zeros(size, np.int64), np.empty(most, np.int64)
        return Work(
            np.empty(size), np.zeros(size, bool), *places, np.empty((most + 1, size + most))
        )


def solve(block: Block, active: ActiveSet, count: int, halves: Vector) -> tuple[Matrix, int, float]:
    """θ at each h, as (halves, block); the new count; and about 1/λ_min of the active block."""
    thetas = np.zeros((len(halves), len(block.cross)))
    return thetas, *_solve_each(block, active, count, Work.of(len(block.cross)), halves, thetas)


def least(
    gram: Matrix, start: Vector, slope: Vector, l1: Vector, positive: bool, lams: Vector
) -> Matrix:
    """Of the quadratic with this slope at `start`, plus λΣ l1·|θ|: a row for each λ."""
    size, members = len(gram), np.flatnonzero(start)
    norms, active, count = np.sqrt(gram.diagonal()), ActiveSet.empty(size), 0
    cross = slope + gram @ start
    # No more than the response's norm, and enough to keep the copy of an active column out.
    block = Block(gram, cross, l1, norms, (np.abs(cross) / norms).max(), positive)
    with suppress(np.linalg.LinAlgError):  # the pivots then admit them one by one
        factor = np.linalg.cholesky(gram.take(members, 0).take(members, 1), upper=True)
        if len(members) and np.all(factor.diagonal() ** 2 > DEPENDENT * norms[members] ** 2):
            count, signs = len(members), np.sign(start[members])
            active.factor[:count, :count], active.members[:count] = factor, members
            active.theta[:count], active.signs[:count] = start[members], signs
            right = np.column_stack([block.cross[members], signs * l1[members]])
            active.forward[:, :count] = solve_triangular(factor, right, "T", check_finite=False).T
    return solve(block, active, count, lams)[0]


@helper
def _back_substitute(factor: Matrix, count: int, values: Vector) -> None:
    for i in range(count - 1, -1, -1):
        total = 0.0
        for j in range(np.uint64(i + 1), np.uint64(count)):
            total += factor[i, j] * values[j]
        values[i] = (values[i] - total) / factor[i, i]


@helper
def _forward_substitute(factor: Matrix, count: int, rows: Matrix, systems: int) -> None:
    """Solve Uᵀx = b for the first few rows at once, so that U is read only once."""
    for top in range(0, count, 6):  # six rows of U at a time, which saves five stores in six
        bottom = min(top + 6, count)
        U = factor[top:bottom]
        for system in range(systems):
            x = rows[system]
            for i in range(top, bottom):
                x[i] /= factor[i, i]
                for j in range(i + 1, bottom):
                    x[j] -= x[i] * factor[i, j]
            if bottom < count:
                a, b, c = x[top], x[top + 1], x[top + 2]
                d, e, f = x[top + 3], x[top + 4], x[top + 5]
                for j in range(np.uint64(bottom), np.uint64(count)):
                    upper = a * U[0, j] + b * U[1, j] + c * U[2, j]
                    x[j] -= upper + d * U[3, j] + e * U[4, j] + f * U[5, j]


@helper
def _drop(active: ActiveSet, count: int, leaving: int) -> None:
    """Delete a column of U, and rotate what is left back into a triangle."""
    factor, members, signs, theta, forward = active
    for i in range(leaving):
        for j in range(np.uint64(leaving), np.uint64(count - 1)):
            factor[i, j] = factor[i, j + np.uint64(1)]
    for i in range(leaving, count - 1):
        members[i], signs[i], theta[i] = members[i + 1], signs[i + 1], theta[i + 1]
        norm = np.sqrt(factor[i, i + 1] ** 2 + factor[i + 1, i + 1] ** 2)
        cosine, sine = factor[i, i + 1] / norm, factor[i + 1, i + 1] / norm
        for j in range(np.uint64(i + 1), np.uint64(count)):
            upper, lower = factor[i, j], factor[i + 1, j]
            factor[i, j - np.uint64(1)] = cosine * upper + sine * lower
            factor[i + 1, j] = cosine * lower - sine * upper
        for row in range(2):
            upper, lower = forward[row, i], forward[row, i + 1]
            forward[row, i] = cosine * upper + sine * lower
            forward[row, i + 1] = cosine * lower - sine * upper


@helper
def _settle(active: ActiveSet, count: int, half: float, target: Vector) -> int:
    """Move to the optimum over the active columns, dropping any that reach 0 on the way."""
    factor, _, signs, theta, forward = active
    while True:
        for i in range(count):
            target[i] = forward[0, i] - half * forward[1, i]
        _back_substitute(factor, count, target)
        step, leaving = 1.0, count
        for i in range(count):
            if signs[i] * target[i] <= 0.0:
                reach = theta[i] / (theta[i] - target[i]) if signs[i] * theta[i] > 0.0 else 0.0
                if reach <= step:
                    step, leaving = reach, i
        for i in range(count):
            theta[i] = target[i] if leaving == count else theta[i] + step * (target[i] - theta[i])
        if leaving == count:
            return count
        _drop(active, count, leaving)
        count -= 1


@helper
def _admit(
    block: Block, active: ActiveSet, count: int, candidates: Index, waiting: int, scratch: Matrix
) -> int:
    """Add columns to the factor. A candidate is its place + 1, with the sign it is to have."""
    factor, members, signs, theta, forward = active
    for candidate in range(waiting):
        for i in range(count):
            scratch[candidate, i] = block.gram[abs(candidates[candidate]) - 1, members[i]]
    _forward_substitute(factor, count, scratch, waiting)
    before = count
    for candidate in range(waiting):
        j, column = abs(candidates[candidate]) - 1, scratch[candidate]
        squares, cross = block.gram[j, j], block.cross[j]
        sign = 1.0 if candidates[candidate] > 0 else -1.0
        penalty = sign * block.weights[j]
        for i in range(count):
            squares -= column[i] ** 2
            cross -= column[i] * forward[0, i]
            penalty -= column[i] * forward[1, i]
        dependent = squares < DEPENDENT * block.gram[j, j]
        if dependent and count > before:
            continue
        # A column in the span of the others gets a pivot of rounding size. The next solve then
        # runs along the null direction until an old column reaches 0: the two swap.
        pivot = np.sqrt(max(squares, 4 * EPSILON * block.gram[j, j]))
        for later in range(candidate + 1, waiting):
            entry = block.gram[j, abs(candidates[later]) - 1]
            for i in range(count):
                entry -= column[i] * scratch[later, i]
            scratch[later, count] = entry / pivot
        for i in range(count):
            factor[i, count] = column[i]
        factor[count, count], members[count], signs[count], theta[count] = pivot, j, sign, 0.0
        forward[0, count], forward[1, count] = cross / pivot, penalty / pivot
        count += 1
        if dependent:
            break
    return count


@helper
def _gradients(
    block: Block, active: ActiveSet, count: int, work: Work, theta: Vector, far: bool
) -> None:
    """Of the inactive columns that are near their limit, or of the others."""
    size, gradients, waiting = len(theta), work.gradients, 0
    for j in range(size):
        waiting += theta[j] == 0.0 and work.near[j] != far
    if count < waiting:  # then fewer rows of G are read this way
        for j in range(size):
            gradients[j] = block.cross[j]
        for i in range(count):
            row, amount = block.gram[active.members[i]], active.theta[i]
            for j in range(size):
                gradients[j] -= amount * row[j]
        return
    for j in range(size):
        if theta[j] == 0.0 and work.near[j] != far:
            total = block.cross[j]
            for k in range(size):
                total -= block.gram[j, k] * theta[k]
            gradients[j] = total


@helper
def _worst(
    block: Block, work: Work, theta: Vector, half: float, noise: float, room: int, far: bool
) -> int:
    """Queue the columns that pass their limit by the most, worst first, and count them."""
    waiting, candidates, excesses = 0, work.candidates, work.scratch[-1]
    for j in range(len(theta)):
        if theta[j] != 0.0 or work.tries[j] >= MOST_ADMISSIONS or not (far or work.near[j]):
            continue
        gradient, limit = work.gradients[j], half * block.weights[j]
        steepness = gradient if block.positive else abs(gradient)
        work.near[j], excess = steepness >= NEAR * limit, (steepness - limit) / block.norms[j]
        if excess <= noise:
            continue
        place, waiting = waiting, min(waiting + 1, room)
        while place > 0 and excesses[place - 1] < excess * (1 - 1e-12):
            if place < room:
                excesses[place], candidates[place] = excesses[place - 1], candidates[place - 1]
            place -= 1
        if place < room:
            excesses[place], candidates[place] = excess, j + 1 if gradient > 0 else -j - 1
    return waiting


@helper
def _optimise(
    block: Block, active: ActiveSet, count: int, work: Work, half: float, theta: Vector
) -> int:
    """Solve for one h, into `theta`, and return the number of active columns."""
    for j in range(len(theta)):
        work.tries[j] = 0
    while True:
        count = _settle(active, count, half, work.scratch[0])
        noise = GRADIENT_NOISE * block.response_norm
        for j in range(len(theta)):
            theta[j] = 0.0
        for i in range(count):
            theta[active.members[i]], work.near[active.members[i]] = active.theta[i], True
            noise += 8 * EPSILON * abs(active.theta[i]) * block.norms[active.members[i]]
        room = min(ADMITTED_AT_ONCE, len(active.members) - count)
        for far in range(2):  # the far columns are looked at only once the near ones are content
            _gradients(block, active, count, work, theta, far > 0)
            waiting = _worst(block, work, theta, half, noise, room, far > 0)
            if waiting > 0:
                break
        if waiting == 0:
            return count
        work.tries[abs(work.candidates[0]) - 1] += 1
        count = _admit(block, active, count, work.candidates, waiting, work.scratch)


@kernel
def _solve_each(
    block: Block, active: ActiveSet, count: int, work: Work, halves: Vector, thetas: Matrix
) -> tuple[int, float]:
    condition, scratch = 1.0, work.scratch
    for point in range(len(halves)):
        count = _optimise(block, active, count, work, halves[point], thetas[point])
        for i in range(count):
            condition = max(condition, (block.norms[active.members[i]] / active.factor[i, i]) ** 2)
    # Large pivots prove nothing, so one step of inverse iteration follows, from an arbitrary start.
    for i in range(count):
        scratch[0, i] = block.norms[active.members[i]] * (2 * (i * i * 0.6180339887 % 1) - 1)
    _forward_substitute(active.factor, count, scratch, min(count, 1))
    _back_substitute(active.factor, count, scratch[0])
    squares = 0.0
    for i in range(count):
        squares += (scratch[0, i] * block.norms[active.members[i]]) ** 2
    return count, max(condition, np.sqrt(3 * squares))
