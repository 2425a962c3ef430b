"""What to tell the user about a cell that is not of its column's kind."""

import re
import unicodedata
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from shrinkage.errors import CellError
from shrinkage.files.cells import SPAN_REMEDY, Kind, is_span, trimmed
from shrinkage.files.dates import date_fault
from shrinkage.files.layout import SKIP_REMEDY
from shrinkage.files.numbers import AMBIGUOUS, NUMBER
from shrinkage.files.rows import TOTAL
from shrinkage.files.source import Block, FileSource
from shrinkage.messages import (
    Column,
    Either,
    File,
    FileRow,
    Message,
    ReadingOption,
)
from shrinkage.terms.calendar import DateStyle

_DECIMAL_REMEDY = Message("name the decimal mark with ", ReadingOption("decimal"), ".")
_KIND_REMEDY = Message(
    " If the column is not numeric, name it with ",
    Either(
        "--categorical or --drop (categorical= or drop= in Python).", "--categorical or --drop."
    ),
)


def first_stray(
    source: FileSource,
    block: Block,
    column: str,
    values: pa.Array,
    kind: Kind,
    inferred: bool = False,
    style: Callable[[], DateStyle] = DateStyle,
) -> CellError | None:
    """The error for the first cell that has no value and yet is not missing.

    The user can overrule a kind that was `inferred`, but not one that a model or a role demands.
    """
    cells = block.column(column)
    if values.null_count == cells.null_count:
        return None
    unread = pc.indices_nonzero(values.is_null())
    text = trimmed(cells.take(unread))
    if text.null_count == len(text):
        return None
    index = pc.indices_nonzero(text.is_valid())[0].as_py()
    row, cell = block.rows[unread[index].as_py()], text[index].as_py()
    if TOTAL.fullmatch(cell):
        problem = "marks a row of totals. Delete that row."
    elif is_span(cells.type):
        problem = f"is a span of time, which has no one unit. {SPAN_REMEDY}"
    elif kind == "date":
        problem = date_fault(cell, style(), in_file=True)
    elif kind == "number":
        below_header = source.typed_by_people and row == source.first_row
        problem = _not_a_number(cell, source.notation.mark, below_header, inferred)
    else:
        problem = "is in a column that was taken to be empty."
    place = Message(File(source.label), ", column ", Column(column), ", ", FileRow(int(row)))
    return CellError(place, f": {cell[:60]!r} ", problem)


def is_mark(cell: str) -> bool:
    """Whether it is all punctuation, as the usual codes for a gap are."""
    return not any(map(str.isalnum, cell))


def _not_a_number(cell: str, mark: str, below_header: bool, inferred: bool) -> str:
    if AMBIGUOUS.fullmatch(cell):
        return Message(
            "could have a thousands separator or a decimal mark. To say which, ", _DECIMAL_REMEDY
        )
    if re.fullmatch(r"(?i)[+-]?(inf|infinity|∞|[\d.]+e\+?\d{3,})", cell):
        return "is not a finite number. Correct it, or leave the cell empty."
    if any(sign.isdecimal() and not sign.isascii() for sign in cell):
        return (
            f"has full-width or other unusual digits. Type {unicodedata.normalize('NFKC', cell)!r}."
        )
    if NUMBER.fullmatch(cell):
        return Message(
            f"is not a number with {mark!r} as the decimal mark. Correct it, or ", _DECIMAL_REMEDY
        )
    gap_remedy = Message("If it marks a gap, name it with ", ReadingOption("na"), ".")
    units_remedy = Message("If the row holds units or more names, delete it, or ", SKIP_REMEDY, ".")
    if is_mark(cell):
        remedy = Message(gap_remedy, " ", units_remedy) if below_header else gap_remedy
        return Message("is not a number. ", remedy)
    if below_header and not any(map(str.isdecimal, cell[:1] + cell[-2:])):
        remedy = units_remedy
    else:
        remedy = Message(
            "Write the number alone, without a word, unit or sign, or leave the cell empty."
        )
    if inferred and not any(map(str.isdecimal, cell)):
        remedy = Message(remedy, " ", gap_remedy)
    return Message("is not a number. ", remedy, _KIND_REMEDY if inferred else "")
