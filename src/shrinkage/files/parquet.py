"""Parquet files, in runs of row groups."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from shrinkage.errors import FileError
from shrinkage.files.arrays import simplified
from shrinkage.files.cells import spelled
from shrinkage.files.dates import zone_of
from shrinkage.files.names import named_positions, tidied
from shrinkage.files.numbers import Notation
from shrinkage.files.source import Block, FileSource, Options, damaged
from shrinkage.messages import (
    File,
)

PIECE_BYTES = 128_000_000  # enough work for one task of a cluster


@dataclass(frozen=True, kw_only=True)
class Parquet(FileSource):
    typed_by_people: ClassVar[bool] = False

    groups: dict[int, int]  # the rows in each row group

    def blocks(self, names: Collection[str], size: int) -> Iterator[Block]:
        row = self.first_row
        with _opened(self.path, self.label) as file:
            stored = file.schema_arrow.names
            fields = [stored[self.positions[name]] for name in names]
            for batch in file.iter_batches(size, list(self.groups), fields) if self.groups else ():
                columns = [simplified(batch.column(field)) for field in fields]
                cells = pa.Table.from_arrays(columns, list(names))
                yield Block(cells, np.arange(row, row + len(batch)))
                row += len(batch)
        if row - self.first_row != self.rows:
            raise FileError(File(self.label), " is damaged, or changed while it was read.")

    def pieces(self) -> Sequence[Self]:
        pieces, run, start, rows = [], {}, self.first_row, 0
        for group, count in self.groups.items():
            run[group] = count
            rows += count
            if rows * self.row_bytes >= PIECE_BYTES or group == len(self.groups) - 1:
                pieces.append(replace(self, groups=run, first_row=start, rows=rows))
                run, start, rows = {}, start + rows, 0
        return pieces


def open_parquet(path: Path, label: str, options: Options) -> Parquet:
    with _opened(path, label) as file:
        schema, footer = file.schema_arrow, file.metadata
        categorical = [field for field in schema if pa.types.is_dictionary(field.type)]
        orders = {
            field.name: _order(file, field.name) for field in categorical if field.type.ordered
        }
    names, index = schema.names, (schema.pandas_metadata or {}).get("index_columns", [])
    positions = named_positions(names, label)
    return Parquet(
        path=path,
        label=label,
        positions=positions,
        notices=("Ignored the unnamed index column.",) if len(positions) < len(names) else (),
        notation=Notation.of((), options.decimal, usual=True),
        first_row=1,
        rough_rows=footer.num_rows,
        row_bytes=8 * len(names),
        rows=footer.num_rows,
        categorical=frozenset(tidied(field.name) for field in categorical),
        orders={tidied(name): order for name, order in orders.items()},
        zones={tidied(field.name): zone for field in schema if (zone := zone_of(field.type))},
        index=frozenset(tidied(name) for name in index if isinstance(name, str)),
        groups={group: footer.row_group(group).num_rows for group in range(footer.num_row_groups)},
    )


@contextmanager
def _opened(path: Path, label: str) -> Iterator[pq.ParquetFile]:
    try:
        # Buffering ahead, or not at all, would hold whole row groups, however large they are.
        with pq.ParquetFile(
            path, pre_buffer=False, buffer_size=1 << 16, page_checksum_verification=True
        ) as file:
            yield file
    except MemoryError:  # Arrow's is an ArrowException too, but no fault of the file's
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise damaged(label, "Parquet", error) from None


def _order(file: pq.ParquetFile, name: str) -> tuple[str, ...]:
    """An ordered categorical's levels, which a row group stores in that order."""
    batches = islice(file.iter_batches(1, columns=[name]), 1)
    levels = (spelled(simplified(batch.column(0).dictionary)).to_pylist() for batch in batches)
    return tuple(next(levels, ()))
