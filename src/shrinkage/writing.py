"""Writing a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from shrinkage.errors import FileError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[TextIO]:
    """A text file that takes the place of `path` only once it is complete."""
    target = Path(path).expanduser()
    special = target.exists() and not target.is_file()  # a pipe or a device cannot be replaced
    target = target if special else target.resolve()
    draft = target if special else target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            yield file
            if not special:
                file.flush()
                os.fsync(file.fileno())
                file.close()
                draft.replace(target)
    except OSError as cause:
        raise FileError(f"Cannot write {os.fspath(path)}: {cause.strerror or cause}.") from None
    finally:
        if not special:
            draft.unlink(missing_ok=True)
