"""Raw rows with their roles sorted out: inputs, responses, weights, groups and time."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pyarrow as pa

from shrinkage.arrays import AnyMatrix, Array, Matrix, Vector
from shrinkage.errors import DataError
from shrinkage.table import columns
from shrinkage.table.frames import plain_array
from shrinkage.table.matrices import not_finite, real_array


class Mergeable(Protocol):
    def __add__(self, other: Self, /) -> Self: ...


Summary = TypeVar("Summary", bound=Mergeable)


def tree_sum(parts: Iterable[Summary]) -> Summary | None:
    """Add in pairs, as a binary counter carries: rounding and memory grow with log(parts)."""
    stack: list[Summary] = []
    for count, part in enumerate(parts, 1):
        stack.append(part)
        for _ in range((count & -count).bit_length() - 1):
            stack[-2:] = [stack[-2] + stack[-1]]
    while len(stack) > 1:
        stack[-2:] = [stack[-2] + stack[-1]]
    return stack[0] if stack else None


@dataclass(frozen=True, eq=False)
class Chunk:
    """Consecutive rows, before encoding."""

    inputs: AnyMatrix  # or an Arrow table
    Y: Matrix
    weights: Vector | None
    groups: Array | None
    time: Vector | None

    def __len__(self) -> int:
        return len(self.Y)


@dataclass(frozen=True, eq=False)
class Piece:
    """Consecutive rows that can be read alone, and again, wherever the piece is sent."""

    read: Callable[[], Iterable[AnyMatrix]]  # matrices or Arrow tables
    named: Mapping[str, tuple[str, ...]]  # role → the columns that play it
    given: Mapping[str, Any]  # role → values that were passed beside the table

    def chunks(self) -> Iterator[Chunk]:
        given = {role: _ROLES[role](values, role) for role, values in self.given.items()}
        start = 0
        for table in self.read():
            stop = start + table.shape[0]
            roles = {role: values[start:stop] for role, values in given.items()}
            roles |= {role: _from_table(table, role, names) for role, names in self.named.items()}
            if stop > start and all(len(values) == stop - start for values in roles.values()):
                yield _checked(table, roles, start)
            start = stop
        for role, values in given.items():
            if len(values) != start:
                raise DataError(
                    f"The lengths differ: X has {start:,} rows, and {role} has {len(values):,}."
                )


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
    Y = real_array(values, role).astype(np.float64, copy=False)
    if Y.ndim not in (1, 2) or Y.shape[1:] == (0,):
        raise DataError(f"y must hold one value a row, or one a response; its shape is {Y.shape}.")
    return Y if Y.ndim == 2 else Y[:, None]


def _one_a_row(values: Array, role: str) -> Array:
    if values.ndim != 1:
        raise DataError(f"{role} must hold one value a row, but its shape is {values.shape}.")
    return values


def _weights(values: Any, role: str) -> Vector:
    return _one_a_row(real_array(values, role).astype(np.float64), role)


def _groups(values: Any, role: str) -> Array:
    """Labels as text, so that they sort the same however they were stored."""
    if not isinstance(values, pa.ChunkedArray):
        values = pa.array(_one_a_row(plain_array(values), role), from_pandas=True)
    if values.null_count:
        raise DataError("A row has no group. Give every row one, or drop those that have none.")
    codes, labels = columns.coded(values)
    return np.array(labels, np.dtypes.StringDType())[codes]


def _time(values: Any, role: str) -> Vector:
    time = _one_a_row(plain_array(values), role)
    if time.dtype.kind in "OUT" and not isinstance(time[0], int | float):
        try:
            time = pa.array(time, from_pandas=True).to_numpy(zero_copy_only=False)
            time = time.astype("datetime64[us]")
        except (TypeError, ValueError) as cause:
            raise DataError(f"time must hold numbers or dates ({cause}).") from None
    if time.dtype.kind in "Mm":
        ticks = time.astype(f"{time.dtype.kind}8[us]").astype(np.int64)
        return np.where(np.isnat(time), np.nan, ticks)
    return real_array(time, role).astype(np.float64)


_ROLES = {"y": _responses, "sample_weight": _weights, "groups": _groups, "time": _time}


def _from_table(table: pa.Table, role: str, names: tuple[str, ...]) -> Array:
    if role in ("groups", "time"):
        return _ROLES[role](table.column(names[0]), role)
    values = [columns.numbers(table.column(name), name) for name in names]
    return np.column_stack(values) if role == "y" else values[0]


def _checked(table: AnyMatrix, roles: dict[str, Array], start: int) -> Chunk:
    for role in ("sample_weight", "time"):
        if role in roles and len(bad := np.flatnonzero(~np.isfinite(roles[role]))):
            raise not_finite(roles[role][bad[0]], role, start + bad[0], "Every row needs one.")
    weights = roles.get("sample_weight")
    if weights is not None and len(bad := np.flatnonzero(weights < 0)):
        raise DataError(
            f"Negative values in sample_weight: row {start + bad[0]} (counting from 0) has the "
            f"negative weight {weights[bad[0]]:g}. A weight of 0 leaves a row out."
        )
    return Chunk(table, roles["y"], weights, roles.get("groups"), roles.get("time"))
