"""What the descent's kernel works on, for eight lanes."""

from typing import NamedTuple

from shrinkage.arrays import Index, Matrix

# The rows of `State.terms` for each coordinate, and of the kernel's `points` for each λ.
B, BEFORE, AHEAD, GRADIENT, METRIC, L1, RIDGE, NEWER, OLDER, CENTRE, TERM_ROWS = range(11)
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
