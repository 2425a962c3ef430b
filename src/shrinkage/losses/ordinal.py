"""Ordered classes, by proportional odds. y is the place of a row's class, from 0."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from shrinkage.arrays import Array, Matrix, Vector, log1p
from shrinkage.errors import SettingError
from shrinkage.losses.estimated import Estimated, Slopes
from shrinkage.losses.links import Link, Logit, Sql
from shrinkage.messages import Argument

_logistic = Logit().inverse
EMPTY = 1e-9  # the share of a class that has no rows


class Cumulative(Link):
    """P(y > k) = logistic(η − cₖ). The mean is that of the class's place."""

    scale = "log odds"

    def __init__(self, cuts: Vector) -> None:
        self.cuts = cuts

    def __call__(self, mean: Array) -> Array:
        cuts = self.cuts
        with np.errstate(divide="ignore", invalid="ignore"):
            wanted = np.log(mean) - np.log(len(cuts) - mean)
            eta = np.unique(cuts[:, None] + np.r_[-60, -16:16:0.25, 60])
            eta = np.interp(wanted, self._odds(eta)[0], eta)
            for _ in range(3):
                found, slope = self._odds(eta)
                eta = eta + np.where(np.isfinite(step := (wanted - found) / slope), step, 0)
        return np.asarray(np.where(np.isfinite(wanted), eta, wanted))

    def _odds(self, eta: Array) -> tuple[Array, Array]:
        """log(mean / (top − mean)), which is nearly straight in η, and its slope."""
        above, below = (_logistic(sign * (eta[..., None] - self.cuts)) for sign in (1, -1))
        slope, above, below = ((above * below).sum(axis=-1), above.sum(axis=-1), below.sum(axis=-1))
        return np.log(above / below), slope / above + slope / below

    def inverse(self, eta: Array) -> Array:
        first, *others = (_logistic(eta - cut) for cut in self.cuts.tolist())
        return sum(others, first)

    def log_chances(self, eta: Array) -> Array:
        ends = np.r_[-np.inf, self.cuts, np.inf].reshape(-1, *[1] * (eta.ndim - 2))
        inside = np.log(-np.expm1(ends[:-1] - ends[1:]))
        logs: Array = inside - np.logaddexp(0, eta - ends[1:]) - np.logaddexp(0, ends[:-1] - eta)
        return logs

    def inverse_in_sql(self, etas: list[str], sql: Sql) -> list[str]:
        """The chance of each class."""
        odds = (sql.exp(f"({etas[0]} - {sql.number(cut)})") for cut in self.cuts)
        up_to = [sql.once(f"1 / (1 + {each})") for each in odds]
        return [up_to[0], *(f"{high} - {low}" for low, high in pairwise([*up_to, "1"]))]


@dataclass(frozen=True)
class Ordinal(Estimated):
    """ℓ = −2 log P(y), where P(y ≤ k) = logistic(cₖ − η)."""

    cuts: tuple[float, ...] | None = None

    family = "ordinal"
    classes = "ordered"
    ratio = "odds ratio"
    exponential = False
    has_levels = listed = True

    def __post_init__(self) -> None:
        if self.cuts and not (np.all(np.diff(self.cuts) > 0) and np.isfinite(self.cuts).all()):
            raise SettingError(Argument("family"), " ordinal takes cuts that rise, or none.")

    @cached_property
    def link(self) -> Link:  # type: ignore[override]
        return Cumulative(np.array(self.cuts or ()))

    @property
    def is_settled(self) -> bool:
        return self.cuts is not None

    def findings(self) -> dict[str, Any]:
        return {"cuts": np.array(self.cuts)}

    def scale_of_coefficients(self, outcome: str) -> str:
        return "Coefficients are on the scale of the log odds of a higher class, at every cut."

    def guess(self, y: Vector) -> float:
        return 0.0

    def shifted(self, by: float) -> Self:
        return self._at(self._ends[1:-1] + by)

    def for_null(self, y: Vector, weights: Vector, offset: Vector) -> Self:
        loss = self.begun(y, weights, len(self._ends) - 1)
        for _ in range(5 * offset.any()):
            loss = loss.settled(offset - np.average(offset, weights=weights), y, weights)
        return loss

    def value(self, eta: Array, y: Array) -> Array:
        low, high = self._either_side(y)
        half: Array = _softplus(eta - high)
        half += _softplus(low - eta)
        half -= log1p(-np.exp(low - high))
        half *= 2
        return half

    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        low, high = self._either_side(y)
        under, over = _logistic(low - eta), _logistic(eta - high)
        residual = under - over
        under *= 1 - under
        over *= 1 - over
        under += over
        return residual, under

    def information(self, eta: Array) -> Array:
        above: list[Any] = [1, *(_logistic(eta - cut) for cut in self.cuts or ()), 0]
        cubes: Any = sum((low - high) ** 3 for low, high in pairwise(above))
        information: Array = (1 - cubes) / 3
        return information

    def begun(self, y: Vector, weights: Vector, classes: int) -> Self:
        shares = np.bincount(y.astype(int), weights / weights.sum(), classes).clip(EMPTY)
        return self._at(np.log(shares.cumsum()[:-1] / shares[::-1].cumsum()[-2::-1]))

    def slopes(self, eta: Vector, y: Vector, weights: Vector) -> Slopes:
        (low, high), places, count = self._either_side(y), y.astype(int), len(self._ends)
        under, over = _logistic(low - eta), _logistic(eta - high)
        narrow = 1 / np.expm1(high - low)
        rows, (scores, cross) = np.arange(len(y)), np.zeros((2, len(y), count))
        scores[rows, places], scores[rows, places + 1] = -under - narrow, over + narrow
        cross[rows, places], cross[rows, places + 1] = under * (under - 1), over * (over - 1)
        ties = np.bincount(places, weights * narrow * (1 + narrow), count - 1)
        differences = np.diff(np.eye(count), axis=0)
        hessian = (differences.T * ties) @ differences - np.diag(weights @ cross)
        scores, cross = (weights[:, None] * each[:, 1:-1] for each in (scores, cross))
        return Slopes(scores, cross, hessian[1:-1, 1:-1])

    def moved(self, step: Vector) -> Self:
        """No gap loses more than three quarters of its width."""
        cuts = self._ends[1:-1]
        closing = np.max(-np.diff(step) / np.diff(cuts), initial=0) / 0.75
        return self._at(cuts + step / max(1, closing, np.abs(step).max() / 10))

    def _at(self, cuts: Vector) -> Self:
        return type(self)(tuple(cuts.tolist()))

    @cached_property
    def _ends(self) -> Vector:
        return np.array([-np.inf, *(self.cuts or ()), np.inf])

    def _either_side(self, y: Array) -> tuple[Matrix, Matrix]:
        ends: Any = self._ends.astype(y.dtype)
        if isinstance(y, np.ndarray):
            return ends.take(places := y.astype(np.intp)), ends[1:].take(places)
        low: Array = y * 0 + ends[0]  # on a device
        high: Array = y * 0 + ends[1]
        for place in range(1, len(self._ends) - 1):
            own = y == place
            low, high = np.where(own, ends[place], low), np.where(own, ends[place + 1], high)
        return low, high


def _softplus(x: Array) -> Array:
    found: Array = log1p(np.exp(-np.abs(x)))
    found += np.maximum(x, 0)
    return found
