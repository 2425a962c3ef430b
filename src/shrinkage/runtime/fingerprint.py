"""What a compiled function depends on, so that its cache goes stale when any of that changes."""

import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

_IMPORT = re.compile(rb"(?m)^from ([\w.]+) import (\([^)]*\)|.*)")


def fingerprinted(function: Callable[..., Any]) -> Callable[..., Any]:
    """A copy named for its sources, since Numba's cache watches only the function's own file."""
    copy = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    copy.__module__ = function.__module__
    copy.__qualname__ = f"{function.__qualname__}_{_fingerprint(function.__module__)}"
    return copy


@cache
def _fingerprint(module: str) -> str:
    """Of a module, and all those of its package that it imports, directly or not."""
    found, ahead = {module}, [module]
    while ahead:
        new = _source(ahead.pop())[1] - found
        found |= new
        ahead += new
    return hashlib.sha256(b"".join(_source(name)[0] for name in sorted(found))).hexdigest()[:12]


@cache
def _source(module: str) -> tuple[bytes, frozenset[str]]:
    """Its digest, and the modules of its own package that it imports."""
    try:
        text = Path(getattr(sys.modules.get(module), "__file__", None) or "").read_bytes()
    except OSError:  # with no source there is no cache either
        return b"", frozenset()
    names = {
        each.decode()
        for parent, imported in _IMPORT.findall(text)
        for each in (parent, *(parent + b"." + name for name in re.findall(rb"\w+", imported)))
    }
    package = module.partition(".")[0]
    own = (name for name in names if name.partition(".")[0] == package and name in sys.modules)
    return hashlib.sha256(text).digest(), frozenset(own)
