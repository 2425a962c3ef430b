"""How well a family's predictions did on some rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector, ratio
from shrinkage.losses import metrics
from shrinkage.losses.base import Loss

_EDGES = np.linspace(-20, 20, 8000)  # of log odds: fine enough for an AUC of four decimals


@dataclass(frozen=True, eq=False)
class Scorecard:
    rows: int
    deviance: float  # the mean
    absolute_error: float  # the mean; for classes, of their probabilities
    auc: float | None = None  # with many classes, the mean of each one's against the rest
    confusion: Matrix | None = None  # the weight of each actual class (rows) by predicted class
    below: float | None = None  # the share of y at or below its prediction
    concordance: float | None = None  # for times to an event, in place of all the others

    @property
    def accuracy(self) -> float:
        assert self.confusion is not None
        return float(self.confusion.trace() / self.confusion.sum())


@dataclass(frozen=True, eq=False)
class Marks:
    """Weighted sums over some rows, which add up to those over all."""

    rows: int
    sums: Vector  # of the weights, the loss, the absolute error, and y at or below its prediction
    tallies: Array  # (outputs, 2, bins), or empty
    confusion: Matrix

    @classmethod
    def of(cls, loss: Loss, eta: Matrix, Y: Matrix, weights: Vector) -> Self:
        mean = loss.mean(eta)
        each = np.ones(len(Y)), loss.value(eta, Y).sum(axis=1), np.abs(Y - mean).mean(axis=1)
        below = (Y <= mean + 1e-12 * np.abs(mean)).mean(axis=1)
        sums = np.array([*each, below]) @ weights
        if not loss.classes:
            return cls(len(Y), sums, np.zeros(0), np.zeros(0))
        tallies = _tallies(_log_odds(mean), Y, weights)
        if Y.shape[1] == 1:
            Y, mean = np.hstack([1 - Y, Y]), np.hstack([1 - mean, mean])
        chosen = mean.argmax(axis=1)[:, None] == np.arange(Y.shape[1])
        return cls(len(Y), sums, tallies, (Y.T * weights) @ chosen)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            *(
                mine + theirs
                for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)
            )
        )

    def scorecard(self) -> Scorecard:
        deviance, error, below = (self.sums[1:] / self.sums[0]).tolist()
        if not self.confusion.size:
            return Scorecard(self.rows, deviance, error, below=below)
        return Scorecard(self.rows, deviance, error, _mean_area(self.tallies[None]), self.confusion)


def held_out_auc(means: Matrix, Y: Matrix, weights: Vector, folds: Index | None) -> float:
    """With no `folds`, each row was left out alone.

    Leaving a class's rows out lowers its predicted share, so pooled predictions would rank even a
    constant model below a half. Rows are compared within a fold, or net of that shift.
    """
    odds = _log_odds(means)
    if folds is None:
        others = (weights @ Y - weights[:, None] * Y) / (weights.sum() - weights[:, None])
        shifts = _log_odds(others.clip(1e-9, 1 - 1e-9))
        return _mean_area(_tallies(odds - shifts, Y, weights)[None])
    each = (folds == fold for fold in np.unique(folds))
    return _mean_area(np.array([_tallies(odds[own], Y[own], weights[own]) for own in each]))


def _log_odds(means: Matrix) -> Matrix:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(means) - np.log1p(-means))


def _tallies(odds: Matrix, Y: Matrix, weights: Vector) -> Array:
    return np.array(
        [metrics.tallies(*pair, weights, _EDGES) for pair in zip(odds.T, Y.T, strict=True)]
    )


def _mean_area(tallies: Array) -> float:
    """Over the classes, of (folds, classes, 2, bins). A fold counts by its pairs."""
    pairs = tallies.sum(axis=-1).prod(axis=-1)
    areas = ratio((np.nan_to_num(metrics.area(tallies)) * pairs).sum(0), pairs.sum(0), np.nan)
    return np.nan if np.isnan(areas).all() else float(np.nanmean(areas))
