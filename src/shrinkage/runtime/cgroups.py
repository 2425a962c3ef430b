"""The limit on memory that a Linux container or service sets, under cgroup v1 or v2."""

import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_PROCESS = Path("/proc/self")


def memory_bytes(process: Path = _PROCESS) -> float:
    """Infinite where there is no limit."""
    files = ("memory.max", "memory.limit_in_bytes")
    limits = (_amount(folder / name) for folder in _folders(process) for name in files)
    return min(limits, default=math.inf)


def _folders(process: Path) -> Iterator[Path]:
    """Of the process's own group and of each above it, since any of them may hold the limit."""
    groups: dict[str, PurePosixPath] = {}  # by controller; version 2 lists its one under ""
    for line in _text(process / "cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        groups |= dict.fromkeys(controllers.split(","), PurePosixPath(group))
    for line in _text(process / "mountinfo").splitlines():
        fields = line.split()
        top, mount, kind, options = fields[3], fields[4], fields[-3], fields[-1].split(",")
        if kind == "cgroup2" or (kind == "cgroup" and "memory" in options):
            own = groups.get("" if kind == "cgroup2" else "memory", PurePosixPath(top))
            # A container sees only its own part of the tree.
            below = own.relative_to(top) if own.is_relative_to(top) else PurePosixPath()
            yield from (Path(mount, each) for each in (below, *below.parents))


def _amount(file: Path) -> float:
    text = _text(file).strip()
    return int(text) if text.isdigit() else math.inf


def _text(file: Path) -> str:
    try:
        return file.read_text(errors="surrogateescape")
    except OSError:
        return ""
