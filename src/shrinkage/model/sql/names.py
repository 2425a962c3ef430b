"""Names as a database tells them apart: it may ignore their case, or cut them short."""

from collections import Counter
from collections.abc import Collection, Sequence

from shrinkage.errors import SettingError, listing
from shrinkage.model.sql.dialects.base import Dialect


def distinct(names: Sequence[str], dialect: Dialect) -> list[str]:
    """Those that the database would confuse get their place among the names as an ending."""
    counts = Counter(_key(name, dialect) for name in names)
    found = []
    for place, name in enumerate(names, 1):
        own, ending = name, ""
        while counts[_key(own, dialect)] > (not ending):
            ending += f"_{place}"
            own = _cut(name, dialect, len(ending)) + ending
        counts[_key(own, dialect)] += bool(ending)
        found.append(_cut(own, dialect))
    return found


def require_distinct(used: Collection[str], columns: Collection[str], dialect: Dialect) -> None:
    """A table can hold only one of two such columns, and the query would read it for both."""
    counts = Counter(_key(name, dialect) for name in {*columns, *used})
    for key in (_key(name, dialect) for name in used):
        if counts[key] > 1:
            same = sorted(name for name in {*columns, *used} if _key(name, dialect) == key)
            raise SettingError(
                f"{dialect.name} takes the columns {listing(same)} for one. "
                "Rename them, and fit again."
            )


def _key(name: str, dialect: Dialect) -> bytes:
    own = _cut(name, dialect).encode()
    return own.lower() if dialect.ignores_case else own  # only in ASCII, as the databases do


def _cut(name: str, dialect: Dialect, spare: int = 0) -> str:
    longest = dialect.longest_name
    return name.encode()[: longest - spare].decode(errors="ignore") if longest else name
