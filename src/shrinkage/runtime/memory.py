"""Refusing, before it starts, a job that cannot fit in memory."""

import math
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from shrinkage.errors import TooLargeError
from shrinkage.messages import Part
from shrinkage.runtime import cgroups

Item = TypeVar("Item")
Result = TypeVar("Result")

USABLE_SHARE = 0.8
FEW_NUMBERS = 2**19  # four megabytes, which are not worth asking about
THREAD_BYTES = 150e6  # of address space: a stack, an arena of the allocator, and BLAS's buffers


def machine_bytes() -> int:
    """What is left to this process under the machine's limit, a container's and `ulimit -v`."""
    return int(max(min(_all_memory() - _held(), _address_space_left()), 0))


def fits(numbers: float) -> bool:
    return numbers <= FEW_NUMBERS or 8 * numbers <= USABLE_SHARE * machine_bytes()


def most_threads() -> float:
    """Under `ulimit -v`, as many as fit in the share that is kept from jobs."""
    return max((1 - USABLE_SHARE) * _address_space_left() / THREAD_BYTES, 1)


def spare_address_space() -> None:
    """Before Arrow is loaded, whose allocator would reserve 1 GB of what `ulimit -v` allows."""
    if _address_space() < math.inf:
        os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "32MiB")


def require_room_to_read(needed: float = THREAD_BYTES) -> None:
    """Where Arrow cannot have a thread or a buffer, it may hang or end the process."""
    if (left := _address_space_left()) < needed:
        raise TooLargeError(
            f"There is not enough memory: reading a file needs {_size(needed)} to spare, and "
            f"`ulimit -v` leaves this process {_size(left)}. Allow it more memory."
        )


def in_turns(job: Callable[[Item], Result], numbers: float) -> Callable[[Item], Result]:
    """The job, for threads that may run only as many at once as there is room for."""
    if numbers <= FEW_NUMBERS:
        return job
    # One job's room is set aside for what those that have finished still hold.
    turns = threading.Semaphore(max(int(USABLE_SHARE * machine_bytes() / (8 * numbers)) - 1, 1))

    def in_turn(item: Item) -> Result:
        with turns:
            return job(item)

    return in_turn


def require(numbers: float, what: Part, way_out: Part) -> None:
    """Raise unless this many float64 numbers fit."""
    if not fits(numbers):
        raise TooLargeError(
            what,
            f" would need {_size(8 * numbers)} of memory, and a job may take {USABLE_SHARE:.0%} "
            f"of the {_size(machine_bytes())} that this process has left. ",
            way_out,
        )


@contextmanager
def explained() -> Iterator[None]:
    """For a job that runs out although no estimate refused it. It also works as a decorator."""
    try:
        yield
    except TooLargeError:
        raise
    except MemoryError as cause:
        raise TooLargeError(
            "There is not enough memory: this process can have "
            f"{_size(min(_all_memory(), _address_space()))}. ",
            f"({cause}.) " if str(cause) else "",
            "Use fewer columns, levels or folds, or allow it more memory.",
        ) from cause


@cache
def _all_memory() -> float:
    """Not what is free now, so that other programs have no say in whether a job is refused."""
    import psutil  # not at the top, since a command that only predicts never asks

    return min(float(psutil.virtual_memory().total), cgroups.memory_bytes())


def _held() -> float:
    """The data and the libraries' own. A mapped file does not count: its pages can be dropped."""
    import psutil

    use = psutil.Process().memory_info()
    return float(use.rss - getattr(use, "shared", 0))


def _address_space() -> float:
    if not sys.platform.startswith(("linux", "freebsd")):  # the others enforce no such limit
        return math.inf
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return math.inf if limit == resource.RLIM_INFINITY else float(limit)


def _address_space_left() -> float:
    """`ulimit -v` also counts the libraries and the threads' stacks, which can be most of it."""
    if (limit := _address_space()) == math.inf:
        return limit
    import psutil

    return float(limit - psutil.Process().memory_info().vms)


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.0f} MB"
