"""Kernels: the few loops that BLAS cannot do. Each runs as Python until it is worth compiling.

So a kernel's body must be right as Python too. It allocates nothing and raises nothing.
"""

import os
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import update_wrapper
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import typeof_impl

from shrinkage.runtime import progress
from shrinkage.runtime.allowance import Allowance
from shrinkage.runtime.compiler import Compiler
from shrinkage.runtime.once import once

Function = TypeVar("Function", bound=Callable[..., Any])

# The most numbers in the arguments of a small call: of Python loops, and of a twin in NumPy.
SMALL_FOR_LOOPS, SMALL_FOR_A_TWIN = 30_000, 300_000

_ASKED_TO_COMPILE = os.environ.get("SHRINKAGE_COMPILE") == "1"
_COMPILING = (
    "Shrinkage is compiling its inner loops for this machine. That takes several seconds, once."
)
_met_large_data = threading.Event()  # the process has to wait then, so it may as well wait for all


class _Thread(threading.local):
    plain_until = 0.0  # while a kernel runs as Python, so do the kernels that it calls


_thread = _Thread()


class Helper:
    """Compiled into the kernels that call it. Python gets its body as written."""

    def __init__(self, function: Callable[..., Any], **options: object) -> None:
        update_wrapper(self, function)
        self.py_func = function
        self.compiler = Compiler(function, options, self._called)

    def __call__(self, *arguments: Any) -> Any:
        return self.py_func(*arguments)

    def __reduce__(self) -> str:
        return self.py_func.__qualname__  # by name, as a function is

    def _called(self) -> list[Compiler]:
        named = map(self.py_func.__globals__.get, self.py_func.__code__.co_names)
        return [each.compiler for each in named if isinstance(each, Helper) and each is not self]


@typeof_impl.register(Helper)  # type: ignore[untyped-decorator]
def _as_numba_sees_it(loop: Helper, context: Any) -> Any:
    return typeof_impl(loop.compiler.dispatcher(), context)


class Kernel(Helper):
    """Called from Python. A `twin` does the same in NumPy, where the body holds LLVM code."""

    twin: Callable[..., Any] | None = None
    always_long = False  # so that running it as Python would only put off compiling it
    _run: Callable[..., Any] | None = None  # once it is settled how

    def __call__(self, *arguments: Any) -> Any:
        if self._run is not None:
            return self._run(*arguments)
        if time.perf_counter() < _thread.plain_until:
            return (self.twin or self.py_func)(*arguments)
        if numba.config.DISABLE_JIT:
            return self.plain(*arguments)
        if _numbers_in(arguments) > (SMALL_FOR_A_TWIN if self.twin else SMALL_FOR_LOOPS):
            _met_large_data.set()
        if (
            _ASKED_TO_COMPILE
            or self.always_long
            or _met_large_data.is_set()
            or self._allowance.left <= 0
        ):
            return self._first_compiled(*arguments)
        with self._allowance.spending():
            return self.plain(*arguments, seconds=self._allowance.left)

    def plain(self, *arguments: Any, seconds: float = np.inf) -> Any:
        """Without the compiler. After so many seconds, a kernel that this one calls may use it."""
        _thread.plain_until = time.perf_counter() + seconds
        try:
            with np.errstate(all="ignore"):  # as compiled code does
                return (self.twin or self.py_func)(*arguments)
        finally:
            _thread.plain_until = 0.0

    @once
    def _allowance(self) -> Allowance:
        return Allowance(self.py_func, self.compiler.cache_folder())

    def _first_compiled(self, *arguments: Any) -> Any:
        expected = _ASKED_TO_COMPILE or self._allowance.was_compiled
        try:
            with nullcontext() if expected else progress.delay("Compiling, once", _COMPILING):
                self.compiler.prepare(arguments)
        except MemoryError:
            raise
        except Exception:
            if self.twin is None:
                raise
            self._run = self.plain
        else:
            self._allowance.close()
            self._run = self.compiler.run
        return self._run(*arguments)


def _numbers_in(value: object) -> int:
    if isinstance(value, tuple):
        return sum(x.size if isinstance(x, np.ndarray) else _numbers_in(x) for x in value)
    return 1


def _decorator(kind: type[Helper], **options: object) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        return cast(Function, kind(function, **options))

    return decorate


_REORDER = {"reassoc", "contract", "nsz"}  # sums may reorder, so they vectorise
kernel = _decorator(Kernel, fastmath=_REORDER)
brief_kernel = _decorator(Kernel, nogil=False)  # handing over Python's lock would take longer
helper = _decorator(Helper, fastmath=_REORDER, no_cpython_wrapper=True)
# For a few operations on many arguments, which would take longer to pass than to work on.
inlined = _decorator(Helper, fastmath=_REORDER, no_cpython_wrapper=True, forceinline=True)
strict_kernel = _decorator(Kernel)  # for arithmetic that depends on the order of its roundings
strict_helper = _decorator(Helper, no_cpython_wrapper=True)


def always_compiled(function: Function) -> Function:
    """Above a kernel that is slow as Python on the smallest table."""
    cast(Kernel, function).always_long = True
    return function


def with_twin(twin: Function) -> Callable[[Function], Function]:
    """Above a kernel that holds LLVM code: what runs instead, before or without the compiler."""

    def paired(fast: Function) -> Function:
        cast(Kernel, fast).twin = twin
        return fast

    return paired
