"""Which kind each column is."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from shrinkage.errors import CellError
from shrinkage.files.arrays import is_text
from shrinkage.files.cells import LONGEST_EXACT, Kind, is_span, trimmed
from shrinkage.files.dates import date_fields
from shrinkage.files.numbers import Notation, to_numbers
from shrinkage.files.part import Part
from shrinkage.files.source import Block, FileSource
from shrinkage.files.strays import first_stray, is_mark
from shrinkage.messages import Column, Either, Message

MOST_LEVELS = 20_000
MANY = 20  # different values, from which on levels are worth a second look
_ENOUGH_NUMBERS = 50

_CURRENCY = (
    r"(?:[A-Z]{0,2}\$|[¢-¥₠-₿]|(?:EUR|USD|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|Rs\.?|kr\.?))"
)
_DIGITS = r"[+−-]?(?:\d+(?:[.,'’\s]\d{2,3})*(?:[.,．]\d+)?|[.,]\d+)(?:[eE][+-]?\d+)?"
_AMOUNT = rf"[(<>≤≥~≈='+−-]*\s?{_CURRENCY}?\s?{_DIGITS}"
_DRESSED = re.compile(rf"{_AMOUNT}\s?(?:[%‰*]|{_CURRENCY})?[)+-]?|[+-]?inf")
_PRICED = re.compile(rf"[^<>≤≥]*(?:[%‰]|{_CURRENCY})[^+]*")
_BAND = re.compile(rf"{_DIGITS}\s?[-–]\s?{_DIGITS}")
_UNIT = r"(?!(?:st|nd|rd|th)$)(?:(?:sq|cu|per)\.? )?[^\d\s.,:+-][^\d\s]{0,11}[23]?"
_NUMERAL = re.compile(r"\d|nan", re.IGNORECASE)
_MEASURED = re.compile(rf"{_AMOUNT}\s?(?P<unit>{_UNIT})")


@dataclass
class Tally:
    """What has been seen of one column, in bounded memory."""

    numbers: int = 0
    different_numbers: set[float] = field(default_factory=set)
    others: int = 0
    words: Counter[str] = field(default_factory=Counter)  # the others, until there are too many
    stray: CellError | None = None  # about the first of them
    typed_as_text: bool = False  # by a frame or by Parquet, which could have stored numbers
    spans: bool = False  # of time, by its type

    @classmethod
    def of_distinct(cls, cells: pa.Array, counts: Sequence[int]) -> Self:
        """Of a frame's column, from its different cells and the number of each."""
        cells = cells[: MOST_LEVELS + 1]
        tally = cls(typed_as_text=is_text(cells) and bool(len(cells)))
        words = trimmed(cells).to_pylist()
        may_count = not is_text(cells) or _NUMERAL.search(" ".join(filter(None, words)))
        numbers = to_numbers(cells, Notation()).to_pylist() if may_count else [None] * len(words)
        for number, word, count in zip(numbers, words, counts, strict=False):
            if word is not None and number is not None:
                tally.numbers += count
                tally.different_numbers.add(number)
            elif word is not None:
                tally.others += count
                tally.words[word] += count
        return tally

    def add(self, source: FileSource, block: Block, name: str) -> None:
        cells = block.column(name)
        self.spans |= is_span(cells.type)
        if self.spans:
            return
        values = to_numbers(cells, source.notation)
        self.typed_as_text |= is_text(cells) and not source.typed_by_people
        self.numbers += pc.is_finite(values).true_count
        if len(self.different_numbers) < _ENOUGH_NUMBERS:
            sample = values.unique().drop_null()[: 2 * _ENOUGH_NUMBERS].to_pylist()
            self.different_numbers.update(filter(math.isfinite, sample))
        if values.null_count > cells.null_count:
            if self.stray is None:
                self.stray = first_stray(source, block, name, values, "number", inferred=True)
            self._add_words(trimmed(cells.filter(values.is_null())).drop_null())

    def __add__(self, other: Self) -> Self:
        """As if one tally had seen both runs of rows, and in memory as bounded."""
        return type(self)(
            self.numbers + other.numbers,
            set(islice(self.different_numbers | other.different_numbers, MOST_LEVELS)),
            self.others + other.others,
            self.words if len(self.words) > MOST_LEVELS else self.words + other.words,
            self.stray or other.stray,
            self.typed_as_text or other.typed_as_text,
            self.spans or other.spans,
        )

    def _add_words(self, text: pa.Array) -> None:
        self.others += len(text)
        if len(self.words) <= MOST_LEVELS:
            words, counts = text.value_counts()[: MOST_LEVELS + 1].flatten()
            self.words.update(dict(zip(words.to_pylist(), counts.to_pylist(), strict=True)))

    def kind(self) -> Kind:
        """Its kind in a file, which is "number" too for numbers with strays among them."""
        shown = self.shown()
        if shown != "number" or not self.typed_as_text:
            return shown
        return "number" if self._many_digits() or self._measurements() else "text"

    def kind_in_frame(self) -> Kind:
        """Its owner can convert or drop a column, so text that could be levels stays levels."""
        if not self.typed_as_text:
            return "number" if self.numbers and not self.others else "text"
        return "number" if self._measurements() else "text"

    def doubt(self, name: str, kind: Kind) -> Message | None:
        """What to say of a column whose type is text, once it has been taken as that kind."""
        if not self.typed_as_text or kind not in ("number", "text"):
            return None
        if kind == "number":
            remedy = Either("give it a categorical type", "name it with --categorical")
            doubt = Message("is text, and was read as numbers. If they are codes, ", remedy, ".")
        elif self._many_digits():
            doubt = Message(
                "holds many numbers as text, so each is a level. Convert it if they are amounts; "
                "a categorical type says that they are codes."
            )
        elif len(self.words) < MANY:
            return None
        elif self._mostly_dates():
            doubt = Message("holds dates as text, so each is a level. Convert it or drop it.")
        elif len(self.words) >= min(0.9 * self.others, MOST_LEVELS):
            doubt = Message(
                "is text, and nearly every row has a level of its own. Drop it if it is an id, or"
                " convert it if it holds numbers."
            )
        else:
            return None
        return Message("Column ", Column(name), " ", doubt)

    def shown(self) -> Kind:
        """The kind that the cells show, whatever their type."""
        if not self.others:
            return "span" if self.spans else "number" if self.numbers else "empty"
        filled, different = self.numbers + self.others, len(self.words)
        if self._mostly_dates():
            return "date"
        amounts = _amounts(list(self.words))
        banded = not self.numbers and any(map(_BAND.fullmatch, self.words))  # <25, 25-29, >29
        if not banded and 2 * (self.numbers + self._cells(amounts)) >= filled:
            return "number"
        if self._many_figures(amounts):
            return "number"
        if different > MOST_LEVELS or (different >= 5 and different >= 0.8 * self.others):
            return "id"
        return "text"

    def is_free_text(self) -> bool:
        """Whether its cells differ as ids do, and most hold several words."""
        some = list(islice(self.words, 200))
        return 2 * sum(len(cell.split()) > 2 for cell in some) > len(some) and self.shown() == "id"

    def has_long_numbers(self) -> bool:
        return any(abs(number) >= LONGEST_EXACT for number in self.different_numbers)

    def _mostly_dates(self) -> bool:
        return 2 * self._cells(filter(date_fields, self.words)) > self.numbers + self.others

    def _many_digits(self) -> bool:
        return not self.others and len(self.different_numbers) >= MANY

    def _many_figures(self, amounts: Sequence[str]) -> bool:
        """Most cells may say "unknown", and the rest still be measurements."""
        figures = len(self.different_numbers) + len(amounts)
        return figures > max(10, 2 * (len(self.words) - len(amounts)))

    def _measurements(self) -> bool:
        """Whether text can only be meant as numbers, unlike codes and bands such as 020 and <25."""
        if not self.others:
            return self._many_digits() and not all(map(float.is_integer, self.different_numbers))
        amounts = _amounts(list(self.words))
        priced = sum(bool(_PRICED.fullmatch(amount)) for amount in amounts)
        marks = sum(map(is_mark, self.words))
        plain = priced + marks == len(self.words) and len(self.different_numbers) + priced > marks
        return plain or self._many_figures(amounts)

    def _cells(self, words: Iterable[str]) -> float:
        """About how many cells hold one of these words."""
        return self.others * sum(self.words[word] for word in words) / self.words.total()


def _amounts(words: Sequence[str]) -> list[str]:
    """The words that are numbers with a sign or a unit.

    A unit goes with many numbers, which tells 12kg and 15kg from levels like 1Story and 2Family.
    """
    dressed = {word for word in words if _DRESSED.fullmatch(word)}
    units = {w: m["unit"] for w in words if w not in dressed and (m := _MEASURED.fullmatch(w))}
    kinds = len(set(units.values()))
    measured = len(units) >= 3 * kinds or (kinds == 1 and len(units) + len(dressed) == len(words))
    return [*dressed, *(units if measured else ())]


def settled(columns: Sequence[str], found: dict[str, Tally]) -> dict[str, Kind]:
    """Each column's kind; text for one that needed no tally. A stray among numbers is raised."""
    kinds: dict[str, Kind] = dict.fromkeys(columns, "text")
    for name, tally in found.items():
        kinds[name] = tally.kind()
        if kinds[name] == "number" and tally.stray:
            raise tally.stray
    return kinds


def tallies(parts: Sequence[Part], columns: Sequence[str], *, whole: bool) -> dict[str, Tally]:
    """From every row, or else from the first batch."""
    seen = {column: Tally() for column in columns}
    for part in parts if columns else ():
        names = part.own_names(columns)
        for block in part.blocks(set(names.values())):
            for column, tally in seen.items():
                tally.add(part.source, block, names[column])
            if not whole:
                return seen
    return seen
