"""Numbers from cells, with either decimal mark."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shrinkage.files.arrays import blanked, is_text, strings
from shrinkage.files.cells import spelled, trimmed

_SPACERS = " '’\xa0\u2009\u202f"
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_TRUTHS = strings(["true", "false"])
_OTHER = {".": ",", ",": "."}


def _number(mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{_OTHER[mark]}{_SPACERS}]\d{{3}})+"
    return rf"[+−-]?(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"


def _either_way(marks: str) -> str:
    """1,234 or 1.234: a little over one, or over a thousand."""
    return rf"[+−-]?[1-9]\d{{0,2}}[{marks}]\d{{3}}"


NUMBER = re.compile(f"{_number('.')}|{_number(',')}")
AMBIGUOUS = re.compile(_either_way(".,"))


@dataclass(frozen=True)
class Notation:
    """How one file writes its numbers."""

    mark: str = "."
    doubtful: str = ","  # the marks with which a number like 1,234 is refused

    @classmethod
    def of(cls, cells: Iterable[str], given: str | None, *, usual: bool) -> Self:
        """The mark that most cells prove. Failing any, a point, trusted only where `usual`."""
        if given:
            return cls(given, doubtful="")
        lines = "\n".join(cells)
        if usual and "," not in lines:
            return cls()
        points, commas = (
            len(
                re.findall(rf"(?m)^(?=.*[{mark}]\d)(?!{AMBIGUOUS.pattern}$){_number(mark)}$", lines)
            )
            for mark in ".,"
        )
        if commas > points:
            return cls(",", doubtful=".")
        return cls(".", doubtful="," if points or usual else ".,")


def is_numeric(cells: pa.Array) -> bool:
    return bool(pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type))


def to_numbers(cells: pa.Array, notation: Notation) -> pa.Array:
    """Float64, correctly rounded. Null for any cell that is not a finite number, but for NaN."""
    if is_numeric(cells):
        values = cells if cells.type == pa.float64() else cells.cast(pa.float64(), safe=False)
    elif not is_text(cells):  # decimals round correctly only by way of their digits
        values = _parsed(spelled(cells), Notation())
    elif (values := _plain(cells, notation)) is None:
        values = _parsed(cells, notation)
    # NumPy looks faster than Arrow. What it finds under a null only costs the second look.
    stored = np.frombuffer(values.buffers()[1] or b"", np.float64, len(values), 8 * values.offset)
    return blanked(values, pc.is_inf(values)) if np.isinf(stored).any() else values


def from_truths(cells: pa.Array) -> pa.Array:
    """Ones and zeros if the cells are all true or false, and otherwise the cells."""
    if is_numeric(cells) or not _only_truths(cells[:16]) or not _only_truths(cells):
        return cells
    return trimmed(cells).cast(pa.bool_()).cast(pa.float64())


def _only_truths(cells: pa.Array) -> bool:
    return not pc.is_in(pc.utf8_lower(trimmed(cells).drop_null()), _TRUTHS).false_count


def _plain(text: pa.Array, notation: Notation) -> pa.Array | None:
    """The quick way, if every cell is a bare number."""
    if notation.mark == "," or "." in notation.doubtful:
        if pc.match_substring(text, ".").true_count:
            return None
        text = pc.replace_substring(text, notation.mark, ".")
    try:
        text[:16].cast(pa.float64())  # a cast that fails is slow, so find out early
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _parsed(cells: pa.Array, notation: Notation) -> pa.Array:
    text = trimmed(cells)
    if (values := _plain(text, notation)) is not None:
        return values
    text = blanked(text, pc.invert(pc.match_substring_regex(text, f"^{_number(notation.mark)}$")))
    if text.null_count == len(text):  # each further pattern would only be compiled
        return text.cast(pa.float64())
    if notation.doubtful:
        text = blanked(text, pc.match_substring_regex(text, f"^{_either_way(notation.doubtful)}$"))
    text = pc.replace_substring_regex(text, f"[{_OTHER[notation.mark]}{_SPACERS}]", "")
    return pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-").cast(pa.float64())
