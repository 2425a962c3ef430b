"""Compilation of the few loops that BLAS cannot do."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiler(**options: object) -> Callable[[Function], Function]:
    # Serial and free of the GIL: Numba's own parallelism breaks under fork and threads.
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

    def compiled(function: Function) -> Function:
        try:
            return cast(Function, njit(cache=True, **options)(function))
        except RuntimeError:  # no folder is writable, so there can be no cache
            return cast(Function, njit(**options)(function))

    return compiled


# A kernel and its helpers must share a file: the cache does not notice changes in another.
kernel = _compiler(fastmath={"reassoc", "contract", "nsz"})  # sums may reorder, so they vectorise
strict_kernel = _compiler()  # for arithmetic that depends on the order of its roundings
