"""Opening one or more files as a single table."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from shrinkage.errors import FileError, SettingError, listing
from shrinkage.files import names
from shrinkage.files.cells import Kind
from shrinkage.files.delimited import open_delimited
from shrinkage.files.folders import folder_columns
from shrinkage.files.gap_codes import listed_codes
from shrinkage.files.part import Part
from shrinkage.files.paths import Located, locate
from shrinkage.files.source import FileSource, Options
from shrinkage.files.survey import settled, tallies
from shrinkage.messages import (
    Argument,
    File,
    Message,
    joined,
)
from shrinkage.runtime import memory
from shrinkage.terms.calendar import ORDERS, DateStyle

GUESSED_ROWS = 1000
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True, repr=False)
class Scan:
    """A table in files, of which only the headers have been read. `scan` makes one."""

    label: str
    paths: tuple[Path, ...]
    columns: tuple[str, ...]
    categorical: frozenset[str]
    notices: tuple[str, ...]
    nbytes: int
    batch_rows: int | None
    parts: tuple[Part, ...]
    na: tuple[str, ...] = ()
    index: tuple[str, ...] = ()  # further columns, which are read only when they are named

    def __repr__(self) -> str:
        return f"<Scan of {self.label}: {listing(self.columns)}>"

    def find(self, name: str) -> str:
        """The column of that name, ignoring case and spaces if no name is exactly that."""
        return names.find(name, self.columns + self.index, self.label)

    def find_all(self, wanted: Sequence[str]) -> list[str]:
        """As `find`, but the error names all that are lacking, and suggests only spare columns."""
        return names.find_all(wanted, self.columns + self.index, self.label)

    def opening(self) -> Self:
        """A guess is checked as the rows are read, so a few of them are enough to make it."""
        rows = min(self.batch_rows or GUESSED_ROWS, GUESSED_ROWS)
        return replace(self, parts=tuple(replace(part, batch_rows=rows) for part in self.parts))

    def guess(self, columns: Sequence[str]) -> dict[str, Kind]:
        """What each column's first batch shows, whatever its type, passing over stray cells."""
        return {name: x.shown() for name, x in tallies(self.parts, columns, whole=False).items()}

    def survey(self, columns: Sequence[str]) -> dict[str, Kind]:
        """Each column's kind in all rows. A stray cell among numbers raises `CellError`."""
        return settled(columns, tallies(self.parts, self.undeclared(columns), whole=True))

    def undeclared(self, columns: Sequence[str]) -> list[str]:
        return [name for name in columns if name not in self.categorical]

    def guided(
        self,
        levels: Mapping[str, Iterable[str]],
        na: tuple[str, ...],
        dates: Mapping[str, DateStyle] | None = None,
        spans_are_ticks: bool = False,
    ) -> Self:
        """As a model reads it, which has these levels and these codes for a missing cell."""
        known = {self.find(name): frozenset(own) for name, own in levels.items()}
        codes = listed_codes(self.na + na)
        parts = (
            replace(
                x,
                na=codes,
                levels=known,
                truths_are_numbers=True,
                spans_are_ticks=spans_are_ticks,
                styles=dates or {},
            )
            for x in self.parts
        )
        return replace(self, na=codes, parts=tuple(parts))


def scan(
    source: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    *,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    skip: int | None = None,
    na: str | float | Sequence[str | float] | None = None,
    date_order: str | None = None,
    first_year: int | None = None,
    batch_rows: int | None = None,
) -> Scan:
    """Open CSV, TSV, Parquet or Excel files as one table, to be read in batches.

    Args:
        source: A path, a pattern like `"data/*.csv"`, a folder of Parquet files, several of
            those, or `"-"` for standard input.
        drop: Columns to leave out.
        categorical: Columns to read as text, whatever they hold.
        sheet: A sheet's name, or its number counting from 1. By default, the first with a table.
        encoding: Of text. Like the next two, it is needed only where the reader chooses wrongly.
        separator: The sign between fields, `"tab"`, or `"space"` for lined-up columns.
        decimal: `"."` or `","`.
        skip: The number of rows above the header.
        na: Further codes for a missing cell, such as `["?", "-999"]`. A model remembers them.
        date_order: `"dmy"`, `"mdy"` or `"ymd"`, where dates like 01/02/03 do not show it.
        first_year: The earliest year that two digits may stand for: with 1930, 29 is 2029.
        batch_rows: The most rows in a batch. By default, about 32 MB of them.
    """
    if batch_rows is not None and batch_rows < 1:
        raise SettingError(Argument("batch_rows"), f" must be 1 or more, not {batch_rows}.")
    dates = _date_style(date_order, first_year)
    memory.require_room_to_read()
    separator = "\t" if separator in ("tab", r"\t") else separator
    options = Options(sheet, encoding, separator, decimal, skip)
    given = [source] if isinstance(source, str | os.PathLike) else source
    try:
        files = [file for name in given for file in locate(os.fspath(name))]
        sources = [_open(file, options) for file in files]
    except OSError as error:
        raise FileError(
            "Cannot read ", File(str(error.filename or source)), f": {error.strerror}."
        ) from None
    if not sources:
        raise FileError("No file was named.")
    sources = _with_folder_columns(sources)
    _refuse_other_columns(sources)
    first, codes = sources[0], listed_codes(na)
    label, header = first.label, first.names
    rows = sum(source.rough_rows for source in sources)
    if not rows or not header:
        raise FileError(
            File(label), " has no rows below its header." if header else " has no named columns."
        )
    dropped, claimed = (
        frozenset(names.find(name, header, label) for name in _listed(chosen))
        for chosen in (drop, categorical)
    )
    index = tuple(name for name in header if name in first.index - claimed - dropped)
    columns = tuple(name for name in header if name not in dropped and name not in index)
    notices = [notice for source in sources for notice in source.notices]
    if ignored := [name for name in index if name in first.positions]:
        notices.append(Message("Ignored the index ", names.named_columns(ignored), "."))
    return Scan(
        label=label,
        paths=tuple(file.path for file in files if not file.copied),
        columns=columns,
        categorical=(claimed | first.categorical) - dropped,
        notices=tuple(dict.fromkeys(notices)),
        nbytes=8 * rows * len(columns),
        batch_rows=batch_rows,
        parts=tuple(
            Part(piece, batch_rows, codes, dates=dates)
            for source in sources
            for piece in source.pieces()
        ),
        na=codes,
        index=index,
    )


def _date_style(order: str | None, first_year: int | None) -> DateStyle:
    if order not in (None, *ORDERS):
        raise SettingError(
            Argument("date_order"), f" must be one of {listing(ORDERS)}, not {order!r}."
        )
    if first_year is not None and first_year not in range(1000, 9901):
        raise SettingError(
            Argument("first_year"), f" must be a year like 1930, not {first_year!r}."
        )
    return DateStyle((order,) if order else ORDERS, first_year and int(first_year))


def _listed(chosen: Sequence[str]) -> Sequence[str]:
    return [chosen] if isinstance(chosen, str) else chosen


def _open(file: Located, options: Options) -> FileSource:
    """By the first bytes, since a pipe has no name; by the name too, in case they are damaged."""
    with file.path.open("rb") as stream:
        mark = stream.read(4)
    if not mark:
        raise FileError(File(file.label), " is empty.")
    suffix = file.path.suffix.lower()
    if mark == b"PAR1" or suffix == ".parquet":
        from shrinkage.files.parquet import open_parquet

        return open_parquet(file.path, file.label, options)
    if mark in _WORKBOOK_MARKS or suffix == ".xlsx":
        from shrinkage.files.workbook import open_workbook

        return open_workbook(file.path, file.label, options)
    return open_delimited(file.path, file.label, options, gzipped=mark.startswith(b"\x1f\x8b"))


def _with_folder_columns(sources: list[FileSource]) -> list[FileSource]:
    """A folder that all the files share says nothing of their rows, so it joins the index."""
    found = folder_columns([source.label for source in sources])
    shared = {name for name in found[0] if len({values[name] for values in found}) == 1}

    def extended(source: FileSource, values: dict[str, str | None]) -> FileSource:
        stored = set(map(names.folded, source.positions))
        constants = {key: value for key, value in values.items() if key.casefold() not in stored}
        categorical = source.categorical | set(constants)
        index = source.index | shared.intersection(constants)
        return replace(source, constants=constants, categorical=categorical, index=index)

    return list(map(extended, sources, found)) if found[0] else sources


def _refuse_other_columns(sources: Sequence[FileSource]) -> None:
    headers = [frozenset(map(names.folded, source.names)) for source in sources]
    usual = Counter(headers).most_common(1)[0][0]
    model = sources[headers.index(usual)]
    for source, header in zip(sources, headers, strict=True):
        if header != usual:
            lacks = [name for name in model.names if names.folded(name) not in header]
            adds = [name for name in source.names if names.folded(name) not in usual]
            changes = [
                Message(verb, names.named_columns(columns))
                for verb, columns in (("lacks ", lacks), ("adds ", adds))
                if columns
            ]
            raise FileError(
                File(source.label),
                f" has other columns than {model.label}: it ",
                joined(" and ", changes),
                ". Mend it, or leave it out.",
            )
