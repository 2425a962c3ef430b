"""Predictions beside what happened."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector
from shrinkage.losses import metrics
from shrinkage.losses.base import Loss


@dataclass(frozen=True, eq=False)
class Rows:
    """A log target is in its own units here, and so is its η."""

    loss: Loss
    eta: Matrix  # with its offset
    Y: Matrix  # for classes, their indicators; for Cox's model, the times and the event
    weights: Vector
    offset: Vector
    exposure: Vector | None = None  # of counts. That of amounts is in the weights.
    strata: Array | None = None
    events: Vector | None = None  # that Cox's model expects
    intervals: Matrix | None = None  # what `predicting.bounds` needs
    keys: Vector | None = None  # at random, for sampling

    def __len__(self) -> int:
        return len(self.Y)

    def __getitem__(self, chosen: Index | Mask | slice) -> Self:
        return replace(self, **{name: each[chosen] for name, each in self._arrays.items()})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        arrays: dict[str, Any] = {
            x: np.concatenate([part._arrays[x] for part in parts]) for x in parts[0]._arrays
        }
        return replace(parts[0], **arrays)

    @cached_property
    def mean(self) -> Matrix:
        return self.loss.mean(self.eta)

    @cached_property
    def by_class(self) -> tuple[Matrix, Matrix]:
        is_ordered = self.loss.classes == "ordered"
        return metrics.by_class(self.loss, self.eta, self.Y) if is_ordered else (self.mean, self.Y)

    @cached_property
    def sizes(self) -> Vector:
        """The weights, times any exposure."""
        return self.weights if self.exposure is None else self.weights * self.exposure

    @cached_property
    def chosen(self) -> Index:
        """Among many classes, the likeliest."""
        return np.asarray(self.eta.argmax(axis=1))

    @cached_property
    def outcome(self) -> Matrix:
        """Actual and expected: of the first response, or of the likeliest class being right."""
        if self.events is not None:
            return np.array([self.Y[:, -1], self.events])
        if self.loss.coupled:
            return np.array(
                [each[np.arange(len(self)), self.chosen] for each in (self.Y, self.mean)]
            )
        return np.array([self.Y[:, 0], self.mean[:, 0]])

    @cached_property
    def totals(self) -> Matrix:
        """Each row's part in a table: its weight, actual and expected."""
        return np.vstack([self.sizes, self.weights * self.outcome])

    def rankings(self) -> list[tuple[Vector, Matrix]]:
        """What orders the rows, with their `totals`. Many classes have one more each, or cuts."""
        if self.loss.classes == "ordered":
            cuts = zip(
                *(each.T for each in metrics.by_cut(self.loss, self.eta, self.Y)), strict=True
            )
            each = [self.weights * np.array([np.ones(len(y)), y, mean]) for mean, y in cuts]
            return [(self.eta[:, 0], totals) for totals in (self.totals, *each)]
        if not self.loss.coupled:
            rates = self.eta[:, 0] - (0 if self.exposure is None else np.log(self.exposure))
            return [(rates, self.totals)]
        each = [
            self.weights * np.array([np.ones(len(y)), y, mean])
            for y, mean in zip(self.Y.T, self.mean.T, strict=True)
        ]
        chances = self.outcome[1], *self.mean.T
        return list(zip(map(log_odds, chances), [self.totals, *each], strict=True))

    @cached_property
    def _arrays(self) -> dict[str, Any]:
        found = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: each for name, each in found.items() if isinstance(each, np.ndarray)}


def log_odds(chances: Array) -> Array:
    chances = chances.clip(1e-300, 1 - 1e-16)
    return np.asarray(np.log(chances) - np.log1p(-chances))


def ranked(scores: Vector, totals: Matrix) -> tuple[Matrix, Index]:
    """The totals of each different score, lowest first; and each row's place among those.

    Scores are compared in single precision, so that rounding does not break ties.
    """
    places = np.unique((scores - np.median(scores)).astype(np.float32), return_inverse=True)[1]
    return np.array([np.bincount(places, each) for each in totals]), places
