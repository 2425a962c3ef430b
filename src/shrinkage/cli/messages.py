"""Notices and errors on standard error, worded with flags where the library speaks Python."""

import shutil
import sys
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from shrinkage.errors import ShrinkageError, ShrinkageWarning
from shrinkage.messages import in_shell


def message_of(raised: Exception | str) -> str:
    """With its parts, if it is the library's own."""
    return raised.message if isinstance(raised, ShrinkageError | ShrinkageWarning) else str(raised)


def tell(kind: str, message: str) -> None:
    """One line, which on a terminal is folded between words."""
    line = f"{kind}: {' '.join(in_shell(message).splitlines())}"
    if sys.stderr.isatty():
        width = min(shutil.get_terminal_size().columns, 80)
        line = textwrap.fill(line, width, subsequent_indent="  ", break_on_hyphens=False)
    print(line, file=sys.stderr)


@dataclass(frozen=True)
class Notices:
    """Says each thing once."""

    said: list[str] = field(default_factory=list)

    def say(self, *messages: str) -> None:
        for message in messages:
            if message not in self.said:
                self.said.append(message)
                tell("note", message)


@contextmanager
def noticing() -> Iterator[Notices]:
    """Notices that say the library's warnings too."""
    notices = Notices()
    with warnings.catch_warnings(action="always", category=ShrinkageWarning):

        def show(warning: Warning | str, *_: object, **__: object) -> None:
            if not getattr(warning, "method", None):  # the results list those, by method
                notices.say(message_of(warning))

        warnings.showwarning = show  # type: ignore[assignment]
        yield notices
