"""Raw rows with their roles sorted out: inputs, responses, weights, offsets, groups and time."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pyarrow as pa

from shrinkage.arrays import AnyMatrix, Array, Matrix, Vector
from shrinkage.errors import DataError
from shrinkage.losses.base import Loss
from shrinkage.messages import (
    Argument,
    Row,
)
from shrinkage.table.cells.matrices import lengths_differ, not_finite, role_name
from shrinkage.table.roles.labels import Labels, with_trials
from shrinkage.table.roles.offsets import as_rates, whole_offset
from shrinkage.table.roles.values import is_one_for_all, read_named, read_role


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
    words: tuple[Any, ...] | None  # labels, if Y holds places among them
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

    def chunks(self, loss: Loss) -> Iterator[Chunk]:
        with located(self.where):
            yield from self._chunks(loss)

    def _chunks(self, loss: Loss) -> Iterator[Chunk]:
        same = {role: x for role, x in self.given.items() if is_one_for_all(role, x)}
        given = {
            role: read_role(role, x, loss) for role, x in self.given.items() if role not in same
        }
        start, named = 0, {role: x for role, x in self.named.items() if role not in given}
        for table in self.read():
            stop = start + table.shape[0]
            roles = {role: values[start:stop] for role, values in given.items()}
            roles |= {role: np.full(stop - start, x, float) for role, x in same.items()}
            roles |= read_named(table if self.beside is None else self.beside, named, loss, start)
            if stop > start and all(len(values) == stop - start for values in roles.values()):
                yield _checked(table, roles, start, loss)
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


def _checked(table: AnyMatrix, roles: dict[str, Any], start: int, loss: Loss) -> Chunk:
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
    Y, words = (y.codes[:, None], y.given) if isinstance(y, Labels) else (y, None)
    weights = with_trials(y, weights)
    if loss.per_exposure and "exposure" in roles and offset is not None:
        Y, weights, offset = as_rates(roles, Y, weights, offset)
    groups, time, strata = map(roles.get, ("groups", "time", "strata"))
    return Chunk(table, Y, weights, groups, time, offset, words, start, strata)
