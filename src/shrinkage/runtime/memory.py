"""Refusing, before it starts, a job that cannot fit in memory."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from shrinkage.errors import TooLargeError
from shrinkage.messages import Part
from shrinkage.runtime import cgroups

USABLE_SHARE = 0.8


def machine_bytes() -> int:
    """The least that the machine, a container and `ulimit -v` allow."""
    return int(min(_all_memory(), _address_space_left()))


def fits(numbers: float) -> bool:
    return 8 * numbers <= USABLE_SHARE * machine_bytes()


def require(numbers: float, what: Part, way_out: Part) -> None:
    """Raise unless this many float64 numbers fit."""
    if not fits(numbers):
        raise TooLargeError(
            what,
            f" would need {_size(8 * numbers)} of memory, and a job may take {USABLE_SHARE:.0%} "
            f"of the {_size(machine_bytes())} that this process can have. ",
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
            f"There is not enough memory: this process can have {_size(machine_bytes())}. ",
            f"({cause}.) " if str(cause) else "",
            "Use fewer columns, levels or folds, or allow it more memory.",
        ) from cause


@cache
def _all_memory() -> float:
    """Not what is free now, so that a job is refused always or never."""
    import psutil  # not at the top, since a command that only predicts never asks

    return min(float(psutil.virtual_memory().total), cgroups.memory_bytes())


def _address_space_left() -> float:
    """`ulimit -v` also counts the libraries and the threads' stacks, which can be most of it."""
    import psutil

    if not hasattr(psutil, "RLIMIT_AS"):  # macOS and Windows enforce no such limit
        return math.inf
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if limit == resource.RLIM_INFINITY:
        return math.inf
    return max(float(limit - psutil.Process().memory_info().vms), 0)


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e8 else f"{count / 1e6:,.0f} MB"
