"""The limits that a Linux container or service puts on this process, under cgroup v1 or v2."""

import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_PROCESS = Path("/proc/self")


def memory_bytes(process: Path = _PROCESS) -> float:
    """Infinite where there is no limit."""
    files = ("memory.max", "memory.limit_in_bytes")
    limits = (_amount(folder / name) for folder in _folders("memory", process) for name in files)
    return min(limits, default=math.inf)


def cores(process: Path = _PROCESS) -> float:
    """The processor time allowed for each second. Infinite where there is no quota."""
    return min(map(_quota, _folders("cpu", process)), default=math.inf)


def _quota(folder: Path) -> float:
    words = _text(folder / "cpu.max").split() or [
        _text(folder / name).strip() for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us")
    ]
    return int(words[0]) / int(words[-1]) if words[0].isdigit() else math.inf


def _folders(controller: str, process: Path) -> Iterator[Path]:
    """Of the process's own group and of each above it, since any of them may hold the limit."""
    groups: dict[str, PurePosixPath] = {}  # by controller; version 2 lists its one under ""
    for line in _text(process / "cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        groups |= dict.fromkeys(controllers.split(","), PurePosixPath(group))
    for line in _text(process / "mountinfo").splitlines():
        fields = line.split()
        top, mount, kind, options = fields[3], fields[4], fields[-3], fields[-1].split(",")
        if kind == "cgroup2" or (kind == "cgroup" and controller in options):
            own = groups.get("" if kind == "cgroup2" else controller, PurePosixPath(top))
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
