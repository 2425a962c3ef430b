"""The values of each role: the target, weights, offsets, groups, strata and time.

One reader serves a role in training, in scoring and in prediction, named or given.
"""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from shrinkage.arrays import FEW_RESPONSES, AnyMatrix, Array, Matrix, Vector
from shrinkage.errors import CellError, DataError
from shrinkage.files import Kind, Scan
from shrinkage.files.opening import GUESSED_ROWS
from shrinkage.files.survey import tallies
from shrinkage.losses.base import Loss
from shrinkage.messages import Argument, Column, Row
from shrinkage.runtime.devices import is_on_device, placed
from shrinkage.table.cells import columns
from shrinkage.table.cells.frames import Frame, column_of, is_frame, plain_array
from shrinkage.table.cells.matrices import real_array, role_name
from shrinkage.table.cells.schema import MISSING_LEVEL
from shrinkage.table.roles.labels import Labels
from shrinkage.table.roles.offsets import OFFSETS
from shrinkage.terms.calendar import DateStyle

_EVENTS = {
    **dict.fromkeys(("true", "t", "yes", "y", "event", "dead", "died"), 1),
    **dict.fromkeys(("false", "f", "no", "n", "censored", "alive"), 0),
    MISSING_LEVEL: np.nan,
}


def read_role(role: str, values: Any, loss: Loss, origin: int = 0) -> Any:
    """Of the user's values, or an Arrow table of the columns that play it, from row `origin` on.

    A target is a matrix, or `Labels`. Strata have a column for each that they cross.
    """
    if role == "y" and loss.classes:
        return _labels(values, loss, origin)
    if role == "y":
        return _responses(values) if loss.additive else _times_and_events(values, origin)
    if role == "strata":
        return np.column_stack(
            [_levels(x, role, origin) for x in role_columns(values, role).values()]
        )
    if role in ("groups", "time"):
        found = role_columns(values, role)
        if len(found) != 1:
            raise DataError(Argument(role), f" must hold one value a row, and has {len(found):,}.")
        ((name, column),) = found.items()
        return _levels(column, role, origin) if role == "groups" else _order(column, name, origin)
    numbers = _numbers(values, role)
    if numbers.ndim != 1 + isinstance(values, pa.Table) or numbers.size != len(numbers):
        raise _misshapen(role, numbers)
    return numbers.ravel()


def read_named(
    table: pa.Table, named: Mapping[str, Sequence[str]], loss: Loss, origin: int = 0
) -> dict[str, Any]:
    return {role: read_role(role, table.select(list(x)), loss, origin) for role, x in named.items()}


def is_one_for_all(role: str, values: Any) -> bool:
    """As `exposure=1` is."""
    return role in OFFSETS and isinstance(values, int | float | np.integer | np.floating)


def role_kinds(scan: Scan, named: Mapping[str, Sequence[str]], loss: Loss) -> dict[str, Kind]:
    """How to read the columns of a file that play these roles."""
    kinds: dict[str, Kind] = {}
    for role, names in named.items():
        for name in names:
            if role == "y" and loss.classes and len(names) == 1:
                kinds[name] = _label_kind(scan, name)
            elif role == "y" and not loss.additive and name == names[-1]:
                kinds[name] = "text" if scan.opening().guess([name])[name] == "text" else "number"
            elif role == "time" and scan.opening().guess([name])[name] != "number":
                kinds.setdefault(name, "instant")
            else:
                kinds.setdefault(name, "text" if role in ("groups", "strata") else "number")
    return kinds


def _label_kind(scan: Scan, name: str) -> Kind:
    if not scan.parts[0].source.typed_by_people:
        return "class" if name in scan.categorical else "label"
    tally = tallies(scan.opening().parts, [name], whole=False)[name]
    numbers = tally.kind() == "number" and not tally.has_long_numbers()
    return "number" if numbers and name not in scan.categorical else "text"


def role_columns(values: Any, role: str) -> dict[str, columns.Column]:
    """By name."""
    if hasattr(values := _as_series(values), "to_frame") and not is_frame(values):
        values = values.to_frame(name=role)
    if is_frame(values):
        if not isinstance(values, pa.Table):
            values = (frame := Frame(values)).arrow(frame.columns)
        return dict(zip(values.column_names, values.columns, strict=True))
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return {role: values}
    array = _array(values)
    if array.ndim not in (1, 2) or not array[:1].size + (not len(array)):
        raise _misshapen(role, array)
    if array.ndim == 1:
        return {role: column_of(array, role)}
    return {f"{role}[:, {at}]": column_of(each, role) for at, each in enumerate(array.T)}


def _misshapen(role: str, array: Array) -> DataError:
    return DataError(
        role_name(role), f" must hold one value a row, but its shape is {array.shape}."
    )


def _as_series(values: Any) -> Any:
    """An array or index of pandas, such as a `Categorical`, which NumPy would strip of its type."""
    bare = hasattr(values, "factorize") and not hasattr(values, "iloc")
    return sys.modules["pandas"].Series(values) if bare else values


def _array(values: Any) -> Array:
    """NumPy would make text of the numbers in a list that has both."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.array(None), values.data)
    array = plain_array(values)
    return (
        np.array(values, object)
        if isinstance(values, list | tuple) and array.dtype.kind in "USf"
        else array
    )


def _numbers(values: Any, role: str) -> Array:
    if is_frame(values):
        frame = None if isinstance(values, pa.Table) else Frame(values)
        if frame is None or frame.matrix(frame.columns) is None:
            found = role_columns(values, role).items()
            return np.column_stack([columns.numbers(column, name) for name, column in found])
    return real_array(values, role).astype(np.float64, copy=role != "y")


def _responses(values: Any) -> Matrix:
    many = is_on_device(values) and values.ndim == 2 and values.shape[1] > FEW_RESPONSES
    Y: AnyMatrix = placed(values) if many else None
    Y = Y.astype(np.float64, copy=False) if many and Y.dtype.kind != "c" else _numbers(values, "y")
    if Y.ndim not in (1, 2) or Y.shape[1:] == (0,):
        raise DataError(f"y must hold one value a row, or one a response; its shape is {Y.shape}.")
    matrix: Matrix = Y if Y.ndim == 2 else Y[:, None]
    return matrix


def _labels(values: Any, loss: Loss, origin: int) -> Labels:
    values = _array(values) if isinstance(values, list | tuple) else _as_series(values)
    found = role_columns(values, "y")
    if len(found) == 1:
        indexable = hasattr(values, "iloc") or isinstance(values, np.ndarray)
        return Labels.of(
            next(iter(found.values())), values if indexable and values.ndim == 1 else None
        )
    family = Argument("family", loss.name)
    if (
        loss.classes != "two"
        or len(found) > 2
        or any(
            columns.kind_of(x) != "number" and not pa.types.is_boolean(x.type)
            for x in found.values()
        )
    ):
        counts = ", or two of counts: successes and failures" * (loss.classes == "two")
        raise DataError(
            *(family, f" takes one column of labels{counts}. ", role_name("y")),
            f" has {len(found):,} columns. Fit one target at a time.",
        )
    won, lost = (_counts(column, name, origin) for name, column in found.items())
    trials = won + lost
    return Labels(won / np.where(trials == 0, 1, trials), trials=np.nan_to_num(trials, nan=1))


def _counts(column: columns.Column, name: str, origin: int) -> Vector:
    counts = columns.numbers(column, name)
    for row in np.flatnonzero((counts < 0) | (counts > np.floor(counts)) | np.isinf(counts))[:1]:
        raise DataError(
            *("Two targets of classes are counts of successes and failures, but ", Column(name)),
            *(f" is {counts[row]:g} in ", Row(origin + int(row)), "."),
        )
    return counts


def _times_and_events(values: Any, origin: int) -> Matrix:
    *times, (name, events) = role_columns(values, "y").items()
    numbers = [columns.numbers(column, own) for own, column in times]
    if columns.kind_of(events) != "text":
        return np.column_stack([*numbers, columns.numbers(events, name)])
    codes, levels = columns.coded(events)
    meant = np.array(
        [_EVENTS.get(x.lower(), int(x) if x.isdecimal() else -1) for x in levels], float
    )
    for row in np.flatnonzero(meant[codes] < 0)[:1]:
        raise CellError(
            *("Column ", Column(name), f" gives the event, and holds {levels[codes[row]]!r} in "),
            *(Row(origin + int(row)), ". Write 1, true or yes for an event, and 0, false or no "),
            "for a censored row.",
        )
    return np.column_stack([*numbers, meant[codes]])


def _levels(column: columns.Column, role: str, origin: int) -> Array:
    """As text, so that they sort the same however they were stored."""
    codes, levels = columns.coded(column)
    for row in np.flatnonzero(np.array([x == MISSING_LEVEL for x in levels])[codes])[:1]:
        raise DataError(
            *(f"There is no {'group' if role == 'groups' else 'stratum'} in ", Argument(role)),
            *(" for ", Row(origin + int(row)), ". Give every row one, or drop those with none."),
        )
    return np.array(levels, np.dtypes.StringDType())[codes]


def _order(column: columns.Column, name: str, origin: int) -> Vector:
    """Only the order of times matters, so any unit will do, and a zoned time is its instant."""
    kind = columns.kind_of(column)
    if kind == "span":
        return columns.numbers(column.cast(pa.int64()), name)
    if (
        kind == "number"
        or (kind == "text" and columns.tally_of(column[:GUESSED_ROWS]).shown() == "number")
        or pa.types.is_boolean(column.type)
    ):
        return columns.numbers(column, name)
    return columns.moments(column, name, DateStyle(utc=True), origin)
