"""What stands between the fields of a text file."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Any

from shrinkage.files.numbers import NUMBER

SEPARATORS = "\t;|,"  # in order of preference: beside any other, a comma is a decimal mark
_SAMPLE_LINES = 60
_SPARE_SPACES = re.compile(r'(?m)("[^"\n]*")|^ +| +$|(?<= ) +')


def find_separator(lines: list[str]) -> str:
    """The sign that splits the rows evenly, and the header too."""
    sniffed, head = _sniffed(lines), [line for line in lines[:_SAMPLE_LINES] if line.strip()]
    own = _even_rows(head, sniffed)
    # Where the rows that the sniffed sign splits have no header, that sign is part of a cell.
    for sign in SEPARATORS:
        rows = _even_rows(head, sign)
        if len(rows) > len(own) > 0 and (_has_number(rows[-len(own)]) or not _has_number(own[-1])):
            return sign
    return sniffed


def _sniffed(lines: list[str]) -> str:
    """From lines that lie below any title."""
    sample = [x.rstrip("\r\n") for x in lines[:_SAMPLE_LINES] if any(s in x for s in SEPARATORS)]
    sample = [line for line in sample if not line.startswith("sep=")]  # Excel's hint is no row
    count = 20 if sum(map(len, sample)) < 100_000 else 2  # the sniffer is slow on long lines
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    try:
        return sniffer.sniff("\n".join(sample[-count:]), SEPARATORS).delimiter
    except csv.Error:  # a single column has none
        return ","


def _even_rows(lines: list[str], sign: str) -> list[list[str]]:
    """The last rows, as far up as the sign splits them into as many fields."""
    with any_field_size():
        rows = list(csv.reader(lines, delimiter=sign))
    return list(takewhile(lambda row: len(row) == len(rows[-1]) > 1, reversed(rows)))[::-1]


def _has_number(row: list[str]) -> bool:
    return any(NUMBER.fullmatch(cell.strip()) for cell in row)


@contextmanager
def any_field_size() -> Iterator[None]:
    """The csv module's limit is the whole program's, so it is put back."""
    limit = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(limit)


def looks_lined_up(lines: list[str], separator: str) -> bool:
    """Whether spaces split into words and numbers the rows that the separator leaves whole."""
    head = [line.strip() for line in lines[:_SAMPLE_LINES] if line.strip()]
    rows = _even_rows([single_spaced(line) for line in head], " ")
    if len(rows) < 2 or 2 * len(rows) <= len(head) or separator in head[-len(rows)]:
        return False
    return not NUMBER.fullmatch(head[-1]) and _has_number(rows[-1])


def single_spaced(text: str) -> str:
    """One space between fields and none round them. Quoted fields keep theirs."""
    return _SPARE_SPACES.sub(r"\1", text.replace("\t", " "))


class SingleSpaced(io.RawIOBase):
    """Lined-up text as a stream of UTF-8 that Arrow can split, which takes only one sign."""

    def __init__(self, stream: Any, encoding: str) -> None:
        self._text = io.TextIOWrapper(stream, encoding)
        self._held = b""

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        while len(self._held) < size and (lines := self._text.readlines(size)):
            self._held += single_spaced("".join(lines)).encode()
        taken, self._held = self._held[:size], self._held[size:]
        return taken
