"""Dask arrays and frames, as one piece a block of rows."""

from functools import partial
from typing import Any

import numpy as np

from shrinkage.errors import DataError
from shrinkage.table import columns
from shrinkage.table.cluster import ClusterReader, Opaque
from shrinkage.table.frames import Frame, is_dask, plain_array
from shrinkage.table.inputs import Inputs, Table, frame_columns, numbered, refuse_name, unclaimed
from shrinkage.table.matrices import as_matrix, lengths_differ
from shrinkage.table.pieces import Piece, located


def open_collection(inputs: Inputs) -> Table:
    from dask import delayed

    X = inputs.X
    if X.ndim != 2:
        raise DataError(f"X must have rows and columns, but it has {X.ndim} dimension(s).")
    fields: dict[str, Any]
    if hasattr(X, "columns"):
        head = Frame(X._meta_nonempty)
        named, given = inputs.roles(head.find)
        names = unclaimed(head.columns, named)
        fields = frame_columns(head.arrow(names), names) | {"named": True, "roles": named}
    else:
        named, given = inputs.roles(refuse_name)
        fields = {"columns": numbered(X.shape[1]), "named": False}
    # A frame alone is counted by the survey, which learns more for the same reading.
    alone = hasattr(X, "columns") and not given
    lengths = {} if alone else _lengths({"X": X} | given)
    beside = {role: _cut(given[role], role, lengths.get(role), lengths["X"]) for role in given}
    roles, text = Opaque(named), Opaque(fields.get("text", ()))
    pieces = [
        delayed(_piece)(block, place, roles, text, **{role: beside[role][place] for role in beside})
        for place, block in enumerate(row_blocks(X))
    ]
    return Table(ClusterReader(pieces, lengths.get("X")), in_memory=False, **fields)


def row_blocks(collection: Any) -> list[Any]:
    """Its runs of whole rows, each delayed."""
    if not hasattr(collection, "rechunk"):
        return list(collection.to_delayed())
    whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return list(whole_rows.to_delayed().ravel())


def _piece(block: Any, place: int, named: Opaque, text: Opaque, **given: Any) -> Opaque:
    where = f"partition {place}"
    if hasattr(block, "columns"):
        frame = Frame(block)
        block = frame.arrow(frame.columns)
        with located(where):
            for name in text.value:
                columns.doubts(block.column(name), name)  # raises at a word among numbers
    else:
        block = as_matrix(block)
    return Opaque(Piece(partial(tuple, [block]), named.value, given, where))


def _lengths(values: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    """The rows in each block of those that are Dask's, counted together to share any reading."""
    from dask import compute, delayed

    def counts(collection: Any) -> list[Any]:
        if hasattr(collection, "rechunk") and not np.isnan(collection.shape[0]):
            return list(collection.chunks[0])
        return [delayed(_rows_in)(block) for block in row_blocks(collection)]

    (found,) = compute({name: counts(each) for name, each in values.items() if is_dask(each)})
    return {name: tuple(rows) for name, rows in found.items()}


def _rows_in(block: Any) -> int:
    return int(block.shape[0])


def _cut(
    values: Any, role: str, own: tuple[int, ...] | None, lengths: tuple[int, ...]
) -> list[Any]:
    """A role's values, which come in blocks of `own` rows, cut at the same rows as X."""
    from dask import delayed

    if own == lengths:
        return row_blocks(values)
    blocks = [np.atleast_1d(plain_array(values))] if own is None else row_blocks(values)
    ends, stops = np.cumsum(own or len(blocks[0])), np.cumsum(lengths)
    if ends[-1] != stops[-1]:
        raise lengths_differ(stops[-1], role, ends[-1])
    if own is None:
        return np.split(blocks[0], stops[:-1])
    cuts = []
    for start, stop in zip(stops - lengths, stops, strict=True):
        first = min(np.searchsorted(ends, start, side="right"), len(own) - 1)
        last = max(np.searchsorted(ends, stop), first)
        skipped = int(start - ends[first] + own[first])
        cuts.append(delayed(_joined)(blocks[first : last + 1], skipped, int(stop - start)))
    return cuts


def _joined(blocks: list[Any], skipped: int, rows: int) -> Any:
    return np.concatenate([plain_array(block) for block in blocks])[skipped : skipped + rows]
