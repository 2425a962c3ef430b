"""Refusing, before it starts, a job that cannot fit in memory."""

import os
from functools import cache
from pathlib import Path

from shrinkage.errors import TooLargeError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_ASSUMED_BYTES = 16 * 10**9  # where the system cannot be asked


@cache
def machine_bytes() -> int:
    """All the memory, not what is free now, so that a job is refused always or never."""
    if not hasattr(os, "sysconf"):
        return _ASSUMED_BYTES
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(physical, int(limit)) if limit.isdigit() else physical


def fits(numbers: float) -> bool:
    return 8 * numbers <= 0.8 * machine_bytes()


def require(numbers: float, what: str, way_out: str) -> None:
    """Raise unless this many float64 numbers fit."""
    if not fits(numbers):
        raise TooLargeError(
            f"{what} would need {8 * numbers / 1e9:,.1f} GB of memory, and this machine has "
            f"{machine_bytes() / 1e9:,.1f} GB. {way_out}"
        )
