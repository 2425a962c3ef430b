"""Which columns are numbers, which are levels and which are left out, in frames and in files.

A type that settles it is believed. Otherwise the cells are counted, and their `Tally` decides.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from shrinkage.files import Kind, Scan
from shrinkage.files.arrays import simplified
from shrinkage.files.names import named_columns
from shrinkage.files.survey import Tally, settled, tallies
from shrinkage.messages import Argument, Message
from shrinkage.table import columns
from shrinkage.table.cluster import tallies_on_cluster
from shrinkage.table.inputs import InputColumns, Inputs
from shrinkage.table.levels import level_name

GUESSED_ROWS = 1000
_LEFT_OUT = {"id": "ids or free text", "date": "dates", "empty": "no values"}
_DATES_IN_FRAME = Message(
    " Convert a date to a number to use it, or pass it as ", Argument("time"), "."
)
_DATES_IN_FILE = Message(" A date can order the folds, with ", Argument("time"), ".")


def frame_columns(
    inputs: Inputs, roles: dict[str, tuple[str, ...]], table: pa.Table, found: Mapping[str, Tally]
) -> InputColumns:
    """From the table's types, and from what was `found` in its undeclared text."""
    names = inputs.columns_among(table.column_names, roles)
    kinds: dict[str, Kind] = {name: columns.kind_of(table[name]) for name in names}
    kinds |= {name: tally.kind_in_frame() for name, tally in found.items()}
    chosen = _chosen(kinds, found, _DATES_IN_FRAME)
    numeric_time = any(columns.kind_of(table[name]) == "number" for name in roles.get("time", ()))
    return replace(
        chosen,
        orders={name: columns.level_order(table[name]) for name in chosen.text},
        notices=chosen.notices + inputs.time_notices(roles, numeric_time),
    )


def scan_columns(scan: Scan, names: Sequence[str], guess: bool, on_cluster: bool) -> InputColumns:
    """With `guess`, a column whose first rows are numbers is not read any further."""
    unsure = scan.undeclared(names)
    first = tallies(opening(scan).parts, unsure, whole=False) if guess else {}
    guessed: dict[str, Kind] = {
        name: "number" for name, x in first.items() if x.kind() == "number" and not x.typed_as_text
    }
    unsure = [name for name in unsure if name not in guessed]
    found = (
        tallies_on_cluster(scan.parts, unsure)
        if on_cluster
        else tallies(scan.parts, unsure, whole=True)
    )
    chosen = _chosen(settled(names, found) | guessed, found, _DATES_IN_FILE)
    orders = scan.parts[0].source.orders
    return replace(
        chosen,
        orders={name: tuple(map(level_name, orders.get(name, ()))) for name in chosen.text},
        notices=scan.notices + chosen.notices,
        guessed=bool(guessed),
    )


def _chosen(kinds: Mapping[str, Kind], found: Mapping[str, Tally], dates: str) -> InputColumns:
    left_out = [
        Message("Left out ", named_columns(names), f": {what}.", dates if kind == "date" else "")
        for kind, what in _LEFT_OUT.items()
        if (names := [name for name in kinds if kinds[name] == kind])
    ]
    doubts = (tally.doubt(name, kinds[name]) for name, tally in found.items())
    return InputColumns(
        names=tuple(name for name in kinds if kinds[name] not in _LEFT_OUT),
        text=tuple(name for name in kinds if kinds[name] == "text"),
        notices=(*left_out, *filter(None, doubts)),
    )


def label_kind(scan: Scan, name: str) -> Kind:
    """How to read a target of classes: as numbers if its first rows show them."""
    tally = tallies(opening(scan).parts, [name], whole=False)[name]
    return "text" if tally.typed_as_text or tally.kind() != "number" else "number"


def opening(scan: Scan) -> Scan:
    """A guess is checked as the rows are read, so a few of them are enough to make it."""
    rows = min(scan.batch_rows or GUESSED_ROWS, GUESSED_ROWS)
    return replace(scan, parts=tuple(replace(part, batch_rows=rows) for part in scan.parts))


def undeclared(table: pa.Table, names: Sequence[str]) -> list[str]:
    """The text columns whose type does not say that they are levels."""
    declared = (pa.types.is_dictionary, pa.types.is_boolean)
    return [
        name
        for name in names
        if columns.kind_of(table[name]) == "text" and not any(x(table[name].type) for x in declared)
    ]


def tally_of(column: columns.Column) -> Tally:
    codes, values = columns.indexed(column)
    return Tally.of_distinct(simplified(values), np.bincount(codes).tolist())


def with_numbers(table: pa.Table, names: Sequence[str]) -> pa.Table:
    """With the text in these columns parsed, so that a stray cell is refused at once."""
    parsed = {name: columns.numbers(table[name], name) for name in names}
    return pa.table({name: parsed.get(name, table[name]) for name in table.column_names})
