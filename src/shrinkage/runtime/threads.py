"""One pool of threads, each with one BLAS thread, that Ctrl-C can stop.

A job in the pool may map over items of its own, and any idle threads then help it. Work is cut by
its size and never by the number of threads, so no result depends on that.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

from shrinkage.errors import ShrinkageWarning, holding_warnings, warn
from shrinkage.runtime import blas, progress

Item = TypeVar("Item")
Result = TypeVar("Result")

WORTH_A_POOL = 2e6  # arithmetic operations; below this the threads only queue for the GIL
WAKES_BLAS, WORTH_BLAS_THREADS = 1e4, 1e9


class _Pool(ThreadPoolExecutor):
    def __init__(self, threads: int) -> None:
        super().__init__(threads, "shrinkage")
        self.threads, self._unfinished = threads, set[Future[Any]]()
        self.stopped = threading.Event()

    @property
    def idle(self) -> int:
        return self.threads - len(self._unfinished)

    def submit(self, job: Callable[[], Result], /) -> Future[Result]:  # type: ignore[override]
        future = super().submit(self._work, job)
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future

    @contextmanager
    def joined(self) -> Iterator[None]:
        """The calling thread takes a worker's place."""
        self._unfinished.add(place := Future[None]())
        _thread.pool = self
        try:
            yield
        finally:
            _thread.pool = None
            self._unfinished.discard(place)

    def _work(self, job: Callable[[], Result]) -> Result:
        if _thread.pool is None:
            _thread.pool = self
            blas.limit_this_worker()
        return job()


class _Thread(threading.local):
    pool: _Pool | None = None  # the one that it works in


_thread = _Thread()
_pool_in_use = threading.Lock()  # a fit that finds it taken by another runs in its own thread


def blas_for(work: float) -> AbstractContextManager[object]:
    """Small work gets one BLAS thread: once woken, the others spin and starve the next pool."""
    most = 1 if work < WORTH_BLAS_THREADS else blas.quota()
    return blas.limited(most) if most and work >= WAKES_BLAS else nullcontext()


def checkpoint() -> None:
    """Called in long loops: only the main thread hears Ctrl-C, and this passes it on."""
    if _thread.pool is not None and _thread.pool.stopped.is_set():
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

        if len(items) < 2 or work < WORTH_A_POOL:
            return [run(item) for item in items]
        if _thread.pool is not None:
            return _with_help(_thread.pool, run, items)
        with claimed_pool(len(items)) as pool:
            if pool is None:
                return [run(item) for item in items]
            return [result() for result in [started(pool, partial(run, item)) for item in items]]


def parallel_sum(job: Callable[[Item], Any], items: Sequence[Item], work: float) -> Any:
    """The results added in order, onto the first. No thread holds more than one of them."""
    turns, total = [threading.Event() for _ in items], None

    def add(place: int) -> None:
        nonlocal total
        try:
            part = job(items[place])
            while place and not turns[place - 1].wait(0.1):
                checkpoint()
            if total is None:
                total = part
            else:
                total += part
        finally:
            turns[place].set()

    parallel_map(add, range(len(items)), work)
    return total


def in_pool(job: Callable[[], Result]) -> Result:
    """For a job that maps many times in quick succession: its threads start once, or never."""
    with claimed_pool(2) as pool, pool.joined() if pool else nullcontext():
        return job()


@contextmanager
def claimed_pool(jobs: int) -> Iterator[_Pool | None]:
    """For so many jobs at once, or None where the caller's own thread is to do the work."""
    if jobs < 2 or not _pool_in_use.acquire(blocking=False):
        yield None
        return
    with ExitStack() as stack:
        stack.callback(_pool_in_use.release)
        threads, pool = stack.enter_context(blas.limited(1)), None
        if threads > 1:
            pool = stack.enter_context(_Pool(threads))
            stack.callback(pool.stopped.set)
        yield pool


def started(pool: Executor, job: Callable[[], Result]) -> Callable[[], Result]:
    """Gives what waits for the result, and issues the job's warnings from the waiting thread."""
    held: list[ShrinkageWarning] = []
    try:
        future = pool.submit(holding_warnings(held)(job))
    except RuntimeError as cause:  # as under `ulimit -v`, with no room for another thread's stack
        raise MemoryError(cause) from None

    def result() -> Result:
        _wait_for([future])
        for warning in held:
            warn(warning)
        return future.result()

    return result


def _wait_for(futures: list[Future[Any]]) -> None:
    while not all(future.done() for future in futures):
        wait(futures, timeout=0.1)  # a wait with no end can sleep through Ctrl-C


def _with_help(pool: _Pool, job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """This thread works too, and waits only for items that are under way, so none is stuck."""
    waiting, held = deque(range(len(items))), [list[ShrinkageWarning]() for _ in items]
    results, faults, helpers = dict[int, Result](), dict[int, BaseException](), []

    def work(recruit: Callable[[], None] | None) -> None:
        with suppress(IndexError):
            while True:
                place = waiting.popleft()
                try:
                    if recruit:
                        recruit()
                    with holding_warnings(held[place]):
                        results[place] = job(items[place])
                except BaseException as fault:
                    faults[place] = fault
                    waiting.clear()
                    if recruit and isinstance(fault, KeyboardInterrupt):
                        raise  # at once, which ends the pool and so stops the helpers

    def recruit() -> None:
        """Apart from `work`, which by naming itself would keep the job's data until collected."""
        for _ in range(min(pool.idle, len(waiting))):
            with suppress(RuntimeError):  # no room for a thread, or the pool has ended
                helpers.append(pool.submit(partial(copy_context().run, work, None)))

    work(recruit)
    _wait_for([helper for helper in helpers if not helper.cancel()])
    for place in range(len(items)):
        for warning in held[place]:
            warn(warning)
        if place in faults:
            raise faults.pop(place)
    return [results.pop(place) for place in range(len(items))]
