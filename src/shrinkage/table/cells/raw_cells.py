"""Some rows of the user's own columns, as a formula reads them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from shrinkage.arrays import AnyMatrix, Index, Mask, Vector
from shrinkage.files.arrays import strings
from shrinkage.table.cells import columns
from shrinkage.table.cells.levels import level_places
from shrinkage.table.cells.schema import MISSING_LEVEL, Schema
from shrinkage.terms.expressions import Name, all_finite, counted_levels, evaluate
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
                style = self._inputs.dates[column]
                values = columns.moments(self._rows[column], column, style, self.origin)
            else:
                values = columns.numbers(self._rows[column], column)
            self._numbers[column] = values
        return self._numbers[column]

    def texts(self, column: str) -> columns.Column:
        return self._rows[column]

    def places(self, column: str) -> Index:
        """Of a text column's cells among its levels, or `UNSEEN`."""
        codes, values = columns.indexed(self._rows[column])
        return np.asarray(np.array(level_places(values, self._inputs.levels[column]))[codes])

    def is_finite(self, column: str) -> bool:
        """True only if every cell is: one quick look, which spares those for gaps and domains."""
        if column not in self._finite:
            values = np.array([np.nan]) if column in self._inputs.levels else self.numbers(column)
            self._finite[column] = all_finite(values)
        return self._finite[column]

    def gaps(self, column: str) -> Mask:
        if column not in self._inputs.levels:
            return np.isnan(self.numbers(column))
        codes, levels = columns.coded(self._rows[column])
        gaps: Mask = np.array([level == MISSING_LEVEL for level in levels])[codes]
        return gaps

    def gaps_in(self, factors: Sequence[Factor]) -> dict[str, Mask]:
        """Of those columns that have any, among those from which amounts are made."""
        used = list(gapless(factors))
        finite = shared_out(self.is_finite, used, len(self) * len(used))
        unsure = (column for column, sure in zip(used, finite, strict=True) if not sure)
        found = ((column, self.gaps(column)) for column in unsure)
        return {column: gaps for column, gaps in found if gaps.any()}

    def indexed(self, factor: Levels, judged: Mask | bool) -> tuple[Index, pa.Array]:
        """Each row's place among some values, and those. A gap's is one past them."""
        argument = factor.argument
        if isinstance(argument, Name) and argument.column in self._inputs.levels:
            return columns.indexed(self._rows[argument.column])
        if isinstance(argument, Name) and (whole := self._whole_numbers(argument.column)):
            return columns.indexed(whole)
        values = evaluate(argument, self, judged)
        if names := counted_levels(argument):
            codes = np.empty(len(values), np.int32)
            return np.fmin(values, len(names), out=codes, casting="unsafe"), strings(names)
        buffer = pa.py_buffer(values + 0.0)  # −0 is 0
        return columns.indexed(pa.Array.from_buffers(pa.float64(), len(values), [None, buffer]))

    def _whole_numbers(self, name: str) -> columns.Column | None:
        """The column, if its type holds them exactly: as floats, long ids would merge."""
        if self._inputs.ids_are_floats:
            return None
        if isinstance(self._rows, pa.Table):
            kind = self._rows[name].type
            return (
                self._rows[name]
                if pa.types.is_integer(kind) or getattr(kind, "scale", 1) == 0
                else None
            )
        if self._rows.dtype.kind not in "iu":
            return None
        return pa.array(self._rows[:, self._inputs.columns.index(name)])


def shared_out(job: Callable[[Any], Any], items: list[Any], work: int) -> list[Any]:
    """The pool loads SciPy, which would double the time to predict a few rows."""
    if work < 2**21:
        return list(map(job, items))
    from shrinkage.runtime.threads import parallel_map

    return parallel_map(job, items, work)
