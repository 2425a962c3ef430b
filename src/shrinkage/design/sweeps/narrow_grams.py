"""Zᵀ·diag(w)·Z for many w at once, where Z has too few columns for BLAS to reach its pace."""

import numpy as np

from shrinkage.arrays import Array, Matrix, aligned_empty, read_only, spans
from shrinkage.runtime.jit import always_compiled, inlined, kernel
from shrinkage.runtime.simd import LANES, Lanes, across, window, zeros_like
from shrinkage.runtime.threads import parallel_map

MOST_COLUMNS, LEAST_WEIGHTS = 80, 4
ROWS = 1024  # their weights stay in cache, and float32 loses little in a sum of an eighth of them
GROUP = 6  # weights, whose sums for two pairs of columns fill the registers


def grams(Z: Matrix, weights: Matrix) -> Array:
    """For each row of `weights`, in float64. Z has at least eight rows."""
    (rows, width), count = Z.shape, len(weights)
    columns, groups = read_only(np.ascontiguousarray(Z.T)), -(-count // GROUP)
    # The last window of rows overlaps the one before, and there it has no weight.
    whole, overlap = rows - rows % LANES, -rows % LANES
    own = aligned_empty((groups * GROUP, rows + overlap), Z.dtype.type)
    own[count:], own[:, whole:] = 0, 0
    own[:count, :whole], own[:count, whole + overlap :] = weights[:, :whole], weights[:, whole:]
    sums = np.zeros((len(own), width, width))

    def add_up(run: slice) -> None:
        _add_rows(columns, own[run], sums[run])

    runs = list(spans(len(own), 1, GROUP * -(-groups // 4)))
    parallel_map(add_up, runs, rows * width**2 * count / 8)
    return sums[:count]


@always_compiled
@kernel
def _add_rows(columns: Matrix, weights: Matrix, sums: Array) -> None:
    """Eight rows at a time: a column with two others, under a group of weights."""
    (width, rows), stride = columns.shape, weights.shape[1]
    for first in range(0, stride, ROWS):
        for top in range(0, len(weights), GROUP):
            for i in range(width):
                for j in range(0, i + 1, 2):
                    x, y, z = columns[i], columns[j], columns[min(j + 1, i)]
                    a = b = c = d = e = f = g = h = k = m = n = p = zeros_like(window(x, 0))
                    for row in range(first, min(first + ROWS, stride), LANES):
                        at, place = min(row, rows - LANES), top * stride + row
                        one, two = window(x, at) * window(y, at), window(x, at) * window(z, at)
                        a, b = _added(a, b, one, two, window(weights, place))
                        c, d = _added(c, d, one, two, window(weights, place + stride))
                        e, f = _added(e, f, one, two, window(weights, place + 2 * stride))
                        g, h = _added(g, h, one, two, window(weights, place + 3 * stride))
                        k, m = _added(k, m, one, two, window(weights, place + 4 * stride))
                        n, p = _added(n, p, one, two, window(weights, place + 5 * stride))
                    _keep(sums[top], i, j, a, b)
                    _keep(sums[top + 1], i, j, c, d)
                    _keep(sums[top + 2], i, j, e, f)
                    _keep(sums[top + 3], i, j, g, h)
                    _keep(sums[top + 4], i, j, k, m)
                    _keep(sums[top + 5], i, j, n, p)
    for own in range(len(sums)):
        for i in range(width):
            for j in range(i):
                sums[own, j, i] = sums[own, i, j]


@inlined
def _added(a: Lanes, b: Lanes, one: Lanes, two: Lanes, weights: Lanes) -> tuple[Lanes, Lanes]:
    return a + one * weights, b + two * weights


@inlined
def _keep(sums: Matrix, i: int, j: int, one: Lanes, two: Lanes) -> None:
    sums[i, j] += across(one)
    if j < i:
        sums[i, j + 1] += across(two)
