"""Limiting BLAS's threads for a while, and leaving the limits as they were found.

OpenBLAS has one limit for the process, which threadpoolctl lets only one thread set at a time.
Under MKL and OpenMP each thread has its own. So one thread at a time sets limits here, and restores
them itself; a fit that overlaps with it leaves them alone.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import joblib
import numpy as np
import scipy.linalg  # it loads SciPy's own BLAS, so that the limit reaches it too
from threadpoolctl import ThreadpoolController

from shrinkage.runtime import memory

BUFFER_NUMBERS = 2**23  # NumPy's and SciPy's together

_in_charge = threading.RLock()
_allowed: list[int] = []  # for each open block of the thread in charge


@contextmanager
def limited(most: int) -> Iterator[int]:
    """Gives the number of threads that the caller may use instead, as the limits stood before."""
    if not _in_charge.acquire(blocking=False):
        yield 1
        return
    depth = len(_allowed)
    try:
        _allowed.append(_allowed[0] if depth else _threads_allowed())
        with _libraries().limit(limits=min(most, _allowed[0])):
            yield _allowed[0]
    finally:
        del _allowed[depth:]
        _in_charge.release()


def limit_this_worker() -> None:
    """For a thread that starts and ends within `limited(1)`."""
    _libraries().limit(limits=1)


@cache
def claim_buffers() -> None:
    """Before any data takes the room: OpenBLAS ends the process if it cannot have its own."""
    memory.require(BUFFER_NUMBERS, "The linear algebra's own buffers", "Allow it more memory.")
    square = np.ones((128, 128))
    with limited(1):
        scipy.linalg.blas.dgemm(1.0, square, square @ square)


@cache
def quota() -> int | None:
    """A container's share of the cores. BLAS does not see it, and starts a thread for each core."""
    share = joblib.cpu_count()
    return int(share) if share < _cores() else None


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _threads_allowed() -> int:
    """BLAS's own limit, so that joblib, Dask and OMP_NUM_THREADS cap the pool too."""
    limits = [each.num_threads for each in _libraries().lib_controllers]
    threads: int = min(filter(None, limits), default=0) or _asked_of_an_unseen_blas() or _cores()
    return int(min(threads, quota() or threads, memory.most_threads()))


def _asked_of_an_unseen_blas() -> int:
    """Such as Apple's, which threadpoolctl can neither ask nor limit."""
    asked = (os.environ.get(name, "") for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"))
    return min((int(each) for each in asked if each.isdigit()), default=0)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
