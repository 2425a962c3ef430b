"""What must be known of all the rows before any is encoded: levels, gaps, groups and times."""

from collections import Counter
from collections.abc import Iterator, Sized
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa

from shrinkage.arrays import BLOCK_NUMBERS, AnyMatrix, Index, Mask, Vector, is_sparse, ratio, spans
from shrinkage.errors import counted
from shrinkage.hashing import uniform
from shrinkage.losses.base import Loss
from shrinkage.messages import (
    Column,
    Message,
)
from shrinkage.runtime import memory
from shrinkage.runtime.devices import Device
from shrinkage.table.cells import columns
from shrinkage.table.cells.draft import Draft
from shrinkage.table.cells.levels import level_names
from shrinkage.table.cells.raw_cells import RawCells
from shrinkage.table.cells.schema import Schema
from shrinkage.table.cells.spectrum import treated
from shrinkage.table.encoding.encode import Repairs, encode, gaps
from shrinkage.table.encoding.expanding import rows_with_gaps
from shrinkage.table.encoding.formula_survey import Findings
from shrinkage.table.roles.classes import few_enough
from shrinkage.table.roles.pieces import Chunk, Piece, located, tree_sum
from shrinkage.terms.spectra import Spectrum

Levels = TypeVar("Levels", bound=Sized)

MOST_TIMES = 2**16
LEVEL_NUMBERS = 400  # the room that a level takes in any fit: its names, margins and path
FEWER_LEVELS = "Drop it if it is an id, or merge its rare levels."


@dataclass(frozen=True)
class Rules:
    """Which rows take part in the fit, and what is first done to each."""

    missing: str
    drop_untargeted: bool
    loss: Loss
    spectrum: Spectrum | None = None

    def chunks(self, piece: Piece) -> Iterator[Chunk]:
        for chunk in piece.chunks(self.loss):
            with located(piece.where):
                inputs = self.treated(chunk.inputs, chunk.start)
            yield replace(chunk, inputs=inputs) if self.spectrum else chunk

    def treated(self, raw: AnyMatrix, origin: int = 0) -> AnyMatrix:
        return treated(self.spectrum, raw, origin, self.missing == "drop") if self.spectrum else raw

    @property
    def labelled(self) -> bool:
        return self.loss.classes is not None

    def dropped(self, chunk: Chunk, gap_rows: Index) -> dict[str, Mask]:
        """For each reason, the rows that it drops."""
        reasons: dict[str, Any] = {}
        if self.drop_untargeted or self.missing != "error":
            reasons["with no target"] = np.isnan(chunk.Y).any(axis=1)
        if chunk.weights is not None:
            reasons["of weight 0"] = chunk.weights == 0
        if self.missing == "drop":
            reasons["with a missing input"] = np.bincount(gap_rows, minlength=len(chunk)) > 0
        return reasons


@dataclass(frozen=True, eq=False)
class Times:
    """Distinct times and how many rows have each. Of very many, a sample chosen by value."""

    values: Vector
    counts: Vector

    @classmethod
    def of(cls, times: Vector, counts: Vector | None = None) -> Self:
        values, places = np.unique(times, return_inverse=True)
        kept = np.sort(np.argsort(uniform(values.view(np.uint64), 0))[:MOST_TIMES])
        return cls(values[kept], np.bincount(places, counts)[kept])

    def __add__(self, other: Self) -> Self:
        return self.of(np.r_[self.values, other.values], np.r_[self.counts, other.counts])


@dataclass(frozen=True, eq=False)
class Survey:
    lengths: tuple[tuple[int, int], ...]  # for each piece: the rows read, and those kept
    dropped: Counter[str]
    levels: dict[str, frozenset[str]]
    gaps: Vector  # for each numeric column, over the rows kept
    sums: Vector
    weights: Vector
    groups: frozenset[str]
    times: Times | None
    census: tuple[Counter[Any], ...]  # for each piece: the rows kept in each class
    formula: Findings | None = None

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.lengths + other.lengths,
            self.dropped + other.dropped,
            {
                name: _few_enough(own | other.levels[name], name)
                for name, own in self.levels.items()
            },
            self.gaps + other.gaps,
            self.sums + other.sums,
            self.weights + other.weights,
            self.groups | other.groups,
            self.times and other.times and self.times + other.times,
            self.census + other.census,
            self.formula + other.formula
            if self.formula and other.formula
            else self.formula or other.formula,
        )

    @property
    def means(self) -> Vector:
        return ratio(self.sums, self.weights)

    @property
    def whole_census(self) -> Counter[Any]:
        return few_enough(sum(self.census, Counter()))

    def drop_notices(self) -> list[str]:
        counts = sorted(self.dropped.items())  # not in the order that the batches met them
        return [f"Dropped {counted(rows, 'row')} {why}." for why, rows in counts]


@dataclass(frozen=True)
class Surveyor:
    """The job that surveys one piece."""

    numeric: Schema
    text: tuple[str, ...]
    rules: Rules
    formula: tuple[Draft, Schema] | None = None  # with its columns, in place of the first two
    in_memory: bool = False

    def __call__(self, piece: Piece, place: int) -> Survey:
        with located(piece.where):
            chunks = self.rules.chunks(replace(piece, where=""))
            survey = tree_sum(map(self._chunk, chunks)) or self._of_nothing()
        read, kept = np.sum(survey.lengths, axis=0).tolist()
        return replace(survey, lengths=((read, kept),), census=(survey.whole_census,))

    def _chunk(self, chunk: Chunk) -> Survey:
        if self.formula is not None:
            return self._under_formula(chunk, *self.formula)
        X, (gap_rows, gap_columns) = self._numbers(chunk)
        survey, weights = self._of_rows(chunk, gap_rows)
        width, live = len(self.numeric.columns), weights > 0
        return replace(
            survey,
            levels={name: _levels(chunk.inputs.column(name), name, live) for name in self.text},
            gaps=np.bincount(gap_columns, live[gap_rows], width),
            sums=_weighted_sums(X, weights)
            if self.rules.missing in ("mean", "indicate")
            else np.zeros(width),
            weights=weights.sum() - np.bincount(gap_columns, weights[gap_rows], width),
        )

    def _under_formula(self, chunk: Chunk, draft: Draft, inputs: Schema) -> Survey:
        cells, fills = RawCells(chunk.inputs, inputs, chunk.start), draft.fills(self.rules.missing)
        gaps = cells.gaps_in(draft.factors) if fills else {}
        survey, weights = self._of_rows(chunk, rows_with_gaps(gaps, draft.factors))
        found = Findings.of(draft, cells, gaps, weights, fills, self.in_memory)
        return replace(survey, formula=found)

    def _of_rows(self, chunk: Chunk, gap_rows: Index) -> tuple[Survey, Vector]:
        """All but the inputs; and the weights, with 0 for a row that is dropped."""
        live, dropped = np.ones(len(chunk), bool), Counter[str]()
        for reason, rows in self.rules.dropped(chunk, gap_rows).items():
            dropped[reason] = int(np.count_nonzero(rows & live))
            live &= ~rows
        survey = replace(
            self._of_nothing(),
            lengths=((len(chunk), int(live.sum())),),
            dropped=+dropped,
            groups=frozenset(() if chunk.groups is None else chunk.groups[live].tolist()),
            times=None if chunk.time is None else Times.of(chunk.time[live]),
            census=(chunk.labels[live].census(self.rules.loss),) if self.rules.labelled else (),
        )
        if chunk.weights is None and live.all():
            return survey, np.broadcast_to(1.0, len(live))
        return survey, live * (1.0 if chunk.weights is None else chunk.weights)

    def _numbers(self, chunk: Chunk) -> tuple[AnyMatrix, tuple[Index, Index]]:
        if self.rules.missing == "error":  # the fit itself meets any gap, at no extra cost
            return None, (np.empty(0, int), np.empty(0, int))
        X = chunk.inputs
        if isinstance(X, pa.Table):
            X = encode(X, self.numeric, np.empty(0), Repairs())
        return X, gaps(X)

    def _of_nothing(self) -> Survey:
        zeros = np.zeros(len(self.numeric.columns))
        levels = dict.fromkeys(self.text, frozenset[str]())
        times = Times.of(np.empty(0))
        return Survey(((0, 0),), Counter(), levels, zeros, zeros, zeros, frozenset(), times, ())


def _weighted_sums(X: AnyMatrix, weights: Vector) -> Vector:
    """Of the cells that are not NaN."""
    with np.errstate(invalid="ignore", over="ignore"):  # the fit reports these, with their place
        if is_sparse(X):
            X = X.copy()
            X.data[np.isnan(X.data)] = 0
            sums = weights @ X
        else:
            sums = np.zeros(X.shape[1])
            for span in spans(len(X), X.shape[1], Device.of(X).block(BLOCK_NUMBERS)):
                block = X[span].astype(np.float64, copy=False)
                kept = (weights[span, None] > 0) & ~np.isnan(block)
                sums += weights[span] @ np.where(kept, block, 0.0)
    return np.where(np.isfinite(sums), sums, 0)


def _levels(column: columns.Column, name: str, live: Mask) -> frozenset[str]:
    codes, values = columns.indexed(column)
    used = _few_enough(np.flatnonzero(np.bincount(codes[live])), name)
    levels = level_names(values)
    return frozenset(levels[code] for code in used)


def _few_enough(levels: Levels, name: str) -> Levels:
    """So that a long column of ids is refused before its names alone fill the memory."""
    what = Message("Column ", Column(name), f" has {len(levels):,} levels or more, which")
    memory.require(LEVEL_NUMBERS * len(levels), what, FEWER_LEVELS)
    return levels
