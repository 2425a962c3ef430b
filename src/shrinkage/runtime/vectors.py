"""Pieces of LLVM code, for the inner loops whose sums must stay in vector registers.

Numba's cache does not notice a change here, so delete the `__pycache__` folders after making one.
"""

from typing import Any

from llvmlite import ir
from numba import config
from numba.core.codegen import get_host_cpu_features

_TARGET = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDE_REGISTERS = "+avx512f" in _TARGET  # by the target, on which the cache is keyed

INDEX = ir.IntType(64)
_FUSED = ["contract"]


def load(builder: Any, address: Any, kind: Any, place: Any = 0) -> Any:
    """The entry at `place` in an array of `kind`."""
    return builder.load(_entry(builder, address, kind, place), align=1)


def store(builder: Any, value: Any, address: Any, place: Any = 0) -> None:
    builder.store(value, _entry(builder, address, value.type, place), align=1)


def spread(builder: Any, number: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, lanes)(None), number, INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes)(None))


def add_multiple(builder: Any, total: Any, vector: Any, number: Any) -> None:
    """total += number·vector, where `total` is a variable."""
    product = builder.fmul(vector, spread(builder, number, vector.type.count), flags=_FUSED)
    builder.store(builder.fadd(builder.load(total), product, flags=_FUSED), total)


def _entry(builder: Any, address: Any, kind: Any, place: Any) -> Any:
    place = INDEX(place) if isinstance(place, int) else place
    return builder.gep(builder.inttoptr(address, kind.as_pointer()), [place])
