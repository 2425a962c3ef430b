"""Recognising what the user passed, and choosing who reads it."""

from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from shrinkage.arrays import is_sparse
from shrinkage.errors import DataError
from shrinkage.files import Kind, Scan
from shrinkage.losses.base import Loss
from shrinkage.messages import (
    Either,
    Message,
)
from shrinkage.runtime import memory
from shrinkage.runtime.devices import is_on_device
from shrinkage.table.cells import columns
from shrinkage.table.cells.frames import Frame, is_dask, is_frame
from shrinkage.table.cells.matrices import as_matrix
from shrinkage.table.intake.cluster import active_client, scan_reader
from shrinkage.table.intake.inputs import (
    ROLES,
    InputColumns,
    Inputs,
    Table,
    names_columns,
    refuse_name,
)
from shrinkage.table.intake.kinds import (
    frame_columns,
    scan_columns,
    undeclared,
    with_numbers,
)
from shrinkage.table.intake.loading import computed, require_room_for_scan
from shrinkage.table.intake.partitions import open_collection, require_known_width
from shrinkage.table.intake.scans import batches_of, scan_piece
from shrinkage.table.roles.pairing import warn_of_other_order
from shrinkage.table.roles.pieces import LocalReader, Piece, Reader
from shrinkage.table.roles.values import read_role, role_kinds

LOADED_BYTES = 2**27  # a scan smaller than this is read into memory, once
LEAST_SUMMARIES, USUAL_SUMMARIES = 12, 20  # p × p matrices held at once


def open_table(inputs: Inputs, guess: bool) -> Table:
    """With `guess`, a streamed column whose first rows are numbers is not surveyed first."""
    if inputs.y is None:
        raise DataError("Fitting requires y to be passed, but the target y is None.")
    X = inputs.X
    if isinstance(X, Scan):
        return _open_scan(inputs, guess)
    if is_dask(X):
        require_known_width(X)
    if is_dask(X) and inputs.unstreamable:
        return open_table(computed(inputs), guess)
    if is_dask(X):
        if inputs.formula is None:
            _require_room_for_summaries(len(X.columns) if is_frame(X) else X.shape[-1])
        return open_collection(inputs)
    warn_of_other_order({role: getattr(inputs, role) for role in ("X", *ROLES)})
    if is_frame(X):
        return _open_frame(inputs)
    if isinstance(X, str) or hasattr(X, "__fspath__"):
        raise DataError(f"X is a path. To fit a file, pass shrinkage.scan({str(X)!r}).")
    X = as_matrix(X)
    if inputs.learns_terms and (is_sparse(X) or is_on_device(X)):
        raise DataError(
            "An additive model needs a table or a NumPy array, not a matrix that is sparse or on "
            "a device. For many sparse columns, use the lasso."
        )
    piece = Piece(partial(tuple, [X]), *inputs.roles(refuse_name))
    return Table(
        LocalReader(piece, (X.shape[0],)), InputColumns.numbered(X.shape[1], inputs.formula)
    )


def _open_frame(inputs: Inputs) -> Table:
    frame = Frame(inputs.X)
    named, given = inputs.roles(frame.find)
    names = inputs.columns_among(frame.columns, named)
    lengths = (inputs.X.shape[0],)
    given |= frame.own_labels(named, inputs.loss)
    plain = names and "time" not in named and not inputs.formula
    if plain and (X := frame.matrix(names)) is not None:
        beside = frame.arrow([name for claimed in named.values() for name in claimed])
        piece = Piece(partial(tuple, [X]), named, given, beside=beside)
        return Table(LocalReader(piece, lengths), InputColumns(tuple(names)), named)
    wanted = {*names, *(name for each in named.values() for name in each)}
    dates = names if inputs.learns_terms else inputs.formula.dates() if inputs.formula else ()
    table = frame.arrow([name for name in frame.columns if name in wanted], dates)
    # Encoded once, since the tally, the survey and the indicators each need the codes.
    unsure = undeclared(table, [name for name in names if name not in inputs.worded])
    coded = {name: table[name].dictionary_encode() for name in unsure}
    found = {name: columns.tally_of(column) for name, column in coded.items()}
    chosen = frame_columns(inputs, named, table, found)
    table = pa.table({name: coded.get(name, table[name]) for name in table.column_names})
    table = with_numbers(table, chosen.numbers_among(coded))
    if not table.num_columns:  # as under y ~ 1. Arrow would not know the number of rows.
        table = pa.table({"": pa.nulls(lengths[0])})
    return Table(LocalReader(Piece(partial(tuple, [table]), named, given), lengths), chosen, named)


def _open_scan(inputs: Inputs, guess: bool) -> Table:
    scan: Scan = inputs.X
    named, given = inputs.roles(scan.find)
    names = inputs.columns_among(
        [*scan.columns, *(x for x in scan.index if x in inputs.asked_for)], named
    )
    on_cluster = bool(scan.paths) and not given and active_client() is not None
    streamed = on_cluster or scan.batch_rows is not None or not _better_loaded(scan)
    if streamed and inputs.unstreamable:
        require_room_for_scan(scan, inputs.unstreamable)
        on_cluster = streamed = False
    if streamed:
        _require_room_for_summaries(len(names))
    chosen = scan_columns(inputs, named, names, guess and streamed, on_cluster)
    numeric_time = "number" in scan.opening().guess(named.get("time", ())).values()
    chosen = replace(chosen, notices=chosen.notices + inputs.time_notices(named, numeric_time))
    read: dict[str, Kind] = {x: "text" if x in chosen.text else "number" for x in chosen.names}
    read |= dict.fromkeys(chosen.dates, "date")
    read = role_kinds(scan, named, inputs.loss) | read
    rows = [part.rows for part in scan.parts if part.rows is not None]
    lengths = (sum(rows),) if len(rows) == len(scan.parts) else None
    reader: Reader = LocalReader(scan_piece(scan.parts, read, named, given), lengths)
    if on_cluster:
        reader = scan_reader(scan.parts, read, named)
    elif not streamed:
        tables = list(batches_of(scan.parts, read))
        loaded = [pa.concat_tables(tables)] if tables else []
        reader = LocalReader(Piece(partial(tuple, loaded), named, given), (sum(map(len, tables)),))
    return Table(reader, chosen, named, in_memory=not streamed, na=scan.na)


def _better_loaded(scan: Scan) -> bool:
    """True of a small table, and of one so wide that its summaries would outweigh its rows."""
    numbers = scan.nbytes / 8
    wide = numbers < USUAL_SUMMARIES * len(scan.columns) ** 2
    return scan.nbytes <= LOADED_BYTES or (wide and memory.fits(3 * numbers))


def _require_room_for_summaries(width: int) -> None:
    """Before any row is read. The design asks again, once it knows the terms and the folds."""
    memory.require(
        LEAST_SUMMARIES * width**2,
        f"Even with no folds, the summaries of {width:,} columns",
        Message(
            "Use fewer columns",
            Either(", or pass the data in memory: wide data needs no summaries"),
            ".",
        ),
    )


def role_in(X: Any, role: str, values: Any, loss: Loss) -> Any:
    """A role of new rows, as `read_role` gives it: its own values, or the columns that it names."""
    if not names_columns(values):
        return read_role(role, values, loss)
    names = [values] if isinstance(values, str) else values
    if isinstance(X, Scan):
        kinds = role_kinds(X, {role: tuple(map(X.find, names))}, loss)
        return read_role(role, pa.concat_tables(batches_of(X.parts, kinds)), loss)
    if not is_frame(X):
        refuse_name(names[0])
    return read_role(role, Frame(X).arrow(names), loss)
