"""From raw rows to encoded batches."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from shrinkage.arrays import (
    AnyMatrix,
    Array,
    Index,
    Mask,
    Matrix,
    Vector,
    spans,
)
from shrinkage.runtime.devices import Device, beside
from shrinkage.table.cells.columnar import Columnar
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.table.cells.raw_cells import RawCells
from shrinkage.table.cells.schema import Schema
from shrinkage.table.cells.words import Frequencies
from shrinkage.table.encoding.batch import FILL_REMEDY, Batch
from shrinkage.table.encoding.encode import Repairs, columnar, encode, filled, gaps, with_indicators
from shrinkage.table.encoding.expanding import expanded, refuse_gaps, rows_with_gaps
from shrinkage.table.encoding.survey import Rules
from shrinkage.table.roles.pieces import Chunk, Piece
from shrinkage.table.roles.spells import spells_of
from shrinkage.table.roles.target import Target

ENCODED_NUMBERS = 2**22


class Unclean:
    """What a pass comes to once it meets a row that needs a survey. Sums leave it as it is."""

    def __add__(self, other: object) -> Self:
        return self

    __radd__ = __add__


@dataclass(frozen=True, eq=False)
class Encoder:
    """Makes batches of a piece. It travels to workers, so it holds no data."""

    schema: Schema
    rules: Rules
    target: Target
    means: Vector | None  # None until a survey has found them
    starts: Index  # for each piece: the rows read before it, and those kept
    streamed: bool
    steps: tuple[Callable[[Batch], Batch], ...] = ()
    surveyed: Mapping[Hashable, Frequencies] | None = None  # only while it loads a table

    @property
    def trusting(self) -> bool:
        """Unless a step leaves rows out, the first summary meets any input that is not finite."""
        return self.means is None and not self.steps and self.schema.inputs is self.schema

    def needs_survey(self, refused: Batch) -> bool:
        """Whether a survey would deal with this batch's gaps, or name the file of its infinity."""
        mends = self.rules.missing != "error"
        return self.trusting and (mends or bool(np.isinf(refused.dense()).any()))

    def batches(self, piece: Piece, place: int) -> Iterator[Batch | Unclean]:
        origin, position = self.starts[place].tolist()
        seen = None if self.target.starts is None else self.target.starts[place].copy()
        for chunk in self._chunks(piece.unchecked() if self.trusting else piece):
            batch = self._batch(chunk, origin, position)
            if isinstance(batch, Unclean):
                yield batch
                return
            if seen is not None:
                batch = replace(batch, turn=self.target.turns(batch.Y, batch.rows, seen))
            origin, position = origin + len(chunk), position + len(batch)
            for step in self.steps:
                batch = step(batch)
            if len(batch):
                yield batch

    def _chunks(self, piece: Piece) -> Iterator[Chunk]:
        """Cut short: a partition may be large, and text columns may be many terms."""
        width = self.schema.row_numbers
        for chunk in self.rules.chunks(piece):
            if self.streamed and (
                isinstance(chunk.inputs, pa.Table) or self.schema.inputs is not self.schema
            ):
                runs = spans(len(chunk), width, max(ENCODED_NUMBERS, 2 * width**2))
                yield from (chunk[run] for run in runs)
            else:
                yield chunk

    def _batch(self, chunk: Chunk, origin: int, position: int) -> Batch | Unclean:
        X = chunk.inputs
        means = np.zeros(len(self.schema.terms)) if self.means is None else self.means
        if isinstance(self.schema, FormulaSchema):
            return self._under_formula(self.schema, chunk, origin, position, means)
        if isinstance(X, pa.Table):
            if self.streamed and not self.schema.levels:
                X = columnar(X, self.schema.inputs)
            else:
                X = encode(X, self.schema.inputs, means, Repairs())
        X, gap_rows = with_indicators(X, self.schema), np.empty(0, int)
        if self.rules.missing != "error" and not self.trusting:
            gap_rows, gap_terms = gaps(X)
            X = filled(X, gap_rows, gap_terms, means)
        live = self._live(chunk, gap_rows)
        return Unclean() if live is None else self._of_rows(X, chunk, live, origin, position)

    def _under_formula(
        self, schema: FormulaSchema, chunk: Chunk, origin: int, position: int, means: Vector
    ) -> Batch | Unclean:
        cells = RawCells(chunk.inputs, schema.raw, origin)
        found = cells.gaps_in(schema.formula.factors)
        if (live := self._live(chunk, rows_with_gaps(found, schema.formula.factors))) is None:
            return Unclean()
        if self.rules.missing == "error":
            refuse_gaps(found, schema.formula.factors, live, origin, FILL_REMEDY)

        terms = expanded(cells, schema, means, Repairs(), live, self.surveyed)
        X = terms.sparse() if schema.sparse else terms.toarray()
        offset = np.broadcast_to(0.0, len(chunk)) if chunk.offset is None else chunk.offset
        raw = Columnar([*map(cells.numbers, schema.amounts), offset])
        return replace(self._of_rows(X, chunk, live, origin, position), raw=raw)

    def _live(self, chunk: Chunk, gap_rows: Index) -> Mask | None:
        """The rows that take part. None if that, or a gap among them, needs a survey."""
        live = np.ones(len(chunk), bool)
        for dropped in self.rules.dropped(chunk, gap_rows).values():
            live &= ~dropped
        return None if self.means is None and (len(gap_rows) or not live.all()) else live

    def _of_rows(self, X: AnyMatrix, chunk: Chunk, live: Mask, origin: int, position: int) -> Batch:
        rows, terms = live.nonzero()[0], self.schema.terms
        weights = np.ones(len(chunk)) if chunk.weights is None else chunk.weights
        places = np.arange(position, position + len(rows))
        Y = self.target.responses(chunk, live, origin)
        offset = None if self.target.loss.quadratic else chunk.offset
        Y, roles = beside(X, Y), (chunk.groups, chunk.time, offset)
        batch = Batch(X, Y, weights, terms, rows, places, origin, *roles, device=Device.of(X))
        if self.target.loss.additive:
            return batch
        spells = spells_of(chunk.Y, chunk.strata, live, origin)
        return replace(batch, spells=spells, turn=self.target.turns(Y, rows, np.zeros(2, int)))

    def without_inputs(self, piece: Piece, place: int) -> list[tuple[Matrix, Array | None]]:
        return [
            (self.target.responses(chunk, np.zeros(len(chunk), bool), 0), chunk.groups)
            for chunk in piece.chunks(self.rules.loss)
        ]
