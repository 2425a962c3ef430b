"""The plots of a model on new rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from shrinkage.errors import SettingError, listing
from shrinkage.model.evaluation.findings import Findings
from shrinkage.model.evaluation.request import column_name
from shrinkage.model.importance import column_importance
from shrinkage.model.parts.binning import MOVED
from shrinkage.report.plots import plot_totals
from shrinkage.report.plots.drawing import BLUE, GREY, RED, named_rows, prepared
from shrinkage.report.plots.kinds import KINDS as OF_MODEL
from shrinkage.report.plots.plot_classes import Chances
from shrinkage.report.words.of_evaluation import weak_groups

MOST_COLUMNS = 15


@dataclass(frozen=True)
class Kind:
    draw: Callable[..., None]
    suits: Callable[[Findings], bool]
    title: str
    reading: str


def foremost(found: Findings) -> list[str]:
    """The columns that were asked for, or else the weak ones and then those that matter most."""
    model, used = found.model, found.model.training.schema.used_inputs
    order = range(len(used)) if model.features else (-column_importance(model)).argsort()
    names = found.request.by or (*(x for x, _, _ in weak_groups(found)), *(used[x] for x in order))
    return [name for name in dict.fromkeys(names) if name in found.groups]


def _actual(ax: Axes, found: Findings, column: str | int | None = None) -> None:
    name = foremost(found)[0] if column is None else column_name(found.model, column)
    groups = found.groups_of(name)
    plot_totals.by_groups(ax, found.model, name, groups.names, groups.totals)


def _drift(ax: Axes, found: Findings) -> None:
    indices = found.census.indices()
    names = sorted(indices, key=indices.__getitem__, reverse=True)[:MOST_COLUMNS]
    values = [indices[name] for name in names]
    ax.barh(named_rows(ax, names), values, 0.6, color=[RED if x > MOVED else BLUE for x in values])
    ax.axvline(MOVED, color=GREY, linestyle="--", linewidth=0.8)
    ax.set(xlabel="population stability index", xlim=(0, 1.1 * max(*values, MOVED)))


def _lift(ax: Axes, found: Findings) -> None:
    plot_totals.by_tenths(ax, found.model, found.card.tenths, "new rows")


def _calibration(ax: Axes, found: Findings) -> None:
    if found.model.loss.classes:
        return Chances.of_new_rows(found).calibration(ax)
    return plot_totals.against_line(ax, found.model, found.card.tenths)


def _has_tenths(found: Findings) -> bool:
    """A stratum that is new to Cox's model has no expected events."""
    tenths = found.scorecard.tenths if found.scorecard else None
    return tenths is not None and not np.isnan(tenths).any()


KINDS = {
    "calibration": Kind(
        _calibration,
        _has_tenths,
        "Whether the predictions come true",
        "Rows are banded by their prediction. Honest predictions lie on the line.",
    ),
    "lift": Kind(_lift, _has_tenths, OF_MODEL["lift"].title, OF_MODEL["lift"].reading),
    "roc": Kind(
        lambda ax, found: Chances.of_new_rows(found).roc(ax),
        lambda found: bool(found.scorecard and found.model.loss.classes),
        OF_MODEL["roc"].title,
        OF_MODEL["roc"].reading,
    ),
    "decision": Kind(
        lambda ax, found: Chances.of_new_rows(found).decision(ax, found.request.threshold),
        lambda found: bool(found.scorecard) and found.model.loss.classes == "two",
        "What acting on it is worth",
        "Cases found, less false alarms at the price that the threshold implies. The model is of "
        "use where it is above both other lines.",
    ),
    "actual": Kind(
        _actual,
        lambda found: _has_tenths(found) and bool(found.groups),
        "Column by column",
        "Actual against expected in each band or level. The vertical lines show how far chance "
        "could move the actual value, and the bars how much of the data is there.",
    ),
    "drift": Kind(
        _drift,
        lambda found: bool(found.census.indices()),
        "Which columns have moved",
        "How differently each column is spread from the training rows. Past the dashed line the "
        "shift is large, though a few rows can get there by chance.",
    ),
}


def plot_evaluation(
    found: Findings, kind: str, ax: Axes | None = None, column: str | int | None = None
) -> Axes:
    suited = [name for name, each in KINDS.items() if each.suits(found)]
    if kind == "actual" and column is not None:
        found.groups_of(column)
    if kind not in suited:
        raise SettingError(
            f"This evaluation has no {kind!r} plot. It has {listing(suited) or 'none'}."
        )
    if column is not None and kind != "actual":
        raise SettingError("Only the 'actual' plot takes a column.")
    KINDS[kind].draw(ax := prepared(ax), found, *([] if column is None else [column]))
    return ax
