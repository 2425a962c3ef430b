"""One pool of threads, each with one BLAS thread, that Ctrl-C can stop."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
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
    with progress.stage(stage, len(items)) as advance:

        def run(item: Item) -> Result:
            checkpoint()
            result = job(item)
            advance()
            return result

        if len(items) < 2 or work < WORTH_A_POOL or not _pool_in_use.acquire(blocking=False):
            return [run(item) for item in items]
        try:
            with _serial_blas as threads:
                return _on_threads(run, items, threads) if threads > 1 else list(map(run, items))
        finally:
            _pool_in_use.release()


def _on_threads(job: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    stopped = threading.Event()
    with ThreadPoolExecutor(threads, "shrinkage", setattr, (_worker, "stopped", stopped)) as pool:
        try:
            return [_awaited(future) for future in [pool.submit(job, item) for item in items]]
        finally:
            stopped.set()


def _awaited(future: Future[Result]) -> Result:
    while not future.done():
        wait([future], timeout=0.1)  # a wait with no end can sleep through Ctrl-C
    return future.result()


def read_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, each fetched while the one before it is in use."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item
