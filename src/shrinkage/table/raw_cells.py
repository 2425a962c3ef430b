"""Some rows of the user's own columns, as a formula reads them."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from shrinkage.arrays import AnyMatrix, Index, Mask, Vector
from shrinkage.errors import CellError
from shrinkage.files.arrays import simplified, strings
from shrinkage.files.cells import trimmed
from shrinkage.files.dates import date_fields, day_comes_first, to_dates
from shrinkage.messages import Column, Row
from shrinkage.table import columns
from shrinkage.table.schema import MISSING_LEVEL, Schema
from shrinkage.terms import calendar
from shrinkage.terms.expressions import Call, Name, all_finite, evaluate
from shrinkage.terms.factors import Factor, Levels, gapless


class RawCells:
    """Each column is converted once."""

    def __init__(self, rows: AnyMatrix, inputs: Schema, origin: int = 0) -> None:
        """`rows` is an Arrow table, or an array of all the columns."""
        self._rows, self._inputs, self.origin = rows, inputs, origin
        self._numbers: dict[str, Vector] = {}
        self._finite: dict[str, bool] = {}

    def __len__(self) -> int:
        return int(self._rows.shape[0])

    def numbers(self, column: str) -> Vector:
        if column not in self._numbers:
            if not isinstance(self._rows, pa.Table):
                values = self._rows[:, self._inputs.columns.index(column)].astype(np.float64)
            elif column in self._inputs.dates:
                values = self._moments(column)
            else:
                values = columns.numbers(self._rows[column], column)
            self._numbers[column] = values
        return self._numbers[column]

    def is_finite(self, column: str) -> bool:
        """True only if every cell is: one quick look, which spares those for gaps and domains."""
        if column not in self._finite:
            values = np.array([np.nan]) if column in self._inputs.levels else self.numbers(column)
            self._finite[column] = all_finite(values)
        return self._finite[column]

    def trust(self, names: Iterable[str]) -> None:
        """Take these columns to be finite, since whatever reads them next will see."""
        self._finite |= dict.fromkeys(names, True)

    def afresh(self) -> "RawCells":
        return RawCells(self._rows, self._inputs, self.origin)

    def gaps(self, column: str) -> Mask:
        if column not in self._inputs.levels:
            return np.isnan(self.numbers(column))
        codes, levels = columns.coded(self._rows[column])
        gaps: Mask = np.array([level == MISSING_LEVEL for level in levels])[codes]
        return gaps

    def gaps_in(self, factors: Sequence[Factor]) -> dict[str, Mask]:
        """Of those columns that have any, among those from which amounts are made."""
        used = [column for column in gapless(factors) if not self._finite.get(column)]
        finite = shared_out(self.is_finite, used, len(self) * len(used))
        unsure = (column for column, sure in zip(used, finite, strict=True) if not sure)
        found = ((column, self.gaps(column)) for column in unsure)
        return {column: gaps for column, gaps in found if gaps.any()}

    def indexed(self, factor: Levels, judged: Mask | bool) -> tuple[Index, pa.Array]:
        """Each row's place among some values, and those. A gap's is one past them."""
        argument = factor.argument
        if isinstance(argument, Name) and argument.column in self._inputs.levels:
            return columns.indexed(self._rows[argument.column])
        values = evaluate(argument, self, judged)
        if isinstance(argument, Call) and (names := calendar.LEVELS.get(argument.function)):
            codes = np.empty(len(values), np.int32)
            return np.fmin(values, len(names), out=codes, casting="unsafe"), strings(names)
        buffer = pa.py_buffer(values + 0.0)  # −0 is 0
        return columns.indexed(pa.Array.from_buffers(pa.float64(), len(values), [None, buffer]))

    def _moments(self, name: str) -> Vector:
        column = self._rows[name]
        if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
            return _ticks(column.cast(pa.timestamp("us", getattr(column.type, "tz", None)), False))
        codes, values = columns.indexed(column)
        values, known = simplified(values), self._inputs.dates[name]
        day_first = cache(lambda: day_comes_first([values]) if known is None else known)
        moments = np.append(_ticks(to_dates(values, day_first)), np.nan)
        if np.isnan(moments[:-1]).any():
            texts = [*trimmed(values).to_pylist(), None]
            strays = np.isnan(moments) & np.array([text is not None for text in texts])
            for row in np.flatnonzero(strays[codes])[:1]:
                raise _not_a_date(name, self.origin + int(row), texts[codes[row]], day_first())
        found: Vector = moments[codes]
        return found


def shared_out(job: Callable[[Any], Any], items: list[Any], work: int) -> list[Any]:
    """The pool loads SciPy, which would double the time to predict a few rows."""
    if work < 2**21:
        return list(map(job, items))
    from shrinkage.runtime.threads import parallel_map

    return parallel_map(job, items, work)


def _ticks(stamps: columns.Column) -> Vector:
    return columns.numbers(stamps.cast(pa.int64()), "")


def _not_a_date(column: str, row: int, cell: str, day_first: bool | None) -> CellError:
    fault = "is not a date"
    if "left" in date_fields(cell):
        first = "day" if day_first else "month"
        doubt = "leaves the order of day and month in doubt"
        fault = doubt if day_first is None else f"is not a date with the {first} first"
    return CellError(
        *("Column ", Column(column), ", ", Row(row), f": {cell[:60]!r} {fault}. "),
        "Write it like 2024-01-31.",
    )
