"""Encoded rows: what every pass over the data receives."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from shrinkage.arrays import (
    BLOCK_NUMBERS,
    FEW_RESPONSES,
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
from shrinkage.runtime.device_array import DeviceArray
from shrinkage.runtime.devices import HOST, Device
from shrinkage.table.cells.columnar import Columnar
from shrinkage.table.cells.matrices import dense_rows, not_finite, role_name

FILL_REMEDY = Message(
    "Pass ",
    Argument("missing", "indicate"),
    " to fill such cells and mark them, ",
    Argument("missing", "mean"),
    " only to fill them, or ",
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
    device: Device = HOST  # where it is worked on. X lies there, or is sent block by block
    # Beside an X that lies on a device: Y, the weights and the offset, once they have been sent.
    _sent: dict[str, AnyMatrix] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Mask | Index | slice) -> Self:
        some = object.__new__(type(self))  # `replace` takes five times as long
        vars(some).update(vars(self), rows=self.rows[chosen], position=self.position[chosen])
        if self.device is not HOST:
            vars(some).pop("_places", None)
            if isinstance(chosen, slice) and isinstance(self.X, DeviceArray):
                vars(some)["_places"] = self._places[chosen]
        return some

    @cached_property
    def _places(self) -> AnyMatrix:
        return self.device.places(self.rows)

    def on_device(self, name: Literal["Y", "weights", "offset"]) -> AnyMatrix:
        """A new array of these rows, where they are worked on."""
        whole = getattr(self, name)
        if not isinstance(self.X, DeviceArray):
            return self.device.put(whole[self.rows])
        if name not in self._sent:
            is_plain = name == "weights" and np.all(whole == 1)
            self._sent[name] = self.device.ones(whole.shape) if is_plain else self.device.put(whole)
        return self._sent[name].take(self._places, 0)

    @property
    def responses(self) -> Matrix:
        return np.asarray(self.Y[self.rows])

    @property
    def device_responses(self) -> AnyMatrix:
        """On the device, if they are many."""
        return self.on_device("Y") if isinstance(self.Y, DeviceArray) else self.Y[self.rows]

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
                is_run = len(self) > 1 and bool((np.diff(self.rows) == 1).all())
                return self.X[self.span if is_run else self.rows]
            if not len(terms):
                return type(self.X)((len(self), 0))
            # Choosing columns reads every entry, if they are stored by rows.
            share = 0.5 if self.X.format == "csr" else len(terms) / self.X.shape[1]
            rows_first = len(self) < share * self.X.shape[0]
            return self.X[self.rows][:, terms] if rows_first else self.X[:, terms][self.rows]
        if isinstance(self.X, DeviceArray):
            return np.asarray(self.device_inputs(terms))
        if isinstance(self.X, np.ndarray) and terms is not None and not every:
            is_broad = 8 * len(terms) > self.X.shape[1]
            if self.X.flags.c_contiguous and is_broad:
                return self.dense().take(terms, axis=1)  # every cache line is read in any case
            if self.X.flags.f_contiguous and len(self) * self.X.shape[1] > len(self.X) * len(terms):
                return self.X.T[terms].take(self.rows, axis=1).T.astype(np.float64, copy=False)
            if self.X.flags.f_contiguous and is_broad:
                return self.dense().T[terms].T
            if self.X.flags.f_contiguous:
                return self.X.T[np.ix_(terms, self.rows)].T.astype(np.float64, copy=False)
            return self.X[np.ix_(self.rows, terms)].astype(np.float64, copy=False)
        if isinstance(self.X, Columnar) and terms is not None and len(terms):
            return self.X.of_terms(terms)[self.rows]
        return self.dense() if every else self.dense()[:, terms]

    def device_inputs(self, terms: Index | None = None) -> AnyMatrix:
        """As `inputs`, on the device."""
        X = self.X
        if self.device is HOST or isinstance(X, np.ndarray):
            return self.device.put(self.inputs(terms))
        if terms is not None and len(terms) == X.shape[1]:
            terms = None
        if not isinstance(X, DeviceArray):
            block = X[self.rows]
        elif terms is not None and len(terms) * len(X) < len(self) * X.shape[1]:  # copies less
            block, terms = X[:, terms].take(self._places, 0), None
        else:
            block = X.take(self._places, 0)
        block = block if terms is None else block[:, terms]
        return self.device.put(block).astype(np.float64, copy=False)

    @property
    def span(self) -> slice:
        """The rows of X among which these lie."""
        return slice(int(self.rows.min()), int(self.rows.max()) + 1)

    def device_dense(self) -> AnyMatrix:
        return self.dense() if self.device is HOST else self.device_inputs()

    def on(self, device: Device, whole: bool = True) -> Self:
        """To be worked on there. Many responses go too, unless summaries of them must travel."""
        if device is HOST:
            X = np.asarray(self.X) if isinstance(self.X, DeviceArray) else self.X
            return replace(self, X=X, Y=np.asarray(self.Y), device=HOST)
        if self.device is not HOST:
            return self
        if not device.holds(len(self.Y) * (self.X.shape[1] + self.Y.shape[1])):
            return replace(self, device=device)
        Y = _whole_on(self.Y, device) if whole and self.Y.shape[1] > FEW_RESPONSES else self.Y
        return replace(self, X=_whole_on(self.X, device), Y=Y, device=device)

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
        return [
            self[span] for span in spans(len(self), terms + outputs, self.device.block(numbers))
        ]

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


def _whole_on(X: AnyMatrix, device: Device) -> AnyMatrix:
    """A block at a time, so that the host makes no whole copy."""
    there = device.zeros(X.shape)
    for run in spans(X.shape[0], X.shape[1], device.block(BLOCK_NUMBERS)):
        there[run] = X[run]
    return there
