"""Making sure, before any work, that the outputs can be written safely."""

import errno
import os
import tempfile
from argparse import Namespace
from collections.abc import Hashable, Iterable
from pathlib import Path

from shrinkage.errors import FileError

TABLE_ENDINGS = (".csv", ".tsv", ".gz", ".parquet", ".xlsx", ".xls", ".ods")


def check_outputs(args: Namespace, inputs: Iterable[str | Path] = ()) -> None:
    """Refuse an output that cannot be written, or that is an input or another output."""
    # The shell may have opened standard input, so that its file is named nowhere.
    taken = {_identity(path): "an input" for path in (*inputs, "/dev/stdin")}
    for option in ("save", "report", "output", "table"):
        if (name := getattr(args, option, None)) is None:
            continue
        if name in ("", "-"):
            raise FileError(f"--{option} needs a file's name.")
        path = Path(os.path.realpath(os.path.expanduser(name)))
        if os.path.exists(name) and not (os.path.isfile(name) or os.path.isdir(name)):
            continue  # a device or a pipe has nothing to lose
        if use := taken.get(_identity(path)):
            raise FileError(f"--{option} {name} would overwrite {use}. Choose another name.")
        if option in ("save", "report") and name.lower().endswith(TABLE_ENDINGS):
            ending = ".json" if option == "save" else ".html"
            raise FileError(f"--{option} {name} is named like a table of data. End it in {ending}.")
        taken[_identity(path)] = f"the file of --{option}"
        try:
            _try_writing(path)
        except OSError as cause:
            raise FileError(f"Cannot write {name}: {cause.strerror}.") from None


def _identity(path: str | Path) -> Hashable:
    """The same for every name of one file, hard links too."""
    try:
        status = os.stat(os.path.expanduser(path))
    except OSError:
        return path
    return status.st_dev, status.st_ino


def _try_writing(path: Path) -> None:
    if path.exists():
        path.open("a").close()
    elif not path.parent.exists():
        raise OSError(errno.ENOENT, f"there is no folder {path.parent}")
    tempfile.TemporaryFile(dir=path.parent).close()
