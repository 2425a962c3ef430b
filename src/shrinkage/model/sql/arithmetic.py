"""Arithmetic in double precision that is NULL where `predict` would refuse, and never an error.

An argument may be written more than once, so it should come from `once`.
"""

import math
import sys
from collections.abc import Callable, Sequence

from shrinkage.model.sql.dialects.base import Dialect
from shrinkage.model.sql.steps import Steps, used_in
from shrinkage.model.sql.syntax import chain, first_of, in_runs, when

TINY, HUGE = 1e-307, 1.797e308  # just inside the range of normal floats
LOWEST_LOG, HIGHEST_LOG = math.log(TINY), math.log(sys.float_info.max)


class Arithmetic:
    def __init__(self, dialect: Dialect, steps: Steps) -> None:
        self.dialect, self.number, self.once = dialect, dialect.number, steps.once
        self.zero, self.one = self.number(0), self.number(1)
        self._tiny, self._huge = self.number(TINY), self.number(HUGE)

    def lazily(self, make: Callable[["Arithmetic"], str]) -> str:
        """A value that few rows need, with steps of its own where the other rows can skip them."""
        if not self.dialect.lateral:
            return make(self)
        inner = Arithmetic(self.dialect, steps := Steps())
        return self.dialect.scalar(steps, used_in([inner.once(make(inner))]))

    def total(self, parts: Sequence[str], gap: str = " ") -> str:
        return chain(f"{gap}+ ", parts or [self.zero])

    def greatest(self, values: Sequence[str]) -> str:
        return in_runs(values, lambda run: f"{self.dialect.greatest}({', '.join(run)})")

    def flushed(self, x: str, negligible: float) -> str:
        """Rounded to 0 far below `negligible`, where a product's underflow would be an error."""
        shift = self.number(negligible)
        return f"({x} + {shift} - {shift})" if self.dialect.traps else x

    def scaled(self, coef: float, x: str) -> str:
        """x is written only once."""
        x = self.flushed(x, 1e-290 / abs(coef)) if 0 < abs(coef) < 1 else x
        return f"{self.number(coef)} * {x}"

    def times(self, a: str, b: str) -> str:
        if not self.dialect.traps:
            return self.dialect.finite(f"{a} * {b}")
        small = f"ABS({a}) < {self._tiny} / LEAST(NULLIF(ABS({b}), 0), 1)"
        fits = f"ABS({a}) <= {self._huge} / GREATEST(ABS({b}), 1)"
        return first_of([(small, f"0 * {b}"), (fits, f"{a} * {b}")])

    def over(self, a: str, b: str) -> str:
        if not self.dialect.traps:
            return self.dialect.finite(f"{a} / NULLIF({b}, 0)")
        small = f"ABS({a}) < {self._tiny} * GREATEST(ABS({b}), 1) AND ABS({b}) > 1"
        fits = f"ABS({a}) <= {self._huge} * LEAST(ABS({b}), 1)"
        return first_of([(small, self.zero), (fits, f"{a} / NULLIF({b}, 0)")])

    def whole_power(self, x: str, degree: int) -> str:
        if degree == 1:
            return x
        least, most = (self.number(each ** (1 / degree)) for each in (TINY, HUGE))
        power = chain(" * ", [x] * degree)
        return first_of([(f"ABS({x}) < {least}", self.zero), (f"ABS({x}) <= {most}", power)])

    def power(self, base: str, exponent: str) -> str:
        size = self.once(self.times(exponent, self.once(self.log(f"ABS({base})"))))
        return first_of(
            [
                (f"{base} = 0 AND {exponent} = 0", self.one),
                (f"{base} = 0 AND {exponent} > 0", self.zero),
                (f"{base} < 0 AND {exponent} <> FLOOR({exponent})", "NULL"),
                (f"{size} < {self.number(LOWEST_LOG)}", self.zero),
                (f"{size} < {self.number(math.log(HUGE))}", f"POWER({base}, {exponent})"),
            ]
        )

    def log(self, x: str) -> str:
        return when(f"{x} > 0", f"LN({x})")

    def log1p(self, x: str) -> str:
        """The ratio puts back the digits of a small x that 1 + x loses."""
        corrected = f"LN(1 + {x}) * ({x} / ((1 + {x}) - 1))"
        return first_of([(f"ABS({x}) < 1e-15", x), (f"{x} > -1", corrected)])

    def sqrt(self, x: str) -> str:
        return when(f"{x} >= 0", f"SQRT({x})")

    def exp(self, x: str) -> str:
        under = (f"{x} < {self.number(LOWEST_LOG)}", self.zero)
        over = (f"{x} > {self.number(HIGHEST_LOG)}", self.dialect.infinity)
        return first_of([under, over], f"EXP({x})")
