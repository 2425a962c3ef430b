"""Any kind of input, encoded as a model's training rows were."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from shrinkage.arrays import AnyMatrix, Array, is_sparse, spans
from shrinkage.errors import ColumnError, DataError, DataWarning, warn
from shrinkage.files import Kind, Scan
from shrinkage.files.dates import zone_of
from shrinkage.files.gap_codes import numeric_codes
from shrinkage.files.names import named_columns
from shrinkage.messages import (
    Argument,
    Column,
    Message,
)
from shrinkage.model.fitted import Model
from shrinkage.model.parts.lazy import now
from shrinkage.model.prediction.out_of_range import count_out_of_range
from shrinkage.runtime.devices import is_on_device, to_host
from shrinkage.table.cells import columns
from shrinkage.table.cells.dates import zone_notices
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.table.cells.frames import Frame, is_dask, is_frame
from shrinkage.table.cells.lost_levels import with_lost_levels
from shrinkage.table.cells.matrices import as_matrix, dense_rows, lengths_differ, not_finite
from shrinkage.table.cells.raw_cells import RawCells
from shrinkage.table.cells.schema import MISSING_LEVEL, Schema
from shrinkage.table.cells.spectrum import treated
from shrinkage.table.encoding.coded import Coded
from shrinkage.table.encoding.encode import Repairs, coded, encode, filled, gaps, with_indicators
from shrinkage.table.encoding.expanding import expanded, refuse_gaps
from shrinkage.table.encoding.slopes import Sloped
from shrinkage.table.intake.inputs import labels_or_names, names_columns
from shrinkage.table.intake.opening import role_in
from shrinkage.table.intake.partitions import paired_blocks, row_blocks
from shrinkage.table.roles.labels import Labels
from shrinkage.table.roles.pairing import warn_of_other_order, warn_of_shuffle
from shrinkage.table.roles.values import is_one_for_all

Job: TypeAlias = Callable[[AnyMatrix], Array]

_FILL_REMEDY = Message("Fit with ", Argument("missing", "mean"), " to have such cells filled.")


def on_new_rows(model: Model, X: Any, job: Job) -> Array:
    """Encode any kind of input as the model's own was, and stack what `job` makes of its rows."""
    warn_of_shuffle(X)
    runs = (block.compute() for block in row_blocks(X)) if is_dask(X) else [X]
    return _on_runs(model, runs, job)


def with_roles(
    model: Model, X: Any, roles: dict[str, Any], job: Job
) -> tuple[Array, dict[str, Array]]:
    """As `on_new_rows`, with what else is given of the same rows, in the same order.

    A role is values or the name of a column. Labels come back as their places among the classes,
    and successes and failures as shares, with their "trials".
    """
    roles = {role: values for role, values in roles.items() if values is not None}
    if not roles:
        return on_new_rows(model, X, job), {}
    for role in roles.keys() & ({"y", "strata"} if model.loss.classes else {"strata"}):
        roles[role] = labels_or_names(X, roles[role])
    same = {role: roles.pop(role) for role in list(roles) if is_one_for_all(role, roles[role])}
    given = {role: values for role, values in roles.items() if not names_columns(values)}
    pairs: Iterable[tuple[Any, dict[str, Any]]]
    if is_dask(X):
        pairs = (pair.compute() for pair in paired_blocks(X, given)[0])
    else:
        warn_of_other_order({"X": X} | given)
        schema = model.training.schema.inputs
        if isinstance(X, Scan):
            X = X.guided({}, schema.na, spans_are_ticks=schema.spans_are_ticks)
        pairs = [(X, given)]
    found: dict[str, list[Array]] = {role: [] for role in roles}

    def runs() -> Iterator[Any]:
        for run, beside in pairs:
            for role, values in (roles | beside).items():
                own = role_in(run, role, values, model.loss)
                if isinstance(own, Labels):
                    assert model.training.classes is not None
                    if own.trials is not None:
                        found.setdefault("trials", []).append(own.trials)
                    own = own.among(model.training.classes)
                elif role != "strata":
                    own = without_codes(model.training.schema, np.asarray(own))
                found[role].append(own)
            yield run

    results = _on_runs(model, runs(), job)
    whole = {role: np.concatenate(values) for role, values in found.items()}
    for role, values in whole.items():
        if len(values) != len(results):
            raise lengths_differ(len(results), role, len(values))
    return results, whole | {role: np.full(len(results), x, float) for role, x in same.items()}


def _on_runs(model: Model, runs: Iterable[Any], job: Job) -> Array:
    repairs, results, start = Repairs(), [], 0
    fill, width = model.arguments["missing"] != "error", len(model.training.means)
    notices: list[str] = []
    for run in runs:
        for raw in _raw_blocks(model, run):
            if hasattr(run, "iloc") and isinstance(raw, pa.Table):
                raw = with_lost_levels(
                    raw, model.training.schema, model.training.means, job, notices
                )
            results.append(job(encoded(model, raw, repairs, start, fill)))
            start += raw.shape[0]
    if not results:
        return job(np.empty((0, width)))
    filled_unasked = repairs.fill_notices() if model.arguments["missing"] == "drop" else []
    for notice in (
        *dict.fromkeys(notices),
        *cautions(model, repairs, start),
        *filled_unasked,
    ):
        warn(DataWarning(notice))
    return results[0] if len(results) == 1 else np.concatenate(results)


def encoded(
    model: Model, raw: AnyMatrix, repairs: Repairs, start: int = 0, fill: bool = True
) -> AnyMatrix:
    """An Arrow table or a matrix as the model's terms, all finite.

    Text stays level codes, so a job may only multiply the rows or ask for `dense_rows` of them.
    """
    return with_cells(model, raw, repairs, start, fill)[0]


def with_cells(
    model: Model, raw: AnyMatrix, repairs: Repairs, start: int = 0, fill: bool = True
) -> tuple[AnyMatrix, AnyMatrix | RawCells]:
    """As `encoded`, and the inputs as they were before any gap was filled."""
    schema, means = model.training.schema, model.training.means
    if model.training.spectrum:
        raw = treated(model.training.spectrum, raw, start)
    X = cells = raw
    if isinstance(schema, FormulaSchema):
        cells = RawCells(raw, schema.raw, start)
        found = cells.gaps_in(schema.formula.factors)
        if not fill:
            refuse_gaps(found, schema.formula.factors, True, start, _FILL_REMEDY)
        counts = (
            repairs.blank if schema.learnt else repairs.filled
        )  # a table has a gap's own effect
        counts.update({column: int(own.sum()) for column, own in found.items()})
        X = expanded(cells, schema, means, repairs, True)
    elif isinstance(raw, pa.Table):
        X = cells = (coded if schema.levels else encode)(raw, schema.inputs, means, repairs)
    count_out_of_range(model, cells, repairs)
    repairs.blank.update(dict.fromkeys(_blank_text(schema, raw), raw.shape[0]))
    X = X if isinstance(schema, FormulaSchema) else with_indicators(X, schema)
    if _all_finite(X):
        return X, cells
    if fill and not isinstance(X, Sloped):
        rows, terms = gaps(X)
        repairs.filled.update(
            schema.terms[term] for term in terms if not isinstance(cells, RawCells)
        )
        if _all_finite(X := filled(X, rows, terms, means)):
            return X, cells
    for span in spans(*X.shape):
        block = dense_rows(X, span)
        for row, term in np.argwhere(~np.isfinite(block))[:1]:
            where = Message("Column ", Column(schema.terms[term]))
            raise not_finite(block[row, term], where, start + span.start + row, _FILL_REMEDY)
    return X, cells


def _blank_text(schema: Schema, raw: AnyMatrix) -> Iterator[str]:
    """The text columns that hold nothing in these rows."""

    def is_blank(cells: columns.Column) -> bool:
        codes, levels = columns.coded(cells)
        return all(levels[code] == MISSING_LEVEL for code in np.unique(codes))

    for name in schema.inputs.levels if raw.shape[0] > 1 else ():
        if is_blank(raw[name][:1]) and is_blank(raw[name]):
            yield name


def cautions(model: Model, repairs: Repairs, rows: int) -> list[str]:
    """What is to be said of so many rows, once they have all been read."""
    empty = [x for x, count in (repairs.filled + repairs.blank).items() if count == rows >= 5]
    # So many gaps in a row must be unlikely for that column, too.
    empty = [x for x in empty if max(_share_of_gaps(model, x), 0.2) ** rows < 1e-3]
    empty = [x for x in empty if model.features or x in model.selected_inputs]
    said = [
        Message(
            *("There is no value at all in ", named_columns(empty), ", which the model uses. "),
            f"All {rows:,} rows were taken as gaps there, so check the source.",
        )
        for _ in empty[:1]
    ]
    return [*said, *repairs.unseen_notices(), *repairs.far_notices()]


def _share_of_gaps(model: Model, name: str) -> float:
    """In training."""
    binning = now(model.profile.binnings).get(name)
    if binning is None or (levels := model.training.schema.inputs.levels.get(name)) is None:
        return float(binning.shares[-1]) if binning else 0.0
    return float(binning.shares[levels.index(MISSING_LEVEL)]) if MISSING_LEVEL in levels else 0.0


def scanned(
    schema: Schema, scan: Scan, also: dict[str, Kind] | None = None
) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Batches of the model's columns under its own names, each with a batch of some others."""
    schema = schema.inputs
    found = scan.find_all(schema.columns)
    kinds: dict[str, Kind] = {
        name: "text" if own in schema.levels else "date" if own in schema.dates else "number"
        for name, own in zip(found, schema.columns, strict=True)
    }
    zones = map(scan.parts[0].source.zones.get, found)
    _warn_of_zones(schema, dict(zip(schema.columns, zones, strict=True)))
    for part in scan.guided(schema.levels, schema.na, schema.dates, schema.spans_are_ticks).parts:
        for table in part.batches((also or {}) | kinds):
            inputs = _table([table[name] for name in found], schema, len(table))
            yield inputs, table.select(list(also or ()))


def _table(cells: list[columns.Column], schema: Schema, rows: int) -> pa.Table:
    """With no columns, as y ~ 1 has, Arrow would not know the number of rows."""
    return pa.table(cells, list(schema.columns)) if cells else pa.table({"": pa.nulls(rows)})


def _warn_of_zones(schema: Schema, zones: dict[str, str | None]) -> None:
    for notice in zone_notices(schema.dates, zones):
        warn(DataWarning(notice))


def _raw_blocks(model: Model, X: Any) -> Iterator[AnyMatrix]:
    if isinstance(X, Scan):
        yield from (table for table, _ in scanned(model.training.schema, X))
    else:
        yield raw_rows(model.training.schema, X, model.arguments["estimator"])


def raw_rows(schema: Schema, X: Any, taker: str) -> AnyMatrix:
    """A frame or a matrix in memory as an Arrow table or a matrix of the inputs."""
    written = isinstance(schema, FormulaSchema) and not schema.learnt
    schema, formula = schema.inputs, isinstance(schema, FormulaSchema)
    if is_frame(X):
        frame = Frame(X)
        names = (
            schema.columns if schema.named or schema.columns[0] in frame.columns else frame.columns
        )
        matrix = None if schema.levels or schema.na or formula else frame.matrix(names)
        if matrix is None and len(names) == len(schema.columns):
            cells = frame.arrow(names, schema.dates).columns
            if schema.na:
                cells = [columns.without_gap_codes(column, schema.na) for column in cells]
            table = _table(cells, schema, X.shape[0])
            _warn_of_zones(schema, {name: zone_of(table[name].type) for name in schema.dates})
            return table
        return _positional(schema, taker, np.empty((0, len(names))) if matrix is None else matrix)
    if isinstance(X, str | os.PathLike):
        raise DataError(f"X is a path. To read a file, pass shrinkage.scan({os.fspath(X)!r}).")
    if formula and ((written and schema.named) or is_sparse(X) or is_on_device(X)):
        has = "has a formula" if written else "is additive"
        raise ColumnError(
            f"The model {has}, so X must be {'a table' if schema.named else 'dense'}."
        )
    if schema.levels or schema.dates:
        held = "text columns" if schema.levels else "dates"
        raise ColumnError(f"The model has {held}, so X must be a table with their names.")
    if schema.named and schema.columns != tuple(map(str, range(len(schema.columns)))):
        message = "X has no column names, so its columns are taken in the order of training."
        warn(DataWarning(message))
    return _positional(schema, taker, without_codes(schema, as_matrix(X)))


def without_codes(schema: Schema, X: AnyMatrix) -> AnyMatrix:
    """A copy with NaN for the model's codes for a missing cell, if it has any."""
    if not schema.inputs.na:
        return X
    codes = numeric_codes(schema.inputs.na).to_pylist()
    X = (X if is_sparse(X) else to_host(X)).astype(np.float64, copy=True)
    values = X.data if is_sparse(X) else X
    values[np.isin(values, codes)] = np.nan
    return X


def _positional(schema: Schema, taker: str, X: AnyMatrix) -> AnyMatrix:
    if X.shape[1] != (width := len(schema.inputs.columns)):
        raise DataError(
            f"X has {X.shape[1]} features, but {taker} is expecting {width} features as input."
        )
    return X


def _all_finite(X: AnyMatrix) -> bool:
    if isinstance(X, Sloped):
        return _all_finite(X.coded) and all(_all_finite(each.values) for each in X.slopes)
    if isinstance(X, Coded):
        return _all_finite(X.numbers)
    if is_on_device(X):
        return bool(np.isfinite(X).all())
    return bool(np.isfinite(X.data if is_sparse(X) else X).all())
