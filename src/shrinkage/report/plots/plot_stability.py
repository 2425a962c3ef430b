"""How often each column was chosen."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from shrinkage.model.selections import Selections
from shrinkage.report.plots.drawing import (
    BLUE,
    FAINT,
    GREY,
    RED,
    legend_above,
    named_rows,
    prepared,
)
from shrinkage.report.words.of_stability import shown

MOST_ROWS = 24


def plot_stability(found: Selections, ax: Axes | None = None) -> Axes:
    ax, places = prepared(ax), shown(found)[:MOST_ROWS] or found.ranked[:1].tolist()
    heights, shares = (
        named_rows(ax, [found.columns[place] for place in places]),
        found.shares[places],
    )
    stable = np.isin(places, found.stable)
    ax.hlines(heights, 0, shares, color=FAINT, linewidth=2)
    ax.plot(shares[stable], heights[stable], "o", color=BLUE, label="stable")
    ax.plot(
        shares[~stable], heights[~stable], "o", color=GREY, fillstyle="none", label="not stable"
    )
    if np.isfinite(found.threshold):
        ax.axvline(found.threshold, color=RED, linestyle="--", linewidth=1, label="threshold")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlim=(0, 1.03), xlabel=f"share of {found.resamples:,} half-samples that chose it")
    legend_above(ax)
    return ax
