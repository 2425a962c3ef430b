"""A run of rows that can be read on its own, as typed batches."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

import pyarrow as pa

from shrinkage.files.arrays import strings
from shrinkage.files.cells import MISSING, Kind, is_span, to_raw, to_text
from shrinkage.files.dates import narrowed, to_dates
from shrinkage.files.gap_codes import without_codes
from shrinkage.files.names import find
from shrinkage.files.numbers import from_truths, to_numbers
from shrinkage.files.rows import (
    Foot,
    refuse_repeated_header,
    regrouped,
    without_empty_end,
    without_empty_rows,
)
from shrinkage.files.source import BATCH_BYTES, Block, FileSource
from shrinkage.files.strays import first_stray
from shrinkage.terms.calendar import DateStyle


@dataclass(frozen=True)
class Part:
    """A file, or a run of Parquet row groups. It holds no data, so it is cheap to pickle."""

    source: FileSource
    batch_rows: int | None
    na: tuple[str, ...] = ()
    levels: Mapping[str, frozenset[str]] = field(default_factory=dict)  # a model's, by column
    truths_are_numbers: bool = False  # as they are to a model that was fitted to ones and zeros
    spans_are_ticks: bool = False  # as they were to a model of format 1 or 2
    dates: DateStyle = field(default_factory=DateStyle)  # what the user has said of them
    styles: Mapping[str, DateStyle] = field(default_factory=dict)  # a model's, by column

    @property
    def rows(self) -> int | None:
        """The number of rows, if it is known without reading them."""
        return self.source.rows

    def batches(
        self, kinds: Mapping[str, Kind], unchecked: Collection[str] = ()
    ) -> Iterator[pa.Table]:
        """Those columns, in that order. A cell that is not of its kind raises `CellError`.

        `unchecked` names columns of numbers in which the caller will itself notice an infinity.
        """
        names = self.own_names(kinds)
        settled = cache(self._settled)
        foot = Foot(self.source.label)
        raw = {names[name] for name in kinds if kinds[name] == "raw"}
        for block in self.blocks(set(names.values()), raw):
            columns = {
                name: self._levels(block.column(names[name]), name)
                if kind == "text"
                else self._typed(block, names[name], kind, settled, name in unchecked)
                for name, kind in kinds.items()
            }
            if self.source.typed_by_people:
                foot.add(block, {name: columns[name] for name in kinds if kinds[name] == "number"})
            # A table keeps its length when its last column is taken away, but not if it had none.
            table = pa.table(columns or {"": pa.nulls(len(block))})
            yield table if columns else table.select([])
        foot.refuse_totals()

    def own_names(self, names: Collection[str]) -> dict[str, str]:
        """How this file spells each name."""
        known, label = dict.fromkeys(self.source.names), self.source.label
        return {name: name if name in known else find(name, list(known), label) for name in names}

    def blocks(self, names: Collection[str], raw: Collection[str] = ()) -> Iterator[Block]:
        """The rows of data, with their cells as the file has them, but for the codes in `na`."""
        constants = self.source.constants
        for block in self._stored([name for name in names if name not in constants]):
            if not constants and not self.na:
                yield block
                continue
            columns = {name: block.column(name) for name in block.cells.column_names}
            for name in constants.keys() & names:
                columns[name] = pa.repeat(to_raw(strings([constants[name] or ""]))[0], len(block))
            for name in set(names).difference(raw):
                columns[name] = without_codes(columns[name], self.na, self.source.notation)
            yield Block(pa.table(columns), block.rows)

    def _stored(self, names: Collection[str]) -> Iterator[Block]:
        size = self.batch_rows or max(100, BATCH_BYTES // self.source.row_bytes)
        blocks = self.source.blocks(names, size)
        if not self.source.typed_by_people:
            yield from filter(len, blocks)
            return
        # In a table of one column, an empty row is how a missing value is written.
        alone = len(self.source.positions) == 1
        rows = without_empty_end(blocks) if alone else map(without_empty_rows, blocks)
        for block in regrouped(rows, size):
            refuse_repeated_header(block, self.source.label)
            yield block

    def _levels(self, cells: pa.Array, name: str) -> pa.Array:
        gap_words = MISSING if self.source.typed_by_people else ()
        return to_text(cells, self.source.notation.mark, gap_words, self.levels.get(name, ()))

    def _typed(
        self,
        block: Block,
        name: str,
        kind: Kind,
        settled: Callable[[str], DateStyle],
        unchecked: bool,
    ) -> pa.Array:
        cells = block.column(name)
        if is_span(cells.type) and (
            kind == "instant" or (self.spans_are_ticks and kind == "number")
        ):
            return cells.cast(pa.int64()).cast(pa.float64(), safe=False)
        match kind:
            case "raw" | "id":
                return to_raw(cells)
            case "number" if unchecked and pa.types.is_float64(cells.type):
                return cells
            case "number":
                cells = from_truths(cells) if self.truths_are_numbers else cells
                values = to_numbers(cells, self.source.notation)
            case "label":
                return cells
            case "class":
                return cells.dictionary_encode()
            case "date" | "instant":
                style = self._style(name)
                style, kind = replace(style, utc=style.utc or kind == "instant"), "date"
                values = to_dates(cells, style, lambda: settled(name))
            case _:
                values = pa.nulls(len(cells), pa.float64())
        if stray := first_stray(
            self.source, block, name, values, kind, style=lambda: settled(name)
        ):
            raise stray
        return values

    def _style(self, name: str) -> DateStyle:
        """What the user says of these files comes before what a model learnt from others."""
        spelled = self.own_names(self.styles)
        known = next((x for own, x in self.styles.items() if spelled[own] == name), self.dates)
        orders = self.dates.orders if len(self.dates.orders) == 1 else known.orders
        return replace(known, orders=orders, first_year=self.dates.first_year or known.first_year)

    def _settled(self, name: str) -> DateStyle:
        return narrowed(self._style(name), (block.column(name) for block in self.blocks([name])))
