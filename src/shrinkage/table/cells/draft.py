"""A formula's terms once the columns' kinds are known, and before the rows have been surveyed."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from shrinkage.arrays import Matrix
from shrinkage.errors import ColumnError, SettingError
from shrinkage.files import Kind
from shrinkage.files.cells import HOLDS_SPANS
from shrinkage.messages import Column, Part
from shrinkage.terms.coding import level_places
from shrinkage.terms.expressions import OF_DATES, Missing, Name
from shrinkage.terms.factors import Amount, Factor, Levels, Spline, Words, gapless
from shrinkage.terms.formula import Formula
from shrinkage.terms.syntax import Node, mistake


@dataclass(frozen=True, eq=False)
class Draft:
    factors: tuple[Factor, ...]
    products: tuple[tuple[int, ...], ...]  # each term's places among the factors
    to_learn: tuple[tuple[int, ...], ...] = ()  # the same, where the method finds their shapes
    optional: frozenset[Missing] = frozenset()  # of missing(.), which needs a column to have gaps

    @classmethod
    def of(cls, formula: Formula, dot: Sequence[str], kinds: Mapping[str, Kind]) -> Self:
        wanted = formula.products(dot, not_numbers(kinds))
        if formula.learnt and formula.worded():
            raise SettingError(
                "An additive model has no table for words(). Use the lasso or ridge."
            )
        bare = {each.name for own in wanted for each in own if each.argument == Name(each.name)}
        whole = {name for name in bare if formula.learnt and kinds[name] == "date"}
        _require_kinds(formula, formula.right, kinds, bare - whole, None)
        places: dict[Hashable, int] = {}
        factors: list[Factor] = []

        def place_of(factor: Factor) -> int:
            is_bare = factor.argument == Name(factor.name) and factor.name not in whole
            if is_bare and kinds[factor.name] != "number":
                factor = Levels(factor.name, factor.argument)
            place = places.setdefault(factor.key, len(factors))
            if place == len(factors):
                factors.append(factor)
            elif isinstance(factor, Levels) and factor.reference is not None:
                factors[place] = Levels(factors[place].name, factor.argument, factor.reference)
            return place

        products: dict[frozenset[int], tuple[int, ...]] = {}
        for product in wanted:
            own = tuple(dict.fromkeys(map(place_of, product)))
            products.setdefault(frozenset(own), own)
        if formula.learnt:  # the rows are then read with no terms at all
            plain = (x if isinstance(x, Levels) else _plain(x) for x in factors)
            return cls(tuple(plain), (), tuple(products.values()))
        named = {each.argument for own in formula.products(()) for each in own}
        unnamed = (x.argument for x in factors if x.argument not in named)
        optional = frozenset(x for x in unnamed if isinstance(x, Missing))
        return cls(tuple(factors), tuple(products.values()), optional=optional)

    @property
    def crossings(self) -> list[tuple[int, ...]]:
        """Each set of levels that a term crosses."""
        found = (level_places(self.factors, product) for product in self.products)
        return list(dict.fromkeys(filter(None, found)))

    def without_idle(self, sums: Matrix) -> Self:
        """`sums` are each factor's total, and that of its weights."""
        idle = {
            place
            for place, factor in enumerate(self.factors)
            if factor.argument in self.optional and sums[place, 0] == 0 < sums[place, 1]
        }
        return replace(self, products=tuple(x for x in self.products if not idle.intersection(x)))

    def marking(self, names: Sequence[str]) -> tuple[Self, tuple[str, ...]]:
        """With a term missing(x) for each of these that the formula has none for; and those."""
        unmarked = gapless(self.factors)
        names = tuple(name for name in names if unmarked[name])
        added = [Amount(str(Missing(name)), Missing(name)) for name in names]
        products = ((len(self.factors) + place,) for place in range(len(added)))
        return type(self)((*self.factors, *added), (*self.products, *products)), names

    def fills(self, missing: str) -> bool:
        """Whether a gap may have to be filled, now or in prediction."""
        return missing != "error" or bool(self.optional) or not all(gapless(self.factors).values())

    def needs_survey(self, missing: str) -> bool:
        """A term that is one amount alone can be filled with its own mean, as a column is."""
        if any(isinstance(each, Levels | Spline | Words) for each in self.factors):
            return True
        plain = all(len(own) == 1 and type(self.factors[own[0]]) is Amount for own in self.products)
        return self.fills("error") or (missing != "error" and not plain)


def not_numbers(kinds: Mapping[str, Kind]) -> set[str]:
    return {name for name, kind in kinds.items() if kind != "number"}


def _plain(factor: Factor) -> Amount:
    """Its argument alone, since a spline's or a power's shape is then found anyway."""
    name = factor.name if type(factor) is Amount else str(factor.argument)
    return Amount(
        factor.argument.column if isinstance(factor.argument, Name) else name, factor.argument
    )


def _require_kinds(
    formula: Formula, node: Node, kinds: Mapping[str, Kind], bare: set[str], function: str | None
) -> None:
    """`function` is the call that the node is an argument of, or "I" within any arithmetic.

    `bare` is the columns that terms use as they are, and not those that a - takes away.
    """
    if node.kind != "name":
        inner = node.word if node.kind == "call" else function and "I"
        for part in node.parts[:1] if node.kind == "call" else node.parts:
            _require_kinds(formula, part, kinds, bare, inner)
        return
    kind, name = kinds.get(node.word), str(node)
    fault: Part = ""
    if function is None and node.word not in bare:
        return
    if kind == "empty":
        fault = " has no values."
    elif kind == "span":
        fault = HOLDS_SPANS
    elif kind is None or function == "missing":
        return
    elif function == "words":
        fault = " holds numbers or dates, and words needs text." * (kind not in ("text", "id"))
    elif function in OF_DATES:
        held = "numbers" if kind == "number" else "other text"
        fault = f" holds {held}, and {function} needs dates." * (kind != "date")
    elif kind == "date":
        fault = f" holds dates. Use days({name}), year, month, weekday, hour or season."
    elif kind != "number" and function not in (None, "C"):
        fault = " holds text, and only numbers can be used here."
    if fault:
        raise ColumnError(mistake(formula.text, node.position, "column ", Column(node.word), fault))
