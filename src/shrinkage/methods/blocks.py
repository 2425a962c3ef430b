"""The argument `blocks`: which terms are penalised as one."""

from dataclasses import replace
from typing import Any

import numpy as np

from shrinkage.arguments import Blocks
from shrinkage.arrays import Index
from shrinkage.design.scaling import Scaling, by_column
from shrinkage.design.workspace import Workspace
from shrinkage.errors import SettingError
from shrinkage.messages import Argument, Column, Either
from shrinkage.table.cells.schema import Schema

_BLOCKS = Argument("blocks")


def with_blocks(scaling: Scaling, given: Blocks, workspace: Workspace) -> Scaling:
    blocks = numbered(given, workspace.source.schema)[0]
    is_usual = np.array_equal(blocks, scaling.owners)
    return scaling if is_usual else workspace.known(replace(scaling, blocks=blocks))


def blocks_of(scaling: Scaling) -> Index:
    return scaling.owners if scaling.blocks is None else scaling.blocks


def numbered(given: Any, schema: Schema) -> tuple[Index, list[str]]:
    """The block of each term, and the name of each block. A column with no label is one alone."""
    labels: list[Any] = [None] * len(schema.columns)
    if hasattr(given, "items"):
        for place, label in by_column(given, "blocks", schema).items():
            labels[place] = label
    elif np.iterable(given) and not isinstance(given, str):
        if len(own := list(given)) != (count := len(labels) - len(schema.indicators)):
            raise SettingError(
                _BLOCKS,
                f" needs a label for each of the {count:,} columns, not {len(own):,}.",
            )
        labels = own + [own[place] for place in schema.owners[schema.marked_terms]]
    elif given not in (None, "columns"):
        raise SettingError(
            *(_BLOCKS, " must be 'columns', or "),
            Either(
                "a label for each column, or a dict by name", "pairs like age=person,sex=person"
            ),
            f", not {given!r}.",
        )
    numbers: dict[tuple[bool, str], int] = {}
    blocks = []
    for column, label in zip(schema.columns, labels, strict=True):
        if np.ndim(label) or label != label:
            raise SettingError(
                _BLOCKS, " needs one label for ", Column(column), f", not {label!r}."
            )
        key = (False, column) if label is None else (True, str(label))
        blocks.append(numbers.setdefault(key, len(numbers)))
    names = [
        f"{name} (column)" if not labelled and (True, name) in numbers else name
        for labelled, name in numbers
    ]
    return np.array(blocks, int)[schema.owners], names
