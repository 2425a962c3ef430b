"""Each cell's place among a model's levels: the rule of `table.levels`, in SQL.

The query tidies a cell and looks it up by its text, and failing that by its value. Which level each
text or value means is always asked of `level_places`.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import Context, Decimal
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from shrinkage.arrays import Array
from shrinkage.files.arrays import strings
from shrinkage.files.cells import MISSING, tidied_level
from shrinkage.model.sql.accents import decomposing_swaps
from shrinkage.model.sql.arithmetic import Arithmetic
from shrinkage.model.sql.cells import Cells, Reading
from shrinkage.model.sql.dialects.base import NUMBER
from shrinkage.model.sql.syntax import NEVER, both, case, either, first_of, when
from shrinkage.table.cells.levels import GAPS_TO_PANDAS, UNSEEN, level_places
from shrinkage.table.cells.schema import MISSING_LEVEL

DIGITS = Context(prec=15)  # those of a fraction that count
LONG = 1e15  # from here on, a whole number has more
_MIDNIGHT = " 00:00:00"
_DATE = re.compile(r"\d{4}-\d\d-\d\d( .*)?")
_FRACTIONAL_TIME = re.compile(r"(\S+ )?\d\d:\d\d:\d\d\.\d+")

Rule = tuple[str, str]  # a condition, and the place that it gives


class Places:
    """A place is `UNSEEN` for a new level, and NULL for a cell that `predict` would refuse."""

    def __init__(self, sql: Arithmetic, cells: Cells, levels: Sequence[str]) -> None:
        self._sql, self._dialect, self._cells, self._levels = sql, sql.dialect, cells, levels
        self._gap = str(level_places(strings([]), levels)[-1])
        texts = ({"True": "1", "False": "0"}.get(x, x) for x in map(tidied_level, levels))
        values = (Decimal(text) for text in texts if re.fullmatch(NUMBER, text))
        numbers = dict.fromkeys(each for each in values if math.isfinite(each))
        # No level is likely to be spelled with so many zeros, so these are found by value alone.
        padded = (f"{'-' if each < 0 else '+'}0000{each.copy_abs():f}" for each in numbers)
        self._by_value = dict(zip(numbers, self._of(padded), strict=True))

    def of_count(self, count: Reading, names: Sequence[str]) -> str:
        """Of a number that counts these names from 0, as a month's does."""
        places = {str(at): str(place) for at, place in enumerate(self._of(names))}
        return self._sql.once(case(count.value, places, when(count.gap, self._gap)))

    def of_number(self, number: Reading) -> str:
        """Of a value that the query works out."""
        value = self._sql.once(number.value)
        rules = [*self._of_floats(value, "1 = 1"), *self._of_short_numbers(value)]
        rest = [(f"{value} IS NOT NULL", str(UNSEEN)), (number.gap, self._gap)]
        return self._sql.once(first_of([*rules, *rest]))

    def of_column(self, column: str, numeric: bool) -> str:
        """In a `numeric` column, a word is a gap or a fault, and never a new level."""
        sql, dialect, own = self._sql, self._dialect, self._cells.stored(column)
        raw, text = self._texts(column)
        key, gap = self._tidied(text), self._cells.is_gap_word(text, MISSING if numeric else ("",))
        by_text = case(key, self._of_tidy_texts())
        found = sql.once(when(gap, self._gap, case(raw, self._of_untidy_texts(), by_text)))
        value = sql.once(when(f"{found} IS NULL", self._value(own, key)))
        rules = [
            (f"{found} IS NOT NULL", found),
            (self._cells.is_code(column, value), self._gap),
            *self._of_floats(value, dialect.holds(own, "double")),
            *self._of_singles(value, dialect.holds(own, "single")),
            *self._of_long_numbers(value, key),
            *self._of_short_numbers(value),
            *self._of_widened(value, dialect.holds(own, "widened")),
            *self._of_times(key, dialect.holds(own, "timestamp", "zoned", "time")),
            (f"{dialect.finite(value)} IS NULL" if numeric else NEVER, "NULL"),
            (dialect.holds(own, "opaque"), "NULL"),
        ]
        return sql.once(first_of(rules, str(UNSEEN)))

    def is_gap(self, column: str) -> str:
        text = self._texts(column)[1]
        coded = self._cells.is_code(column, self._value(self._cells.stored(column), text))
        return either(self._cells.is_gap_word(text, ("",)), coded)

    def _of(self, texts: Iterable[str]) -> list[int]:
        return level_places(strings(texts), self._levels)[:-1]

    def _texts(self, column: str) -> tuple[str, str]:
        """The cell as `files.cells.spelled` has it, and the same without padding."""
        sql, dialect, own = self._sql, self._dialect, self._cells.stored(column)
        value = sql.once(dialect.as_float(own))
        rules = [(both(dialect.holds(own, "double", "single"), f"{value} IS NULL"), "NULL")]
        if self._by_value:
            whole = f"CAST({value} AS BIGINT)"
            exact = when(f"ABS({value}) < {sql.number(2**63, '.18e')}", whole)
            rules.append((f"{value} = {exact}", f"CAST({whole} AS TEXT)"))
        for word, sign in (("inf", ""), ("-inf", "-")):
            if word in self._levels:
                rules.append((f"{value} = {sign}{dialect.infinity}", f"'{word}'"))
        if any(map(_DATE.fullmatch, self._levels)):
            dated = dialect.holds(own, "date", "timestamp", "zoned")
            shortened = f"RTRIM(REPLACE({dialect.iso(own)} || '|', '{_MIDNIGHT}|', ''), '|')"
            rules.append((dated, shortened))
        raw = sql.once(first_of(rules, dialect.as_text(own)))
        return raw, sql.once(dialect.trimmed(raw))

    def _tidied(self, text: str) -> str:
        """As `tidied_level` does, less what cannot matter to these levels."""
        once, dialect = self._sql.once, self._dialect
        tidy = [tidied_level(level) for level in self._levels]
        if any("\n" in level for level in tidy):
            cr, lf = (f"{dialect.character}({code})" for code in (13, 10))
            text = once(f"REPLACE(REPLACE({text}, {cr} || {lf}, {lf}), {cr}, {lf})")
        if decomposing_swaps(tidy):
            text = once(dialect.normalized(text, tidy))
        if {0, 1}.intersection(self._by_value):
            text = once(case(f"LOWER({text})", {"'true'": "'True'", "'false'": "'False'"}, text))
        if UNSEEN in self._by_value.values():  # beside 01, the value of 1.0 does not lead to 1
            point = f"RTRIM({text}, '0')"
            whole = f"{point} <> {text} AND LTRIM({point}, '-0123456789') = '.'"
            text = once(when(whole, f"RTRIM({point}, '.')", text))
        return text

    def _value(self, own: str, text: str) -> str:
        dialect = self._dialect
        exact = when(dialect.holds(own, "double"), self._sql.once(dialect.as_float(own)))
        return f"COALESCE({exact}, {self._cells.parsed(text)})"

    def _of_tidy_texts(self) -> dict[str, str]:
        texts = [tidied_level(x) for level in self._levels for x in _spellings(level)]
        texts += sorted(GAPS_TO_PANDAS)
        return {
            self._dialect.string(spelling): str(place)
            for text, place in zip(texts, self._of(texts), strict=True)
            for spelling in (text, normalize("NFD", text))
            if place != UNSEEN
        }

    def _of_untidy_texts(self) -> dict[str, str]:
        """An older model may have levels that training would now tidy."""
        levels = enumerate(self._levels)
        return {self._dialect.string(x): str(at) for at, x in levels if tidied_level(x) != x}

    def _of_floats(self, value: str, applies: str) -> Iterator[Rule]:
        """A float's own digits tell 0.3 from 0.30000000000000004, where both are levels."""
        floats = [float(x) for x, at in self._by_value.items() if at == UNSEEN or abs(x) >= LONG]
        return self._of_equal(value, applies, np.array(floats))

    def _of_widened(self, value: str, applies: str) -> Iterator[Rule]:
        """A 4-byte 0.1 is stored as 0.10000000149011612."""
        floats = np.array([float(each) for each in self._by_value if abs(each) < LONG])
        singles = floats.astype(np.float32)
        return self._of_equal(value, applies, singles[singles != floats])

    def _of_equal(self, value: str, applies: str, floats: Array) -> Iterator[Rule]:
        places = level_places(pa.array(floats), self._levels) if len(floats) else []
        for each, place in zip(floats.tolist(), places, strict=False):
            if place != UNSEEN:
                yield both(applies, f"{value} = {self._exact(each)}"), str(place)

    def _of_singles(self, value: str, applies: str) -> Iterator[Rule]:
        """A 4-byte float is written 0.1, and may have become the level 0.10000000149011612."""
        for number, place in self._by_value.items():
            single = np.float32(number if abs(number) < LONG else 0)
            if float(single) == float(number) != (written := float(str(single))):
                yield both(applies, f"{value} = {self._exact(written)}"), str(place)

    def _of_long_numbers(self, value: str, text: str) -> Iterator[Rule]:
        """A float tells their size, and only the text all their digits."""
        end = f"{self._dialect.position}(LOWER({text}) || 'e', 'e')"
        significand = f"TRIM(REPLACE(SUBSTR({text}, 1, {end} - 1), '.', ''), '+-0')"
        digits = self._sql.once(when(f"{value} IS NOT NULL", significand))
        for number, place in self._by_value.items():
            if abs(number) >= LONG:
                own = "".join(map(str, number.as_tuple().digits)).strip("0")
                least, most = map(self._exact, sorted([number / 2, number * Decimal("1.001")]))
                yield f"{digits} = '{own}' AND {value} BETWEEN {least} AND {most}", str(place)

    def _of_short_numbers(self, value: str) -> Iterator[Rule]:
        for number, place in self._by_value.items():
            if abs(number) < LONG and place != UNSEEN:
                least, most = map(self._exact, _rounding_to(number))
                yield f"{value} BETWEEN {least} AND {most}", str(place)

    def _of_times(self, text: str, applies: str) -> Iterator[Rule]:
        """A database leaves the last zeros off a fraction of a second."""
        for place, level in enumerate(self._levels):
            if _FRACTIONAL_TIME.fullmatch(level):
                written = self._dialect.string(level.rstrip("0").rstrip("."))
                yield both(applies, f"{text} = {written}"), str(place)

    def _exact(self, value: float | Decimal) -> str:
        """SQLite may round a float's shortest spelling to its neighbour."""
        return self._sql.number(float(value), ".17e")


def by_place(place: str, values: Sequence[str], unseen: str) -> str:
    """The value at a place. The commonest is written once, as a lasso's 0 is for most levels."""
    chosen = {str(at): value for at, value in enumerate(values)} | {str(UNSEEN): unseen}
    usual = Counter(chosen.values()).most_common(1)[0][0]
    return when(f"{place} IS NOT NULL", case(place, chosen, usual))


def _spellings(level: str) -> Iterator[str]:
    """Texts that may mean this level, other than by their value."""
    yield level
    if MISSING_LEVEL in level and level.startswith("'"):
        yield level[1:-1]
    if _DATE.fullmatch(level):
        yield level.removesuffix(_MIDNIGHT) if " " in level else level + _MIDNIGHT


def _rounding_to(number: Decimal) -> Iterator[float]:
    """The least and the greatest float that agree with the number in the digits that count."""
    rounded = DIGITS.plus(number)
    for neighbour in (DIGITS.next_minus(rounded), DIGITS.next_plus(rounded)):
        end = float((rounded + neighbour) / 2)
        yield end if DIGITS.create_decimal(repr(end)) == rounded else math.nextafter(end, rounded)
