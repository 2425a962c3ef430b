"""A sparse matrix times many lanes. The inner loops are LLVM code, to stay in registers."""

from typing import Any

import numpy as np
import scipy.sparse
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from shrinkage.arrays import Array, Index, Matrix, Vector, aligned_zeros, read_only
from shrinkage.runtime.jit import kernel, with_twin
from shrinkage.runtime.vectors import INDEX, add_multiple, counting, load, store, variable

WORTH_A_KERNEL = 200_000  # entries × lanes


def product(matrix: Any, lanes: Matrix) -> Matrix:
    """Of a CSR or CSC matrix and a dense one of the same type."""
    if matrix.nnz * lanes.shape[1] < WORTH_A_KERNEL or lanes.shape[1] < 4:
        return np.asarray(matrix @ lanes)
    found = aligned_zeros((matrix.shape[0], lanes.shape[1]), lanes.dtype.type)
    loop = _gathered if matrix.format == "csr" else _scattered
    loop(*_parts(matrix), read_only(np.ascontiguousarray(lanes)), found)
    return found


def gram(matrix: Any, shift: Vector, weights: Vector) -> Matrix:
    """Zᵀ·diag(weights)·Z, where Z is the matrix less `shift`. Its first column is ones."""
    shape, weights = (matrix.shape[1],) * 2, np.ascontiguousarray(weights, np.float64)
    found = np.empty(shape, matrix.dtype)
    _gram(*_parts(matrix.tocsr()), weights, shift, np.zeros(shape), found)
    return found


def _parts(matrix: Any) -> tuple[Index, Index, Array]:
    starts, places = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
    return starts, read_only(places), read_only(matrix.data)


def _by_rows(starts: Index, places: Index, values: Array, columns: int) -> Any:
    return scipy.sparse.csr_array((values, places, starts), (len(starts) - 1, columns))


def _gathered_plainly(starts: Index, places: Index, values: Array, B: Array, out: Array) -> None:
    out[:] = _by_rows(starts, places, values, len(B)) @ B


def _scattered_plainly(starts: Index, places: Index, values: Array, B: Array, out: Array) -> None:
    out += _by_rows(starts, places, values, len(out)).T @ B


def _gram_plainly(
    starts: Index,
    places: Index,
    values: Array,
    weights: Vector,
    shift: Vector,
    half: Matrix,
    out: Array,
) -> None:
    X = _by_rows(starts, places, values.astype(np.float64), len(out))
    raw = (X.T @ (X * weights[:, None])).toarray()
    half[:] = raw / 2 - np.outer(shift, raw[0] - raw[0, 0] / 2 * shift)
    out[:] = half + half.T


@with_twin(_gathered_plainly)
@kernel
def _gathered(starts: Index, places: Index, values: Array, B: Array, out: Array) -> None:
    lanes, size = B.shape[1], B.itemsize
    for i in range(len(out)):
        entries = places[starts[i] :].ctypes.data, values[starts[i] :].ctypes.data
        count, first = starts[i + 1] - starts[i], 0
        while first < lanes:
            dense = B.ctypes.data + first * size, out[i].ctypes.data + first * size
            if first + 16 <= lanes:
                first += _gather_16(
                    values, entries[0], entries[1], count, lanes, dense[0], dense[1]
                )
            elif first + 4 <= lanes:
                first += _gather_4(values, entries[0], entries[1], count, lanes, dense[0], dense[1])
            else:
                first += _gather_1(values, entries[0], entries[1], count, lanes, dense[0], dense[1])


@with_twin(_scattered_plainly)
@kernel
def _scattered(starts: Index, places: Index, values: Array, B: Array, out: Array) -> None:
    lanes, size = B.shape[1], B.itemsize
    for i in range(len(B)):
        entries = places[starts[i] :].ctypes.data, values[starts[i] :].ctypes.data
        count, first = starts[i + 1] - starts[i], 0
        while first < lanes:
            dense = out.ctypes.data + first * size, B[i].ctypes.data + first * size
            if first + 16 <= lanes:
                first += _spread_16(
                    values, entries[0], entries[1], count, lanes, dense[0], dense[1]
                )
            elif first + 4 <= lanes:
                first += _spread_4(values, entries[0], entries[1], count, lanes, dense[0], dense[1])
            else:
                first += _spread_1(values, entries[0], entries[1], count, lanes, dense[0], dense[1])


@with_twin(_gram_plainly)
@kernel
def _gram(
    starts: Index,
    places: Index,
    values: Array,
    weights: Vector,
    shift: Vector,
    half: Matrix,
    out: Array,
) -> None:
    """Each pair of entries is added once, to `half`, which comes as zeros."""
    for i in range(len(weights)):
        for a in range(starts[i], starts[i + 1]):
            row, amount = half[places[a]], weights[i] * values[a]
            row[places[a]] += amount * values[a] / 2
            for b in range(a + 1, starts[i + 1]):
                row[np.uint32(places[b])] += amount * values[b]
    size, total = len(out), 2 * half[0, 0]
    for j in range(size):
        half[0, j], half[j, 0] = half[0, j] + half[j, 0], 0 if j else total
    for top in range(0, size, 16):  # in strips, so that the mirrored half stays in cache
        for j in range(top, size):
            theirs = half[0, j] - total / 2 * shift[j]
            for i in range(top, min(top + 16, j + 1)):
                own = half[0, i] - total / 2 * shift[i]
                raw = half[i, j] + half[j, i] if j else total
                out[i, j] = out[j, i] = raw - shift[i] * theirs - shift[j] * own


def _along_entries(width: int, gathering: bool) -> Any:
    """Over one line's entries: own = Σ value·many[place], or else many[place] += value·own."""

    def typed(
        typing: Any, like: Any, places: Any, values: Any, count: Any, step: Any, many: Any, own: Any
    ) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            _, places, values, count, step, many, own = arguments
            number = context.get_value_type(like.dtype)
            vector, size = ir.VectorType(number, width), INDEX(like.dtype.bitwidth // 8)
            total, held = variable(builder, vector(None)), load(builder, own, vector)
            with counting(builder, count) as entry:
                place = builder.sext(load(builder, places, ir.IntType(32), entry), INDEX)
                line = builder.add(many, builder.mul(place, builder.mul(step, size)))
                value, theirs = load(builder, values, number, entry), load(builder, line, vector)
                if gathering:
                    add_multiple(builder, total, theirs, value)
                else:
                    builder.store(theirs, total)
                    add_multiple(builder, total, held, value)
                    store(builder, builder.load(total), line)
            if gathering:
                store(builder, builder.load(total), own)
            return INDEX(width)

        return types.int64(like, *[types.int64] * 6), emit

    return intrinsic(typed)


_gather_16, _gather_4, _gather_1 = (_along_entries(width, True) for width in (16, 4, 1))
_spread_16, _spread_4, _spread_1 = (_along_entries(width, False) for width in (16, 4, 1))
