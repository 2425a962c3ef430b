"""Evaluating on any data that a model can predict from, a block of rows at a time."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from shrinkage.arrays import AnyMatrix, spans
from shrinkage.errors import ColumnError, DataError, counted, listing
from shrinkage.files import Kind, Scan
from shrinkage.files.names import named_columns
from shrinkage.losses.base import Loss
from shrinkage.messages import Argument, Message, Row
from shrinkage.model.evaluation.findings import Findings
from shrinkage.model.evaluation.judge import Answers, Judge
from shrinkage.model.evaluation.request import Request
from shrinkage.model.fitted import Model
from shrinkage.model.prediction import new_rows, outcomes
from shrinkage.model.prediction.census import values_of
from shrinkage.table.cells.frames import Frame, is_dask, is_frame
from shrinkage.table.cells.matrices import lengths_differ, not_finite, role_name
from shrinkage.table.cells.schema import Schema
from shrinkage.table.encoding.encode import Repairs
from shrinkage.table.intake.inputs import labels_or_names, names_columns
from shrinkage.table.intake.opening import role_in
from shrinkage.table.intake.partitions import paired_blocks
from shrinkage.table.roles.classes import label_text
from shrinkage.table.roles.labels import Labels, with_trials
from shrinkage.table.roles.offsets import as_rates, whole_offset
from shrinkage.table.roles.pairing import warn_of_other_order
from shrinkage.table.roles.spells import as_columns, require_strata_suit, spells_of
from shrinkage.table.roles.target import Target, require_possible
from shrinkage.table.roles.values import is_one_for_all, read_named, read_role, role_kinds

BLOCK_ROWS = 2**16  # few enough to stay in cache

Roles = dict[str, Any]
Block = tuple[AnyMatrix, Roles, pa.Table | None, int]  # inputs, roles, other columns, first row


def on_new_data(
    models: Sequence[Model], X: Any, roles: Roles, request: Request, fill: bool = True
) -> tuple[list[Findings], list[str]]:
    """Of models of one table. Also what `predict` would warn of.

    A role is values, the names of columns, or None for those that the model knows.
    """
    model, repairs = models[0], Repairs()
    schema, judge = model.training.schema, Judge(models, request)
    roles, notes = _known(model, X, roles)
    others = [name for name in request.by if name not in schema.inputs.columns]
    for raw, given, beside, start in blocks(schema, model.loss, X, roles, others if roles else []):
        terms, cells = new_rows.with_cells(model, raw, repairs, start, fill)
        values = values_of(schema, cells, judge.columns)
        values |= {} if beside is None else dict(zip(others, beside.columns, strict=False))
        target = Target(model.loss, model.training.classes)
        judge.add(terms, values, answers_of(target, given, start) if given else None, start)
    if not judge.rows or (roles and not judge.used):
        raise DataError("There is no row" + " with a target" * bool(judge.rows) + " to judge by.")
    if roles and (dropped := judge.rows - judge.used):
        notes.append(f"Dropped {counted(dropped, 'row')} with no target or weight.")
    cautions = new_rows.cautions(model, repairs, judge.rows)
    notes += [*repairs.fill_notices(), *cautions]
    return [replace(each, notes=tuple(notes)) for each in judge.findings()], cautions


def _known(model: Model, X: Any, roles: Roles) -> tuple[Roles, list[str]]:
    """With the roles that the model knows by name. There are none if there is no target."""
    training, survival = model.training, model.survival
    require_strata_suit(model.loss, roles.get("strata"))
    if (y := as_columns(roles.get("y"))) is None:
        y = survival.columns if survival else training.targets
        y = (*y, training.failures) if y and training.failures else y
        if not y:
            return {}, ["No target was given, so only drift is measured."]
        if absent := [name for name in y if not _has_column(X, name)]:
            said = Message("There is no column ", named_columns(absent))
            return {}, [Message(said, " for the target, so only drift is measured.")]
    found = {"y": y, "sample_weight": roles.get("sample_weight")}
    found |= outcomes.offset_roles(model, roles.get("offset"), roles.get("exposure"))
    found["strata"] = survival and survival.strata_role(roles.get("strata"))
    for role in {"y", "strata"} if model.loss.classes else {"strata"}:
        found[role] = None if found[role] is None else labels_or_names(X, found[role])
    return {role: values for role, values in found.items() if values is not None}, []


def _has_column(X: Any, name: str) -> bool:
    with suppress(ColumnError):
        if isinstance(X, Scan):
            return bool(X.find(name))
        return is_frame(X := getattr(X, "_meta", X)) and bool(Frame(X).find(name))
    return False


def blocks(schema: Schema, loss: Loss, X: Any, roles: Roles, others: list[str]) -> Iterator[Block]:
    same = {role: value for role, value in roles.items() if is_one_for_all(role, value)}
    roles, start = {role: x for role, x in roles.items() if role not in same}, 0
    runs = (_of_scan if isinstance(X, Scan) else _of_tables)(schema, loss, X, roles, others)
    for raw, given, beside in runs:
        given |= {role: np.full(raw.shape[0], value, float) for role, value in same.items()}
        for run in spans(raw.shape[0], max(raw.shape[1], 32), 32 * BLOCK_ROWS):
            own = {role: values[run] for role, values in given.items()}
            yield raw[run], own, None if beside is None else beside[run], start + run.start
        start += raw.shape[0]


def _of_scan(
    schema: Schema, loss: Loss, scan: Scan, roles: Roles, others: list[str]
) -> Iterator[tuple[AnyMatrix, Roles, pa.Table | None]]:
    named = {
        role: list(map(scan.find, [x] if isinstance(x, str) else x))
        for role, x in roles.items()
        if names_columns(x)
    }
    given = {role: read_role(role, x, loss) for role, x in roles.items() if role not in named}
    others, start = list(map(scan.find, others)), 0
    guessed = scan.guess(others).items() if others else ()
    kinds: dict[str, Kind] = {x: own if own in ("number", "date") else "text" for x, own in guessed}
    for raw, beside in new_rows.scanned(schema, scan, kinds | role_kinds(scan, named, loss)):
        own = {role: values[start : start + len(raw)] for role, values in given.items()}
        if any(len(values) < len(raw) for values in own.values()):
            start += len(raw)
            continue
        yield raw, own | read_named(beside, named, loss, start), beside.select(others)
        start += len(raw)
    _require_lengths(given, start)


def _of_tables(
    schema: Schema, loss: Loss, X: Any, roles: Roles, others: list[str]
) -> Iterator[tuple[AnyMatrix, Roles, pa.Table | None]]:
    given = {role: values for role, values in roles.items() if not names_columns(values)}
    pairs: Any = [(X, given)]
    if is_dask(X):
        pairs = (pair.compute() for pair in paired_blocks(X, given)[0])
    else:
        warn_of_other_order({"X": X} | given)
    for run, beside in pairs:
        if others and not is_frame(run):
            raise ColumnError(Argument("by"), " names ", named_columns(others), ", which X lacks.")
        raw = new_rows.raw_rows(schema, run, "the model")
        found = {role: role_in(run, role, x, loss) for role, x in (roles | beside).items()}
        _require_lengths(found, raw.shape[0])
        for role in found.keys() - {"strata"}:
            if not isinstance(found[role], Labels):
                found[role] = new_rows.without_codes(schema, np.asarray(found[role]))
        yield raw, found, Frame(run).arrow(others) if others else None


def _require_lengths(roles: Roles, rows: int) -> None:
    for role, values in roles.items():
        if len(values) != rows:
            raise lengths_differ(rows, role, len(values))


def answers_of(target: Target, roles: Roles, origin: int) -> Answers:
    """From each role's values, checked. A row with no target or no weight is not used."""
    loss, Y = target.loss, roles["y"]
    weights = with_trials(Y, roles.get("sample_weight"))
    if target.classes is not None:
        places = Y.among(target.classes)
        for row in np.flatnonzero(target.classes.unseen(places))[:1]:
            label = Y.codes[row] if Y.given is None else Y.given[int(Y.codes[row])]
            raise DataError(
                *(
                    role_name("y"),
                    f" has the label {label_text(label)!r} in ",
                    Row(origin + int(row)),
                ),
                f", and the training rows have only {listing(target.classes.labels)}.",
            )
        Y = target.classes.indicators(places, loss)
    Y = np.asarray(Y)
    weights = np.ones(len(Y)) if weights is None else np.asarray(weights)
    for row in np.flatnonzero((weights < 0) | np.isinf(weights))[:1]:
        raise DataError(
            *(Argument("sample_weight"), f" has the weight {weights[row]:g} in "),
            *(Row(origin + int(row)), ". A weight cannot be negative or infinite."),
        )
    used = (weights > 0) & ~np.isnan(Y).any(axis=1)
    for row, column in np.argwhere(np.isinf(Y) & used[:, None])[:1] if np.isinf(Y).any() else ():
        raise not_finite(Y[row, column], role_name("y"), origin + row, "Correct such rows.")
    if loss.additive:
        require_possible(loss, Y, used, origin)
    else:
        spells_of(Y, None, used, origin)
    offset, exposure = whole_offset(roles, origin, used), roles.get("exposure")
    if loss.per_exposure and exposure is not None and offset is not None:
        (Y, weights, offset), exposure = as_rates(roles, Y, weights * used, offset), None
    offset = np.zeros(len(Y)) if offset is None else offset
    return Answers(used, Y, weights, offset, exposure, roles.get("strata"))
