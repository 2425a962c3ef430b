"""Who lasts how long, by what the model predicted of them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from shrinkage.model.fitted import Model
from shrinkage.model.parts.survival import RiskGroups, band
from shrinkage.report.plots.drawing import BLUE, DASHES, GREY, RED, label, legend_above

LINE = 0.07
_STYLES = {"low": (BLUE, DASHES[0]), "middle": (GREY, DASHES[1]), "high": (RED, DASHES[2])}


def survival(ax: Axes, model: Model, response: int) -> None:
    assert model.survival is not None
    groups = model.survival.groups
    for place, (name, surviving) in enumerate(zip(groups.names, groups.surviving, strict=True)):
        colour, dashes = _STYLES[name]
        key = f"{name} risk" if len(groups.names) > 1 else "all rows"
        known = np.isfinite(surviving)
        ax.step(
            groups.times[known],
            surviving[known],
            where="post",
            color=colour,
            linestyle=dashes,
            label=key,
        )
        if groups.spreads is not None:
            with np.errstate(divide="ignore"):
                low, high = band(np.log(-np.log(surviving)), groups.spreads[place], 1.96).T
            ax.fill_between(
                groups.times, low, high, step="post", color=colour, alpha=0.15, linewidth=0
            )
    time = label(model.training.targets[0]) if model.training.targets else "time"
    rows = "held out" if model.sample.held_out else "training rows"
    ax.set(xlabel=time, ylabel=f"share with no event yet ({rows})", ylim=(0, 1.02))
    if groups.at_risk is not None:
        _at_risk(ax, groups)
    legend_above(ax)


def _at_risk(ax: Axes, groups: RiskGroups) -> None:
    """In a strip under the curves, at each tick."""
    assert groups.at_risk is not None
    assert groups.ticks is not None
    for line, (name, counts) in enumerate(zip(groups.names, groups.at_risk, strict=True)):
        for tick, count in zip(groups.ticks, counts, strict=True):
            style: dict[str, Any] = {"color": _STYLES[name][0], "size": "small", "va": "center"}
            ax.text(tick, -LINE * (line + 2), f"{count:,.0f}", ha="center", **style)
    ax.text(groups.times[0], -LINE, "rows at risk", color=GREY, size="small", va="center")
    ax.set(ylim=(-LINE * (len(groups.names) + 2), 1.02), yticks=np.linspace(0, 1, 6))
    ax.set_xticks(groups.ticks)
    ax.axhline(0, color=GREY, linewidth=0.5)
    ax.margins(x=0.07)
