"""Plots of a classifier's probabilities."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from shrinkage.arrays import Vector, ratio
from shrinkage.losses import metrics
from shrinkage.model.fitted import Model
from shrinkage.report.plots.drawing import BLUE, COLOURS, DASHES, GREY, label, legend_above

BANDS = 10
LEAST_BAND = 15  # rows


def calibration(ax: Axes, model: Model, response: int) -> None:
    """How often a class came true, by its probability. Of many classes, all are pooled."""
    predicted, actual, weights = map(
        np.concatenate, zip(*(each[1:] for each in _classes(model)), strict=True)
    )
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    if model.loss.coupled:  # most of its probabilities are near 0, so bands of equal width
        bands = np.minimum(predicted * BANDS, BANDS - 1).astype(int)
    else:
        count = np.clip(len(predicted) // LEAST_BAND, 2, BANDS)
        bands = np.searchsorted(np.quantile(predicted, np.arange(1, count) / count), predicted)
    bands = np.unique(bands, return_inverse=True)[1]
    total, chance, share, squares = (
        np.asarray(np.bincount(bands, weights * each), float)
        for each in (1, predicted, actual, weights)
    )
    chance, share = ratio(chance, total), ratio(share, total)
    reach = 2 * np.sqrt((chance * (1 - chance)).clip(0) * squares) / total
    ax.vlines(chance, (share - reach).clip(0), (share + reach).clip(0, 1), color=BLUE, alpha=0.4)
    ax.plot(chance, share, "o-", color=BLUE, markersize=4)
    of = "a class" if model.loss.coupled else next(_classes(model))[0]
    ax.set(xlabel=f"probability of {of} ({_rows(model)})", ylabel="share that came true")


def roc(ax: Axes, model: Model, response: int) -> None:
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    for place, (name, *rows) in zip(range(len(COLOURS)), _classes(model), strict=False):
        passed = np.cumulative_sum(metrics.tallies(*rows)[:, ::-1], axis=1, include_initial=True)
        style = {"color": COLOURS[place], "linestyle": DASHES[place % len(DASHES)]}
        ax.plot(*ratio(passed, passed[:, -1:]), label=name, **style)  # type: ignore[arg-type]
    ax.set(
        xlabel=f"false alarms, as a share of the rest ({_rows(model)})",
        ylabel="share of the class found",
    )
    legend_above(ax)


def _classes(model: Model) -> Iterator[tuple[str, Vector, Vector, Vector]]:
    """Each class that has a probability of its own: name, predicted, actual and weights."""
    sample, classes = model.sample, model.training.classes
    assert classes is not None
    weights = np.ones(len(sample.actual)) if sample.weights is None else sample.weights
    names = classes.labels[-sample.actual.shape[1] :]
    for name, predicted, actual in zip(names, sample.predicted.T, sample.actual.T, strict=True):
        yield label(str(name), 16), predicted, actual, weights


def _rows(model: Model) -> str:
    return "held out" if model.sample.held_out else "training rows"
