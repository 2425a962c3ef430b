"""The loops of the screens. Two are LLVM code: no plain loop keeps its sums in registers."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from shrinkage.arrays import Array, Index, Matrix
from shrinkage.runtime.jit import kernel

SINGLE_EPSILON = float(np.finfo(np.float32).eps)
# A tile of sums, for this many residuals and dense columns, fits in the vector registers.
TILE_RESIDUALS = 8
_TARGET = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
TILE_COLUMNS = 32 if "+avx512f" in _TARGET else 8  # by the target, on which the cache is keyed
LANES = 16  # residuals side by side, for a sparse column: one cache line

_FLOAT, _INDEX, _FUSED = ir.FloatType(), ir.IntType(64), ["contract"]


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


@kernel
def dense(codes: Array, residuals: Array, tile: Array, largest: Array, last: Array) -> None:
    for panel in range(len(codes)):
        _tile(residuals.ctypes.data, codes[panel].ctypes.data, len(residuals), tile.ctypes.data)
        for lane in range(TILE_COLUMNS):
            j = np.uint64(panel * TILE_COLUMNS + lane)
            most = largest[j]
            for k in range(TILE_RESIDUALS):
                most = max(most, abs(tile[k, lane]))
            largest[j], last[j] = most, tile[TILE_RESIDUALS - 1, lane]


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
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(TILE_RESIDUALS)]
        with cgutils.for_range(builder, rows) as row:
            entries = builder.sitofp(_load(builder, panel, codes, row.index), vector)
            first = builder.mul(row.index, _INDEX(TILE_RESIDUALS))
            for k, total in enumerate(sums):
                residual = _load(builder, residuals, _FLOAT, builder.add(first, _INDEX(k)))
                _add_multiple(builder, total, entries, residual)
        for k, total in enumerate(sums):
            builder.store(builder.load(total), _entry(builder, tile, vector, _INDEX(k)), align=4)

    return types.void(residuals, panel, rows, tile), emit


@intrinsic  # type: ignore[untyped-decorator]
def _lanes(typing: Any, residuals: Any, rows: Any, values: Any, count: Any, out: Any) -> Any:
    """out = Σ valuesᵢ·residuals[rowsᵢ], given their addresses."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        residuals, rows, values, count, out = arguments
        vector = ir.VectorType(_FLOAT, LANES)
        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, count) as entry:
            row = _load(builder, rows, ir.IntType(32), entry.index)
            value = _load(builder, values, _FLOAT, entry.index)
            _add_multiple(builder, total, _load(builder, residuals, vector, row), value)
        builder.store(builder.load(total), _entry(builder, out, vector, _INDEX(0)), align=4)

    return types.void(residuals, rows, values, count, out), emit


def _entry(builder: Any, address: Any, kind: Any, place: Any) -> Any:
    return builder.gep(builder.inttoptr(address, kind.as_pointer()), [place])


def _load(builder: Any, address: Any, kind: Any, place: Any) -> Any:
    return builder.load(_entry(builder, address, kind, place), align=1)


def _add_multiple(builder: Any, total: Any, vector: Any, number: Any) -> None:
    spread = builder.insert_element(vector.type(None), number, _INDEX(0))
    first_lane = ir.VectorType(ir.IntType(32), vector.type.count)(None)
    product = builder.fmul(vector, builder.shuffle_vector(spread, spread, first_lane), flags=_FUSED)
    builder.store(builder.fadd(builder.load(total), product, flags=_FUSED), total)
