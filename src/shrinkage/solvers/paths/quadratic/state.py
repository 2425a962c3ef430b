"""What the descent's kernel works on, for eight lanes."""

from typing import NamedTuple

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector
from shrinkage.runtime.jit import always_compiled, kernel
from shrinkage.runtime.simd import LANES, double, get, larger, put

# The rows of `State.terms` for each coordinate, and of the kernel's `points` for each λ.
B, BEFORE, AHEAD, METRIC, GRADIENT, L1, RIDGE, NEWER, OLDER, CENTRE, TERM_ROWS = range(11)
LAM, RIDGE_LAM, PACE, LEADS, SHARE, FLOOR, RADIUS, EXCESS, DISTANCE, POINT_ROWS = range(10)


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


@always_compiled
@kernel
def lay_out(given: Array, lanes: Index, diagonal: Matrix, overlap: Vector, terms: Matrix) -> None:
    """Fill `State.terms` for these lanes of what is `given`: the rows from `GRADIENT` on."""
    largest = double(0.0)
    for j in range(len(diagonal)):
        largest = larger(largest, get(diagonal, j))
    for j in range(len(diagonal)):
        at = j * TERM_ROWS
        for row in range(len(given)):
            source, target = given[row, j], terms[at + GRADIENT + row]
            for lane in range(LANES):
                target[lane] = source[np.uint64(lanes[lane])]
        for row in range(B, METRIC):
            put(terms, at + row, get(terms, at + CENTRE))
        metric = larger(get(diagonal, j), 0.0) + (1e-12 * largest + 1e-250)
        put(terms, at + METRIC, metric * overlap[j])
