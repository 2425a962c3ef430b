"""The functions that a formula may name. There are no others."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from shrinkage.errors import SettingError, listing
from shrinkage.messages import Argument, Part
from shrinkage.terms import calendar, factors
from shrinkage.terms.expressions import (
    COMPARISONS,
    OF_DATES,
    OF_NUMBERS,
    SIGNS,
    Call,
    Expression,
    Missing,
    Name,
    Number,
    columns_in,
)
from shrinkage.terms.factors import Amount, Factor, Levels, Powers, Season, Spline, Words
from shrinkage.terms.syntax import Node, mistake

# For those that take a second argument: its name, its default and its greatest value.
_COUNTED = {
    "poly": ("degree", 2, factors.MOST_POWERS),
    "spline": ("df", 5, factors.MOST_DF),
    "season": ("harmonics", 2, factors.MOST_HARMONICS),
    "words": ("longest", 1, factors.MOST_WORDS_IN_A_ROW),
}
MOST_CUTS = 500
FUNCTIONS = tuple(
    dict.fromkeys(
        [*OF_NUMBERS, "I", "poly", "missing", "spline", "C", "bands", "clip", "words", *OF_DATES]
    )
)
_ELSEWHERE = {
    **dict.fromkeys(("ns", "bs", "s", "cr"), "spline"),
    **dict.fromkeys(("factor", "as.factor"), "C"),
    **dict.fromkeys(("ln", "np.log", "log10", "log2"), "log"),
    **dict.fromkeys(("is.na", "isna"), "missing"),
    **dict.fromkeys(("rcs", "pspline", "lo"), "spline"),
    **dict.fromkeys(("relevel", "ordered"), "C"),
    **dict.fromkeys(("cut", "pd.cut", "bins"), "bands"),
    **dict.fromkeys(("pmin", "pmax", "np.clip", "cap"), "clip"),
    **dict.fromkeys(("tfidf", "text"), "words"),
}


_NO_TERMS: dict[str, tuple[Part, ...]] = {  # R's, whose jobs are done otherwise here
    "strata": ("Take it out, and name the column in ", Argument("strata"), "."),
    "offset": (
        *("Take it out, and name the column in ", Argument("offset")),
        *(", or for offset(log(t)) name t in ", Argument("exposure"), "."),
    ),
    "cluster": (
        *("Take it out, and name the column in ", Argument("groups")),
        *(", with ", Argument("errors", "cluster"), "."),
    ),
    "weights": ("Take it out, and name the column in ", Argument("sample_weight"), "."),
    "cbind": (
        "Write several targets as a + b ~ …, which with ",
        *(Argument("family", "binomial"), " are successes and failures."),
    ),
    "surv": ("Write the target as time + event ~ …, with ", Argument("family", "cox"), "."),
}


@dataclass(frozen=True)
class Vocabulary:
    """Reads the parts of one formula."""

    text: str

    def refusal(self, node: Node, *problem: Part) -> SettingError:
        return SettingError(mistake(self.text, node.position, *problem))

    def refuse_no_term(self, node: Node) -> None:
        if node.kind == "call" and (advice := _NO_TERMS.get(node.word.lower())):
            raise self.refusal(node, f"there is no function {node.word!r}. ", *advice)

    def factor(self, node: Node) -> Factor:
        """Of a name or a call. A name is an amount until its column is known to be text."""
        if node.kind == "name":
            return Amount(node.word, Name(node.word))
        name, function = str(node), node.word
        if function == "bands":
            return Levels(name, self._with_numbers(node))
        if function == "clip":
            return Amount(name, self._with_numbers(node))
        if function == "spline" and node.parts[1:] and node.parts[-1].word == "knots":
            return self._with_knots(node)
        first, second = self._arguments(node)
        if function == "words":
            return Words(name, Name(self._column(node, first)), self._count(node, second))
        if function == "C":
            if second is not None and not _is_literal(second):
                raise self.refusal(second, 'the reference goes in quotes, as in reference="small".')
            reference = (
                None if second is None else second.word if second.kind == "text" else str(second)
            )
            is_levels = first.kind == "call" and first.word in (*calendar.LEVELS, "bands")
            argument = self.factor(first).argument if is_levels else self._of_columns(first)
            return Levels(f"C({first})", argument, reference)
        if function in calendar.LEVELS:
            return Levels(name, self._of_date(node, first))
        if function == "season":
            return Season(name, self._of_date(node, first), self._count(node, second))
        if function in _COUNTED:
            kind = Powers if function == "poly" else Spline
            return kind(name, self._of_columns(first), self._count(node, second))
        return Amount(name, self._of_columns(node))

    def _with_numbers(self, node: Node) -> Call:
        if node.word == "clip" and len(node.parts) != 3:
            raise self.refusal(node, "clip takes a column, its least value and its greatest.")
        if not 2 <= len(node.parts) <= 1 + MOST_CUTS:
            raise self.refusal(node, f"bands takes a column, and then 1 to {MOST_CUTS} cuts.")
        first, *others = node.parts
        return Call(node.word, (self._of_columns(first), *map(Number, self._rising(others))))

    def _with_knots(self, node: Node) -> Spline:
        first, *others = node.parts
        if len(others) > 1 or others[0].kind != "keyword":
            raise self.refusal(node, "spline takes a column, and then df or knots=(10, 20).")
        (given,) = others[0].parts
        knots = self._rising(given.parts if given.word in ("(", "c") and given.parts else [given])
        if len(knots) >= factors.MOST_DF:
            raise self.refusal(given, f"a spline has fewer than {factors.MOST_DF} knots.")
        return Spline(str(node), self._of_columns(first), len(knots) + 1, inner=knots)

    def _rising(self, nodes: Sequence[Node]) -> tuple[float, ...]:
        values: list[float] = []
        for node in nodes:
            size = node.parts[0] if node.is_sign("-") else node
            if size.kind != "number" or not math.isfinite(value := float(str(node)) + 0.0):
                raise self.refusal(node, "expected a number.")
            if values and value <= values[-1]:
                raise self.refusal(node, "each number must be larger than the one before.")
            values.append(value)
        return tuple(values)

    def _of_columns(self, node: Node) -> Expression:
        if not columns_in(expression := self._expression(node)):
            raise self.refusal(node, "this names no column.")
        return expression

    def _expression(self, node: Node) -> Expression:
        if node.kind == "name":
            return Name(node.word)
        if node.kind == "number":
            if not math.isfinite(value := float(node.word)):
                raise self.refusal(node, "this number is too large.")
            return Number(value)
        if node.is_sign("("):
            return self._expression(node.parts[0])
        if node.is_sign(*SIGNS, *COMPARISONS):
            return Call(node.word, tuple(map(self._expression, node.parts)))
        if node.kind != "call":
            raise self.refusal(node, "expected arithmetic: columns, numbers and + - * / ^.")
        if node.word == "clip":
            return self._with_numbers(node)
        if node.word == "bands":
            raise self.refusal(node, "bands makes several terms, so it cannot be an argument.")
        first, _ = self._arguments(node)
        if node.word == "I":
            return self._expression(first)
        if node.word in OF_NUMBERS:
            return Call(node.word, (self._expression(first),))
        if node.word == "missing":
            return Missing(self._column(node, first))
        if node.word in ("year", "days"):
            return self._of_date(node, first)
        raise self.refusal(node, f"{node.word} makes several terms, so it cannot be an argument.")

    def _of_date(self, node: Node, first: Node) -> Call:
        return Call(node.word, (Name(self._column(node, first)),))

    def _column(self, node: Node, first: Node) -> str:
        if first.kind != "name":
            raise self.refusal(first, f"{node.word} takes the name of a column.")
        return first.word

    def _arguments(self, node: Node) -> tuple[Node, Node | None]:
        function = node.word
        self.refuse_no_term(node)
        if function not in FUNCTIONS:
            spellings = {name.lower(): name for name in FUNCTIONS} | _ELSEWHERE
            # Closer than usual: scale() is no slip for spline().
            advice = f"Choose from {listing(FUNCTIONS, len(FUNCTIONS))}."
            for near in get_close_matches(function.lower(), spellings, 1, 0.72):
                advice = f"Did you mean {spellings[near]!r}?"
            raise self.refusal(node, f"there is no function {function!r}. {advice}")
        keyword = "reference" if function == "C" else _COUNTED.get(function, ("",))[0]
        if not 1 <= len(node.parts) <= 1 + bool(keyword) or node.parts[0].kind == "keyword":
            takes = f"a column, and then {keyword}" if keyword else "one argument"
            raise self.refusal(node, f"{function} takes {takes}.")
        first, second = (*node.parts, None)[:2]
        assert first is not None
        if second is None or second.kind != "keyword":
            return first, second
        if second.word != keyword:
            raise self.refusal(
                second, f"{function} has no {second.word}. Did you mean {keyword!r}?"
            )
        return first, second.parts[0]

    def _count(self, node: Node, second: Node | None) -> int:
        keyword, default, most = _COUNTED[node.word]
        if second is None:
            return default
        if second.kind != "number" or float(second.word) not in range(1, most + 1):
            raise self.refusal(second, f"{keyword} must be a whole number from 1 to {most}.")
        return int(float(second.word))


def _is_literal(node: Node) -> bool:
    if node.is_sign("-"):
        return node.parts[0].kind == "number"
    return node.kind in ("text", "number") or (
        node.kind == "name" and node.word.lower() in ("true", "false")
    )
