"""The data as the user gave it, and as it is once its columns have been sorted out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from shrinkage.errors import ColumnError
from shrinkage.files.names import named_columns
from shrinkage.messages import (
    Argument,
    Column,
    Message,
)
from shrinkage.table import columns
from shrinkage.table.pieces import Reader

_LEFT_OUT = {"id": "ids or free text", "date": "dates", "empty": "no values"}


@dataclass(frozen=True, eq=False)
class Inputs:
    """The data as the user gave it. Beside a table, a role may be a column's name."""

    X: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None
    time: Any = None
    drop_untargeted: bool = False  # whatever `missing` says

    def roles(self, find: Callable[[str], str]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The roles that name columns, and the roles that bring their own values."""
        named: dict[str, tuple[str, ...]] = {}
        given = {}
        for role in ("y", "sample_weight", "groups", "time"):
            value = getattr(self, role)
            if isinstance(value, str):
                named[role] = (find(value),)
            elif role == "y" and _is_list_of_names(value):
                named[role] = tuple(map(find, value))
            elif value is not None:
                given[role] = value
        return named, given

    @property
    def one_dimensional(self) -> bool:
        if isinstance(self.y, str) or _is_list_of_names(self.y):
            return isinstance(self.y, str)
        return len(getattr(self.y, "shape", None) or np.asarray(self.y).shape) < 2


@dataclass(frozen=True, eq=False)
class Table:
    """The user's data, ready to be read."""

    reader: Reader
    columns: tuple[str, ...]  # the inputs
    named: bool
    roles: dict[str, tuple[str, ...]] = field(default_factory=dict)
    text: tuple[str, ...] = ()
    in_memory: bool = True
    guessed: bool = False  # the kinds are from the first rows, and a later cell may disagree
    notices: tuple[str, ...] = ()  # what the user should be warned of


def numbered(count: int) -> tuple[str, ...]:
    return tuple(f"x{place}" for place in range(count))


def refuse_name(name: str) -> str:
    raise ColumnError(
        "An array has no column named ", Column(name), ". Pass the values, or a table as X."
    )


def sort_columns(kinds: dict[str, Any], remedy: str) -> dict[str, Any]:
    """The fields of a `Table` that follow from the kinds of its input columns."""
    notices = [
        Message(
            "Left out ", named_columns(names), f": {contents}.", *(" ", remedy) * (kind == "date")
        )
        for kind, contents in _LEFT_OUT.items()
        if (names := [name for name in kinds if kinds[name] == kind])
    ]
    return {
        "columns": tuple(name for name in kinds if kinds[name] not in _LEFT_OUT),
        "text": tuple(name for name in kinds if kinds[name] == "text"),
        "notices": tuple(notices),
    }


def frame_columns(table: pa.Table, names: Sequence[str]) -> dict[str, Any]:
    kinds = {name: columns.kind_of(table.column(name)) for name in names}
    return sort_columns(
        kinds,
        Message("Convert a date to a number to use it, or pass it as ", Argument("time"), "."),
    )


def _is_list_of_names(value: object) -> bool:
    return isinstance(value, list | tuple) and bool(value) and isinstance(value[0], str)


def unclaimed(names: Sequence[str], roles: dict[str, tuple[str, ...]]) -> list[str]:
    claimed = {name for each in roles.values() for name in each}
    return [name for name in names if name not in claimed]
