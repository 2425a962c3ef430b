"""Who lasts how long, by what the model predicted of them."""

from matplotlib.axes import Axes

from shrinkage.model.fitted import Model
from shrinkage.report.plots.drawing import BLUE, DASHES, GREY, RED, label, legend_above

_STYLES = {"low": (BLUE, DASHES[0]), "middle": (GREY, DASHES[1]), "high": (RED, DASHES[2])}


def survival(ax: Axes, model: Model, response: int) -> None:
    assert model.survival is not None
    groups = model.survival.groups
    for name, surviving in zip(groups.names, groups.surviving, strict=True):
        colour, dashes = _STYLES[name]
        key = f"{name} risk" if len(groups.names) > 1 else "all rows"
        ax.step(groups.times, surviving, where="post", color=colour, linestyle=dashes, label=key)
    time = label(model.training.targets[0]) if model.training.targets else "time"
    rows = "held out" if model.sample.held_out else "training rows"
    ax.set(xlabel=time, ylabel=f"share with no event yet ({rows})", ylim=(0, 1.02))
    legend_above(ax)
