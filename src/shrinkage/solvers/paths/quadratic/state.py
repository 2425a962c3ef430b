"""What the descent's kernel works on, for eight lanes."""

from typing import NamedTuple

from shrinkage.arrays import Index, Matrix, Vector
from shrinkage.design.sweeps.columns import Columns, move, product
from shrinkage.runtime.jit import always_compiled, inlined, kernel
from shrinkage.runtime.simd import LANES, double, entry, get, larger, put, root, single

# The rows of `State.terms` for each coordinate, and of the kernel's `points` for each λ.
B, BEFORE, METRIC, GRADIENT, L1, RIDGE, NEWER, OLDER, CENTRE, TERM_ROWS = range(10)
LAM, RIDGE_LAM, PACE, LEADS, SHARE, FLOOR, RADIUS, EXCESS, DISTANCE, POINT_ROWS = range(10)
RUNS = 256  # the most runs of sparse columns that a cycle shuffles
CANCELLED = 1e-3  # of a column's curvature: the least that centring in float32 is trusted to leave


class State(NamedTuple):
    """`METRIC` is a diagonal that lies above each block's part of the Hessian."""

    terms: Matrix
    fallen: Matrix  # what `product` needs, to tell how far each gradient has fallen
    fallen_before: Matrix
    members: Index  # the coordinates, block by block
    starts: Index  # of each block among them
    active: Index  # 1 for a block that is not 0 in every lane
    visited: Index  # the last point at which each block was looked at
    wakes: Matrix  # the λ below which it is to be looked at again
    intercepts: int  # their ridge does not grow with λ
    work: Matrix  # three rows for each member of a block
    tile: Matrix  # and one in float32
    order: Index  # of the blocks in a cycle
    seed: Index  # one number, from which the next order comes


@inlined
def shuffle(state: State, in_runs: bool) -> None:
    """By Fisher and Yates, with Lehmer's generator, so that every fit takes the same steps.

    Sparse columns go `in_runs` of neighbours, since fetching each costs as much as its update.
    """
    order, seed = state.order, entry(state.seed, 0)
    run = 1 + in_runs * len(order) // RUNS
    for last in range(1, len(order) // run):
        seed = seed * 48271 % 2147483647
        one, other = last * run, (seed * (last + 1) >> 31) * run
        for k in range(run):
            order[one + k], order[other + k] = entry(order, other + k), entry(order, one + k)
    state.seed[0] = seed


@always_compiled
@kernel
def lay_out(
    given: tuple[Matrix, ...], lanes: Index, diagonal: Matrix, overlap: Vector, terms: Matrix
) -> None:
    """Fill `State.terms` for these lanes of what is `given`: the rows from `GRADIENT` on.

    A matrix with one column serves every lane.
    """
    for row in range(len(given)):
        source, width = given[row], given[row].shape[1]
        for j in range(len(diagonal)):
            target = terms[j * TERM_ROWS + GRADIENT + row]
            for lane in range(LANES):
                target[lane] = entry(source, j * width + entry(lanes, lane) * (width > 1))
    largest = double(0.0)
    for j in range(len(diagonal)):
        largest = larger(largest, get(diagonal, j))
    for j in range(len(diagonal)):
        at = j * TERM_ROWS
        for row in range(B, METRIC):
            put(terms, at + row, get(terms, at + CENTRE))
        metric = larger(get(diagonal, j), 0.0) + (1e-12 * largest + 1e-250)
        put(terms, at + METRIC, metric * overlap[j])


@always_compiled
@kernel
def shift_terms(
    columns: Columns, centres: Matrix, state: State, shift: Vector, shifts: Matrix
) -> None:
    """Restate the quadratic for sparse columns, which the descent sees without their `shift`.

    It sees them centred by each lane's curvature, if `centres` has room for that. `shifts`
    gets what is thus added to each, and the intercepts are then measured from the centre's.
    """
    terms, fallen, outputs = state.terms, state.fallen, state.intercepts
    for j in range(len(shift)):
        put(shifts, j, double(shift[j]))
    if len(centres):
        move(columns, 0, single(1.0), fallen)
        total = root(product(columns, 0, fallen)) + 1e-15
        put(centres, 0, total)
        for j in range(1, len(centres)):
            put(centres, j, product(columns, j, fallen) / total)
            own, at = double(get(centres, j)), j * TERM_ROWS + METRIC
            put(shifts, j, get(shifts, j) - own / double(total))
            metric = get(terms, at)
            put(terms, at, larger(metric - get(columns.scale, 0) * own * own, CANCELLED * metric))
        for i in range(len(fallen)):
            put(fallen, i, single(0.0))
    for output in range(outputs):
        first = output * TERM_ROWS
        origin = get(terms, first + CENTRE)
        slope = get(terms, first + GRADIENT) - get(terms, first + RIDGE) * origin
        newer, older = get(terms, first + NEWER) - origin, get(terms, first + OLDER) - origin
        for j in range(1, len(shift)):
            at, own = (j * outputs + output) * TERM_ROWS, get(shifts, j)
            newer -= own * (get(terms, at + NEWER) - get(terms, at + CENTRE))
            older -= own * (get(terms, at + OLDER) - get(terms, at + CENTRE))
            put(terms, at + GRADIENT, get(terms, at + GRADIENT) + own * slope)
        put(terms, first + GRADIENT, slope)
        put(terms, first + NEWER, newer)
        put(terms, first + OLDER, older)
        for row in B, BEFORE, CENTRE:
            put(terms, first + row, double(0.0))


@always_compiled
@kernel
def unshift(state: State, shifts: Matrix, found: Matrix) -> None:
    """The intercepts of the fits that were found, but for the centre's own."""
    outputs, count = state.intercepts, len(state.members)
    for first in range(0, len(found), count):
        for output in range(outputs):
            total = get(found, first + output)
            for j in range(1, len(shifts)):
                own = j * outputs + output
                change = get(found, first + own) - get(state.terms, own * TERM_ROWS + CENTRE)
                total += get(shifts, j) * change
            put(found, first + output, total)
