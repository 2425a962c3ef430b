"""Plots of a classifier's probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axes import Axes

from shrinkage.arrays import Matrix, ratio
from shrinkage.losses.metrics import by_cut
from shrinkage.model.evaluation.findings import Findings
from shrinkage.model.evaluation.rows import log_odds, ranked
from shrinkage.model.fitted import Model
from shrinkage.report.plots.drawing import BLUE, COLOURS, DASHES, GREY, RED, label, legend_above

BANDS = 10
LEAST_BAND = 15  # rows
MOST_POINTS = 2000


@dataclass(frozen=True, eq=False)
class Chances:
    """Of each class that has its own: weight, actual and expected, by rising probability."""

    names: list[str]
    totals: list[Matrix]
    rows: int
    kind: str  # of rows

    @classmethod
    def of_model(cls, model: Model) -> Self:
        sample = model.sample
        weights = np.ones(len(sample.actual)) if sample.weights is None else sample.weights
        predicted, actual = sample.predicted, sample.actual
        if model.loss.classes == "ordered":
            eta = np.nan_to_num(model.loss.link(predicted), posinf=1e30, neginf=-1e30)
            predicted, actual = by_cut(model.loss, eta, actual)
        totals = [
            ranked(log_odds(chances), weights * np.array([np.ones(len(y)), y, chances]))[0]
            for y, chances in zip(actual.T, predicted.T, strict=True)
        ]
        kind = "held out" if sample.held_out else "training rows"
        return cls(_names(model), totals, len(weights), kind)

    @classmethod
    def of_new_rows(cls, found: Findings) -> Self:
        totals = [each[:, each[0] > 0] for each in found.rankings[found.model.loss.several :]]
        return cls(_names(found.model), totals, found.card.rows, "new rows")

    def calibration(self, ax: Axes) -> None:
        """How often a class came true, by its probability. Of many classes, all are pooled."""
        totals, many = np.hstack(self.totals), len(self.totals) > 1
        count = BANDS if many else int(np.clip(self.rows // LEAST_BAND, 2, BANDS))
        # Most of many classes' probabilities are near 0, so their bands are of equal width.
        places = (
            totals[2] / totals[0]
            if many
            else (totals[0].cumsum() - totals[0] / 2) / totals[0].sum()
        )
        bands = np.unique(np.minimum(places * count, count - 1).astype(int), return_inverse=True)[1]
        weight, actual, expected = (np.bincount(bands, each) for each in totals)
        chance, share, rows = (
            expected / weight,
            actual / weight,
            self.rows * weight / self.totals[0][0].sum(),
        )
        reach = 2 * np.sqrt((chance * (1 - chance)).clip(0) / rows)
        top = min(1.1 * max(chance.max(), (share + reach).max()), 1)
        ax.plot([0, top], [0, top], color=GREY, linewidth=0.8)
        ax.vlines(
            chance, (share - reach).clip(0), (share + reach).clip(0, 1), color=BLUE, alpha=0.4
        )
        ax.plot(chance, share, "o-", color=BLUE, markersize=4)
        of = "a class" if many else self.names[0]
        ax.set(xlabel=f"probability of {of} ({self.kind})", ylabel="share that came true")

    def roc(self, ax: Axes) -> None:
        ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
        for place, (colour, name, own) in enumerate(
            zip(COLOURS, self.names, self.totals, strict=False)
        ):
            each = np.array([own[0] - own[1], own[1]])[:, ::-1]
            passed = np.cumulative_sum(each, axis=1, include_initial=True)
            shown = (
                np.linspace(0, own.shape[1], min(own.shape[1] + 1, MOST_POINTS)).round().astype(int)
            )
            x, y = ratio(passed, passed[:, -1:])[:, shown]
            ax.plot(x, y, label=name, color=colour, linestyle=DASHES[place % len(DASHES)])
        ax.set(
            xlabel=f"false alarms, as a share of the rest ({self.kind})",
            ylabel="share of the class found",
        )
        legend_above(ax)

    def decision(self, ax: Axes, threshold: float | None) -> None:
        """Net benefit (Vickers and Elkin, 2006): cases found, less false alarms at their odds."""
        weight, actual, expected = self.totals[0] / self.totals[0][0].sum()
        chances = expected / weight
        top = max(chances[min(weight.cumsum().searchsorted(0.99), len(weight) - 1)], threshold or 0)
        cuts = np.linspace(0, min(1.1 * top, 0.99), 100)
        left = np.cumulative_sum(np.array([actual, weight - actual]), axis=1, include_initial=True)
        hits, alarms = (left[:, -1:] - left)[:, chances.searchsorted(cuts, "right")]
        odds, share = cuts / (1 - cuts), actual.sum()
        ax.plot(cuts, hits - alarms * odds, color=BLUE, label="by the model")
        ax.plot(cuts, share - (1 - share) * odds, "--", color=RED, label="act on all")
        ax.axhline(0, color=GREY, linewidth=0.8, label="on none")
        if threshold is not None:
            ax.axvline(threshold, color=GREY, linestyle=":")
        ax.set(xlabel=f"threshold for {self.names[0]}", ylabel="net benefit, for each row")
        ax.set_ylim(-0.15 * (share or 1), 1.1 * (share or 1))
        legend_above(ax)


def _names(model: Model) -> list[str]:
    assert model.training.classes is not None
    if model.loss.classes == "ordered":
        return [f"above {label(str(name), 16)}" for name in model.training.classes.labels[:-1]]
    return [label(str(name), 16) for name in model.training.classes.labels[-len(model.intercept) :]]


def calibration(ax: Axes, model: Model, response: int) -> None:
    Chances.of_model(model).calibration(ax)


def roc(ax: Axes, model: Model, response: int) -> None:
    Chances.of_model(model).roc(ax)
