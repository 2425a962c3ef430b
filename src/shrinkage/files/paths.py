"""From what the user typed to files that can be read more than once."""

import atexit
import glob
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import BinaryIO

from shrinkage.errors import FileError
from shrinkage.files.folders import files_in
from shrinkage.messages import (
    File,
    Message,
)


@dataclass(frozen=True)
class Located:
    path: Path
    label: str
    copied: bool = False


def locate(name: str) -> Iterator[Located]:
    """The files that a name, a folder or a pattern stands for."""
    if name == "-":
        yield Located(_copied(sys.stdin.buffer), "standard input", copied=True)
        return
    pattern = os.path.expanduser(name)
    # A file that exists is meant as it is, even with brackets in its name.
    matches = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
    if not matches:
        raise FileError(_not_found(Path(pattern)))
    files = [file for x in matches for file in (files_in(x) if os.path.isdir(x) else [x])]
    for match in sorted(dict.fromkeys(files), key=_natural):
        path = Path(match).absolute()
        if path.is_file():
            yield Located(path, match)
        else:
            with path.open("rb") as pipe:
                yield Located(_copied(pipe), match, copied=True)


def _natural(name: str) -> list[str | int]:
    """Part 2 comes before part 10."""
    return [int(run) if run.isdecimal() else run for run in re.split(r"(\d+)", name)]


def _copied(pipe: BinaryIO) -> Path:
    """A pipe can be read only once, so it is kept in a file until Python exits."""
    with tempfile.NamedTemporaryFile(prefix="shrinkage-", delete=False) as copy:
        atexit.register(Path(copy.name).unlink, missing_ok=True)
        shutil.copyfileobj(pipe, copy)
    return Path(copy.name)


def _not_found(path: Path) -> Message:
    if re.search(r"[*?]", str(path)):
        return Message("No file matches ", File(str(path)), ".")
    beside = {other.name.casefold(): other for other in path.parent.glob("*")}
    nearest = get_close_matches(path.name.casefold(), beside, n=1)
    advice = f" Did you mean {beside[nearest[0]]}?" if nearest else ""
    return Message("There is no file ", File(str(path)), f".{advice}")
