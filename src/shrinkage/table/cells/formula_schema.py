"""The schema of a formula. Its `columns` are the formula's terms, so each is a unit as text is."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from shrinkage.arrays import Index, Mask
from shrinkage.errors import ShrinkageError
from shrinkage.table.cells.schema import MOST_DENSE, MOST_DENSE_A_COLUMN, Schema
from shrinkage.terms.coding import Term, Terms
from shrinkage.terms.expressions import Name, columns_in
from shrinkage.terms.factors import Levels, Season, only_levels
from shrinkage.terms.formula import Transform, parse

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
            if formula.amounts(term):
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
        names = tuple(term.name for term in formula.terms)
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

        return tuple(tuple(dict.fromkeys(of(term))) for term in self.formula.terms)

    @cached_property
    def amounts(self) -> list[str]:
        """The user's columns that the terms use, but for those of text."""
        used = {name for each in self.formula.factors for name in columns_in(each.argument)}
        return [name for name in self.raw.columns if name in used and name not in self.raw.levels]

    @cached_property
    def measured(self) -> set[str]:
        """The columns whose size counts, and not only their level or their time of year."""
        factors = (each for each in self.formula.factors if not isinstance(each, Levels | Season))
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
        return np.cumsum([0, *(term.width for term in self.formula.terms)])

    @cached_property
    def numeric_terms(self) -> Index:
        """Those of the terms that have no levels."""
        plain = np.array(list(map(self.formula.is_dense, self.formula.terms)), bool)
        return np.flatnonzero(plain[self.owners])

    @cached_property
    def sparse(self) -> bool:
        indicators = len(self.terms) - len(self.numeric_terms)
        return indicators > MOST_DENSE + MOST_DENSE_A_COLUMN * self._entries

    @property
    def row_numbers(self) -> int:
        return 2 * self._entries if self.sparse else len(self.terms)

    def references(self, intercept: bool) -> Mask:
        return np.concatenate([_NONE, *(term.implied for term in self.formula.terms)])

    @property
    def own_scale(self) -> Mask:
        return np.concatenate([_NONE, *map(self.formula.curved, self.formula.terms)])

    def shares(self, column: str) -> dict[str, float]:
        """Of the rows at each of its levels. It has none unless a term takes it as levels."""
        for term in self.formula.terms:
            for place, factor in enumerate(self.formula.levels(term)):
                if factor.argument == Name(column) and column not in self.raw.dates:
                    shares = np.bincount(term.cells[:, place], term.shares)
                    return dict(zip(factor.levels, shares.tolist(), strict=True))
        return {}

    def terms_of(self, term: Term) -> slice:
        place = self.formula.terms.index(term)
        return slice(*self.starts[place : place + 2].tolist())

    @cached_property
    def _entries(self) -> int:
        """That one row can have."""
        return sum(min(term.slots.shape[1], term.width) for term in self.formula.terms)


def is_long(level: str) -> bool:
    """Whether it is a whole number with more digits than a float64 is sure to hold."""
    return len(level) > 15 and level.removeprefix("-").isdecimal()
