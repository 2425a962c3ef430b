"""pandas, polars and Arrow tables, through narwhals."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from shrinkage.arrays import Array, Matrix
from shrinkage.errors import ColumnError, DataError, suggestion
from shrinkage.files.names import named_columns
from shrinkage.runtime.devices import to_host
from shrinkage.table.columns import Column, level_name
from shrinkage.table.schema import MISSING_LEVEL


def is_dask(table: object) -> bool:
    return hasattr(table, "__dask_graph__")


def is_frame(table: object) -> bool:
    return hasattr(type(table), "shape") and hasattr(table, "columns")


class Frame:
    """A table in memory, with its columns named by strings."""

    def __init__(self, native: Any) -> None:
        import narwhals as nw

        if isinstance(native, pa.RecordBatch):
            native = pa.Table.from_batches([native])
        try:
            self._frame = nw.from_native(native, eager_only=True)
        except nw.exceptions.DuplicateError:
            raise _repeated(getattr(native, "column_names", None) or native.columns) from None
        self._labels = self._frame.columns
        self.columns = tuple(map(str, self._labels))
        self._places = {name: place for place, name in enumerate(self.columns)}
        if len(self._places) < len(self.columns):
            raise _repeated(self.columns)

    def find(self, name: str) -> str:
        if name not in self._places:
            raise ColumnError(
                "There is no column ", named_columns([name]), f". {suggestion(name, self.columns)}"
            )
        return name

    def matrix(self, names: Sequence[str]) -> Matrix | None:
        """These columns as one array, with no copy if possible; None unless all are numbers."""
        chosen = self._frame
        if tuple(names) != self.columns:
            chosen = chosen[:, [self._places[self.find(name)] for name in names]]
        if not all(dtype.is_integer() or dtype.is_float() for dtype in chosen.schema.dtypes()):
            return None
        values: Matrix = chosen.to_numpy()
        return None if values.dtype == object else values

    def arrow(self, names: Sequence[str]) -> pa.Table:
        return pa.table({name: self._column(self.find(name)) for name in names})

    def _column(self, name: str) -> Column:
        series = self._frame.get_column(self._labels[self._places[name]])
        try:
            column = series.to_arrow()
        except (pa.ArrowException, TypeError, OverflowError):
            return column_of(plain_array(series.to_native()), name)
        categorical = pa.types.is_dictionary(column.type)
        cells = column.type.value_type if categorical else column.type
        if isinstance(cells, pa.BaseExtensionType):  # Arrow spells pandas' intervals as records
            return _spelled(series.to_list()).dictionary_encode()
        if pa.types.is_nested(cells):
            raise DataError(
                "Column ", named_columns([name]), " holds lists or records, not numbers or text."
            )
        return column


def _repeated(names: Sequence[object]) -> ColumnError:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    return ColumnError("More than one column is named ", named_columns(map(str, repeated)), ".")


def column_of(values: Array, name: str) -> Column:
    """A NumPy array as Arrow's. Numbers mixed with words become text."""
    if values.dtype.kind == "c":
        raise DataError(
            "Complex data not supported: column ", named_columns([name]), " must hold real numbers."
        )
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return _spelled(values.tolist())


def _spelled(cells: Sequence[object]) -> Column:
    levels = map(level_name, cells)
    return pa.array([None if level == MISSING_LEVEL else level for level in levels], pa.string())


def plain_array(values: Any) -> Array:
    """A series, a frame, a list or any library's array as a NumPy array."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        if pa.types.is_dictionary(values.type):
            return np.array(values.to_pylist())
        return np.asarray(values.to_numpy(zero_copy_only=False))
    return to_host(values)
