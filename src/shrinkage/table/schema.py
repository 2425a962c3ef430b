"""Which terms the input columns become."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from shrinkage.arrays import Index, Mask

MISSING_LEVEL = "(missing)"


@dataclass(frozen=True, eq=False)
class Schema:
    """The input columns, and the levels of those that are text."""

    columns: tuple[str, ...]
    named: bool  # False for an array, whose columns are known by position
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    every_level_of: str | None = None  # the text column that stands in for a missing intercept

    def indicated(self, column: str) -> tuple[str, ...]:
        """The levels that have an indicator: of two, only the last."""
        levels = self.levels[column]
        return levels[1:] if len(levels) == 2 and column != self.every_level_of else levels

    @cached_property
    def terms(self) -> tuple[str, ...]:
        if not self.levels:
            return self.columns
        return tuple(term for column in self.columns for term in self._terms_of(column))

    @cached_property
    def starts(self) -> Index:
        """Column j owns the terms from starts[j] up to starts[j + 1]."""
        if not self.levels:
            return np.arange(len(self.columns) + 1)
        return np.cumsum([0, *(len(self._terms_of(column)) for column in self.columns)])

    @cached_property
    def owners(self) -> Index:
        """The column of each term."""
        return np.repeat(np.arange(len(self.columns)), np.diff(self.starts))

    def references(self, intercept: bool) -> Mask:
        """The terms that unpenalised methods leave out, because the others imply them."""
        chosen = np.diff(self.starts) > 1
        if self.every_level_of is not None and not intercept:
            chosen[self.columns.index(self.every_level_of)] = False
        references = np.zeros(len(self.terms), bool)
        references[self.starts[:-1][chosen]] = True
        return references

    def _terms_of(self, column: str) -> list[str]:
        if column not in self.levels:
            return [column]
        return [f"{column}[{level}]" for level in self.indicated(column)]


def in_order(levels: Collection[str]) -> tuple[str, ...]:
    """Numbers by value, so that 2 comes before 10; other text by its letters; missing last."""
    present = sorted(level for level in levels if level != MISSING_LEVEL)
    if all(level.removeprefix("-").replace(".", "", 1).isdecimal() for level in present):
        present.sort(key=float)
    return (*present, MISSING_LEVEL) if MISSING_LEVEL in levels else tuple(present)
