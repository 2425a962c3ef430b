"""Measures of held-out predictions, beside the loss itself. For each, less is better."""

from collections.abc import Callable

import numpy as np

from shrinkage.arrays import Array, Matrix, Vector, ratio
from shrinkage.errors import SettingError
from shrinkage.losses.base import Loss
from shrinkage.messages import Argument

TITLES = {
    "error": "error rate",
    "auc": "1 − AUC",
    "concordance": "1 − concordance",
    "brier": "Brier score",
    "mae": "mean absolute error",
    "mse": "mean squared error",
}
_OF_CLASSES = ("error", "auc", "brier")


def require_suited(metric: str | None, loss: Loss) -> None:
    if metric and not loss.additive and metric != "concordance":
        raise SettingError(
            *(Argument("family", loss.name), " predicts no value for a row. Judge it by its "),
            *("deviance, or by ", Argument("metric", "concordance"), "."),
        )
    if metric == "concordance" and loss.additive:
        raise SettingError(Argument("metric", metric), " is for ", Argument("family", "cox"), ".")
    if metric == "auc" and loss.classes == "ordered":
        raise SettingError(
            *(Argument("metric", metric), " is not for ordered classes. Use "),
            *(Argument("metric", "mae"), ", the error in the class's place."),
        )
    if metric in _OF_CLASSES and not loss.classes:
        raise SettingError(
            *(Argument("metric", metric), " is for classes. Pass ", Argument("family", "binomial")),
            *(" too, or use ", Argument("metric", "mae"), "."),
        )


def own(metric: str, loss: Loss) -> str | None:
    """None where the metric is the loss itself."""
    return None if metric == "deviance" or (metric == "mse" and loss.quadratic) else metric


def title(metric: str | None, loss: Loss) -> str:
    return TITLES.get(metric or "", TITLES["mse"] if loss.quadratic else "mean deviance")


def _wrong(mean: Array, y: Array) -> Array:
    if mean.shape[1] == 1:
        return np.where(mean > 0.5, 1 - y, y)
    chosen = mean.argmax(axis=1, keepdims=True) == np.arange(mean.shape[1])[:, None]
    wrong: Array = chosen * (1 - y)
    return wrong


_OF_ROWS: dict[str, Callable[[Array, Array], Array]] = {
    "error": _wrong,
    "brier": lambda mean, y: y * (1 - mean) ** 2 + (1 - y) * mean**2,  # of each trial of a share
    "mae": lambda mean, y: np.abs(y - mean),
    "mse": lambda mean, y: (y - mean) ** 2,
}


def by_class(loss: Loss, eta: Array, y: Array) -> tuple[Array, Array]:
    """The chances and the indicators. Of two classes, only the second's."""
    if loss.classes != "ordered":
        return loss.mean(eta), y
    chances = np.exp(loss.link.log_chances(np.asarray(eta)))
    places = np.arange(chances.shape[1]).reshape(-1, *[1] * (y.ndim - 2))
    return chances, (np.asarray(y) == places) * 1.0


def by_cut(loss: Loss, eta: Matrix, y: Matrix) -> tuple[Matrix, Matrix]:
    """As `by_class`, but of ordered classes for all those above each cut."""
    chances, held = by_class(loss, eta, y)
    if loss.classes != "ordered":
        return chances, held
    return chances[:, :0:-1].cumsum(axis=1)[:, ::-1], held[:, :0:-1].cumsum(axis=1)[:, ::-1]


def of_rows(metric: str | None, loss: Loss, eta: Array, y: Array) -> Array:
    """(rows, responses, fits), where the classes of one y are one response."""
    if metric in _OF_CLASSES and loss.classes == "ordered":
        return np.asarray(_OF_ROWS[metric](*by_class(loss, eta, y)).sum(axis=1, keepdims=True))
    values = loss.value(eta, y) if metric is None else _OF_ROWS[metric](loss.mean(eta), y)
    return values.sum(axis=1, keepdims=True) if loss.coupled else values


def tallies(scores: Vector, y: Vector, weights: Vector, edges: Vector | None = None) -> Matrix:
    """(2, ranks): the weight outside a class and inside it, at each score or between `edges`."""
    if edges is None:
        edges, ranks = np.unique(scores, return_inverse=True)
    else:
        ranks = np.searchsorted(edges, scores)
    return np.array([np.bincount(ranks, weights * part, len(edges) + 1) for part in (1 - y, y)])


def area(tallied: Array) -> Array:
    """Under the ROC curve, from `tallies` on the last two axes. NaN where a side is empty."""
    outside, inside = tallied[..., 0, :], tallied[..., 1, :]
    below = outside.cumsum(axis=-1) - outside / 2
    return ratio((inside * below).sum(axis=-1), inside.sum(axis=-1) * outside.sum(axis=-1), np.nan)
