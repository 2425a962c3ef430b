"""Any kind of input, encoded as a model's training rows were."""

import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from shrinkage.arrays import AnyMatrix, Array, is_sparse, spans
from shrinkage.errors import ColumnError, DataError, DataWarning, warn
from shrinkage.files import Kind, Scan
from shrinkage.messages import (
    Argument,
    Column,
    Message,
)
from shrinkage.model.fitted import Model
from shrinkage.runtime.devices import is_on_device
from shrinkage.table.encode import Repairs, encode, filled, gaps
from shrinkage.table.frames import Frame, is_dask, is_frame
from shrinkage.table.matrices import as_matrix, dense_rows, not_finite
from shrinkage.table.partitions import row_blocks


def on_new_rows(model: Model, X: Any, job: Callable[[AnyMatrix], Array]) -> Array:
    """Encode any kind of input as the model's own was, and stack what `job` makes of its rows."""
    repairs, results, start = Repairs(), [], 0
    fill, width = model.arguments["missing"] != "error", len(model.training.means)
    for raw in _raw_blocks(model, X):
        # One text column can become thousands of terms, so few rows are encoded at a time.
        cut = model.training.schema.levels and raw.shape[0]
        for rows in (raw[span] for span in spans(len(raw), width)) if cut else [raw]:
            results.append(job(encoded(model, rows, repairs, start, fill)))
            start += rows.shape[0]
    if not results:
        return job(np.empty((0, width)))
    filled_unasked = repairs.fill_notices() if model.arguments["missing"] == "drop" else []
    for notice in repairs.unseen_notices() + filled_unasked:
        warn(DataWarning(notice))
    return results[0] if len(results) == 1 else np.concatenate(results)


def encoded(
    model: Model, raw: AnyMatrix, repairs: Repairs, start: int = 0, fill: bool = True
) -> AnyMatrix:
    """An Arrow table or a matrix as the model's terms, all finite."""
    schema, means = model.training.schema, model.training.means
    X = encode(raw, schema, means, repairs) if isinstance(raw, pa.Table) else raw
    if _all_finite(X):
        return X
    if fill:
        rows, terms = gaps(X)
        repairs.filled.update(schema.terms[term] for term in terms)
        X = filled(X, rows, terms, means)
    for span in spans(*X.shape):
        block = dense_rows(X, span)
        for row, term in np.argwhere(~np.isfinite(block))[:1]:
            where = Message("Column ", Column(schema.terms[term]))
            remedy = Message(
                "Fit with ", Argument("missing", "mean"), " to have such cells filled."
            )
            raise not_finite(block[row, term], where, start + span.start + row, remedy)
    return X


def scanned(
    model: Model, scan: Scan, also: dict[str, Kind] | None = None
) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Batches of the model's columns under its own names, each with a batch of some others."""
    schema = model.training.schema
    found = [scan.find(name) for name in schema.columns]
    kinds: dict[str, Kind] = {
        name: "text" if own in schema.levels else "number"
        for name, own in zip(found, schema.columns, strict=True)
    }
    for part in scan.parts:
        for table in part.batches((also or {}) | kinds):
            yield table.select(found).rename_columns(schema.columns), table.select(list(also or ()))


def _raw_blocks(model: Model, X: Any) -> Iterator[AnyMatrix]:
    schema = model.training.schema
    if isinstance(X, Scan):
        yield from (table for table, _ in scanned(model, X))
    elif is_dask(X):
        for block in row_blocks(X):
            yield from _raw_blocks(model, block.compute())
    elif is_frame(X):
        frame = Frame(X)
        names = (
            schema.columns if schema.named or schema.columns[0] in frame.columns else frame.columns
        )
        matrix = None if schema.levels else frame.matrix(names)
        if matrix is None and len(names) == len(schema.columns):
            yield frame.arrow(names).rename_columns(schema.columns)
        else:
            yield _positional(model, np.empty((0, len(names))) if matrix is None else matrix)
    elif isinstance(X, str | os.PathLike):
        raise DataError(f"X is a path. To read a file, pass shrinkage.scan({os.fspath(X)!r}).")
    else:
        if schema.levels:
            raise ColumnError("The model has text columns, so X must be a table with their names.")
        if schema.named and schema.columns != tuple(map(str, range(len(schema.columns)))):
            message = "X has no column names, so its columns are taken in the order of training."
            warn(DataWarning(message))
        yield _positional(model, as_matrix(X))


def _positional(model: Model, X: AnyMatrix) -> AnyMatrix:
    if X.shape[1] != (width := len(model.training.schema.columns)):
        name = model.arguments["estimator"]
        raise DataError(
            f"X has {X.shape[1]} features, but {name} is expecting {width} features as input."
        )
    return X


def _all_finite(X: AnyMatrix) -> bool:
    if is_on_device(X):
        return all(np.isfinite(dense_rows(X, span)).all() for span in spans(*X.shape))
    return bool(np.isfinite(X.data if is_sparse(X) else X).all())
