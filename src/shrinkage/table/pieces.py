"""Raw rows with their roles sorted out: inputs, responses, weights, offsets, groups and time."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pyarrow as pa

from shrinkage.arrays import FEW_RESPONSES, AnyMatrix, Array, Matrix, Vector
from shrinkage.errors import DataError
from shrinkage.messages import (
    Argument,
    Row,
)
from shrinkage.runtime.devices import is_on_device, placed
from shrinkage.table import columns
from shrinkage.table.classes import Label, Labels
from shrinkage.table.frames import column_of, plain_array
from shrinkage.table.matrices import lengths_differ, not_finite, real_array, role_name
from shrinkage.table.offsets import whole_offset
from shrinkage.table.schema import MISSING_LEVEL


class Mergeable(Protocol):
    def __add__(self, other: Self, /) -> Self: ...


Summary = TypeVar("Summary", bound=Mergeable)


def tree_sum(parts: Iterable[Summary], branches: int = 2) -> Summary | None:
    """Add as a counter in base `branches` carries: rounding and memory grow with log(parts)."""
    stack: list[tuple[int, Summary]] = []  # each sum, after the number of parts in it
    for part in parts:
        count = 1
        while stack and stack[-1][0] < count * branches:
            carries = stack[-1][0] + count == count * branches
            count, part = stack[-1][0] + count, stack.pop()[1] + part
            if not carries:
                break
        stack.append((count, part))
    total = None
    while stack:
        total = stack.pop()[1] if total is None else stack.pop()[1] + total
    return total


@dataclass(frozen=True, eq=False)
class Chunk:
    """Consecutive rows, before encoding."""

    inputs: AnyMatrix  # or an Arrow table
    Y: Matrix
    weights: Vector | None
    groups: Array | None
    time: Vector | None
    offset: Vector | None  # with the log of any exposure
    words: tuple[Label, ...] | None  # if Y holds places among them
    start: int  # the number of the first row, within its piece
    strata: Array | None = None

    @property
    def labels(self) -> Labels:
        return Labels(self.Y[:, 0], self.words)

    def __len__(self) -> int:
        return len(self.Y)

    def __getitem__(self, rows: slice) -> "Chunk":
        others = (self.weights, self.groups, self.time, self.offset, self.strata)
        weights, groups, time, offset, strata = (
            None if each is None else each[rows] for each in others
        )
        inputs, start = self.inputs[rows], self.start + rows.start
        return Chunk(inputs, self.Y[rows], weights, groups, time, offset, self.words, start, strata)


@dataclass(frozen=True, eq=False)
class Piece:
    """Consecutive rows that can be read alone, and again, wherever the piece is sent."""

    read: Callable[[], Iterable[AnyMatrix]]  # matrices or Arrow tables
    named: Mapping[str, tuple[str, ...]]  # role → the columns that play it
    given: Mapping[str, Any]  # role → values that were passed beside the table
    where: str = ""  # what messages call it, if it is one of several
    read_unchecked: Callable[[], Iterable[AnyMatrix]] | None = None  # lets infinite inputs pass
    beside: pa.Table | None = None  # the named columns, where what is read is one matrix

    def unchecked(self) -> Self:
        return replace(self, read=self.read_unchecked or self.read)

    def chunks(self, labelled: bool = False) -> Iterator[Chunk]:
        with located(self.where):
            yield from self._chunks(labelled)

    def _chunks(self, labelled: bool) -> Iterator[Chunk]:
        given: dict[str, Any] = {
            role: Labels.of(values) if labelled and role == "y" else _ROLES[role](values, role)
            for role, values in self.given.items()
        }
        start = 0
        for table in self.read():
            stop = start + table.shape[0]
            roles = {role: values[start:stop] for role, values in given.items()}
            own = table if self.beside is None else self.beside
            for role, names in self.named.items():
                labels = labelled and role == "y"
                roles[role] = Labels.of(own[names[0]]) if labels else _named(own, role, names)
            if stop > start and all(len(values) == stop - start for values in roles.values()):
                yield _checked(table, roles, start)
            start = stop
        for role, values in given.items():
            if len(values) != start:
                raise lengths_differ(start, role, len(values))


@contextmanager
def located(where: str) -> Iterator[None]:
    """A piece counts its rows from its own start, so a message about one must name the piece."""
    try:
        yield
    except DataError as error:
        if where and error.row is not None and error.file is None:
            raise type(error)("In ", where, ": ", error.message) from None
        raise


class Reader(Protocol):
    """Runs a job on every piece, and adds up what they return."""

    @property
    def lengths(self) -> tuple[int, ...] | None:
        """The rows in each piece, where they are known without reading."""

    def total(self, job: Callable[[Piece, int], Summary | None]) -> Summary | None: ...


@dataclass(frozen=True)
class LocalReader:
    """One piece, read in this process."""

    piece: Piece
    lengths: tuple[int, ...] | None = None

    def total(self, job: Callable[[Piece, int], Summary | None]) -> Summary | None:
        return job(self.piece, 0)


def _responses(values: Any, role: str) -> Matrix:
    many = is_on_device(values) and values.ndim == 2 and values.shape[1] > FEW_RESPONSES
    Y: AnyMatrix = placed(values) if many else None
    Y = Y if many and Y.dtype.kind != "c" else real_array(values, role)
    Y = Y.astype(np.float64, copy=False)
    if Y.ndim not in (1, 2) or Y.shape[1:] == (0,):
        raise DataError(f"y must hold one value a row, or one a response; its shape is {Y.shape}.")
    matrix: Matrix = Y if Y.ndim == 2 else Y[:, None]
    return matrix


def _one_a_row(values: Array, role: str) -> Array:
    if values.ndim != 1:
        raise DataError(
            role_name(role), f" must hold one value a row, but its shape is {values.shape}."
        )
    return values


def _numbers(values: Any, role: str) -> Vector:
    return _one_a_row(real_array(values, role).astype(np.float64), role)


def texts(values: Any, role: str) -> Array:
    """Labels as text, so that they sort the same however they were stored."""
    if not isinstance(values, pa.ChunkedArray):
        values = column_of(_one_a_row(plain_array(values), role), role)
    codes, labels = columns.coded(values)
    if np.array([label == MISSING_LEVEL for label in labels])[codes].any():
        raise DataError(
            f"A row has no {'group' if role == 'groups' else 'stratum'} in ",
            Argument(role),
            ". Give every row one, or drop those that have none.",
        )
    return np.array(labels, np.dtypes.StringDType())[codes]


def _time(values: Any, role: str) -> Vector:
    time = _one_a_row(plain_array(values), role)
    if time.dtype.kind in "OUT":
        column = column_of(time, role)
        if columns.kind_of(column) == "number":
            return columns.numbers(column, role)
        try:
            time = plain_array(column)
            time = time if time.dtype.kind == "m" else time.astype("datetime64[us]")
        except (TypeError, ValueError) as cause:
            raise DataError(Argument("time"), f" must hold numbers or dates ({cause}).") from None
    if time.dtype.kind in "Mm":
        ticks = time.astype(f"{time.dtype.kind}8[us]").astype(np.int64)
        return np.where(np.isnat(time), np.nan, ticks)
    return real_array(time, role).astype(np.float64)


_ROLES = {"y": _responses, "groups": texts, "strata": texts, "time": _time} | dict.fromkeys(
    ("sample_weight", "offset", "exposure"), _numbers
)


def _named(table: pa.Table, role: str, names: tuple[str, ...]) -> Array:
    if role in ("groups", "strata", "time"):
        return _ROLES[role](table.column(names[0]), role)
    values = [columns.numbers(table.column(name), name) for name in names]
    return np.column_stack(values) if role == "y" else values[0]


def _checked(table: AnyMatrix, roles: dict[str, Any], start: int) -> Chunk:
    for role in ("sample_weight", "time"):
        if role in roles and len(bad := np.flatnonzero(~np.isfinite(roles[role]))):
            raise not_finite(
                roles[role][bad[0]], role_name(role), start + bad[0], "Every row needs one."
            )
    weights = roles.get("sample_weight")
    if weights is not None and len(bad := np.flatnonzero(weights < 0)):
        raise DataError(
            "Negative values in ",
            Argument("sample_weight"),
            ": ",
            Row(int(start + bad[0])),
            f" has the negative weight {weights[bad[0]]:g}. A weight of 0 leaves a row out.",
        )
    y, offset = roles["y"], whole_offset(roles, start, weights)
    Y, words = (y.codes[:, None], y.words) if isinstance(y, Labels) else (y, None)
    groups, time, strata = map(roles.get, ("groups", "time", "strata"))
    return Chunk(table, Y, weights, groups, time, offset, words, start, strata)
