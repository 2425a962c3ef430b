"""Unicode's canonical decomposition, as far as some levels need it."""

from collections.abc import Sequence
from functools import cache
from itertools import groupby, permutations
from unicodedata import combining, normalize

_PLANES = 3  # no later one has a character that decomposes


def decomposing_swaps(levels: Sequence[str]) -> list[tuple[str, str]]:
    """Replacements that, made in order, turn any spelling of one of the levels into its NFD."""
    text = normalize("NFD", "\n".join(levels))
    alphabet = set(text)
    swaps = [
        (character, parts)
        for character, parts in _decompositions()
        if alphabet.issuperset(parts) and "".join(x for x in parts if not combining(x)) in text
    ]
    marks = sorted(filter(combining, alphabet))
    disordered = [(a + b, b + a) for a, b in permutations(marks, 2) if combining(a) > combining(b)]
    runs = (len(list(run)) for marked, run in groupby(text, set(marks).__contains__) if marked)
    return swaps + disordered * (max(runs, default=1) - 1)  # a bubble sort of each letter's marks


@cache
def _decompositions() -> list[tuple[str, str]]:
    pairs = ((each, normalize("NFD", each)) for each in map(chr, range(_PLANES * 2**16)))
    return [(character, parts) for character, parts in pairs if parts != character]
