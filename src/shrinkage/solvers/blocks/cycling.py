"""Descent one block at a time. `tolls` is a lane of `Shaped.packed`."""

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector
from shrinkage.runtime.jit import helper, kernel

LIMIT, RIDGE, LOWER, UPPER, BEND, FLAT, NORM = range(7)
WINDOW = 32  # cycles, in which the steps must halve for more to be worth while
INNER_STEPS = 8
KEEN = 0.3  # of the worst violation: a coordinate that enters in the same round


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
) -> bool:
    """Move b in some blocks. True once no step, over its column's norm, is above the goal.

    `metric` is a diagonal that lies above each block's part of the matrix.
    """
    target, pulls, own = work[0], work[1], work[2]
    earlier = np.inf
    for turn in range(most):
        worst = 0.0
        for block in blocks:
            first, last = starts[block], starts[block + 1]
            j = members[first]
            if last - first > 1 or tolls[NORM, j] > 0:
                _block_step(gram, tolls, members[first:last], metric, b, slope, target, pulls, own)
            elif b[j] == 0 and abs(slope[j]) <= tolls[LIMIT, j]:
                continue
            else:
                target[j] = _alone(tolls, j, metric[j] * b[j] + slope[j], metric[j], b[j])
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
        if worst <= goal:
            return True
        if turn % WINDOW == WINDOW - 1:
            if worst > earlier / 2:
                break
            earlier = worst
    return False


@kernel
def cycle_lanes(
    gram: Matrix,
    tolls: Array,
    members: Index,
    starts: Index,
    blocks: Index,
    metric: Vector,
    B: Matrix,
    slopes: Matrix,
    fallen: Matrix,
    work: Matrix,
) -> None:
    """Once, in each lane. `fallen` is what the slopes have lost, and becomes the steps."""
    slope, before = work[3], work[4]
    for lane in range(len(fallen)):
        b = B[lane]
        for j in range(len(b)):
            slope[j], before[j] = slopes[lane, j] - fallen[lane, j], b[j]
        cycle(gram, tolls[lane], members, starts, blocks, metric, b, slope, work, 0.0, 1)
        for j in range(len(b)):
            fallen[lane, j] = b[j] - before[j]


@kernel
def follow(
    gram: Matrix,
    tolls: Matrix,
    b: Vector,
    slope: Vector,
    slots: Index,
    room: Matrix,
    work: Matrix,
    goal: float,
) -> bool:
    """As `cycle`, for a penalty with bends.

    The keenest coordinates enter first, and only once the others have nearly settled, as on a path.
    Those that are in are cycled in a `room` of their own, whose float32 rounding is only a share of
    each round's change.
    """
    curved, before, scales, own, per_goal = room[len(b)], work[0], work[1], work[2], 1 / goal
    count, aim, slow = 0, -1.0, 0
    for j in range(len(b)):
        own[j], scales[j] = gram[j, j], 1 / np.sqrt(gram[j, j])
        if b[j] != 0 or tolls[LIMIT, j] == 0:
            count = _seated(gram, scales, j, slots, count, room)
    for _ in range(20 * len(b) + 100):
        for place in range(count):
            curved[place], before[place] = 0, b[slots[place]]
        for turn in range(WINDOW):
            worst = 0.0
            for place in range(count):
                j, row = slots[place], room[place]
                if b[j] != 0 or tolls[LIMIT, j] == 0:
                    change = slope[j] * scales[j] - float(curved[place]) * goal
                    target = b[j] + change * scales[j]
                    # Most coefficients lie where the penalty is flat, and stay there.
                    low = min(target, b[j]) if target > 0 else -max(target, b[j])
                    if low <= tolls[FLAT, j] or tolls[RIDGE, j] > 0:
                        target = _alone(tolls, j, own[j] * target, own[j], b[j])
                    change, b[j] = (target - b[j]) * own[j] * scales[j], target
                    worst, amount = max(worst, abs(change)), np.float32(change * per_goal)
                    for other in range(count):
                        curved[other] += amount * row[other]
            aim = max(goal, 0.02 * worst) if aim < 0 else aim
            if worst <= aim:
                break
            slow += turn == WINDOW - 1
        for place in range(count):
            change, row = b[slots[place]] - before[place], gram[slots[place]]
            for j in range(len(b) if change else 0):
                slope[j] -= change * row[j]
        first = 0.0
        for _admitted in range(len(b)):
            keenest, keenness = -1, max(goal, KEEN * first, 2 * worst)
            for j in range(len(b)):
                pull = max(slope[j], -slope[j] if tolls[LOWER, j] < 0 else 0.0)
                if (pull - tolls[LIMIT, j]) * scales[j] > keenness and b[j] == 0:
                    keenest, keenness = j, (pull - tolls[LIMIT, j]) * scales[j]
            if keenest < 0:
                break
            first, row = max(first, keenness), gram[keenest]
            b[keenest] = change = _alone(tolls, keenest, slope[keenest], row[keenest], 0.0)
            for j in range(len(b)):
                slope[j] -= change * row[j]
            count = _seated(gram, scales, keenest, slots, count, room)
        if first > 0:
            aim, slow = max(goal, 0.1 * first), 0
        elif worst <= goal:
            return True
        else:
            aim = max(goal, 1e-2 * worst)
        if slow > 20:
            break
    return False


@helper
def _seated(gram: Matrix, scales: Vector, j: int, slots: Index, count: int, room: Matrix) -> int:
    """The count of the coordinates that have a row in the room, once this one has."""
    for place in range(count):
        if slots[place] == j:
            return count
    slots[count] = j
    for place in range(count + 1):
        k = slots[place]
        room[count, place] = room[place, count] = gram[j, k] * scales[j] * scales[k]
    return count + 1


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
        radius, j = _together(tolls, block, metric, pulls, target), block[0]
        # Where the norm's own curvature outweighs the metric, the metric's excess does no harm.
        if step == INNER_STEPS - 1 or radius * metric[j] <= (step + 1) * tolls[NORM, j] ** 2:
            break
        for j in block:
            own[j] = slope[j]
            for k in block:
                own[j] -= gram[j, k] * (target[k] - b[k])


@helper
def _together(tolls: Matrix, block: Index, metric: Vector, pulls: Vector, found: Vector) -> float:
    """The block's radius is a root in one variable (Yang and Hastie, 2024). `pulls` is spent."""
    squares, radius = 0.0, 0.0
    for j in block:
        limit, radius = tolls[LIMIT, j], radius + (tolls[NORM, j] * found[j]) ** 2
        pulls[j] -= min(max(pulls[j], -limit), limit)
        if (tolls[UPPER, j] if pulls[j] > 0 else tolls[LOWER, j]) == 0:
            pulls[j] = 0
        if tolls[NORM, j] > 0:
            squares += (pulls[j] / tolls[NORM, j]) ** 2
    radius, low, high = np.sqrt(radius) if squares > 1 else 0.0, 0.0, np.inf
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
        if abs(step) <= 1e-8 * radius:  # the next would be its square
            break
        if not low < radius < high:  # as a bound, or a start above it, can make it
            radius = (low + high) / 2 if low > 0 else high / 8
    for j in block:
        norm, total = tolls[NORM, j], metric[j] + tolls[RIDGE, j]
        value = pulls[j] * radius / (total * radius + norm * norm) if norm > 0 else pulls[j] / total
        found[j] = min(max(value, tolls[LOWER, j]), tolls[UPPER, j])
    return radius
