"""Encoded rows: what every pass over the data receives."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shrinkage.arrays import (
    BLOCK_NUMBERS,
    AnyMatrix,
    Array,
    Index,
    Mask,
    Matrix,
    Vector,
    is_sparse,
    spans,
)
from shrinkage.errors import DataError
from shrinkage.losses.spells import Spells
from shrinkage.messages import (
    Argument,
    Column,
    Message,
)
from shrinkage.table.columnar import Columnar
from shrinkage.table.matrices import dense_rows, not_finite, role_name

FILL_REMEDY = Message(
    "Pass ",
    Argument("missing", "mean"),
    " to fill such cells, or ",
    Argument("missing", "drop"),
    " to drop their rows.",
)
_DROP_REMEDY = Message(Argument("missing", "drop"), " drops such rows.")


@dataclass(frozen=True, eq=False)
class Batch:
    """Some rows of X, Y and the weights. Choosing among them copies nothing."""

    X: AnyMatrix
    Y: Matrix
    weights: Vector  # these four hold all the rows, and `rows` says which take part
    terms: tuple[str, ...]
    rows: Index
    position: Index  # of each of `rows`, among all the rows of the data that take part
    origin: int = 0  # where X's first row stands in the data as it was given
    groups: Array | None = None
    time: Vector | None = None
    offset: Vector | None = None
    turn: Index | None = None  # each row's number within its class, where there are classes
    raw: AnyMatrix = None  # under a formula: the columns that are not text, and then the offset
    spells: Spells | None = None  # of all the rows, where y is an event

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Mask | Index | slice) -> Self:
        some = object.__new__(type(self))  # `replace` takes five times as long
        vars(some).update(vars(self), rows=self.rows[chosen], position=self.position[chosen])
        return some

    @property
    def responses(self) -> Matrix:
        return self.Y[self.rows]

    @property
    def row_weights(self) -> Vector:
        return self.weights[self.rows]

    @property
    def offsets(self) -> Vector | None:
        return None if self.offset is None else self.offset[self.rows]

    def dense(self) -> Matrix:
        """A new array of the inputs."""
        return dense_rows(self.X, self.rows)

    def inputs(self, terms: Index | None = None) -> AnyMatrix:
        """A new matrix of some terms, or all, that is sparse if X is."""
        every = terms is None or len(terms) == self.X.shape[1]
        if is_sparse(self.X):
            if terms is None or every:
                return self.X[self.rows]
            rows_first = len(self) * self.X.shape[1] < len(terms) * self.X.shape[0]  # copies less
            return self.X[self.rows][:, terms] if rows_first else self.X[:, terms][self.rows]
        if isinstance(self.X, np.ndarray) and terms is not None and not every:
            if self.X.flags.c_contiguous and 8 * len(terms) > self.X.shape[1]:
                return self.dense().take(terms, axis=1)  # every cache line is read in any case
            return self.X[np.ix_(self.rows, terms)].astype(np.float64, copy=False)
        if isinstance(self.X, Columnar) and terms is not None and len(terms):
            return Columnar([self.X.columns[term] for term in terms])[self.rows]
        return self.dense() if every else self.dense()[:, terms]

    def blocks(
        self, outputs: int = 0, terms: int | None = None, numbers: int = BLOCK_NUMBERS
    ) -> list[Self]:
        """Runs of rows short enough to copy `terms` of each, and make `outputs` more numbers."""
        if terms is None:
            terms = self.X.shape[1]
        elif is_sparse(self.X):
            terms = 0
        if 0 < len(self) * (terms + outputs) <= numbers:
            return [self]
        return [self[span] for span in spans(len(self), terms + outputs, numbers)]

    def require_finite(self, squares: Vector) -> None:
        """Any value that is not finite spoils its column's sum of squares over these rows."""
        if not np.isfinite(squares).all():
            raise self._fault()

    def _fault(self) -> DataError:
        """The reason why a sum over these rows is not finite."""
        for block in self.blocks():
            for values, names in ((block.dense(), self.terms), (block.responses, None)):
                for row, column in np.argwhere(~np.isfinite(values))[:1]:
                    where = Message("Column ", Column(names[column])) if names else role_name("y")
                    remedy = FILL_REMEDY if names else _DROP_REMEDY
                    row_number = self.origin + block.rows[row]
                    return not_finite(values[row, column], where, row_number, remedy)
        return DataError("The data holds values too large to square (over 1e150). Rescale them.")
