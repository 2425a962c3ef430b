"""How much longer a kernel may run as Python: until that has cost about what compiling would.

The account lies beside Numba's cache, so a small job that is repeated ends up compiled too.
"""

import atexit
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba

SECONDS = 3.0
LEAST_A_PROCESS = SECONDS / 8


class Allowance:
    def __init__(self, function: Callable[..., Any], folder: Path | None) -> None:
        self._source = source = Path(function.__code__.co_filename)
        versions = f"{sys.implementation.cache_tag}-numba-{numba.__version__}"
        self._file = folder and folder / f"{source.stem}.{function.__name__}.{versions}.seconds"
        self._earlier, self._own = self._read(), 0.0
        atexit.register(self._carry_over)

    @property
    def left(self) -> float:
        return SECONDS - self._earlier - self._own

    @property
    def was_compiled(self) -> bool:
        return self._earlier == math.inf

    @contextmanager
    def spending(self) -> Iterator[None]:
        start = time.thread_time()  # not the clock's, which runs on while other threads do
        try:
            yield
        finally:
            self._own += max(time.thread_time() - start, sys.float_info.epsilon)

    def close(self) -> None:
        """The kernel is in the cache, so no later process has a reason to do without it."""
        if not self.was_compiled:
            self._earlier = math.inf
            self._write(math.inf)

    def _carry_over(self) -> None:
        if self._own and not self.was_compiled:
            self._write(self._read() + max(self._own, LEAST_A_PROCESS))

    def _read(self) -> float:
        """A newer source file starts a new account, as it does a new cache."""
        with suppress(OSError, ValueError):
            if self._file and self._file.stat().st_mtime >= self._source.stat().st_mtime:
                return float(self._file.read_text())
        return 0.0

    def _write(self, seconds: float) -> None:
        with suppress(OSError):
            if self._file:
                self._file.write_text(repr(seconds))
