"""The simplex method for a sum of corners, with Barrodale and Roberts' long steps.

A row with the residual r costs up·r if r > 0, and down·|r| if not. The penalty is further such
rows, one a coordinate, whose residual is −b. At a vertex as many residuals are 0 as there are
coordinates, and those rows are the *basis*. An *edge* frees one of them and holds the others.
"""

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector
from shrinkage.runtime.jit import helper, kernel

LEAST_PIVOT = 1e-11  # of an edge's length


@kernel
def pivot(
    columns: Matrix,
    state: Matrix,
    basis: Index,
    edges: Matrix,
    gradient: Vector,
    room: Matrix,
    heap: Index,
    tolerance: float,
    most: int,
) -> tuple[int, bool]:
    """Returns the pivots made, and False if the last met an edge that falls without end.

    `state` holds each row's up, down, residual and side, which is 0 in the basis. `gradient` is
    Σ z·(up or −down) over the other rows, those that were not passed included.
    """
    up, down, residual, side = state[0], state[1], state[2], state[3]
    change, reach, z = room[0], room[1], room[2, : len(gradient)]
    for made in range(most):
        place, way, fall, length = _steepest(edges, gradient, basis, up, down, tolerance)
        if place < 0:
            return made, True
        _along(columns, edges[place], way, change, heap)
        needed = fall - tolerance * length / 2
        count = _passed(state, change, needed, LEAST_PIVOT * length, reach, heap)
        if not count:
            return made, False
        step, entering, leaving = reach[0], heap[0], basis[place]
        for i in range(len(residual)):
            residual[i] -= step * change[i]
        for i in heap[1:count]:
            _add_row(columns, i, -side[i] * (up[i] + down[i]), gradient)
            side[i] = -side[i]
        _add_row(
            columns, entering, -up[entering] if side[entering] > 0 else down[entering], gradient
        )
        _add_row(columns, leaving, -down[leaving] if way > 0 else up[leaving], gradient)
        side[entering], residual[entering], side[leaving], basis[place] = 0, 0, -way, entering
        for j in range(len(z)):
            z[j] = 0
        _add_row(columns, entering, 1.0, z)
        _exchange(edges, place, z)
    return most, True


@helper
def _steepest(
    edges: Matrix, gradient: Vector, basis: Index, up: Vector, down: Vector, tolerance: float
) -> tuple[int, float, float, float]:
    """The edge on which the cost falls fastest, the way along it, that fall, and its length."""
    found, best = (-1, 0.0, 0.0, 0.0), tolerance**2
    for place in range(len(basis)):
        edge, gain, square = edges[place], 0.0, 0.0
        for j in range(len(gradient)):
            gain += gradient[j] * edge[j]
            square += edge[j] * edge[j]
        fall = gain - down[basis[place]] if gain > 0 else -gain - up[basis[place]]
        if fall > 0 and fall * fall > best * square:
            best = fall * fall / square
            found = place, 1.0 if gain > 0 else -1.0, fall, np.sqrt(square)
    return found


@helper
def _along(columns: Matrix, edge: Vector, way: float, change: Vector, moving: Index) -> None:
    """The change in each row's fit. Four columns at a time, so that it is stored less often."""
    rows, count = columns.shape[1], 0
    for j in range(len(edge)):
        change[rows + j] = way * edge[j]
        if edge[j] != 0:
            moving[count] = j
            count += 1
    for i in range(rows):
        change[i] = 0
    for first in range(0, count - 3, 4):
        j, k, m, n = moving[first], moving[first + 1], moving[first + 2], moving[first + 3]
        a, b, c, d = way * edge[j], way * edge[k], way * edge[m], way * edge[n]
        one, two, three, four = columns[j], columns[k], columns[m], columns[n]
        for i in range(rows):
            change[i] += a * one[i] + b * two[i] + c * three[i] + d * four[i]
    for j in moving[count - count % 4 : count]:
        a, one = way * edge[j], columns[j]
        for i in range(rows):
            change[i] += a * one[i]


@helper
def _passed(
    state: Matrix, change: Vector, needed: float, least: float, reach: Vector, heap: Index
) -> int:
    """The nearest corners that together end the fall, as a heap with the farthest on top."""
    up, down, residual, side = state[0], state[1], state[2], state[3]
    count, rise, farthest = 0, 0.0, 1e100
    for i in range(len(change)):
        speed, distance = side[i] * change[i], max(side[i] * residual[i], 0.0)
        if distance < farthest * speed and speed > least:
            _push(reach, heap, count, distance / speed, i)
            count, rise = count + 1, rise + (up[i] + down[i]) * speed
            while count > 1:
                less = rise - (up[heap[0]] + down[heap[0]]) * abs(change[heap[0]])
                if less < needed:
                    break
                count, rise = count - 1, less
                _pop(reach, heap, count)
            if rise >= needed:
                farthest = reach[0]
    return count if rise >= needed else 0


@helper
def _push(keys: Vector, items: Index, place: int, key: float, item: int) -> None:
    while place > 0:
        parent = (place - 1) // 2
        if keys[parent] >= key:
            break
        keys[place], items[place], place = keys[parent], items[parent], parent
    keys[place], items[place] = key, item


@helper
def _pop(keys: Vector, items: Index, left: int) -> None:
    key, item, place = keys[left], items[left], 0
    while 2 * place + 1 < left:
        child = 2 * place + 1
        if child + 1 < left and keys[child + 1] > keys[child]:
            child += 1
        if keys[child] <= key:
            break
        keys[place], items[place], place = keys[child], items[child], child
    keys[place], items[place] = key, item


@helper
def _add_row(columns: Matrix, row: int, amount: float, total: Vector) -> None:
    if row >= columns.shape[1]:
        total[row - columns.shape[1]] += amount
    else:
        for j in range(len(total)):
            total[j] += amount * columns[j, row]


@helper
def _exchange(edges: Matrix, place: int, z: Vector) -> None:
    """The edges once the row z has taken this place in the basis."""
    own, size = edges[place], 0.0
    for j in range(len(z)):
        size += z[j] * own[j]
    for j in range(len(z)):
        own[j] /= size
    for other in range(len(edges)):
        edge, share = edges[other], 0.0
        for j in range(len(z)):
            share += z[j] * edge[j]
        if other != place and share != 0:
            for j in range(len(z)):
                edge[j] -= share * own[j]
