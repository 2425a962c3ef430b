"""The arguments that every estimator shares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import get_args

import numpy as np

from shrinkage.arguments import (
    Columns,
    Criterion,
    DeviceName,
    Family,
    Folding,
    Metric,
    Missing,
    PerColumn,
    Rule,
    Scale,
    Seed,
    Steps,
)
from shrinkage.errors import SettingError, listing
from shrinkage.losses import metrics
from shrinkage.losses.base import Loss
from shrinkage.losses.named import loss_named
from shrinkage.messages import Argument
from shrinkage.terms.formula import parse
from shrinkage.terms.spectra import steps_of

CRITERIA: tuple[str, ...] = get_args(Criterion)[1:]
_CHOICES = {
    "scale": get_args(Scale),
    "criterion": get_args(Criterion),
    "rule": get_args(Rule),
    "missing": get_args(Missing),
    "metric": get_args(Metric),
    "fit_intercept": (True, False),
}


@dataclass(frozen=True, eq=False)
class Settings:
    scale: Scale = "auto"
    prior_scale: PerColumn = None
    penalty_factor: PerColumn = None
    keep: Columns = None
    fit_intercept: bool = True
    criterion: Criterion = "auto"
    cv: Folding = None
    rule: Rule = "min"
    random_state: Seed = 0
    missing: Missing = "error"
    family: Family = None
    metric: Metric = "deviance"
    formula: str | None = None
    device: DeviceName = None
    preprocess: Steps = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            require_one_of(name, getattr(self, name), choices)
        if self.device is not None:
            require_one_of("device", self.device, ("cpu", "cuda"))
        loss_named(self.family)
        steps_of(self.preprocess)
        if self.formula is not None and not parse(self.formula).intercept:
            object.__setattr__(self, "fit_intercept", False)
        if not self.loss.additive:  # the baseline hazard stands for one, so columns are centred
            object.__setattr__(self, "fit_intercept", True)

    @property
    def loss(self) -> Loss:
        return loss_named(self.family)

    def under(self, loss: Loss) -> "Settings":
        return self if loss == self.loss else replace(self, family=loss.name)

    def with_own_gaps(self) -> "Settings":
        """For a method that gives each gap an effect, beside others that cannot."""
        return replace(self, missing="indicate") if self.missing == "error" else self

    @property
    def own_metric(self) -> str | None:
        return metrics.own(self.metric, self.loss)

    def draw_seed(self) -> int:
        """`random_state` as a whole number. None and a generator give a new one each time."""
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        if self.random_state is None or isinstance(self.random_state, np.random.Generator):
            return int(np.random.default_rng(self.random_state).integers(2**31))
        raise SettingError(
            Argument("random_state"), f" must be a whole number, not {self.random_state!r}."
        )


def reusable(cv: Folding) -> Folding:
    """A generator of splits could be neither pickled nor used twice."""
    return list(cv) if isinstance(cv, Iterator) else cv


def require_one_of(argument: str, value: object, choices: Sequence[object]) -> None:
    if (not isinstance(value, str | int) and np.ndim(value)) or value not in choices:  # type: ignore[arg-type]
        raise SettingError(
            Argument(argument), f" must be one of {listing(choices, 12)}, not {value!r}."
        )
