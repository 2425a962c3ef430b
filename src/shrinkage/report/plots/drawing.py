"""The look that all plots share. Nothing here changes Matplotlib's global settings."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator

from shrinkage.arrays import Vector
from shrinkage.report.words.wording import printable, shortened

# After Okabe and Ito. Colour is never the only difference: a dash, a shape or a label goes with it.
COLOURS = BLUE, RED, GREEN, *_ = ("#0072b2", "#d55e00", "#008a65", "#b4568c", "#b07a00", "#444444")
DASHES = ("-", "--", "-.", (0, (6, 1, 1, 1, 1, 1)))
SHAPES = "os^DvP"
GREY, FAINT = "#6b7280", "#c9ced6"

_SYMBOLS = {
    "lam": "λ",
    "ridge_lam": "λ₂",
    "gamma": "γ",
    "bound": "bound t",
    "df": "degrees of freedom",
    "size": "number of columns",
    "n_components": "number of components",
    "p_value": "p-value",
    "norm": "Σ|θ|, the size of the scaled coefficients",
}
_LOGARITHMIC = ("lam", "ridge_lam", "gamma", "p_value")


def label(name: str, width: int = 24) -> str:
    """A user's name, which Matplotlib must not read as mathematics."""
    return shortened(printable(name), width).replace("$", r"\$")


def symbol(argument: str) -> str:
    return _SYMBOLS.get(argument, argument)


def tick(value: float, _place: int | None = None, longest: float = 1e7) -> str:
    """Short, and with no offset in a corner for the reader to miss."""
    if value and not 1e-3 <= abs(value) < longest:
        mantissa, exponent = f"{value:e}".split("e")
        return f"{float(mantissa):g}e{int(exponent)}".replace("-", "−")
    return f"{value:,.10g}".replace("-", "−")


def prepared(ax: Axes | None) -> Axes:
    """The user's axes, or those of a new figure, with the frame opened."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(FuncFormatter(tick))
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3))
    return ax


def named_rows(ax: Axes, names: list[str]) -> Vector:
    """Put the names down the side, first at the top, and return their heights."""
    heights = np.arange(len(names))
    ax.set_yticks(heights, [label(name) for name in names], fontsize="small")
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    return heights


def named_columns(ax: Axes, names: list[str]) -> None:
    """For curves over the terms: name a few of them along the bottom."""
    ticks = np.linspace(0, len(names) - 1, 4).astype(int)
    ax.set_xticks(ticks, [label(names[place], 12) for place in ticks], fontsize="small")
    ax.set_xlabel("term, in column order")
    ax.axhline(0, color=GREY, linewidth=0.8)


def legend_above(ax: Axes, columns: int = 3, title: str | None = None) -> None:
    """Above the axes, where it can hide no data."""
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        title=title,
        title_fontsize="small",
        alignment="left",
        frameon=False,
        fontsize="small",
        borderaxespad=0.1,
        columnspacing=1.2,
        handletextpad=0.5,
    )


def along(ax: Axes, argument: str, values: Vector) -> Vector:
    """Make the x axis that of an argument, and return where its values lie on it.

    Infinity, and zero on a logarithmic axis, are drawn one step beyond the other values.
    """
    logarithmic = argument in _LOGARITHMIC
    beyond = np.isinf(values) | (logarithmic & (values == 0))
    usual = values[~beyond] if not beyond.all() else np.ones(1)
    low, high = usual.min(), usual.max()
    if logarithmic:
        ax.set_xscale("log")
        step = max((high / low) ** 0.1, 1.5)
        ends = {"0": low / step, "∞": high * step}
        locator = LogLocator(subs=(1,) if high > 300 * low else (1, 3), numticks=6)
        ticks = locator.tick_values(low, high)
    else:
        ends = {"0": 0, "∞": high + (0.15 * (high - low) or 1)}
        counts = argument in ("size", "n_components")
        ticks = MaxNLocator(6, steps=[1, 2, 5, 10], integer=counts).tick_values(low, high)
    inside = [each for each in ticks if low <= each <= high]
    marks = {
        each: tick(float(f"{each:.3g}"), longest=1e4)
        for each in (inside if inside[1:] else (low, high))
    }
    places = np.where(beyond, np.where(values == 0, ends["0"], ends["∞"]), values)
    marks |= {ends[end]: end for end in ends if ends[end] in places[beyond]}
    ax.set_xticks(list(marks), list(marks.values()))
    ax.set_xticks([], minor=True)
    ax.set_xlabel(symbol(argument) + " (log scale)" * logarithmic)
    return places
