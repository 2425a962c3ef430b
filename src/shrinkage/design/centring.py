"""A block of rows, centred and weighted, for each kind of matrix."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from shrinkage.arrays import AnyMatrix, Index, Mask, Matrix, Vector, read_only, spans
from shrinkage.design.margins import Margins
from shrinkage.runtime.devices import HOST, Device, to_host
from shrinkage.runtime.jit import kernel, strict_kernel
from shrinkage.runtime.threads import parallel_map
from shrinkage.table.columnar import Columnar
from shrinkage.table.matrices import dense_rows

Centred: TypeAlias = tuple[Any, Margins]


def centred(X: AnyMatrix, rows: Index, weights: Vector, device: Device) -> Centred:
    """√w·(x − mean) for these rows, on the device. The margins' squares are left to the caller."""
    if device is HOST:
        block, anchor, offset, binary = _on_host(X, rows, weights)
    else:
        block, anchor, offset, binary = _on_device(device.rows(X, rows), weights, device)
    total = float(weights.sum())
    return block, Margins(len(rows), total, len(anchor), anchor, offset, np.empty(0), binary)


def centred_together(X: Columnar, blocks: Sequence[Index], weights: Vector) -> list[Centred]:
    """`centred` for each block of rows. Their rows interleave, so each column is fetched once."""
    rows, width = np.concatenate(blocks).astype(np.uint32), X.shape[1]
    edges, weights = np.cumsum([0, *map(len, blocks)]), weights[rows]
    roots, totals = np.sqrt(weights), np.add.reduceat(weights, edges[:-1])
    out, found = np.empty((width, len(rows))), np.empty((width, len(blocks), 3))

    def centre(terms: slice) -> None:
        for j in range(terms.start, terms.stop):
            column = read_only(X.columns[j])
            _centre_column(column, rows, edges, weights, roots, totals, out[j], found[j])

    parallel_map(centre, list(spans(width, len(rows), 2**19)), out.size)
    anchors, offsets, binary = found.T.copy()
    return [
        (
            out[:, edges[i] : edges[i + 1]].T,
            Margins(
                len(block),
                totals[i].item(),
                width,
                anchors[i],
                offsets[i],
                np.empty(0),
                binary[i] > 0,
            ),
        )
        for i, block in enumerate(blocks)
    ]


@kernel
def _centre_column(
    column: Vector,
    rows: Index,
    edges: Index,
    weights: Vector,
    roots: Vector,
    totals: Vector,
    out: Vector,
    found: Matrix,
) -> None:
    """A row of `found` is a block's anchor, its offset, and whether it has only 0s and 1s."""
    for block in range(len(totals)):
        run = slice(edges[block], edges[block + 1])
        own, weight, root, target = rows[run], weights[run], roots[run], out[run]
        first, middle, last = column[own[0]], column[own[len(own) // 2]], column[own[-1]]
        anchor = max(min(first, middle), min(max(first, middle), last))
        for i in range(len(own)):
            target[i] = column[own[i]] - anchor
        offset = 0.0
        for i in range(len(own)):
            offset += weight[i] * target[i]
        offset /= totals[block]
        for i in range(len(own)):
            target[i] = (target[i] - offset) * root[i]
        found[block, 0], found[block, 1], found[block, 2] = anchor, offset, 1.0
        for i in range(len(own)):
            if column[own[i]] != 0 and column[own[i]] != 1:
                found[block, 2] = 0.0
                break


def typical_row(X: AnyMatrix, rows: Index) -> Vector:
    """The median of three rows: values from the data, which one outlier cannot move."""
    first, middle, last = dense_rows(X, rows[[0, len(rows) // 2, -1]])
    median: Vector = np.maximum(
        np.minimum(first, middle), np.minimum(np.maximum(first, middle), last)
    )
    return median


def _on_host(X: AnyMatrix, rows: Index, weights: Vector) -> tuple[Matrix, Vector, Vector, Mask]:
    if not (isinstance(X, np.ndarray) and X.dtype == np.float64 and X.flags.c_contiguous):
        X, rows = np.ascontiguousarray(dense_rows(X, rows)), np.arange(len(rows))
    anchor, block = typical_row(X, rows), np.empty((len(rows), X.shape[1]))
    offset, strays = np.zeros((2, X.shape[1]))
    _gather(read_only(X), np.ascontiguousarray(rows), weights, anchor, block, offset, strays)
    offset /= weights.sum()
    _finish(block, offset, np.sqrt(weights))
    return block, anchor, offset, strays == 0


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(typing: Any, address: Any) -> Any:
    """Start loading a cache line, without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(function, [builder.inttoptr(arguments[0], pointer), word(0), word(2), word(1)])

    return types.void(address), emit


@strict_kernel
def _gather(
    X: Matrix,
    rows: Index,
    weights: Vector,
    anchor: Vector,
    out: Matrix,
    sums: Vector,
    strays: Vector,
) -> None:
    for i in range(len(rows)):
        row, target, weight = X[rows[i]], out[i], weights[i]
        coming = X[rows[min(i + 2, len(rows) - 1)]].ctypes.data  # a fold's rows lie scattered
        for byte in range(0, min(8 * len(anchor), 4096), 64):
            _prefetch(coming + byte)
        for j in range(len(anchor)):
            x = row[j]
            target[j] = x - anchor[j]
            sums[j] += weight * (x - anchor[j])
            strays[j] += abs(x * (x - 1.0))


@strict_kernel
def _finish(block: Matrix, offset: Vector, roots: Vector) -> None:
    for i in range(len(roots)):
        row, root = block[i], roots[i]
        for j in range(len(offset)):
            row[j] = (row[j] - offset[j]) * root


def _on_device(block: Any, weights: Vector, device: Device) -> tuple[Any, Vector, Vector, Mask]:
    anchor = typical_row(block, np.arange(len(weights)))
    binary = to_host(device.xp.all((block == 0) | (block == 1), axis=0))
    block = block - device.put(anchor)
    offset = device.put(weights / weights.sum()) @ block
    return (block - offset) * device.put(np.sqrt(weights)[:, None]), anchor, to_host(offset), binary


def shifted(X: Any, weights: Vector) -> tuple[Any, Vector]:
    """A sparse matrix less an anchor in each column that is mostly non-zero, and the anchors.

    The other columns have means below their spread, so centring them later cancels nothing.
    """
    anchor = np.zeros(X.shape[1])
    full = np.flatnonzero(weights @ with_data(X, np.ones(X.nnz)) > weights.sum() / 2)
    if not len(full):
        return X, anchor
    anchor[full] = typical_row(X[:, full], np.arange(X.shape[0]))
    ones = scipy.sparse.csr_array(np.ones((X.shape[0], 1)))
    return (X - ones @ scipy.sparse.csr_array(anchor[None, :])).asformat(X.format), anchor


def with_data(X: Any, data: Vector) -> Any:
    """A sparse matrix with X's pattern, which it shares, and these entries."""
    return type(X)((data, X.indices, X.indptr), shape=X.shape)


def sparse_binary(X: Any) -> Mask:
    binary: Mask = np.ones(X.shape[0]) @ with_data(X, np.abs(X.data * (X.data - 1))) == 0
    return binary
