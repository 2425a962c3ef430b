"""What the readers of all formats have in common."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shrinkage.errors import FileError, SettingError
from shrinkage.files.numbers import Notation
from shrinkage.messages import (
    Argument,
    File,
    FileRow,
    Message,
)

BATCH_BYTES = 32_000_000
SPACES = "space"  # the separator of columns that are lined up with any number of spaces or tabs


@dataclass(frozen=True)
class Options:
    """What the user has said of the files. None leaves it to the reader."""

    sheet: str | int | None
    encoding: str | None
    separator: str | None
    decimal: str | None
    skip: int | None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise SettingError(Argument("decimal"), f" must be '.' or ',', not {self.decimal!r}.")
        if self.skip is not None and self.skip < 0:
            raise SettingError(Argument("skip"), f" must be 0 or more, not {self.skip}.")
        mark = " " if self.separator in (None, SPACES) else str(self.separator)
        if len(mark.encode()) != 1 or mark in '"\r\n\0':
            raise SettingError(
                Argument("separator"), f" must be 'tab', 'space' or a sign like ';', not {mark!r}."
            )
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise SettingError(
                f"There is no encoding {self.encoding!r}. Give ",
                Argument("encoding"),
                " one like utf-8, utf-16 or cp1252.",
            ) from None


@dataclass(frozen=True)
class Block:
    """Rows as the file has them, under the file's own names."""

    cells: pa.Table
    rows: NDArray[np.int64]  # the number of each row, as a spreadsheet shows it

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> "Block":
        return Block(self.cells[rows], self.rows[rows])

    def column(self, name: str) -> pa.Array:
        column = self.cells[name]
        return column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks)


@dataclass(frozen=True, kw_only=True)
class FileSource(ABC):
    """One file, or a run of its rows, with all that is needed to read it again elsewhere."""

    typed_by_people: ClassVar[bool] = True  # and so may hold empty rows, totals, and NA for a gap

    path: Path
    label: str  # what messages call the file
    positions: Mapping[str, int]
    notices: tuple[str, ...]
    notation: Notation
    first_row: int
    rough_rows: int
    row_bytes: int
    rows: int | None = None
    categorical: frozenset[str] = frozenset()  # the columns whose type says that they are levels
    orders: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # of those with an order
    zones: Mapping[str, str] = field(default_factory=dict)  # of the times whose type has one
    index: frozenset[str] = frozenset()  # the columns that label the rows
    constants: Mapping[str, str | None] = field(default_factory=dict)  # from its folders' names

    @property
    def names(self) -> list[str]:
        return [*self.positions, *self.constants]

    @abstractmethod
    def blocks(self, names: Collection[str], size: int) -> Iterator[Block]:
        """At least the named columns, in blocks that are best about `size` rows long."""

    def pieces(self) -> Sequence[Self]:
        return [self]


def at_row(label: str, row: int) -> Message:
    return Message(File(label), ", ", FileRow(int(row)))


def damaged(label: str, what: str, error: Exception) -> FileError:
    reason = str(error).strip().partition("\n")[0].rstrip(".")
    return FileError(
        File(label), f" is truncated, damaged or not {what} ({reason}). Save or copy it again."
    )
