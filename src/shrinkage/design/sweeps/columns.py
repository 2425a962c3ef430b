"""A Hessian in eight lanes, as coordinate descent reads it: one coordinate at a time, in float32.

The descent keeps a vector `fallen`. By rows it is h∘ZΔ, and the Hessian times Δ is Zᵀ times that.
Otherwise the Hessian is formed, and `fallen` is the product itself.

Sparse columns are centred without filling them in: that takes ccᵀ from their Hessian, and parts
them from the intercept. `fallen` then has two more rows: cᵀΔ over them, and the intercept's part.
"""

from typing import NamedTuple, Self

import numpy as np

from shrinkage.arrays import (
    AnyMatrix,
    Array,
    Index,
    Matrix,
    Vector,
    aligned_empty,
    is_sparse,
    read_only,
)
from shrinkage.runtime.jit import brief_kernel, inlined, kernel, with_twin
from shrinkage.runtime.simd import LANES, Lanes, double, entry, get, if_above, put, single

EACH_LANE = np.arange(LANES)
FEW_ROWS = 300  # NumPy packs so many before a kernel has been called


class Columns(NamedTuple):
    """Those of Z, or of a Hessian that the lanes share. With no values, each has its own."""

    starts: Index
    places: Index  # of a sparse matrix's entries
    values: Vector
    length: int  # of a column
    by_rows: bool
    outputs: int
    lanes: Matrix  # by rows: h, output by output
    scale: Matrix  # one row: what multiplies each lane's Hessian
    damping: float = 0.0  # of the diagonal, since rounding may leave a flat direction curving down
    centres: Matrix = np.empty((0, LANES), np.float32)  # c, if they are centred

    @classmethod
    def of(cls, matrix: AnyMatrix, by_rows: bool, outputs: int, scale: Matrix) -> Self:
        """`matrix` is in float32, and stored by columns."""
        length, count = matrix.shape
        if is_sparse(matrix):
            starts, places = (
                matrix.indptr.astype(np.int64),
                matrix.indices.astype(np.int32, copy=False),
            )
            values = matrix.data
        else:
            starts, places = length * np.arange(count + 1), np.empty(0, np.int32)
            values = matrix.T.ravel()
        nothing = np.empty((0, LANES), np.float32)
        return cls(starts, places, values, length, by_rows, outputs, nothing, scale)

    @classmethod
    def interleaved(
        cls,
        lanes: Matrix,
        pattern: tuple[Index, Index] | None,
        size: int,
        outputs: int,
        scale: Matrix,
    ) -> Self:
        starts, places = pattern or (size * np.arange(size + 1), np.empty(0, np.int32))
        return cls(starts, places, np.empty(0, np.float32), size, False, outputs, lanes, scale)


class Coupling(NamedTuple):
    """A Hessian in η that is not diagonal: diag(own) − diag(e)·Tᵀ·diag(c)·T·diag(e).

    T is a list of additions among nodes, of which the first are the rows and the last its terms.
    """

    own: Matrix
    e: Matrix
    c: Matrix
    sources: Index
    targets: Index
    factors: Matrix  # of the last additions; the others' are 1
    nodes: Matrix
    start: Matrix  # `fallen`, when the cycle began
    trace: Vector

    @classmethod
    def of(
        cls,
        own: Matrix,
        e: Matrix,
        c: Matrix,
        additions: tuple[Index, Index, Matrix],
        nodes: int,
        trace: Vector,
    ) -> Self:
        sources, targets, factors = additions
        own, e, c, factors = (packed(each, EACH_LANE) for each in (own, e, c, factors))
        return cls(
            own,
            e,
            c,
            sources,
            targets,
            factors,
            np.empty((nodes, LANES)),
            np.empty(e.shape, np.float32),
            trace,
        )


def padded(lanes: Index) -> Index:
    """Eight from as many or fewer. Those to spare repeat the last."""
    return lanes.take(EACH_LANE, mode="clip")


def packed(values: Array, lanes: Index, kind: type = np.float64) -> Matrix:
    """Eight lanes of a matrix. Its last stands for any that it lacks."""
    if len(values) <= FEW_ROWS:
        return values.take(lanes, 1, mode="clip").astype(kind, copy=False)
    found, own = aligned_empty((len(values), LANES), kind), np.minimum(lanes, values.shape[1] - 1)
    _take_lanes(read_only(np.ascontiguousarray(values)), own, found)
    return found


def interleaved(arrays: list[Array], factors: Vector) -> Matrix:
    """Up to eight arrays, each times its factor, as the lanes of one in float32."""
    own, kind = padded(np.arange(len(arrays))).tolist(), np.result_type(*arrays)
    flat = [read_only(np.ascontiguousarray(each, kind).ravel()) for each in arrays]
    found = aligned_empty((len(flat[0]), LANES), np.float32)
    _interleave(tuple(flat[place] for place in own), factors[own], found)
    return found


def _interleave_plainly(arrays: tuple[Vector, ...], factors: Vector, found: Matrix) -> None:
    found[:] = np.transpose(arrays) * factors


@with_twin(_interleave_plainly)
@brief_kernel
def _interleave(arrays: tuple[Vector, ...], factors: Vector, found: Matrix) -> None:
    for first in range(0, len(found), 256):  # so that `found` stays in cache
        for lane in range(LANES):
            own, target = arrays[lane][first : first + 256], found[first : first + 256]
            for i in range(len(own)):
                target[i, lane] = own[i] * factors[lane]


def _take_plainly(values: Matrix, lanes: Index, found: Matrix) -> None:
    found[:] = values[:, lanes]


@with_twin(_take_plainly)
@brief_kernel
def _take_lanes(values: Matrix, lanes: Index, found: Matrix) -> None:
    for i in range(len(found)):
        for lane in range(LANES):
            found[i, lane] = values[i, np.uint64(lanes[lane])]


@inlined
def squared_length(columns: Columns, fallen: Matrix) -> Lanes:
    """Δᵀ·Hessian·Δ, of one that is given by rows."""
    total = double(0.0)
    for i in range(len(columns.lanes)):
        change, h = double(get(fallen, i)), double(get(columns.lanes, i))
        total += if_above(h, 0.0, change * change / h, 0.0)
    if len(columns.centres):
        common, own = double(get(fallen, columns.length)), double(get(fallen, columns.length + 1))
        total += own * own - common * common
    return total


@inlined
def product(columns: Columns, j: int, fallen: Matrix) -> Lanes:
    """Entry j of the Hessian times Δ."""
    a = b = c = d = e = f = g = h = single(0.0)
    if len(columns.centres):
        common = get(columns.centres, j) * get(fallen, columns.length + (j == 0))
        if j == 0:
            return common
        a -= common
    column, base, values = j, 0, columns.values
    if columns.outputs > 1:
        column, base = j // columns.outputs, j % columns.outputs * columns.length
    if not columns.by_rows:
        return a + get(fallen, base + column)
    first, last = entry(columns.starts, column), entry(columns.starts, column + 1)
    # Several sums, so that each addition need not wait for the one before.
    if len(columns.places) > 0:
        places = columns.places
        for k in range(first, last - 1, 2):
            a += get(fallen, base + entry(places, k)) * entry(values, k)
            b += get(fallen, base + entry(places, k + 1)) * entry(values, k + 1)
        if (last - first) & 1:
            a += get(fallen, base + entry(places, last - 1)) * entry(values, last - 1)
        return a + b
    base, rest = base - first, last - ((last - first) & 7)
    for k in range(first, rest, 8):
        a += get(fallen, base + k) * entry(values, k)
        b += get(fallen, base + k + 1) * entry(values, k + 1)
        c += get(fallen, base + k + 2) * entry(values, k + 2)
        d += get(fallen, base + k + 3) * entry(values, k + 3)
        e += get(fallen, base + k + 4) * entry(values, k + 4)
        f += get(fallen, base + k + 5) * entry(values, k + 5)
        g += get(fallen, base + k + 6) * entry(values, k + 6)
        h += get(fallen, base + k + 7) * entry(values, k + 7)
    for k in range(rest, last):
        a += get(fallen, base + k) * entry(values, k)
    return (a + b + (c + d)) + (e + f + (g + h))


@inlined
def move(columns: Columns, j: int, step: Lanes, fallen: Matrix) -> None:
    """Add `step` to entry j of Δ."""
    if len(columns.centres):
        row = columns.length + (j == 0)
        put(fallen, row, get(fallen, row) + step * get(columns.centres, j))
        if j == 0:
            return
    column, base, values, places, own = j, 0, columns.values, columns.places, columns.lanes
    if columns.outputs > 1:
        column, base = j // columns.outputs, j % columns.outputs * columns.length
    first, last = entry(columns.starts, column), entry(columns.starts, column + 1)
    if len(places) > 0 and len(values) == 0:
        for k in range(first, last):
            i = base + entry(places, k)
            put(fallen, i, get(fallen, i) + step * get(own, k))
    elif len(places) > 0:
        for k in range(first, last):
            i, change = base + entry(places, k), step * entry(values, k)
            put(fallen, i, get(fallen, i) + (change * get(own, i) if columns.by_rows else change))
    elif columns.by_rows:
        for k in range(first, last):
            i = base - first + k
            put(fallen, i, get(fallen, i) + step * entry(values, k) * get(own, i))
    elif len(values) > 0:
        for k in range(first, last):
            i = base - first + k
            put(fallen, i, get(fallen, i) + step * entry(values, k))
    else:
        for k in range(first, last):
            i = base - first + k
            put(fallen, i, get(fallen, i) + step * get(own, k))


@inlined
def is_tiled(columns: Columns) -> bool:
    """Whether a block's columns can share each pass over `fallen`, four at a time."""
    return columns.by_rows and columns.outputs == 1 and len(columns.places) == 0


@inlined
def move_then_product(columns: Columns, moved: int, step: Lanes, j: int, fallen: Matrix) -> Lanes:
    """Of tiled columns, in one pass."""
    values, own, length = columns.values, columns.lanes, columns.length
    x, y, rest = moved * length, j * length, length - (length & 3)
    a = b = c = d = single(0.0)
    for i in range(0, rest, 4):
        e = get(fallen, i) + step * entry(values, x + i) * get(own, i)
        f = get(fallen, i + 1) + step * entry(values, x + i + 1) * get(own, i + 1)
        g = get(fallen, i + 2) + step * entry(values, x + i + 2) * get(own, i + 2)
        h = get(fallen, i + 3) + step * entry(values, x + i + 3) * get(own, i + 3)
        a, b = a + e * entry(values, y + i), b + f * entry(values, y + i + 1)
        c, d = c + g * entry(values, y + i + 2), d + h * entry(values, y + i + 3)
        put(fallen, i, e)
        put(fallen, i + 1, f)
        put(fallen, i + 2, g)
        put(fallen, i + 3, h)
    for i in range(rest, length):
        e = get(fallen, i) + step * entry(values, x + i) * get(own, i)
        a += e * entry(values, y + i)
        put(fallen, i, e)
    return a + b + (c + d)


@inlined
def _four(columns: Columns, members: Index, place: int, end: int) -> tuple[int, int, int, int]:
    """Where their values start. The last column fills any places to spare."""
    length = columns.length
    return (
        length * entry(members, place),
        length * entry(members, min(place + 1, end - 1)),
        length * entry(members, min(place + 2, end - 1)),
        length * entry(members, min(place + 3, end - 1)),
    )


@inlined
def products(
    columns: Columns, members: Index, first: int, end: int, fallen: Matrix, found: Matrix
) -> None:
    """`product` of each member of a block."""
    values, half = columns.values, columns.length // 2
    for place in range(first, end, 4):
        w, x, y, z = _four(columns, members, place, end)
        last = get(fallen, 2 * half) if columns.length & 1 else single(0.0)
        a, b = (
            last * entry(values, w + columns.length - 1),
            last * entry(values, x + columns.length - 1),
        )
        c, d = (
            last * entry(values, y + columns.length - 1),
            last * entry(values, z + columns.length - 1),
        )
        e = f = g = h = single(0.0)
        for i in range(half):
            k = half + i
            one, other = get(fallen, i), get(fallen, k)
            a, b = a + one * entry(values, w + i), b + one * entry(values, x + i)
            c, d = c + one * entry(values, y + i), d + one * entry(values, z + i)
            e, f = e + other * entry(values, w + k), f + other * entry(values, x + k)
            g, h = g + other * entry(values, y + k), h + other * entry(values, z + k)
        put(found, place - first, a + e)
        put(found, place - first + 1, b + f)
        put(found, place - first + 2, c + g)
        put(found, place - first + 3, d + h)


@inlined
def moves(
    columns: Columns, members: Index, first: int, end: int, fallen: Matrix, steps: Matrix
) -> None:
    """`move` of each member of a block."""
    values = columns.values
    for spare in range(end - first, end - first + 3):
        put(steps, spare, single(0.0))
    for place in range(first, end, 4):
        w, x, y, z = _four(columns, members, place, end)
        a, b = get(steps, place - first), get(steps, place - first + 1)
        c, d = get(steps, place - first + 2), get(steps, place - first + 3)
        for i in range(columns.length):
            change = (
                a * entry(values, w + i)
                + b * entry(values, x + i)
                + c * entry(values, y + i)
                + d * entry(values, z + i)
            )
            put(fallen, i, get(fallen, i) + change * get(columns.lanes, i))


@inlined
def couple(columns: Columns, coupling: Coupling, fallen: Matrix) -> None:
    """In a cycle, a diagonal bound stands for the Hessian. Put the true one in its place."""
    nodes, sources, targets, rows = coupling.nodes, coupling.sources, coupling.targets, len(fallen)
    start = coupling.start
    first, plain = len(nodes) - len(coupling.c), len(sources) - len(coupling.factors)
    for i in range(len(nodes)):
        put(nodes, i, double(0.0))
    for i in range(rows):
        h = get(columns.lanes, i)
        change = if_above(h, 0.0, (get(fallen, i) - get(start, i)) / h, 0.0)
        put(fallen, i, change)
        put(nodes, i, double(change) * get(coupling.e, i))
    for k in range(len(sources)):
        added = get(nodes, entry(sources, k))
        if k >= plain:
            added *= get(coupling.factors, k - plain)
        put(nodes, entry(targets, k), get(nodes, entry(targets, k)) + added)
    for i in range(len(nodes)):
        put(nodes, i, get(nodes, i) * get(coupling.c, i - first) if i >= first else double(0.0))
    for k in range(len(sources) - 1, -1, -1):
        added = get(nodes, entry(targets, k))
        if k >= plain:
            added *= get(coupling.factors, k - plain)
        put(nodes, entry(sources, k), get(nodes, entry(sources, k)) + added)
    for i in range(rows):
        own = get(coupling.own, i) * double(get(fallen, i)) - get(coupling.e, i) * get(nodes, i)
        put(fallen, i, get(start, i) + single(own))


@kernel
def diagonal(columns: Columns, divisors: Matrix, found: Matrix) -> None:
    """Of a Hessian that is given by rows, whose h is first divided in place."""
    factors = 1.0 / get(divisors, 0)
    for i in range(len(columns.lanes)):
        h = double(get(columns.lanes, i)) * factors
        # A product with less might be denormal, which is slow.
        put(columns.lanes, i, single(if_above(double(1e-20), h, 0.0, h)))
    for j in range(len(found)):
        column, base = j // columns.outputs, j % columns.outputs * columns.length
        first, last = entry(columns.starts, column), entry(columns.starts, column + 1)
        a = b = c = d = single(0.0)
        for k in range(first, last - 3, 4):
            a += _weighted_square(columns, base, first, k)
            b += _weighted_square(columns, base, first, k + 1)
            c += _weighted_square(columns, base, first, k + 2)
            d += _weighted_square(columns, base, first, k + 3)
        for k in range(last - ((last - first) & 3), last):
            a += _weighted_square(columns, base, first, k)
        put(found, j, double(a + b + (c + d)) * get(columns.scale, 0))


@inlined
def _weighted_square(columns: Columns, base: int, first: int, k: int) -> Lanes:
    i = entry(columns.places, k) if len(columns.places) > 0 else k - first
    return get(columns.lanes, base + i) * (entry(columns.values, k) * entry(columns.values, k))
