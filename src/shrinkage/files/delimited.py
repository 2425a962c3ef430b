"""CSV and TSV files. Every cell is read as text, so that no type rests on the first rows."""

import csv
import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from shrinkage.errors import FileError, counted
from shrinkage.files.cells import PADDING
from shrinkage.files.layout import HEAD_ROWS, SKIP_REMEDY, Layout, Row, find_layout
from shrinkage.files.numbers import Notation
from shrinkage.files.separators import (
    SEPARATORS,
    SingleSpaced,
    any_field_size,
    find_separator,
    looks_lined_up,
    single_spaced,
)
from shrinkage.files.source import SPACES, Block, FileSource, Options, at_row, damaged
from shrinkage.messages import (
    File,
    Message,
    ReadingOption,
)
from shrinkage.runtime import memory

_HEAD_BYTES = 1 << 20
_AHEAD_BYTES = 5e7  # that Arrow may read and parse before it is asked
# In order of preference. A table has too few words to tell other code pages apart.
_ENCODINGS = ["utf_16", "utf_8", "cp1252"]
_ENCODING_REMEDY = Message("name its encoding with ", ReadingOption("encoding"))
_SEPARATOR_REMEDY = Message("name the separator with ", ReadingOption("separator"))


@dataclass(frozen=True, kw_only=True)
class Delimited(FileSource):
    gzipped: bool
    encoding: str
    separator: str
    lined_up: bool
    block_bytes: int  # no row may be longer
    width: int
    lines_above: int  # more than the rows above the data, if a name has a line break in it

    def blocks(self, names: Collection[str], size: int) -> Iterator[Block]:
        if not self.rough_rows:
            return
        uneven: dict[int, pyarrow.csv.InvalidRow] = {}
        row, last = self.first_row, ""
        with _stream(self.path, self.gzipped, self.label) as stream:
            for batch in self._reader(stream, uneven):
                self._refuse_ragged(uneven)
                numbers = np.arange(row, row + len(batch) + len(uneven))
                rows = numbers[~np.isin(numbers, list(uneven))][: len(batch)]
                if len(batch):
                    row, last = rows[-1] + 1, batch.column(self.width - 1)[-1].as_py()
                    cells = pa.Table.from_batches([batch]).select(list(self.positions.values()))
                    yield Block(cells.rename_columns(list(self.positions)), rows)
                memory.require_room_to_read(_AHEAD_BYTES)
        self._refuse_ragged(uneven)
        # Arrow lets a quotation mark in the last column swallow the rest of the file.
        if (swallowed := last.splitlines()[1:]) and all(
            line.count(self.separator) == self.width - 1 for line in swallowed if line
        ):
            raise FileError(at_row(self.label, row - 1), ": a quotation mark is never closed.")

    def _reader(
        self, stream: pa.NativeFile, uneven: dict[int, pyarrow.csv.InvalidRow]
    ) -> pa.RecordBatchReader:
        def set_aside(line: pyarrow.csv.InvalidRow) -> str:
            uneven[line.number - self.lines_above + self.first_row - 1] = line
            return "skip"

        fields = [str(position) for position in range(self.width)]
        return pyarrow.csv.open_csv(
            SingleSpaced(stream, self.encoding) if self.lined_up else stream,
            pyarrow.csv.ReadOptions(
                column_names=fields,
                skip_rows=self.lines_above,
                encoding="utf8" if self.lined_up else self.encoding,
                block_size=self.block_bytes,
                use_threads=False,  # with threads, lines have no numbers
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(fields, pa.string())),
        )

    def _refuse_ragged(self, uneven: dict[int, pyarrow.csv.InvalidRow]) -> None:
        for row, line in uneven.items():
            if line.text.strip(PADDING + self.separator):
                raise FileError(
                    at_row(self.label, row),
                    f" has {counted(line.actual_columns, 'field')} where "
                    f"the header has {self.width}: {line.text[:60]!r}. Unless the file is "
                    "truncated, mend or delete that row. If the whole table is misread, ",
                    _SEPARATOR_REMEDY,
                    " or ",
                    SKIP_REMEDY,
                    ".",
                )


def open_delimited(path: Path, label: str, options: Options, *, gzipped: bool) -> Delimited:
    head, size = _head(path, gzipped, label)
    encoding = options.encoding or _encoding(head, label)
    with _decoding(label):
        text = head.decode(encoding).removeprefix("\ufeff")
    lined_up, skip = options.separator == SPACES, options.skip or 0
    if lined_up:
        text = single_spaced(io.StringIO(text, newline=None).read())
    lines = io.StringIO(text, newline="").readlines()
    separator = " " if lined_up else options.separator or find_separator(lines[skip:])
    if not options.separator and looks_lined_up(lines[skip:], separator):
        raise FileError(
            File(label),
            " seems to have its columns lined up with spaces. If so, read it with ",
            ReadingOption("separator", SPACES),
            "; if not, ",
            _SEPARATOR_REMEDY,
            ".",
        )
    rows, ends = _rows(lines, separator, skip + HEAD_ROWS)
    layout = find_layout(rows, options.skip, label)
    if not options.separator:
        _refuse_unsplit(rows, layout, label)
    notation = Notation.of(
        chain.from_iterable(layout.body), options.decimal, usual=separator == "," or lined_up
    )
    notices = layout.notices
    if encoding == "cp1252" and not options.encoding:
        notices += (
            Message("Read as Windows-1252. If letters look wrong, ", _ENCODING_REMEDY, "."),
        )
    if notation.mark == separator and not options.decimal:
        notices += ("Read the commas in quoted numbers as decimal marks.",)
    unseen = size > len(head) or len(lines) > ends[-1]
    row_bytes = max(8 * layout.width, len(head) // len(lines))
    return Delimited(
        path=path,
        label=label,
        positions=layout.positions,
        notices=notices,
        notation=notation,
        first_row=layout.header + 2,
        rough_rows=len(lines) * size // len(head) if unseen else len(layout.body),
        row_bytes=row_bytes,
        gzipped=gzipped,
        encoding=encoding,
        separator=separator,
        lined_up=lined_up,
        # Arrow reads 32 blocks ahead.
        block_bytes=max(_HEAD_BYTES, 100 * row_bytes, 4 * max(map(len, lines))),
        width=layout.width,
        lines_above=ends[layout.header],
    )


@contextmanager
def _decoding(label: str) -> Iterator[None]:
    try:
        yield
    except (UnicodeError, pa.ArrowInvalid) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise FileError(
                File(label),
                " has bytes that are not text in the encoding tried. Save it as UTF-8, or ",
                _ENCODING_REMEDY,
                ".",
            ) from None
        if "straddl" in str(error):
            raise FileError(
                File(label),
                " has a row of over a megabyte, far longer than its first rows, or a quotation "
                "mark that is never closed. Mend it, or save the table as Parquet.",
            ) from None
        raise damaged(label, "a table with every quotation mark closed", error) from None


@contextmanager
def _stream(path: Path, gzipped: bool, label: str) -> Iterator[pa.NativeFile]:
    try:
        with _decoding(label):
            yield pa.input_stream(path, compression="gzip" if gzipped else None)
    except OSError as error:
        raise damaged(label, "readable", error) from None


def _head(path: Path, gzipped: bool, label: str) -> tuple[bytes, int]:
    """The file's first whole lines, and roughly the size of all its text."""
    head = b""
    with _stream(path, gzipped, label) as stream:
        while max(head.count(b"\n"), head.count(b"\r")) < 10:
            head += (more := stream.read(_HEAD_BYTES))
            if len(more) < _HEAD_BYTES:
                return head, len(head)
    end = max(head.rfind(b"\n"), head.rfind(b"\r")) + 1
    size = path.stat().st_size * (4 if gzipped else 1)
    return head[: end - end % 2], max(size, len(head) + 1)  # even, not to split UTF-16


def _encoding(head: bytes, label: str) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(head, cp_isolation=_ENCODINGS, threshold=10)
    fitting = [name for match in matches for name in match.could_be_from_charset]
    if not fitting or (head.count(0) > len(head) / 4 and "utf_16" not in fitting):
        raise FileError(
            File(label),
            " is not text, Parquet or a workbook. If it is text, ",
            _ENCODING_REMEDY,
            ".",
        )
    return min(fitting, key=_ENCODINGS.index)


def _rows(lines: list[str], separator: str, most: int) -> tuple[list[Row], list[int]]:
    """The first rows, trimmed, and the line on which each ends."""
    rows: list[Row] = []
    ends: list[int] = []
    reader = csv.reader(lines, delimiter=separator)
    with any_field_size():
        for row in islice(reader, most):
            rows.append([cell.strip(PADDING) for cell in row])
            ends.append(reader.line_num)
    return rows, ends


def _refuse_unsplit(rows: list[Row], layout: Layout, label: str) -> None:
    """With the wrong separator, the header is one long name, or is taken for a title."""
    whole = "".join(row[0] for row in rows[: layout.header + 1] if len(row) == 1)
    for sign in SEPARATORS:
        if sign in whole and any(sign in name for name in layout.positions):
            raise FileError(
                f"It is not clear whether {sign!r} separates the columns of ",
                File(label),
                ". Give every row the same number of fields, or ",
                _SEPARATOR_REMEDY,
                ".",
            )
