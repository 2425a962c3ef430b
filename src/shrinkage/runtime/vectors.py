"""Pieces of LLVM code, for the inner loops whose sums must stay in vector registers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import binding, ir
from numba import config


def _target_features() -> str:
    """Those that Numba compiles for, on which its cache is keyed."""
    if config.CPU_FEATURES is not None:
        return str(config.CPU_FEATURES)
    try:
        return str(binding.get_host_cpu_features().flatten()) if config.ENABLE_AVX else ""
    except RuntimeError:  # LLVM cannot tell on every system
        return ""


WIDE_REGISTERS = "+avx512f" in _target_features()

INDEX = ir.IntType(64)
_FUSED = ["contract"]


def variable(builder: Any, first: Any) -> Any:
    """It is declared at the function's start, or LLVM would not keep it in a register."""
    own = builder.block
    builder.position_at_start(builder.function.entry_basic_block)
    room = builder.alloca(first.type)
    builder.position_at_end(own)
    builder.store(first, room)
    return room


@contextmanager
def counting(builder: Any, count: Any) -> Iterator[Any]:
    """The body of `for i in range(count)`, which is given i."""
    test, body, after = (builder.append_basic_block() for _ in range(3))
    counter = variable(builder, INDEX(0))
    builder.branch(test)
    builder.position_at_end(test)
    i = builder.load(counter)
    builder.cbranch(builder.icmp_signed("<", i, count), body, after)
    builder.position_at_end(body)
    yield i
    builder.store(builder.add(i, INDEX(1), flags=["nsw"]), counter)
    builder.branch(test)
    builder.position_at_end(after)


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
