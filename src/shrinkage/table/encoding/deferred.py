"""A formula's terms in training rows, made as they are read.

Writing them all to memory first would cost as much as a whole fit under squared error.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector
from shrinkage.table.cells.columnar import ByColumn
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.table.cells.raw_cells import RawCells
from shrinkage.table.encoding.batch import FILL_REMEDY
from shrinkage.table.encoding.encode import Repairs
from shrinkage.table.encoding.expanding import (
    Output,
    arguments,
    cell_places,
    columns_for,
    refuse_gaps,
    write,
)
from shrinkage.table.encoding.term_loops import by_cell, compiled
from shrinkage.terms.coding import LEFT_OUT, Term, Terms
from shrinkage.terms.expressions import Name, evaluate
from shrinkage.terms.factors import Amount, Factor

STRETCH_NUMBERS = 2**20  # made at once: few enough for the cache, and enough to hide the Python


@dataclass(frozen=True, eq=False)
class Deferred(ByColumn):
    outputs: Sequence[tuple[Output, int]]  # for each column, with its cell
    places: Mapping[Term, Index]  # each row's cell, for the terms that have levels
    factors: Sequence[Factor]
    known: Mapping[int, Array]
    cells: RawCells
    live: Mask

    @classmethod
    def of(cls, cells: RawCells, schema: FormulaSchema, live: Mask, long: bool) -> Self:
        formula, known = schema.formula, arguments(cells, schema.formula, Repairs(), live)
        outputs = [
            ((term, piece), cell)
            for term in formula.terms
            for cell, piece in np.argwhere(term.slots != LEFT_OUT).tolist()
        ]
        leveled = (term for term in formula.terms if term.cells.shape[1])
        places = {term: cell_places(formula, term, known, Repairs()) for term in leveled}
        factors = list(map(compiled, formula.factors)) if long else formula.factors
        return cls(outputs, places, factors, known, cells, live)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.cells), len(self.outputs)

    @property
    def rows_at_once(self) -> int:
        return STRETCH_NUMBERS // max(len(self.outputs), 32)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Matrix:
        made = np.empty(self.shape, order="F")
        write(self.in_rows, list(made.T), len(self.cells))
        return np.asarray(made, dtype)

    def in_rows(self, rows: Index | slice) -> list[Vector]:
        pieces = list(dict.fromkeys(piece for piece, _ in self.outputs))
        made: dict[Output, Any] = {}
        columns = columns_for(pieces, self.factors, self.known, rows)
        for piece, values in zip(pieces, columns, strict=True):
            term, own = piece[0], np.ascontiguousarray(values)
            places = self.places.get(term)
            made[piece] = [own] if places is None else by_cell(places[rows], own, len(term.slots))
        return [made[piece][cell] for piece, cell in self.outputs]

    def of_terms(self, terms: Index) -> Self:
        return replace(self, outputs=[self.outputs[term] for term in terms])

    def name_any_fault(self) -> None:
        cells = self.cells.afresh()
        refuse_gaps(cells.gaps_in(self.factors), self.factors, self.live, cells.origin, FILL_REMEDY)
        for factor in (each for each in self.factors if isinstance(each, Amount)):
            evaluate(factor.argument, cells, self.live)


def columns_in_plain_sight(formula: Terms) -> list[str]:
    """Those in which a gap or an infinity would spoil a term, and so be met by any fit."""
    amounts = [each for each in formula.factors if isinstance(each, Amount)]
    if not all(np.isnan(each.fill) for each in amounts):
        return []
    alone = [
        formula.factors[term.factors[0]]
        for term in formula.terms
        if len(term.factors) == 1 and (term.slots != LEFT_OUT).any()
    ]
    return [
        each.argument.column
        for each in alone
        if isinstance(each, Amount) and isinstance(each.argument, Name)
    ]
