"""Rows are paired by position. These are the checks that position is what was meant."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from shrinkage.errors import DataError, DataWarning, warn
from shrinkage.messages import Argument, Part
from shrinkage.table.cells.frames import is_dask

# The tasks of Dask's shuffles that take rows in as they arrive: on disk, and between workers.
_SHUFFLES = ("zpartd-", "shuffle-transfer-", "hash-join-transfer-")
_WORD = 2**64


@dataclass(frozen=True)
class Labels:
    """The length of a run of rows, and digests of its pandas index that add up over runs."""

    rows: int
    indexed: bool = False
    members: int = 0  # the same in any order
    order: int = 0

    @classmethod
    def of(cls, block: Any) -> Self:
        if not _has_index(block):
            return cls(int(block.shape[0]))
        from pandas.util import hash_pandas_object  # type: ignore[import-untyped]

        hashes = hash_pandas_object(block.index).to_numpy()
        places = np.arange(len(hashes), dtype=np.uint64)
        return cls(len(hashes), True, int(hashes.sum()), int(hashes @ places))

    def __add__(self, other: Self) -> Self:
        members = (self.members + other.members) % _WORD
        order = (self.order + other.order + self.rows * other.members) % _WORD
        return type(self)(self.rows + other.rows, self.indexed or other.indexed, members, order)


def warn_of_other_order(
    values: Mapping[str, Any], known: Mapping[str, Labels] | None = None
) -> None:
    """Of X and its roles, by name. What is `known` of those that are Dask's is not computed."""
    held = {role: x for role, x in values.items() if _has_index(x) and not is_dask(x)}
    indexes = [each.index for each in held.values()]
    if not known and all(index.equals(indexes[0]) for index in indexes[1:]):
        return
    labels = {**(known or {}), **{role: Labels.of(each) for role, each in held.items()}}
    indexed = [(role, labels[role]) for role in values if role in labels and labels[role].indexed]
    for role, own in indexed[1:]:
        first, usual = indexed[0]
        if (own.rows, own.members) == (usual.rows, usual.members) and own.order != usual.order:
            warn(
                DataWarning(
                    "The index of ",
                    _named(role),
                    f" has the labels of {first}'s in another order, but rows are "
                    f"paired by position. To pair them by label, pass {role}.loc[{first}.index].",
                )
            )


def shuffles(values: Any) -> frozenset[str]:
    """The steps in computing a Dask collection that leave its rows in a new order each time."""
    if not is_dask(values):
        return frozenset()
    graph = (values.optimize() if hasattr(values, "optimize") else values).__dask_graph__()
    names = (str(key[0] if isinstance(key, tuple) else key) for key in graph)
    return frozenset(name for name in names if any(step in name for step in _SHUFFLES))


def warn_of_shuffle(X: Any) -> None:
    if shuffles(X):
        warn(
            DataWarning(
                "X comes from a Dask shuffle, such as set_index, sort_values or merge, so its rows "
                "may come in another order each time. To match the results to them, persist it."
            )
        )


def unpaired(role: str) -> DataError:
    return DataError(
        "The rows of X and ",
        _named(role),
        " cannot be paired: one comes from a Dask shuffle, such as "
        "set_index, sort_values or merge, which keeps no order. Pass one frame and name its "
        'columns, as in fit(frame, "y"), or persist the frame first.',
    )


def _named(role: str) -> Part:
    return role if role == "y" else Argument(role)


def _has_index(values: Any) -> bool:
    return hasattr(values, "iloc")
