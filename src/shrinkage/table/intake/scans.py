"""Parts of a scan, as pieces."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from shrinkage.files import Kind, Part
from shrinkage.table.intake.inputs import unclaimed
from shrinkage.table.roles.pieces import Piece


def scan_piece(
    parts: Sequence[Part],
    kinds: Mapping[str, Kind],
    named: dict[str, tuple[str, ...]],
    given: Mapping[str, Any],
    where: str = "",
) -> Piece:
    read = partial(batches_of, parts, kinds)
    return Piece(
        read, named, given, where, partial(read, frozenset(unclaimed(tuple(kinds), named)))
    )


def batches_of(
    parts: Sequence[Part], kinds: Mapping[str, Kind], unchecked: Collection[str] = ()
) -> Iterator[pa.Table]:
    for part in parts:
        yield from part.batches(kinds, unchecked)
