"""Each penalty's proximal step, in lanes: minimise ½·curvature·b² − linear·b + the penalty."""

from typing import NamedTuple

from shrinkage.arrays import Index, Matrix
from shrinkage.runtime.jit import inlined
from shrinkage.runtime.simd import (
    Lanes,
    any_above,
    double,
    get,
    if_above,
    larger,
    put,
    root,
    size,
    smaller,
)


class Bounds(NamedTuple):
    """As in `PenaltyWeights`, with a row of eight lanes for each coordinate."""

    lower: Matrix
    upper: Matrix


class Bends(NamedTuple):
    bends: Matrix
    flats: Matrix


Norms = Matrix


@inlined
def concave_step(
    bends: Bends, j: int, lam: Lanes, linear: Lanes, curvature: Lanes, current: Lanes, l1: Lanes
) -> Lanes:
    """MCP's and SCAD's. Where there are two minima, the one that lies downhill of `current`."""
    bend, flat = lam * get(bends.bends, j), lam * get(bends.flats, j)
    amount, sign = size(linear), if_above(linear, 0.0, 1.0, -1.0)
    now, width = sign * current, larger(flat - bend, 1e-300)
    near, far = larger(amount - l1, 0.0) / curvature, amount / curvature
    concavity = l1 / width
    between = smaller((amount - concavity * flat) / (curvature - concavity), flat)
    downhill = if_above(curvature * now + concavity * (flat - now), amount, near, far)
    either = if_above(now, bend, if_above(flat, now, downhill, far), near)
    found = if_above(
        near, bend, if_above(flat, far, between, far), if_above(flat, far, near, either)
    )
    return sign * found


@inlined
def group_step(
    norms: Norms,
    bounds: Bounds | None,
    members: Index,
    first: int,
    last: int,
    lam: Lanes,
    work: Matrix,
) -> None:
    """`work` holds each member's linear part, curvature and value, which the answer replaces.

    The block's norm is a root in one variable (Yang and Hastie, 2024).
    """
    squares = radius = double(0.0)
    for place in range(first, last):
        j, at = members[place], 3 * (place - first)
        linear, norm = get(work, at), lam * get(norms, j)
        if bounds is not None:
            room = _room(bounds, j, linear)
            linear = if_above(room, 0.0, linear, 0.0)
            put(work, at, linear)
        share, part = if_above(norm, 0.0, linear / norm, 0.0), norm * get(work, at + 2)
        squares, radius = squares + share * share, radius + part * part
    entering, low, high = squares, double(0.0), double(1e300)
    radius = if_above(entering, 1.0, root(radius), 0.0)
    for _ in range(50 if any_above(entering, 1.0) else 0):
        squares = falling = double(0.0)
        for place in range(first, last):
            j, at = members[place], 3 * (place - first)
            linear, curvature, norm = get(work, at), get(work, at + 1), lam * get(norms, j)
            inverse = 1.0 / larger(curvature * radius + norm * norm, 1e-300)
            share, rate = norm * size(linear) * inverse, curvature * inverse
            if bounds is not None:
                room = _room(bounds, j, linear)
                rate = if_above(share * radius, norm * room, 1.0 / radius, rate)
                share = if_above(share * radius, norm * room, norm * room / radius, share)
            part = if_above(norm, 0.0, share * share, 0.0)
            squares, falling = squares + part, falling + if_above(norm, 0.0, part * rate, 0.0)
        step = if_above(entering, 1.0, squares * (root(squares) - 1.0) / falling, 0.0)
        low, high = if_above(step, 0.0, radius, low), if_above(0.0, step, radius, high)
        # Newton's step may leave the bracket if a bound holds, or if it starts above the root.
        halved, moved = if_above(low, 0.0, (low + high) / 2.0, high / 8.0), radius + step
        radius = if_above(low, moved, halved, if_above(moved, high, halved, moved))
        if not any_above(size(step), 1e-7 * radius):  # the next would be its square
            break
    for place in range(first, last):
        j, at = members[place], 3 * (place - first)
        linear, curvature, norm = get(work, at), get(work, at + 1), lam * get(norms, j)
        shrunk = linear * radius / larger(curvature * radius + norm * norm, 1e-300)
        put(work, at + 2, if_above(norm, 0.0, shrunk, linear / curvature))


@inlined
def _room(bounds: Bounds, j: int, linear: Lanes) -> Lanes:
    """Between 0 and the bound that a coordinate is pulled towards."""
    return if_above(linear, 0.0, get(bounds.upper, j), 0.0 - get(bounds.lower, j))
