"""Plots of the one fit that was chosen."""

import numpy as np
from matplotlib.axes import Axes

from shrinkage.arrays import Vector
from shrinkage.model import Model
from shrinkage.report import measures
from shrinkage.report.drawing import BLUE, FAINT, GREY, RED, label, legend_above, named_rows
from shrinkage.results.intervals import Covariance

MOST_TERMS = 20


def coef(ax: Axes, model: Model, response: int) -> None:
    """The largest coefficients per standard deviation, with 95% intervals where there are any."""
    effects = measures.effects(model)[response, model.terms]
    places, names = measures.largest(np.abs(effects), MOST_TERMS), model.term_names
    caption = "coefficient × the term's sd"
    if not len(places):
        ax.text(0.5, 0.5, "Every coefficient is zero.", ha="center", transform=ax.transAxes)
        ax.set(xticks=[], yticks=[], xlabel=caption)
        return
    heights, values = named_rows(ax, [names[place] for place in places]), effects[places]
    ax.axvline(0, color=GREY, linewidth=0.8)
    if isinstance(model.uncertainty, Covariance):
        sds = model.each("stderr" if "stderr" in model.details else "coef_sd")[response]
        reach = model.uncertainty.multiple(0.95) * (sds * model.training.sds[model.terms])[places]
        ax.hlines(heights, values - reach, values + reach, color=BLUE, linewidth=1.4)
        caption += ", with 95% interval"
    else:
        ax.hlines(heights, 0, values, color=FAINT, linewidth=2)
    ax.plot(values, heights, "o", color=BLUE, markersize=5)
    if (used := np.count_nonzero(effects)) > len(places):
        caption += f"\n(the largest {len(places)} of {used:,})"
    ax.set_xlabel(caption)


def residuals(ax: Axes, model: Model, response: int) -> None:
    actual, predictions = model.sample.actual[:, response], model.sample.predicted[:, response]
    errors = actual - predictions
    ax.axhline(0, color=GREY, linewidth=0.8)
    dots(ax, predictions, errors)
    if len(errors) >= 100 and np.ptp(predictions) > 0:
        tenths = np.array_split(np.argsort(predictions), 10)
        x, y = ([values[rows].mean() for rows in tenths] for values in (predictions, errors))
        ax.plot(x, y, color=RED, marker="s", markersize=3, label="mean of each tenth of the rows")
        legend_above(ax)
    ax.set(xlabel=_predicted(model, response), ylabel="actual − predicted")


def predicted(ax: Axes, model: Model, response: int) -> None:
    actual, predictions = model.sample.actual[:, response], model.sample.predicted[:, response]
    ends = [actual.min(), actual.max()] if len(actual) else []
    ax.plot(ends, ends, color=GREY, linewidth=0.8)
    dots(ax, predictions, actual)
    ax.set(
        xlabel=_predicted(model, response), ylabel=f"actual {label(model.target_names[response])}"
    )


def dots(ax: Axes, x: Vector, y: Vector) -> None:
    crowd = len(x) > 300
    ax.scatter(x, y, s=9 if crowd else 18, color=BLUE, alpha=0.4 if crowd else 0.6, linewidths=0)


def _predicted(model: Model, response: int) -> str:
    kind = "training rows"
    if model.sample.held_out and model.tuning:
        kind = "held out" if model.tuning.criterion in ("cv", "loo") else "adjusted for leverage"
    return f"predicted {label(model.target_names[response])} ({kind})"
