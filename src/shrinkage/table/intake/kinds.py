"""Which columns are numbers, which are levels and which are left out, in frames and in files.

A type that settles it is believed. Otherwise the cells are counted, and their `Tally` decides.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from shrinkage.files import Kind, Scan
from shrinkage.files.cells import SPAN_REMEDY
from shrinkage.files.dates import date_fields, is_abridged
from shrinkage.files.names import named_columns
from shrinkage.files.opening import GUESSED_ROWS
from shrinkage.files.survey import Tally, settled, tallies
from shrinkage.messages import Argument, Column, Message
from shrinkage.table.cells import columns
from shrinkage.table.cells.dates import Dates
from shrinkage.table.cells.draft import Draft, not_numbers
from shrinkage.table.cells.levels import level_name
from shrinkage.table.intake.cluster import tallies_on_cluster
from shrinkage.table.intake.inputs import InputColumns, Inputs
from shrinkage.terms.advice import with_date, with_words
from shrinkage.terms.calendar import DateStyle
from shrinkage.terms.factors import only_levels

_LEFT_OUT = {
    "id": "ids or free text",
    "date": "dates",
    "span": "spans of time",
    "empty": "no values",
}
_AS_TIME = Message(" A date can also order the folds, with ", Argument("time"), ".")


def frame_columns(
    inputs: Inputs, roles: dict[str, tuple[str, ...]], table: pa.Table, found: Mapping[str, Tally]
) -> InputColumns:
    """From the table's types, and from what was `found` in its undeclared text."""
    names = inputs.columns_among(table.column_names, roles)
    kinds: dict[str, Kind] = {name: columns.kind_of(table[name]) for name in names}
    kinds |= {name: tally.kind_in_frame() for name, tally in found.items()}
    if inputs.learns_terms:  # it takes a raw table, so its text is read as a file's would be
        kinds |= {name: x.kind() for name, x in found.items() if x.kind() in ("date", "id")}
    dates = {
        name: Dates.of_column(table[name][:GUESSED_ROWS]) for name in kinds if kinds[name] == "date"
    }
    dates |= {name: Dates(tally.words, DateStyle(), False) for name, tally in found.items()}
    chosen = _chosen(inputs, roles, kinds, found, dates)
    numeric_time = any(columns.kind_of(table[name]) == "number" for name in roles.get("time", ()))
    return replace(
        chosen,
        orders={name: columns.level_order(table[name]) for name in chosen.text},
        notices=chosen.notices + inputs.time_notices(roles, numeric_time),
    )


def scan_columns(
    inputs: Inputs,
    roles: dict[str, tuple[str, ...]],
    names: Sequence[str],
    guess: bool,
    on_cluster: bool,
) -> InputColumns:
    """With `guess`, a column whose first rows are numbers is not read any further."""
    scan: Scan = inputs.X
    unsure, dated = scan.undeclared(names), inputs.formula.dates() if inputs.formula else set()
    factors = (
        [each for own in inputs.formula.products(names) for each in own] if inputs.formula else []
    )
    coded = tallies(
        scan.opening().parts, sorted(only_levels(factors).intersection(unsure)), whole=False
    )
    # Long ids are text. Free text has nothing to tally.
    unsure = [name for name in unsure if name not in inputs.worded]
    unsure = [x for x in unsure if x not in coded or not coded[x].has_long_numbers()]
    dates = tallies(scan.opening().parts, [name for name in unsure if name in dated], whole=False)
    dates = {
        name: x
        for name, x in dates.items()
        if x.kind() == "date" and not any(map(is_abridged, x.words))
    }
    unsure = [name for name in unsure if name not in dates]
    first = tallies(scan.opening().parts, unsure, whole=False) if guess else {}
    guessed: dict[str, Kind] = {
        name: "number" for name, x in first.items() if x.kind() == "number" and not x.typed_as_text
    }
    unsure = [name for name in unsure if name not in guessed]
    found = dates | (
        tallies_on_cluster(scan.parts, unsure)
        if on_cluster
        else tallies(scan.parts, unsure, whole=True)
    )
    part, orders = scan.parts[0], scan.parts[0].source.orders
    written = {
        name: Dates(
            found.get(name, Tally()).words,
            replace(part.dates, zone=part.source.zones.get(name)),
            True,
        )
        for name in names
        if name in dated or name in found or inputs.learns_terms
    }
    chosen = _chosen(inputs, roles, settled(names, found) | guessed, found, written)
    return replace(
        chosen,
        orders={name: tuple(map(level_name, orders.get(name, ()))) for name in chosen.text},
        notices=scan.notices + chosen.notices,
        guessed=bool(guessed),
    )


def _chosen(
    inputs: Inputs,
    roles: dict[str, tuple[str, ...]],
    kinds: dict[str, Kind],
    found: Mapping[str, Tally],
    dates: Mapping[str, Dates],
) -> InputColumns:
    formula, asked = inputs.formula, inputs.formula.columns(()) if inputs.formula else set()
    for name in formula.dates().intersection(kinds) if formula else ():
        kinds[name] = "date" if _may_hold_dates(kinds[name], found.get(name)) else kinds[name]
    targets = roles.get("y", ())

    def advice(name: str) -> Message:
        return Message(
            " To use it, try ", with_date(formula, targets, name, dates[name].hourly), "."
        )

    left_out = {x: why for x, why in _LEFT_OUT.items() if x != "date" or not inputs.learns_terms}
    notices = [
        Message(
            "Left out ", named_columns(names), f": {what}.", f" {SPAN_REMEDY}" * (kind == "span")
        )
        if kind != "date"
        else Message("Left out ", named_columns(names), ": dates.", advice(names[0]), _AS_TIME)
        for kind, what in left_out.items()
        if (names := [name for name in kinds if kinds[name] == kind and name not in asked])
    ]
    for name, tally in found.items():
        if doubt := tally.doubt(name, kinds[name]):
            notices.append(Message(doubt, advice(name) if tally.shown() == "date" else ""))
        if name not in asked and tally.is_free_text() and not inputs.learns_terms:
            formula_for = with_words(formula, targets, name)
            notices.append(
                Message("To use the words of ", Column(name), ", try ", formula_for, ".")
            )
    usable = [name for name in kinds if kinds[name] not in left_out]
    dot = inputs.unasked_among(usable, roles)
    used = formula.columns(dot, not_numbers(kinds)) if formula else set(usable)
    names = [name for name in kinds if name in used]
    dated = {name: dates.get(name, Dates()) for name in names if kinds[name] == "date"}
    notices += [notice for name, own in dated.items() for notice in own.century_notices(name)]
    return InputColumns(
        names=tuple(names),
        text=tuple(name for name in names if kinds[name] in ("text", "id")),
        notices=tuple(notices),
        dates={name: own.settled for name, own in dated.items()},
        draft=Draft.of(formula, dot, kinds) if formula else None,
    )


def _may_hold_dates(kind: Kind, tally: Tally | None) -> bool:
    """Of a column that a formula takes for dates. A stray cell is refused later, with its row."""
    return kind in ("text", "date") if tally is None else any(map(date_fields, tally.words))


def undeclared(table: pa.Table, names: Sequence[str]) -> list[str]:
    """The text columns whose type does not say that they are levels."""
    declared = (pa.types.is_dictionary, pa.types.is_boolean)
    return [
        name
        for name in names
        if columns.kind_of(table[name]) == "text" and not any(x(table[name].type) for x in declared)
    ]


def with_numbers(table: pa.Table, names: Sequence[str]) -> pa.Table:
    """With the text in these columns parsed, so that a stray cell is refused at once."""
    parsed = {name: columns.numbers(table[name], name) for name in names}
    return pa.table({name: parsed.get(name, table[name]) for name in table.column_names})
