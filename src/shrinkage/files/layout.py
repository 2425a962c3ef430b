"""Where the table stands among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median_high

from shrinkage.errors import FileError, counted
from shrinkage.files.names import named_positions
from shrinkage.files.numbers import NUMBER
from shrinkage.messages import (
    Column,
    File,
    FileRow,
    Message,
    ReadingOption,
)

HEAD_ROWS = 1000
SKIP_REMEDY = Message("count the rows above the header with ", ReadingOption("skip"))

_FIGURE = re.compile(r"\W*\d")
_SERIAL_DAYS = range(36526, 49310)  # the years 2000 to 2034, as spreadsheets count days

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    header: int  # the number of rows above it
    width: int
    positions: dict[str, int]
    body: list[Row]  # the rows below it that are not empty
    notices: tuple[str, ...]


def find_layout(rows: Sequence[Row], skip: int | None, label: str) -> Layout:
    """The layout of rows whose cells are trimmed."""
    filled = {index: row for index, row in enumerate(rows) if index >= (skip or 0) and any(row)}
    if not filled:
        raise FileError(File(label), f" is empty{f' below row {skip}' if skip else ''}.")
    header = _header(dict(list(filled.items())[:60])) if skip is None else min(filled)
    body = [row for index, row in filled.items() if index > header]
    if skip is None and _is_data(rows[header], body):
        raise FileError(
            File(label),
            " has no header: ",
            FileRow(header + 1),
            " looks like data. Add a row of column names or, if these are the names, ",
            SKIP_REMEDY,
            ".",
        )
    names = _aligned(list(rows[header]), body)
    positions = named_positions(names, label)
    titles = [row for index, row in filled.items() if index < header]
    gaps = [index + 1 for index in range(header, max(filled)) if index not in filled]
    notices = (*_ignored(titles, len(names), positions, body), *_serial_dates(positions, body))
    if gaps and len(positions) > 1:  # predictions would no longer line up with the file's rows
        notices += (
            Message("Skipped empty rows within the table, such as ", FileRow(gaps[0]), "."),
        )
    return Layout(header, len(names), positions, body, notices)


def _header(rows: dict[int, Row]) -> int:
    """The row with the most different names, of those above the first full row of figures."""
    used = {index: [at for at, cell in enumerate(row) if cell] for index, row in rows.items()}
    count = median_high(map(len, used.values()))
    reach = median_high(places[-1] for places in used.values())
    wide = [index for index in rows if len(used[index]) >= min(count - 1, count // 2 + 1)]
    data = (i for i in wide if used[i][-1] >= reach and any(map(_FIGURE.match, rows[i])))
    start = next(data, wide[0])
    return max(
        (index for index in wide if index < start),
        key=lambda index: len(
            {cell for cell in rows[index] if cell and not NUMBER.fullmatch(cell)}
        ),
        default=start,
    )


def _is_data(row: Row, body: Sequence[Row]) -> bool:
    """Names may be numbers (years, wavelengths), but then some word stands nowhere else."""
    cells = [(at, cell) for at, cell in enumerate(row) if cell]
    words = [(at, cell) for at, cell in cells if not _FIGURE.match(cell)]
    if not words:  # pandas and spectrometers name columns by rising numbers
        numbers = [int(cell) for _, cell in cells if cell.isdecimal()]
        return bool(body) and (len(numbers) < len(cells) or numbers != sorted(set(numbers)))
    return len(words) < len(cells) and all(cell in _column(body, at) for at, cell in words)


def _column(body: Sequence[Row], position: int) -> Iterator[str]:
    return (row[position] for row in body if position < len(row) and row[position])


def _aligned(names: list[str], body: Sequence[Row]) -> list[str]:
    """A name for every field of a row, where it is plain which field has none."""
    if not body:
        return names
    width = Counter(map(len, body)).most_common(1)[0][0]
    if width <= len(names):
        return names if any(names[width:]) else names[:width]
    if any(len(row) == len(names) for row in body):
        return names
    if not any(any(row[len(names) :]) for row in body):
        return names + [""] * (width - len(names))
    labels = {row[0] for row in body if not re.fullmatch(r"-?\d*[.,]\d+", row[0])}
    from_r = width == len(names) + 1 > 2 and len(labels) == len(body)
    return ["", *names] if from_r else names


def _ignored(
    titles: Sequence[Row], width: int, positions: dict[str, int], body: Sequence[Row]
) -> Iterator[str]:
    if titles:
        opening = next(filter(None, titles[0]))[:40]
        yield f"Ignored {counted(len(titles), 'row')} above the header, starting {opening!r}."
    unnamed = set(range(width)) - set(positions.values())
    start = min(positions.values(), default=0)
    if index := {at for at in unnamed if at < start and any(_column(body, at))}:
        yield "Ignored the unnamed index column."
    if others := unnamed - index:
        yield f"Ignored {counted(len(others), 'column')} without a name."


def _serial_dates(positions: dict[str, int], body: Sequence[Row]) -> Iterator[str]:
    """Only the user can tell such dates from amounts, so they stay numbers."""
    for name, position in positions.items():
        if all(cell.isdecimal() and int(cell) in _SERIAL_DAYS for cell in _column(body, position)):
            days = set(_column(body, position))
            if len(days) >= 10:
                yield Message(
                    "Column ",
                    Column(name),
                    " may hold dates as a spreadsheet's serial numbers, such as "
                    f"{min(days)}. It is read as numbers.",
                )
