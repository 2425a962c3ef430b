"""What is to be said about a result, before it is laid out for a terminal, a notebook or a page."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    title: str
    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    words: int = 1  # the leading columns that hold words; the rest line up as numbers


@dataclass(frozen=True)
class Content:
    title: str
    subtitle: str
    answer: Sequence[str]  # in plain words, the main point first
    cautions: Sequence[str]
    tables: Sequence[Table]
    notes: Sequence[str]  # what was done to the data
    asides: Sequence[str] = ()  # cautions about methods that were not chosen
