"""What a formula must know of all the rows, and its terms as that settles them. y plays no part."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Self

import numpy as np

from shrinkage.arrays import CACHED_NUMBERS, Index, Mask, Vector, ratio, spans
from shrinkage.errors import DataError, SettingError, suggestion
from shrinkage.files.arrays import strings
from shrinkage.messages import Argument, Column, Message
from shrinkage.runtime import memory
from shrinkage.runtime.threads import parallel_map
from shrinkage.table.cells.draft import Draft
from shrinkage.table.cells.levels import UNSEEN, level_names, level_places
from shrinkage.table.cells.raw_cells import RawCells
from shrinkage.table.cells.schema import MISSING_LEVEL, in_order
from shrinkage.table.cells.words import Frequencies
from shrinkage.terms import coding
from shrinkage.terms.coding import Terms, term_name
from shrinkage.terms.expressions import counted_levels, evaluate
from shrinkage.terms.factors import Amount, Factor, Levels, Season, Spline, Words
from shrinkage.terms.quantiles import Histogram
from shrinkage.terms.splines import curves_of, knots_of

TERM_NUMBERS = 400  # the room that one of a term's numbers takes in any fit
FEWER_TERMS = "Cross fewer columns, or merge rare levels."
_TABLED = 2**20  # possible cells, beyond which only those that occur are numbered

Cell = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Findings:
    gaps: Counter[str]  # by column, in the rows kept
    sums: Vector  # (factors, 2): of each argument's values, and of their weights
    histograms: dict[int, Histogram]  # for each spline
    cells: dict[tuple[int, ...], Counter[Cell]]  # for each crossing: the weight in each
    words: dict[Hashable, Frequencies]  # by the factor's key

    @classmethod
    def of(
        cls,
        draft: Draft,
        cells: RawCells,
        gaps: Mapping[str, Mask],
        weights: Vector,
        fills: bool,
        in_memory: bool,
    ) -> Self:
        """A row of weight 0 takes no part. A value outside a domain is left for the encoder."""
        live = weights > 0
        every, crossings = live.all(), draft.crossings
        sums, histograms = np.zeros((len(draft.factors), 2)), {}
        levels: dict[int, tuple[Index, list[str]]] = {}

        words: dict[Hashable, Frequencies] = {}
        alone: dict[tuple[int, ...], Counter[Cell]] = {}

        def occupied_by(crossing: tuple[int, ...], room: int) -> Counter[Cell]:
            name = term_name([draft.factors[place] for place in crossing])
            return _occupied([levels[each] for each in crossing], weights, name, room)

        def survey(place: int) -> None:
            factor = draft.factors[place]
            if isinstance(factor, Levels):
                codes, values = cells.indexed(factor, judged=False)
                levels[place] = codes, level_names(values)
                if (place,) in crossings:
                    alone[place,] = occupied_by((place,), 0)
            elif isinstance(factor, Words):
                texts = cells.texts(factor.argument.column)
                words[factor.key] = Frequencies.of(texts, factor.longest, live, in_memory)
            elif fills or isinstance(factor, Spline):
                x = evaluate(factor.argument, cells, judged=False)
                if fills:
                    sums[place] = _weighted_sum(x, weights)
                if isinstance(factor, Spline):
                    histograms[place] = Histogram.of(x if every else x[live])

        parallel_map(survey, range(len(draft.factors)), len(cells) * len(draft.factors))
        occupied, room = {}, 0
        for crossing in crossings:
            occupied[crossing] = alone.get(crossing) or occupied_by(crossing, room)
            room += len(occupied[crossing])
            _require_room(room, "The formula")
        counts = Counter(
            {column: int(np.count_nonzero(own & live)) for column, own in gaps.items()}
        )
        return cls(+counts, sums, histograms, occupied, words)

    def __add__(self, other: Self) -> Self:
        cells = {key: own + other.cells[key] for key, own in self.cells.items()}
        _require_room(sum(map(len, cells.values())), "The formula")
        return type(self)(
            self.gaps + other.gaps,
            self.sums + other.sums,
            {place: own + other.histograms[place] for place, own in self.histograms.items()},
            cells,
            {key: own + other.words[key] for key, own in self.words.items()},
        )


def _weighted_sum(x: Vector, weights: Vector) -> tuple[float, float]:
    with np.errstate(over="ignore", invalid="ignore"):  # the fit reports a value that is too large
        if (gaps := np.isnan(x)).any():
            x, weights = np.where(gaps, 0, x), weights * ~gaps
        return float(np.einsum("i,i", weights, x)), float(weights.sum())


def _occupied(
    levels: list[tuple[Index, list[str]]], weights: Vector, name: str, room: int
) -> Counter[Cell]:
    keys, size = levels[0][0], len(levels[0][1])
    for codes, names in levels[1:]:
        keys, size = keys.astype(np.int64) * len(names) + codes, size * len(names)
        if size > _TABLED:
            distinct, keys = np.unique(keys, return_inverse=True)
            size = len(distinct)
    runs = spans(len(keys), 1, max(CACHED_NUMBERS, 8 * size))  # it would copy both whole
    totals = sum((np.bincount(keys[run], weights[run], size) for run in runs), np.zeros(size))
    used = np.flatnonzero(totals)
    _require_room(room + len(used), Message("With the term ", Column(name), ", the formula"))
    places = [used]
    if len(levels) > 1:
        rows = np.empty(size, np.intp)
        rows[keys] = np.arange(len(keys))
        places = [codes[rows[used]] for codes, _ in levels]
    spelled = (np.array(names, object)[own] for (_, names), own in zip(levels, places, strict=True))
    found = Counter[Cell]()
    for cell, weight in zip(zip(*spelled, strict=True), totals[used].tolist(), strict=True):
        found[cell] += weight
    return found


def _require_room(terms: int, subject: str) -> None:
    what = Message(subject, f" makes {terms:,} terms or more, which")
    memory.require(TERM_NUMBERS * terms, what, FEWER_TERMS)


def settled(draft: Draft, found: Findings | None, intercept: bool) -> Terms:
    """With no findings, of a draft that needs no survey."""
    factors, occupied = list(draft.factors), {}
    if found is not None:
        met: dict[int, set[str]] = {}
        for crossing, cells in found.cells.items():
            for place, levels in zip(crossing, zip(*cells, strict=True), strict=True):
                met.setdefault(place, set(levels))
        factors = [
            _with_levels(each, met.get(place, set()))
            if isinstance(each, Levels)
            else found.words[each.key].settled(each)
            if isinstance(each, Words)
            else _shaped(each, found, place)
            for place, each in enumerate(factors)
        ]
        occupied = {key: _numbered(factors, key, cells) for key, cells in found.cells.items()}
    pieces = [len(each.labels()) if isinstance(each, Amount) else 1 for each in factors]
    width = 0
    for product in draft.products:
        crossing = coding.level_places(factors, product)
        width += prod(pieces[each] for each in product) * len(
            occupied[crossing][0] if crossing else [()]
        )
    _require_room(width, "The formula")
    return coding.coded(factors, draft.products, occupied, intercept)


def _shaped(factor: Amount, found: Findings, place: int) -> Amount:
    if place >= len(found.sums):  # an indicator that the findings called for
        return factor
    total, weight = found.sums[place]
    if not isinstance(factor, Season):
        factor = replace(factor, fill=float(ratio(total, weight, otherwise=np.nan)))
    if not isinstance(factor, Spline):
        return factor
    if not len((histogram := found.histograms[place]).counts):
        raise DataError(
            f"{factor.argument} has no value in any row, so {factor.name} has no knots."
        )
    if max(-histogram.values(slice(1))[0], histogram.greatest) > 1e140:
        raise DataError(f"{factor.argument} holds values too large to square. Change its units.")
    knots = knots_of(histogram, factor.df)
    if factor.inner:
        knots = np.r_[histogram.values(slice(1)), factor.inner, histogram.greatest]
        if not np.all(np.diff(knots) > 0):
            raise DataError(
                f"The knots of {factor.name} must lie inside the range of {factor.argument}, "
                f"which is {knots[0]:g} to {knots[-1]:g}."
            )
    return replace(factor, knots=knots, curves=curves_of(histogram, knots))


def _with_levels(factor: Levels, met: set[str]) -> Levels:
    levels = in_order(met)
    if every := counted_levels(factor.argument):
        levels = tuple(level for level in (*every, MISSING_LEVEL) if level in met)
    if factor.reference is None:
        return replace(factor, levels=levels)
    place = level_places(strings([factor.reference]), levels)[0]
    if factor.reference == MISSING_LEVEL and MISSING_LEVEL in met:
        place = len(levels) - 1
    if place == UNSEEN:
        raise SettingError(
            *("In ", Argument("formula"), f", {factor.name} has no level {factor.reference!r}. "),
            suggestion(factor.reference, levels),
        )
    return replace(factor, levels=(levels[place], *levels[:place], *levels[place + 1 :]))


def _numbered(
    factors: list[Factor], crossing: tuple[int, ...], cells: Counter[Cell]
) -> coding.Occupied:
    places = []
    for own, levels in zip(crossing, zip(*cells, strict=True), strict=True):
        factor = factors[own]
        assert isinstance(factor, Levels)
        known = {level: place for place, level in enumerate(factor.levels)}
        places.append([known[level] for level in levels])
    order = np.lexsort(places[::-1])
    return np.array(places).T[order], np.array(list(cells.values()), float)[order]
