"""Compilation of the few loops that BLAS cannot do."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiler(**options: object) -> Callable[[Function], Function]:
    # Serial and free of the GIL: Numba's own parallelism breaks under fork and threads.
    # No kernel allocates, so none counts references, which would slow both compiling and running.
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

    def compiled(function: Function) -> Function:
        try:
            return cast(Function, njit(cache=True, **options)(function))
        except RuntimeError:  # no folder is writable, so there can be no cache
            return cast(Function, njit(**options)(function))

    return compiled


# A kernel and its helpers must share a file: the cache does not notice changes in another.
_REORDER = {"reassoc", "contract", "nsz"}  # sums may reorder, so they vectorise
kernel = _compiler(fastmath=_REORDER)
helper = _compiler(fastmath=_REORDER, no_cpython_wrapper=True)  # only a kernel may call it
strict_kernel = _compiler()  # for arithmetic that depends on the order of its roundings
strict_helper = _compiler(no_cpython_wrapper=True)
