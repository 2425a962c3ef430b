"""Which numbers each term becomes, and which of them the earlier terms already imply.

A term's numbers are one for each cell of its levels and each piece of its amounts. Leave out the
factors that are at their reference, and what is left names a direction. If an earlier term has that
direction, the number is implied. Least squares drops all such, as R does. Other methods keep every
level alike, and drop only a repeated piece or the first of two levels, as for a text column.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, combinations, compress, product

import numpy as np

from shrinkage.arrays import Index, Mask, Matrix, Vector
from shrinkage.terms.expressions import Name
from shrinkage.terms.factors import Amount, Curve, Factor, Levels, Spline, Words
from shrinkage.terms.syntax import quoted

LEFT_OUT = -1
MOST_ELIMINATED = 2**28  # operations

Occupied = tuple[Index, Vector]  # each cell's levels, as (cells, factors), and its weight


@dataclass(frozen=True, eq=False)
class Term:
    name: str
    factors: tuple[int, ...]  # places among the formula's
    cells: Index  # (cells, its factors that are levels): those met in training; one if it has none
    shares: Vector  # of the rows, in each cell
    slots: Index  # (cells, pieces): each one's place among the term's numbers, or `LEFT_OUT`
    implied: Mask  # for each of those numbers

    @property
    def width(self) -> int:
        return len(self.implied)


@dataclass(frozen=True, eq=False)
class Terms:
    """A formula as it was settled on the training rows: all that evaluating it needs."""

    factors: tuple[Factor, ...]
    terms: tuple[Term, ...]

    def amounts(self, term: Term) -> list[Amount]:
        return [each for place in term.factors if isinstance(each := self.factors[place], Amount)]

    def levels(self, term: Term) -> list[Levels]:
        return [each for place in term.factors if isinstance(each := self.factors[place], Levels)]

    def words(self, term: Term) -> Words | None:
        return first if isinstance(first := self.factors[term.factors[0]], Words) else None

    def is_dense(self, term: Term) -> bool:
        """Whether a row has a value for each of its numbers, and not for only a few."""
        return not any(
            isinstance(self.factors[place], Levels | Curve | Words) for place in term.factors
        )

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Of all the terms' numbers, each different."""
        names = tuple(chain.from_iterable(map(self._names, self.terms)))
        if len(set(names)) == len(names):
            return names
        taken: dict[str, None] = {}
        for name in names:
            while name in taken:
                name += "'"
            taken[name] = None
        return tuple(taken)

    def own_scale(self, term: Term) -> Mask:
        """Which of a term's numbers are on a scale of their own: a spline's curves, and words."""
        if self.words(term):
            return np.ones(term.width, bool)
        amounts, pieces = self.amounts(term), np.nonzero(term.slots != LEFT_OUT)[1]
        return (pieces > 0) & (len(amounts) == 1 and isinstance(amounts[0], Spline))

    def _names(self, term: Term) -> Iterator[str]:
        factors = [self.factors[place] for place in term.factors]
        heads = [term.name] if len(factors) == 1 else list(map(_within_product, factors))
        labels = (
            [f"[{level}]" for level in each.levels] if isinstance(each, Levels) else each.labels()
            for each in factors
        )
        names = [[head + label for label in own] for head, own in zip(heads, labels, strict=True)]
        for cell, kept in zip(term.cells.tolist(), (term.slots != LEFT_OUT).tolist(), strict=True):
            places = iter(cell)
            choices = (
                [own[next(places)]] if isinstance(each, Levels) else own
                for each, own in zip(factors, names, strict=True)
            )
            yield from compress(map(":".join, product(*choices)), kept)


def whole_table(factors: Sequence[Factor], places: tuple[int, ...], shares: Matrix) -> Term:
    """A number for every cell and piece. `shares` has the rows' part in each, cell by cell."""
    own = [factors[place] for place in places]
    counts = [len(each.levels) for each in own if isinstance(each, Levels)]
    cells = np.indices(counts).reshape(len(counts), len(shares)).T.astype(int)
    slots = np.arange(shares.size).reshape(shares.shape)
    return Term(
        term_name(own), places, cells, shares.sum(axis=1), slots, np.zeros(slots.size, bool)
    )


def term_name(factors: Sequence[Factor]) -> str:
    return factors[0].name if len(factors) == 1 else ":".join(map(_within_product, factors))


def _within_product(factor: Factor) -> str:
    return quoted(factor.name) if factor.argument == Name(factor.name) else factor.name


def level_places(factors: Sequence[Factor], places: Sequence[int]) -> tuple[int, ...]:
    """Those of a term's factors that are levels."""
    return tuple(place for place in places if isinstance(factors[place], Levels))


def coded(
    factors: Sequence[Factor],
    products: Sequence[tuple[int, ...]],
    occupied: Mapping[tuple[int, ...], Occupied],
    intercept: bool,
) -> Terms:
    """A term that adds nothing at all to the others has no numbers, and is left out."""
    spanned: dict[Hashable, set[frozenset[int]]] = defaultdict(set)  # pieces → sets of factors
    spanned[frozenset()] = {frozenset()} if intercept else set()
    meanings = [each.meanings() if isinstance(each, Amount) else [] for each in factors]
    names = [term_name([factors[place] for place in each]) for each in products]
    repeats, made = Counter(names), {}

    def simplicity(place: int) -> tuple[int, int]:
        return len(products[place]), sum(len(meanings[each]) for each in products[place])

    for place in sorted(range(len(products)), key=simplicity):
        own, levels = products[place], level_places(factors, products[place])
        if isinstance(words := factors[own[0]], Words):
            made[place] = replace(
                whole_table(factors, own, np.zeros((1, len(words.rarity)))), shares=np.ones(1)
            )
            continue
        pieces = [
            frozenset(Counter(piece).items())
            for piece in product(*(meanings[each] for each in own if each not in levels))
        ]
        name = names[place]
        if repeats[name] > 1 and len(own) == 1:  # a column that is named like a term
            name = _within_product(factors[own[0]])
        cells = occupied[levels] if levels else (np.zeros((1, 0), int), np.ones(1))
        made[place] = _term(name, own, factors, cells, [spanned[piece] for piece in pieces])
        subsets = [
            frozenset(each) for n in range(len(levels) + 1) for each in combinations(levels, n)
        ]
        for piece in pieces:
            spanned[piece].update(subsets)
    terms = (made[place] for place in range(len(products)))
    return Terms(tuple(factors), tuple(term for term in terms if term.width))


def _term(
    name: str,
    own: tuple[int, ...],
    factors: Sequence[Factor],
    occupied: Occupied,
    spanned: list[set[frozenset[int]]],
) -> Term:
    (cells, weights), levels = occupied, level_places(factors, own)
    of_levels = (factors[place] for place in levels)
    many = np.array([len(each.levels) != 2 for each in of_levels if isinstance(each, Levels)], bool)
    implied = _known(cells > 0, levels, spanned)
    left_out = _known((cells > 0) | many, levels, spanned)
    if len(levels) > 1:
        for piece, known in enumerate(spanned):
            implied[:, piece] = _with_empty_cells(cells, levels, known, implied[:, piece])
    order = np.argsort(~left_out.all(axis=1), kind="stable")  # as a text column's first level is
    kept = ~left_out[order]
    slots = np.where(kept, kept.cumsum().reshape(kept.shape) - 1, LEFT_OUT)
    return Term(
        name, own, cells[order], weights[order] / weights.sum(), slots, implied[order][kept]
    )


def _known(away: Mask, levels: tuple[int, ...], spanned: list[set[frozenset[int]]]) -> Mask:
    """(cells, pieces): whether the direction of the factors that are `away` is already spanned."""
    if not levels:
        return np.array([[frozenset() in own for own in spanned]])
    patterns, of_cell = np.unique(away @ (1 << np.arange(len(levels))), return_inverse=True)
    directions = [
        frozenset(place for bit, place in enumerate(levels) if pattern >> bit & 1)
        for pattern in patterns.tolist()
    ]
    known: Mask = np.array([[each in own for own in spanned] for each in directions])[of_cell]
    return known


def _with_empty_cells(
    cells: Index, levels: tuple[int, ...], spanned: set[frozenset[int]], implied: Mask
) -> Mask:
    """Where no row has a cell that would be implied, as in nested levels, another stands in."""
    from scipy.linalg import qr

    margins = [
        np.unique(cells[:, [place in each for place in levels]], axis=0, return_inverse=True)[1]
        for each in spanned.intersection(
            frozenset(each) for n in range(len(levels)) for each in combinations(levels, n)
        )
    ]
    width = sum(int(each.max()) + 1 for each in margins)
    full = len(cells) == np.prod(cells.max(axis=0) + 1.0)
    if full or not margins or implied.all() or len(cells) * width**2 > MOST_ELIMINATED:
        return implied
    earlier = np.hstack([each.reshape(-1, 1) == np.arange(each.max() + 1) for each in margins])
    # Pivoting takes the longest row first: those already implied, and then the first in order.
    lengths = np.where(implied, 1e3, 1 - np.arange(len(cells)) / (1e3 * len(cells)))
    triangle, pivots = qr(earlier.T * lengths, mode="r", pivoting=True)
    chosen = implied.copy()
    chosen[pivots[: np.count_nonzero(np.abs(triangle.diagonal()) > 1e-6)]] = True
    return chosen
