"""Which loss a target gets: the one that was named, or for labels one of classes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from shrinkage.errors import DataError, SettingError
from shrinkage.files import Scan
from shrinkage.files.opening import GUESSED_ROWS
from shrinkage.files.survey import tallies
from shrinkage.losses.multinomial import Multinomial
from shrinkage.losses.named import loss_named
from shrinkage.messages import Argument, Message
from shrinkage.runtime.devices import is_on_device
from shrinkage.table.cells import columns
from shrinkage.table.cells.frames import Frame, is_dask, is_frame, plain_array
from shrinkage.table.cells.levels import level_name
from shrinkage.table.cells.matrices import role_name
from shrinkage.table.intake.inputs import Inputs, labels_or_names, names_columns
from shrinkage.table.intake.partitions import row_blocks
from shrinkage.table.intake.scans import batches_of
from shrinkage.table.roles.offsets import OFFSETS, require_offsets_suit
from shrinkage.table.roles.spells import as_columns, require_strata_suit
from shrinkage.table.roles.values import role_columns

_NAME_A_FAMILY = Message(
    *(Argument("family", "binomial"), ", or for more than two classes "),
    *(Argument("family", "multinomial"), "."),
)
AS_NUMBERS = Message(
    *(role_name("y"), " looks like classes, and is fitted as numbers. For probabilities, pass "),
    _NAME_A_FAMILY,
)

# What is taken as classes when no family is named: nothing; text; or 0s and 1s too.
Choosing = Literal["nothing", "text", "binary"]


def for_family(inputs: Inputs, family: str | None, choosing: Choosing = "nothing") -> Inputs:
    loss, y, choosing = loss_named(family), inputs.y, "nothing" if family else choosing
    if not loss.additive:
        y = as_columns(y)
    elif not loss.quadratic and not hasattr(y, "shape") and hasattr(y, "__array__"):
        y = np.asarray(y)
    elif names_columns(y) and not isinstance(y, str) and (loss.classes or len(set(y)) < len(y)):
        y = labels_or_names(inputs.X, y)
    require_strata_suit(loss, inputs.strata)
    if y is not inputs.y or loss != inputs.loss:
        inputs = replace(inputs, y=y, loss=loss, strata=labels_or_names(inputs.X, inputs.strata))
    transform = inputs.formula and inputs.formula.transform
    if transform and not loss.quadratic:
        reason = ": the family takes the log of its mean" * loss.logarithmic
        raise SettingError(
            f"{transform}() of the target is for squared error. With ",
            *(Argument("family", family), f", write the target as it is{reason}."),
        )
    holds = "number" if loss.classes else _held(inputs)
    if holds == "text" and transform:
        raise DataError(role_name("y"), f" holds text, and {transform} needs numbers.")
    if holds == "text" and choosing == "nothing":
        raise DataError(
            role_name("y"), " holds text. To tell its labels apart, pass ", _NAME_A_FAMILY
        )
    may_be_binary = choosing == "binary" and not transform and inputs.exposure is None
    if holds == "text" or (may_be_binary and _is_binary(inputs)):
        inputs = replace(inputs, loss=Multinomial(), any_classes=True)
    elif holds == "categories" and family is None:
        inputs = replace(inputs, notes=(AS_NUMBERS,))
    given = [role for role in OFFSETS if getattr(inputs, role) is not None]
    if not inputs.any_classes:
        require_offsets_suit(inputs.loss, given)
    if inputs.loss.classes and inputs.class_order is None:
        return replace(inputs, class_order=_order(inputs))
    return inputs


def _held(inputs: Inputs) -> str:
    """What the target's first rows show: "text", numbers that are "categories", or "number"."""
    X, y = inputs.X, inputs.y
    if isinstance(y, str) and isinstance(X, Scan):
        name = X.find(y)
        shown = X.opening().guess([name])[name]
        return "text" if shown == "text" else "categories" if name in X.categorical else "number"
    if getattr(getattr(y, "dtype", None), "kind", "O") in "fiub" or is_on_device(y):
        return "number"
    column = next(_runs(X, y), None)
    if column is None or columns.kind_of(column) != "text":
        return "number"
    if columns.tally_of(column[:GUESSED_ROWS]).shown() == "text":
        return "text"
    return "categories" if hasattr(column.type, "ordered") else "number"


def _is_binary(inputs: Inputs) -> bool:
    """Whether the target holds 0, 1 and nothing else. It is read up to the first other value."""
    X, y, seen = inputs.X, inputs.y, set[float]()
    runs = _runs(X, y)
    if isinstance(y, str) and isinstance(X, Scan):
        (first,) = tallies(X.opening().parts, [name := X.find(y)], whole=False).values()
        if first.others or first.spans or first.different_numbers - {0, 1}:
            return False
        runs = (table[name] for table in batches_of(X.parts, {name: "number"}))
    for column in runs:
        if columns.kind_of(column) in ("date", "span"):
            return False
        values = columns.numbers(column, "y")
        if np.any((values != 0) & (values != 1) & ~np.isnan(values)):
            return False
        seen |= {each for each in (0, 1) if np.any(values == each)}
    return len(seen) == 2


def _order(inputs: Inputs) -> tuple[str, ...] | None:
    """None unless the target is categorical."""
    X, y = inputs.X, inputs.y
    if isinstance(y, str) and isinstance(X, Scan):
        order = X.parts[0].source.orders.get(name := X.find(y), ())
        return tuple(map(level_name, order)) if name in X.categorical else None
    if isinstance(y, np.ndarray | list | tuple) or is_on_device(y):
        return None
    column = next(_runs(*(getattr(each, "_meta", each) for each in (X, y))), None)
    return (
        columns.level_order(column) if hasattr(getattr(column, "type", None), "ordered") else None
    )


def _runs(X: Any, y: Any) -> Iterator[columns.Column]:
    """A target of one column that is in memory or Dask's, a run of rows at a time."""
    if isinstance(y, str):
        if not is_frame(X):
            return
        frame = Frame(X._meta if is_dask(X) else X)
        if not is_dask(X):
            yield frame.arrow([y]).column(0)
            return
        y = X[X.columns[frame.columns.index(frame.find(y))]]
    if y is None or names_columns(y) or len(getattr(y, "shape", (0,))) != 1:
        return
    for run in (block.compute() for block in row_blocks(y)) if is_dask(y) else [y]:
        if not hasattr(run, "shape") and (run := plain_array(run)).ndim != 1:
            return
        yield from role_columns(run, "y").values()
