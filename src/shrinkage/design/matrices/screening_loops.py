"""The loops of the screens. Two are LLVM code: no plain loop keeps its sums in registers."""

from typing import Any

import numpy as np
import scipy.sparse
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from shrinkage.arrays import Array, Index, Matrix, spans
from shrinkage.runtime.jit import kernel, with_twin
from shrinkage.runtime.vectors import (
    INDEX,
    WIDE_REGISTERS,
    add_multiple,
    counting,
    load,
    store,
    variable,
)

SINGLE_EPSILON = float(np.finfo(np.float32).eps)
# A tile of sums, for this many residuals and dense columns, fits in the vector registers.
TILE_RESIDUALS = 8
TILE_COLUMNS = 32 if WIDE_REGISTERS else 8
LANES = 16  # residuals side by side, for a sparse column: one cache line

_FLOAT = ir.FloatType()


@kernel
def encode(columns: Matrix, start: int, stop: int, codes: Array, found: Matrix) -> None:
    """Some columns into `codes`. The rows of `found` are each one's middle, step and loss."""
    rows = columns.shape[1]
    for j in range(start, stop):
        column, target = columns[j], codes[j // TILE_COLUMNS, :, j % TILE_COLUMNS]
        low = high = column[0]
        for i in range(rows):
            low, high = min(low, column[i]), max(high, column[i])
        middle, step = (low + high) / 2, (high - low) / 254
        inverse, missed, squares = 1 / step if step > 0 else 0.0, 0.0, 0.0
        for i in range(rows):
            code = min(max(np.rint((column[i] - middle) * inverse), -127.0), 127.0)
            target[i] = np.int8(code)
            missed += (column[i] - middle - step * code) ** 2
            squares += (step * code) ** 2
        in_sums = (rows + 2) * SINGLE_EPSILON * np.sqrt(squares)
        found[0, j], found[1, j], found[2, j] = middle, step, np.sqrt(missed) + in_sums


def _dense_plainly(
    codes: Array, residuals: Array, tile: Array, largest: Array, last: Array
) -> None:
    for run in spans(len(codes), codes[0].size):
        own = slice(run.start * TILE_COLUMNS, run.stop * TILE_COLUMNS)
        products = np.tensordot(residuals, codes[run], (0, 1))
        _keep(products.reshape(TILE_RESIDUALS, -1), largest[own], last[own])


def _sparse_plainly(
    starts: Index,
    rows: Index,
    values: Array,
    residuals: Array,
    total: Array,
    largest: Array,
    last: Array,
) -> None:
    columns = scipy.sparse.csr_array((values, rows, starts), (len(largest), len(residuals)))
    _keep((columns @ residuals).T, largest, last)


def _keep(products: Array, largest: Array, last: Array) -> None:
    largest[:], last[:] = np.maximum(largest, np.abs(products).max(axis=0)), products[-1]


@with_twin(_dense_plainly)
@kernel
def dense(codes: Array, residuals: Array, tile: Array, largest: Array, last: Array) -> None:
    """For each column x: raise `largest` to any larger |xᵀr|, and put the last xᵀr in `last`."""
    for panel in range(len(codes)):
        _tile(residuals.ctypes.data, codes[panel].ctypes.data, len(residuals), tile.ctypes.data)
        for lane in range(TILE_COLUMNS):
            j = np.uint64(panel * TILE_COLUMNS + lane)
            most = largest[j]
            for k in range(TILE_RESIDUALS):
                most = max(most, abs(tile[k, lane]))
            largest[j], last[j] = most, tile[TILE_RESIDUALS - 1, lane]


@with_twin(_sparse_plainly)
@kernel
def sparse(
    starts: Index,
    rows: Index,
    values: Array,
    residuals: Array,
    total: Array,
    largest: Array,
    last: Array,
) -> None:
    """The same for the columns of a CSC matrix."""
    for j in range(len(largest)):
        own, count = slice(starts[j], starts[j + 1]), np.int64(starts[j + 1] - starts[j])
        entries = rows[own].ctypes.data, values[own].ctypes.data
        _lanes(residuals.ctypes.data, entries[0], entries[1], count, total.ctypes.data)
        most = largest[j]
        for lane in range(LANES):
            most = max(most, abs(total[lane]))
        largest[j], last[j] = most, total[LANES - 1]


@intrinsic  # type: ignore[untyped-decorator]
def _tile(typing: Any, residuals: Any, panel: Any, rows: Any, tile: Any) -> Any:
    """tile = residualsᵀ·panel, given their addresses."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        residuals, panel, rows, tile = arguments
        vector, codes = (ir.VectorType(kind, TILE_COLUMNS) for kind in (_FLOAT, ir.IntType(8)))
        sums = [variable(builder, vector(None)) for _ in range(TILE_RESIDUALS)]
        with counting(builder, rows) as row:
            entries = builder.sitofp(load(builder, panel, codes, row), vector)
            first = builder.mul(row, INDEX(TILE_RESIDUALS))
            for k, total in enumerate(sums):
                residual = load(builder, residuals, _FLOAT, builder.add(first, INDEX(k)))
                add_multiple(builder, total, entries, residual)
        for k, total in enumerate(sums):
            store(builder, builder.load(total), tile, k)

    return types.void(residuals, panel, rows, tile), emit


@intrinsic  # type: ignore[untyped-decorator]
def _lanes(typing: Any, residuals: Any, rows: Any, values: Any, count: Any, out: Any) -> Any:
    """out = Σ valuesᵢ·residuals[rowsᵢ], given their addresses."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        residuals, rows, values, count, out = arguments
        vector = ir.VectorType(_FLOAT, LANES)
        total = variable(builder, vector(None))
        with counting(builder, count) as entry:
            row = load(builder, rows, ir.IntType(32), entry)
            value = load(builder, values, _FLOAT, entry)
            add_multiple(builder, total, load(builder, residuals, vector, row), value)
        store(builder, builder.load(total), out)

    return types.void(residuals, rows, values, count, out), emit
