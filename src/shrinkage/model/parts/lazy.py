"""A figure that would cost more than the fit, and so waits until it is asked for."""

from collections.abc import Callable
from typing import Generic, TypeVar

Value = TypeVar("Value", covariant=True)


class Lazy(Generic[Value]):
    """`make` must not refer to the user's data, which may change."""

    def __init__(self, make: Callable[[], Value]) -> None:
        self._state: Callable[[], Value] | tuple[Value] = make

    def get(self) -> Value:
        state = self._state
        if callable(state):
            state = self._state = (state(),)
        return state[0]

    def __getstate__(self) -> dict[str, tuple[Value]]:
        """The figure is far smaller than what it is made from."""
        return {"_state": (self.get(),)}


def now(value: Value | Lazy[Value]) -> Value:
    return value.get() if isinstance(value, Lazy) else value
