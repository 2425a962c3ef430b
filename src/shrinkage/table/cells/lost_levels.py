"""Levels that a frame's reader has lost: pandas turns NA into a gap, and 01 into the number 1."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from shrinkage.arrays import Array, Matrix, Vector
from shrinkage.errors import listing
from shrinkage.messages import Column, Message
from shrinkage.table.cells import columns
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.table.cells.levels import GAPS_TO_PANDAS, twin_levels
from shrinkage.table.cells.schema import MISSING_LEVEL, Schema

_REMEDY = 'Read the file with shrinkage.scan, or with keep_default_na=False, na_values=[""].'


def with_lost_levels(
    table: pa.Table,
    schema: Schema,
    means: Vector,
    job: Callable[[Matrix], Array],
    notices: list[str],
) -> pa.Table:
    """Put such a level back where no other can be meant, and add a notice wherever it matters."""
    for name, levels in schema.inputs.levels.items():
        notices += _of_twins(table[name], name, levels)
        words = sorted(GAPS_TO_PANDAS.intersection(levels))
        if not (words and table[name].null_count):
            continue
        codes, found = columns.coded(table[name])
        if any(found[code] in words for code in np.unique(codes)):
            continue
        if len(words) == 1 and MISSING_LEVEL not in levels:
            cells = pa.array([*found[:-1], words[0]]).take(codes)
            table = table.set_column(table.column_names.index(name), name, cells)
            outcome = "were taken for"
        elif (
            isinstance(schema, FormulaSchema)
            or np.ptp(job(_rows_of([*words, MISSING_LEVEL], name, schema, means)), axis=0).any()
        ):
            outcome = "were taken as missing, but may stand for"
        else:
            continue
        fault = f" {outcome} its level {listing(words)}, which pandas reads as a gap. {_REMEDY}"
        notices.append(Message("The gaps in column ", Column(name), fault))
    return table


def _of_twins(column: columns.Column, name: str, levels: tuple[str, ...]) -> list[str]:
    if columns.kind_of(column) != "number":
        return []
    twins = twin_levels(columns.indexed(column)[1], levels)
    fault = f" holds numbers, and as numbers its levels {listing(twins)} are the same. "
    return [Message("Column ", Column(name), fault, "Read it as text.")] if twins else []


def _rows_of(levels: list[str], column: str, schema: Schema, means: Vector) -> Matrix:
    """One for each level, and otherwise average."""
    X = np.tile(means, (len(levels), 1))
    owned = schema.owners == schema.columns.index(column)
    X[:, owned] = np.equal.outer(levels, schema.indicated(column))
    return X
