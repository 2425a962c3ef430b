"""Further passes over the rows, which fits that run side by side take together."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeVar

from shrinkage.runtime import blas
from shrinkage.runtime.threads import started
from shrinkage.table.encoding.batch import Batch
from shrinkage.table.source import Source

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_SIDE_BY_SIDE = 32


@dataclass(frozen=True, eq=False)
class Sums:
    """Several totals over the same rows. None is the total over no rows."""

    parts: tuple[Any, ...]

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, Sums):
            return NotImplemented
        pairs = zip(self.parts, other.parts, strict=True)
        return type(self)(tuple(b if a is None else a if b is None else a + b for a, b in pairs))


def _each(jobs: Sequence[Callable[[Batch], Any]], batch: Batch) -> Sums:
    return Sums(tuple(job(batch) for job in jobs))


class _Meeting:
    """Each thread leaves a job and waits. The host reads the data once all have done so."""

    def __init__(self, threads: int) -> None:
        self.running, self.over = threads, False
        self.jobs: dict[int, Callable[[Batch], Any]] = {}
        self.totals: dict[int, Any] = {}
        self.changed = threading.Condition()

    def total(self, seat: int, job: Callable[[Batch], Any]) -> Any:
        with self.changed:
            self.jobs[seat] = job
            self.changed.notify_all()
            self.changed.wait_for(lambda: self.over or seat in self.totals)
            if self.over:
                raise CancelledError
            return self.totals.pop(seat)

    def leave(self) -> None:
        with self.changed:
            self.running -= 1
            self.changed.notify_all()

    def host(self, source: Source) -> None:
        with self.changed:
            while self.running:
                with blas.limited(1):
                    while len(self.jobs) < self.running:
                        self.changed.wait(0.1)  # a wait with no end can sleep through Ctrl-C
                if jobs := dict(self.jobs):
                    self.jobs.clear()
                    sums = source.total(partial(_each, list(jobs.values())))
                    self.totals.update(zip(jobs, sums.parts, strict=True))
                    self.changed.notify_all()

    def end(self) -> None:
        with self.changed:
            self.over = True
            self.changed.notify_all()


_guest = threading.local()


def total(source: Source, job: Callable[[Batch], Any]) -> Any:
    """The sum of `job` over all the batches. It may give None for one that is of no use."""
    if (ask := getattr(_guest, "ask", None)) is not None:
        return ask(job)
    return source.total(partial(_each, [job])).parts[0]


def side_by_side(
    source: Source, job: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """`job` of each item, with one pass over the data for each round of their calls to `total`."""
    if getattr(_guest, "ask", None) is not None:
        return [job(item) for item in items]
    starts = range(0, len(items), MOST_SIDE_BY_SIDE)
    groups = (items[start : start + MOST_SIDE_BY_SIDE] for start in starts)
    return [result for group in groups for result in _together(source, job, group)]


def _together(source: Source, job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    meeting = _Meeting(len(items))

    def attend(seat: int) -> Result:
        _guest.ask = partial(meeting.total, seat)
        try:
            return job(items[seat])
        finally:
            meeting.leave()

    with ThreadPoolExecutor(len(items), "shrinkage") as pool:
        try:
            results = [started(pool, partial(attend, seat)) for seat in range(len(items))]
            meeting.host(source)
        finally:
            meeting.end()
        return [result() for result in results]
