"""Single sweeps over a wide matrix, which NumPy would do in several."""

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector
from shrinkage.runtime.jit import kernel

LANES = 16  # float32 values in one vector register or two


@kernel
def sums_by_row(X: Matrix, weights: Vector, anchor: Vector, first: Vector, second: Vector) -> None:
    for i in range(len(weights)):
        weight = weights[i]
        if weight > 0:
            for j in range(len(anchor)):
                gap = X[i, j] - anchor[j]
                first[j] += weight * gap
                second[j] += weight * gap * gap


@kernel
def sums_by_column(
    columns: Matrix, weights: Vector, anchor: Vector, first: Vector, second: Vector
) -> None:
    for j in range(len(anchor)):
        total = squares = 0.0
        for i in range(len(weights)):
            gap = columns[j, i] - anchor[j]
            total += weights[i] * gap
            squares += weights[i] * gap * gap
        first[j], second[j] = total, squares


@kernel
def transpose(X: Matrix, start: int, stop: int, columns: Matrix) -> None:
    """Some columns of X into rows, in tiles that use the whole of each cache line."""
    for top in range(0, len(X), 8):
        for j in range(np.uint64(start), np.uint64(stop)):
            for i in range(np.uint64(top), np.uint64(min(top + 8, len(X)))):
                columns[j, i] = X[i, j]


@kernel
def sparse_products(
    starts: Index,
    rows: Index,
    values: Array,
    residuals: Array,
    total: Array,
    largest: Array,
    last: Array,
    count: int,
) -> None:
    """For each column of a CSC matrix, its largest and its last product with `count` residuals."""
    for j in range(len(largest)):
        for lane in range(len(total)):
            total[lane] = 0
        entry, stop = starts[j], starts[j + 1]
        while entry + 4 <= stop:  # four at a time, so that their loads overlap
            a, b, c, d = rows[entry], rows[entry + 1], rows[entry + 2], rows[entry + 3]
            p, q, r, s = values[entry], values[entry + 1], values[entry + 2], values[entry + 3]
            for lane in range(len(total)):
                total[lane] += (p * residuals[a, lane] + q * residuals[b, lane]) + (
                    r * residuals[c, lane] + s * residuals[d, lane]
                )
            entry += 4
        for single in range(entry, stop):
            for lane in range(len(total)):
                total[lane] += values[single] * residuals[rows[single], lane]
        most = 0.0
        for lane in range(count):
            most = max(most, abs(total[lane]))
        largest[j], last[j] = most, total[count - 1]
