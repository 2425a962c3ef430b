"""The `predict` command. It streams, and loads neither scikit-learn nor Numba."""

import io
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from typing import TextIO

import numpy as np

from shrinkage.arrays import AnyMatrix, Array, Vector, spans
from shrinkage.cli.messages import Notices
from shrinkage.cli.outputs import TABLE_ENDINGS, check_outputs
from shrinkage.cli.progress import progress_bar
from shrinkage.cli.reading import opened
from shrinkage.cli.spreadsheet import cell
from shrinkage.errors import ColumnError, FileError, SettingError, counted
from shrinkage.files import Kind, Scan
from shrinkage.files.names import named_columns
from shrinkage.messages import (
    Argument,
    File,
)
from shrinkage.model import new_rows, outcomes, predicting, store
from shrinkage.model.fitted import Model
from shrinkage.table.columns import numbers
from shrinkage.table.encode import Repairs
from shrinkage.table.offsets import whole_offset
from shrinkage.writing import replacing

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
        offsets = outcomes.offset_roles(model, args.offset, args.exposure)
        offsets = {role: table.find(name) for role, name in offsets.items()}
        repairs, rows, flagged = Repairs(), 0, 0
        ids = list(dict.fromkeys(map(table.find, args.id)))
        copied = _copied(table, ids)
        with _destination(args.output) as file:
            for X, offset in _blocks(model, table, offsets, repairs):
                columns = _columns(model, X, offset, args.interval, args.diagnose)
                if not rows:  # only now, so that a file that is refused at once prints nothing
                    file.write(_header(ids, list(columns)))
                cells: list[Iterator[str]] = [islice(copied, len(X))] if ids else []
                cells += [
                    map(cell if values.dtype == object else str, values.tolist())
                    for values in columns.values()
                ]
                file.writelines(",".join(row) + "\n" for row in zip(*cells, strict=True))
                rows, flagged = rows + len(X), flagged + np.sum(columns.get("flagged", 0))
    notices.say(*repairs.fill_notices(), *repairs.unseen_notices())
    if model.projection and args.diagnose:
        t2, q = model.projection.limits(DIAGNOSIS_LEVEL)
        notices.say(
            f"Flagged {flagged:,} of {counted(rows, 'row')} as beyond the "
            f"{DIAGNOSIS_LEVEL:.0%} limit of T² ({t2:.4g}) or of Q ({q:.4g})."
        )
    if args.output:
        notices.say(f"Wrote {counted(rows, 'row')} to {args.output!r}.")


def _check_flags(model: Model, args: Namespace) -> None:
    if args.interval:
        predicting.require_intervals(model, args.interval)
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
    model: Model, table: Scan, offsets: dict[str, str], repairs: Repairs
) -> Iterator[tuple[AnyMatrix, Vector]]:
    """Encoded rows, few at a time, since their predictions become Python's own numbers."""
    start, kinds = 0, dict[str, Kind].fromkeys(offsets.values(), "number")
    for inputs, others in new_rows.scanned(model.training.schema, table, kinds):  # type: ignore[arg-type]
        given = {role: numbers(others[name], name) for role, name in offsets.items()}
        offset = whole_offset(given, start)
        offset = np.zeros(len(inputs)) if offset is None else offset
        for span in spans(len(inputs), max(inputs.num_columns, 8) + len(model.intercept)):
            yield new_rows.encoded(model, inputs[span], repairs, start + span.start), offset[span]
        start += len(inputs)


def _copied(table: Scan, ids: list[str]) -> Iterator[str]:
    """Each row's ids. They are read apart, so that 007 stays 007 even if it is an input too."""
    for part in table.parts:
        for batch in part.batches(dict.fromkeys(ids, "raw")):
            for row in zip(*batch.to_pydict().values(), strict=True):
                yield ",".join(map(cell, row))


def _columns(
    model: Model, X: AnyMatrix, offset: Vector, level: float | None, diagnose: bool
) -> dict[str, Array]:
    eta = predicting.predictions(model, X) + offset[:, None]
    found = {"prediction": outcomes.predicted(model, eta)}
    if level:
        ends = predicting.bounds(model, predicting.intervals(model, X, level), offset)
        found["lower"], found["upper"] = np.moveaxis(ends, 2, 0)
    if classes := model.training.classes:
        chances = zip(classes.labels, outcomes.probabilities(model, eta).T, strict=True)
        found |= {f"probability_{label}": each[:, None] for label, each in chances}
    targets = model.target_names
    columns = {
        name if len(targets) == 1 else f"{name}_{target}": values[:, place]
        for place, target in enumerate(targets)
        for name, values in found.items()
    }
    if model.projection and diagnose:
        t2, q = predicting.measures(model.projection, X)[:, -2:].T
        t2_limit, q_limit = model.projection.limits(DIAGNOSIS_LEVEL)
        columns |= {"t2": t2, "q": q, "flagged": (t2 > t2_limit) | (q > q_limit)}
    return columns


def _header(ids: list[str], own: list[str]) -> str:
    if clashes := [name for name in ids if name in own]:
        raise ColumnError(
            Argument("id"),
            " ",
            named_columns(clashes),
            " is also a column of the output. Rename it.",
        )
    return ",".join(map(cell, [*ids, *own])) + "\n"
