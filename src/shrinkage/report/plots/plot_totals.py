"""Actual against expected, in groups of rows."""

import numpy as np
from matplotlib.axes import Axes

from shrinkage.arrays import Matrix, ratio
from shrinkage.model.fitted import Model
from shrinkage.report.plots.drawing import BLUE, FAINT, GREY, RED, label, legend_above
from shrinkage.report.plots.plot_fit import target_label
from shrinkage.table.cells.schema import MISSING_LEVEL

MOST_GROUPS = 20


def lift(ax: Axes, model: Model, response: int) -> None:
    assert model.sample.card is not None
    by_tenths(
        ax,
        model,
        model.sample.card.tenths,
        "held out" if model.sample.held_out else "training rows",
    )


def by_tenths(ax: Axes, model: Model, tenths: Matrix | None, kind: str) -> None:
    assert tenths is not None
    places = np.flatnonzero(tenths[0] > 0)
    _rates(ax, model, places + 1, tenths[:, places], len(places))
    ax.set(xticks=places + 1, xlabel=f"tenth, by rising prediction ({kind})")


def against_line(ax: Axes, model: Model, tenths: Matrix | None) -> None:
    assert tenths is not None
    actual, expected = rates = tenths[1:3, tenths[0] > 0] / tenths[0, tenths[0] > 0]
    ax.plot(*[[rates.min(), rates.max()]] * 2, color=GREY, linewidth=0.8)
    ax.plot(expected, actual, "o", color=BLUE, markersize=4)
    ax.set(xlabel=f"expected {_outcome(model)}", ylabel="actual")


def by_groups(ax: Axes, model: Model, column: str, names: list[str], totals: Matrix) -> None:
    """Over bars of weight. Of many groups, the largest."""
    shown = np.sort(np.argsort(-totals[0], kind="stable")[:MOST_GROUPS])
    totals, places = totals[:, shown], np.arange(len(shown))
    heights = 0.25 * totals[0] / totals[0].max()
    ax.bar(places, heights, color=FAINT, transform=ax.get_xaxis_transform(), label="weight")
    bands = sum(names[place] != MISSING_LEVEL for place in shown)
    _rates(ax, model, places, totals, bands * names[0].startswith(("up to ", "over ")))
    if totals[0].min() > 0:
        reach, rates = 2 * np.sqrt(totals[3]) / totals[0], totals[1] / totals[0]
        ax.vlines(places, rates - reach, rates + reach, color=BLUE, alpha=0.4)
        low, high = (totals[1:3] / totals[0]).min(), (totals[1:3] / totals[0]).max()
        span = max(high - low, np.median(reach)) or 1.0
        ax.set_ylim(low - 0.6 * span, high + 0.25 * span)
        top = min(high + 0.25 * span, 1 if model.loss.classes in ("two", "many") else np.inf)
        bottom = max(low - 0.25 * span, 0 if low >= 0 else -np.inf)
        ax.set_yticks([each for each in ax.get_yticks() if bottom <= each <= top])
    texts = [label(names[place], 22) for place in shown]
    crowded = sum(map(len, texts)) > 40
    ax.set_xticks(
        places,
        texts,
        fontsize="x-small",
        rotation=45 * crowded,
        ha="right" if crowded else "center",
    )
    cut = f" ({len(shown)} largest of {len(names):,})" * (len(shown) < len(names))
    ax.set_xlabel(label(column, 48 - len(cut)) + cut)


def _rates(ax: Axes, model: Model, places: Matrix, totals: Matrix, joined: int) -> None:
    """A line joins the first few, which have an order."""
    looks = ("actual", "o", "-", BLUE), ("expected", "s", "--", RED)
    for rates, (name, shape, dashes, colour) in zip(
        ratio(totals[1:3], totals[0]), looks, strict=True
    ):
        ax.plot(places, rates, shape, color=colour, markersize=4, label=name)
        ax.plot(places[:joined], rates[:joined], dashes, color=colour)
    ax.grid(axis="y", color=FAINT, linewidth=0.4)
    ax.tick_params(color=GREY)
    ax.set_ylabel(_outcome(model))
    legend_above(ax)


def _outcome(model: Model) -> str:
    if model.survival:
        return "events for each row"
    if model.loss.classes == "ordered":
        return "average class, where the lowest is 0"
    if classes := model.training.classes:
        return "share right" if model.loss.coupled else f"share of {label(str(classes.labels[1]))}"
    exposed = "exposure" in model.training.offsets
    return target_label(model, 0) + (" per unit of exposure" if exposed else ", on average")
