"""Recognising what the user passed, and choosing who reads it."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shrinkage.errors import DataError
from shrinkage.files import Kind, Part, Scan
from shrinkage.runtime.devices import is_on_device, to_host
from shrinkage.table import columns
from shrinkage.table.cluster import active_client, open_collection, scan_reader
from shrinkage.table.frames import Frame, is_dask, is_frame
from shrinkage.table.inputs import (
    Inputs,
    Table,
    frame_columns,
    numbered,
    refuse_name,
    sort_columns,
    unclaimed,
)
from shrinkage.table.matrices import as_matrix
from shrinkage.table.pieces import LocalReader, Piece, Reader

LOADED_BYTES = 2**27  # a scan smaller than this is read into memory, once
_ROLE_KINDS: dict[str, Kind] = {"y": "number", "sample_weight": "number", "groups": "text"}


def open_table(inputs: Inputs, guess: bool) -> Table:
    """With `guess`, a large file whose first rows are all numbers is not surveyed first."""
    if inputs.y is None:
        raise DataError("Fitting requires y to be passed, but the target y is None.")
    X = inputs.X
    if isinstance(X, Scan):
        return _open_scan(inputs, guess)
    if is_dask(X):
        return open_collection(inputs)
    if is_frame(X):
        return _open_frame(inputs)
    if isinstance(X, str) or hasattr(X, "__fspath__"):
        raise DataError(f"X is a path. To fit a file, pass shrinkage.scan({str(X)!r}).")
    X = as_matrix(X)
    piece = Piece(partial(tuple, [X]), *inputs.roles(refuse_name))
    return Table(LocalReader(piece, (X.shape[0],)), numbered(X.shape[1]), named=False)


def _open_frame(inputs: Inputs) -> Table:
    frame = Frame(inputs.X)
    named, given = inputs.roles(frame.find)
    names = unclaimed(frame.columns, named)
    lengths = (inputs.X.shape[0],)
    if names and not named and (X := frame.matrix(names)) is not None:
        piece = Piece(partial(tuple, [X]), named, given)
        return Table(LocalReader(piece, lengths), tuple(names), named=True)
    table = frame.arrow(frame.columns)
    fields = frame_columns(table, names)
    for name in fields["text"]:
        fields["notices"] += _doubts(table.column(name), name)
    piece = Piece(partial(tuple, [table]), named, given)
    return Table(LocalReader(piece, lengths), named=True, roles=named, **fields)


def _doubts(column: columns.Column, name: str) -> tuple[str, ...]:
    """Text with many values is often a mistake. A categorical type says that it is meant."""
    if pa.types.is_dictionary(column.type) or pa.types.is_boolean(column.type):
        return ()
    head = column[:10_000].cast(pa.string()).drop_null()
    values = pc.unique(head)
    if len(values) < 20:
        return ()
    numeric = pc.mean(pc.match_substring_regex(values, columns.NUMBER_PATTERN)).as_py()
    if numeric > 0.5 and not pc.all(_look_numeric(column)).as_py():
        raise columns.stray_cell(column, name)
    if len(values) < 0.9 * len(head):
        return ()
    return (
        f"Column {name!r} is text, and nearly every row has a level of its own. Drop it if it is "
        "an id, or convert it if it holds numbers.",
    )


def _look_numeric(column: columns.Column) -> columns.Column:
    return pc.match_substring_regex(column.cast(pa.string()), columns.NUMBER_PATTERN)


def _open_scan(inputs: Inputs, guess: bool) -> Table:
    scan: Scan = inputs.X
    named, given = inputs.roles(scan.find)
    names = unclaimed(scan.columns, named)
    asked = [*names, *named.get("time", ())]
    on_cluster = bool(scan.paths) and not given and active_client() is not None
    streamed = on_cluster or scan.batch_rows is not None or scan.nbytes > LOADED_BYTES
    kinds = scan.guess(asked) if guess and streamed else {}
    guessed = set(kinds.values()) == {"number"}
    kinds = kinds if guessed else scan.survey(asked)
    fields = sort_columns({name: kinds[name] for name in names}, "A date can order the folds.")
    read: dict[str, Kind] = {name: kinds[name] for name in fields["columns"]}
    for role, claimed in named.items():
        for name in claimed:
            time_kind: Kind = "number" if kinds.get(name) == "number" else "date"
            read.setdefault(name, _ROLE_KINDS.get(role, time_kind))
    fields["notices"] = scan.notices + fields["notices"]
    reader: Reader = LocalReader(Piece(partial(_batches, scan.parts, read), named, given))
    if on_cluster:
        reader = scan_reader(scan.parts, read, named)
    elif not streamed:
        tables = list(_batches(scan.parts, read))
        loaded = [pa.concat_tables(tables)] if tables else []
        reader = LocalReader(Piece(partial(tuple, loaded), named, given))
    return Table(reader, named=True, roles=named, in_memory=not streamed, guessed=guessed, **fields)


def _batches(parts: Sequence[Part], kinds: dict[str, Kind]) -> Iterator[pa.Table]:
    for part in parts:
        yield from part.batches(kinds)


def role_values(X: Any, role: Any) -> Any:
    """The numbers that a role stands for: its own, or those of the columns of X that it names."""
    names = [role] if isinstance(role, str) else role
    if not (isinstance(names, list | tuple) and names and isinstance(names[0], str)):
        return to_host(role) if is_on_device(role) or is_dask(role) else role
    if isinstance(X, Scan):
        table = pa.concat_tables(_batches(X.parts, dict.fromkeys(map(X.find, names), "number")))
    else:
        table = Frame(X[list(names)].compute() if is_dask(X) else X).arrow(names)
    values = np.column_stack([columns.numbers(table[name], name) for name in table.column_names])
    return values[:, 0] if isinstance(role, str) else values
