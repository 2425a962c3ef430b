"""Turning columns into terms, the same way for fitting and for predicting."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from shrinkage.arrays import BLOCK_NUMBERS, AnyMatrix, Index, Vector, is_sparse, spans
from shrinkage.errors import counted
from shrinkage.files.names import named_columns
from shrinkage.messages import (
    Column,
    Message,
    joined,
)
from shrinkage.runtime.devices import Device, is_on_device
from shrinkage.table.cells import columns
from shrinkage.table.cells.columnar import Columnar
from shrinkage.table.cells.levels import UNSEEN, level_names, level_places
from shrinkage.table.cells.schema import Schema
from shrinkage.table.encoding.coded import Coded

MOST_NAMED = 10


@dataclass
class Repairs:
    """The cells for which something had to stand in, counted by column."""

    filled: Counter[str] = field(default_factory=Counter)
    blank: Counter[str] = field(default_factory=Counter)  # gaps that no mean stands in for
    unseen: Counter[str] = field(default_factory=Counter)
    unseen_example: str = ""
    far: Counter[str] = field(default_factory=Counter)  # used as they are, though far out of range
    far_examples: dict[str, str] = field(default_factory=dict)

    def far_notices(self) -> list[str]:
        if not self.far:
            return []
        each = [
            Message(f"{count:,} in ", Column(name), f" ({self.far_examples[name]})")
            for name, count in self.far.most_common(MOST_NAMED)
        ]
        more = f"; and others in {counted(len(self.far) - MOST_NAMED, 'column')}"
        return [
            Message(
                f"Found {counted(self.far.total(), 'value')} far outside the training range: ",
                *(joined("; ", each), more * (len(self.far) > MOST_NAMED)),
                ". Check them, since the model can only guess there.",
            )
        ]

    def fill_notices(self, marked: bool = False) -> list[str]:
        if not self.filled:
            return []
        cells, names = counted(self.filled.total(), "missing cell"), named_columns(self.filled)
        mark = " A term missing(…) gives each column's gaps an effect of their own." * marked
        return [Message(f"Filled {cells} with the column's training mean, in ", names, ".", mark)]

    def unseen_notices(self) -> list[str]:
        if not self.unseen:
            return []
        return [
            Message(
                f"Found {counted(self.unseen.total(), 'cell')} with an unseen level, such as "
                f"{self.unseen_example!r}, in ",
                named_columns(self.unseen),
                ". A level that is unseen in "
                "training gets the average effect of its column; refit to learn its own.",
            )
        ]


def coded(table: pa.Table, schema: Schema, means: Vector, repairs: Repairs) -> Coded:
    """A missing number stays NaN; an unseen level takes its terms' `means`."""
    numeric = [name for name in schema.columns if name not in schema.levels]
    numbers = np.empty((table.num_rows, len(numeric)), order="F")
    for place, name in enumerate(numeric):
        numbers[:, place] = columns.numbers(table.column(name), name)
    places = {
        name: _places(table.column(name), name, schema.levels[name], repairs)
        for name in schema.text_terms
    }
    return Coded(schema, numbers, places, means)


def encode(table: pa.Table, schema: Schema, means: Vector, repairs: Repairs) -> AnyMatrix:
    """Training rows, with one column a term: an array, or CSR where there are many levels."""
    rows = coded(table, schema, means, repairs)
    return rows.sparse() if schema.sparse else rows.toarray()


def _places(column: columns.Column, name: str, levels: Sequence[str], repairs: Repairs) -> Index:
    codes, values = columns.indexed(column)
    places = np.array(level_places(values, levels), np.int32)[codes]
    if len(unseen := np.flatnonzero(places == UNSEEN)):
        repairs.unseen[name] += len(unseen)
        repairs.unseen_example = repairs.unseen_example or level_names(values)[codes[unseen[0]]]
    return places


def columnar(table: pa.Table, schema: Schema) -> Columnar:
    """The same terms as `encode` gives for a table of numbers alone, with no copy."""
    return Columnar([columns.numbers(table.column(name), name) for name in schema.columns])


def gaps(X: AnyMatrix) -> tuple[AnyMatrix, AnyMatrix]:
    """The row and the column of each NaN."""
    if isinstance(X, Coded):
        rows, numeric = gaps(X.numbers)
        return rows, X.schema.numeric_terms[numeric]
    if is_sparse(X):
        if not np.isnan(X.data).any():
            return np.empty(0, int), np.empty(0, int)
        entries = X.tocoo()
        return entries.row[np.isnan(entries.data)], entries.col[np.isnan(entries.data)]
    if isinstance(X, Columnar):
        if not any(np.isnan(column.max()) for column in X.columns):
            return np.empty(0, int), np.empty(0, int)
        X = X[:]
    found = [np.empty((0, 2), int)]
    for span in (
        spans(len(X), X.shape[1], Device.of(X).block(BLOCK_NUMBERS)) if X.dtype.kind == "f" else ()
    ):
        missing = np.isnan(X[span])
        if missing.any():
            rows = np.flatnonzero(np.asarray(missing.any(axis=1)))
            among, terms = np.nonzero(np.asarray(missing[rows]))
            found.append(np.column_stack([span.start + rows[among], terms]))
    rows, terms = np.concatenate(found).T
    return rows, terms


def with_indicators(X: AnyMatrix, schema: Schema) -> AnyMatrix:
    """The terms of `schema.inputs`, and after them those that mark their gaps."""
    if not schema.indicators:
        return X
    terms = schema.marked_terms
    if isinstance(X, Coded):
        marks = np.isnan(X.numbers[:, np.searchsorted(schema.numeric_terms, terms)])
        return replace(X, schema=schema, numbers=np.hstack([X.numbers, marks]))
    if isinstance(X, Columnar):
        return Columnar([*X.columns, *(np.isnan(X.columns[term]) * 1.0 for term in terms)])
    if not is_sparse(X):
        return np.concatenate([X, np.isnan(X[:, terms]).astype(X.dtype)], axis=1)
    from scipy.sparse import hstack

    marks = X[:, terms]
    marks.data = np.isnan(marks.data) * 1.0
    marks.eliminate_zeros()
    return hstack([X, marks], format=X.format)


def filled(X: AnyMatrix, rows: AnyMatrix, terms: AnyMatrix, means: Vector) -> AnyMatrix:
    """A copy of X with the means in these cells, or X itself if there are none."""
    if not len(rows):
        return X
    if isinstance(X, Coded):
        return X.filled(rows, terms, means[terms])
    if is_on_device(X):
        return np.where(np.isnan(X), means, X)
    X = X[:] if isinstance(X, Columnar) else X.astype(np.float64, copy=True)
    X[rows, terms] = means[terms]
    return X
