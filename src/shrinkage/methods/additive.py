"""An additive model: η = b₀ + Σ f(xⱼ) + Σ f(xⱼ, xₖ), where each f is a small table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from shrinkage.arguments import Monotone, Pairs, Shape
from shrinkage.arrays import Array
from shrinkage.design.problems.base import Problem
from shrinkage.design.tables.columns import Categories, Column
from shrinkage.errors import ColumnError, SettingError, suggestion
from shrinkage.messages import Argument, Either
from shrinkage.messages import Column as Named
from shrinkage.methods.base import Fits, Method
from shrinkage.settings import Settings, require_one_of
from shrinkage.solvers.additive.search import MOST_LEVELS, Wanted
from shrinkage.terms.expressions import columns_in

_PAIRS, _MONOTONE = Argument("pairs"), Argument("monotone")
_SIGNS = {"up": 1, "down": -1}


@dataclass(frozen=True, eq=False)
class Additive(Method):
    pairs: Pairs = "auto"
    monotone: Monotone = None
    shape: Shape = "smooth"

    name = "additive"
    any_family = True
    learns_terms = True
    criteria = ("cv",)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_one_of("shape", self.shape, ("smooth", "steps"))
        if not (self.monotone is None or isinstance(self.monotone, Mapping)):
            raise SettingError(_MONOTONE, " must be like {'age': 'up'}.")
        for way in (self.monotone or {}).values():
            require_one_of("monotone", way, tuple(_SIGNS))
        given: Any = self.pairs
        is_count = isinstance(given, Integral) and not isinstance(given, bool) and int(given) >= 0
        if not (is_count or _is_auto(given) or (_is_list(given) and all(map(_is_pair, given)))):
            example = Either("[('age', 'zone')]", "age:zone")
            raise SettingError(
                _PAIRS,
                " must be 'auto', a greatest number, or pairs like ",
                example,
                f", not {given!r}.",
            )

    def path(self, problem: Problem, grid: Array) -> Fits:
        raise NotImplementedError(
            "it has no terms until it has seen the rows: see jobs/additive.py"
        )

    def require_suited(self, settings: Settings) -> None:
        for name in ("prior_scale", "penalty_factor"):
            if getattr(settings, name) is not None:
                raise SettingError(
                    "An additive model learns each column's penalty, so leave out ",
                    Argument(name),
                    ".",
                )
        if not settings.fit_intercept:
            raise SettingError("An additive model's tables are centred, so it needs its intercept.")
        if settings.device == "cuda":
            raise SettingError(
                "An additive model is fitted on the processor. Leave out ", Argument("device"), "."
            )
        if self.monotone and settings.loss.coupled:
            raise SettingError(
                _MONOTONE, " needs one prediction to rise or fall, and each class has its own."
            )

    def wanted(
        self, columns: Sequence[Column], crossed: Sequence[tuple[int, int]], keep: Any
    ) -> Wanted:
        """`crossed` are the pairs that a formula names."""
        signs = {
            _place(name, _MONOTONE, columns): _SIGNS[way]
            for name, way in (self.monotone or {}).items()
        }
        for place in signs:
            _require_order(place, columns)
        given: Any = self.pairs
        listed = (
            [(_place(a, _PAIRS, columns), _place(b, _PAIRS, columns)) for a, b in given]
            if _is_list(given)
            else []
        )
        pairs = list({frozenset(pair): pair for pair in (*crossed, *listed)}.values())
        for pair in pairs:
            _require_pairable(pair, columns, signs)
        most = np.inf if _is_auto(given) else 0 if _is_list(given) else max(given - len(pairs), 0)
        names: list[Any] = (
            [] if keep is None else [keep] if isinstance(keep, str | int) else list(keep)
        )
        if names and isinstance(names[0], bool | np.bool_):
            names = np.flatnonzero(names).tolist()
        kept = frozenset(_place(name, Argument("keep"), columns, whole=True) for name in names)
        return Wanted(self.shape == "steps", pairs, most, signs, kept)


def _is_auto(given: object) -> bool:
    return isinstance(given, str) and given == "auto"


def _is_list(given: object) -> bool:
    return isinstance(given, list | tuple | np.ndarray)


def _is_pair(given: Any) -> bool:
    return _is_list(given) and len(given) == 2


def _place(name: Any, argument: Argument, columns: Sequence[Column], whole: bool = False) -> int:
    """If `whole`, a date's own name stands for its trend."""
    names = [column.factor.name for column in columns]
    for own in (str(name), *[f"days({name})"] * whole):
        if own in names:
            return names.index(own)
    if isinstance(name, Integral) and 0 <= int(name) < len(names):
        return int(name)
    parts = [x.factor.name for x in columns if name in columns_in(x.factor.argument)]
    advice = (
        f"Name one of its parts: {', '.join(parts)}." if parts else suggestion(str(name), names)
    )
    raise ColumnError(argument, " names ", Named(str(name)), f", which has no table. {advice}")


def _require_order(place: int, columns: Sequence[Column]) -> None:
    column = columns[place]
    name, own = Named(column.factor.name), set(columns_in(column.factor.argument))
    if isinstance(column, Categories) and not column.ordered:
        raise SettingError(
            _MONOTONE,
            " takes numbers and ordered categories, and the levels of ",
            name,
            " have no order.",
        )
    _require_few(column, _MONOTONE)
    for other in (x.factor for x in columns if x is not column):
        if own.intersection(columns_in(other.argument)):
            raise SettingError(
                _MONOTONE,
                " could not hold for ",
                name,
                ", since ",
                Named(other.name),
                " changes with it.",
            )


def _require_pairable(
    pair: tuple[int, int], columns: Sequence[Column], signs: Mapping[int, int]
) -> None:
    for place in pair:
        name = Named(columns[place].factor.name)
        if pair[0] == pair[1]:
            raise SettingError(_PAIRS, " needs two different columns, and has ", name, " twice.")
        if place in signs:
            raise SettingError(
                "A pair could break ", _MONOTONE, ", so ", name, " cannot be in one."
            )
        _require_few(columns[place], _PAIRS)


def _require_few(column: Column, argument: Argument) -> None:
    if isinstance(column, Categories) and (count := len(column.factor.levels)) > MOST_LEVELS:
        raise SettingError(
            *(argument, f" takes columns of at most {MOST_LEVELS} levels, and "),
            *(Named(column.factor.name), f" has {count:,}. Merge its rare levels."),
        )
