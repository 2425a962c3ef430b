"""The rules of `files.dates` for dates in figures, in SQL. A database's own cast would guess."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from shrinkage.files.dates import USUAL_FIRST_YEAR, date_fields
from shrinkage.model.sql.arithmetic import Arithmetic
from shrinkage.model.sql.syntax import among, both, case, either, first_of, quoted, when
from shrinkage.terms.calendar import DateStyle

DAY = 86400
_OFFSETS = ("", "z", "+99", "+9999", "-99", "-9999")


class DateText:
    def __init__(self, sql: Arithmetic) -> None:
        self._dialect, self._once = sql.dialect, sql.once

    def seconds(self, text: str, style: DateStyle) -> str:
        """Since 1970. NULL unless the text is a day in figures, a time, or both."""
        once, dialect = self._once, self._dialect
        text = once(f"LOWER({text})")
        alone = among(f"{dialect.position}({text}, ':')", ["2", "3"])
        start = once(dialect.shape(f"SUBSTR({text}, 1, 15)"))
        pieces = [(1, 4, "-"), (5, 2, "-"), (7, 5, ":"), (12, 2, ":")]
        spaced = " || ".join(f"SUBSTR({text}, {at}, {n}) || '{mark}'" for at, n, mark in pieces)
        rules = [
            (alone, f"'1970-01-01 ' || {text}"),
            (f"{start} = '99999999t999999'", f"{spaced} || SUBSTR({text}, 14)"),
        ]
        day, time = self._split(once(f"REPLACE({first_of(rules, text)}, 't', ' ')"), " ")
        return f"{DAY} * {self._day(day, style)} + {self._time(time, style)}"

    def _day(self, text: str, style: DateStyle) -> str:
        """NULL unless the orders that make a day of the text all make the same one."""
        once, dialect = self._once, self._dialect
        dashed = f"REPLACE(REPLACE({text}, '/', '-'), '.', '-')"
        left, rest = self._split(
            once(when(among(once(dialect.shape(text)), _shapes()), dashed)), "-"
        )
        middle, right = self._split(rest, "-")
        dotted = f"{dialect.position}({text}, '.') > 0"
        in_full = f"LENGTH({left}) = 4"
        fields = {
            "dmy": (right, middle, left),
            "mdy": (right, when(dotted, middle, left), when(dotted, left, middle)),
            "ymd": (when(f"LENGTH({left}) = LENGTH({right})", left), middle, right),
        }
        # A year that is written first and in full has one reading, whatever the column's order.
        iso = (left, middle, f"COALESCE(NULLIF({right}, ''), '1')")
        days = [
            self._existing(style, *map(partial(when, in_full), iso, fields[order]))
            for order in style.orders
        ]
        day = once(f"COALESCE({', '.join(days)}, NULL)")
        faults = [f"{each} <> {day}" for each in days[1:]]
        if style.first_year is None:  # two digits that would lie in the future are in doubt
            this_year = dialect.of_day("year", dialect.today)
            future = f"{dialect.of_day('year', day)} > {this_year}"
            faults.append(both(f"LENGTH({left}) < 4", f"LENGTH({right}) = 2", future))
        return when(either(*faults), "NULL", day)

    def _existing(self, style: DateStyle, digits: str, month: str, day: str) -> str:
        """The day's number, if the calendar has it."""
        once, first = self._once, style.first_year or USUAL_FIRST_YEAR
        digits = once(digits)
        year, month, day = (once(_figure(each)) for each in (digits, month, day))
        century = when(f"{year} < {first % 100}", "100", "0")
        year = when(f"LENGTH({digits}) = 2", f"{year} + {first - first % 100} + {century}", year)
        early = f"{month} < 3"
        year = once(f"{year} - {when(early, '1', '0')}")
        from_march = once(f"{month} + {when(early, '10', '-2')}")
        number = once(day_number(year, from_march, day))
        # A day that the month lacks falls in another.
        exists = f"{day} <= 31 AND {self._dialect.of_day('month', number)} = {month}"
        return once(when(exists, number))

    def _time(self, text: str, style: DateStyle) -> str:
        """In seconds. An offset is dropped, unless the model takes times in UTC."""
        once, dialect = self._once, self._dialect
        text = once(when(f"{text} = ''", "'0:00'", f"LTRIM({text})"))
        suffix = once(f"LTRIM({text}, '0123456789:.')")
        clock = once(f"SUBSTR({text}, 1, LENGTH({text}) - LENGTH({suffix}))")
        # The t of UTC and of GMT has become a space.
        suffix = once(_without(suffix, "u c", "gm ", " ", ":"))
        half = once(
            when(among(f"SUBSTR({suffix}, 1, 2)", ["'am'", "'pm'"]), f"SUBSTR({suffix}, 1, 2)")
        )
        zone = once(when(f"{half} IS NULL", suffix, f"SUBSTR({suffix}, 3)"))
        shape = once(dialect.shape(clock))
        clocks = [f"'{hour}:99{second}'" for hour in ("9", "99") for second in ("", ":99")]
        fraction = among(f"RTRIM({shape}, '9')", ["'9:99:99.'", "'99:99:99.'"])
        valid = both(
            either(among(shape, clocks), fraction),
            among(once(dialect.shape(zone)), map(quoted, _OFFSETS)),
        )
        hours, rest = self._split(once(when(valid, clock)), ":")
        minutes, seconds = self._split(rest, ":")
        hour, minute, second = (once(_figure(f"'0' || {x}")) for x in (hours, minutes, seconds))
        of_twelve = remainder(hour, 12)
        hour = case(half, {"'am'": of_twelve, "'pm'": f"{of_twelve} + 12"}, hour)
        total = f"3600 * {hour} + 60 * {minute} + {second}"
        if style.utc:
            ahead = [_figure(f"'0' || SUBSTR({zone}, {at}, 2)") for at in (2, 4)]
            sign = when(f"{zone} LIKE '-%'", "-60", "60")
            total += f" - {sign} * (60 * {ahead[0]} + {ahead[1]})"
        return once(when(f"{hour} < 24 AND {minute} < 60 AND {second} < 60", total))

    def _split(self, text: str, mark: str) -> tuple[str, str]:
        """What lies before the first mark, and after it."""
        at = f"{self._dialect.position}({text} || '{mark}', '{mark}')"
        return self._once(f"SUBSTR({text}, 1, {at} - 1)"), self._once(f"SUBSTR({text}, {at} + 1)")


def _shapes() -> Iterator[str]:
    """Those of the days in figures that `predict` reads, with 9 for each digit."""
    small = ("1", "01")
    orders = [(["2001"], small, small), (small, small, ["01", "2001"]), (["2001"], small)]
    for fields, mark in product(orders, "-/."):
        for text in filter(date_fields, map(mark.join, product(*fields))):
            yield quoted("".join("9" if each.isdigit() else each for each in text))


def day_number(year: str, month: str, day: str) -> str:
    """Since 1970. The year begins with March as month 1, so that a leap day comes last."""
    leaps = f"FLOOR({year} / 4) - FLOOR({year} / 100) + FLOOR({year} / 400)"
    return f"365 * {year} + {leaps} + FLOOR((153 * {month} - 151) / 5) + {day} - 719469"


def _figure(digits: str) -> str:
    return f"CAST({digits} AS DOUBLE PRECISION)"


def remainder(value: str, divisor: int) -> str:
    return f"({value} - {divisor} * FLOOR({value} / {divisor}))"


def _without(text: str, *parts: str) -> str:
    for part in parts:
        text = f"REPLACE({text}, '{part}', '')"
    return text
