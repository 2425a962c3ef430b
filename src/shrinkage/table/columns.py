"""Arrow columns as the numbers or the levels that a regression needs."""

import re
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shrinkage import messages
from shrinkage.arrays import Array, Index, Vector
from shrinkage.errors import CellError
from shrinkage.messages import Message, Row
from shrinkage.table.schema import MISSING_LEVEL

Column: TypeAlias = Any  # an Arrow array, whole or in chunks

NUMBER_PATTERN = r"^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$"


def kind_of(column: Column) -> Literal["number", "text", "date"]:
    if pa.types.is_temporal(column.type):
        return "date"
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_null)
    return "number" if any(test(column.type) for test in numeric) else "text"


def numbers(column: Column, name: str) -> Vector:
    """The column in float64, with NaN where it is missing."""
    try:
        column = _whole(column)
        if not pa.types.is_float64(column.type):  # a cast to its own type is not free
            column = column.cast(pa.float64(), safe=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise stray_cell(column, name) from None
    return _from_buffers(column, np.float64, np.nan)


def coded(column: Column) -> tuple[Index, list[str]]:
    """Each cell's place in a list of levels, and that list. It may hold spares and repeats."""
    codes, values = indexed(column)
    return codes, level_names(values)


def indexed(column: Column) -> tuple[Index, Column]:
    """Each cell's place among the column's values, and those. A missing cell's is one past them."""
    column = _whole(column)
    if pa.types.is_null(column.type):
        return np.zeros(len(column), np.int32), column[:0]
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    values = column.dictionary
    return _from_buffers(column.indices.cast(pa.int32()), np.int32, len(values)), values


def level_names(values: Column) -> list[str]:
    return [*map(level_name, values.to_pylist()), MISSING_LEVEL]


def level_name(value: object) -> str:
    """One spelling for a value however it is stored, so that 3 and 3.0 are one level."""
    if value is None or type(value).__name__ == "NAType" or value != value:
        return MISSING_LEVEL
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def stray_cell(column: Column, name: str) -> CellError:
    """The error for the first cell that is not a number."""
    if kind_of(column) == "date":
        return CellError(
            "Column ", messages.Column(name), " holds dates or times, and it must hold numbers."
        )
    row = max(pc.index(_look_numeric(column), False).as_py(), 0)
    return CellError(
        "Column ",
        messages.Column(name),
        " should hold numbers, but ",
        Row(row),
        " holds "
        f"{column[row].as_py()!r}. Correct it and convert the column to numbers; "
        "an input whose values are labels needs a categorical type.",
    )


def doubts(column: Column, name: str) -> tuple[str, ...]:
    """Text with many values is often a mistake. A categorical type says that it is meant."""
    if pa.types.is_dictionary(column.type):
        return ()
    head = column[:10_000]
    values = set(coded(head)[1]) - {MISSING_LEVEL}
    if len(values) < 20:
        return ()
    mostly_numbers = 2 * sum(bool(re.match(NUMBER_PATTERN, text)) for text in values) > len(values)
    if mostly_numbers and not pc.all(_look_numeric(column)).as_py():
        raise stray_cell(column, name)
    if len(values) < 0.9 * (len(head) - head.null_count):
        return ()
    return (
        Message(
            "Column ",
            messages.Column(name),
            " is text, and nearly every row has a level of its own. Drop it if it is "
            "an id, or convert it if it holds numbers.",
        ),
    )


def _look_numeric(column: Column) -> Column:
    return pc.match_substring_regex(column.cast(pa.large_string()), NUMBER_PATTERN)


def _whole(column: Column) -> Column:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _from_buffers(column: Column, dtype: type, missing: float) -> Array:
    """Arrow's own `to_numpy` imports pandas, which would double the time to predict."""
    if not len(column):
        return np.empty(0, dtype)
    present, data = column.buffers()
    cells = slice(column.offset, column.offset + len(column))
    values: Array = np.frombuffer(data, dtype, cells.stop)[cells]
    if not column.null_count:
        return values
    flags = np.unpackbits(np.frombuffer(present, np.uint8), bitorder="little")[cells]
    return np.where(flags, values, missing)
