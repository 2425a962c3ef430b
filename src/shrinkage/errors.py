"""Every error and warning that the library raises, and the wording that they share."""

import sys
import threading
import warnings
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

from shrinkage.messages import Argument, Column, File, Message, Part, Row


class _Worded(Exception):
    """What errors and warnings share: a message, and the things that it names."""

    def __init__(self, *parts: Part) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)

    def __str__(self) -> str:
        return str(self.message)

    @property
    def file(self) -> str | None:
        return found.name if (found := self.message.first(File)) else None

    @property
    def column(self) -> str | None:
        return found.name if (found := self.message.first(Column)) else None

    @property
    def row(self) -> int | None:
        return int(found.number) if (found := self.message.first(Row)) else None

    @property
    def argument(self) -> str | None:
        return found.name if (found := self.message.first(Argument)) else None


class ShrinkageError(_Worded, ValueError):
    """Input that is refused. The message names the cause and the remedy.

    Attributes:
        file: The file at fault. This and the next three are None where the message names none.
        column: The column.
        row: The row: of a file as a spreadsheet numbers it, and otherwise counted from 0.
        argument: The argument at fault, or the one that would mend the fault.
    """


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


class ShrinkageWarning(_Worded, UserWarning):
    """The result stands, but there is something that its user should know.

    It has the attributes of `ShrinkageError`, and these.

    Attributes:
        topic: Of several warnings on one topic, such as one from each fold, a fit gives the first.
        method: In a comparison, the method that it is about.
    """

    def __init__(self, *parts: Part, topic: Hashable = None) -> None:
        super().__init__(*parts)
        self.topic = topic or self.message
        self.method: str | None = None


class DataWarning(ShrinkageWarning):
    """Part of the data was filled in, left out or not recognised."""


class RankWarning(ShrinkageWarning):
    """The columns span fewer directions than the fit asked for."""


class GridWarning(ShrinkageWarning):
    """The best point lies at the edge of the grid."""


class OptimalityWarning(ShrinkageWarning):
    """The fit is not proved to be the optimum."""


class SeparationWarning(ShrinkageWarning):
    """Some columns tell the outcome exactly, so a fit with no penalty has no finite optimum."""


class RereadWarning(ShrinkageWarning):
    """Data that is not in memory had to be read more than once."""


_NOT_THE_CALLER = {"shrinkage", *sys.stdlib_module_names}  # as contextlib and functools are not
_thread = threading.local()


def warn(warning: ShrinkageWarning) -> None:
    """Issue it from the line that called the library, however deep the call has gone."""
    if (held := getattr(_thread, "held", None)) is not None:
        held.append(warning)
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] in _NOT_THE_CALLER:
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


@contextmanager
def holding_warnings(held: list[ShrinkageWarning]) -> Iterator[None]:
    """This thread's warnings go into `held`: a worker has no line of the user's to point at."""
    before, _thread.held = getattr(_thread, "held", None), held
    try:
        yield
    finally:
        _thread.held = before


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
