"""The command line. A command's module is imported only to run it, so `--help` loads no NumPy."""

import io
import os
import sys
from collections.abc import Sequence
from pkgutil import resolve_name

from shrinkage.cli.messages import noticing, tell
from shrinkage.cli.parser import parse
from shrinkage.errors import ShrinkageError

REFUSED, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and give its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal has a λ
    try:
        args = parse(sys.argv[1:] if argv is None else argv)
        with noticing() as notices:
            resolve_name(args.run)(args, notices)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (ShrinkageError, OSError, MemoryError) as error:
        tell("error", str(error) or "There is not enough memory.")
        return REFUSED
    return 0
