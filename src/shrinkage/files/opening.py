"""Opening one or more files as a single table."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shrinkage.errors import FileError, SettingError, listing
from shrinkage.files import names
from shrinkage.files.cells import Kind
from shrinkage.files.delimited import open_delimited
from shrinkage.files.part import Part
from shrinkage.files.paths import Located, locate
from shrinkage.files.source import FileSource, Options
from shrinkage.files.survey import tallies
from shrinkage.messages import (
    Argument,
    File,
    Message,
    joined,
)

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

    def __repr__(self) -> str:
        return f"<Scan of {self.label}: {listing(self.columns)}>"

    def find(self, name: str) -> str:
        """The column of that name, ignoring case and spaces if no name is exactly that."""
        return names.find(name, self.columns, self.label)

    def find_all(self, wanted: Sequence[str]) -> list[str]:
        """As `find`, but the error names all that are lacking, and suggests only spare columns."""
        return names.find_all(wanted, self.columns, self.label)

    def guess(self, columns: Sequence[str]) -> dict[str, Kind]:
        """Each column's kind in the first batch, passing over stray cells."""
        return self._kinds(columns, whole=False)

    def survey(self, columns: Sequence[str]) -> dict[str, Kind]:
        """Each column's kind in all rows. A stray cell among numbers raises `CellError`."""
        return self._kinds(columns, whole=True)

    def _kinds(self, columns: Sequence[str], *, whole: bool) -> dict[str, Kind]:
        kinds: dict[str, Kind] = dict.fromkeys(columns, "text")
        unknown = [column for column in kinds if column not in self.categorical]
        for column, tally in tallies(self.parts, unknown, whole=whole).items():
            kinds[column] = tally.kind()
            if whole and kinds[column] == "number" and tally.stray:
                raise tally.stray
        return kinds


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
    batch_rows: int | None = None,
) -> Scan:
    """Open CSV, TSV, Parquet or Excel files as one table, to be read in batches.

    Args:
        source: A path, a pattern like `"data/*.parquet"`, several of those, or `"-"` for
            standard input.
        drop: Columns to leave out.
        categorical: Columns to read as text, whatever they hold.
        sheet: A sheet's name, or its number counting from 1. By default, the first with a table.
        encoding: Of text. Like the next two, it is needed only where the reader chooses wrongly.
        separator: The sign between fields.
        decimal: `"."` or `","`.
        skip: The number of rows above the header.
        batch_rows: The most rows in a batch. By default, about 32 MB of them.
    """
    if batch_rows is not None and batch_rows < 1:
        raise SettingError(Argument("batch_rows"), f" must be 1 or more, not {batch_rows}.")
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
    _refuse_other_columns(sources)
    label, header = sources[0].label, list(sources[0].positions)
    rows = sum(source.rough_rows for source in sources)
    if not rows or not header:
        raise FileError(
            File(label), " has no rows below its header." if header else " has no named columns."
        )
    dropped, claimed = (
        frozenset(names.find(name, header, label) for name in _listed(chosen))
        for chosen in (drop, categorical)
    )
    columns = tuple(name for name in header if name not in dropped)
    return Scan(
        label=label,
        paths=tuple(file.path for file in files if not file.copied),
        columns=columns,
        categorical=claimed - dropped,
        notices=tuple(dict.fromkeys(notice for source in sources for notice in source.notices)),
        nbytes=8 * rows * len(columns),
        batch_rows=batch_rows,
        parts=tuple(Part(piece, batch_rows) for source in sources for piece in source.pieces()),
    )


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


def _refuse_other_columns(sources: Sequence[FileSource]) -> None:
    headers = [frozenset(map(names.folded, source.positions)) for source in sources]
    usual = Counter(headers).most_common(1)[0][0]
    model = sources[headers.index(usual)]
    for source, header in zip(sources, headers, strict=True):
        if header != usual:
            lacks = [name for name in model.positions if names.folded(name) not in header]
            adds = [name for name in source.positions if names.folded(name) not in usual]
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
