"""What the columns of a data frame are, by their types and by the rule that files follow."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from shrinkage.files import Kind
from shrinkage.files.arrays import simplified
from shrinkage.files.survey import Tally
from shrinkage.messages import Argument, Message
from shrinkage.table import columns
from shrinkage.table.inputs import Inputs, sort_columns

_DATE_REMEDY = Message(
    " Convert a date to a number to use it, or pass it as ", Argument("time"), "."
)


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


def frame_fields(
    inputs: Inputs, roles: dict[str, tuple[str, ...]], table: pa.Table, tallies: Mapping[str, Tally]
) -> dict[str, Any]:
    """The fields of a `Table` that follow from these types, and from what the text holds."""
    names = inputs.columns_among(table.column_names, roles)
    kinds: dict[str, Kind] = {name: columns.kind_of(table[name]) for name in names}
    kinds |= {name: tally.kind_in_frame() for name, tally in tallies.items()}
    fields = sort_columns(kinds, tallies, _DATE_REMEDY)
    numeric = any(columns.kind_of(table[name]) == "number" for name in roles.get("time", ()))
    fields["notices"] += inputs.time_notices(roles, numeric)
    orders = {name: columns.level_order(table[name]) for name in fields["text"]}
    return fields | {"named": True, "roles": roles, "orders": orders}


def with_numbers(table: pa.Table, names: Sequence[str]) -> pa.Table:
    """With the text in these columns parsed, so that a stray cell is refused at once."""
    parsed = {name: columns.numbers(table[name], name) for name in names}
    return pa.table({name: parsed.get(name, table[name]) for name in table.column_names})
