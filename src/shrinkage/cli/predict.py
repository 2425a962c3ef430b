"""The `predict` command. It streams, and loads neither scikit-learn nor Numba."""

import io
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from typing import TextIO

import numpy as np

from shrinkage.arrays import AnyMatrix, Array, Matrix, Vector, spans
from shrinkage.cli.messages import Notices
from shrinkage.cli.outputs import TABLE_ENDINGS, check_outputs
from shrinkage.cli.progress import progress_bar
from shrinkage.cli.reading import column_or_number, opened
from shrinkage.cli.spreadsheet import cell
from shrinkage.errors import ColumnError, FileError, SettingError, counted
from shrinkage.files import Scan
from shrinkage.files.names import named_columns
from shrinkage.messages import (
    Argument,
    File,
)
from shrinkage.model.explanation import explaining
from shrinkage.model.fitted import Model
from shrinkage.model.importance import columns_that_matter
from shrinkage.model.prediction import new_rows, outcomes, predicting
from shrinkage.model.prediction.census import Census, values_of
from shrinkage.model.storage import store
from shrinkage.runtime.writing import replacing
from shrinkage.table.encoding.encode import Repairs
from shrinkage.table.roles.offsets import whole_offset
from shrinkage.table.roles.values import read_named, role_kinds

DIAGNOSIS_LEVEL = 0.95
_NOT_CSV = tuple({*TABLE_ENDINGS, ".json"} - {".csv"})


def predict(args: Namespace, notices: Notices) -> None:
    args.output = None if args.output == "-" else args.output
    with progress_bar("Predicting", wanted=bool(args.output) or not sys.stdout.isatty()):
        model = store.load(args.model)
        table = opened(args.data, args)
        notices.say(*table.notices)
        check_outputs(args, [args.model, *table.paths])
        _check_flags(model, args)
        table.find_all(model.training.schema.inputs.columns)
        roles = _roles(model, table, args)
        repairs, rows, flagged = Repairs(), 0, 0
        census = Census.of(model, columns_that_matter(model))
        ids = list(dict.fromkeys(map(table.find, args.id)))
        copied = _copied(table, ids)
        with _destination(args.output) as file:
            for X, given in _blocks(model, table, roles, repairs, census, bool(args.explain)):
                columns = _columns(model, X, given, args)
                if args.times is not None and model.survival:
                    times = outcomes.checked_times(args.times)
                    columns |= _survival(model, X, given, times, args.interval, rows)
                if not rows:  # only now, so that a file that is refused at once prints nothing
                    file.write(_header(ids, list(columns)))
                cells: list[Iterator[str]] = [islice(copied, len(X))] if ids else []
                cells += [
                    map(cell if values.dtype == object else str, values.tolist())
                    for values in columns.values()
                ]
                file.writelines(",".join(row) + "\n" for row in zip(*cells, strict=True))
                rows, flagged = rows + len(X), flagged + np.sum(columns.get("flagged", 0))
    notices.say(*repairs.fill_notices(), *new_rows.cautions(model, repairs, rows))
    notices.say(*census.notices(model))
    if model.projection and args.diagnose:
        t2, q = model.projection.limits(DIAGNOSIS_LEVEL)
        notices.say(
            f"Flagged {flagged:,} of {counted(rows, 'row')} as beyond the "
            f"{DIAGNOSIS_LEVEL:.0%} limit of T² ({t2:.4g}) or of Q ({q:.4g})."
        )
    if args.output:
        notices.say(f"Wrote {counted(rows, 'row')} to {args.output!r}.")


def _roles(model: Model, table: Scan, args: Namespace) -> dict[str, list[str] | float]:
    """The columns that play each; or for an offset or exposure, one number for every row."""
    given = outcomes.offset_roles(model, args.offset, args.exposure)
    each = {role: column_or_number(table, name) for role, name in given.items()}
    roles: dict[str, list[str] | float] = {
        role: x if isinstance(x, float) else [table.find(str(x))] for role, x in each.items()
    }
    if args.weights:
        roles["sample_weight"] = [table.find(args.weights)]
    if (
        args.times is not None
        and model.survival
        and (strata := model.survival.strata_role(args.strata))
    ):
        roles["strata"] = list(map(table.find, [strata] if isinstance(strata, str) else strata))
    return roles


def _check_flags(model: Model, args: Namespace) -> None:
    outcomes.require_threshold(model, args.threshold)
    if args.interval and not (model.survival and args.times):
        predicting.require_intervals(model, args.interval)
    if args.times is not None and model.survival is None:
        raise SettingError(Argument("times"), " is for ", Argument("family", "cox"), ".")
    if args.explain:
        explaining.require_linear(model)
    if args.diagnose and model.projection is None:
        raise SettingError(
            Argument("diagnose"), f" is for pcr and pls, and this model is {model.method}."
        )
    if args.output and args.output.lower().endswith(_NOT_CSV):
        raise FileError(
            "predict writes CSV, which ", File(args.output), " would not be. End it in .csv."
        )


def _destination(path: str | None) -> AbstractContextManager[TextIO]:
    if path is not None:
        return replacing(path)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # this is data: no letter of an id may be lost
    return nullcontext(sys.stdout)


def _blocks(
    model: Model,
    table: Scan,
    roles: dict[str, list[str] | float],
    repairs: Repairs,
    census: Census,
    explained: bool,
) -> Iterator[tuple[AnyMatrix, dict[str, Array]]]:
    """Encoded rows, few at a time, since their predictions become Python's own numbers."""
    named = {role: names for role, names in roles.items() if isinstance(names, list)}
    start, kinds = 0, role_kinds(table, named, model.loss)
    for inputs, others in new_rows.scanned(model.training.schema, table, kinds):
        given = {role: np.full(len(inputs), roles[role]) for role in roles.keys() - named}
        given |= read_named(others, named, model.loss, start)
        offset = whole_offset(given, start)
        outcomes.require_weights(given.get("sample_weight"), start)
        given["offset"] = np.zeros(len(inputs)) if offset is None else offset
        outputs = len(model.intercept) * (len(explaining.reasons(model)) if explained else 1)
        for span in spans(len(inputs), max(inputs.num_columns, 8) + outputs):
            X, cells = new_rows.with_cells(model, inputs[span], repairs, start + span.start)
            census.count(values_of(model.training.schema, cells, census.binnings))
            yield X, {role: values[span] for role, values in given.items()}
        start += len(inputs)


def _copied(table: Scan, ids: list[str]) -> Iterator[str]:
    """Each row's ids. They are read apart, so that 007 stays 007 even if it is an input too."""
    for part in table.parts:
        for batch in part.batches(dict.fromkeys(ids, "raw")):
            for row in zip(*batch.to_pydict().values(), strict=True):
                yield ",".join(map(cell, row))


def _columns(
    model: Model, X: AnyMatrix, given: dict[str, Array], args: Namespace
) -> dict[str, Array]:
    offset, weights = given["offset"], given.get("sample_weight")
    eta = predicting.for_means(model, X) + offset[:, None]
    classes = model.training.classes
    if classes:
        labels = np.array(list(map(str, classes.labels)), object)
        found = {"prediction": labels[outcomes.likeliest(model, eta, args.threshold), None]}
    else:
        found = {"prediction": outcomes.predicted(model, eta)}
    if args.interval and not model.survival:
        ends = predicting.bounds(
            model,
            predicting.intervals(model, X),
            args.interval,
            offset,
            weights,
            outcomes.exposure_of(model, given),
        )
        found["lower"], found["upper"] = np.moveaxis(ends, 2, 0)
    if classes:
        chances = zip(classes.labels, outcomes.probabilities(model, eta).T, strict=True)
        found |= {f"probability_{label}": each[:, None] for label, each in chances}
    if args.explain:
        found |= _reasons(model, X, eta, offset, args.explain)
    targets = model.target_names
    columns = {
        name if len(targets) == 1 else f"{name}_{target}": values[:, place]
        for place, target in enumerate(targets)
        for name, values in found.items()
    }
    if model.projection and args.diagnose:
        t2, q = predicting.measures(model.projection, X)[:, -2:].T
        t2_limit, q_limit = model.projection.limits(DIAGNOSIS_LEVEL)
        columns |= {"t2": t2, "q": q, "flagged": (t2 > t2_limit) | (q > q_limit)}
    return columns


def _survival(
    model: Model, X: AnyMatrix, given: dict[str, Array], times: Vector, level: float, origin: int
) -> dict[str, Array]:
    assert model.survival is not None
    offset, strata = given["offset"], given.get("strata")
    eta = predicting.predictions(model, X)[:, 0] + offset
    found = {"": model.survival.surviving(eta, strata, times, origin)}
    if level:
        ends = outcomes.survival_bounds(model, X, offset, strata, times, level)
        found |= {"_lower": ends[:, :, 0], "_upper": ends[:, :, 1]}
    return {
        f"survival_{time:.15g}{end}": values[:, at]
        for at, time in enumerate(times)
        for end, values in found.items()
    }


def _reasons(
    model: Model, X: AnyMatrix, eta: Matrix, offset: Vector, most: int
) -> dict[str, Array]:
    """The columns that move each row most. Among many classes, those for the one predicted."""
    parts, names = explaining.parts_of(model, X), explaining.reasons(model)
    if model.training.offsets:
        parts, names = explaining.beside_offset(parts, offset), [*names, explaining.OFFSET]
    if model.loss.coupled:
        parts -= parts.mean(axis=2, keepdims=True)  # what all classes gain favours none
        parts = np.take_along_axis(parts, outcomes.likeliest(model, eta)[:, None, None], 2)
    order = np.argsort(-np.abs(parts), axis=1, kind="stable")[:, :most]
    found = {}
    for rank, sizes in enumerate(np.take_along_axis(parts, order, 1).swapaxes(0, 1)):
        found[f"reason_{rank + 1}"] = np.where(sizes, np.array(names, object)[order[:, rank]], "")
        found[f"effect_{rank + 1}"] = sizes + 0.0
    return found


def _header(ids: list[str], own: list[str]) -> str:
    if clashes := [name for name in ids if name in own]:
        raise ColumnError(
            Argument("id"),
            " ",
            named_columns(clashes),
            " is also a column of the output. Rename it.",
        )
    return ",".join(map(cell, [*ids, *own])) + "\n"
