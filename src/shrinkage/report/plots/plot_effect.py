"""The prediction along one column."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from shrinkage.arrays import Matrix, Vector
from shrinkage.errors import SettingError
from shrinkage.model import importance
from shrinkage.model.explanation.effects import Effect, average, effect_of, subjects, views
from shrinkage.model.explanation.table_effects import effect_of_table, table_named
from shrinkage.model.fitted import Model
from shrinkage.model.parts.lazy import now
from shrinkage.report.plots.drawing import (
    COLOURS,
    DASHES,
    FAINT,
    GREY,
    SHAPES,
    label,
    legend_above,
    named_rows,
)
from shrinkage.report.plots.plot_fit import class_title, classes_shown, target_label
from shrinkage.report.plots.plot_tables import foremost_tables, heat_map
from shrinkage.report.words import measures

MOST_LEVELS = 24


def foremost(model: Model, most: int) -> list[str]:
    """What to draw of the columns that matter most."""
    if model.is_learnt:
        return [model.training.schema.columns[x] for x in foremost_tables(model, most, 1)]
    schema, places = (
        model.training.schema,
        measures.largest(importance.column_importance(model), most),
    )
    used = set(model.selected.tolist())
    return [name for place in places for name in views(schema, schema.used_inputs[place], used)][
        :most
    ]


def effect(ax: Axes, model: Model, response: int | None, column: str | int | None = None) -> None:
    """By default, of the column that matters most."""
    if not model.training.schema.terms:
        raise SettingError("This model has no terms, and so no effect to plot.")
    if column is None:
        (column,) = foremost(model, 1) or subjects(model.training.schema, 0)[:1]
    if model.is_learnt and len((term := table_named(model, column)).factors) == 2:
        return heat_map(ax, model, term, response or 0)
    found = effect_of_table(model, term) if model.is_learnt else effect_of(model, column)
    (lines, gaps), title = (_drawn(model, x, response) for x in (found.lines, found.gaps)), found.by
    (_levels if found.levels else _curves)(ax, model, found, lines, _band(model, found, response))
    _gaps(ax, found, gaps)
    (ax.set_xlabel if found.levels else ax.set_ylabel)(_outcome(model, response))
    if response is None:
        within = title and f"where {label(title)} is {label(next(iter(found.lines)))}"
        legend_above(ax, title=within or class_title(model))
    elif title is not None:
        legend_above(ax, title=label(title))
    return None


def _band(model: Model, found: Effect, response: int | None) -> Matrix | None:
    """(2, points): a 95% interval, for one output."""
    if found.sds is None or response is None:
        return None
    reach = 1.96 * found.sds * (np.arange(found.sds.shape[1]) == response)
    return np.array([_predicted(model, found.lines[""] + x * reach)[:, response] for x in (-1, 1)])


def _drawn(model: Model, lines: dict[str, Matrix], response: int | None) -> dict[str, Vector]:
    """A line for each level that the column depends on; or for each class, at the first level."""
    if response is not None or not lines:
        return {name: _predicted(model, eta)[:, response or 0] for name, eta in lines.items()}
    chances = _predicted(model, next(iter(lines.values())))
    return {model.output_names[place]: chances[:, place] for place in classes_shown(model)}


def _gaps(ax: Axes, found: Effect, gaps: dict[str, Vector]) -> None:
    """Beyond the end of the curves."""
    for place, (value,) in enumerate(gaps.values()):
        x = found.grid[-1] + 0.1 * np.ptp(found.grid)
        ax.plot(x, value, SHAPES[place], color=COLOURS[place], markersize=6, fillstyle="none")
        if not place:
            ax.text(
                x,
                0.02,
                "missing",
                transform=ax.get_xaxis_transform(),
                ha="center",
                color=GREY,
                fontsize="x-small",
            )
            ax.axvline(found.grid[-1] + 0.03 * np.ptp(found.grid), color=FAINT, linewidth=0.8)
            ax.set_xticks(
                [each for each in ax.get_xticks() if found.grid[0] <= each <= found.grid[-1]]
            )


def _curves(
    ax: Axes, model: Model, found: Effect, lines: dict[str, Vector], band: Matrix | None
) -> None:
    x, rug = found.grid, now(model.profile.rugs).get(found.column, np.empty(0))
    rug = rug[(rug >= x[0]) & (rug <= x[-1])]
    dated = found.column in model.training.schema.inputs.dates
    if dated:
        x, rug = x.astype("M8[us]"), rug.astype("M8[us]")
    for place, (name, line) in enumerate(lines.items()):
        dashes, width = DASHES[place % len(DASHES)], 0.8 if len(x) > 400 else 1.8
        ax.plot(x, line, color=COLOURS[place], linestyle=dashes, linewidth=width, label=_key(name))
    if band is not None:
        ax.fill_between(x, *band, color=COLOURS[0], alpha=0.16, linewidth=0)
    foot = ax.get_xaxis_transform()
    ax.plot(rug, np.full(len(rug), 0.02), "|", color=GREY, alpha=0.6, markersize=8, transform=foot)
    ax.set_ymargin(0.1)
    ax.set_xlabel(label(found.column, 48))
    if dated:
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    elif np.all((x >= 1500) & (x <= 2200)):  # years have no comma
        ax.xaxis.set_major_formatter("{x:g}")


def _levels(
    ax: Axes, model: Model, found: Effect, lines: dict[str, Vector], band: Matrix | None
) -> None:
    """Levels that have an order of their own keep it, and others are sorted by their effect."""
    names, shares = list(found.levels), np.array(list(found.levels.values()))
    shown = np.sort(np.argsort(-shares, kind="stable")[:MOST_LEVELS])
    schema = model.training.schema
    if order := schema.orders.get(found.column):
        ranks = {level: rank for rank, level in enumerate(order)}
        shown = shown[np.argsort([ranks.get(names[place], len(order)) for place in shown])]
    elif found.column in schema.inputs.levels:
        shown = shown[np.argsort(-np.mean(list(lines.values()), axis=0)[shown], kind="stable")]
    heights = named_rows(ax, [names[place] for place in shown])
    ax.grid(axis="y", color=FAINT, linewidth=0.4)
    for place, (name, line) in enumerate(lines.items()):
        shape, colour = SHAPES[place], COLOURS[place]
        ax.plot(line[shown], heights, shape, color=colour, markersize=5, label=_key(name))
    if band is not None:
        ax.hlines(heights, *band[:, shown], color=COLOURS[0], linewidth=1.2)
    for height, share in zip(heights, shares[shown], strict=True):
        text = "" if np.isnan(share) else "<1%" if share < 0.005 else f"{share:.0%}"
        beside = ax.get_yaxis_transform()
        ax.text(1.01, height, text, transform=beside, va="center", color=GREY, fontsize="x-small")
    cut = f" ({len(shown)} commonest of {len(names):,})" * (len(shown) < len(names))
    ax.set_ylabel(label(found.column, 48 - len(cut)) + cut)


def _key(level: str) -> str:
    """A legend leaves out a label that starts with an underscore."""
    return f" {label(level, 14)}"


def _predicted(model: Model, eta: Matrix) -> Matrix:
    if model.survival:
        return np.asarray(eta - average(model))
    with np.errstate(over="ignore", invalid="ignore"):
        return (model.own_units or model.loss).mean(eta)


def _outcome(model: Model, response: int | None) -> str:
    if response is None:
        return "probability of each class"
    if model.loss.classes == "ordered":
        return "average class, where the lowest is 0"
    if classes := model.training.classes:
        return f"probability of {label(str(classes.labels[response if model.loss.coupled else 1]))}"
    if model.survival:
        return "log of the hazard, relative to the average row"
    offsets = model.training.offsets
    given = " per unit of exposure" if "exposure" in offsets else ", at offset 0" * bool(offsets)
    return f"predicted {target_label(model, response)}{given}"
