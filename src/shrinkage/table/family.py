"""Which loss a target gets: the one that was named, or for text one of classes."""

from dataclasses import replace
from typing import Any

import numpy as np

from shrinkage.errors import DataError, SettingError
from shrinkage.files import Scan
from shrinkage.files.opening import GUESSED_ROWS
from shrinkage.losses.multinomial import Multinomial
from shrinkage.losses.named import loss_named
from shrinkage.messages import Argument, Message
from shrinkage.table import columns
from shrinkage.table.frames import Frame, column_of, is_dask, is_frame, plain_array
from shrinkage.table.inputs import Inputs, names_columns
from shrinkage.table.matrices import role_name
from shrinkage.table.offsets import OFFSETS, require_offsets_suit
from shrinkage.table.spells import as_columns, require_strata_suit

AS_NUMBERS = Message(
    *(role_name("y"), " looks like classes, and is fitted as numbers. For probabilities, pass "),
    *(
        Argument("family", "binomial"),
        ", or for more than two classes ",
        Argument("family", "multinomial"),
        ".",
    ),
)


def for_family(inputs: Inputs, family: str | None, choosing: bool) -> Inputs:
    """With `choosing`, a text target that was given no family is taken as classes."""
    loss, y = loss_named(family), inputs.y
    if not loss.quadratic and not hasattr(y, "shape") and hasattr(y, "__array__"):
        y = np.asarray(y)
    require_strata_suit(loss, inputs.strata)
    y = y if loss.additive else as_columns(y)
    if y is not inputs.y or loss != inputs.loss:
        inputs = replace(inputs, y=y, loss=loss)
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
    if holds == "text" and not (choosing and family is None):
        raise DataError(
            *(role_name("y"), " holds text. To tell its labels apart, pass "),
            *(
                Argument("family", "binomial"),
                ", or for more than two ",
                Argument("family", "multinomial"),
                ".",
            ),
        )
    if holds == "text":
        inputs = replace(inputs, loss=Multinomial(), any_classes=True)
    elif holds == "categories" and family is None:
        inputs = replace(inputs, notes=(AS_NUMBERS,))
    given = [role for role in OFFSETS if getattr(inputs, role) is not None]
    if not inputs.any_classes:
        require_offsets_suit(inputs.loss, given)
    return inputs


def _held(inputs: Inputs) -> str:
    """What the target's first rows show: "text", numbers that are "categories", or "number"."""
    X, y = inputs.X, inputs.y
    if isinstance(y, str) and isinstance(X, Scan):
        name = X.find(y)
        shown = X.opening().guess([name])[name]
        return "text" if shown == "text" else "categories" if name in X.categorical else "number"
    column = _first_rows(X, y)
    if column is None or columns.kind_of(column) != "text":
        return "number"
    if columns.tally_of(column).shown() == "text":
        return "text"
    return "categories" if hasattr(column.type, "ordered") else "number"


def _first_rows(X: Any, y: Any) -> Any:
    if isinstance(y, str):
        if not is_frame(X) or y not in list(map(str, getattr(X, "column_names", X.columns))):
            return None
        first = X[[y]].partitions[0].compute() if is_dask(X) else X
        frame = Frame(first)
        return frame.arrow([frame.find(y)]).column(0)[:GUESSED_ROWS]
    if y is None or names_columns(y) or getattr(getattr(y, "dtype", None), "kind", "O") in "fiub":
        return None
    if len(getattr(y, "shape", (0,))) != 1 or (
        hasattr(y, "__dlpack_device__")
        and not isinstance(y, np.ndarray)
        and not hasattr(y, "to_pylist")
    ):
        return None
    if is_dask(y):
        y = (y.partitions if hasattr(y, "npartitions") and not hasattr(y, "blocks") else y.blocks)[
            0
        ].compute()
    values = plain_array(y)
    if values.ndim != 1 or values.dtype.kind in "fiubc":
        return None
    return column_of(values[:GUESSED_ROWS], "y")
