"""A job on each item of a stream, while the next items are fetched."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from threading import Event

from shrinkage.runtime.threads import Item, Result, checkpoint, claimed_pool, started


@contextmanager
def parallel_stream(
    job: Callable[[Item], Result], items: Iterator[Item], at_once: int
) -> Iterator[Iterator[Result]]:
    """Gives the results in order. Jobs run `at_once` share the pool; one alone may use it all."""
    with claimed_pool(at_once) as pool:
        yield _side_by_side(job, items, pool, at_once) if pool else map(job, _read_ahead(items))


def _side_by_side(
    job: Callable[[Item], Result], items: Iterator[Item], pool: Executor, at_once: int
) -> Iterator[Result]:
    """Each thread fetches its own item in its turn, so no item waits in memory for a thread."""

    def run(turn: Event, next_turn: Event) -> list[Result]:
        turn.wait()
        try:
            checkpoint()
            fetched = list(islice(items, 1))
        finally:
            next_turn.set()
        return list(map(job, fetched))

    under_way, turn = deque[Callable[[], list[Result]]](), Event()
    turn.set()
    while True:
        while len(under_way) <= at_once:
            next_turn = Event()
            under_way.append(started(pool, partial(run, turn, next_turn)))
            turn = next_turn
        if not (results := under_way.popleft()()):
            return
        yield results.pop()


def _read_ahead(items: Iterator[Item]) -> Iterator[Item]:
    with ThreadPoolExecutor(1) as reader:
        coming = started(reader, lambda: next(items, None))
        while (item := coming()) is not None:
            coming = started(reader, lambda: next(items, None))
            yield item
