"""What a term multiplies together. Each takes one argument, and makes numbers or levels of it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector
from shrinkage.terms.calendar import first_waves
from shrinkage.terms.expressions import (
    Call,
    Expression,
    Missing,
    Name,
    Number,
    columns_in,
    spelling,
)
from shrinkage.terms.splines import ramps

MOST_POWERS, MOST_HARMONICS, MOST_DF = 12, 26, 100
MOST_WORDS_IN_A_ROW = 2


@dataclass(frozen=True, eq=False)
class Amount:
    """The argument itself. Its subclasses make several pieces of it."""

    name: str
    argument: Expression
    fill: float = field(default=np.nan, kw_only=True)  # the argument's mean, for its gaps

    @property
    def key(self) -> Hashable:
        """Equal for factors that are the same, however they were written."""
        return self.argument

    def labels(self) -> list[str]:
        """What follows the name, for each piece."""
        return [""]

    def meanings(self) -> list[Hashable]:
        """For each piece. One that another factor has too is equal to that one."""
        return [self.argument]

    def pieces(self, x: Vector) -> Sequence[Vector]:
        return [x]


@dataclass(frozen=True, eq=False)
class Powers(Amount):
    degree: int

    def __post_init__(self) -> None:
        _require_within(self.degree, MOST_POWERS)

    @property
    def key(self) -> Hashable:
        return "poly", self.argument, self.degree

    def labels(self) -> list[str]:
        return [f"[{power + 1}]" for power in range(self.degree)]

    def meanings(self) -> list[Hashable]:
        higher = range(2, self.degree + 1)
        return [self.argument, *(Call("^", (self.argument, Number(power))) for power in higher)]

    def pieces(self, x: Vector) -> Sequence[Vector]:
        powers = [x]
        while len(powers) < self.degree:
            powers.append(powers[-1] * x)
        return powers


@dataclass(frozen=True, eq=False)
class Spline(Amount):
    """x less the first knot, and then the curves."""

    df: int
    knots: Vector = field(default_factory=lambda: np.zeros(1))
    curves: Matrix = field(default_factory=lambda: np.zeros((0, 2)))  # weights on the `ramps`
    inner: tuple[float, ...] = ()  # the knots that were asked for

    def __post_init__(self) -> None:
        if self.curves.shape[1] != 3 * len(self.knots) - 1:
            raise ValueError("The curves do not suit the knots.")

    @property
    def key(self) -> Hashable:
        return "spline", self.argument, self.df, self.inner

    def labels(self) -> list[str]:
        return ["[slope]", *(f"[curve {place + 1}]" for place in range(len(self.curves)))]

    def meanings(self) -> list[Hashable]:
        return [self.argument, *((self.key, place) for place in range(len(self.curves)))]

    def pieces(self, x: Vector) -> Sequence[Vector]:
        return [x - self.knots[0], *(self.curves @ ramps(x, self.knots))]


@dataclass(frozen=True, eq=False)
class Season(Amount):
    """Of the share of the year that has passed. In a gap each wave is at its mean, 0."""

    harmonics: int

    def __post_init__(self) -> None:
        _require_within(self.harmonics, MOST_HARMONICS)

    @property
    def key(self) -> Hashable:
        return "season", self.argument, self.harmonics

    def labels(self) -> list[str]:
        return [f"[{wave} {k + 1}]" for k in range(self.harmonics) for wave in ("sin", "cos")]

    def meanings(self) -> list[Hashable]:
        return [(self.argument, label) for label in self.labels()]

    def pieces(self, x: Vector) -> Sequence[Vector]:
        sine, cosine = first_waves(x)
        waves = [sine, cosine]
        while len(waves) < 2 * self.harmonics:
            waves += [waves[-2] * cosine + waves[-1] * sine, waves[-1] * cosine - waves[-2] * sine]
        return waves


@dataclass(frozen=True, eq=False)
class Curve(Amount):
    """Straight between its knots, and level beyond them. A piece for each, and one for a gap."""

    knots: Vector

    @property
    def key(self) -> Hashable:
        return "curve", self.argument, self.knots.tobytes()

    def labels(self) -> list[str]:
        spelled = spelling(self.argument)
        return [*(f"[{spelled(float(f'{x:.7g}'))}]" for x in self.knots.tolist()), "[(missing)]"]

    def places(self, x: Vector) -> Vector:
        """Among the pieces: 2.25 is a quarter of the way from the third knot to the fourth."""
        found: Vector = np.interp(x, self.knots, np.arange(len(self.knots)))
        found[np.isnan(x)] = len(self.knots)
        return found

    def nearest(self, x: Vector) -> tuple[Index, Matrix]:
        """Each row's two pieces that may not be 0, and their values."""
        places = self.places(x)
        left = np.minimum(places.astype(int), len(self.knots) - 1)
        places -= left
        return np.column_stack([left, left + 1]), np.column_stack([1 - places, places])


@dataclass(frozen=True, eq=False)
class Levels:
    name: str
    argument: Expression
    reference: str | None = None  # as it was asked for
    levels: tuple[str, ...] = ()  # the reference first

    @property
    def key(self) -> Hashable:
        return "C", self.argument


@dataclass(frozen=True, eq=False)
class Words:
    """A number for each word of a text: its count times its `rarity`, scaled to a length of 1."""

    name: str
    argument: Name
    longest: int  # 2 for pairs of words too
    vocabulary: tuple[str, ...] = ()
    rarity: Vector = field(default_factory=lambda: np.zeros(0))  # the inverse document frequency

    def __post_init__(self) -> None:
        _require_within(self.longest, MOST_WORDS_IN_A_ROW)

    @property
    def key(self) -> Hashable:
        return "words", self.argument, self.longest

    def labels(self) -> list[str]:
        return [f"[{word}]" for word in self.vocabulary]


Factor: TypeAlias = Amount | Levels | Words


def gapless(factors: Sequence[Factor]) -> dict[str, bool]:
    """The columns from which amounts are made: True unless missing() shows the column's gaps."""
    shown = {name for each in factors for name in columns_in(each.argument, (Missing,))}
    amounts = (each.argument for each in factors if isinstance(each, Amount))
    return {name: name not in shown for each in amounts for name in columns_in(each, (Name,))}


def only_levels(factors: Sequence[Factor]) -> set[str]:
    """The columns that are taken as levels, and never as amounts."""
    bare = [x for x in factors if isinstance(x, Levels) and isinstance(x.argument, Name)]
    others = {name for x in factors if x not in bare for name in columns_in(x.argument, (Name,))}
    return {name for x in bare for name in columns_in(x.argument)} - others


def _require_within(count: int, most: int) -> None:
    """A model file may come from anywhere."""
    if count not in range(1, most + 1):
        raise ValueError(f"{count!r} is not a whole number from 1 to {most}.")
