"""A model applied to new rows. This needs neither scikit-learn nor Numba."""

import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from shrinkage.arrays import AnyMatrix, Array, Matrix, is_sparse, spans
from shrinkage.errors import ColumnError, DataError, DataWarning, SettingError
from shrinkage.files import Kind, Scan
from shrinkage.model import Model
from shrinkage.results.intervals import Covariance
from shrinkage.results.projection import Diagnosis
from shrinkage.runtime.devices import is_on_device
from shrinkage.table.encode import Repairs, encode, filled, gaps
from shrinkage.table.frames import Frame, is_dask, is_frame
from shrinkage.table.matrices import as_matrix, dense_rows, not_finite
from shrinkage.table.partitions import row_blocks


def predictions(model: Model, X: AnyMatrix) -> Matrix:
    """(rows, responses), for encoded rows."""
    if model.features is None and not is_on_device(X):
        return np.asarray(X @ model.coef.T + model.intercept)
    return _by_blocks(X, model.coef.shape[1], lambda block: _dense_predictions(model, block))


def intervals(model: Model, X: AnyMatrix, level: float) -> Array:
    """(rows, responses, 2), for encoded rows."""
    require_intervals(model, level)
    uncertainty = model.uncertainty
    assert uncertainty is not None
    if isinstance(uncertainty, Covariance):
        reach = uncertainty.multiple(level) * predictive_sds(model, X)
        offsets = np.stack([-reach, reach], axis=-1)
    else:
        offsets = uncertainty.offsets(level)
    bounds: Array = predictions(model, X)[..., None] + offsets
    return bounds


def predictive_sds(model: Model, X: AnyMatrix) -> Matrix:
    assert isinstance(model.uncertainty, Covariance)
    sds: Matrix = np.sqrt(_by_blocks(X, 0, model.uncertainty.of_fit) + model.uncertainty.noise)
    return sds


def require_intervals(model: Model, level: float) -> None:
    require_level(level)
    if model.uncertainty is not None:
        return
    if model.method == "ols" or model.tuning is not None:
        raise SettingError("This fit matches its rows exactly, so its errors cannot be estimated.")
    name, value = model.path.argument, f"{model.path.grid[0]:g}"
    raise SettingError(
        "Intervals come from held-out errors, and a fit that was not tuned has none. "
        f"Write {name}=[{value}] for {name}={value} (on the command line, add a comma: '{value},')."
    )


def require_level(level: float) -> None:
    if not 0 < level < 1:
        raise SettingError(f"The level must lie between 0 and 1, as 0.95 does, not {level!r}.")


def diagnosis(model: Model, X: Any, level: float) -> Diagnosis:
    require_level(level)
    projection = model.projection
    assert projection is not None

    def measures(rows: AnyMatrix) -> Matrix:
        return _by_blocks(rows, 0, lambda block: np.column_stack(projection.measure(block)))

    found = on_new_rows(model, X, measures)
    return Diagnosis(found[:, :-2], found[:, -2], found[:, -1], *projection.limits(level))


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
        warnings.warn(notice, DataWarning, stacklevel=3)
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
            where = f"Column {schema.terms[term]!r}"
            remedy = 'Fit with missing="mean" to have such cells filled.'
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
            warnings.warn(message, DataWarning, stacklevel=4)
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


def _by_blocks(X: AnyMatrix, outputs: int, job: Callable[[Matrix], Array]) -> Array:
    blocks = list(spans(X.shape[0], X.shape[1] + outputs)) or [slice(0)]
    return np.concatenate([job(dense_rows(X, span)) for span in blocks])


def _dense_predictions(model: Model, X: Matrix) -> Matrix:
    if model.features is None:
        return np.asarray(X @ model.coef.T + model.intercept)
    result, kernel = np.empty((len(X), len(model.intercept))), model.features.kernel
    gammas = (
        model.each("gamma")
        if "gamma" in model.details
        else np.full(len(model.intercept), kernel.gamma)
    )
    for gamma in np.unique(gammas):
        features = replace(model.features, kernel=replace(kernel, gamma=gamma))(X)
        result[:, gammas == gamma] = features @ model.coef[gammas == gamma].T
    return result + model.intercept
