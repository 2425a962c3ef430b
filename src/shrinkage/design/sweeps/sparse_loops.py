"""A sparse matrix times many lanes."""

from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse

from shrinkage.arrays import Array, Index, Matrix, Vector, aligned_empty, read_only
from shrinkage.design.sweeps.columns import EACH_LANE, packed
from shrinkage.runtime.jit import kernel, with_twin
from shrinkage.runtime.simd import LANES, entry, put_window, window, zeros_like
from shrinkage.runtime.threads import parallel_map

WORTH_A_KERNEL = 50_000  # entries × lanes
LEAST_PADDED = 3  # lanes: fewer are quicker by SciPy than among eight
STRIP = 128  # lanes, whose part of the dense matrix may stay in cache
SHARED_ENTRIES = 2**18  # a thread takes so many at a time


def product(matrix: Any, lanes: Matrix) -> Matrix:
    """Of a CSR or CSC matrix and a dense one of the same type."""
    if matrix.nnz * (count := lanes.shape[1]) < WORTH_A_KERNEL or count < LEAST_PADDED:
        return np.asarray(matrix @ lanes)
    if count < LANES:
        return product(matrix, packed(lanes, EACH_LANE, lanes.dtype.type))[:, :count].copy()
    found = aligned_empty((matrix.shape[0], lanes.shape[1]), lanes.dtype.type)
    (starts, places, values), B = _parts(matrix), read_only(np.ascontiguousarray(lanes))

    def gather(run: tuple[int, int]) -> None:
        own = starts[run[0] : run[1] + 1]
        entries = slice(own[0], own[-1])
        _gathered(own - own[0], places[entries], values[entries], B, found[slice(*run)])

    if matrix.format == "csr":
        cuts = starts.searchsorted(np.arange(0, matrix.nnz, SHARED_ENTRIES)).tolist()
        parallel_map(gather, list(pairwise([*cuts, len(found)])), matrix.nnz * lanes.shape[1])
    else:
        found.fill(0)
        _scattered(starts, places, values, B, found)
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
    """Two windows of eight lanes at a time. The last ones may overlap."""
    lanes = B.shape[1]
    for strip in range(0, lanes, STRIP):
        for i in range(len(out)):
            for top in range(strip, min(strip + STRIP, lanes), 2 * LANES):
                first, second = min(top, lanes - LANES), min(top + LANES, lanes - LANES)
                one = other = zeros_like(window(B, 0))
                for k in range(entry(starts, i), entry(starts, i + 1)):
                    at, value = entry(places, k) * lanes, entry(values, k)
                    one += window(B, at + first) * value
                    other += window(B, at + second) * value
                put_window(out, i * lanes + first, one)
                put_window(out, i * lanes + second, other)


@with_twin(_scattered_plainly)
@kernel
def _scattered(starts: Index, places: Index, values: Array, B: Array, out: Array) -> None:
    """Lanes that two windows share get the same sum from each, as both are read first."""
    lanes = B.shape[1]
    for i in range(len(B)):
        for k in range(entry(starts, i), entry(starts, i + 1)):
            at, own, value = entry(places, k) * lanes, i * lanes, entry(values, k)
            last = window(out, at + lanes - LANES) + window(B, own + lanes - LANES) * value
            for first in range(0, lanes - LANES, LANES):
                put_window(
                    out, at + first, window(out, at + first) + window(B, own + first) * value
                )
            put_window(out, at + lanes - LANES, last)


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
