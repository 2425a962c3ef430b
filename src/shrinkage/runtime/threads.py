"""One pool of threads, each with one BLAS thread, that Ctrl-C can stop."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the limit reaches it too)
from threadpoolctl import ThreadpoolController

from shrinkage.runtime import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

WORTH_A_POOL = 2e6  # arithmetic operations; below this the threads only queue for the GIL
WORTH_BLAS_THREADS = 1e9

_pool_in_use = threading.Lock()  # a job that finds it taken runs in its own thread
_worker = threading.local()


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """BLAS's limit belongs to the process, so the first to enter sets it and the last resets it."""

    def __init__(self) -> None:
        self._lock, self._holders = threading.Lock(), 0

    def __enter__(self) -> int:
        """Gives the limit as it was, so that joblib, Dask and OMP_NUM_THREADS cap the pool too."""
        with self._lock:
            if not self._holders:
                libraries = _blas().lib_controllers
                self._threads: int = min((each.num_threads for each in libraries), default=1)
                self._limit = _blas().limit(limits=1)
            self._holders += 1
            return self._threads

    def __exit__(self, *failure: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.restore_original_limits()


_serial_blas = _SerialBlas()


def blas_for(work: float) -> AbstractContextManager[object]:
    """Small work gets one BLAS thread: once woken, the others spin and starve the next pool."""
    return _serial_blas if WORTH_A_POOL <= work < WORTH_BLAS_THREADS else nullcontext()


def checkpoint() -> None:
    """Called in long loops: only the main thread hears Ctrl-C, and this passes it on."""
    stopped = getattr(_worker, "stopped", None)
    if stopped is not None and stopped.is_set():
        raise CancelledError


def parallel_map(
    job: Callable[[Item], Result], items: Sequence[Item], work: float, stage: str | None = None
) -> list[Result]:
    """`job` of each item, in order. `work` is a rough count of the operations in all."""
    most = len(items) if work >= WORTH_A_POOL else 1
    with progress.stage(stage, len(items)) as advance, claimed_pool(most) as pool:

        def run(item: Item) -> Result:
            checkpoint()
            result = job(item)
            advance()
            return result

        if pool is None:
            return [run(item) for item in items]
        return [awaited(future) for future in [pool.submit(run, item) for item in items]]


@contextmanager
def claimed_pool(most: int) -> Iterator[Executor | None]:
    """Of at most so many threads, or None where the caller's own thread is to do the work."""
    if most < 2 or not _pool_in_use.acquire(blocking=False):
        yield None
        return
    with ExitStack() as stack:
        stack.callback(_pool_in_use.release)
        threads = min(stack.enter_context(_serial_blas), most)
        pool, stopped = None, threading.Event()
        if threads > 1:
            pool = ThreadPoolExecutor(threads, "shrinkage", setattr, (_worker, "stopped", stopped))
            stack.enter_context(pool)
            stack.callback(stopped.set)
        yield pool


def awaited(future: Future[Result]) -> Result:
    while not future.done():
        wait([future], timeout=0.1)  # a wait with no end can sleep through Ctrl-C
    return future.result()
