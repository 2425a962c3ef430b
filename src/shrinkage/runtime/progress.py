"""Long loops announce themselves here. No stage is shown unless a front end listens."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import TypeAlias

Stage: TypeAlias = AbstractContextManager[Callable[[], None]]
Listener: TypeAlias = Callable[[str, int | None], Stage]

_listeners: list[Listener] = []


def stage(name: str | None, steps: int | None = None) -> Stage:
    """A context that gives a function to call after each step."""
    if name is None or not _listeners:
        return nullcontext(lambda: None)
    return _listeners[-1](name, steps)


def delay(name: str, explanation: str) -> Stage:
    """A stage that nobody would expect. If nothing listens it is logged, which shows by default."""
    if not _listeners:
        _log_once(explanation)
    return stage(name)


@cache
def _log_once(explanation: str) -> None:
    logging.getLogger("shrinkage").warning(explanation)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)
