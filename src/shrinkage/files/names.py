"""Column names: tidying them, and finding the one that is meant."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from shrinkage.errors import ColumnError, FileError, listing, suggestion
from shrinkage.files.cells import PADDING
from shrinkage.messages import (
    Column,
    File,
    Message,
    ReadingOption,
    joined,
)

_PLACEHOLDER = re.compile(r"Unnamed: \d+|__index_level_\d+__|__null_dask_index__")


def tidied(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.strip(PADDING).split()))


def folded(name: str) -> str:
    return tidied(name).casefold()


def named_columns(names: Iterable[str], most: int = 6) -> Message:
    """The first few, and a count of the rest."""
    columns = [Column(name) for name in names]
    rest = f" and {len(columns) - most:,} more" if len(columns) > most else ""
    return Message(joined(", ", columns[:most]), rest)


def named_positions(header: Sequence[str], label: str) -> dict[str, int]:
    """Where each column stands, but for those that have no name of their own."""
    names = ["" if _PLACEHOLDER.fullmatch(name) else name for name in map(tidied, header)]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise FileError(
            File(label),
            " has more than one column named ",
            named_columns(repeated),
            ". Rename them or, if that row is not the header, count the rows above it with ",
            ReadingOption("skip"),
            ".",
        )
    return {name: position for position, name in enumerate(names) if name}


def find(name: str, columns: Sequence[str], label: str) -> str:
    """The column of that name, or else the only one that differs just in case and spaces."""
    if name in columns:
        return name
    matches = [column for column in columns if folded(column) == folded(name)]
    if len(matches) > 1:
        raise ColumnError(
            Column(name), f" could be any of {listing(matches)} in ", File(label), ". Say which."
        )
    if not matches:
        raise ColumnError(
            File(label), " has no column ", Column(name), f". {suggestion(name, columns)}"
        )
    return matches[0]


def find_all(names: Sequence[str], columns: Sequence[str], label: str) -> list[str]:
    known, wanted = {folded(column): column for column in columns}, set(map(folded, names))
    if lacking := [name for name in names if folded(name) not in known]:
        spare = [column for key, column in known.items() if key not in wanted]
        nearest = get_close_matches(lacking[0], spare, n=1)
        advice = (
            f"Should {nearest[0]!r} be named {lacking[0]!r}?" if nearest else "Add what it lacks."
        )
        raise ColumnError(File(label), " has no column ", named_columns(lacking), f". {advice}")
    exact = set(columns)
    return [name if name in exact else find(name, columns, label) for name in names]
