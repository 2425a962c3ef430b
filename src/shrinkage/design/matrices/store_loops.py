"""Single sweeps over a wide matrix, which NumPy would do in several."""

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector
from shrinkage.runtime.jit import kernel


@kernel
def sums_by_row(
    X: Matrix, start: int, weights: Vector, anchor: Vector, first: Vector, second: Vector
) -> None:
    """Of the columns from `start` on."""
    for i in range(len(weights)):
        weight, row = weights[i], X[i, start:]
        if weight > 0:
            for j in range(len(anchor)):
                gap = row[j] - anchor[j]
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
def sparse_sums(
    starts: Index, rows: Index, values: Vector, weights: Vector, first: Vector, second: Vector
) -> None:
    for j in range(len(first)):
        total = squares = 0.0
        for entry in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
            weighted = weights[np.uint64(rows[entry])] * values[entry]
            total += weighted
            squares += weighted * values[entry]
        first[j], second[j] = total, squares


@kernel
def add_row_products(
    starts: Index, places: Index, values: Vector, weights: Vector, gram: Matrix
) -> None:
    """XᵀWX of sparse rows."""
    for i in range(len(weights)):
        if weights[i] > 0:
            start, stop = np.uint64(starts[i]), np.uint64(starts[i + 1])
            for first in range(start, stop):
                row, weighted = gram[places[first]], weights[i] * values[first]
                for second in range(start, stop):
                    row[np.uint64(places[second])] += weighted * values[second]


@kernel
def transpose(X: Matrix, start: int, stop: int, columns: Matrix) -> None:
    """Some columns of X into rows, in tiles that use the whole of each cache line."""
    for top in range(0, len(X), 8):
        for j in range(np.uint64(start), np.uint64(stop)):
            for i in range(np.uint64(top), np.uint64(min(top + 8, len(X)))):
                columns[j, i] = X[i, j]
