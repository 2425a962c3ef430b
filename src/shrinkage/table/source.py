"""The training data as batches that can be passed over again: the one reduction of every route."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa

from shrinkage.arrays import (
    FEW_COLUMNS,
    AnyMatrix,
    Array,
    Index,
    Mask,
    Matrix,
    Vector,
    is_sparse,
    spans,
)
from shrinkage.errors import CellError, DataError, DataWarning, RereadWarning, warn
from shrinkage.files import Scan
from shrinkage.files.names import named_columns
from shrinkage.losses.base import Loss
from shrinkage.losses.binomial import Binomial
from shrinkage.messages import (
    Argument,
    Column,
    Either,
    Message,
    joined,
)
from shrinkage.runtime import devices, memory, progress
from shrinkage.runtime.devices import HOST, Device, beside
from shrinkage.runtime.streams import parallel_stream
from shrinkage.runtime.threads import checkpoint, parallel_map
from shrinkage.table.batch import FILL_REMEDY, Batch
from shrinkage.table.columnar import Columnar
from shrinkage.table.deferred import Deferred, columns_in_plain_sight
from shrinkage.table.encode import Repairs, columnar, encode, filled, gaps, with_indicators
from shrinkage.table.expanding import expanded, refuse_gaps, rows_with_gaps
from shrinkage.table.formula_schema import FormulaSchema
from shrinkage.table.formula_survey import FEWER_TERMS, settled
from shrinkage.table.inputs import Inputs, Table
from shrinkage.table.intake import open_table
from shrinkage.table.labels import one_spelling_each
from shrinkage.table.offsets import OFFSETS, require_offsets_suit
from shrinkage.table.pieces import Chunk, LocalReader, Piece, Reader, Summary, tree_sum
from shrinkage.table.raw_cells import RawCells
from shrinkage.table.schema import Schema, in_order
from shrinkage.table.spells import spells_of
from shrinkage.table.survey import FEWER_LEVELS, Rules, Survey, Surveyor, Times
from shrinkage.table.target import Target
from shrinkage.terms.coding import term_name
from shrinkage.terms.formula import Transform

ENCODED_NUMBERS = 2**22
BATCHES_AT_ONCE = 4
LONG_COLUMN = 2**15

_STAYS_ON_HOST = Message(
    Argument("device"),
    " was not used: a sparse matrix, or a table with many levels, is fitted on the processor.",
)


class _Unclean:
    """What a pass comes to once it meets a row that needs a survey. Sums leave it as it is."""

    def __add__(self, other: object) -> Self:
        return self

    __radd__ = __add__


@dataclass(frozen=True, eq=False)
class _Encoder:
    """Makes batches of a piece. It travels to workers, so it holds no data."""

    schema: Schema
    rules: Rules
    target: Target
    means: Vector | None  # None until a survey has found them
    starts: Index  # for each piece: the rows read before it, and those kept
    streamed: bool
    steps: tuple[Callable[[Batch], Batch], ...] = ()

    @property
    def trusting(self) -> bool:
        """Unless a step leaves rows out, the first summary meets any input that is not finite."""
        return self.means is None and not self.steps and self.schema.inputs is self.schema

    def needs_survey(self, refused: Batch) -> bool:
        """Whether a survey would deal with this batch's gaps, or name the file of its infinity."""
        mends = self.rules.missing != "error"
        return self.trusting and (mends or bool(np.isinf(refused.dense()).any()))

    def batches(self, piece: Piece, place: int) -> Iterator[Batch | _Unclean]:
        origin, position = self.starts[place].tolist()
        seen = None if self.target.starts is None else self.target.starts[place].copy()
        for chunk in self._chunks(piece.unchecked() if self.trusting else piece):
            batch = self._batch(chunk, origin, position)
            if isinstance(batch, _Unclean):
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
        for chunk in piece.chunks(self.rules.loss):
            if self.streamed and (
                isinstance(chunk.inputs, pa.Table) or self.schema.inputs is not self.schema
            ):
                runs = spans(len(chunk), width, max(ENCODED_NUMBERS, 2 * width**2))
                yield from (chunk[run] for run in runs)
            else:
                yield chunk

    def _batch(self, chunk: Chunk, origin: int, position: int) -> Batch | _Unclean:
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
        return _Unclean() if live is None else self._of_rows(X, chunk, live, origin, position)

    def _under_formula(
        self, schema: FormulaSchema, chunk: Chunk, origin: int, position: int, means: Vector
    ) -> Batch | _Unclean:
        cells, long = RawCells(chunk.inputs, schema.raw, origin), len(chunk) >= LONG_COLUMN
        # Other losses read the rows many times, so their terms are made once.
        deferred = long and self.target.loss.quadratic and not schema.sparse
        if deferred and self.rules.missing == "error":
            cells.trust(columns_in_plain_sight(schema.formula))
        found = cells.gaps_in(schema.formula.factors)
        if (live := self._live(chunk, rows_with_gaps(found, schema.formula.factors))) is None:
            return _Unclean()
        if self.rules.missing == "error":
            refuse_gaps(found, schema.formula.factors, live, origin, FILL_REMEDY)

        def terms() -> AnyMatrix:
            if schema.sparse:
                return expanded(cells, schema, means, Repairs(), live).sparse()
            made = Deferred.of(cells, schema, live, long)
            return made if deferred else np.asarray(made)

        others = partial(self._of_rows, None, chunk, live, origin, position)
        tasks: list[Callable[[], Any]] = [terms, others]
        X, batch = parallel_map(lambda task: task(), tasks, 10 * len(chunk) * deferred)
        offset = np.broadcast_to(0.0, len(chunk)) if chunk.offset is None else chunk.offset
        raw = Columnar([*map(cells.numbers, schema.amounts), offset])
        whole: Batch = replace(batch, X=X, raw=raw)
        return whole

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


@dataclass(frozen=True, eq=False)
class Source:
    """Encoded training rows, wherever they lie."""

    reader: Reader
    encoder: _Encoder
    loaded: Batch | None  # all the rows, if they are in memory
    length: int | None  # the rows as given, if known yet
    targets: tuple[str, ...] | None  # the responses' names, if they have any
    one_dimensional: bool
    groups: tuple[str, ...] | None
    times: Times | None
    notes: list[str] = field(default_factory=list)  # what was done to the data
    guessed: bool = False  # the kinds are from the first rows, and a later cell may disagree
    held_out: "Source | None" = None  # the rows that were set aside to test on
    drop_notices: tuple[str, ...] = ()  # those of the notes that count rows left out
    offsets: dict[str, str | None] = field(default_factory=dict)  # role → any column that plays it
    strata: tuple[str, ...] | None = None  # the columns that give them
    device: Device = HOST

    @property
    def schema(self) -> Schema:
        return self.encoder.schema

    @property
    def target(self) -> Target:
        return self.encoder.target

    def total(self, job: Callable[[Batch], Summary], again_for: str | None = None) -> Summary:
        """The sum of `job` over all the batches. `again_for` names the need for a further pass."""
        if self.loaded is not None:
            return job(self.loaded)
        note = Message("Read the data again for ", again_for or "", ".")
        if again_for and note not in self.notes:
            self.notes.append(note)
            warn(RereadWarning(note))
        total = self._pass(job, first=not again_for)
        assert not isinstance(total, _Unclean), "only a first pass can find a stream unclean"
        return total

    def first_total(self, job: Callable[[Batch], Summary]) -> Summary | None:
        """As `total`, or None if the rows are not as they were taken to be."""
        try:
            total = self._pass(job, first=True)
        except CellError:
            if not self.guessed:
                raise
            return None
        return None if isinstance(total, _Unclean) else total

    def _pass(self, job: Callable[[Batch], Summary], first: bool) -> Summary | _Unclean:
        encoder, local = self.encoder, isinstance(self.reader, LocalReader)
        # A flatter tree holds fewer large summaries, and rounds far less than their rank's cut, pε.
        branches = max(2, len(self.schema.terms) // 32)
        # A first pass over few columns is too quick to share out, so its batches go side by side.
        narrow = max(len(self.schema.terms), len(self.targets or ())) <= FEW_COLUMNS
        at_once = BATCHES_AT_ONCE if narrow and first else 1
        with progress.stage("Reading") as advance:
            step = advance if local else _no_step

            def run(batch: Batch | _Unclean) -> Any:
                checkpoint()
                if isinstance(batch, _Unclean):
                    return batch
                try:
                    return job(batch)
                except DataError:
                    if encoder.needs_survey(batch):
                        return _Unclean()
                    raise
                finally:
                    step()

            def total_of(piece: Piece, place: int) -> Any:
                with parallel_stream(run, encoder.batches(piece, place), at_once) as summaries:
                    return tree_sum(_up_to_unclean(summaries), branches)

            total: Summary | _Unclean | None = self.reader.total(total_of)
        if total is None:
            raise no_rows(self.drop_notices)
        return total

    def row_count(self) -> int:
        """The rows as given. `readings` has them counted when asked to."""
        assert self.length is not None
        return self.length

    def responses_and_groups(self) -> tuple[Matrix, Array | None]:
        """Of all the rows as given, dropped ones too."""
        if self.loaded is not None:
            return np.asarray(self.loaded.Y), self.loaded.groups
        chunks = self.reader.total(self.encoder.without_inputs)
        if not chunks:
            raise no_rows(self.drop_notices)
        Y, groups = zip(*chunks, strict=True)
        return np.concatenate(Y), None if self.groups is None else np.concatenate(groups)

    def under(self, loss: Loss) -> "Source":
        """With a loss that takes the same y."""
        return replace(self, encoder=replace(self.encoder, target=replace(self.target, loss=loss)))

    def on(self, name: str | None) -> "Source":
        """The same source, to be worked on by the device that the argument `device` names."""
        if name is None:
            return self
        device = _named(name)
        if is_sparse(self.loaded.X) if self.loaded else self.schema.sparse:
            if device is not HOST and _STAYS_ON_HOST not in self.notes:
                self.notes.append(_STAYS_ON_HOST)
                warn(DataWarning(_STAYS_ON_HOST))
            return self
        source = self.changed(partial(_on, name, self.loaded is not None))
        return replace(source, device=source.loaded.device if source.loaded else device)

    def changed(self, step: Callable[[Batch], Batch]) -> "Source":
        """The same source with each batch passed through `step`."""
        encoder = replace(self.encoder, steps=(*self.encoder.steps, step))
        return replace(self, encoder=encoder, loaded=self.loaded and step(self.loaded))


def _named(name: str) -> Device:
    return HOST if name == "cpu" else devices.cuda()


def _on(name: str, whole: bool, batch: Batch) -> Batch:
    """By name, since each worker of a cluster has a device of its own."""
    return batch.on(_named(name), whole)


def _up_to_unclean(summaries: Iterator[Any]) -> Iterator[Any]:
    for summary in summaries:
        yield summary
        if isinstance(summary, _Unclean):
            return


def _no_step() -> None:
    return None


def no_rows(drop_notices: Sequence[str]) -> DataError:
    samples = Either(" (0 samples with a target and a weight above zero)")  # for scikit-learn
    return DataError(
        joined(" ", [Message("There are no rows to fit", samples, "."), *drop_notices])
    )


def _no_columns(table: Table) -> DataError:
    """Python's words are those that scikit-learn's contract asks for."""
    rows = sum(table.reader.lengths) if table.reader.lengths else ""
    shape = f"0 feature(s) (shape=({rows}, 0)) while a minimum of 1 is required."
    problem = Either(f"X has no input columns: {shape}", "No input column is left.")
    return DataError(joined(" ", [problem, *table.columns.notices]))


def readings(inputs: Inputs, missing: str, intercept: bool, counted: bool) -> Iterator[Source]:
    """The data as ever surer sources. Take the first whose `first_total` is not None.

    A stream of numbers is at first taken to be clean, which saves it a survey. With `counted`,
    each source knows its number of rows.
    """
    rules = Rules(missing, inputs.drop_untargeted, inputs.loss)
    table = open_table(inputs, guess=True)
    plain = (
        not (table.columns.text or rules.labelled) and inputs.groups is None and inputs.time is None
    )
    plain &= not (table.columns.draft and table.columns.draft.needs_survey(missing))
    placed = table.reader.lengths is not None or (
        isinstance(table.reader, LocalReader) and not counted
    )
    said = set[str]()

    def opened(table: Table, survey: bool) -> Source:
        source = _open(inputs, table, rules, intercept, survey)
        for notice in table.columns.notices:
            if notice not in said:
                warn(DataWarning(notice))
        said.update(table.columns.notices)
        return source

    if plain and placed and not table.in_memory:
        yield opened(table, survey=False)
    if table.columns.guessed:
        with suppress(CellError):  # the guess was wrong, or the next survey names the cell
            yield opened(table, survey=True)
        table = open_table(inputs, guess=False)
    drops_none = missing == "error" and not rules.drop_untargeted and inputs.sample_weight is None
    known = plain and drops_none and table.in_memory and any(table.reader.lengths or ())
    yield opened(table, survey=not known)


def _open(inputs: Inputs, table: Table, rules: Rules, intercept: bool, survey: bool) -> Source:
    columns = table.columns
    if not (columns.draft.products if columns.draft else columns.names) and not (
        inputs.formula and inputs.formula.is_constant
    ):
        raise _no_columns(table)
    schema = columns.schema(table.na)
    transform = inputs.formula.transform if inputs.formula else None
    means = np.zeros(len(columns.names)) if table.in_memory else None
    notes = [*inputs.notes, *columns.notices]
    lengths = np.array([(rows, rows) for rows in table.reader.lengths or (0,)])
    found, target = None, Target(rules.loss, transform=transform)
    if survey:
        numeric = tuple(name for name in columns.names if name not in columns.text)
        surveyor = Surveyor(Schema(numeric, True), columns.text, rules)
        if columns.draft:
            surveyor = Surveyor(Schema((), True), (), rules, (columns.draft, schema))
        found = table.reader.total(surveyor)
        assert found is not None
        lengths = np.array(found.lengths)
        notes += found.drop_notices()
        if not lengths[:, 1].sum():
            raise no_rows(found.drop_notices())
        if not columns.draft:
            schema = _with_levels(table, found, intercept)
            schema, means = _with_fill_values(schema, numeric, found, rules, notes)
        if rules.labelled:
            untyped = isinstance(inputs.X, Scan) and inputs.X.parts[0].source.typed_by_people
            labels = one_spelling_each(found.whole_census, untyped and "y" in table.roles)
            two = inputs.any_classes and len(labels) <= 2
            target = Target.of_classes(
                Binomial() if two else rules.loss, labels, found.census, inputs.class_order
            )
            require_offsets_suit(
                target.loss, [x for x in OFFSETS if getattr(inputs, x) is not None]
            )
            notes += [target.chosen_notice()] if inputs.any_classes else []
    if columns.draft:
        schema = _of_formula(table, schema, found, rules, intercept, transform, notes)
        means = np.zeros(len(schema.terms)) if survey or table.in_memory else None
    encoder = _Encoder(
        schema, rules, target, means, lengths.cumsum(axis=0) - lengths, not table.in_memory
    )
    loaded = None
    if isinstance(table.reader, LocalReader) and table.in_memory:
        (loaded,) = encoder.batches(table.reader.piece, 0)
    assert not isinstance(loaded, _Unclean)
    return Source(
        table.reader,
        encoder,
        loaded,
        length=int(lengths[:, 0].sum()) or None,
        targets=table.roles.get("y") or _names_of(inputs.y) or _left_side(inputs),
        one_dimensional=inputs.one_dimensional,
        groups=tuple(sorted(found.groups)) if found and inputs.groups is not None else None,
        times=found.times if found and inputs.time is not None else None,
        notes=notes,
        guessed=columns.guessed,
        device=loaded.device if loaded else HOST,
        drop_notices=tuple(found.drop_notices()) if found else (),
        strata=table.roles.get("strata"),
        offsets={
            role: table.roles.get(role, (None,))[0]
            for role in OFFSETS
            if getattr(inputs, role) is not None
        },
    )


def _with_levels(table: Table, found: Survey, intercept: bool) -> Schema:
    columns = table.columns
    levels = {name: in_order(found.levels[name]) for name in columns.text}
    every_level_of = columns.text[0] if columns.text and not intercept else None
    orders = {
        name: tuple(level for level in dict.fromkeys(order) if level in found.levels[name])
        for name, order in columns.orders.items()
        if order
    }
    schema = Schema(columns.names, columns.named, levels, every_level_of, orders, table.na)
    if columns.text and table.in_memory:
        largest = Column(max(columns.text, key=lambda name: len(levels[name])))
        memory.require(
            schema.row_numbers * found.lengths[0][0],
            Message(f"{len(schema.terms):,} terms, with the levels of column ", largest, ","),
            FEWER_LEVELS,
        )
    return schema


def _with_fill_values(
    schema: Schema, numeric: tuple[str, ...], found: Survey, rules: Rules, notes: list[str]
) -> tuple[Schema, Vector]:
    gaps_in = Counter({numeric[place]: int(found.gaps[place]) for place in found.gaps.nonzero()[0]})
    notes += _fill_notices(gaps_in, found, rules)
    if gaps_in and rules.missing == "indicate":
        schema = schema.marking(list(gaps_in))
    means = np.zeros(len(schema.terms))
    means[schema.inputs.numeric_terms] = found.means
    return schema, means


def _fill_notices(gaps_in: Counter[str], found: Survey, rules: Rules) -> list[str]:
    rows = sum(kept for _, kept in found.lengths)
    if empty := [name for name, count in gaps_in.items() if count == rows]:
        raise DataError(
            "There is no value at all in ", named_columns(empty), ". Drop such a column."
        )
    return Repairs(filled=gaps_in).fill_notices(marked=rules.missing == "indicate")


def _of_formula(
    table: Table,
    raw: Schema,
    found: Survey | None,
    rules: Rules,
    intercept: bool,
    transform: Transform | None,
    notes: list[str],
) -> FormulaSchema:
    draft, findings = table.columns.draft, found.formula if found else None
    assert draft is not None
    notes += _fill_notices(findings.gaps, found, rules) if found and findings else []
    gappy = findings.gaps if findings and rules.missing == "indicate" else ()
    draft, marked = draft.marking([name for name in raw.columns if name in gappy])
    formula = settled(draft, findings, intercept)
    kept = {term.factors for term in formula.terms}
    for product in (each for each in draft.products if each not in kept):
        name = term_name([draft.factors[place] for place in product])
        notes.append(Message("Left out the term ", Column(name), ": the others hold all of it."))
    schema = FormulaSchema.of(formula, replace(raw, orders=table.columns.orders), transform)
    schema = replace(schema, indicators=marked)
    if table.in_memory and table.reader.lengths:
        what = f"The formula's {len(schema.terms):,} terms"
        memory.require(2 * schema.row_numbers * table.reader.lengths[0], what, FEWER_TERMS)
    return schema


def _left_side(inputs: Inputs) -> tuple[str, ...] | None:
    """The target's name, if its one column of values was passed beside the table."""
    named = inputs.formula.targets if inputs.formula and inputs.one_dimensional else ()
    return (named[0].word,) if named else None


def _names_of(y: Any) -> tuple[str, ...] | None:
    if hasattr(y, "columns"):
        return tuple(map(str, y.column_names if hasattr(type(y), "column_names") else y.columns))
    name = getattr(y, "name", None)
    return (name,) if isinstance(name, str) and name and not hasattr(y, "rechunk") else None
