"""Which kind each column is."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from shrinkage.errors import CellError
from shrinkage.files.cells import Kind, trimmed
from shrinkage.files.dates import date_fields
from shrinkage.files.numbers import to_numbers
from shrinkage.files.part import Part
from shrinkage.files.source import Block, FileSource
from shrinkage.files.strays import first_stray

MOST_LEVELS = 20_000
_ENOUGH_NUMBERS = 50

_CURRENCY = (
    r"(?:[A-Z]{0,2}\$|[¢-¥₠-₿]|(?:EUR|USD|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|Rs\.?|kr\.?))"
)
_DIGITS = r"[+−-]?(?:\d+(?:[.,'’\s]\d{2,3})*(?:[.,．]\d+)?|[.,]\d+)(?:[eE][+-]?\d+)?"
_AMOUNT = rf"[(<>≤≥~≈='+−-]*\s?{_CURRENCY}?\s?{_DIGITS}"
_DRESSED = re.compile(rf"{_AMOUNT}\s?(?:[%‰*]|{_CURRENCY})?[)+-]?|[+-]?inf")
_UNIT = r"(?!(?:st|nd|rd|th)$)(?:(?:sq|cu|per)\.? )?[^\d\s.,:+-][^\d\s]{0,11}[23]?"
_MEASURED = re.compile(rf"{_AMOUNT}\s?(?P<unit>{_UNIT})")


@dataclass
class Tally:
    """What has been seen of one column, in bounded memory."""

    numbers: int = 0
    different_numbers: set[float] = field(default_factory=set)
    others: int = 0
    words: Counter[str] = field(default_factory=Counter)  # the others, until there are too many
    stray: CellError | None = None  # about the first of them

    def add(self, source: FileSource, block: Block, name: str) -> None:
        cells = block.column(name)
        values = to_numbers(cells, source.notation)
        self.numbers += pc.is_finite(values).true_count
        if len(self.different_numbers) < _ENOUGH_NUMBERS:
            sample = values.unique().drop_null()[: 2 * _ENOUGH_NUMBERS].to_pylist()
            self.different_numbers.update(filter(math.isfinite, sample))
        if values.null_count > cells.null_count:
            if self.stray is None:
                self.stray = first_stray(source, block, name, values, "number", inferred=True)
            self._add_words(trimmed(cells.filter(values.is_null())).drop_null())

    def _add_words(self, text: pa.Array) -> None:
        self.others += len(text)
        if len(self.words) <= MOST_LEVELS:
            words, counts = text.value_counts()[: MOST_LEVELS + 1].flatten()
            self.words.update(dict(zip(words.to_pylist(), counts.to_pylist(), strict=True)))

    def kind(self) -> Kind:
        """Its kind, which is "number" too for numbers with strays among them."""
        if not self.others:
            return "number" if self.numbers else "empty"
        filled, different = self.numbers + self.others, len(self.words)
        if 2 * self._cells(filter(date_fields, self.words)) > filled:
            return "date"
        amounts = _amounts(list(self.words))
        if 2 * (self.numbers + self._cells(amounts)) >= filled:
            return "number"
        # Most cells may say "unknown", and the rest still be measurements.
        if len(self.different_numbers) + len(amounts) > max(10, 2 * (different - len(amounts))):
            return "number"
        if different > MOST_LEVELS or (different >= 5 and different >= 0.8 * self.others):
            return "id"
        return "text"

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
