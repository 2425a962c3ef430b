"""A vector of eight numbers, one for each of eight fits, that a kernel treats as one number.

Compiled, it is an LLVM vector, which becomes whatever registers the processor has. As Python it is
a NumPy array, so a kernel's body runs either way. An array of them is C-ordered, (rows, LANES).
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from shrinkage.arrays import Array

LANES = 8
Lanes = Any

_INDEX = ir.IntType(32)


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        super().__init__(f"lanes({dtype})")
        self.dtype = dtype


@register_model(_Vector)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Vector) -> None:
        number = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(number, LANES))


_SINGLE, _DOUBLE = _Vector(types.float32), _Vector(types.float64)


class _Value(np.ndarray[Any, Any]):
    """As in compiled code, `a += b` changes no other name for the same lanes."""

    def __iadd__(self, other: Any) -> Any:  # type: ignore[misc]
        return self + other

    def __isub__(self, other: Any) -> Any:  # type: ignore[misc]
        return self - other

    def __imul__(self, other: Any) -> Any:  # type: ignore[misc]
        return self * other

    def __itruediv__(self, other: Any) -> Any:  # type: ignore[misc]
        return self / other


def get(array: Array, row: Any) -> Lanes:
    return array[row].copy().view(_Value)


def put(array: Array, row: Any, value: Lanes) -> None:
    array[row] = value


def window(array: Array, first: Any) -> Lanes:
    """Eight neighbouring numbers of a C-ordered array of any shape."""
    return array.ravel()[first : first + LANES].copy().view(_Value)


def put_window(array: Array, first: Any, value: Lanes) -> None:
    array.ravel()[first : first + LANES] = value


def zeros_like(x: Lanes) -> Lanes:
    return np.zeros_like(x)


def entry(array: Array, place: Any) -> Any:
    """One number of a C-ordered array of any shape, with no test for a negative place."""
    return array.flat[place]


def single(x: Lanes) -> Lanes:
    return np.full(LANES, x, np.float32).view(_Value)


def double(x: Lanes) -> Lanes:
    return np.full(LANES, x, np.float64).view(_Value)


def size(x: Lanes) -> Lanes:
    return np.abs(x)


def root(x: Lanes) -> Lanes:
    return np.sqrt(x)


def across(x: Lanes) -> Any:
    """The sum of the lanes."""
    return x.sum()[()]


def larger(x: Lanes, y: Lanes) -> Lanes:
    return if_above(x, y, x, y)


def smaller(x: Lanes, y: Lanes) -> Lanes:
    return if_above(y, x, x, y)


def if_above(x: Lanes, y: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    return np.asarray(np.where(x > y, then, otherwise)).view(_Value)


def any_above(x: Lanes, y: Lanes) -> bool:
    return bool(np.any(x > y))


def _compiled(
    function: Any, count: int, emit: Callable[..., Any], result: Any = None, least: Any = None
) -> None:
    """Of `count` operands. Numbers among them are spread over the lanes of the first vector."""

    def kind_of(*operands: Any) -> Any:
        return next((each for each in operands if isinstance(each, _Vector)), least)

    def typed(*operands: Any) -> Any:
        return (result or kind_of(*operands)) if kind_of(*operands) else None

    typers = {
        1: lambda a: typed(a),
        2: lambda a, b: typed(a, b),
        4: lambda a, b, c, d: typed(a, b, c, d),
    }
    type_callable(function)(lambda _: typers[count])

    def lowered(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = kind_of(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, *pair, kind) for pair in pairs))

    if count == 2:  # an operator must stay what it is for other types
        for operands in (_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector):
            lower_builtin(function, *operands)(lowered)
    else:
        lower_builtin(function, *[types.Any] * count)(lowered)


def _spread(context: Any, builder: Any, value: Any, given: Any, kind: _Vector) -> Any:
    if isinstance(given, _Vector):
        return value
    number = context.cast(builder, value, given, kind.dtype)
    first = builder.insert_element(ir.VectorType(number.type, LANES)(None), number, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, x, y: getattr(builder, name)(x, y, flags=("contract",))


def _intrinsic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, x: Any) -> Any:
        full = f"llvm.{name}.v{LANES}{x.type.element.intrinsic_name}"
        kind = ir.FunctionType(x.type, [x.type])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, full), [x])

    return emit


def _converted(name: str, number: Any) -> Callable[..., Any]:
    kind = ir.VectorType(number, LANES)
    return lambda builder, x: x if x.type == kind else getattr(builder, name)(x, kind)


def _if_above(builder: Any, x: Any, y: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), then, otherwise)


def _any_above(builder: Any, x: Any, y: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered(">", x, y), ir.IntType(LANES))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


for _name, _operators in {
    "fadd": (operator.add, operator.iadd),
    "fsub": (operator.sub, operator.isub),
    "fmul": (operator.mul, operator.imul),
    "fdiv": (operator.truediv,),
}.items():
    for _operator in _operators:
        _compiled(_operator, 2, _arithmetic(_name))
_compiled(single, 1, _converted("fptrunc", ir.FloatType()), _SINGLE, _SINGLE)
_compiled(double, 1, _converted("fpext", ir.DoubleType()), _DOUBLE, _DOUBLE)
_compiled(zeros_like, 1, lambda _, x: x.type(None))
_compiled(size, 1, _intrinsic("fabs"))
_compiled(root, 1, _intrinsic("sqrt"))
_compiled(larger, 2, lambda builder, x, y: _if_above(builder, x, y, x, y))
_compiled(smaller, 2, lambda builder, x, y: _if_above(builder, y, x, x, y))
_compiled(if_above, 4, _if_above)
_compiled(any_above, 2, _any_above, types.boolean)

type_callable(across)(lambda _: lambda x: x.dtype)


@lower_builtin(across, _Vector)  # type: ignore[untyped-decorator]
def _across(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    (x,), orders = values, ir.VectorType(_INDEX, LANES)
    for half in 4, 2, 1:
        x = builder.fadd(x, builder.shuffle_vector(x, x, orders([k ^ half for k in range(LANES)])))
    return builder.extract_element(x, _INDEX(0))


def _access(read: Any, write: Any, by_rows: bool, vector: bool = True) -> None:
    """A place counts rows of eight, or else numbers."""

    def address(context: Any, builder: Any, signature: Any, values: Any, kind: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        place = context.cast(builder, values[1], signature.args[1], types.intp)
        if by_rows:
            data = builder.bitcast(data, kind.as_pointer())
        return builder.bitcast(builder.gep(data, [place]), kind.as_pointer())

    def load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        return builder.load(address(context, builder, signature, values, kind), align=1)

    def store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], address(context, builder, signature, values, values[2].type), 1)
        return context.get_dummy_value()

    def stored(array: Any, place: Any, value: Any) -> Any:
        return types.none if value == _Vector(array.dtype) else None

    type_callable(read)(
        lambda _: lambda array, place: _Vector(array.dtype) if vector else array.dtype
    )
    lower_builtin(read, types.Array, types.Integer)(load)
    if write:
        type_callable(write)(lambda _: stored)
        lower_builtin(write, types.Array, types.Integer, _Vector)(store)


_access(get, put, by_rows=True)
_access(window, put_window, by_rows=False)
_access(entry, None, by_rows=False, vector=False)
