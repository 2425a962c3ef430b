"""Plots of the one fit that was chosen."""

import numpy as np
from matplotlib.axes import Axes

from shrinkage.arrays import Vector, ratio
from shrinkage.model.explanation.inference import sureness
from shrinkage.model.fitted import Model
from shrinkage.report.plots.drawing import (
    BLUE,
    COLOURS,
    DASHES,
    FAINT,
    GREY,
    RED,
    SHAPES,
    label,
    legend_above,
    named_columns,
    named_rows,
)
from shrinkage.report.plots.plot_tables import spreads
from shrinkage.report.words import measures

MOST_TERMS = 20
LEAST_CURVE_TERMS = 50


def coef(ax: Axes, model: Model, response: int | None) -> None:
    """Coefficients per standard deviation, of one output or of every class.

    The largest are shown by name, with any 95% intervals. Those of a spectrum are shown as a curve.
    """
    if model.is_learnt:
        spreads(ax, model)
        return
    outputs = classes_shown(model) if response is None else [response]
    effects = model.estimates[outputs] * model.training.sds[model.terms]
    reach, of = (
        (None, "") if response is None else (_reach(model, response), of_class(model, response))
    )
    caption = f"coefficient{of} × the term's sd" + ", with 95% interval" * (reach is not None)
    used, names = int(effects.any(axis=0).sum()), model.term_names
    keys = [f" {label(model.output_names[each], 14)}" for each in outputs]
    if not used:
        ax.text(0.5, 0.5, "Every coefficient is zero.", ha="center", transform=ax.transAxes)
        ax.set(xticks=[], yticks=[], xlabel=caption)
    elif measures.is_spectrum(model) or (
        used > LEAST_CURVE_TERMS and measures.is_smooth(effects.T)
    ):
        named_columns(ax, names)
        for place, (line, key) in enumerate(zip(effects, keys, strict=True)):
            ax.plot(
                line,
                color=COLOURS[place],
                linestyle=DASHES[place % len(DASHES)],
                linewidth=1.2,
                label=key,
            )
        if reach is not None:
            band = effects[0] - reach, effects[0] + reach
            ax.fill_between(np.arange(len(names)), *band, color=BLUE, alpha=0.16, linewidth=0)
        ax.set_ylabel(caption)
    else:
        places = measures.largest(np.abs(effects).max(axis=0), MOST_TERMS)
        heights, values = named_rows(ax, [names[place] for place in places]), effects[:, places]
        ax.axvline(0, color=GREY, linewidth=0.8)
        if reach is None:
            ax.hlines(
                heights,
                values.min(axis=0).clip(max=0),
                values.max(axis=0).clip(0),
                color=FAINT,
                linewidth=2,
            )
        else:
            ends = values[0] - reach[places], values[0] + reach[places]
            ax.hlines(heights, *ends, color=BLUE, linewidth=1.4)
        for own, shape, colour, key in zip(values, SHAPES, COLOURS, keys, strict=False):
            ax.plot(
                np.where(own == 0, np.nan, own),
                heights,
                shape,
                color=colour,
                markersize=5,
                label=key,
            )
        ax.set_xlabel(caption + f"\n(the largest {MOST_TERMS} of {used:,})" * (used > MOST_TERMS))
    if used and response is None:
        legend_above(ax, title=class_title(model))


def classes_shown(model: Model) -> list[int]:
    """As many as there are colours for: the commonest."""
    return sorted(
        np.argsort(-model.sample.actual.sum(axis=0), kind="stable")[: len(COLOURS)].tolist()
    )


def class_title(model: Model) -> str | None:
    count = len(model.intercept)
    return f"the {len(COLOURS)} commonest of {count} classes" if count > len(COLOURS) else None


def of_class(model: Model, output: int) -> str:
    return f" for {label(model.output_names[output])}" if model.loss.coupled else ""


def _reach(model: Model, response: int) -> Vector | None:
    """Half of each term's 95% interval, per standard deviation."""
    sure = sureness(model)
    return None if sure is None else sure.reach(0.95)[response] * model.training.sds[model.terms]


def residuals(ax: Axes, model: Model, response: int) -> None:
    actual, predictions = model.sample.actual[:, response], model.sample.predicted[:, response]
    errors = (actual - predictions) / model.loss.spread(predictions)
    measure = "Pearson residual" if model.loss.logarithmic else "actual − predicted"
    if model.own_units:  # such a model takes its errors to be in proportion
        shift = model.own_units.transform == "log1p"
        errors = 100 * ratio(errors, predictions + shift)
        measure += f", in % of {'1 + ' * shift}predicted"
    ax.axhline(0, color=GREY, linewidth=0.8)
    dots(ax, predictions, errors)
    if len(errors) >= 100 and np.ptp(predictions) > 0:
        tenths = np.array_split(np.argsort(predictions), 10)
        x, y = ([values[rows].mean() for rows in tenths] for values in (predictions, errors))
        ax.plot(x, y, color=RED, marker="s", markersize=3, label="mean of each tenth of the rows")
        legend_above(ax)
    ax.set(xlabel=_predicted(model, response), ylabel=measure)


def predicted(ax: Axes, model: Model, response: int) -> None:
    actual, predictions = model.sample.actual[:, response], model.sample.predicted[:, response]
    ends = [actual.min(), actual.max()] if len(actual) else []
    ax.plot(ends, ends, color=GREY, linewidth=0.8)
    dots(ax, predictions, actual)
    ax.set(xlabel=_predicted(model, response), ylabel=f"actual {target_label(model, response)}")


def target_label(model: Model, response: int) -> str:
    units = model.training.units
    return label(model.target_names[response]) + f", in {label(units)}" * bool(units)


def dots(ax: Axes, x: Vector, y: Vector) -> None:
    crowd = len(x) > 300
    ax.scatter(x, y, s=9 if crowd else 18, color=BLUE, alpha=0.4 if crowd else 0.6, linewidths=0)


def _predicted(model: Model, response: int) -> str:
    kind = "training rows"
    if model.sample.held_out and model.tuning:
        kind = (
            "held out"
            if model.tuning.criterion in ("cv", "loo", "alo")
            else "adjusted for leverage"
        )
    return f"predicted {target_label(model, response)} ({kind})"
