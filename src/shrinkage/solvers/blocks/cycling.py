"""Descent one block at a time. `tolls` is a lane of `Shaped.packed`."""

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector
from shrinkage.runtime.jit import helper, kernel

LIMIT, RIDGE, LOWER, UPPER, BEND, FLAT, NORM = range(7)
WINDOW = 32  # cycles, in which the steps must halve for more to be worth while
INNER_STEPS = 3


@kernel
def cycle(
    gram: Matrix,
    tolls: Matrix,
    members: Index,
    starts: Index,
    blocks: Index,
    metric: Vector,
    b: Vector,
    slope: Vector,
    work: Matrix,
    goal: float,
    most: int,
    singly: bool,
) -> bool:
    """Move b in some blocks. True once no step, over its column's norm, is above the goal.

    `metric` is a diagonal that lies above each block's part of the matrix. With `singly`, only the
    keenest coordinate enters, and only once the others have nearly settled, as on a path.
    """
    target, pulls, own = work[0], work[1], work[2]
    admitted, earlier = -1, np.inf
    for turn in range(most):
        worst, keenest, keenness = 0.0, -1, 0.0
        for block in blocks:
            first, last = starts[block], starts[block + 1]
            j = members[first]
            if last - first > 1 or tolls[NORM, j] > 0:
                _block_step(gram, tolls, members[first:last], metric, b, slope, target, pulls, own)
            elif b[j] == 0 and abs(slope[j]) <= tolls[LIMIT, j]:
                continue
            else:
                target[j] = _alone(tolls, j, metric[j] * b[j] + slope[j], metric[j], b[j])
                if singly and b[j] == 0 and target[j] != 0 and j != admitted:
                    excess = (abs(slope[j]) - tolls[LIMIT, j]) / np.sqrt(metric[j])
                    if excess > keenness:
                        keenest, keenness = j, excess
                    continue
            for place in range(first, last):
                j = members[place]
                change = target[j] - b[j]
                if change != 0:
                    b[j], row = target[j], gram[j]
                    worst = max(
                        worst, abs(change) * (metric[j] + tolls[RIDGE, j]) / np.sqrt(row[j])
                    )
                    for k in range(len(b)):
                        slope[k] -= change * row[k]
        if max(worst, keenness) <= goal:
            return True
        admitted = keenest if worst < 0.2 * keenness else -1
        if admitted >= 0:
            earlier = np.inf
        elif turn % WINDOW == WINDOW - 1:
            if worst > earlier / 2 and not singly:
                break
            earlier = worst
    return False


@kernel
def shrink(
    tolls: Array, members: Index, starts: Index, metric: Matrix, pulls: Matrix, B: Matrix
) -> None:
    """B becomes the least of ½ metric·b² − pull·b with the tolls. Each is (lanes, coordinates)."""
    for lane in range(len(B)):
        for block in range(len(starts) - 1):
            own, j = members[starts[block] : starts[block + 1]], members[starts[block]]
            if len(own) > 1 or tolls[lane, NORM, j] > 0:
                _together(tolls[lane], own, metric[lane], pulls[lane], B[lane])
            else:
                B[lane, j] = _alone(tolls[lane], j, pulls[lane, j], metric[lane, j], B[lane, j])


@helper
def _alone(tolls: Matrix, j: int, pull: float, curvature: float, current: float) -> float:
    """Where a bend makes two minima, the one that lies downhill."""
    limit, bend, flat = tolls[LIMIT, j], tolls[BEND, j], tolls[FLAT, j]
    total, size, sign = curvature + tolls[RIDGE, j], abs(pull), 1.0 if pull > 0 else -1.0
    near, far, now = (size - limit) / total <= bend, size / total >= flat, sign * current
    if near and far and flat > bend:
        near = now <= bend or total * now + limit * (flat - now) / (flat - bend) > size
        near = near and now < flat
    if near:
        found = max(size - limit, 0.0) / total
    elif far:
        found = size / total
    else:
        concavity = limit / (flat - bend)
        found = min((size - concavity * flat) / (total - concavity), flat)
    return float(min(max(sign * found, tolls[LOWER, j]), tolls[UPPER, j]))


@helper
def _block_step(
    gram: Matrix,
    tolls: Matrix,
    block: Index,
    metric: Vector,
    b: Vector,
    slope: Vector,
    target: Vector,
    pulls: Vector,
    own: Vector,
) -> None:
    """A few steps within the block, which cost little beside telling the others."""
    for j in block:
        target[j], own[j] = b[j], slope[j]
    for step in range(INNER_STEPS):
        for j in block:
            pulls[j] = metric[j] * target[j] + own[j]
        if _together(tolls, block, metric, pulls, target) == 0 or step == INNER_STEPS - 1:
            break
        for j in block:
            own[j] = slope[j]
            for k in block:
                own[j] -= gram[j, k] * (target[k] - b[k])


@helper
def _together(tolls: Matrix, block: Index, metric: Vector, pulls: Vector, found: Vector) -> float:
    """The block's radius is a root in one variable (Yang and Hastie, 2024). `pulls` is spent."""
    squares = 0.0
    for j in block:
        limit = tolls[LIMIT, j]
        pulls[j] -= min(max(pulls[j], -limit), limit)
        if (tolls[UPPER, j] if pulls[j] > 0 else tolls[LOWER, j]) == 0:
            pulls[j] = 0
        if tolls[NORM, j] > 0:
            squares += (pulls[j] / tolls[NORM, j]) ** 2
    radius, low, high = 0.0, 0.0, np.inf
    for _ in range(50 if squares > 1 else 0):
        squares, falling = 0.0, 0.0
        for j in block:
            norm, total = tolls[NORM, j], metric[j] + tolls[RIDGE, j]
            if norm > 0:
                rate = total / (total * radius + norm * norm)
                share = norm * abs(pulls[j]) * rate / total
                bound = norm * (tolls[UPPER, j] if pulls[j] > 0 else -tolls[LOWER, j])
                if share * radius > bound:
                    share, rate = bound / radius, 1 / radius
                squares += share * share
                falling += share * share * rate
        step = squares * (np.sqrt(squares) - 1) / falling
        low, high = (radius, high) if step > 0 else (low, radius)
        radius += step
        if abs(step) <= 1e-9 * radius:  # the next would be its square
            break
        if not low < radius < high:  # as a bound can make it
            radius = (low + high) / 2
    for j in block:
        norm, total = tolls[NORM, j], metric[j] + tolls[RIDGE, j]
        value = pulls[j] * radius / (total * radius + norm * norm) if norm > 0 else pulls[j] / total
        found[j] = min(max(value, tolls[LOWER, j]), tolls[UPPER, j])
    return radius
