"""A cached property that threads can share."""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class once(Generic[Value]):
    """Made on first use, by one thread while any others that want it wait.

    Python 3.11's `cached_property` has one lock for all instances, so folds would take turns.
    """

    def __init__(self, make: Callable[[Any], Value]) -> None:
        self._make, self._name, self.__doc__ = make, make.__name__, make.__doc__
        self._lock = f"{self._name} lock"

    def __get__(self, instance: object, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        known, lock = instance.__dict__, self._lock
        with known.setdefault(lock, threading.Lock()):
            if self._name not in known:
                known[self._name] = self._make(instance)
                del known[lock]
        value: Value = known[self._name]
        return value
