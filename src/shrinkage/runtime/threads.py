"""One pool of threads, each with one BLAS thread, that Ctrl-C can stop."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from typing import TypeVar

from shrinkage.errors import ShrinkageWarning, holding_warnings, warn
from shrinkage.runtime import blas, progress

Item = TypeVar("Item")
Result = TypeVar("Result")

WORTH_A_POOL = 2e6  # arithmetic operations; below this the threads only queue for the GIL
WORTH_BLAS_THREADS = 1e9

_pool_in_use = threading.Lock()  # a job that finds it taken runs in its own thread
_worker = threading.local()


def blas_for(work: float) -> AbstractContextManager[object]:
    """Small work gets one BLAS thread: once woken, the others spin and starve the next pool."""
    most = 1 if work < WORTH_BLAS_THREADS else blas.quota()
    return blas.limited(most) if most and work >= WORTH_A_POOL else nullcontext()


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
        return [result() for result in [started(pool, partial(run, item)) for item in items]]


@contextmanager
def claimed_pool(most: int) -> Iterator[Executor | None]:
    """Of at most so many threads, or None where the caller's own thread is to do the work."""
    if most < 2 or not _pool_in_use.acquire(blocking=False):
        yield None
        return
    with ExitStack() as stack:
        stack.callback(_pool_in_use.release)
        threads = min(stack.enter_context(blas.limited(1)), most)
        pool, stopped = None, threading.Event()
        if threads > 1:
            pool = ThreadPoolExecutor(threads, "shrinkage", _begin_work, (stopped,))
            stack.enter_context(pool)
            stack.callback(stopped.set)
        yield pool


def _begin_work(stopped: threading.Event) -> None:
    _worker.stopped = stopped
    blas.limit_this_worker()


def started(pool: Executor, job: Callable[[], Result]) -> Callable[[], Result]:
    """Gives what waits for the result, and issues the job's warnings from the waiting thread."""
    held: list[ShrinkageWarning] = []
    try:
        future = pool.submit(holding_warnings(held)(job))
    except RuntimeError as cause:  # as under `ulimit -v`, with no room for another thread's stack
        raise MemoryError(cause) from None

    def result() -> Result:
        while not future.done():
            wait([future], timeout=0.1)  # a wait with no end can sleep through Ctrl-C
        for warning in held:
            warn(warning)
        return future.result()

    return result
