"""Sheets of workbooks, in which each cell has a type of its own."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shrinkage.errors import FileError, listing, suggestion
from shrinkage.files.arrays import blanked, strings
from shrinkage.files.cells import PADDING, spelled
from shrinkage.files.layout import HEAD_ROWS, find_layout
from shrinkage.files.names import folded
from shrinkage.files.numbers import AMBIGUOUS, Notation
from shrinkage.files.source import Block, FileSource, Options, damaged
from shrinkage.messages import (
    File,
    Message,
    ReadingOption,
)


@dataclass(frozen=True)
class _Column:
    """Each cell is in one of the two arrays at most."""

    numbers: pa.Array
    text: pa.Array

    def __getitem__(self, rows: slice) -> "_Column":
        return _Column(self.numbers[rows], self.text[rows])

    def cells(self, notation: Notation) -> pa.Array:
        """Numbers, if no cell is text. Otherwise text that reads back as the same numbers."""
        if self.text.null_count == len(self.text):
            return self.numbers
        digits = pc.replace_substring(spelled(self.numbers), ".", notation.mark)
        if notation.mark in notation.doubtful:
            digits = pc.replace_substring_regex(digits, f"^({AMBIGUOUS.pattern})$", r"\10")
        return pc.coalesce(digits, self.text)


@dataclass(frozen=True, kw_only=True)
class Sheet(FileSource):
    sheet: str

    def blocks(self, names: Collection[str], size: int) -> Iterator[Block]:
        columns = _columns(self.path, self.sheet, self.label)
        body = slice(self.first_row - 1, None)
        cells = [columns[at][body].cells(self.notation) for at in self.positions.values()]
        table = pa.Table.from_arrays(cells, list(self.positions))
        yield Block(table, np.arange(len(table)) + self.first_row)


def open_workbook(path: Path, label: str, options: Options) -> Sheet:
    with _reading(label):
        book = fastexcel.read_excel(path)
        sheet = _chosen(book, options.sheet, label)
    columns = _columns(path, sheet, label)
    head = [column[: (options.skip or 0) + HEAD_ROWS] for column in columns]
    cells = [[(cell or "").strip(PADDING) for cell in _listed(column)] for column in head]
    layout = find_layout(list(zip(*cells, strict=True)), options.skip, label)
    texts = (column.text[layout.header + 1 :].drop_null().to_pylist() for column in head)
    stripped = (cell.strip(PADDING) for text in texts for cell in text)
    notices = layout.notices
    if options.sheet is None and (others := [name for name in book.sheet_names if name != sheet]):
        chosen = f"Read the sheet {sheet!r} and ignored {listing(others)}. Choose with "
        notices = (Message(chosen, ReadingOption("sheet"), "."), *notices)
    return Sheet(
        path=path,
        label=label,
        positions=layout.positions,
        notices=notices,
        notation=Notation.of(stripped, options.decimal, usual=False),
        first_row=layout.header + 2,
        rough_rows=len(columns[0].text) - layout.header - 1,
        row_bytes=8 * layout.width,
        sheet=sheet,
    )


def _listed(column: _Column) -> list[str | None]:
    return list(spelled(column.cells(Notation())).to_pylist())


@contextmanager
def _reading(label: str) -> Iterator[None]:
    try:
        yield
    except (fastexcel.FastExcelError, OSError) as error:
        if unknown := re.search(r"cell error value '?(#[\w/]+[!?]?)", str(error)):
            raise FileError(
                File(label),
                f" has a cell that shows {unknown[1]}, which cannot be read. Mend or clear that "
                "formula, or save the sheet as CSV.",
            ) from None
        raise damaged(label, "a workbook", error) from None


def _chosen(book: fastexcel.ExcelReader, wanted: str | int | None, label: str) -> str:
    """The sheet of that name or number, or else the first that shows a table."""
    names = book.sheet_names
    if wanted is None:
        sheets = (book.load_sheet(name) for name in names if len(names) > 1)
        tables = (s.name for s in sheets if s.visible == "visible" and s.width > 1 and s.height)
        return next(tables, names[0])
    known: dict[str | int, str] = {}
    for number, name in enumerate(names, start=1):
        known |= {number: name, str(number): name}
    known |= {folded(name): name for name in names}
    if found := known.get(folded(wanted) if isinstance(wanted, str) else wanted):
        return found
    raise FileError(File(label), f" has no sheet {wanted!r}. {suggestion(str(wanted), names)}")


def _columns(path: Path, sheet: str, label: str) -> list[_Column]:
    with _reading(label):
        return _loaded(path, sheet, path.stat().st_mtime_ns)


@lru_cache(maxsize=1)  # a sheet can only be read whole, and opening, survey and fit each need it
def _loaded(path: Path, sheet: str, _modified: int) -> list[_Column]:
    """Read as text, 3e-12 is "0"; read as floats, "007" is 7. So the sheet is read both ways.

    Read as booleans, only text and dates are null, which tells the two kinds of cell apart.
    """
    book = fastexcel.read_excel(path)
    dtypes: tuple[fastexcel.DType, ...] = ("string", "float", "boolean")
    readings = [
        book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_arrow().columns
        for dtype in dtypes
    ]
    columns = []
    for text, numbers, truths in zip(*readings, strict=True):
        worded = pc.or_(truths.is_null(), pc.is_in(text, strings(["true", "false"])))
        text = pc.if_else(truths.is_valid(), spelled(truths), text)
        text = pc.replace_substring_regex(text, r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1")
        text = pc.replace_substring_regex(text, r"^1899-12-31 ", "")  # a time without a date
        columns.append(_Column(blanked(numbers, worded), blanked(text, pc.invert(worded))))
    return columns
