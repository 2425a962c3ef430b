"""The arguments that every estimator shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from shrinkage.errors import SettingError, listing

CRITERIA = ("cv", "loo", "gcv", "aic", "bic", "cp")


@dataclass(frozen=True, eq=False)
class Settings:
    scale: str = "auto"
    prior_scale: Any = None
    penalty_factor: Any = None
    keep: Any = None
    fit_intercept: bool = True
    criterion: str = "auto"
    cv: Any = None
    rule: str = "min"
    random_state: Any = 0
    missing: str = "error"

    def __post_init__(self) -> None:
        require_one_of("scale", self.scale, ("auto", "sd", "none"))
        require_one_of("criterion", self.criterion, ("auto", *CRITERIA))
        require_one_of("rule", self.rule, ("min", "1se"))
        require_one_of("missing", self.missing, ("error", "drop", "mean"))
        require_one_of("fit_intercept", self.fit_intercept, (True, False))

    def draw_seed(self) -> int:
        """`random_state` as a whole number. None and a generator give a new one each time."""
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        if self.random_state is None or isinstance(self.random_state, np.random.Generator):
            return int(np.random.default_rng(self.random_state).integers(2**31))
        raise SettingError(f"random_state must be a whole number, not {self.random_state!r}.")


def require_one_of(argument: str, value: object, choices: Sequence[object]) -> None:
    if np.ndim(value) or value not in choices:  # type: ignore[arg-type]
        raise SettingError(f"{argument} must be one of {listing(choices, 12)}, not {value!r}.")
