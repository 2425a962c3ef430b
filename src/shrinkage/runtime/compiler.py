"""One function under Numba, which goes on without its cache or its private options if it must."""

import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from shrinkage.runtime.fingerprint import fingerprinted

# Serial and free of the GIL: Numba's own parallelism breaks under fork and threads.
# No kernel allocates, so none counts references, which would slow both compiling and running.
_ALWAYS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_PRIVATE = {"_nrt", "no_cfunc_wrapper", "no_cpython_wrapper"}  # they change no result

_one_at_a_time = threading.RLock()


class Compiler:
    def __init__(
        self,
        function: Callable[..., Any],
        options: Mapping[str, object],
        called: Callable[[], list["Compiler"]],
    ) -> None:
        self._function, self._called = function, called
        self._options = {**_ALWAYS, **options, "cache": True}
        self._dispatcher: Any = None

    def dispatcher(self) -> Any:
        """Made on first use, since Numba then looks for a folder that it can write to."""
        with _one_at_a_time:
            if self._dispatcher is None:
                function = fingerprinted(self._function)
                try:
                    self._dispatcher = numba.njit(**self._options)(function)
                except (RuntimeError, OSError):  # there is none
                    self._do_without({"cache"})
                    self._dispatcher = numba.njit(**self._options)(function)
            return self._dispatcher

    def cache_folder(self) -> Path | None:
        folder = self.dispatcher().stats.cache_path
        return Path(folder) if folder else None

    def run(self, *arguments: Any) -> Any:
        dispatcher = self._dispatcher or self.dispatcher()
        try:
            return dispatcher(*arguments)
        except Exception as fault:
            # Arguments of new types are compiled for, and only then are they still untouched.
            if _types(arguments) in dispatcher.signatures and not isinstance(fault, OSError):
                raise
        self.prepare(arguments)
        return self.dispatcher()(*arguments)

    def prepare(self, arguments: tuple[Any, ...]) -> None:
        """Load or compile it for arguments like these."""
        _load_registries()
        remedies = [Compiler._empty_the_cache, Compiler._do_without_private_options]
        with _one_at_a_time:
            while True:
                try:
                    self.dispatcher().compile(_types(arguments))
                    return
                except MemoryError:
                    raise
                except OSError:
                    if "cache" not in self._options:
                        raise
                    for each in self._family():
                        each._do_without({"cache"})
                except Exception:
                    if not remedies:
                        raise
                    remedy = remedies.pop(0)
                    for each in self._family():
                        remedy(each)

    def _family(self) -> Iterator["Compiler"]:
        yield self
        for each in self._called():
            yield from each._family()

    def _empty_the_cache(self) -> None:
        """A file that was cut short, as by a full disk, would otherwise fail every later run."""
        self._dispatcher = None
        try:
            self.dispatcher().recompile()  # a new one has nothing to compile, and only empties it
        except OSError:
            self._do_without({"cache"})

    def _do_without_private_options(self) -> None:
        self._do_without(_PRIVATE)

    def _do_without(self, options: set[str]) -> None:
        self._options = {name: self._options[name] for name in self._options.keys() - options}
        self._dispatcher = None


def _types(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(map(numba.typeof, arguments))


@cache
def _load_registries() -> None:
    """Ctrl-C waits for this, since a half-read registry would break Numba for the whole process."""
    is_main = threading.current_thread() is threading.main_thread()
    before, heard = signal.getsignal(signal.SIGINT) if is_main else None, []
    if before is not None:
        signal.signal(signal.SIGINT, lambda *_: heard.append(True))
    try:
        with global_compiler_lock:
            cpu_target.typing_context.refresh()
            cpu_target.target_context.refresh()
    finally:
        if before is not None:
            signal.signal(signal.SIGINT, before)
    if heard:
        signal.raise_signal(signal.SIGINT)
