"""Measures of how predictions order the rows, from totals by rising prediction.

An *influence* is how far each row moves a measure. Its squares add up to the measure's variance.
"""

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector, ratio
from shrinkage.losses import metrics
from shrinkage.model.evaluation.rows import Rows, log_odds

TENTHS = 10


def area(high: Vector, low: Vector) -> float:
    """The chance that a unit of `high` is ranked above a unit of `low`. A tie counts half."""
    return float(metrics.area(np.array([low, high])))


def area_influence(high: Vector, low: Vector, places: Index) -> Vector:
    """Of rows that hold so much of each, at these ranks. Under 0s and 1s it is DeLong's."""
    found = np.zeros(len(places))
    for own, other, sign in (high, low, 1), (low, high, -1):
        shares = ratio(np.bincount(places, other), other.sum())
        passed = (shares.cumsum() - shares / 2)[places]
        own, count = ratio(own, own.sum()), int(np.count_nonzero(own))
        found += sign * own * (passed - own @ passed) * np.sqrt(count / max(count - 1, 1))
    return found


def tenths(totals: Matrix) -> Matrix:
    """Of equal weight, as nearly as ties allow. One may be empty."""
    middles = (totals[0].cumsum() - totals[0] / 2) / totals[0].sum()
    places = np.minimum(TENTHS * middles, TENTHS - 1).astype(int)
    return np.array([np.bincount(places, each, TENTHS) for each in totals])


def calibration(totals: Matrix, rows: Rows, free: bool) -> tuple[float, Vector]:
    """Of a logistic regression on the predicted log odds, with each row's influence.

    It is the slope if that is `free`, and otherwise the intercept beside a slope of 1.
    """

    def fitted(chances: Vector, b: Vector) -> tuple[Matrix, Vector]:
        odds = log_odds(chances)
        Z = np.column_stack([np.ones(len(odds)), odds][: 1 + free])
        return Z, np.exp(-np.logaddexp(0, -(odds + Z @ b)))

    weights, actual, expected = totals[:, totals[0] > 0]
    b = np.zeros(1 + free)
    for _ in range(100):
        Z, mean = fitted(expected / weights, b)
        information = Z.T * (weights * mean * (1 - mean)) @ Z
        if not np.linalg.cond(information) < 1e12:  # one prediction, or classes that are separated
            break
        step = np.linalg.solve(information, Z.T @ (actual - weights * mean))
        b += step * min(1 / (np.abs(step).max() + 1e-300), 1)
        if np.abs(step).max() < 1e-10:
            Z, mean = fitted(rows.mean[:, 0], b)
            information = Z.T * (rows.weights * mean * (1 - mean)) @ Z
            scores = Z * (rows.weights * (rows.Y[:, 0] - mean))[:, None]
            return float(b[-1] + free), scores @ np.linalg.pinv(information)[-1]
    return np.nan, np.full(len(rows), np.nan)


def held_out_auc(rows: Rows, folds: Index | None) -> float:
    """Of cross-validated predictions. With no `folds`, each row was left out alone.

    Leaving a class's rows out lowers its predicted share, so pooled predictions would rank even a
    constant model below a half. Rows are compared within a fold, or net of that shift.
    """
    chances, Y = metrics.by_cut(rows.loss, rows.eta, rows.Y)
    weights, odds = rows.weights, log_odds(chances)
    if folds is None:
        others = (weights @ Y - weights[:, None] * Y) / (weights.sum() - weights[:, None])
        odds, folds = odds - log_odds(others.clip(1e-9, 1 - 1e-9)), np.zeros(len(Y), int)
    edges, right, pairs = np.linspace(-20, 20, 8000), *np.zeros((2, Y.shape[1]))
    for own in (folds == fold for fold in np.unique(folds)):
        each = zip(odds[own].T, Y[own].T, strict=True)
        tallies = np.array([metrics.tallies(*pair, weights[own], edges) for pair in each])
        count = tallies.sum(axis=-1).prod(axis=-1)
        right, pairs = right + np.nan_to_num(metrics.area(tallies)) * count, pairs + count
    return float(np.mean(right[pairs > 0] / pairs[pairs > 0])) if pairs.any() else np.nan
