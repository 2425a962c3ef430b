"""pandas, polars and Arrow tables, through narwhals."""

from collections import Counter
from collections.abc import Collection, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shrinkage.arrays import Array, Mask, Matrix
from shrinkage.errors import ColumnError, DataError, suggestion
from shrinkage.files.dates import zone_of
from shrinkage.files.names import named_columns, tidied
from shrinkage.losses.base import Loss
from shrinkage.runtime.devices import to_host
from shrinkage.table.cells.columns import Column, indexed

_DOUBLE = np.dtype(np.float64)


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
        """The column of that name, or the only one that a file's header would give that name."""
        if name in self._places:
            return name
        if len(alike := [own for own in self.columns if tidied(own) == tidied(name)]) == 1:
            return alike[0]
        advice = suggestion(name, self.columns)
        raise ColumnError("There is no column ", named_columns([name]), f". {advice}")

    def matrix(self, names: Sequence[str]) -> Matrix | None:
        """These columns as one array, with no copy if possible; None unless all are numbers."""
        places, plain = [self._places[self.find(name)] for name in names], self._plain_numbers()
        if not plain[places].all():
            return None
        if tuple(names) == self.columns:
            values: Matrix = self._frame.to_numpy()
        elif plain.all() and len(self._frame) < len(places):  # choosing columns would cost more
            values = self._frame.to_numpy()[:, places]
        else:
            values = self._frame[:, places].to_numpy()
        return None if values.dtype == object else values

    def _plain_numbers(self) -> Mask:
        """Each type is judged once, since a wide frame has thousands of columns and few types."""
        native = self._frame.to_native()
        types = native.schema.types if isinstance(native, pa.Table) else list(native.dtypes)
        examples = dict(zip(types, self._labels, strict=True))
        plain = {
            own: _is_plain_number(self._frame.get_column(label).dtype)
            for own, label in examples.items()
        }
        return np.array([plain[own] for own in types], bool)

    def arrow(self, names: Sequence[str], dates: Collection[str] = ()) -> pa.Table:
        """Of `dates`, each cell keeps its own clock."""
        return pa.table(
            {x: self._clocks(x) if x in dates else self._column(self.find(x)) for x in names}
        )

    def _clocks(self, name: str) -> Column:
        """Arrow gives one zone to a column of objects that may have several. Text keeps each."""
        column, native = self._column(own := self.find(name)), self._native(own)
        mixed = zone_of(column.type) and str(getattr(native, "dtype", "")).lower() == "object"
        return _spelled(list(native)) if mixed else column

    def _native(self, name: str) -> Any:
        return self._frame.get_column(self._labels[self._places[name]]).to_native()

    def own_labels(self, named: dict[str, tuple[str, ...]], loss: Loss) -> dict[str, Any]:
        """A named target as pandas has it, since Arrow has no type for labels like intervals."""
        if not loss.classes or len(named.get("y", ())) != 1:
            return {}
        native = self._native(named["y"][0])
        return {"y": native} if hasattr(native, "iloc") else {}

    def _column(self, name: str) -> Column:
        series = self._frame.get_column(self._labels[self._places[name]])
        native = series.to_native()
        if getattr(native, "dtype", None) is _DOUBLE:  # NaN may stay NaN, which saves a search
            return pa.array(native.to_numpy(), from_pandas=False)
        if (whole := _without_gaps(native)) is not None:
            return whole
        try:
            column = (
                column_of(plain_array(native), name)
                if _is_beyond_arrow(series.dtype)
                else series.to_arrow()
            )
        except (pa.ArrowException, TypeError, OverflowError):
            column = column_of(plain_array(native), name)
        categorical = pa.types.is_dictionary(column.type)
        cells = column.type.value_type if categorical else column.type
        if isinstance(cells, pa.BaseExtensionType):  # Arrow spells pandas' intervals as records
            return _spelled_categories(column, series.to_list())
        if pa.types.is_nested(cells):
            raise DataError(
                "Column ", named_columns([name]), " holds lists or records, not numbers or text."
            )
        return column


def _without_gaps(native: Any) -> Column | None:
    """pandas' dates and categories of text, where Arrow need not search each cell for a gap."""
    kind = getattr(native, "dtype", None)
    if isinstance(kind, np.dtype) and kind.kind == "M" and len(native):
        stamps = native.to_numpy()
        if stamps.view(np.int64).min() > np.iinfo(np.int64).min:  # which is NaT
            return pa.array(stamps.view(np.int64)).view(pa.from_numpy_dtype(kind))
    elif getattr(getattr(kind, "categories", None), "inferred_type", None) == "string":
        codes = native.array.codes
        if codes.min(initial=0) >= 0:
            levels = pa.array(native.array.categories.tolist(), pa.string())
            return pa.DictionaryArray.from_arrays(
                codes, levels, ordered=native.array.ordered, safe=False
            )
    return None


def _spelled_categories(column: Column, cells: list[object]) -> Column:
    """Such as the intervals of `pd.cut`, in their own order."""
    text = _spelled(cells)
    if not pa.types.is_dictionary(column.type):
        return text.dictionary_encode()
    levels = text.take(pc.sort_indices(indexed(column)[0])).drop_null().unique()
    return pa.DictionaryArray.from_arrays(
        pc.index_in(text, levels), levels, ordered=column.type.ordered
    )


def _repeated(names: Sequence[object]) -> ColumnError:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    return ColumnError("More than one column is named ", named_columns(map(str, repeated)), ".")


def _is_plain_number(dtype: Any) -> bool:
    return bool(dtype.is_integer() or dtype.is_float()) and not _is_beyond_arrow(dtype)


def _is_beyond_arrow(dtype: Any) -> bool:
    """Types of polars that neither Arrow nor NumPy can take."""
    return str(dtype) in ("Int128", "UInt128", "Object")


def column_of(values: Array, name: str) -> Column:
    """A NumPy array as Arrow's. Numbers mixed with words become text."""
    if values.dtype.kind == "c":
        raise DataError(
            "Complex data not supported: column ", named_columns([name]), " must hold real numbers."
        )
    try:
        return pa.array(native_order(values), from_pandas=True)
    except (pa.ArrowException, OverflowError):
        cells = [None if _is_gap(cell) else cell for cell in values.tolist()]
    if all(cell is None or (type(cell) is int and abs(cell) < 10**38) for cell in cells):
        return pa.array([cell and Decimal(cell) for cell in cells], pa.decimal128(38))
    if all(cell is None or isinstance(cell, Real | Decimal) for cell in cells):
        return pa.array(np.array(cells, np.float64), from_pandas=True)
    return _spelled(cells)


def native_order(values: Array) -> Array:
    """FITS and netCDF files give big-endian numbers, which Arrow and compiled loops refuse."""
    return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))


def _is_gap(cell: object) -> bool:
    return cell is None or type(cell).__name__ == "NAType" or bool(np.any(cell != cell))


def _spelled(cells: Sequence[object]) -> Column:
    """So that 3 and 3.0 are one level."""
    whole = (int(x) if isinstance(x, float) and x.is_integer() else x for x in cells)
    return pa.array([None if _is_gap(cell) else str(cell) for cell in whole], pa.string())


def plain_array(values: Any) -> Array:
    """A series, a frame, a list or any library's array as a NumPy array."""
    if type(values) is np.ndarray:
        return values
    if isinstance(values, pa.Array | pa.ChunkedArray):
        if pa.types.is_dictionary(values.type):
            return np.array(values.to_pylist())
        return np.asarray(values.to_numpy(zero_copy_only=False))
    if _is_beyond_arrow(getattr(values, "dtype", None)):
        return np.fromiter(values.to_list(), object)
    return to_host(values)
