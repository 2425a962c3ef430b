"""A formula's terms for some rows: the one evaluator, for fitting, predicting and plotting."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial, reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector, spans
from shrinkage.messages import Column, Message
from shrinkage.table.coded import Coded
from shrinkage.table.columnar import Columnar
from shrinkage.table.encode import Repairs
from shrinkage.table.formula_schema import FormulaSchema
from shrinkage.table.levels import UNSEEN, level_names, level_places
from shrinkage.table.matrices import not_finite
from shrinkage.table.raw_cells import RawCells
from shrinkage.table.slopes import Sloped, Slopes
from shrinkage.terms.coding import LEFT_OUT, Term, Terms
from shrinkage.terms.coding import level_places as crossing_of
from shrinkage.terms.expressions import evaluate
from shrinkage.terms.factors import Amount, Factor, Levels, gapless

CACHED_ROWS = 2**14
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
    cells: RawCells, schema: FormulaSchema, means: Vector, repairs: Repairs, judged: Mask | bool
) -> Coded | Sloped:
    """A gap takes its argument's mean, and an unseen level its terms' `means`."""
    formula, known = schema.formula, _known(cells, schema.formula, repairs, judged)
    numbers = np.empty((len(cells), len(schema.numeric_terms)), order="F")
    places, slopes, columns, outputs = {}, [], iter(numbers.T), list[_Output]()
    for term, start in zip(formula.terms, schema.starts.tolist(), strict=False):
        if not term.cells.shape[1]:
            pieces = np.flatnonzero(term.slots[0] != LEFT_OUT).tolist()
            outputs += [_Output(term, piece, next(columns)) for piece in pieces]
        elif term.name in schema.levels:
            places[term.name] = _cell_places(formula, term, known, repairs)
        else:
            values = np.empty((len(cells), term.slots.shape[1]), order="F")
            slopes.append(Slopes(term, start, _cell_places(formula, term, known, repairs), values))
            outputs += [_Output(term, *each) for each in enumerate(values.T)]
    _write(outputs, formula, known, len(cells))
    coded = Coded(schema, numbers, places, means)
    return Sloped(coded, tuple(slopes)) if slopes else coded


def spelled_out(
    cells: RawCells, schema: FormulaSchema, live: Mask, apart: bool
) -> Matrix | Columnar:
    """Training rows, with a column for each of the terms' numbers.

    With `apart`, a term that is only its argument stays where it lies.
    """
    formula, known = schema.formula, _known(cells, schema.formula, Repairs(), live)
    plain = [
        apart and len(term.factors) == 1 and type(formula.factors[term.factors[0]]) is Amount
        for term in formula.terms
    ]
    made = np.empty((len(cells), len(schema.terms) - sum(plain)), order="F")
    columns, spare, outputs = list[Vector](), iter(made.T), list[_Output]()
    for term, is_plain in zip(formula.terms, plain, strict=True):
        if is_plain:
            columns.append(np.ascontiguousarray(known[term.factors[0]]))
            continue
        places = _cell_places(formula, term, known, Repairs()) if term.cells.shape[1] else None
        for cell, piece in np.argwhere(term.slots != LEFT_OUT).tolist():
            columns.append(next(spare))
            outputs.append(_Output(term, piece, columns[-1], places, cell))
    _write(outputs, formula, known, len(cells))
    return Columnar(columns) if any(plain) else made


class _Output(NamedTuple):
    """Where one piece of a term goes: in every row, or in those whose place is this cell."""

    term: Term
    piece: int
    target: Vector
    places: Index | None = None
    cell: int = 0


def _known(
    cells: RawCells, formula: Terms, repairs: Repairs, judged: Mask | bool
) -> dict[int, Array]:
    """For each factor in use, its argument's values or its levels' places."""
    used = {place: formula.factors[place] for term in formula.terms for place in term.factors}
    amounts = {place: each for place, each in used.items() if isinstance(each, Amount)}
    job = partial(_argument, cells=cells, judged=judged)
    values = _shared_out(job, list(amounts.values()), len(cells) * len(amounts))
    return dict(zip(amounts, values, strict=True)) | {
        place: _places(factor, cells, repairs, judged)
        for place, factor in used.items()
        if isinstance(factor, Levels)
    }


def _write(outputs: list[_Output], formula: Terms, known: Mapping[int, Array], rows: int) -> None:
    """A few rows at a time, so that a factor's pieces stay in cache for all its terms."""

    def fill(run: slice) -> None:
        @cache
        def of_factor(place: int) -> Sequence[Vector]:
            factor = formula.factors[place]
            return factor.pieces(known[place][run]) if isinstance(factor, Amount) else ()

        @cache
        def of_term(term: Term) -> list[tuple[Vector, ...]]:
            return list(product(*filter(len, map(of_factor, term.factors))))

        with np.errstate(over="ignore", invalid="ignore"):  # the fit or the prediction reports it
            for term, piece, target, places, cell in outputs:
                parts = of_term(term)[piece]
                *others, last = parts if places is None else (*parts, places[run] == cell)
                if others:
                    np.multiply(reduce(np.multiply, others), last, out=target[run])
                else:
                    target[run] = last

    _shared_out(fill, list(spans(rows, 1, CACHED_ROWS)), rows * len(outputs))


def _shared_out(job: Callable[[Any], Any], items: list[Any], work: int) -> list[Any]:
    """The pool loads SciPy, which would double the time to predict a few rows."""
    if work < 2**21:
        return list(map(job, items))
    from shrinkage.runtime.threads import parallel_map

    return parallel_map(job, items, work)


def _argument(factor: Amount, cells: RawCells, judged: Mask | bool) -> Vector:
    x = evaluate(factor.argument, cells, judged)
    if np.isnan(factor.fill) or not (gaps := np.isnan(x)).any():
        return x
    return np.where(gaps, factor.fill, x)


def _places(factor: Levels, cells: RawCells, repairs: Repairs, judged: Mask | bool) -> Index:
    codes, values = cells.indexed(factor, judged)
    table = np.array(level_places(values, factor.levels), np.int32)
    places: Index = table[codes]
    if len(unseen := np.flatnonzero(places == UNSEEN)):
        repairs.unseen[factor.name] += len(unseen)
        repairs.unseen_example = repairs.unseen_example or level_names(values)[codes[unseen[0]]]
    return places


def _cell_places(formula: Terms, term: Term, known: Mapping[int, Index], repairs: Repairs) -> Index:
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
