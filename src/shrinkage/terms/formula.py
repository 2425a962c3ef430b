"""A formula that has been read: its target, and the products of factors that it asks for."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import comb
from typing import Literal, Self, TypeAlias

from shrinkage.errors import ColumnError, SettingError, TooLargeError
from shrinkage.messages import Argument
from shrinkage.terms.expressions import OF_DATES, Name, columns_in
from shrinkage.terms.factors import Amount, Factor, Levels, Words
from shrinkage.terms.syntax import COMPARING, Node, mistake, sides
from shrinkage.terms.vocabulary import Vocabulary

MOST_TERMS = 50_000
MOST_FACTORS = 12  # in one term
_OF_EACH = ("spline", "poly", "missing")  # which take a . for every column of numbers
_MOST_STEPS = 20 * MOST_TERMS  # a formula may also make the same few terms over and over

Transform: TypeAlias = Literal["log", "log1p"]
Product: TypeAlias = tuple[Factor, ...]
_Products: TypeAlias = dict[frozenset[int], tuple[int, ...]]  # each, with its factors in order


@dataclass(frozen=True)
class Formula:
    text: str
    targets: tuple[Node, ...]  # the names on the left
    transform: Transform | None
    right: Node
    intercept: bool
    order: tuple[str, ...] = ()  # X's columns, if it has no others than those of the terms
    learnt: bool = False  # the method finds each factor's shape, and takes a date as it is

    @property
    def is_constant(self) -> bool:
        """Whether it asks for the intercept alone, as y ~ 1 does."""
        return self.intercept and all(_of_intercept(x) is not None for x in _summands(self.right))

    def names(self) -> list[Node]:
        """Wherever the right side names a column."""
        return list(_names(self.right))

    def worded(self) -> set[str]:
        """The columns that it takes for free text."""
        calls = (x for x in self.right.walk() if x.kind == "call" and x.word == "words")
        return {part.word for call in calls for part in call.parts[:1]}

    def columns(self, dot: Sequence[str], others: Collection[str] = ()) -> set[str]:
        """Those that the terms use."""
        factors = {factor for product in self.products(dot, others) for factor in product}
        return {name for factor in factors for name in columns_in(factor.argument)}

    def dates(self) -> set[str]:
        """The columns that it takes for dates."""
        calls = (x for x in self.right.walk() if x.kind == "call" and x.word in OF_DATES)
        return {call.parts[0].word for call in calls}

    def renamed(self, find: Callable[[str], str]) -> Self:
        """With the right side's columns spelled as the table has them."""

        def rename(node: Node) -> Node:
            if node.kind == "name":
                return replace(node, word=self.found(node, find))
            own = 1 if node.kind == "call" else len(node.parts)
            return replace(node, parts=(*map(rename, node.parts[:own]), *node.parts[own:]))

        return replace(self, right=rename(self.right))

    def found(self, node: Node, find: Callable[[str], str]) -> str:
        try:
            return find(node.word)
        except ColumnError as cause:
            raise ColumnError(mistake(self.text, node.position, cause.message)) from None

    def products(self, dot: Sequence[str], others: Collection[str] = ()) -> list[Product]:
        """Single factors first, as in R.

        `dot` is the columns that a . stands for, and `others` those of them that are not numbers.
        """
        worded = self.worded()
        dot = [name for name in dot if name not in worded]
        expansion = _Expansion(Vocabulary(self.text), dot, others)
        found = sorted(expansion.of(self.right).values(), key=len)
        products = [tuple(expansion.factors[place] for place in each) for each in found]
        if any(isinstance(x, Words) for each in products if len(each) > 1 for x in each):
            raise SettingError(
                "In ", Argument("formula"), ", words() cannot be crossed with a term."
            )
        # A column's levels say all that its number does, so a . does not add the number.
        levels = {
            each.argument for each, *more in products if isinstance(each, Levels) and not more
        }
        implied = levels.difference(expansion.named)
        products = [each for each in products if len(each) > 1 or each[0].key not in implied]
        return self._in_order(products) if len(products) == len(self.order) else products

    def _in_order(self, products: list[Product]) -> list[Product]:
        """With one term for each column, tools like SHAP pair `coef_` with X by position."""
        by_column = {
            tuple(columns_in(first.argument)): (first,)
            for first, *more in products
            if type(first) is Amount and not more
        }
        found = [by_column.get((name,)) for name in self.order]
        return products if None in found else list(filter(None, found))


def parse(text: object) -> Formula:
    """Any mistake that can be told without the table is refused here."""
    if not isinstance(text, str):
        raise SettingError(
            Argument("formula"), f" must be text like 'y ~ a + log(b)', not {type(text).__name__}."
        )
    return _parsed(text)


@lru_cache(maxsize=16)
def _parsed(text: str) -> Formula:
    left, right = sides(text)
    vocabulary = Vocabulary(text)
    targets, transform = _left_side(left, vocabulary)
    intercept = True
    for part in _summands(right):
        intercept = intercept if (says := _of_intercept(part)) is None else says
    formula = Formula(text, targets, transform, right, intercept)
    formula.products(())
    return formula


def _left_side(
    left: Node | None, vocabulary: Vocabulary
) -> tuple[tuple[Node, ...], Transform | None]:
    names, transforms = [], set[Transform | None]()
    for part in () if left is None else _summands(left):
        vocabulary.refuse_no_term(part)
        logged = part.kind == "call" and part.word in ("log", "log1p") and len(part.parts) == 1
        names.append(part.parts[0] if logged else part)
        transforms.add(None if not logged else "log" if part.word == "log" else "log1p")
        if names[-1].kind != "name":
            raise vocabulary.refusal(part, "the left side is a column: y, log(y) or log1p(y).")
        if len(transforms) > 1:
            raise vocabulary.refusal(part, "several targets must all have the same function.")
    return tuple(names), next(iter(transforms), None)


def _summands(node: Node) -> tuple[Node, ...]:
    return node.parts if node.is_sign("+") else (node,)


def _of_intercept(node: Node) -> bool | None:
    """+ 1 asks for one, and + 0 or - 1 for none."""
    number = node.parts[0] if node.is_sign("-") else node
    if number.kind != "number" or float(number.word) not in (0, 1):
        return None
    return bool(float(number.word)) == (number is node)


def _names(node: Node) -> Iterable[Node]:
    if node.kind == "name":
        yield node
    for part in node.parts[:1] if node.kind == "call" else node.parts:
        yield from _names(part)


class _Expansion:
    def __init__(self, vocabulary: Vocabulary, dot: Sequence[str], others: Collection[str]) -> None:
        self._vocabulary, self._dot, self._steps = vocabulary, dot, 0
        self._numbers = [name for name in dot if name not in others]
        self._places: dict[Hashable, int] = {}
        self.factors: list[Factor] = []
        self.named: set[Hashable] = set()  # the factors that are written out

    def of(self, node: Node, outermost: bool = True) -> _Products:
        found: _Products = {}
        for part in _summands(node):
            if outermost and _of_intercept(part) is not None:
                continue
            if part.is_sign("-"):
                for key in self._part(part.parts[0]):
                    found.pop(key, None)
            else:
                for key, product in self._part(part).items():
                    found.setdefault(key, product)
            self._spend(part, 1, len(found))
        return found

    def _part(self, node: Node) -> _Products:
        if node.word in _OF_EACH and node.parts and node.parts[0].is_sign("."):
            return self._of_each(node)
        if node.kind in ("name", "call"):
            factor = self._vocabulary.factor(node)
            self.named.add(factor.key)
            return self._alone([factor])
        if node.is_sign("."):
            self._spend(node, len(self._dot), len(self._dot))
            return self._alone(Amount(name, Name(name)) for name in self._dot)
        if node.is_sign("("):
            return self.of(node.parts[0], outermost=False)
        if node.is_sign(":", "*"):
            left, right = map(self._part, node.parts)
            crossed = self._crossed(node, left, right)
            return crossed if node.word == ":" else left | right | crossed
        if node.is_sign("^"):
            return self._power(node, *node.parts)
        advice = {
            "/": "a / stands only within arithmetic, as in I(a / b).",
            "-": "a - takes away a whole term, as in a*b - a:b. Arithmetic goes in I().",
            **dict.fromkeys(COMPARING, "a comparison goes in I(), as in I(age > 60)."),
        }.get(node.word if node.kind == "sign" else "", "expected a column or a term.")
        quoting = " A column's name goes in `backticks`, not quotes." * (node.kind == "text")
        raise self._vocabulary.refusal(node, advice + quoting)

    def _of_each(self, node: Node) -> _Products:
        def of(name: str) -> Factor:
            column = Node("name", name, node.position)
            return self._vocabulary.factor(replace(node, parts=(column, *node.parts[1:])))

        of("x")  # so that a mistake is found even with no columns
        self._spend(node, len(self._numbers), len(self._numbers))
        return self._alone(map(of, self._numbers))

    def _alone(self, factors: Iterable[Factor]) -> _Products:
        places = []
        for factor in factors:
            places.append(self._places.setdefault(factor.key, len(self.factors)))
            if places[-1] == len(self.factors):
                self.factors.append(factor)
            elif isinstance(factor, Levels) and factor.reference is not None:
                self.factors[places[-1]] = factor
        return {frozenset([place]): (place,) for place in places}

    def _power(self, node: Node, base: Node, power: Node) -> _Products:
        if not base.is_sign("(", "."):  # R would silently read x^2 as x
            problem = f"^ crosses the terms of a sum. For a power, write I({node})."
            raise self._vocabulary.refusal(node, problem)
        if power.kind != "number" or not float(power.word).is_integer() or float(power.word) < 1:
            raise self._vocabulary.refusal(power, "^ takes a whole number, as in (a + b + c)^2.")
        found = own = self._part(base)
        order = min(int(float(power.word)), len(own), MOST_FACTORS + 1)
        self._spend(node, 0, sum(comb(len(own), size + 1) for size in range(order)))
        for _ in range(order - 1):
            found = self._crossed(node, found, own) | found
        return dict(sorted(found.items(), key=lambda item: len(item[0]) > 1))

    def _crossed(self, node: Node, left: _Products, right: _Products) -> _Products:
        pairs = len(left) * len(right)
        self._spend(node, pairs, pairs // (MOST_FACTORS if left.keys() & right.keys() else 1))
        found: _Products = {}
        for key, first in left.items():
            for other, second in right.items():
                if (both := key | other) not in found:
                    found[both] = first + tuple(place for place in second if place not in key)
        if max(map(len, found), default=0) > MOST_FACTORS:
            problem = f"a term may multiply {MOST_FACTORS} factors at most."
            raise self._vocabulary.refusal(node, problem)
        return found

    def _spend(self, node: Node, steps: int, terms: int) -> None:
        self._steps += steps
        if terms > MOST_TERMS or self._steps > _MOST_STEPS:
            problem = f"this makes too many terms, over {MOST_TERMS:,}. Cross fewer columns."
            raise TooLargeError(mistake(self._vocabulary.text, node.position, problem))
