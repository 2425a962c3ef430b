"""The command line. A command's module is imported only to run it, so `--help` loads no NumPy."""

import atexit
import gc
import io
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any

from shrinkage.cli.messages import message_of, noticing, tell
from shrinkage.cli.parser import parse
from shrinkage.errors import ShrinkageError
from shrinkage.runtime import memory
from shrinkage.runtime.writing import on_termination

REFUSED, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and give its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal has a λ
    try:
        args = parse(sys.argv[1:] if argv is None else argv)
        memory.spare_address_space()
        # Exiting by an exception removes any draft, and any copy of standard input.
        with on_termination(lambda signal: sys.exit(128 + signal)), noticing() as notices:
            command = _import_for_good(args.run) if argv is None else resolve_name(args.run)
            with _log_as_notes(), memory.explained():
                command(args, notices)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (ShrinkageError, OSError, MemoryError) as error:
        tell("error", message_of(error) or "There is not enough memory.")
        return REFUSED
    return 0


@contextmanager
def _log_as_notes() -> Iterator[None]:
    """Not as notices: a report keeps those, and these are about the machine."""
    logger, handler = logging.getLogger("shrinkage"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("note: %(message)s"))
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def _import_for_good(name: str) -> Any:
    """The libraries last as long as the process, so searching them for garbage only wastes time."""
    atexit.register(gc.freeze)
    gc.disable()
    try:
        return resolve_name(name)
    finally:
        gc.freeze()
        gc.enable()
