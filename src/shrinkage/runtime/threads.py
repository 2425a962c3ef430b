"""One pool of threads, each with one BLAS thread, that Ctrl-C can stop."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the limit reaches it too)
from threadpoolctl import ThreadpoolController

from shrinkage.runtime import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

WORTH_A_POOL = 2e6  # arithmetic operations; below this the threads only queue for the GIL

# BLAS's limit belongs to the process, so one pool holds it at a time and the rest run in turn.
_pool_in_use = threading.Lock()
_worker = threading.local()


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def thread_count() -> int:
    """BLAS's own limit, so that joblib, Dask and OMP_NUM_THREADS cap this pool too."""
    return min((library.num_threads for library in _blas().lib_controllers), default=1)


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

        threads = min(thread_count(), len(items)) if work >= WORTH_A_POOL else 1
        if threads < 2 or not _pool_in_use.acquire(blocking=False):
            return [run(item) for item in items]
        stopped = threading.Event()
        try:
            pool = ThreadPoolExecutor(
                threads, "shrinkage", initializer=lambda: setattr(_worker, "stopped", stopped)
            )
            with _blas().limit(limits=1), pool:
                try:
                    return list(pool.map(run, items))
                finally:
                    stopped.set()
        finally:
            _pool_in_use.release()


def read_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, each fetched while the one before it is in use."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item
