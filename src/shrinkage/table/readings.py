"""From the data as it was given to a `Source`: its schema, its target and its fill values.

A stream of numbers is not searched for gaps or infinities. Any such value spoils a sum of squares,
and only then is the stream surveyed, to fill the gap or to name the cell.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from shrinkage.arrays import (
    Vector,
)
from shrinkage.errors import CellError, DataError, DataWarning, warn
from shrinkage.files import Scan
from shrinkage.files.names import named_columns
from shrinkage.losses.binomial import Binomial
from shrinkage.messages import (
    Column,
    Either,
    Message,
    joined,
)
from shrinkage.runtime import memory
from shrinkage.runtime.devices import HOST
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.table.cells.schema import Schema, in_order
from shrinkage.table.cells.spectrum import treated_values
from shrinkage.table.encoding.encode import Repairs
from shrinkage.table.encoding.encoder import Encoder, Unclean
from shrinkage.table.encoding.formula_survey import FEWER_TERMS, settled
from shrinkage.table.encoding.survey import FEWER_LEVELS, Rules, Survey, Surveyor
from shrinkage.table.intake.inputs import Inputs, Table
from shrinkage.table.intake.opening import open_table
from shrinkage.table.roles.labels import one_spelling_each
from shrinkage.table.roles.offsets import OFFSETS, require_offsets_suit
from shrinkage.table.roles.pieces import Chunk, LocalReader, Piece, located, tree_sum
from shrinkage.table.roles.target import Target
from shrinkage.table.source import Source, no_rows
from shrinkage.terms.coding import Terms, term_name
from shrinkage.terms.factors import Words
from shrinkage.terms.formula import Transform
from shrinkage.terms.spectra import Spectrum, Step


def _no_columns(table: Table) -> DataError:
    """Python's words are those that scikit-learn's contract asks for."""
    rows = sum(table.reader.lengths) if table.reader.lengths else ""
    shape = f"0 feature(s) (shape=({rows}, 0)) while a minimum of 1 is required."
    problem = Either(f"X has no input columns: {shape}", "No input column is left.")
    return DataError(joined(" ", [problem, *table.columns.notices]))


def readings(
    inputs: Inputs, missing: str, intercept: bool, counted: bool, steps: tuple[Step, ...] = ()
) -> Iterator[Source]:
    """The data as ever surer sources. Take the first whose `first_total` is not None.

    A stream of numbers is at first taken to be clean, which saves it a survey. With `counted`,
    each source knows its number of rows.
    """
    rules = Rules(missing, inputs.drop_untargeted, inputs.loss)
    table = open_table(inputs, guess=not steps)
    rules = _with_spectrum(rules, steps, table) if steps else rules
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


def _with_spectrum(rules: Rules, steps: tuple[Step, ...], table: Table) -> Rules:
    own = table.columns
    names = tuple(name for name in own.names if name not in own.text and name not in own.dates)
    Spectrum(names, steps)  # so that one that is too short is refused before any row is read
    known: tuple[Step, ...] = ()
    for step in steps:
        if step.name == "msc":
            sums = table.reader.total(partial(_summed, Spectrum(names, known), rules))
            if sums is None or not sums[-1]:
                raise no_rows(())
            step = replace(step, reference=sums[:-1] / sums[-1])
        known += (step,)
    return replace(rules, spectrum=Spectrum(names, known))


def _summed(spectrum: Spectrum, rules: Rules, piece: Piece, place: int) -> Vector | None:
    """The spectra of the rows that take part, and then their weight."""

    def of(chunk: Chunk) -> Vector:
        with located(piece.where):
            X = treated_values(spectrum, chunk.inputs, chunk.start, rules.missing == "drop")
        dropped = rules.dropped(chunk, np.flatnonzero(np.isnan(X[:, 0]))).values()
        live = ~np.any([np.zeros(len(X), bool), *dropped], axis=0)
        weights = np.ones(live.sum()) if chunk.weights is None else chunk.weights[live]
        return np.append(weights @ X[live], weights.sum())

    return tree_sum(map(of, piece.chunks(rules.loss)))


def _open(inputs: Inputs, table: Table, rules: Rules, intercept: bool, survey: bool) -> Source:
    columns = table.columns
    if not (columns.draft.factors if columns.draft else columns.names) and not (
        inputs.formula and inputs.formula.is_constant
    ):
        raise _no_columns(table)
    schema = columns.schema(table.na)
    transform = inputs.formula.transform if inputs.formula else None
    means = np.zeros(len(columns.names)) if table.in_memory else None
    notes = [*inputs.notes, *columns.notices]
    lengths = np.array([(rows, rows) for rows in table.reader.lengths or (0,)])
    found, target, gaps = None, Target(rules.loss, transform=transform), dict[str, float]()
    if survey:
        numeric = tuple(name for name in columns.names if name not in columns.text)
        surveyor = Surveyor(Schema(numeric, True), columns.text, rules)
        if columns.draft:
            surveyor = Surveyor(
                Schema((), True), (), rules, (columns.draft, schema), table.in_memory
            )
        found = table.reader.total(surveyor)
        assert found is not None
        lengths = np.array(found.lengths)
        notes += found.drop_notices()
        if not lengths[:, 1].sum():
            raise no_rows(found.drop_notices())
        if not columns.draft:
            schema = _with_levels(table, found, intercept)
            schema, means = _with_fill_values(schema, numeric, found, rules, notes)
            gaps = {
                numeric[x]: found.gaps[x] / lengths[:, 1].sum() for x in found.gaps.nonzero()[0]
            }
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
    encoder = Encoder(
        schema, rules, target, means, lengths.cumsum(axis=0) - lengths, not table.in_memory
    )
    loaded = None
    if isinstance(table.reader, LocalReader) and table.in_memory:
        surveyed = found.formula.words if found and found.formula else None
        (loaded,) = replace(encoder, surveyed=surveyed).batches(table.reader.piece, 0)
    assert not isinstance(loaded, Unclean)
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
        gaps=gaps,
        to_learn=columns.draft.to_learn if columns.draft else (),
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
    if draft.to_learn:
        schema = FormulaSchema.of(Terms(draft.factors, ()), raw, transform)
        return replace(schema, raw=replace(schema.raw, orders=table.columns.orders), learnt=True)
    notes += _fill_notices(findings.gaps, found, rules) if found and findings else []
    draft = draft.without_idle(findings.sums) if findings else draft
    gappy = findings.gaps if findings and rules.missing == "indicate" else ()
    draft, marked = draft.marking([name for name in raw.columns if name in gappy])
    formula = settled(draft, findings, intercept)
    kept = {term.factors for term in formula.terms}
    for product in (each for each in draft.products if each not in kept):
        if isinstance(words := draft.factors[product[0]], Words):
            raise DataError(f"No word is in two rows or more, so {words.name} has no terms.")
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
