"""The user's own codes for a missing cell, such as ? and -999."""

from collections.abc import Iterable
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from shrinkage.files.arrays import blanked, simplified, strings
from shrinkage.files.cells import PADDING, spelled
from shrinkage.files.numbers import Notation, is_numeric, to_numbers


def without_codes(cells: pa.Array, codes: tuple[str, ...], notation: Notation) -> pa.Array:
    """Null where a cell is one of the codes or has its value, as -999.0 has that of -999."""
    if not codes or pa.types.is_null(cells.type):
        return cells
    cells, numbers = simplified(cells), numeric_codes(codes)
    if pa.types.is_float32(cells.type):  # it holds the code rounded
        return blanked(cells, pc.is_in(cells, numbers.cast(cells.type)))
    if is_numeric(cells):
        return blanked(cells, pc.is_in(to_numbers(cells, notation), numbers))
    text = spelled(cells)
    coded = pc.is_in(pc.utf8_trim(text, PADDING), strings(codes))
    if len(numbers):
        coded = pc.or_(coded, pc.is_in(to_numbers(text, notation), numbers))
    return blanked(cells, coded)


@cache
def numeric_codes(codes: tuple[str, ...]) -> pa.Array:
    """The values of those that are numbers, with either decimal mark."""
    readings = (to_numbers(strings(codes), Notation(mark, doubtful="")) for mark in ".,")
    return pc.coalesce(*readings).drop_null()


def listed_codes(na: str | float | Iterable[str | float] | None) -> tuple[str, ...]:
    if na is None:
        return ()
    codes = na if isinstance(na, Iterable) and not isinstance(na, str) else [na]
    return tuple(dict.fromkeys(str(code).strip(PADDING) for code in codes))
