"""Plots of the directions that PCR and PLS derive."""

import numpy as np
from matplotlib.axes import Axes

from shrinkage.arrays import ratio
from shrinkage.model.fitted import Model
from shrinkage.model.parts.results import ComponentsResult
from shrinkage.report.plots.drawing import (
    COLOURS,
    DASHES,
    FAINT,
    GREY,
    RED,
    legend_above,
    named_columns,
    named_rows,
)
from shrinkage.report.plots.plot_fit import dots
from shrinkage.report.words.measures import is_smooth, largest

MOST_NAMED_TERMS = 20


def scores(ax: Axes, model: Model, _response: int) -> None:
    """The rows on the first two components, or on the only one."""
    assert model.projection is not None
    assert model.projection.training is not None
    values, names = model.projection.training[:, 2:], _components(model, 2)
    ax.axhline(0, color=FAINT, linewidth=0.8, zorder=0)
    if len(names) == 1:
        values, names = np.column_stack([np.arange(len(values)), values]), ["row", *names]
    else:
        ax.axvline(0, color=FAINT, linewidth=0.8, zorder=0)
    dots(ax, *values.T)
    ax.set(xlabel=names[0], ylabel=names[1])


def loadings(ax: Axes, model: Model, _response: int) -> None:
    """As curves where neighbouring columns are alike, as in spectra; else the largest by name."""
    assert isinstance(model.result, ComponentsResult)
    values, terms = model.result.loadings[:, :3], model.term_names
    names = [name.replace("component", "comp.") for name in _components(model, 3)]
    if len(terms) <= MOST_NAMED_TERMS or not is_smooth(values):
        shown = np.sort(largest(ratio(abs(values), abs(values).max(0)).max(1), MOST_NAMED_TERMS))
        heights = named_rows(ax, [terms[term] for term in shown])
        ax.grid(axis="y", color=FAINT, linewidth=0.4)
        ax.axvline(0, color=GREY, linewidth=0.8)
        for place, name in enumerate(names):
            shape, colour = "os^"[place], COLOURS[place]
            ax.plot(values[shown, place], heights, shape, color=colour, markersize=5, label=name)
        cut = f" (the largest {len(shown)} of {len(terms):,})" * (len(shown) < len(terms))
        ax.set_xlabel(f"loading{cut}")
    else:
        named_columns(ax, terms)
        for place, name in enumerate(names):
            dashes, colour = DASHES[place], COLOURS[place]
            ax.plot(values[:, place], linestyle=dashes, color=colour, linewidth=1.2, label=name)
        ax.set_ylabel("loading")
    legend_above(ax, 2)


def outliers(ax: Axes, model: Model, _response: int) -> None:
    """T² against Q, with the limits that 95% of rows like these keep to."""
    assert model.projection is not None
    assert model.projection.training is not None
    t2, q = model.projection.training[:, :2].T
    t2_limit, q_limit = model.projection.limits(0.95)
    beyond = (t2 > t2_limit) | (q > q_limit)
    dots(ax, t2[~beyond], q[~beyond])
    count = f"beyond: {beyond.sum():,} of {len(q):,} rows"
    ax.axhline(q_limit, color=GREY, linestyle="--", linewidth=1, label="95% limits")
    if np.isfinite(t2_limit):
        ax.axvline(t2_limit, color=GREY, linestyle="--", linewidth=1)
    ax.plot(t2[beyond], q[beyond], "x", color=RED, markersize=5, label=count)
    ax.set(xlabel="T², distance within the components", ylabel="Q, distance from them")
    legend_above(ax)


def _components(model: Model, most: int) -> list[str]:
    assert isinstance(model.result, ComponentsResult)
    shares = model.result.explained[:most]
    return [f"component {place} ({share:.0%})" for place, share in enumerate(shares, 1)]
