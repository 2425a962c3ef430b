"""Jobs that start from a leader's results, and follow it as those come in.

A follower gets the same results as if it had waited for the end, so no answer depends on timing.
"""

import threading
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TypeVar

from shrinkage.runtime import progress
from shrinkage.runtime.threads import (
    WORTH_A_POOL,
    checkpoint,
    claimed_pool,
    lent_to,
    parallel_map,
    started,
)

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Thread(threading.local):
    release: Callable[[], object] | None = None  # of a leader: it starts the followers
    turns: threading.Semaphore | None = None  # of a follower, which holds one


_thread = _Thread()


def led_map(
    leader: Callable[[], object],
    job: Callable[[Item], Result],
    items: Sequence[Item],
    work: float,
    stage: str,
) -> list[Result]:
    """As `parallel_map`, once the leader has ended or has called `let_followers_start`."""
    with claimed_pool(2 * (work >= WORTH_A_POOL)) as pool:
        if pool is None:
            leader()
            return parallel_map(job, items, work, stage)
        with progress.stage(stage, len(items)) as advance:

            def follow(item: Item) -> Result:
                with turns:
                    _thread.turns = turns
                    try:
                        checkpoint()
                        result = job(item)
                    finally:
                        _thread.turns = None
                advance()
                return result

            @cache
            def release() -> list[Callable[[], Result]]:
                return [started(pool, partial(follow, item)) for item in items]

            with lent_to(pool) as threads, (turns := threading.Semaphore(threads)):
                _thread.release = release
                try:
                    leader()
                finally:
                    _thread.release = None
            return [result() for result in release()]


def let_followers_start() -> None:
    if _thread.release is not None:
        _thread.release()


def wait_for(event: threading.Event) -> None:
    """A follower gives up its turn meanwhile, so that another may catch up."""
    if event.is_set():
        return
    turns = _thread.turns or threading.Semaphore()
    turns.release()
    try:
        while not event.wait(0.1):
            checkpoint()
    finally:
        turns.acquire()
