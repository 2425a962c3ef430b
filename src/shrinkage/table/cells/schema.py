"""Which terms the input columns become."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from shrinkage.arrays import Index, Mask
from shrinkage.terms.calendar import DateStyle
from shrinkage.terms.expressions import Missing

MISSING_LEVEL = "(missing)"
MOST_DENSE, MOST_DENSE_A_COLUMN = 64, 4  # indicators: up to here, BLAS is quicker despite the zeros


@dataclass(frozen=True, eq=False)
class Schema:
    """The input columns, and the levels of those that are text."""

    columns: tuple[str, ...]
    named: bool  # False for an array, whose columns are known by position
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    every_level_of: str | None = None  # the text column that stands in for a missing intercept
    orders: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the user's, of some levels
    na: tuple[str, ...] = ()  # the user's own codes for a missing cell
    dates: dict[str, DateStyle] = field(default_factory=dict)  # the columns that a formula takes so
    spans_are_ticks: bool = False  # formats 1 and 2 read a file's spans of time as they are stored
    ids_are_floats: bool = False  # and format 2 rounds the long whole numbers of C(x)
    indicators: tuple[str, ...] = ()  # the inputs whose gaps the last of `columns` mark

    @property
    def inputs(self) -> "Schema":
        """Of the columns as the user has them, from which a formula would make its own."""
        return self._unmarked if self.indicators else self

    @cached_property
    def _unmarked(self) -> "Schema":
        return replace(self, columns=self.columns[: -len(self.indicators)], indicators=())

    def marking(self, names: Sequence[str]) -> "Schema":
        """With a column missing(x) for each of these."""
        added, taken = [], set(self.columns)
        for name in names:
            added.append(str(Missing(name)))
            while added[-1] in taken:
                added[-1] += "'"
        return replace(self, columns=(*self.columns, *added), indicators=tuple(names))

    @cached_property
    def marked_terms(self) -> Index:
        """For each of `indicators`, the first term that is made of its column."""
        if not self.indicators:
            return np.empty(0, int)
        first: dict[str, int] = {}
        for start, names in zip(self.starts.tolist(), self.sources, strict=False):
            first |= {name: start for name in names if name not in first}
        return np.array([first[name] for name in self.indicators], int)

    @cached_property
    def sources(self) -> tuple[tuple[str, ...], ...]:
        """For each of `columns`, those of the user's from which it is made."""
        return tuple((name,) for name in (*self.inputs.columns, *self.indicators))

    @cached_property
    def used_inputs(self) -> tuple[str, ...]:
        """The user's columns from which some term is made, in the order of the terms."""
        return tuple(dict.fromkeys(name for names in self.sources for name in names))

    @property
    def word_terms(self) -> Index:
        return np.zeros(0, int)

    def spelled(self, name: str) -> str:
        """As `columns` has it, where one column can be named in several ways."""
        return name

    @property
    def own_scale(self) -> Mask:
        """The terms that are made on the scale on which they are best penalised."""
        return np.zeros(len(self.terms), bool)

    def indicated(self, column: str) -> tuple[str, ...]:
        """The levels that have an indicator: of two, only the last."""
        levels = self.levels[column]
        return levels[1:] if len(levels) == 2 and column != self.every_level_of else levels

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """All different: beside a column named z[A], the level A of z is z['A']."""
        if not self.levels:
            return self.columns
        terms, taken = [], set(self.columns).difference(self.levels)
        for column in self.columns:
            if column not in self.levels:
                terms.append(column)
                continue
            for level in self.indicated(column):
                while f"{column}[{level}]" in taken:
                    level = f"'{level}'"
                terms.append(f"{column}[{level}]")
                taken.add(terms[-1])
        return tuple(terms)

    def display_order(self, terms: Index) -> Index:
        """Places in `terms`: the levels of each ordered categorical swap into their own order."""
        shown = np.arange(len(terms))
        for column, order in self.orders.items():
            owner = self.columns.index(column)
            ranks = {level: rank for rank, level in enumerate(order)}
            own = np.array([ranks.get(level, len(order)) for level in self.indicated(column)])
            places = np.flatnonzero(self.owners[terms] == owner)
            shown[places] = places[np.argsort(own[terms[places] - self.starts[owner]])]
        return shown

    @cached_property
    def starts(self) -> Index:
        """Column j owns the terms from starts[j] up to starts[j + 1]."""
        if not self.levels:
            return np.arange(len(self.columns) + 1)
        widths = (len(self.indicated(name)) if name in self.levels else 1 for name in self.columns)
        return np.cumsum([0, *widths])

    @cached_property
    def owners(self) -> Index:
        """The column of each term."""
        return np.arange(len(self.columns)).repeat(self.starts[1:] - self.starts[:-1])

    @cached_property
    def numeric_terms(self) -> Index:
        """The term of each column that is not text."""
        return self.starts[:-1][[name not in self.levels for name in self.columns]]

    @cached_property
    def text_terms(self) -> dict[str, slice]:
        runs = map(slice, self.starts.tolist(), self.starts[1:].tolist())
        pairs = zip(self.columns, runs, strict=False)
        return {name: terms for name, terms in pairs if name in self.levels}

    @property
    def by_level(self) -> list[tuple[int, int]]:
        """For each column with terms for each level: how many they are, and how many a row has."""
        return [(terms.stop - terms.start, 1) for terms in self.text_terms.values()]

    @cached_property
    def sparse(self) -> bool:
        """Whether there are so many levels that training rows are held as a sparse matrix."""
        indicators = sum(len(self.indicated(name)) for name in self.levels)
        return indicators > MOST_DENSE + MOST_DENSE_A_COLUMN * len(self.inputs.columns)

    @property
    def row_numbers(self) -> int:
        """The room that one training row takes, with a sparse matrix's indices."""
        return 2 * len(self.columns) if self.sparse else len(self.terms)

    def references(self, intercept: bool) -> Mask:
        """The terms that unpenalised methods leave out, because the others imply them."""
        chosen = np.diff(self.starts) > 1
        if self.every_level_of is not None and not intercept:
            chosen[self.columns.index(self.every_level_of)] = False
        references = np.zeros(len(self.terms), bool)
        references[self.starts[:-1][chosen]] = True
        return references


def in_order(levels: Collection[str]) -> tuple[str, ...]:
    """Numbers by value, so that 2 comes before 10; other text by its letters; missing last."""
    present = sorted(level for level in levels if level != MISSING_LEVEL)
    if all(level.removeprefix("-").replace(".", "", 1).isdecimal() for level in present):
        present.sort(key=float)
    return (*present, MISSING_LEVEL) if MISSING_LEVEL in levels else tuple(present)
