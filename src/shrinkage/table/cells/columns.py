"""Arrow columns as the numbers or the levels that a regression needs."""

from functools import cache
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shrinkage import messages
from shrinkage.arrays import Array, Index, Vector
from shrinkage.errors import CellError
from shrinkage.files.arrays import simplified
from shrinkage.files.cells import HOLDS_SPANS, is_span, trimmed
from shrinkage.files.dates import date_fault, is_dated, narrowed, to_dates
from shrinkage.files.gap_codes import without_codes
from shrinkage.files.numbers import Notation, from_truths, to_numbers
from shrinkage.files.survey import Tally
from shrinkage.messages import Row
from shrinkage.table.cells.levels import level_names
from shrinkage.terms.calendar import DateStyle

Column: TypeAlias = Any  # an Arrow array, whole or in chunks


def kind_of(column: Column) -> Literal["number", "text", "date", "span"]:
    if is_span(column.type):
        return "span"
    if pa.types.is_temporal(column.type):
        return "date"
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_null)
    return "number" if any(test(column.type) for test in numeric) else "text"


def numbers(column: Column, name: str) -> Vector:
    """The column in float64, with NaN where it is missing."""
    column = _whole(column)
    if is_span(column.type):
        raise CellError("Column ", messages.Column(name), HOLDS_SPANS)
    if pa.types.is_temporal(column.type):
        raise CellError(
            "Column ", messages.Column(name), " holds dates or times, and it must hold numbers."
        )
    if not pa.types.is_float64(column.type):  # a cast to its own type is not free
        column = simplified(column)
        # Arrow's cast of a decimal may miss the nearest float, and its digits do not.
        cast = kind_of(column) == "number" and not pa.types.is_decimal(column.type)
        plain = cast or pa.types.is_boolean(column.type)
        column = column.cast(pa.float64(), safe=False) if plain else _parsed(column, name)
    return _from_buffers(column, np.float64, np.nan)


def moments(column: Column, name: str, style: DateStyle, origin: int = 0) -> Vector:
    """Dates, or text that holds them, as microseconds since 1970."""
    if is_dated(column.type):
        return _ticks(to_dates(column, style, lambda: style))
    codes, values = indexed(column)
    values = simplified(values)
    settled = cache(lambda: narrowed(style, [values]))
    found = np.append(_ticks(to_dates(values, style, settled)), np.nan)
    if np.isnan(found[:-1]).any():
        texts = [*trimmed(values).to_pylist(), None]
        strays = np.isnan(found) & np.array([text is not None for text in texts])
        for row in np.flatnonzero(strays[codes])[:1]:
            cell = texts[codes[row]]
            raise CellError(
                *("Column ", messages.Column(name), ", ", Row(origin + int(row))),
                *(f": {cell[:60]!r} ", date_fault(cell, settled(), in_file=False)),
            )
    each: Vector = found[codes]
    return each


def _ticks(stamps: Column) -> Vector:
    return numbers(stamps.cast(pa.int64()), "")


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


def level_order(column: Column) -> tuple[str, ...]:
    """The levels of an ordered categorical, in their order. None of any other column."""
    if not (pa.types.is_dictionary(column.type) and column.type.ordered):
        return ()
    return tuple(level_names(_whole(column).dictionary)[:-1])


def without_gap_codes(column: Column, codes: tuple[str, ...]) -> Column:
    return without_codes(_whole(column), codes, Notation())


def _parsed(column: Column, name: str) -> Column:
    """Text as a file's would be read."""
    text = simplified(column)
    values = to_numbers(from_truths(text), Notation())
    strays = pc.indices_nonzero(pc.and_(values.is_null(), trimmed(text).is_valid()))
    if len(strays):
        row = strays[0].as_py()
        raise CellError(
            "Column ",
            messages.Column(name),
            " should hold numbers, but ",
            Row(row),
            f" holds {text[row].as_py()!r}. Correct it and convert the column to numbers; "
            "an input whose values are labels needs a categorical type.",
        )
    return values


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


def tally_of(column: Column) -> Tally:
    codes, values = indexed(column)
    return Tally.of_distinct(simplified(values), np.bincount(codes).tolist())
