"""Messages made of parts, so that each face words them and no code has to read their English."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self, TypeAlias, TypeVar

_SHORT_FLAGS = {"n_components": "components", "random_state": "seed", "sample_weight": "weights"}


def flag(argument: str) -> str:
    """The command line's name for one of the library's arguments."""
    return "--" + _SHORT_FLAGS.get(argument, argument).replace("_", "-")


@dataclass(frozen=True)
class Argument:
    """`cv` or `cv=3` in Python, and `--cv` or `--cv 3` in a shell."""

    name: str
    value: str | float | None = None

    def worded(self, shell: bool) -> str:
        if self.value is None:
            return flag(self.name) if shell else self.name
        if shell:
            return f"{flag(self.name)} {self.value}"
        quote = '"' * isinstance(self.value, str)
        return f"{self.name}={quote}{self.value}{quote}"


@dataclass(frozen=True)
class ReadingOption(Argument):
    """An argument of `scan`. Python gets its flag too, since a file is often tried both ways."""

    def worded(self, shell: bool) -> str:
        python = super().worded(False) + "=" * (self.value is None)
        return super().worded(True) + ("" if shell else f" ({python} in Python)")


@dataclass(frozen=True)
class Column:
    name: str

    def worded(self, shell: bool) -> str:
        return repr(self.name)


@dataclass(frozen=True)
class Row:
    """A row of a table or an array, counted from 0."""

    number: int

    def worded(self, shell: bool) -> str:
        return f"data row {self.number + 1}" if shell else f"row {self.number} (counting from 0)"


@dataclass(frozen=True)
class FileRow(Row):
    """A row of a file, numbered as a spreadsheet shows it."""

    def worded(self, shell: bool) -> str:
        return f"row {self.number}"


@dataclass(frozen=True)
class File:
    name: str

    def worded(self, shell: bool) -> str:
        return self.name


@dataclass(frozen=True)
class Either:
    """Words that differ by face, such as advice that only Python can follow."""

    python: str
    shell: str = ""

    def worded(self, shell: bool) -> str:
        return self.shell if shell else self.python


Part: TypeAlias = str | Argument | Column | Row | File | Either
_Field = TypeVar("_Field", Argument, Column, Row, File)


class Message(str):
    """Its text is the wording for Python. A part may itself be a message."""

    parts: tuple[Part, ...]

    def __new__(cls, *parts: Part) -> Self:
        flat = tuple(_flattened(parts))
        message = super().__new__(cls, _worded(flat, shell=False))
        message.parts = flat
        return message

    def __reduce__(self) -> tuple[type[Self], tuple[Part, ...]]:
        return type(self), self.parts

    def first(self, kind: type[_Field]) -> _Field | None:
        return next((part for part in self.parts if isinstance(part, kind)), None)


def joined(separator: str, parts: Iterable[Part]) -> Message:
    """As `str.join`, which would lose the parts."""
    return Message(*[each for part in parts for each in (separator, part)][1:])


def in_shell(message: str) -> str:
    """The wording for the command line."""
    return _worded(Message(message).parts, shell=True)


def _flattened(parts: Iterable[Part]) -> Iterator[Part]:
    for part in parts:
        yield from part.parts if isinstance(part, Message) else (part,)


def _worded(parts: Iterable[Part], shell: bool) -> str:
    return "".join(part if isinstance(part, str) else part.worded(shell) for part in parts)
