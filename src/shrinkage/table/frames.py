"""pandas, polars and Arrow tables, through narwhals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from shrinkage.arrays import Array, Matrix
from shrinkage.errors import ColumnError, DataError, listing, suggestion
from shrinkage.table.columns import Column, level_name


def is_dask(table: object) -> bool:
    return hasattr(table, "__dask_graph__")


def is_frame(table: object) -> bool:
    return hasattr(table, "columns") and hasattr(table, "shape")


class Frame:
    """A table in memory, with its columns named by strings."""

    def __init__(self, native: Any) -> None:
        import narwhals as nw

        if isinstance(native, pa.RecordBatch):
            native = pa.Table.from_batches([native])
        try:
            self._frame = nw.from_native(native, eager_only=True)
        except nw.exceptions.DuplicateError:
            names = list(getattr(native, "column_names", None) or native.columns)
            repeated = {name for name in names if names.count(name) > 1}
            raise ColumnError(f"More than one column is named {listing(repeated)}.") from None
        self._labels = {str(label): label for label in self._frame.columns}
        self.columns = tuple(self._labels)

    def find(self, name: str) -> str:
        if name not in self._labels:
            raise ColumnError(f"There is no column {name!r}. {suggestion(name, self.columns)}")
        return name

    def matrix(self, names: Sequence[str]) -> Matrix | None:
        """These columns as one array, with no copy if possible; None unless all are numbers."""
        chosen = self._frame
        if tuple(names) != self.columns:
            chosen = chosen[:, [self.columns.index(self.find(name)) for name in names]]
        if not all(dtype.is_numeric() for dtype in chosen.schema.dtypes()):
            return None
        values: Matrix = chosen.to_numpy()
        return None if values.dtype == object else values

    def arrow(self, names: Sequence[str]) -> pa.Table:
        return pa.table({name: self._column(self.find(name)) for name in names})

    def _column(self, name: str) -> Column:
        series = self._frame.get_column(self._labels[name])
        try:
            column = series.to_arrow()
        except (pa.ArrowInvalid, pa.ArrowTypeError):  # numbers and words in one column
            column = pa.array([level_name(cell) for cell in series.to_list()])
        except pa.ArrowNotImplementedError:
            raise DataError(f"Column {name!r} holds neither real numbers nor text.") from None
        if pa.types.is_nested(column.type):
            raise DataError(f"Column {name!r} holds lists or records, not numbers or text.")
        return column


def plain_array(values: Any) -> Array:
    """A series, a frame or a list as a NumPy array."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return np.asarray(values.to_numpy(zero_copy_only=False))
    return np.asarray(values)
