"""Dates by their own clock, and their parts."""

from shrinkage.model.sql.arithmetic import Arithmetic
from shrinkage.model.sql.cells import Cells, Reading
from shrinkage.model.sql.date_text import DAY, DateText, day_number, remainder
from shrinkage.model.sql.syntax import either, when
from shrinkage.terms.calendar import DateStyle


class Dates:
    def __init__(self, sql: Arithmetic, cells: Cells) -> None:
        self._sql, self._dialect, self._once, self._cells = sql, sql.dialect, sql.once, cells

    def seconds(self, column: str, style: DateStyle) -> Reading:
        """Since 1970."""
        dialect, cells, own = self._dialect, self._cells, self._cells.stored(column)
        stored = dialect.seconds(own, None if style.utc else style.zone)

        def written(sql: Arithmetic) -> str:
            text = sql.once(when(f"{stored} IS NULL", dialect.as_text(own)))
            text = sql.once(dialect.trimmed(text))
            gap = either(cells.is_gap_word(text), cells.is_code(column, dialect.parsed(text)))
            value = f"COALESCE({DateText(sql).seconds(text, style)}, {dialect.infinity})"
            return when(gap, "NULL", value)

        return cells.reading(f"COALESCE({stored}, {self._sql.lazily(written)})")

    def part(self, name: str, seconds: str) -> str:
        """As the function of that name in a formula."""
        day = self._once(f"FLOOR({seconds} / {DAY})")
        year = self._once(self._dialect.of_day("year", day))
        first, following = (self._once(day_number(x, "11", "1")) for x in (f"({year} - 1)", year))
        return {
            "days": f"({seconds} / {DAY})",
            "year": year,
            "month": f"({self._dialect.of_day('month', day)} - 1)",
            "weekday": remainder(f"({day} + 3)", 7),  # 1970 began on a Thursday
            "hour": f"(FLOOR({seconds} / 3600) - 24 * {day})",
            "season": f"(({day} - {first}) / ({following} - {first}))",
        }[name]
