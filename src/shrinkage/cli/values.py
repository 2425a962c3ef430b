"""What the text after a flag stands for."""

import csv
import re
from argparse import ArgumentTypeError
from collections.abc import Callable, Collection, Iterable
from typing import TypeVar

from shrinkage.errors import suggestion

Number = TypeVar("Number", int, float)

LONGEST_RANGE = 100_000


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ArgumentTypeError(f"takes numbers, and {text!r} is not one") from None


def whole(text: str) -> int:
    if not text.strip().isdecimal() or int(text) >= 2**62:
        raise ArgumentTypeError(f"takes whole numbers from 0 up, and {text!r} is not one")
    return int(text)


def share(text: str) -> float:
    if not 0 < (value := number(text)) < 1:
        raise ArgumentTypeError(f"must lie between 0 and 1, not {text}")
    return value


def numbers(text: str) -> float | list[float]:
    """`3` is fitted as it is, while `1,3,10` and `3,` are tuned over."""
    return _listed(text, lambda item: [number(item)]) if "," in text else number(text)


def penalties(text: str) -> float | list[float] | str:
    return text if text == "knots" else numbers(text)


def counts(text: str) -> int | list[int]:
    """As `numbers`, and `1-10` is a range."""
    return _listed(text, _range) if re.search(r",|\d\s*-", text) else whole(text)


def folds(text: str) -> int | str:
    """A number of folds, or else a column's name."""
    return int(text) if re.fullmatch(r"-?\d+", text) else text


def sheet(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def names(text: str) -> list[str]:
    """A row of CSV, so that a name with a comma can be put in double quotes."""
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    if not (found := [name.strip() for row in rows for name in row if name.strip()]):
        raise ArgumentTypeError("needs a name")
    return found


def terms(text: str) -> list[str]:
    """As `names`, but a formula's term, such as spline(x, 4), stays whole."""
    found: list[str] = []
    for name in names(text):
        found.append(name)
        opening = [
            place for place, each in enumerate(found[:-1]) if each.count("(") > each.count(")")
        ]
        if opening and name.count(")") > name.count("("):
            found[opening[-1] :] = [", ".join(found[opening[-1] :])]
    return found


def one_of(choices: Collection[str]) -> Callable[[str], str]:
    """In any letter case."""

    def chosen(text: str) -> str:
        if text.lower() not in choices:
            raise ArgumentTypeError(f"there is no {text!r}. {suggestion(text, list(choices))}")
        return text.lower()

    return chosen


def pairs(text: str) -> list[tuple[str, float]]:
    """`a=1,b=0.5`."""
    split = [item.rpartition("=") for item in terms(text)]
    if not all(name for name, _, _ in split):
        raise ArgumentTypeError(f"takes pairs like age=2,bmi=0.5, not {text!r}")
    return [(name.strip(), number(value)) for name, _, value in split]


def blocks(text: str) -> dict[str, str] | str:
    """`a=person,b=person`, or `columns`."""
    split = [item.rpartition("=") for item in terms(text)]
    if text != "columns" and not all(name and label for name, _, label in split):
        raise ArgumentTypeError(f"takes 'columns', or pairs like a=person,b=person, not {text!r}")
    return text if text == "columns" else {name.strip(): label.strip() for name, _, label in split}


def crossed(text: str) -> str | int | list[tuple[str, ...]]:
    """`auto`, `10` or `a:b,a:c`."""
    if text == "auto" or text.isdecimal():
        return text if text == "auto" else whole(text)
    found = [tuple(name.strip() for name in item.split(":")) for item in terms(text)]
    if not all(len(pair) == 2 and all(pair) for pair in found):
        raise ArgumentTypeError(f"takes auto, a number, or pairs like age:zone, not {text!r}")
    return found


def ways(text: str) -> dict[str, str]:
    """`a=up,b=down`."""
    split = [item.rpartition("=") for item in terms(text)]
    if not all(name for name, _, _ in split):
        raise ArgumentTypeError(f"takes pairs like debt=up,age=down, not {text!r}")
    return {name.strip(): one_of(("up", "down"))(way.strip()) for name, _, way in split}


def ranges(text: str) -> dict[str, list[float | None]]:
    """`a=0:,b=-1:1`."""
    split = [item.rpartition("=") for item in terms(text)]
    if not all(name and ends.count(":") == 1 for name, _, ends in split):
        raise ArgumentTypeError(f"takes ranges like price=:0,age=-1:1, not {text!r}")
    return {
        name.strip(): [number(end) if end.strip() else None for end in ends.split(":")]
        for name, _, ends in split
    }


def _listed(text: str, read: Callable[[str], Iterable[Number]]) -> list[Number]:
    return [value for item in text.removesuffix(",").split(",") for value in read(item)]


def _range(text: str) -> range:
    first, dash, last = text.partition("-")
    values = range(whole(first), whole(last if dash else first) + 1)
    if not 0 < len(values) <= LONGEST_RANGE:
        raise ArgumentTypeError(f"takes a short, rising range like 1-10, not {text!r}")
    return values


def labels(text: str) -> list[tuple[str, str]]:
    """`area=Living area,"zone=Zone, by plan"`."""
    split = [item.partition("=") for item in names(text)]
    if not all(name and label for name, _, label in split):
        raise ArgumentTypeError(f"takes pairs like 'area=Living area,age=Age', not {text!r}")
    return [(name.strip(), label.strip()) for name, _, label in split]
