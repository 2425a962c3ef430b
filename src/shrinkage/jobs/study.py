"""A table as a target, a treatment and the controls."""

from collections.abc import Sized
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from shrinkage.arrays import Index, Vector, is_sparse
from shrinkage.errors import DataError, counted, listing
from shrinkage.messages import Argument, Column
from shrinkage.table.cells import columns
from shrinkage.table.cells.matrices import as_matrix, dense_rows, role_name
from shrinkage.table.cells.schema import MISSING_LEVEL, in_order
from shrinkage.table.intake.family import for_family
from shrinkage.table.intake.formulas import finder
from shrinkage.table.intake.inputs import Inputs
from shrinkage.table.readings import readings

_TREATMENT = Argument("treatment")


@dataclass(frozen=True, eq=False)
class Study:
    """The rows that have both a target and a treatment."""

    controls: Any  # an Arrow table or a matrix
    y: Vector
    treatment: Vector
    groups: Index | None
    names: tuple[str, str]  # of the target and the treatment
    step: str = ""  # between two levels of text
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, inputs: Inputs, treatment: Any) -> Self:
        """`treatment` is a column's name or number, or its values."""
        inputs, name = for_family(inputs, None, "text"), None
        is_table = isinstance(treatment, str) or isinstance(inputs.y, str)
        is_table |= hasattr(inputs.X, "columns")
        if isinstance(treatment, str | int | np.integer) and is_table:
            known, find = finder(inputs.X)
            name = (
                find(treatment) if isinstance(treatment, str) else known[_place(treatment, known)]
            )
        read = inputs.to_learn_from() if is_table else inputs
        source = next(iter(readings(read, "indicate", True, False, ())))
        if (batch := source.loaded) is None:
            raise DataError("An effect needs its rows in memory, or a table. Compute the array.")
        if batch.Y.shape[1] > 1:
            raise DataError(role_name("y"), " must be one column of numbers, or two labels.")
        if not is_table:
            X = as_matrix(inputs.X)
        elif isinstance(X := source.as_read(), pa.Table):  # which holds the target too
            X = X.select(source.schema.inputs.columns)
            # A column that was passed by its values is no control, if the table holds it too.
            given = {getattr(each, "name", None) for each in (inputs.y, treatment)}
            X = X.select([each for each in X.column_names if each not in given])
        X, column = _parted(X, name or treatment)
        if len(column) != len(batch.Y):
            raise DataError(_TREATMENT, f" has {len(column):,} rows, and X has {len(batch.Y):,}.")
        values, step = _amounts(column.take(batch.rows))
        rows, notes = batch.rows[known_rows := ~np.isnan(values)], list(source.notes)
        if gaps := len(values) - len(rows):
            notes.append(f"Left out {counted(gaps, 'row')} with no treatment.")
        if (classes := source.target.classes) is not None:
            notes.append(f"The effect is on the chance of {classes.labels[1]}.")
        groups = None if batch.groups is None else np.unique(batch.groups[rows], False, True)[1]
        own = name or getattr(treatment, "name", None) or "the treatment"
        names = (source.targets or ("y",))[0], str(own)
        y = batch.responses[known_rows, 0]
        return cls(rows_of(X, rows), y, values[known_rows], groups, names, step, tuple(notes))

    @property
    def units(self) -> Index:
        """What is taken to be independent."""
        return np.arange(len(self.y)) if self.groups is None else self.groups


def _parted(X: Any, treatment: Any) -> tuple[Any, columns.Column]:
    if isinstance(X, pa.Table) and isinstance(treatment, str):
        if treatment not in X.column_names:
            said = ", which is the target, has another role, or was left out of the inputs."
            raise DataError(_TREATMENT, " names ", Column(treatment), said)
        return X.drop_columns(treatment), X[treatment]
    if isinstance(treatment, str | int | np.integer):
        place = _place(
            int(treatment[1:] if isinstance(treatment, str) else treatment), range(X.shape[1])
        )
        X = X.tocsr() if is_sparse(X) else X
        values = dense_rows(X[:, [place]], slice(None))[:, 0]
        return X[:, np.delete(np.arange(X.shape[1]), place)], pa.array(values)
    if np.ndim(treatment) != 1:
        raise DataError(_TREATMENT, " must be one column: its name, its number or its values.")
    return X, pa.array(np.asarray(treatment), from_pandas=True)


def _place(number: Any, among: Sized) -> int:
    if not -len(among) <= number < len(among):
        raise DataError(_TREATMENT, f" is {number}, and X has {counted(len(among), 'column')}.")
    return int(number)


def _amounts(column: columns.Column) -> tuple[Vector, str]:
    if columns.kind_of(column) != "text":
        values = columns.numbers(column, "treatment")
        if np.isinf(values).any():
            raise DataError(_TREATMENT, " holds an infinite value.")
        return values, ""
    codes, levels = columns.coded(column)
    present = [levels[code] for code in np.unique(codes) if levels[code] != MISSING_LEVEL]
    order = [x for x in columns.level_order(column) if x in present] or list(in_order(present))
    if len(order) != 2:
        raise DataError(_TREATMENT, f" needs numbers or two levels, and has {listing(order)}.")
    amounts = np.array([order.index(x) if x in order else np.nan for x in levels], float)
    return amounts[codes], f"{order[1]} against {order[0]}"


def rows_of(X: Any, rows: Index) -> Any:
    return X.take(rows) if isinstance(X, pa.Table) else (X.tocsr() if is_sparse(X) else X)[rows]
