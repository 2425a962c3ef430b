"""Zᵀ·diag(w)·Z for many w at once, where Z has too few columns for BLAS to reach its pace."""

import numpy as np

from shrinkage.arrays import Array, Matrix, aligned_zeros, read_only, spans
from shrinkage.runtime.jit import always_compiled, inlined, kernel
from shrinkage.runtime.simd import LANES, Lanes, double, entry, get, put, window, zeros_like
from shrinkage.runtime.threads import parallel_map

MOST_COLUMNS, LEAST_WEIGHTS = 80, 5
ROWS = 256  # they stay in cache, and float32 loses little in their sum


def grams(Z: Matrix, weights: Matrix) -> Array:
    """(columns, columns, weights), in float64."""
    (rows, width), count = Z.shape, weights.shape[1]
    columns, packs = read_only(np.ascontiguousarray(Z.T)), -(-count // LANES)
    padded = np.zeros((rows, packs * LANES), Z.dtype)
    padded[:, :count] = weights
    sums = aligned_zeros((packs, width * width, LANES), np.float64)

    def add_up(run: slice) -> None:
        _add_rows(columns, padded, sums.reshape(-1, LANES), run.start, run.stop)

    parallel_map(add_up, list(spans(packs, 1, -(-packs // 4))), rows * width**2 * count / 8)
    each = np.arange(width)
    lower = np.maximum.outer(each, each) * width + np.minimum.outer(each, each)
    return np.asarray(sums.swapaxes(0, 1)[lower].reshape(width, width, -1)[:, :, :count])


@always_compiled
@kernel
def _add_rows(columns: Matrix, weights: Matrix, sums: Matrix, start: int, stop: int) -> None:
    """For some packs of weights: the lower triangle, two columns by four at a time."""
    (width, rows), stride = columns.shape, weights.shape[1]
    for first in range(0, rows, ROWS):
        for pack in range(start, stop):
            for i in range(0, width, 2):
                one, two = columns[i], columns[min(i + 1, width - 1)]
                for j in range(0, min(i + 2, width), 4):
                    w, x = columns[j], columns[min(j + 1, width - 1)]
                    y, z = columns[min(j + 2, width - 1)], columns[min(j + 3, width - 1)]
                    a = b = c = d = e = f = g = h = zeros_like(window(weights, 0))
                    for row in range(first, min(first + ROWS, rows)):
                        own = window(weights, row * stride + pack * LANES)
                        upper, lower = own * entry(one, row), own * entry(two, row)
                        a, e = a + upper * entry(w, row), e + lower * entry(w, row)
                        b, f = b + upper * entry(x, row), f + lower * entry(x, row)
                        c, g = c + upper * entry(y, row), g + lower * entry(y, row)
                        d, h = d + upper * entry(z, row), h + lower * entry(z, row)
                    at = (pack * width + i) * width + j
                    _add_four(sums, at, width - j, a, b, c, d)
                    _add_four(sums, at + width, (width - j) * (i + 1 < width), e, f, g, h)


@inlined
def _add_four(sums: Matrix, at: int, room: int, a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> None:
    for place in range(min(room, 4)):
        value = a if place == 0 else b if place == 1 else c if place == 2 else d
        put(sums, at + place, get(sums, at + place) + double(value))
