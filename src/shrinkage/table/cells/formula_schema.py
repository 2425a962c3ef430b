"""The schema of a formula. Its `columns` are the formula's terms, so each is a unit as text is.

Under words(), each word is one.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, chain
from typing import Self

import numpy as np

from shrinkage.arrays import Index, Mask
from shrinkage.errors import ShrinkageError
from shrinkage.table.cells.schema import MOST_DENSE, MOST_DENSE_A_COLUMN, Schema
from shrinkage.terms.coding import Term, Terms
from shrinkage.terms.expressions import Name, columns_in
from shrinkage.terms.factors import Levels, Season, Words, only_levels
from shrinkage.terms.formula import Transform, parse

USUAL_WORDS = 16  # in a text
_NONE = np.zeros(0, bool)  # a formula may have no terms


@dataclass(frozen=True, eq=False, kw_only=True)
class FormulaSchema(Schema):
    """`levels` has the terms that only cross levels, each with a name for every cell."""

    formula: Terms
    raw: Schema
    transform: Transform | None = None  # of the target
    learnt: bool = False  # each term is a table that the method found, and no formula spells

    @classmethod
    def of(cls, formula: Terms, raw: Schema, transform: Transform | None) -> Self:
        levels, orders = {}, {}
        for term in formula.terms:
            if formula.amounts(term) or formula.words(term):
                continue
            own = formula.levels(term)
            levels[term.name] = tuple(
                ":".join(factor.levels[place] for factor, place in zip(own, cell, strict=True))
                for cell in term.cells.tolist()
            )
            if len(own) == 1 and isinstance(argument := own[0].argument, Name):
                orders[term.name] = raw.orders.get(argument.column, ())
        met = {
            each.argument.column: each.levels
            for each in formula.factors
            if isinstance(each, Levels) and isinstance(each.argument, Name)
        }
        # New rows must not pass long ids through float64 either, so they are read as text.
        text = {
            *raw.levels,
            *(x for x in only_levels(formula.factors) if raw.named and any(map(is_long, met[x]))),
        }
        levels_of = {name: met.get(name, ()) for name in raw.columns if name in text}
        raw = replace(raw, levels=levels_of, orders={})
        labels = ((x.labels() if (x := formula.words(term)) else [""]) for term in formula.terms)
        named = zip(formula.terms, labels, strict=True)
        names = tuple(term.name + label for term, own in named for label in own)
        orders = {name: order for name, order in orders.items() if order}
        return cls(names, True, levels, None, orders, formula=formula, raw=raw, transform=transform)

    @property
    def inputs(self) -> Schema:
        return self.raw

    @cached_property
    def sources(self) -> tuple[tuple[str, ...], ...]:
        def of(term: Term) -> Iterator[str]:
            for place in term.factors:
                yield from columns_in(self.formula.factors[place].argument)

        each = {term: tuple(dict.fromkeys(of(term))) for term in self.formula.terms}
        return tuple(map(each.__getitem__, self.term_of))

    @cached_property
    def term_of(self) -> list[Term]:
        """For each of `columns`."""
        formula = self.formula
        return [x for x in formula.terms for _ in range(x.width if formula.words(x) else 1)]

    @cached_property
    def word_terms(self) -> Index:
        own = (self.terms_of(x) for x in self.formula.terms if self.formula.words(x))
        return np.asarray(np.r_[np.zeros(0, int), *own])

    @cached_property
    def amounts(self) -> list[str]:
        """The user's columns that the terms use, but for those of text."""
        used = {name for each in self.formula.factors for name in columns_in(each.argument)}
        return [name for name in self.raw.columns if name in used and name not in self.raw.levels]

    @cached_property
    def measured(self) -> set[str]:
        """The columns whose size counts, and not only their level or their time of year."""
        factors = (x for x in self.formula.factors if not isinstance(x, Levels | Season | Words))
        return {name for each in factors for name in columns_in(each.argument, (Name,))}

    def spelled(self, name: str) -> str:
        """zone:area is area:zone, and spline(x) is spline(x, df=5)."""
        if name in self.columns:
            return name
        if self.learnt:
            return next((x for x in self.columns if x.split(":") == name.split(":")[::-1]), name)
        with suppress(ShrinkageError, ValueError):
            (product,) = parse(name).products(())
            for term in self.formula.terms:
                own = [self.formula.factors[place] for place in term.factors]
                if len(own) == len(product) and all(
                    any(
                        asked.key == each.key
                        or (isinstance(each, Levels) and asked.key == each.argument)
                        for each in own
                    )
                    for asked in product
                ):
                    return term.name
        return name

    def indicated(self, column: str) -> tuple[str, ...]:
        terms = self.text_terms[column]
        return self.levels[column][terms.start - terms.stop :]

    @cached_property
    def terms(self) -> tuple[str, ...]:
        return self.formula.names

    @cached_property
    def starts(self) -> Index:
        widths = ([1] * x.width if self.formula.words(x) else [x.width] for x in self.formula.terms)
        return np.cumsum([0, *chain.from_iterable(widths)])

    @cached_property
    def _term_starts(self) -> dict[Term, int]:
        widths = (term.width for term in self.formula.terms)
        return dict(zip(self.formula.terms, accumulate(widths, initial=0), strict=False))

    @cached_property
    def numeric_terms(self) -> Index:
        """Those of the terms that have no levels."""
        plain = np.array(list(map(self.formula.is_dense, self.formula.terms)), bool)
        return np.flatnonzero(plain.repeat([term.width for term in self.formula.terms]))

    @property
    def by_level(self) -> list[tuple[int, int]]:
        own = (x for x in self.formula.terms if not self.formula.is_dense(x))
        return [(term.width, term.slots.shape[1]) for term in own]

    @cached_property
    def sparse(self) -> bool:
        indicators = len(self.terms) - len(self.numeric_terms)
        return (
            len(self.word_terms) > 0
            or indicators > MOST_DENSE + MOST_DENSE_A_COLUMN * self._entries
        )

    @property
    def row_numbers(self) -> int:
        return 2 * self._entries if self.sparse else len(self.terms)

    def references(self, intercept: bool) -> Mask:
        return np.concatenate([_NONE, *(term.implied for term in self.formula.terms)])

    @property
    def own_scale(self) -> Mask:
        return np.concatenate([_NONE, *map(self.formula.own_scale, self.formula.terms)])

    def shares(self, column: str) -> dict[str, float]:
        """Of the rows at each of its levels. It has none unless a term takes it as levels."""
        for term in self.formula.terms:
            for place, factor in enumerate(self.formula.levels(term)):
                if factor.argument == Name(column) and column not in self.raw.dates:
                    shares = np.bincount(term.cells[:, place], term.shares)
                    return dict(zip(factor.levels, shares.tolist(), strict=True))
        return {}

    def terms_of(self, term: Term) -> slice:
        return slice(start := self._term_starts[term], start + term.width)

    @cached_property
    def _entries(self) -> int:
        """That one row can have."""
        formula = self.formula
        return sum(
            min(USUAL_WORDS if formula.words(x) else x.slots.shape[1], x.width)
            for x in formula.terms
        )


def is_long(level: str) -> bool:
    """Whether it is a whole number with more digits than a float64 is sure to hold."""
    return len(level) > 15 and level.removeprefix("-").isdecimal()
