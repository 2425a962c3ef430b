"""Formulas that a notice suggests."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from shrinkage.messages import Argument
from shrinkage.terms.formula import Formula
from shrinkage.terms.syntax import quoted


@dataclass(frozen=True)
class _Suggested(Argument):
    """In quotes that its face can take as they stand."""

    def worded(self, shell: bool) -> str:
        return f"--formula {shlex.quote(str(self.value))}" if shell else f"formula={self.value!r}"


def with_date(
    formula: Formula | None, targets: Sequence[str], column: str, hourly: bool
) -> Argument:
    """A trend, and the rhythms of the year, the week and perhaps the day."""
    functions = ("days", "month", "weekday", *["hour"] * hourly)
    parts = "".join(f" + {function}({quoted(column)})" for function in functions)
    return _with(formula, targets, parts)


def _with(formula: Formula | None, targets: Sequence[str], parts: str) -> Argument:
    logged = f"{formula.transform}({{}})" if formula and formula.transform else "{}"
    left = " + ".join(logged.format(quoted(name)) for name in targets)
    if formula and formula.targets:
        left = " + ".join(map(logged.format, formula.targets))
    return _Suggested("formula", f"{left} ~ {_right(formula)}{parts}".lstrip())


def with_words(formula: Formula | None, targets: Sequence[str], column: str) -> Argument:
    return _with(formula, targets, f" + words({quoted(column)})")


def with_log(formula: Formula | None, target: str, zeros: bool) -> Argument:
    return _Suggested("formula", f"log{'1p' * zeros}({quoted(target)}) ~ {_right(formula)}")


def _right(formula: Formula | None) -> str:
    return "." if formula is None else str(formula.right)
