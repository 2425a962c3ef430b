"""Long loops announce themselves here. Nothing is shown unless a front end listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TypeAlias

Stage: TypeAlias = AbstractContextManager[Callable[[], None]]
Listener: TypeAlias = Callable[[str, int | None], Stage]

_listeners: list[Listener] = []


def stage(name: str | None, steps: int | None = None) -> Stage:
    """A context that gives a function to call after each step."""
    if name is None or not _listeners:
        return nullcontext(lambda: None)
    return _listeners[-1](name, steps)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)
