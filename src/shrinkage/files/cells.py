"""What a cell says as text, spelled the same whatever the format of its file."""

import re
import unicodedata
from collections.abc import Collection
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from shrinkage.files.arrays import blanked, is_text, strings

# The first six are what a column may hold. The rest are ways to read one that has a role.
Kind = Literal["number", "text", "date", "span", "id", "empty", "raw", "instant", "label", "class"]

# White space, and what exports leave unseen beside it: NUL, DOS's end of file, a byte-order mark.
PADDING = " \t\r\n\v\f\0\x1a\xa0\u2009\u200b\u202f\u3000\ufeff"
MISSING = (
    *("", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NAN", "-nan", "NaT", "NULL", "null"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
)
SPAN_REMEDY = (
    "Divide by the unit that you mean, as in column / pandas.Timedelta(days=1), to get numbers."
)
HOLDS_SPANS = f" holds spans of time, which have no one unit. {SPAN_REMEDY}"
LONGEST_EXACT = 2**53  # past it, two whole numbers may be one float64

_MISSING = strings(MISSING)
_FRACTION = re.compile(r"(?P<whole>-?\d+)(?P<mark>[.,])(?P<fraction>\d+)")


def spelled(cells: pa.Array) -> pa.Array:
    """Text as it is, and typed cells as a CSV file would have them."""
    if is_text(cells):
        return cells
    if pa.types.is_floating(cells.type):
        return _spelled_floats(cells)
    if pa.types.is_boolean(cells.type):
        return pc.utf8_capitalize(cells.cast(pa.string()))
    if pa.types.is_timestamp(cells.type):
        text = cells.cast(pa.timestamp(cells.type.unit)).cast(pa.string())
        return pc.replace_substring_regex(text, r"( 00:00:00)?(\.0+)?$", "", max_replacements=1)
    if is_span(cells.type):  # Arrow would spell a count of ticks
        return _spelled_by_python(cells)
    try:
        return cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # lists, records and binary data
        return _spelled_by_python(cells)


def is_span(kind: pa.DataType) -> bool:
    return bool(pa.types.is_duration(kind) or pa.types.is_interval(kind))


def _spelled_by_python(cells: pa.Array) -> pa.Array:
    return blanked(strings(map(str, cells.to_pylist())), cells.is_null())


def _spelled_floats(cells: pa.Array) -> pa.Array:
    """Whole numbers go through integers, so that a long id gets no exponent."""
    values = cells.cast(pa.float64())
    whole = values.cast(pa.int64(), safe=False)
    exact = pc.equal(whole.cast(pa.float64(), safe=False), values)
    text = pc.if_else(exact, whole.cast(pa.string()), cells.cast(pa.string()))
    return blanked(text, pc.is_nan(values))


def trimmed(cells: pa.Array) -> pa.Array:
    """The cells' text without padding, and null where it stands for a missing value."""
    text = pc.utf8_trim(spelled(cells), PADDING)
    return blanked(text, pc.is_in(text, _MISSING))


def to_raw(cells: pa.Array) -> pa.Array:
    """The cells' text untouched, and null where there is none."""
    text = spelled(cells)
    return blanked(text, pc.invert(pc.binary_length(text).cast(pa.bool_())))


def to_text(
    cells: pa.Array, decimal: str, gap_words: Collection[str], known: Collection[str]
) -> pa.Array:
    """The cells as levels. One that is `known`, as a model's level, means that whatever it says."""

    def level(text: str) -> str:
        if text in known:
            return text
        tidy = tidied_level(text, decimal)
        return "" if tidy in gap_words and tidy not in known else tidy

    encoded = spelled(cells).dictionary_encode()
    return to_raw(strings(map(level, encoded.dictionary.to_pylist()))).take(encoded.indices)


def tidied_level(text: str, decimal: str = ".") -> str:
    """One spelling for the texts that a trip through a file or a spreadsheet would confuse."""
    text = text.strip(PADDING)
    if text.lower() in ("true", "false"):
        return text.capitalize()
    if (number := _FRACTION.fullmatch(text)) and number["mark"] in (".", decimal):
        whole, fraction = number["whole"], number["fraction"]
        return f"{whole}.{fraction}" if fraction.strip("0") else whole
    # Arrow can lose the LF of a CRLF at the edge of a block, so a CR alone is a line end too.
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n"))
