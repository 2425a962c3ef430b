"""The loops that sort rows into cells, centre them and multiply them, all in cache.

Columns travel in *panels* of eight, so that a panel's row, a *line*, fills one cache line.
The inner loops are LLVM code: no plain loop keeps a line in a register.
"""

import ctypes
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from shrinkage.arrays import Array, Index, Matrix, Vector
from shrinkage.runtime.jit import strict_helper, strict_kernel, with_twin
from shrinkage.runtime.vectors import (
    INDEX,
    WIDE_REGISTERS,
    add_multiple,
    counting,
    load,
    spread,
    store,
    variable,
)

PANEL = 8

_DOUBLE = ir.DoubleType()
_LINE = ir.VectorType(_DOUBLE, PANEL)
_LINES_AT_ONCE = 8 if WIDE_REGISTERS else 4  # of sums, in the registers


class Sums(NamedTuple):
    """Of each cell's rows so far. The axes are the cell, the panel and the column within it."""

    weight: Vector
    anchor: Array
    offset: Array
    strays: Array  # not zero once a value is neither 0 nor 1
    tiles: Array  # the products of two panels, [cell, left, right], where right ≤ left


class Stretch(NamedTuple):
    """Room for some consecutive rows, sorted by cell, and a spare row after each cell's."""

    panels: Array
    weights: Vector
    roots: Vector
    places: Index  # where each row goes
    ends: Index  # the spare row of each cell
    anchor: Vector  # of one panel in one cell, as is the offset
    offset: Vector


def _accumulate_plainly(
    addresses: Matrix, rows: Index, cells: Index, weights: Vector, room: Stretch, sums: Sums
) -> None:
    column = ctypes.c_double * (int(rows.max()) + 1)
    columns = [np.asarray(column.from_address(each)) for each in addresses.ravel().tolist()]
    table, by_panel = np.column_stack([each[rows] for each in columns]), addresses.shape
    order = np.argsort(cells, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(cells[order])) + 1):
        cell, x, w = cells[own[0]], table[own], weights[rows[own]]
        anchor = np.sort(x[[0, len(x) // 2, -1]], axis=0)[1]
        offset = w @ (x - anchor) / w.sum()
        centred = (x - anchor - offset) * np.sqrt(w)[:, None]
        earlier = sums.weight[cell]
        anchors, offsets = sums.anchor[cell].ravel(), sums.offset[cell].ravel()
        sums.weight[cell] += w.sum()
        share, step = w.sum() / sums.weight[cell], (anchor - anchors) + (offset - offsets)
        centred = np.vstack([centred, np.sqrt(earlier * share) * step])
        if share > 0.5:
            anchors[:], offsets[:] = anchor, offset - earlier / sums.weight[cell] * step
        else:
            offsets += share * step
        sums.strays[cell] += np.any(x * x != x, axis=0).reshape(by_panel)
        sums.tiles[cell] += (centred.T @ centred).reshape(*by_panel, *by_panel).swapaxes(1, 2)


@with_twin(_accumulate_plainly)
@strict_kernel
def accumulate(
    addresses: Matrix, rows: Index, cells: Index, weights: Vector, room: Stretch, sums: Sums
) -> None:
    """Add to the sums of each cell some rows of the columns at `addresses`."""
    for top in range(0, len(rows), len(room.places)):
        count = min(len(room.places), len(rows) - top)
        _sort(rows[top:], cells[top:], count, weights, room)
        for panel in range(len(addresses)):
            source, target = addresses[panel].ctypes.data, room.panels[panel].ctypes.data
            _fetch(source, rows[top:].ctypes.data, room.places.ctypes.data, count, target)
        start = 0
        for cell in range(len(room.ends)):
            end = room.ends[cell]
            if end > start:
                _centre(room, start, end, sums, cell)
                for left in range(len(addresses)):
                    for right in range(left + 1):
                        _multiply(
                            room.panels[left, start].ctypes.data,
                            room.panels[right, start].ctypes.data,
                            end + 1 - start,
                            sums.tiles[cell, left, right].ctypes.data,
                        )
            start = end + 1


@strict_helper
def _sort(rows: Index, cells: Index, count: int, weights: Vector, room: Stretch) -> None:
    """Find each row's place by counting, and put its weight there."""
    ends, start = room.ends, 0
    for cell in range(len(ends)):
        ends[cell] = 0
    for i in range(count):
        ends[cells[i]] += 1
    for cell in range(len(ends)):
        ends[cell], start = start, start + ends[cell] + 1
    for i in range(count):
        place, weight = ends[cells[i]], weights[rows[i]]
        room.places[i], room.weights[place], room.roots[place] = place, weight, np.sqrt(weight)
        ends[cells[i]] = place + 1


@strict_helper
def _centre(room: Stretch, start: int, end: int, sums: Sums, cell: int) -> None:
    """√w·(x − mean), and in the spare row the scatter between this mean and the earlier rows'.

    That is `Margins.merged` for two parts, and it too keeps the anchor of the heavier.
    """
    earlier, weight, anchor, offset = sums.weight[cell], 0.0, room.anchor, room.offset
    for i in range(start, end):
        weight += room.weights[i]
    sums.weight[cell] = earlier + weight
    own_share, earlier_share = weight / sums.weight[cell], earlier / sums.weight[cell]
    for panel in range(len(room.panels)):
        lines = room.panels[panel]
        for j in range(PANEL):
            first, middle, last = lines[start, j], lines[(start + end) // 2, j], lines[end - 1, j]
            anchor[j] = max(min(first, middle), min(max(first, middle), last))
        _centre_lines(
            lines[start].ctypes.data,
            end - start,
            room.weights[start:].ctypes.data,
            room.roots[start:].ctypes.data,
            weight,
            anchor.ctypes.data,
            offset.ctypes.data,
            sums.strays[cell, panel].ctypes.data,
        )
        anchors, offsets = sums.anchor[cell, panel], sums.offset[cell, panel]
        for j in range(PANEL):
            step = (anchor[j] - anchors[j]) + (offset[j] - offsets[j])
            lines[end, j] = np.sqrt(earlier * own_share) * step
            if weight > earlier:
                anchors[j], offsets[j] = anchor[j], offset[j] - earlier_share * step
            else:
                offsets[j] += own_share * step


@intrinsic  # type: ignore[untyped-decorator]
def _fetch(typing: Any, columns: Any, rows: Any, places: Any, count: Any, lines: Any) -> Any:
    """lines[placesᵢ, j] = columnsⱼ[rowsᵢ], given their addresses."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        columns, rows, places, count, lines = arguments
        addresses = [load(builder, columns, INDEX, j) for j in range(PANEL)]
        with counting(builder, count) as i:
            row, line = load(builder, rows, INDEX, i), _LINE(None)
            for j, address in enumerate(addresses):
                line = builder.insert_element(line, load(builder, address, _DOUBLE, row), INDEX(j))
            store(builder, line, lines, load(builder, places, INDEX, i))

    return types.void(columns, rows, places, count, lines), emit


@intrinsic  # type: ignore[untyped-decorator]
def _centre_lines(
    typing: Any,
    lines: Any,
    count: Any,
    weights: Any,
    roots: Any,
    weight: Any,
    anchor: Any,
    offset: Any,
    strays: Any,
) -> Any:
    """linesᵢ = rootsᵢ·(linesᵢ − anchor − offset), with the offset that centres them."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lines, count, weights, roots, weight, anchor, offset, strays = arguments
        anchor = load(builder, anchor, _LINE)
        total = variable(builder, _LINE(None))
        stray = variable(builder, load(builder, strays, _LINE))
        with counting(builder, count) as i:
            x = load(builder, lines, _LINE, i)
            own = load(builder, weights, _DOUBLE, i)
            add_multiple(builder, total, builder.fsub(x, anchor), own)
            binary = builder.fcmp_ordered("==", builder.fmul(x, x), x)
            builder.store(builder.select(binary, builder.load(stray), x), stray)
        mean = builder.fdiv(builder.load(total), spread(builder, weight, PANEL))
        with counting(builder, count) as i:
            x = builder.fsub(builder.fsub(load(builder, lines, _LINE, i), anchor), mean)
            root = spread(builder, load(builder, roots, _DOUBLE, i), PANEL)
            store(builder, builder.fmul(x, root), lines, i)
        store(builder, mean, offset)
        store(builder, builder.load(stray), strays)

    return types.void(lines, count, weights, roots, weight, anchor, offset, strays), emit


@intrinsic  # type: ignore[untyped-decorator]
def _multiply(typing: Any, left: Any, right: Any, count: Any, tile: Any) -> Any:
    """tile += leftᵀ·right, for `count` lines of two panels."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        left, right, count, tile = arguments
        for first in range(0, PANEL, _LINES_AT_ONCE):
            columns = range(first, first + _LINES_AT_ONCE)
            totals = {j: variable(builder, _LINE(None)) for j in columns}
            with counting(builder, count) as i:
                line = load(builder, right, _LINE, i)
                start = builder.mul(i, INDEX(PANEL))
                for j, total in totals.items():
                    number = load(builder, left, _DOUBLE, builder.add(start, INDEX(j)))
                    add_multiple(builder, total, line, number)
            for j, total in totals.items():
                before = load(builder, tile, _LINE, j)
                store(builder, builder.fadd(before, builder.load(total)), tile, j)

    return types.void(left, right, count, tile), emit
