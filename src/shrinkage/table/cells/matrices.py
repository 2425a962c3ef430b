"""Checking that what was passed as an array is one, and holds real numbers."""

from datetime import timedelta
from typing import Any

import numpy as np

from shrinkage.arrays import AnyMatrix, Array, Matrix, is_sparse
from shrinkage.errors import DataError
from shrinkage.files.cells import HOLDS_SPANS
from shrinkage.messages import (
    Argument,
    Either,
    Message,
    Row,
)
from shrinkage.runtime.devices import is_on_device, placed
from shrinkage.table.cells.frames import native_order, plain_array

_TIMES: dict[type, str] = {np.timedelta64: "m8[s]", timedelta: "m8[s]", np.datetime64: "M8[s]"}


class _NotNumbersError(DataError, TypeError):
    """scikit-learn's contract asks for a TypeError here."""


def as_matrix(X: Any) -> AnyMatrix:
    """X in two dimensions. Its layout and number type stay, so that nothing large is copied."""
    if is_sparse(X):
        _refuse_complex(X, "X")
    elif is_on_device(X):
        _refuse_complex(X := placed(X), "X")
    elif hasattr(X, "collect"):
        raise DataError("X is a lazy frame. Pass X.collect(), or shrinkage.scan of its files.")
    else:
        X = real_array(X, "X")
    if X.ndim != 2:
        raise DataError(
            f"X must have rows and columns, but its shape is {tuple(X.shape)}. Reshape your data: "
            "X.reshape(-1, 1) is one column, and X.reshape(1, -1) is one row."
        )
    return _canonical(X) if is_sparse(X) else X


def real_array(values: Any, name: str) -> Array:
    """A NumPy array of any real type. None and masked entries become NaN."""
    try:
        masked = isinstance(values, np.ma.MaskedArray)
        array = values.astype(np.float64).filled(np.nan) if masked else plain_array(values)
        if array.dtype.kind == "O" and hasattr(values, "isna"):  # pandas' NA is no float
            array = np.where(values.isna(), np.nan, array)
        if array.dtype.kind == "O":  # NumPy would cast times among the objects to ticks
            times = _TIMES.keys() & map(type, array.flat)
            array = np.empty(0, _TIMES[times.pop()]) if times else array
        if array.dtype.kind in "OUST":
            array = array.astype(np.float64)
    except (TypeError, ValueError) as cause:
        raise _NotNumbersError(
            f"{name} must hold only numbers ({cause}). Text inputs belong in a data frame."
        ) from None
    _refuse_complex(array, name)
    if array.dtype.kind == "m":
        raise DataError(f"{name}{HOLDS_SPANS}")
    if array.dtype.kind not in "biuf":
        raise DataError(f"{name} must hold numbers, not values of type {array.dtype}.")
    return native_order(np.asarray(array))


def dense_rows(X: AnyMatrix, rows: Array | slice) -> Matrix:
    """Some rows of any kind of matrix, in float64 on the host."""
    if isinstance(X, np.ndarray) and X.flags.forc and not isinstance(rows, slice):
        # Several times as quick as indexing, and without the GIL.
        block = X.take(rows, axis=0) if X.flags.c_contiguous else X.T.take(rows, axis=1).T
    else:
        block = X[rows]
    return np.asarray(block.toarray() if hasattr(block, "toarray") else block, np.float64)


def role_name(role: str, opening: bool = True) -> Message:
    target = Either("y", "The target" if opening else "the target")
    return Message(target if role == "y" else Argument(role))


def lengths_differ(rows: int, role: str, own: int) -> DataError:
    return DataError(
        f"The lengths differ: X has {rows:,} rows, and ", role_name(role), f" has {own:,}."
    )


def not_finite(value: float, where: str, row: int, remedy: str) -> DataError:
    if np.isnan(value):
        return DataError(where, " is missing (NaN) in ", Row(int(row)), ". ", remedy)
    return DataError(where, " is infinity in ", Row(int(row)), ". Correct or drop the row.")


def _refuse_complex(array: Any, name: str) -> None:
    if array.dtype.kind == "c":
        raise DataError(f"Complex data not supported: {name} must hold real numbers.")


def _canonical(X: Any) -> Any:
    """CSR or CSC in float64, with each entry stored once; never the user's own object."""
    from scipy.sparse import csc_array, csr_array

    X = (csc_array if X.format == "csc" else csr_array)(X.astype(np.float64, copy=False))
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X
