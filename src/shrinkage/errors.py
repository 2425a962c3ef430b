"""Every error and warning that the library raises, and the wording that they share."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class ShrinkageError(ValueError):
    """Input that is refused. The message names the cause and the remedy."""


class DataError(ShrinkageError):
    """Something is wrong with the values in a table or an array."""


class ColumnError(DataError):
    """A column that was asked for is not there, or not there just once."""


class CellError(DataError):
    """A cell does not hold what its column does."""


class FileError(ShrinkageError):
    """A file is missing, damaged, ambiguous or cannot be written."""


class ModelFileError(FileError):
    """A saved model is damaged, or newer than this release."""


class SettingError(ShrinkageError):
    """An argument is out of range, or contradicts another."""


class TooLargeError(ShrinkageError, MemoryError):
    """The job would not fit in memory. The message gives the size and the way out."""


class ShrinkageWarning(UserWarning):
    """The result stands, but there is something that its user should know."""


class DataWarning(ShrinkageWarning):
    """Part of the data was filled in, left out or not recognised."""


class RankWarning(ShrinkageWarning):
    """The columns span fewer directions than the fit asked for."""


class GridWarning(ShrinkageWarning):
    """The best point lies at the edge of the grid."""


class OptimalityWarning(ShrinkageWarning):
    """The fit is not proved to be the optimum."""


class RereadWarning(ShrinkageWarning):
    """Data that is not in memory had to be read more than once."""


def listing(names: Iterable[object], most: int = 6) -> str:
    """The first few names, and a count of the rest."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def counted(count: int, noun: str) -> str:
    """`counted(2, "row")` is "2 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(name: str, known: Sequence[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or the choices."""
    by_folded = {option.casefold(): option for option in known}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from {listing(known, 12)}."
