"""Plots of the whole family of fits."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.font_manager import FontProperties

from shrinkage.arrays import Index, Matrix, Vector, ratio
from shrinkage.errors import SettingError, listing
from shrinkage.model import importance
from shrinkage.model.fitted import Model
from shrinkage.model.parts.lazy import now
from shrinkage.model.parts.results import RidgeResult
from shrinkage.report.plots.drawing import (
    BLUE,
    COLOURS,
    DASHES,
    FAINT,
    GREY,
    along,
    label,
    named_rows,
    symbol,
)
from shrinkage.report.plots.plot_fit import of_class
from shrinkage.report.words import measures
from shrinkage.report.words.wording import setting

MOST_LINES = 5000
MOST_LABELS = 8
MOST_SUBSET_ROWS = 25


def path(ax: Axes, model: Model, response: int, against: str | None = None) -> None:
    """Each coefficient per standard deviation, from the simplest fit on the left."""
    family = model.path
    terms, lines, norms = _lines(model, response)
    df = family.df.reshape(len(family.grid), -1)[:, model.response_of(response)]
    choices = {family.argument: family.grid, "df": df, "norm": norms}
    against = against or family.argument
    if against not in choices:
        raise SettingError(f"This path can be drawn against {listing(choices)}, not {against!r}.")
    x, chosen = along(ax, against, choices[against]), model.points[model.response_of(response)]
    weights = np.abs(lines[:, chosen]) + 1e-9 * np.abs(lines).max(axis=1, initial=0)
    named = measures.largest(weights, MOST_LABELS)
    rest = [np.column_stack([x, line]) for line in np.delete(lines, named, axis=0)]
    crowd = len(rest) > 50
    ax.add_collection(
        LineCollection(rest, colors=FAINT, linewidths=0.4 if crowd else 0.8, rasterized=crowd)
    )
    ax.hlines(0, x.min(), x.max(), color=GREY, linewidth=0.6)
    for place, line in enumerate(lines[named]):
        ax.plot(x, line, color=COLOURS[place % 6], linestyle=DASHES[place % 4], linewidth=1.6)
    ax.axvline(x[chosen], color=GREY, linestyle=":", linewidth=1.2)
    name = symbol(family.argument).removeprefix("number of ")
    mark = f"{name} = {setting(family.grid[chosen])}"
    _mark(ax, x[chosen], f"chosen: {mark}")
    ax.set_ylabel(f"coefficient{of_class(model, response)} × the term's sd")
    ax.autoscale_view()
    if len(named):
        # Collinear terms soar as the penalty vanishes, and would flatten the lines that matter.
        low, high = lines[named].min(initial=0), lines[named].max(initial=0)
        margin, (bottom, top) = 0.3 * (high - low), ax.get_ylim()
        ax.set_ylim(max(bottom, low - margin), min(top, high + margin))
    ax.xaxis.set_inverted(bool(x[0] > x[-1]))
    names = [model.training.schema.terms[term] for term in terms[named]]
    _label_ends(ax, names, x[-1], lines[named, -1])


def subsets(ax: Axes, model: Model, response: int) -> None:
    """Which columns are in the model of each size, in the order in which they first appear."""
    schema, grid, chosen = (
        model.training.schema,
        model.path.grid,
        model.points[model.response_of(response)],
    )
    terms, lines, _ = _lines(model, response)
    points = min(len(grid), max(MOST_SUBSET_ROWS, chosen + 3))
    used = np.zeros((len(schema.columns), points), bool)
    np.logical_or.at(used, schema.owners[terms], lines[:, :points] != 0)
    order = np.lexsort((-used.sum(axis=1), used.argmax(axis=1), ~used.any(axis=1)))
    order = order[: min(used.any(axis=1).sum(), MOST_SUBSET_ROWS)]
    heights = named_rows(ax, [schema.columns[column] for column in order])
    x = along(ax, model.path.argument, grid[:points])
    rows, places = np.nonzero(used[order])
    ax.hlines(heights, x.min(), x.max(), color=FAINT, linewidth=0.4, zorder=0)
    colours = np.where(places == chosen, BLUE, "#a5adb8").tolist()
    ax.scatter(x[places], rows, s=min(60, 22 * 25 / points), c=colours, marker="s", linewidths=0)
    ax.axvline(x[chosen], color=BLUE, linewidth=0.8, zorder=0)
    _mark(ax, x[chosen], "chosen")
    if (hidden := used.any(axis=1).sum() - len(order)) > 0:
        ax.set_xlabel(f"{ax.get_xlabel()} ({hidden:,} later entries not shown)")


def shrinkage(ax: Axes, model: Model, response: int) -> None:
    """The share d²/(d² + λ) of least squares' coefficient that each direction keeps."""
    assert isinstance(model.result, RidgeResult)
    values = now(model.result.singular_values)
    assert values is not None
    squares, lam = values**2, model.result.lam[response]
    factors = ratio(squares, squares + lam)
    x = along(ax, "size", np.arange(1, len(factors) + 1))
    if len(x) <= 100:
        ax.bar(x, factors, color=BLUE)
    else:
        ax.fill_between(x, factors, step="mid", color=BLUE, linewidth=0)
    ax.axhline(1, color=GREY, linestyle="--", linewidth=0.8)
    ax.set(
        xlabel="principal direction, largest variance first",
        ylabel=f"d²/(d² + λ) at λ = {setting(lam)}",
        ylim=(0, 1.05),
    )


def _mark(ax: Axes, x: float, text: str) -> None:
    above = ax.get_xaxis_transform()
    ax.text(x, 1.01, text, transform=above, ha="center", va="bottom", fontsize="small")


def _lines(model: Model, response: int) -> tuple[Index, Matrix, Vector]:
    """The largest terms, their (terms, points) effects, and Σ|θ| at each point.

    The path is read twice, a few points at a time, because all of it may not fit in memory.
    """
    sds, family = model.training.sds, model.path

    def runs() -> Iterator[tuple[Matrix, Vector]]:
        assert family.coefficients is not None
        for support, theta in family.coefficients.runs(len(sds)):
            terms, beta = family.units.coefficients(support, theta)
            effects = np.zeros((len(sds), theta.shape[1]))
            effects[terms] = beta[..., response] * sds[terms, None]
            yield effects, np.abs(theta[..., response]).sum(axis=0)

    peaks = np.zeros(len(sds))
    for effects, _ in runs():
        peaks = np.maximum(peaks, np.abs(effects).max(axis=1))
    in_fit = np.abs(importance.effects(model)[response])
    terms = np.union1d(measures.largest(peaks, MOST_LINES), measures.largest(in_fit, MOST_LINES))
    lines, norms = zip(*((effects[terms], norm) for effects, norm in runs()), strict=True)
    return terms, np.hstack(lines), np.concatenate(norms)


def _label_ends(ax: Axes, names: list[str], x: float, ends: Vector) -> None:
    """Name each line at its right end, in a margin inside the axes, where no layout can clip it."""
    if not names:
        return
    size = FontProperties(size="small").get_size_in_points()
    width, height = np.array(ax.bbox.size) * 72 / ax.figure.dpi
    margin = min((0.6 * size * min(max(map(len, names)), 20) + 16) / width, 0.45)
    (left, _), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    scale = ax.xaxis.get_transform()
    start, stop = scale.transform(np.array([left, x]))
    ax.set_xlim(
        left, scale.inverted().transform(np.array([start + (stop - start) / (1 - margin)]))[0]
    )
    order, gap = np.argsort(ends), min(1.25 * size / height, 1 / (len(names) + 1))
    # With the gaps taken out, heights need only be in order; pushing both ways centres a cluster.
    steps = gap * np.arange(len(names))
    wanted = (ends[order] - bottom) / (top - bottom) - steps
    spread = (np.maximum.accumulate(wanted) + np.minimum.accumulate(wanted[::-1])[::-1]) / 2
    heights = spread.clip(gap / 2, 1 - gap / 2 - steps[-1]) + steps
    for place, level in zip(order, heights, strict=True):
        colour = COLOURS[place % 6]
        ax.annotate(
            label(names[place], 20),
            (x, ends[place]),
            (1 - margin + 14 / width, level),
            textcoords="axes fraction",
            va="center",
            color=colour,
            fontsize="small",
            bbox={"facecolor": ax.get_facecolor(), "linewidth": 0, "pad": 0.5},
            arrowprops={"arrowstyle": "-", "color": colour, "linewidth": 0.5, "relpos": (0, 0.5)},
        )
