"""Plots of estimated and exact risk."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from scipy.special import stdtrit

from shrinkage.arrays import Vector
from shrinkage.model.fitted import Model
from shrinkage.model.standings import Standings
from shrinkage.report.plots.drawing import (
    BLUE,
    FAINT,
    GREEN,
    GREY,
    RED,
    along,
    legend_above,
    named_rows,
    prepared,
    symbol,
    tick,
)
from shrinkage.report.words.measures import of_log, risk_name
from shrinkage.report.words.of_comparison import gap_unit, ranked
from shrinkage.report.words.wording import LIKELIHOODS, method_name, setting
from shrinkage.tuning.choose import choose

_RISKS = {
    "cv": "cross-validated {}",
    "loo": "leave-one-out {}",
    "alo": "approx. leave-one-out {}",
    "cp": "{} by Mallows' Cp",
    "gcv": "{} by GCV",
}


def risk(ax: Axes, model: Model, response: int, root: bool = False) -> None:
    """The risk curve and both rules' choices. Of two arguments, the second has a curve a value."""
    tuning, response = model.tuning, model.response_of(response)
    assert tuning is not None
    grid = tuning.grid.reshape(len(tuning.grid), -1)
    risks, stderrs = (
        each.reshape(len(grid), -1)[:, response] for each in (tuning.risk, tuning.stderr)
    )
    risks = np.where(np.isfinite(risks), risks, np.nan)
    squares, measure = np.array([risks, stderrs]), risk_name(model)
    if root and measure == "MSE" and tuning.criterion not in LIKELIHOODS:
        risks, stderrs, measure = np.sqrt(risks), stderrs / (2 * np.sqrt(risks) + 1e-300), "RMSE"
    chosen = np.broadcast_to(tuning.chosen, len(model.df))[response]
    x = along(ax, tuning.arguments[0], grid[:, 0])
    seconds = grid[:, 1] if grid.shape[1] > 1 else np.zeros(len(grid))
    own = seconds == seconds[chosen]
    for second in np.unique(seconds[~own]):
        ax.plot(x[seconds == second], risks[seconds == second], color=FAINT, linewidth=0.8)
    if not own.all():
        name = symbol(tuning.arguments[1])
        ax.set_xlabel(
            f"{ax.get_xlabel()}, at {name} = {setting(seconds[chosen])}; other {name} in grey"
        )
    ax.plot(x[chosen], risks[chosen], "o", color="black", markersize=6, zorder=4, label="chosen")
    x, risks, stderrs = x[own], risks[own], stderrs[own]
    ax.plot(x, risks, color=BLUE, marker="." if len(x) <= 40 else "")
    rules = {"min": ("least", "--", GREY)}
    if np.isfinite(stderrs).any():
        band = risks - stderrs, risks + stderrs
        ax.fill_between(x, *band, color=BLUE, alpha=0.16, linewidth=0, label="± 1 std. error")
        rules["1se"] = ("1se rule", ":", RED)
    for rule, (name, dashes, colour) in rules.items():
        judged = np.nan_to_num(squares[0, own], nan=np.inf)[:, None]
        (point,) = choose(judged, squares[1, own, None], rule, np.zeros(len(x), int))
        ax.axvline(x[point], color=colour, linestyle=dashes, linewidth=1.3, label=name)
    measure += of_log(model)
    ax.set_ylabel(_RISKS.get(tuning.criterion, tuning.criterion.upper()).format(measure))
    if tuning.criterion not in LIKELIHOODS:
        _frame_the_valley(ax, risks, np.nan_to_num(stderrs, posinf=0))
    ax.xaxis.set_inverted(bool(x[0] > x[-1]))
    legend_above(ax, 4)


def _frame_the_valley(ax: Axes, risks: Vector, stderrs: Vector) -> None:
    """Overfitted models' errors may be huge, and the simplest's far above the best's."""
    best = int(np.nanargmin(risks))
    low = risks[best] - stderrs[best]
    high = min(np.nanmax(risks + stderrs), 2 * np.nanmax((risks + stderrs).take([0, best])))
    if high > 8 * low > 0:
        ax.set_yscale("log")
        ax.yaxis.set_major_locator(LogLocator(subs=(1,) if high > 300 * low else (1, 3)))
        ax.yaxis.set_major_formatter(FuncFormatter(tick))
        ax.yaxis.set_minor_formatter(NullFormatter())
        ax.set(ylim=(low / 1.2, high * 1.2), ylabel=f"{ax.get_ylabel()} (log scale)")
    elif high > low:
        ax.set_ylim(max(low - 0.06 * (high - low), 0), high + 0.06 * (high - low))


def plot_comparison(standings: Standings, ax: Axes | None = None) -> Axes:
    """Each method's error less the best's: in each fold, and overall with its 95% interval."""
    ax, table = prepared(ax), ranked(standings)
    by_fold = standings.by_fold[[standings.table.index(row) for row in table]]
    heights = named_rows(ax, [method_name(row.method) for row in table])
    units = np.array([gap_unit(standings, row) for row in table])
    folds, differences = by_fold.shape[1], (units[:, None] * (by_fold - by_fold[0]))[1:]
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.plot(0, 0, "D", color="black", label="best")
    multiple = stdtrit(folds - 1, 0.975)
    for name, shape, colour in ("tied", "o", BLUE), ("worse", "X", RED), ("erratic", "s", GREY):
        if places := [place for place in heights if standings.verdict(table[place]) == name]:
            means = units[places] * [table[place].difference for place in places]
            reach = multiple * units[places] * [table[place].difference_stderr for place in places]
            ax.hlines(places, means - reach, means + reach, color=colour, linewidth=2)
            ax.plot(means, places, shape, color=colour, markersize=8, label=name)
    below = np.repeat(heights[1:], folds) + 0.24
    ax.plot(differences.ravel(), below, "|", color=GREY, markersize=5, label="one fold")
    measure = standings.measure.replace("MSE", "RMSE")
    ax.set_xlabel(f"{measure} above the best, with 95% interval")
    legend_above(ax, 3 if standings.erratic else 4)
    return ax


def plot_bias_variance(
    lam: Vector, bias2: Vector, variance: Vector, ax: Axes | None = None
) -> Axes:
    """Ridge's exact risk and its two parts, against λ."""
    ax, order = prepared(ax), np.argsort(lam, axis=None)
    x = along(ax, "lam", np.ravel(lam)[order])
    bias2, variance = np.ravel(bias2)[order], np.ravel(variance)[order]
    total, marker = bias2 + variance, "." if len(x) <= 20 else ""
    ax.plot(x, bias2, "--", color=RED, marker=marker, label="bias²")
    ax.plot(x, variance, "-.", color=GREEN, marker=marker, label="variance")
    # Broad, pale and underneath, since one of its parts is often nearly all of it.
    ax.plot(x, total, color=BLUE, alpha=0.35, linewidth=5, zorder=1, label="their sum")
    ax.plot(x[total.argmin()], total.min(), "o", color="black", label="least")
    ax.set(ylabel="E‖estimate − truth‖²", ylim=(0, None))
    legend_above(ax, 4)
    return ax
