"""Dask arrays and frames, as one piece a block of rows."""

from functools import partial
from typing import Any

import numpy as np

from shrinkage.errors import DataError
from shrinkage.files.survey import Tally
from shrinkage.table.cells.columns import tally_of
from shrinkage.table.cells.frames import Frame, is_dask, plain_array
from shrinkage.table.cells.matrices import as_matrix, lengths_differ
from shrinkage.table.intake.cluster import ClusterReader, Opaque, summed_tallies
from shrinkage.table.intake.inputs import InputColumns, Inputs, Table, refuse_name
from shrinkage.table.intake.kinds import frame_columns, undeclared, with_numbers
from shrinkage.table.roles.pairing import Labels, shuffles, unpaired, warn_of_other_order
from shrinkage.table.roles.pieces import Piece, located
from shrinkage.table.roles.values import is_one_for_all


def open_collection(inputs: Inputs) -> Table:
    from dask import delayed

    X = inputs.X
    if X.ndim != 2:
        raise DataError(f"X must have rows and columns, but it has {X.ndim} dimension(s).")
    if hasattr(X, "columns"):
        head = Frame(X._meta_nonempty)
        named, given = inputs.roles(head.find)
        types = head.arrow(head.columns)
        found = _tallies(X, undeclared(types, inputs.columns_among(head.columns, named)))
        chosen = frame_columns(inputs, named, types, found)
    else:
        named, given = inputs.roles(refuse_name)
        found, chosen = {}, InputColumns.numbered(X.shape[1], inputs.formula)
    blocks, lengths = paired_blocks(X, given)
    roles, parsed = Opaque(named), Opaque(chosen.numbers_among(found))
    pieces = [
        delayed(_piece)(block, place, roles, parsed, Opaque(inputs.loss))
        for place, block in enumerate(blocks)
    ]
    return Table(ClusterReader(pieces, lengths), chosen, named, in_memory=False)


def paired_blocks(X: Any, given: dict[str, Any]) -> tuple[list[Any], tuple[int, ...] | None]:
    """Each run of X's rows with its roles' values, as a delayed pair; and any lengths known."""
    from dask import delayed

    same = {role: values for role, values in given.items() if is_one_for_all(role, values)}
    given = {role: values for role, values in given.items() if role not in same}
    X, carried = _carrying(X, given)
    given = {role: values for role, values in given.items() if role not in carried}
    # A frame alone is counted by the survey, which learns more for the same reading.
    alone = hasattr(X, "columns") and not given
    lengths = {} if alone else _lengths({"X": X} | given)
    beside = {role: _cut(given[role], role, lengths.get(role), lengths["X"]) for role in given}
    names = Opaque(carried)
    blocks = [
        delayed(_paired)(block, names, **same, **{role: beside[role][place] for role in beside})
        for place, block in enumerate(row_blocks(X))
    ]
    return blocks, lengths.get("X")


def require_known_width(X: Any) -> None:
    if not hasattr(X, "columns") and np.isnan(X.shape[1:]).any():
        raise DataError(
            "X is a Dask array whose number of columns is not known. Pass X.compute_chunk_sizes()."
        )


def _carrying(X: Any, given: dict[str, Any]) -> tuple[Any, dict[str, str | list[str]]]:
    """X with further columns for the roles that must go through its shuffles with it."""
    carried: dict[str, str | list[str]] = {}
    own = shuffles(X) if given else frozenset()
    for role, values in given.items():
        if shuffles(values) == own:
            continue
        if not (is_dask(values) and hasattr(values, "loc") and hasattr(X, "columns")):
            raise unpaired(role)
        series = [values] if values.ndim == 1 else [values[name] for name in values.columns]
        added = {f"\0{role} {place}": each for place, each in enumerate(series)}
        X = X.assign(**added)
        if len(shuffles(X)) != len(own):  # it is not from the same frame
            raise unpaired(role)
        carried[role] = list(added) if values.ndim > 1 else next(iter(added))
    return X, carried


def _paired(block: Any, carried: Opaque, **given: Any) -> tuple[Any, dict[str, Any]]:
    for role, names in carried.value.items():
        given[role], block = block[names], block.drop(columns=names)
    return block, given


def _tallies(X: Any, names: list[str]) -> dict[str, Tally]:
    """Dask takes any column of objects for text, so only its cells can say what it is."""
    from dask import delayed

    if not names:
        return {}
    text = X[[label for label in X.columns if str(label) in names]]
    return summed_tallies(_block_tallies, [delayed(Opaque)(block) for block in row_blocks(text)])


def _block_tallies(block: Any) -> dict[str, Tally]:
    frame = Frame(block)
    table = frame.arrow(frame.columns)
    return {name: tally_of(table[name]) for name in frame.columns}


def row_blocks(collection: Any) -> list[Any]:
    """Its runs of whole rows, each delayed."""
    if not hasattr(collection, "rechunk"):
        return list(collection.to_delayed())
    require_known_width(collection)
    whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return list(whole_rows.to_delayed().ravel())


def _piece(
    pair: tuple[Any, dict[str, Any]], place: int, named: Opaque, parsed: Opaque, loss: Opaque
) -> Opaque:
    (block, given), where = pair, f"partition {place}"
    if hasattr(block, "columns"):
        frame = Frame(block)
        given = given | frame.own_labels(named.value, loss.value)
        with located(where):
            block = with_numbers(frame.arrow(frame.columns), parsed.value)
    else:
        block = as_matrix(block)
    return Opaque(Piece(partial(tuple, [block]), named.value, given, where))


def _lengths(values: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    """The rows in each block of those that are Dask's, counted together to share any reading."""
    from dask import compute, delayed

    def labels(collection: Any) -> list[Any]:
        if hasattr(collection, "rechunk") and not np.isnan(collection.shape[0]):
            return [Labels(rows) for rows in collection.chunks[0]]
        return [delayed(Labels.of)(block) for block in row_blocks(collection)]

    (found,) = compute({name: labels(each) for name, each in values.items() if is_dask(each)})
    warn_of_other_order(values, {name: sum(runs, Labels(0)) for name, runs in found.items()})
    return {name: tuple(run.rows for run in runs) for name, runs in found.items()}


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
