"""Which level a cell means: one rule for every source, in training and in prediction."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from decimal import Decimal

import pyarrow as pa

from shrinkage.files.arrays import simplified
from shrinkage.files.cells import MISSING, spelled, tidied_level
from shrinkage.table.cells.schema import MISSING_LEVEL

UNSEEN = -1
GAPS_TO_PANDAS = frozenset(filter(None, MISSING)).union(
    ["None", "#N/A", "#N/A N/A", "#NA", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"]
)

_LIKE_THE_MISSING_LEVEL = re.compile(f"'*{re.escape(MISSING_LEVEL)}'*")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
_TRUTHS = {"False": Decimal(0), "True": Decimal(1)}


def level_names(values: pa.Array) -> list[str]:
    """The level of each value, and last that of a missing cell."""
    return [*map(level_name, _texts(values)), MISSING_LEVEL]


def level_name(text: str | None) -> str:
    """A cell that really says (missing) is put in quotes, to keep it apart from the gaps."""
    if not (level := tidied_level(text or "")):
        return MISSING_LEVEL
    return f"'{level}'" if _LIKE_THE_MISSING_LEVEL.fullmatch(level) else level


def level_places(values: pa.Array, levels: Sequence[str]) -> list[int]:
    """Where each value stands among a model's levels, and last a missing cell; or `UNSEEN`.

    A level spelled just as the cell is comes first, then the one that training would make of the
    cell, then the only one that means the same, as 020 does 20 and True does 1. Failing
    those, a word like NA is a gap.
    """
    known = {level: place for place, level in enumerate(levels)}
    cells = [None if value is None else str(value) for value in values.to_pylist()]
    places = [known.get(cell, UNSEEN) if cell is not None else UNSEEN for cell in cells]
    gap = known.get(MISSING_LEVEL, known.get("", UNSEEN))  # the first models kept "" as a level
    if UNSEEN not in places and gap not in places and level_name(MISSING_LEVEL) not in known:
        return [*places, gap]
    meanings = [_meaning(level) for level in levels]
    counts = Counter(meanings)
    by_meaning = {each: place for place, each in enumerate(meanings) if counts[each] == 1}

    def place_of(text: str | None, exact: int) -> int:
        name = level_name(text)
        if exact != UNSEEN and not _LIKE_THE_MISSING_LEVEL.fullmatch(text or ""):
            return exact
        if name in known:
            return known[name]
        return by_meaning.get(_meaning(text or ""), gap if name in GAPS_TO_PANDAS else exact)

    return [*map(place_of, _texts(values), places), gap]


def twin_levels(values: pa.Array, levels: Sequence[str]) -> list[str]:
    """Levels like 1 and 01, if one of these numbers is spelled as one and so means both."""
    by_meaning = defaultdict(list)
    for level in levels:
        by_meaning[_meaning(level)].append(level)
    spellings = set(level_names(values))
    twins = (each for each in by_meaning.values() if len(each) > 1)
    return next((each for each in twins if spellings.intersection(each)), [])


def _texts(values: pa.Array) -> list[str | None]:
    return list(spelled(simplified(values)).to_pylist())


def _meaning(text: str) -> str | Decimal:
    text = tidied_level(text).removesuffix(" 00:00:00")
    if not _NUMBER.fullmatch(text):
        return _TRUTHS.get(text, text)
    number = Decimal(text)
    # A fraction's last digits depend on how it was stored.
    return number if number == number.to_integral_value() else Decimal(f"{number:.15g}")
