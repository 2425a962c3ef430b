"""A survival target: (time, event) or (start, stop, event), checked."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from shrinkage.arrays import Array, Index, Mask, Matrix
from shrinkage.errors import DataError, SettingError
from shrinkage.files.arrays import strings
from shrinkage.losses.base import Loss
from shrinkage.losses.spells import TIED, Spells
from shrinkage.messages import Argument, Either, Message, Row
from shrinkage.table.cells.frames import column_of
from shrinkage.table.cells.levels import level_places
from shrinkage.table.cells.matrices import not_finite, role_name
from shrinkage.table.cells.schema import in_order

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
    times = np.array(Y[:, :-1])
    times[live] = _tied(times[live])
    start, stop = times[:, 0] if Y.shape[1] == 3 else np.full(len(Y), -np.inf), times[:, -1]
    for row in np.flatnonzero((stop < 0) & live)[: Y.shape[1] == 2]:
        raise DataError(
            *("A time to an event cannot be negative, but ", Row(int(origin + row))),
            f" has {stop[row]:g}. Correct or drop such rows.",
        )
    for row in np.flatnonzero((stop <= start) & live)[:1]:
        raise DataError(
            *("Each row must stop after it starts, but ", Row(int(origin + row))),
            f" runs from {start[row]:g} to {stop[row]:g}. Correct or drop such rows.",
        )
    if strata is None:
        return Spells(start, stop, events == 1, np.zeros(len(Y), int))
    levels = [in_order(set(column.tolist())) for column in strata.T]
    cells, codes = np.unique(stratum_places(strata, levels), axis=0, return_inverse=True)
    labels = [tuple(own[at] for own, at in zip(levels, cell, strict=True)) for cell in cells]
    return Spells(start, stop, events == 1, codes, tuple(x if x[1:] else x[0] for x in labels))


def stratum_places(strata: Array, levels: Sequence[Sequence[str]]) -> Index:
    """(rows, columns): where each cell stands among its column's levels, or `UNSEEN`."""
    found = []
    for cells, own in zip(strata.T.tolist(), levels, strict=True):
        distinct = list(set(cells))
        places = dict(zip(distinct, level_places(strings(distinct), own), strict=False))
        found.append(np.fromiter(map(places.__getitem__, cells), int, len(cells)))
    return np.column_stack(found)


def _tied(times: Matrix) -> Matrix:
    """Those that differ only by rounding become the least of them."""
    if np.array_equal(times, np.floor(times)):
        return times
    values, places = np.unique(np.append(times, 0.0), return_inverse=True)
    # Beside the mean alone, as in R, a few very long times would tie all the short ones.
    usual = np.abs(values).mean()
    apart = np.append(True, np.diff(values) > TIED * np.abs(values[1:]).clip(usual / 1e5, usual))
    firsts = values[apart]
    firsts[apart.cumsum()[places[-1]] - 1] = 0  # so that rounding makes no time negative
    tied: Matrix = firsts[apart.cumsum()[places[:-1]] - 1].reshape(times.shape)
    return tied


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
    ordered = sorted(names, key=lambda name: y[name].dtype.kind in "bUO")
    return pa.table({name: column_of(y[name], name) for name in ordered})
