"""A survival target: (time, event) or (start, stop, event), checked."""

from typing import Any

import numpy as np

from shrinkage.arrays import Array, Mask, Matrix
from shrinkage.errors import DataError, SettingError
from shrinkage.losses.base import Loss
from shrinkage.losses.spells import Spells
from shrinkage.messages import Argument, Either, Message, Row
from shrinkage.table.matrices import not_finite, role_name
from shrinkage.table.schema import in_order

_COX = Argument("family", "cox")
_EXAMPLE = Either('y=["time", "event"]', "--target time,event")


def spells_of(Y: Matrix, strata: Array | None, live: Mask, origin: int = 0) -> Spells:
    """Only the `live` rows are checked."""
    events = events_of(Y)
    for row, column in np.argwhere(~np.isfinite(Y) & live[:, None])[:1]:
        remedy = Message(Argument("missing", "drop"), " drops such rows.")
        raise not_finite(Y[row, column], role_name("y"), origin + row, remedy)
    for row in np.flatnonzero((events != 0) & (events != 1) & live)[:1]:
        raise DataError(
            *(_COX, " needs the event last in ", role_name("y", False), ", as 1, or 0 for a "),
            *("censored row, but ", Row(int(origin + row)), f" has {events[row]:g}."),
        )
    start = Y[:, 0] if Y.shape[1] == 3 else np.full(len(Y), -np.inf)
    for row in np.flatnonzero((Y[:, -2] <= start) & live)[:1]:
        raise DataError(
            *("Each row must stop after it starts, but ", Row(int(origin + row))),
            f" runs from {start[row]:g} to {Y[row, -2]:g}. Correct or drop such rows.",
        )
    if strata is None:
        return Spells(start, Y[:, -2], events == 1, np.zeros(len(Y), int))
    labels = in_order(set(strata.tolist()))
    places = {label: place for place, label in enumerate(labels)}
    codes = np.array([places[label] for label in strata.tolist()], int)
    return Spells(start, Y[:, -2], events == 1, codes, labels)


def events_of(Y: Matrix) -> Array:
    if Y.shape[1] not in (2, 3):
        raise DataError(
            *(_COX, " needs the columns (time, event) or (start, stop, event), as in ", _EXAMPLE),
            *(", and ", role_name("y", False), f" has {Y.shape[1]:,}."),
        )
    return Y[:, -1]


def require_strata_suit(loss: Loss, strata: object) -> None:
    if strata is not None and loss.additive:
        raise SettingError(Argument("strata"), " is for ", _COX, ".")


def as_columns(y: Any) -> Any:
    """Records, as scikit-survival's, may hold the event first."""
    if not (names := getattr(getattr(y, "dtype", None), "names", None)):
        return y
    return np.column_stack(sorted((y[name] for name in names), key=lambda each: each.dtype == bool))
