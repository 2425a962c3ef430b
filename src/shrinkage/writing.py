"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from shrinkage.errors import FileError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[TextIO]:
    """A text file that takes the place of `path` only once it is complete."""
    target, draft = Path(path).expanduser(), None
    try:
        if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
            with target.open("w", encoding="utf-8", newline="") as file:
                yield file
            return
        target = Path(os.path.realpath(target))
        draft = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}")
        with draft.open("x", encoding="utf-8", newline="") as file:
            if target.exists():
                with suppress(OSError):  # a private file stays private, where modes are kept at all
                    shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as cause:
        raise FileError(f"Cannot write {os.fspath(path)}: {cause.strerror or cause}.") from None
    finally:
        if draft is not None:
            with suppress(OSError):
                draft.unlink()
