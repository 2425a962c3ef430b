"""Reading on Dask: workers read their own pieces, and only summaries travel up a tree."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from shrinkage.files import Kind, Part
from shrinkage.files.survey import Tally, tallies
from shrinkage.messages import (
    File,
    Message,
)
from shrinkage.table.intake.scans import scan_piece
from shrinkage.table.roles.pieces import Piece, Summary, tree_sum

BRANCHES = 8


@dataclass(frozen=True, eq=False)
class ClusterReader:
    pieces: Sequence[Any]  # each a Piece, or a delayed one
    lengths: tuple[int, ...] | None

    def total(self, job: Callable[[Piece, int], Summary | None]) -> Summary | None:
        result: Summary | None = _reduced(job, self.pieces)
        return result


def _reduced(job: Callable[[Any, int], Any], items: Sequence[Any]) -> Any:
    """The sum of `job` over the items, in their order."""
    from dask import delayed

    shared = delayed(Opaque(job), traverse=False)  # sent to each worker once
    level = [delayed(_run)(shared, item, place) for place, item in enumerate(items)]
    while len(level) > 1:
        starts = range(0, len(level), BRANCHES)
        level = [delayed(_add)(*level[start : start + BRANCHES]) for start in starts]
    return level[0].compute() if level else None


class Opaque:
    """Keeps Dask from searching a value for tasks, which it does to lists and dataclasses."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _run(job: Opaque, piece: Opaque, place: int) -> Any:
    return job.value(piece.value, place)


def _add(*summaries: Any) -> Any:
    return tree_sum(summary for summary in summaries if summary is not None)


def active_client() -> Any:
    """The Dask client that the user has opened, if there is one."""
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


def scan_reader(
    parts: Sequence[Part], kinds: dict[str, Kind], named: dict[str, tuple[str, ...]]
) -> ClusterReader:
    pieces = [Opaque(scan_piece([part], kinds, named, {}, _name(part))) for part in parts]
    lengths = tuple(part.rows for part in parts if part.rows is not None)
    return ClusterReader(pieces, lengths if len(lengths) == len(parts) else None)


def _name(part: Part) -> str:
    return Message(File(part.source.label), f", from its row {part.source.first_row:,} on")


@dataclass(frozen=True)
class _Tallies:
    by_column: dict[str, Tally]

    @classmethod
    def of(cls, count: Callable[[Any], dict[str, Tally]], item: Any, place: int) -> Self:
        return cls(count(item))

    def __add__(self, other: Self) -> Self:
        return type(self)({name: x + other.by_column[name] for name, x in self.by_column.items()})


def summed_tallies(
    count: Callable[[Any], dict[str, Tally]], items: Sequence[Any]
) -> dict[str, Tally]:
    """What `count` finds in all the items, with the workers doing the reading."""
    found: _Tallies = _reduced(partial(_Tallies.of, count), items)
    return found.by_column


def tallies_on_cluster(parts: Sequence[Part], columns: Sequence[str]) -> dict[str, Tally]:
    count = partial(tallies, columns=columns, whole=True)
    return summed_tallies(count, [Opaque([part]) for part in parts]) if columns else {}
