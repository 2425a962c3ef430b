"""A formula's terms for some rows: the one evaluator, for fitting, predicting and plotting."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache, partial, reduce
from itertools import product

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector, spans
from shrinkage.messages import Column, Message
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.table.cells.levels import UNSEEN, level_names, level_places
from shrinkage.table.cells.matrices import not_finite
from shrinkage.table.cells.raw_cells import RawCells, shared_out
from shrinkage.table.cells.words import Frequencies, counted, weighted
from shrinkage.table.encoding.coded import Coded
from shrinkage.table.encoding.encode import Repairs
from shrinkage.table.encoding.slopes import Counted, Sloped, Slopes
from shrinkage.terms.coding import LEFT_OUT, Term, Terms
from shrinkage.terms.coding import level_places as crossing_of
from shrinkage.terms.expressions import evaluate
from shrinkage.terms.factors import Amount, Curve, Factor, Levels, Words, gapless

CACHED_ROWS = 2**14
Output = tuple[Term, int]  # one piece of a term
_ONE = np.ones(1)
_TABLED = 2**20  # possible cells, beyond which they are searched for


def rows_with_gaps(gaps: Mapping[str, Mask], factors: Sequence[Factor]) -> Index:
    """Those that `missing` rules on. A gap is simply filled where missing() shows it."""
    strict = gapless(factors) if gaps else {}
    return np.flatnonzero(np.any([gaps[column] for column in gaps if strict[column]], axis=0))


def refuse_gaps(
    gaps: Mapping[str, Mask],
    factors: Sequence[Factor],
    judged: Mask | bool,
    origin: int,
    remedy: str,
) -> None:
    strict = gapless(factors) if gaps else {}
    for column in filter(strict.get, gaps):
        for row in np.flatnonzero(gaps[column] & judged)[:1]:
            raise not_finite(np.nan, Message("Column ", Column(column)), origin + row, remedy)


def expanded(
    cells: RawCells,
    schema: FormulaSchema,
    means: Vector,
    repairs: Repairs,
    judged: Mask | bool,
    surveyed: Mapping[Hashable, Frequencies] | None = None,
) -> Coded | Sloped:
    """A gap takes its argument's mean, and an unseen level its terms' `means`.

    `surveyed` has the words of these very rows, where they were counted already.
    """
    formula, known = schema.formula, arguments(cells, schema.formula, repairs, judged)
    numbers = np.empty((len(cells), len(schema.numeric_terms)), order="F")
    places, slopes, columns = {}, list[Slopes | Counted](), iter(numbers.T)
    outputs, targets = list[Output](), list[Vector]()
    nearest = {
        place: factor.nearest(known[place])
        for place in known
        if isinstance(factor := formula.factors[place], Curve)
    }
    for term in formula.terms:
        start = schema.terms_of(term).start
        if words := formula.words(term):
            anew = counted(cells.texts(words.argument.column), words.longest)
            blocks = surveyed[words.key].blocks if surveyed else anew
            slopes.append(Counted(start, weighted(blocks, words)))
        elif any(isinstance(each, Curve) for each in formula.amounts(term)):
            slopes.append(_between_knots(formula, term, start, known, nearest, repairs))
        elif formula.is_dense(term):
            for piece in np.flatnonzero(term.slots[0] != LEFT_OUT).tolist():
                outputs.append((term, piece))
                targets.append(next(columns))
        elif term.name in schema.levels:
            places[term.name] = cell_places(formula, term, known, repairs)
        else:
            values = np.empty((len(cells), term.slots.shape[1]), order="F")
            slopes.append(Slopes(term, start, cell_places(formula, term, known, repairs), values))
            outputs += [(term, piece) for piece in range(values.shape[1])]
            targets += list(values.T)
    write(partial(columns_for, outputs, formula.factors, known), targets, len(cells))
    coded = Coded(schema, numbers, places, means)
    return Sloped(coded, tuple(slopes)) if slopes else coded


def _between_knots(
    formula: Terms,
    term: Term,
    start: int,
    known: Mapping[int, Array],
    nearest: Mapping[int, tuple[Index, Matrix]],
    repairs: Repairs,
) -> Slopes:
    (pieces, values), *others = (nearest[place] for place in term.factors if place in nearest)
    for (own, shares), curve in zip(others, formula.amounts(term)[1:], strict=True):
        assert isinstance(curve, Curve)
        pieces = (pieces[:, :, None] * (len(curve.knots) + 1) + own[:, None]).reshape(-1, 4)
        values = (values[:, :, None] * shares[:, None]).reshape(-1, 4)
    if not formula.levels(term):
        return Slopes(term, start, np.zeros(len(values), int), values, pieces)
    return Slopes(term, start, cell_places(formula, term, known, repairs), values, pieces)


def columns_for(
    outputs: Sequence[Output],
    factors: Sequence[Factor],
    known: Mapping[int, Array],
    rows: Index | slice,
) -> list[Vector]:
    """Of some rows, without their levels. One may be a view of the user's column, or a lone 1."""

    @cache
    def of_factor(place: int) -> Sequence[Vector]:
        factor = factors[place]
        return factor.pieces(known[place][rows]) if isinstance(factor, Amount) else ()

    @cache
    def of_term(term: Term) -> list[tuple[Vector, ...]]:
        return list(product(*filter(len, map(of_factor, term.factors))))

    with np.errstate(over="ignore", invalid="ignore"):  # the fit or the prediction reports it
        return [reduce(np.multiply, of_term(term)[piece] or [_ONE]) for term, piece in outputs]


def write(columns: Callable[[slice], list[Vector]], targets: Sequence[Vector], rows: int) -> None:
    """A few rows at a time, so that a factor's pieces stay in cache for all its terms."""

    def fill(run: slice) -> None:
        for target, column in zip(targets, columns(run), strict=True):
            target[run] = column

    runs = spans(rows, max(len(targets), 64), 64 * CACHED_ROWS)
    shared_out(fill, list(runs), rows * len(targets))


def arguments(
    cells: RawCells, formula: Terms, repairs: Repairs, judged: Mask | bool
) -> dict[int, Array]:
    """For each factor in use, its argument's values or its levels' places."""
    used = {place: formula.factors[place] for term in formula.terms for place in term.factors}
    used = {place: each for place, each in used.items() if not isinstance(each, Words)}

    def of(factor: Factor) -> Array:
        if isinstance(factor, Amount):
            return _argument(factor, cells, judged)
        assert isinstance(factor, Levels)
        codes, values = cells.indexed(factor, judged)
        table, places = (
            np.array(level_places(values, factor.levels), np.int32),
            np.empty_like(codes),
        )
        for run in spans(len(codes), 1, CACHED_ROWS):  # `take` would widen all the codes at once
            places[run] = table.take(codes[run])
        return places

    known = dict(zip(used, shared_out(of, [*used.values()], len(cells) * len(used)), strict=True))
    for place, factor in used.items():
        if isinstance(factor, Levels) and known[place].min(initial=0) == UNSEEN:
            unseen, (codes, values) = known[place] == UNSEEN, cells.indexed(factor, judged)
            repairs.unseen[factor.name] += int(unseen.sum())
            repairs.unseen_example = (
                repairs.unseen_example or level_names(values)[codes[unseen.argmax()]]
            )
    return known


def _argument(factor: Amount, cells: RawCells, judged: Mask | bool) -> Vector:
    x = evaluate(factor.argument, cells, judged)
    if np.isnan(factor.fill) or not (gaps := np.isnan(x)).any():
        return x
    return np.where(gaps, factor.fill, x)


def cell_places(formula: Terms, term: Term, known: Mapping[int, Index], repairs: Repairs) -> Index:
    """Each row's place among the term's cells. They are numbered one factor at a time."""
    first, *others = crossing_of(formula.factors, term.factors)
    if not others:
        return known[first]  # a factor's cells are its levels
    factors, places, own = formula.levels(term), known[first], term.cells[:, 0]
    for step, other in enumerate(others, 1):
        size = len(factors[step].levels) + 1  # one is spare, so that no unseen level finds a cell
        keys, own = own * size + term.cells[:, step], np.arange(len(own))
        if step < len(others):
            keys, own = np.unique(keys, return_inverse=True)
        places = _found(places.astype(np.int64) * size + known[other], keys)
    unseen = np.flatnonzero(places == UNSEEN)
    levels = np.array([known[place][unseen] for place in (first, *others)])
    if len(pairs := np.flatnonzero((levels != UNSEEN).all(axis=0))):
        repairs.unseen[term.name] += len(pairs)
        example = (x.levels[place] for x, place in zip(factors, levels[:, pairs[0]], strict=True))
        repairs.unseen_example = repairs.unseen_example or ":".join(example)
    return places


def _found(wanted: Index, keys: Index) -> Index:
    """The place of each among the keys, or `UNSEEN`."""
    if keys.max() < _TABLED:
        table = np.full(keys.max() + 3, UNSEEN, np.int32)
        table[keys + 1] = np.arange(len(keys))
        return table.take(wanted + 1, mode="clip")
    order = np.argsort(keys)
    nearest = order.take(np.searchsorted(keys, wanted, sorter=order), mode="clip")
    return np.where(keys[nearest] == wanted, nearest, UNSEEN).astype(np.int32)
