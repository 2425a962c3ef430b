"""Values that are worked out once a row, in a chain of subqueries."""

import re
from collections.abc import Callable, Iterable

_REFERENCE = re.compile("\0([0-9]+)\0")  # no name or level can hold a NUL, so none looks like this


class Steps:
    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._values: list[str] = []
        self._depths: list[int] = []

    def once(self, value: str) -> str:
        """What stands for the value in later ones. If none uses it, it is left out of the query."""
        if _REFERENCE.fullmatch(value):
            return value
        if value not in self._numbers:
            self._numbers[value] = len(self._values)
            self._values.append(value)
            self._depths.append(1 + max((self._depths[at] for at in used_in([value])), default=-1))
        return f"\0{self._numbers[value]}\0"

    def selections(self, wanted: list[int]) -> list[list[str]]:
        """The columns of each subquery, which reads the one before. The last has those `wanted`."""
        selections = []
        for depth in range(max(self._depths[at] for at in wanted), -1, -1):
            new = {at: self._values[at] for at in wanted if self._depths[at] == depth}
            selections.append(
                [f"{resolved(new[at])} AS {alias(at)}" if at in new else alias(at) for at in wanted]
            )
            wanted = sorted({*wanted, *used_in(new.values())}.difference(new))
        return selections[::-1]


def alias(number: int) -> str:
    return f"v{number}"


def used_in(values: Iterable[str]) -> list[int]:
    return sorted({int(at) for value in values for at in _REFERENCE.findall(value)})


def resolved(value: str, spelled: Callable[[int], str] = lambda at: f"s.{alias(at)}") -> str:
    return _REFERENCE.sub(lambda found: spelled(int(found[1])), value)
