"""Writing a file whole or not at all, even if the process is told to end."""

import os
import secrets
import shutil
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from shrinkage.errors import FileError
from shrinkage.messages import File

_ENDINGS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[TextIO]:
    """A text file that takes the place of `path` only once it is complete."""
    target = Path(path).expanduser()
    try:
        if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
            with target.open("w", encoding="utf-8", newline="") as file:
                yield file
            return
        target = Path(os.path.realpath(target))
        with _draft_of(target) as draft:
            with draft.open("x", encoding="utf-8", newline="") as file:
                if target.exists():
                    with suppress(OSError):  # a private file stays private, where modes are kept
                        shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
    except OSError as cause:
        reason = f": {cause.strerror or cause}."
        raise FileError("Cannot write ", File(os.fspath(path)), reason) from None


@contextmanager
def _draft_of(target: Path) -> Iterator[Path]:
    draft = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}")

    def discard() -> None:
        with suppress(OSError):
            draft.unlink()

    def discard_and_end(number: int) -> None:
        discard()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    with on_termination(discard_and_end):
        try:
            yield draft
        finally:
            discard()


@contextmanager
def on_termination(act: Callable[[int], object]) -> Iterator[None]:
    """`act` is given the signal. A program that handles or ignores it itself is left to do so."""

    def handle(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_IGN)  # it is often sent twice, once to the whole group
        act(number)

    may_handle = threading.current_thread() is threading.main_thread()
    taken = [each for each in _ENDINGS if may_handle and signal.getsignal(each) == signal.SIG_DFL]
    try:
        for each in taken:
            signal.signal(each, handle)
        yield
    finally:
        for each in taken:
            if signal.getsignal(each) is handle:
                signal.signal(each, signal.SIG_DFL)
