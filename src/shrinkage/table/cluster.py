"""Reading on Dask: workers read their own pieces, and only summaries travel up a tree."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Self

from shrinkage.files import Kind, Part, Scan
from shrinkage.files.survey import MOST_LEVELS, Tally, tallies
from shrinkage.messages import (
    File,
    Message,
)
from shrinkage.table.pieces import Piece, Summary, tree_sum
from shrinkage.table.scans import scan_piece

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
    def of(cls, columns: Sequence[str], part: Part, place: int) -> Self:
        return cls(tallies([part], columns, whole=True))

    def __add__(self, other: Self) -> Self:
        sums = {name: _added(own, other.by_column[name]) for name, own in self.by_column.items()}
        return type(self)(sums)


def _added(first: Tally, second: Tally) -> Tally:
    """As if one tally had seen both runs of rows, and in memory as bounded."""
    return Tally(
        first.numbers + second.numbers,
        set(islice(first.different_numbers | second.different_numbers, MOST_LEVELS)),
        first.others + second.others,
        first.words if len(first.words) > MOST_LEVELS else first.words + second.words,
        first.stray or second.stray,
    )


def survey_on_cluster(scan: Scan, columns: Sequence[str]) -> dict[str, Kind]:
    """What `scan.survey` finds, with the workers doing the reading."""
    kinds: dict[str, Kind] = dict.fromkeys(columns, "text")
    if unknown := [name for name in kinds if name not in scan.categorical]:
        found = _reduced(partial(_Tallies.of, unknown), [Opaque(part) for part in scan.parts])
        for name, tally in found.by_column.items():
            kinds[name] = tally.kind()
            if kinds[name] == "number" and tally.stray:
                raise tally.stray
    return kinds
