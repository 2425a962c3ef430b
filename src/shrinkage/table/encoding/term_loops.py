"""Splines and levels of long columns, where NumPy's many passes would cost more than the fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from shrinkage.arrays import Array, Index, Matrix, Vector, read_only
from shrinkage.runtime.jit import kernel, with_twin
from shrinkage.runtime.once import once
from shrinkage.runtime.vectors import INDEX, add_multiple, counting, load, store, variable
from shrinkage.terms.factors import Factor, Spline
from shrinkage.terms.splines import ramps

STRETCH = 512  # rows whose pieces stay in the nearest cache
TOGETHER = 4  # curves, in one register

_DOUBLE = ir.DoubleType()
_SET = ir.VectorType(_DOUBLE, TOGETHER)


def compiled(factor: Factor) -> Factor:
    """The same factor, for fitting alone: predicting loads no compiler."""
    return _Compiled(**vars(factor)) if type(factor) is Spline else factor


@dataclass(frozen=True, eq=False)
class _Compiled(Spline):
    def pieces(self, x: Vector) -> Sequence[Vector]:
        found = np.empty((1 + TOGETHER * len(self._cubics), len(x)))
        own = read_only(np.ascontiguousarray(x))
        _pieces(own, self.knots, self._cubics, np.empty(STRETCH, np.int64), found)
        return list(found[: 1 + len(self.curves)])

    @once
    def _cubics(self) -> Array:
        """(sets of curves, spans, 5, curves): the weights of t⁰ to t³, then t's origin and scale.

        The spans lie before, between and after the knots.
        """
        knots, curves = self.knots, np.pad(self.curves, [(0, -len(self.curves) % TOGETHER), (0, 0)])
        origins, between = np.r_[knots[0], knots], len(knots) - 1
        cubics = np.zeros((len(curves), len(origins), 5))
        cubics[:, :, 0] = curves @ ramps(origins, knots)
        cubics[:, 1:-1, 1:4] = curves[:, :-2].reshape(len(curves), 3, between).swapaxes(1, 2)
        cubics[:, [0, -1], 1] = curves[:, -2:]
        cubics[::TOGETHER, :, 4], cubics[1::TOGETHER, :, 4] = (
            origins,
            np.r_[1, 1 / np.diff(knots), 1],
        )
        return cubics.reshape(-1, TOGETHER, len(origins), 5).transpose(0, 2, 3, 1).copy()


def _pieces_plainly(x: Vector, knots: Vector, cubics: Array, places: Index, found: Matrix) -> None:
    own = cubics[:, np.searchsorted(knots, x, side="right")]
    t = (x - own[:, :, 4, 0]) * own[:, :, 4, 1]
    curves = np.einsum("sipc,sip->sci", own[:, :, :4], t[:, :, None] ** np.arange(4))
    found[0], found[1:] = x - knots[0], curves.reshape(len(found) - 1, len(x))


@with_twin(_pieces_plainly)
@kernel
def _pieces(x: Vector, knots: Vector, cubics: Array, places: Index, found: Matrix) -> None:
    for start in range(0, len(x), STRETCH):
        own, line, first = x[start : start + STRETCH], found[0, start:], knots[0]
        for i in range(len(own)):
            places[i], line[i] = 0, own[i] - first
        for knot in knots:
            for i in range(len(own)):
                places[i] += own[i] >= knot
        for each in range(len(cubics)):
            table, out = cubics[each].ctypes.data, found[1 + TOGETHER * each, start:].ctypes.data
            _curves(own.ctypes.data, places.ctypes.data, len(own), table, out, found.shape[1])


@intrinsic  # type: ignore[untyped-decorator]
def _curves(typing: Any, x: Any, places: Any, count: Any, table: Any, out: Any, width: Any) -> Any:
    """out[c, i] = curve c of a set at xᵢ, from span placesᵢ. No plain loop keeps a set whole."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        x, places, count, table, out, width = arguments
        with counting(builder, count) as i:
            start = builder.mul(load(builder, places, INDEX, i), INDEX(5 * TOGETHER * 8))
            span = builder.add(table, start)
            origin, scale = (load(builder, span, _DOUBLE, 4 * TOGETHER + j) for j in range(2))
            t = builder.fmul(builder.fsub(load(builder, x, _DOUBLE, i), origin), scale)
            values = load(builder, span, _SET, 3)
            for power in (2, 1, 0):
                total = variable(builder, load(builder, span, _SET, power))
                add_multiple(builder, total, values, t)
                values = builder.load(total)
            for curve in map(INDEX, range(TOGETHER)):
                place = builder.add(builder.mul(width, curve), i)
                store(builder, builder.extract_element(values, curve), out, place)

    return types.void(x, places, count, table, out, width), emit


def by_cell(places: Index, values: Vector, cells: int) -> Matrix:
    """(cells, rows): each row's value in its own cell, and 0 in the others."""
    found, each = np.empty((cells, len(places))), np.broadcast_to(values, len(places))
    _by_cell(read_only(places), read_only(np.ascontiguousarray(each)), found)
    return found


def _by_cell_plainly(places: Index, values: Vector, found: Matrix) -> None:
    found[:] = np.where(places == np.arange(len(found))[:, None], values, 0)


@with_twin(_by_cell_plainly)
@kernel
def _by_cell(places: Index, values: Vector, found: Matrix) -> None:
    for cell in range(len(found)):
        own = found[cell]
        for i in range(len(own)):
            value = values[i]
            own[i] = value if places[i] == cell else 0.0
