"""Coordinate descent on a penalised quadratic, in eight lanes at once, for one λ after another.

Each cycle takes the blocks in a new order: on columns that share a factor, as genes and spectra do,
a fixed one needs ten times the cycles (Sun and Ye, 2021). Cycles carry Nesterov's momentum, which a
lane drops when it overshoots (O'Donoghue and Candès, 2015).

The coefficients and their gradient at the centre are float64. Only the change in the
gradient is float32, so a caller that recentres the quadratic can reach any accuracy.

A part that a penalty or a loss lacks is None, so that Numba compiles nothing for it.
"""

from shrinkage.arrays import Matrix
from shrinkage.design.sweeps.columns import (
    Columns,
    Coupling,
    couple,
    is_tiled,
    move,
    move_then_product,
    moves,
    product,
    products,
    squared_length,
)
from shrinkage.penalties.prox import Bends, Bounds, Norms, concave_step, group_step
from shrinkage.runtime.jit import always_compiled, kernel
from shrinkage.runtime.simd import (
    any_above,
    double,
    entry,
    get,
    if_above,
    larger,
    put,
    root,
    single,
    size,
    smaller,
)
from shrinkage.solvers.paths.quadratic.lane_factors import Factors, cycles_worth, newton_step
from shrinkage.solvers.paths.quadratic.state import (
    BEFORE,
    CENTRE,
    DISTANCE,
    EXCESS,
    FLOOR,
    GRADIENT,
    L1,
    LAM,
    LEADS,
    METRIC,
    NEWER,
    OLDER,
    PACE,
    POINT_ROWS,
    RADIUS,
    RIDGE,
    RIDGE_LAM,
    SHARE,
    TERM_ROWS,
    B,
    State,
    shuffle,
)

ROUNDING = 1e-12  # of the squared distance from the centre: what float32 leaves in a step
GROWN, TAMED = 3.0, 0.75  # of the least squared step; and of the momentum
KEEN = 0.4  # of the largest squared violation: a concave penalty admits no weaker one with it


@always_compiled
@kernel
def descend(
    columns: Columns,
    coupling: Coupling | None,
    bounds: Bounds | None,
    bends: Bends | None,
    norms: Norms | None,
    factors: Factors | None,
    state: State,
    points: Matrix,
    found: Matrix,
    most: int,
    resumed: bool,
) -> tuple[int, int]:
    """Solve each point into `found`, until one lies beyond its radius or the cycles run out.

    Each starts straight on from the last two fits, and ends once its steps are a share of its
    distance from the last. Under a convex penalty, the sequential strong rule (with twice its usual
    margin) leaves a block at 0 out of later points. Returns the points solved and the cycles made.
    """
    terms, fallen, fallen_before, members, starts, active, visited, wakes = state[:8]
    intercepts, work = state.intercepts, state.work
    scale, count, made, total = get(columns.scale, 0), len(members), 0, double(0.0)
    for point in range(len(points) // POINT_ROWS):
        given = point * POINT_ROWS
        lam, ridge_lam = get(points, given + LAM), get(points, given + RIDGE_LAM)
        momentum, pace = double(0.0), double(1.0)
        threshold, every, starting = double(1e300), True, not (resumed and point == 0)
        unaided, shortest, allowed = 0, double(1e300), double(1.0)
        while True:
            for i in range(len(fallen)):
                own = get(fallen, i)
                put(fallen, i, own + single(momentum) * (own - get(fallen_before, i)))
                put(fallen_before, i, own)
            if coupling is not None:
                for i in range(len(fallen)):
                    put(coupling.start, i, get(fallen, i))
            stepped = speed = agreement = distance = waiting = double(0.0)
            skipped, living, late, late_step = False, 0, -1, single(0.0)
            if bends is None and not starting:
                shuffle(state, len(columns.places) > 0)
            for turn in range(len(state.order)):
                block = entry(state.order, turn)
                if not entry(active, block):
                    if starting or not every:
                        skipped = True
                        continue
                    is_asleep = bends is None and entry(visited, block) < point
                    if is_asleep and not any_above(get(wakes, block), lam):
                        continue
                first, end, alive = entry(starts, block), entry(starts, block + 1), False
                level = double(0.0)
                together = norms is not None and is_tiled(columns) and not starting
                if norms is not None and together:
                    products(columns, members, first, end, fallen, state.tile)
                for place in range(first, end):
                    j, slot = entry(members, place), 3 * (place - first)
                    at = j * TERM_ROWS
                    if starting:  # but not through a corner
                        newer = get(terms, at + NEWER)
                        to = newer + get(points, given + PACE) * (newer - get(terms, at + OLDER))
                        if j >= intercepts:
                            cornered = if_above(newer * to, 0.0, to, 0.0)
                            to = if_above(get(terms, at + L1), 0.0, cornered, to)
                            to = if_above(size(newer), 0.0, to, 0.0)
                        put(work, slot + 2, to)
                        continue
                    now, metric = get(terms, at + B), get(terms, at + METRIC)
                    ahead = now + momentum * (now - get(terms, at + BEFORE))
                    if together:
                        fall = get(state.tile, place - first)
                    elif norms is None and late >= 0:
                        fall, late = move_then_product(columns, late, late_step, j, fallen), -1
                    else:
                        fall = product(columns, j, fallen)
                    slope = get(terms, at + GRADIENT) - scale * double(fall)
                    slope -= columns.damping * metric * (ahead - get(terms, at + NEWER))
                    linear, l1 = metric * ahead + slope, lam * get(terms, at + L1)
                    ridge = get(terms, at + RIDGE)
                    curvature = metric + (ridge if j < intercepts else ridge * ridge_lam)
                    shrunk = linear - smaller(larger(linear, 0.0 - l1), l1)
                    if every:
                        weight = get(terms, at + L1)
                        if norms is not None:
                            weight = if_above(get(norms, j), 0.0, get(norms, j), weight)
                        entering = linear / larger(weight, 1e-100)
                        level += entering * entering
                    if norms is not None:
                        put(work, slot, shrunk)
                        put(work, slot + 1, curvature)
                        put(work, slot + 2, now)
                    elif bends is not None:
                        to = concave_step(bends, j, lam, linear, curvature, now, l1)
                        if bounds is not None:
                            to = larger(to, get(bounds.lower, j))
                        violation = if_above(size(to), 0.0, shrunk * shrunk / curvature, 0.0)
                        violation = if_above(size(now), 0.0, 0.0, if_above(l1, 0.0, violation, 0.0))
                        held = if_above(threshold, violation, violation, 0.0)
                        waiting, alive = larger(waiting, held), alive or any_above(held, 0.0)
                        put(work, slot + 2, if_above(held, 0.0, 0.0, to))
                    else:
                        put(work, slot + 2, shrunk / curvature)
                if norms is not None and not starting:
                    group_step(norms, bounds, members, first, end, lam, work)
                for place in range(first, end):
                    j, to = entry(members, place), get(work, 3 * (place - first) + 2)
                    at = j * TERM_ROWS
                    if bounds is not None:
                        to = smaller(larger(to, get(bounds.lower, j)), get(bounds.upper, j))
                    now, metric = get(terms, at + B), get(terms, at + METRIC)
                    ahead = now + momentum * (now - get(terms, at + BEFORE))
                    if together:
                        put(state.tile, place - first, single(to - ahead))
                    elif any_above(size(to - ahead), 0.0):
                        if norms is None and is_tiled(columns) and not starting:
                            late, late_step = j, single(to - ahead)  # in the next product's pass
                        else:
                            move(columns, j, single(to - ahead), fallen)
                    put(terms, at + BEFORE, now)
                    put(terms, at + B, to)
                    step, change, away = to - ahead, to - now, to - get(terms, at + NEWER)
                    sizes = size(to) + size(now) + size(ahead) + size(away)
                    alive = alive or any_above(sizes + size(get(terms, at + CENTRE)), 0.0)
                    stepped += metric * step * step
                    speed += metric * change * change
                    agreement += metric * step * change
                    distance += metric * away * away
                if norms is not None and together and alive:
                    moves(columns, members, first, end, fallen, state.tile)
                if every and not starting:
                    put(wakes, block, double(1e300) if alive else (root(level) + 2.0 * lam) / 3.0)
                    visited[block] = point
                active[block], living = alive, living + alive
            if late >= 0:
                move(columns, late, late_step, fallen)
            if coupling is not None:
                couple(columns, coupling, fallen)
            if starting:
                starting = False
                continue

            share, made = get(points, given + SHARE), made + 1
            goal = (
                share * share * distance
                + get(points, given + FLOOR)
                + ROUNDING * size(scale * total)
            )
            excess = larger(larger(speed, stepped), waiting) - goal
            put(points, given + EXCESS, excess)
            every = not any_above(excess, 0.0)
            if every and not skipped:
                break
            if made >= most and not every:
                return point, made
            unaided += 1
            is_slow = factors is not None and unaided > cycles_worth(columns, factors, living)
            if factors is not None and is_slow and not every:
                newton_step(columns, coupling, state, factors, lam, ridge_lam)
                momentum, pace, unaided, every = double(0.0), double(1.0), 0, True
            elif bends is not None:  # the keenest enter first, once the others have nearly settled
                threshold = if_above(waiting, 4.0 * stepped, KEEN * waiting, 1e300)
            else:
                # Momentum can make a cycle unstable, so each time that steps grow, less is allowed.
                limit = GROWN * shortest
                pace = if_above(stepped, limit, 1.0, if_above(0.0, agreement, 1.0, pace))
                allowed = if_above(stepped, limit, TAMED * allowed, allowed)
                shortest = if_above(stepped, limit, stepped, smaller(shortest, stepped))
                following = (1.0 + root(1.0 + 4.0 * pace * pace)) / 2.0
                momentum, pace = smaller((pace - 1.0) / following, allowed), following

        diagonal, leads = columns.by_rows and coupling is None, get(points, given + LEADS)
        total = squared_length(columns, fallen) if diagonal else double(0.0)
        for block in range(len(starts) - 1):
            for place in range(entry(starts, block), entry(starts, block + 1)):
                j = entry(members, place)
                if not entry(active, block):
                    put(found, point * count + j, double(0.0))
                    continue
                at = j * TERM_ROWS
                now, newer = get(terms, at + B), get(terms, at + NEWER)
                if not diagonal:
                    total += (now - get(terms, at + CENTRE)) * double(product(columns, j, fallen))
                put(found, point * count + j, now)
                put(terms, at + OLDER, if_above(leads, 0.0, newer, get(terms, at + OLDER)))
                put(terms, at + NEWER, if_above(leads, 0.0, now, newer))
        put(points, given + DISTANCE, scale * total)
        if any_above(scale * total, get(points, given + RADIUS)):
            return point + 1, made
    return len(points) // POINT_ROWS, made
