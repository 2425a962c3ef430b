"""Rows that are not data: empty ones, repeated headers and totals."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shrinkage.errors import FileError
from shrinkage.files.arrays import is_text
from shrinkage.files.cells import PADDING, to_raw, trimmed
from shrinkage.files.names import folded
from shrinkage.files.source import Block, at_row

TOTAL = re.compile(r"(?i)((grand |sub-?)?totals?|totale|totaal|sum|summe|gesamt)( ?[:(].*)?")
_AVERAGE = re.compile(r"(?i)(average|avg|mean)s?:?")
_FOOT_ROWS = 3


def without_empty_rows(block: Block) -> Block:
    filled = None
    for name in block.cells.column_names:
        cells = block.column(name)
        here = (to_raw(pc.utf8_trim(cells, PADDING)) if is_text(cells) else cells).is_valid()
        filled = here if filled is None else pc.or_(filled, here)
        if filled.true_count == len(block):
            return block
    return Block(block.cells.filter(filled), block.rows[pc.indices_nonzero(filled).to_pylist()])


def without_empty_end(blocks: Iterable[Block]) -> Iterator[Block]:
    """All the rows down to the last that holds anything."""
    empty: list[Block] = []
    for block in blocks:
        if len(filled := without_empty_rows(block)):
            end = int(np.searchsorted(block.rows, filled.rows[-1])) + 1
            yield from (*empty, block[:end])
            empty, block = [], block[end:]
        empty.append(block)


def refuse_repeated_header(block: Block, label: str) -> None:
    repeats = None
    for name in block.cells.column_names:
        if not is_text(cells := block.column(name)):
            return
        here = pc.starts_with(pc.utf8_trim(cells, PADDING), name, ignore_case=True)
        repeats = here if repeats is None else pc.and_(repeats, here)
        if not repeats.true_count:
            return
    for index in pc.indices_nonzero(repeats).to_pylist():
        row = block.cells.slice(index, 1).to_pylist()[0]
        if all(folded(cell) == folded(name) for name, cell in row.items()):
            raise FileError(at_row(label, block.rows[index]), " repeats the header. Delete it.")


def regrouped(blocks: Iterable[Block], size: int) -> Iterator[Block]:
    """The same rows in blocks of `size`, and what is left over."""
    held: list[Block] = []
    for block in filter(len, blocks):
        held.append(block)
        if sum(map(len, held)) >= size:
            whole = _joined(held)
            end = len(whole) - len(whole) % size
            yield from (whole[start : start + size] for start in range(0, end, size))
            held = [whole[end:]] if end < len(whole) else []
    if held:
        yield _joined(held)


def _joined(blocks: list[Block]) -> Block:
    cells = pa.concat_tables([block.cells for block in blocks])
    return Block(cells, np.concatenate([block.rows for block in blocks]))


@dataclass
class Foot:
    """Follows a file's rows, to tell at the end whether the last ones sum up the others."""

    label: str
    rows: int = 0
    tail: list[Block] = field(default_factory=list)
    sums: dict[str, float] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    last: dict[str, float | None] = field(default_factory=dict)

    def add(self, block: Block, numbers: Mapping[str, pa.Array]) -> None:
        self.rows += len(block)
        self.tail = [_joined([*self.tail, block[-1000:]])[-1000:]]
        for name, values in numbers.items():
            self.sums[name] = self.sums.get(name, 0) + (pc.sum(values).as_py() or 0)
            self.counts[name] += len(values) - values.null_count
            self.last[name] = values[-1].as_py()

    def refuse_totals(self) -> None:
        if self.rows < 3:
            return
        tail = self.tail[0]
        foot = tail.cells[-_FOOT_ROWS:].to_pydict()
        for name, cells in foot.items():
            for row, cell in zip(tail.rows[-_FOOT_ROWS:], cells, strict=True):
                word = cell.strip(PADDING) if isinstance(cell, str) else ""
                if (
                    TOTAL.fullmatch(word) or (_AVERAGE.fullmatch(word) and self._agree(mean=True))
                ) and trimmed(tail.column(name)).to_pylist().count(word) == 1:  # else, a level
                    raise self._refusal(row, f"it says {word!r}")
        # Without a label, one sum could be chance, unless the rest of the row is left empty.
        sums, filled = self._agree(mean=False), sum(map(bool, self.last.values()))
        gaps = any(cells[-1] in (None, "") for cells in foot.values())
        if self.rows > 4 and 2 * sums > filled and (sums > 1 or gaps):
            raise self._refusal(tail.rows[-1], "it holds the sums of the rows above")

    def _agree(self, *, mean: bool) -> int:
        """How many of the last row's numbers are the sum, or the mean, of those above."""
        return sum(
            math.isclose(last * (count - 1 if mean else 1), self.sums[name] - last, rel_tol=1e-3)
            for name, last in self.last.items()
            if last and (count := self.counts[name]) > 2 and (mean or abs(last) > 2)
        )

    def _refusal(self, row: int, evidence: str) -> FileError:
        return FileError(
            at_row(self.label, row),
            f" looks like a row of totals: {evidence}. Delete it or, if it is data, move it up.",
        )
