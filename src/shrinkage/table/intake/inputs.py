"""The data as the user gave it, and as it is once its columns have been sorted out."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np

from shrinkage.errors import ColumnError
from shrinkage.files.names import folded
from shrinkage.losses.base import Loss
from shrinkage.losses.squared import Squared
from shrinkage.messages import (
    Argument,
    Column,
    Message,
)
from shrinkage.table.cells.draft import Draft
from shrinkage.table.cells.schema import Schema
from shrinkage.table.roles.offsets import OFFSETS
from shrinkage.table.roles.pieces import Reader
from shrinkage.terms.calendar import DateStyle
from shrinkage.terms.formula import Formula, parse

ROLES = ("y", "sample_weight", "groups", "time", *OFFSETS, "strata")


@dataclass(frozen=True, eq=False)
class Inputs:
    """The data as the user gave it. Beside a table, a role may be a column's name."""

    X: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None
    time: Any = None
    offset: Any = None
    exposure: Any = None
    strata: Any = None
    loss: Loss = field(default_factory=Squared)
    any_classes: bool = False  # two of them make the loss binomial
    # Of a categorical target: its levels, if they have an order, and else none.
    class_order: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()  # on how it is taken
    drop_untargeted: bool = False  # whatever `missing` says
    kept: frozenset[str] = frozenset()  # inputs even if they give the weights, groups or time
    formula: Formula | None = None

    def keeping(self, keep: object) -> Self:
        """With the columns that the argument `keep` names."""
        if keep is None:
            return self
        names = keep if isinstance(keep, Collection) and not isinstance(keep, str) else [keep]
        return replace(self, kept=frozenset(name for name in names if isinstance(name, str)))

    def to_learn_from(self) -> Self:
        """For a method that finds its own terms: in every column, unless a formula chooses."""
        return replace(self, formula=replace(self.formula or parse("~ ."), learnt=True))

    @property
    def learns_terms(self) -> bool:
        return self.formula is not None and self.formula.learnt

    @property
    def worded(self) -> set[str]:
        return self.formula.worded() if self.formula else set()

    @property
    def unstreamable(self) -> str:
        """Why all the rows must be in memory at once, if they must."""
        if why := self.loss.unstreamable:
            return Message(
                Argument("family", self.loss.name), f" cannot be streamed, because {why}."
            )
        if self.worded:
            return "words() cannot be streamed, because its terms are too many to summarise."
        why = "An additive model cannot be streamed, because it sweeps the rows a hundred times."
        return why * self.learns_terms

    @property
    def asked_for(self) -> frozenset[str]:
        """The columns that are inputs because they were named."""
        return self.kept.union(self.formula.columns(()) if self.formula else ())

    def columns_among(self, names: Sequence[str], roles: dict[str, tuple[str, ...]]) -> list[str]:
        """Those that are inputs."""
        if self.formula is None:
            return self.unasked_among(names, roles)
        used = self.formula.columns(self.unasked_among(names, roles))
        return [name for name in names if name in used]

    def unasked_among(self, names: Sequence[str], roles: dict[str, tuple[str, ...]]) -> list[str]:
        """Those that are inputs with no formula, and that a formula's . stands for."""
        chosen = self.kept.difference(roles.get("y", ())).union(unclaimed(names, roles))
        return [name for name in names if name in chosen]

    def time_notices(self, roles: dict[str, tuple[str, ...]], numeric: bool) -> tuple[str, ...]:
        """A number that orders the rows often carries a trend, which the fit would then lack."""
        return tuple(
            Message(
                "Column ",
                Column(name),
                " orders the folds, and is not an input. To fit a trend in it, name it in ",
                Argument("keep"),
                " too.",
            )
            for name in roles.get("time", ())
            if numeric and name not in self.asked_for
        )

    def roles(self, find: Callable[[str], str]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The roles that name columns, and the roles that bring their own values."""
        named: dict[str, tuple[str, ...]] = {}
        given = {}
        for role in ROLES:
            value = getattr(self, role)
            if isinstance(value, str):
                named[role] = (find(value),)
            elif role in ("y", "strata") and _is_list_of_names(value):
                named[role] = tuple(map(find, value))
            elif value is not None:
                given[role] = value
        return named, given

    @property
    def one_dimensional(self) -> bool:
        if not self.loss.quadratic or self.learns_terms:
            return True
        if names_columns(self.y):
            return isinstance(self.y, str)
        return len(getattr(self.y, "shape", None) or np.asarray(self.y).shape) < 2


@dataclass(frozen=True, eq=False)
class InputColumns:
    """The columns that the fit uses, and what they hold."""

    names: tuple[str, ...]
    named: bool = True  # False for an array, whose columns are known by position
    text: tuple[str, ...] = ()
    orders: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of ordered categoricals
    notices: tuple[str, ...] = ()  # what the user should be warned of
    guessed: bool = False  # the kinds are from the first rows, and a later cell may disagree
    dates: dict[str, DateStyle] = field(default_factory=dict)  # those that a formula takes so
    draft: Draft | None = None

    def numbers_among(self, names: Collection[str]) -> list[str]:
        return [x for x in names if x in self.names and x not in self.text and x not in self.dates]

    def schema(self, na: tuple[str, ...]) -> Schema:
        """Before any levels are known."""
        if not (self.named or na):
            return _numbered(len(self.names))
        text = dict.fromkeys(self.text, tuple[str, ...]())
        return Schema(self.names, self.named, text, na=na, dates=self.dates)

    @classmethod
    def numbered(cls, count: int, formula: Formula | None) -> Self:
        names = _numbered(count).columns
        draft = Draft.of(formula, names, dict.fromkeys(names, "number")) if formula else None
        return cls(names, named=False, draft=draft)


@lru_cache(maxsize=1)
def _numbered(count: int) -> Schema:
    """Fits in a loop share it, and whatever it has worked out."""
    return Schema(tuple(f"x{place}" for place in range(count)), named=False)


@dataclass(frozen=True, eq=False)
class Table:
    """The user's data, ready to be read."""

    reader: Reader
    columns: InputColumns
    roles: dict[str, tuple[str, ...]] = field(default_factory=dict)
    in_memory: bool = True
    na: tuple[str, ...] = ()


def refuse_name(name: str) -> str:
    raise ColumnError(
        "An array has no column named ", Column(name), ". Pass the values, or a table as X."
    )


def names_columns(role: object) -> bool:
    return isinstance(role, str) or _is_list_of_names(role)


def _is_list_of_names(value: object) -> bool:
    return isinstance(value, list | tuple) and bool(value) and isinstance(value[0], str)


def labels_or_names(X: Any, values: Any) -> Any:
    """A list of words as an array, if it holds labels: names do not repeat, and are X's own."""
    if not _is_list_of_names(values):
        return values
    known = getattr(X, "column_names", None) or getattr(X, "columns", ())
    named = {folded(str(name)) for name in known}.intersection(folded(str(x)) for x in values[:3])
    return values if named and len(set(values)) == len(values) else np.array(values, object)


def unclaimed(names: Sequence[str], roles: dict[str, tuple[str, ...]]) -> list[str]:
    claimed = {name for each in roles.values() for name in each}
    return [name for name in names if name not in claimed]
