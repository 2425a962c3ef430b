"""Reading on Dask: workers read their own pieces, and only summaries travel up a tree."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from shrinkage.errors import DataError
from shrinkage.files import Kind, Part
from shrinkage.table.frames import Frame, plain_array
from shrinkage.table.inputs import Inputs, Table, frame_columns, numbered, refuse_name, unclaimed
from shrinkage.table.matrices import as_matrix
from shrinkage.table.pieces import Piece, Summary, tree_sum

BRANCHES = 8


@dataclass(frozen=True, eq=False)
class ClusterReader:
    pieces: Sequence[Any]  # each a Piece, or a delayed one
    lengths: tuple[int, ...] | None

    def total(self, job: Callable[[Piece, int], Summary | None]) -> Summary | None:
        from dask import delayed

        shared = delayed(_Opaque(job), traverse=False)  # sent to each worker once
        level = [delayed(_run)(shared, piece, place) for place, piece in enumerate(self.pieces)]
        while len(level) > 1:
            starts = range(0, len(level), BRANCHES)
            level = [delayed(_add)(*level[start : start + BRANCHES]) for start in starts]
        result: Summary | None = level[0].compute() if level else None
        return result


class _Opaque:
    """Keeps Dask from searching a value for tasks, which it does to lists and dataclasses."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _run(job: _Opaque, piece: _Opaque, place: int) -> Any:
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
    pieces = [_Opaque(Piece(partial(part.batches, kinds), named, {})) for part in parts]
    lengths = tuple(part.rows for part in parts if part.rows is not None)
    return ClusterReader(pieces, lengths if len(lengths) == len(parts) else None)


def open_collection(inputs: Inputs) -> Table:
    """A Dask array or frame, one piece a block of rows."""
    from dask import delayed

    X, lengths = inputs.X, None
    if hasattr(X, "columns"):
        head = Frame(X._meta_nonempty)
        named, given = inputs.roles(head.find)
        names = unclaimed(head.columns, named)
        fields = frame_columns(head.arrow(names), names) | {"named": True, "roles": named}
        blocks = list(X.to_delayed())
    else:
        if X.ndim != 2:
            raise DataError(f"X must have rows and columns, but its shape is {X.shape}.")
        named, given = inputs.roles(refuse_name)
        X = _with_known_rows(X).rechunk({1: -1})
        fields = {"columns": numbered(X.shape[1]), "named": False}
        blocks, lengths = list(X.to_delayed().ravel()), tuple(X.chunks[0])
    beside = {}
    for role, values in given.items():
        if lengths is None and not _partitioned_alike(X, values):
            lengths = tuple(X.map_partitions(len).compute())
        beside[role] = _cut(values, role, lengths) if lengths else list(values.to_delayed())
    pieces = [
        delayed(_piece)(block, _Opaque(named), **{role: beside[role][place] for role in beside})
        for place, block in enumerate(blocks)
    ]
    return Table(ClusterReader(pieces, lengths), in_memory=False, **fields)


def _piece(block: Any, named: _Opaque, **given: Any) -> _Opaque:
    if hasattr(block, "columns"):
        frame = Frame(block)
        block = frame.arrow(frame.columns)
    else:
        block = as_matrix(block)
    return _Opaque(Piece(partial(tuple, [block]), named.value, given))


def _partitioned_alike(frame: Any, values: Any) -> bool:
    return hasattr(values, "divisions") and values.divisions == frame.divisions


def _with_known_rows(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape[0]) else array


def _cut(values: Any, role: str, lengths: tuple[int, ...]) -> list[Any]:
    """A role's values, cut at the same rows as X."""
    if hasattr(values, "to_dask_array"):
        values = values.to_dask_array(lengths=True)
    lazy = hasattr(values, "rechunk")
    values = _with_known_rows(values) if lazy else plain_array(values)
    if len(values) != sum(lengths):
        raise DataError(
            f"The lengths differ: X has {sum(lengths):,} rows, and {role} has {len(values):,}."
        )
    if lazy:
        return list(values.rechunk((lengths, *values.shape[1:])).to_delayed().ravel())
    return np.split(values, np.cumsum(lengths)[:-1])
