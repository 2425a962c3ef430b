"""Products with an additive model's matrix, which is never made: a row looks its values up.

`places` is (axes, rows), and `members` names the two axes of each table. A table of one axis is a
column. Values are interpolated, which for a whole place is a plain lookup.
"""

import numpy as np

from shrinkage.arrays import Array, Index, Vector
from shrinkage.runtime.jit import always_compiled, inlined, kernel


@inlined
def _split(place: float, last: int) -> tuple[np.uint64, np.float32]:
    left = min(np.int32(place), np.int32(last))
    return np.uint64(left), place - np.float32(left)


@always_compiled
@kernel
def gather(places: Array, members: Index, start: int, tables: Array, sums: Vector) -> None:
    """Add every table's value to `sums`, which are those of the rows from `start` on."""
    _, height, width = tables.shape
    one, down = np.uint64(1), np.uint64(width)
    for block in range(len(members)):
        table = tables[block].reshape(height * width)
        first, second = places[members[block, 0], start:], places[members[block, 1], start:]
        if width == 1:
            for row in range(len(sums)):
                i, u = _split(first[row], height - 2)
                sums[row] += table[i] + u * (table[i + one] - table[i])
            continue
        for row in range(len(sums)):
            (i, u), (j, v) = _split(first[row], height - 2), _split(second[row], width - 2)
            at = i * down + j
            upper = table[at] + v * (table[at + one] - table[at])
            lower = table[at + down] + v * (table[at + down + one] - table[at + down])
            sums[row] += upper + u * (lower - upper)


@always_compiled
@kernel
def scatter(places: Array, members: Index, start: int, values: Vector, tables: Array) -> None:
    """The transpose of `gather`: add each row's value to its slots in every table."""
    _, height, width = tables.shape
    one, down = np.uint64(1), np.uint64(width)
    for block in range(len(members)):
        table = tables[block].reshape(height * width)
        first, second = places[members[block, 0], start:], places[members[block, 1], start:]
        if width == 1:
            for row in range(len(values)):
                i, u = _split(first[row], height - 2)
                table[i] += values[row] - u * values[row]
                table[i + one] += u * values[row]
            continue
        for row in range(len(values)):
            (i, u), (j, v) = _split(first[row], height - 2), _split(second[row], width - 2)
            at, lower = i * down + j, u * values[row]
            upper = values[row] - lower
            table[at] += upper - upper * v
            table[at + one] += upper * v
            table[at + down] += lower - lower * v
            table[at + down + one] += lower * v
