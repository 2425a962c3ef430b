"""The loops that fetch a fold's scattered rows and centre them on the way."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from shrinkage.arrays import Index, Matrix, Vector
from shrinkage.runtime.jit import kernel, strict_kernel, with_twin


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(typing: Any, address: Any) -> Any:
    """Start loading a cache line, without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(function, [builder.inttoptr(arguments[0], pointer), word(0), word(2), word(1)])

    return types.void(address), emit


def _by_row_plainly(
    X: Matrix,
    rows: Index,
    roots: Vector,
    anchor: Vector,
    out: Matrix,
    offset: Vector,
    strays: Vector,
) -> None:
    x, weights = X[rows], roots**2
    strays += np.abs(x * (x - 1.0)).sum(axis=0)
    x -= anchor
    offset += weights @ x / weights.sum()
    out[:] = (x - offset) * roots[:, None]


@with_twin(_by_row_plainly)
@strict_kernel
def by_row(
    X: Matrix,
    rows: Index,
    roots: Vector,
    anchor: Vector,
    out: Matrix,
    offset: Vector,
    strays: Vector,
) -> None:
    """√w·(x − anchor − offset), with the offset that centres it. 0s and 1s add no `strays`."""
    width, total, ahead = len(anchor), 0.0, 2 + 512 // len(anchor)
    for i in range(len(rows)):
        row, target, weight = X[rows[i]], out[i], roots[i] ** 2
        coming = X[rows[min(i + ahead, len(rows) - 1)]].ctypes.data
        for byte in range(0, min(8 * width + 56, 4096), 64):
            _prefetch(coming + byte)
        total += weight
        for j in range(width):
            x = row[j]
            target[j] = x - anchor[j]
            offset[j] += weight * (x - anchor[j])
            strays[j] += abs(x * (x - 1.0))
    for j in range(width):
        offset[j] /= total
    for i in range(len(rows)):
        target, root = out[i], roots[i]
        for j in range(width):
            target[j] = (target[j] - offset[j]) * root


@kernel
def by_column(
    column: Vector, rows: Index, edges: Index, roots: Vector, out: Vector, found: Matrix
) -> None:
    """The same for one column, in the blocks of rows between `edges`.

    A row of `found` is a block's anchor, its offset, and whether it has only 0s and 1s.
    """
    for block in range(len(found)):
        run = slice(edges[block], edges[block + 1])
        own, root, target = rows[run], roots[run], out[run]
        first, middle, last = column[own[0]], column[own[len(own) // 2]], column[own[-1]]
        anchor = max(min(first, middle), min(max(first, middle), last))
        for i in range(len(own)):
            target[i] = column[own[i]] - anchor
        offset = total = 0.0
        for i in range(len(own)):
            offset += root[i] ** 2 * target[i]
            total += root[i] ** 2
        offset /= total
        for i in range(len(own)):
            target[i] = (target[i] - offset) * root[i]
        found[block, 0], found[block, 1], found[block, 2] = anchor, offset, 1.0
        for i in range(len(own)):
            if column[own[i]] != 0 and column[own[i]] != 1:
                found[block, 2] = 0.0
                break
