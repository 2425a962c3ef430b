"""What there is to say about a model on new rows."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from shrinkage.arrays import Matrix, ratio
from shrinkage.errors import counted
from shrinkage.model.fitted import Model
from shrinkage.model.parts.binning import MOVED
from shrinkage.model.parts.scorecard import Scorecard
from shrinkage.report.words import of_family, of_model
from shrinkage.report.words.content import Content, Table
from shrinkage.report.words.wording import fixed, method_name, number, series, setting, shortened

if TYPE_CHECKING:  # describing a model needs no PyArrow
    from shrinkage.model.evaluation.findings import Findings

MOST_ROWS, MOST_NAMED = 30, 3
# A difference is spoken of only if it is beyond chance, and at least so large.
LEVEL, GROUP_LEVEL, SKILL, SLOPE = 0.05, 0.1, 0.02, 0.15

TITLES = {
    "explained": "share of the deviance explained",
    "actual_over_expected": "actual / expected",
    "rmse": "root mean squared error",
    "mae": "mean absolute error",
    "mape": "mean percentage error",
    "coverage": "coverage of the 90% intervals",
    "gini": "Gini",
    "auc": "AUC",
    "brier": "Brier score",
    "calibration_slope": "calibration slope",
    "calibration_intercept": "calibration intercept",
}
_PERCENTAGES = ("explained", "mape", "coverage", "accuracy")


def evaluation_content(found: Findings) -> Content:
    model, answer, tables = found.model, [_drift(found)], _drift_tables(found)
    if found.scorecard:
        answer = [
            _verdict(found),
            of_model.on_new_rows(model, found, "row"),
            _weak_groups(found),
            *answer,
            _costs(found),
        ]
        tables = [
            _measures(model, found.card),
            *(_totals(found, name) for name in found.request.by),
            _totals(found, None),
            *of_family.confusion(model, found),
            *tables,
        ]
    return Content(
        f"A check of the {method_name(model.method)} model for {of_model.subject(model)}",
        f"{counted(found.rows, 'new row')}; it was fitted to {model.training.rows:,}",
        list(filter(None, answer)),
        (),
        tables,
        found.notes,
    )


def in_proportion(model: Model, totals: Matrix) -> bool:
    """Whether actual is set against expected as a ratio: not where their totals may be near 0."""
    loss = model.loss
    return bool(loss.classes or loss.logarithmic or model.survival or (totals[1:3] >= 0).all())


def _verdict(found: Findings) -> str:
    if faults := list(_faults(found.model, found.card)):
        return f"The model does not hold as it is: {'; '.join(faults)}."
    return "Taken as a whole, these rows give no sign that the model has stopped holding."


def _faults(model: Model, card: Scorecard) -> Iterator[str]:
    new, old = card.measures, model.sample.card.measures if model.sample.card else {}
    for name, (value, low, high) in new.items():
        kind, _, time = name.rstrip(")").partition("(")
        if kind == "actual_over_expected" and not (model.loss.robust or model.loss.several):
            means = card.tenths is None or in_proportion(model, card.tenths)
            if means and abs(value - 1) > LEVEL and (low > 1 or high < 1):
                yield f"the actual total{f' by time {time}' * bool(time)} is {_against(value)}"
        if name == "calibration_slope" and abs(value - 1) > SLOPE and (low > 1 or high < 1):
            too = "extreme" if value < 1 else "cautious"
            yield f"its predictions are too {too}, with a calibration slope of {value:.2f}"
    name = next(x for x in ("concordance", "auc", "gini", "explained") if x in new)
    before = old.get(name, (model.sample.card.concordance if model.sample.card else None,) * 3)
    if (
        before[0] is not None
        and before[1] is not None
        and new[name][2] < min(before[0] - SKILL, before[1])
    ):
        fall = f"from {_figure(name, before[0])} to {_figure(name, new[name][0])}"
        yield f"the {TITLES.get(name, name)} has fallen {fall}"
    elif new.get("explained", (0, 0, 0))[2] < 0:
        yield "it does worse than one prediction for every row would"


def _against(level: float) -> str:
    if level >= 2:
        return f"{number(level, 2)} times the expected"
    return f"{abs(level - 1):.0%} {'above' if level > 1 else 'below'} the expected"


def weak_groups(found: Findings) -> list[tuple[str, str, str]]:
    """Column, group and what is amiss, worst first: beyond chance, and net of the overall level."""
    groups = {name: found.groups[name] for name in found.request.by or found.groups}
    tests, weak = sum(len(each.names) for each in groups.values()), []
    if not tests or found.model.loss.robust:
        return []
    limit = NormalDist().inv_cdf(1 - 0.025 / tests)
    for column, each in groups.items():
        weight, actual, expected, variance = each.totals
        relative = in_proportion(found.model, each.totals)
        sizes = ratio(*((expected, expected.sum()) if relative else (weight, weight.sum())))
        gaps = actual - expected - sizes * (actual - expected).sum()
        # A small group in which nothing happened shows no variance of its own.
        scores = np.abs(ratio(gaps, np.sqrt(np.maximum(variance, sizes * variance.sum()))))
        large = np.abs(gaps) > GROUP_LEVEL * expected if relative else True
        for at in np.flatnonzero((scores > limit) & large):
            said = f"off by {number((actual - expected)[at] / weight[at], 3)} on average"
            said = _against(ratio(actual, expected, np.inf)[at]) if relative else said
            weak.append((scores[at], column, each.names[at], said))
    return [each[1:] for each in sorted(weak, reverse=True)]


def _weak_groups(found: Findings) -> str:
    if weak := weak_groups(found):
        each = (f"{_name(x)} is {_name(group)} ({said})" for x, group, said in weak[:MOST_NAMED])
        more = f" So do {counted(len(weak) - MOST_NAMED, 'other group')}." * (
            len(weak) > MOST_NAMED
        )
        level = found.measures.get("actual_over_expected", (1,))[0]
        lead = "Beside the total's gap, actual" if abs(level - 1) > LEVEL else "Actual"
        return f"{lead} values stray from the model where {series(list(each))}.{more}"
    if not (names := found.request.by or found.groups) or found.model.loss.robust:
        return ""
    of = series(list(map(_name, names))) if found.request.by else "any column"
    return f"No band or level of {of} strays far from the rest, beyond what chance explains."


def _drift(found: Findings) -> str:
    if not (indices := found.census.indices()):
        return "The model file has no training bands, so drift cannot be measured."
    if not (moved := found.census.moved(found.model)):
        return "No column that matters has moved far from the training rows."
    each = series([f"{_name(name)} ({indices[name]:.2f})" for name in moved], 6)
    return f"Moved far from the training rows, by the population stability index: {each}."


def _costs(found: Findings) -> str:
    if (threshold := found.request.threshold) is None or found.request.costs is None:
        return ""
    (missed, alarm), (weight, actual, expected) = found.request.costs, found.rankings[0]
    costs = [
        (missed * actual[~acted].sum() + alarm * (weight - actual)[acted].sum()) / weight.sum()
        for acted in (expected > cut * weight for cut in (threshold, 0.5, -1, 2))
    ]
    return (
        f"At these costs, act where the chance is above {setting(threshold)}. That costs "
        f"{number(costs[0], 3)} a row, against {number(costs[1], 3)} at a half, and "
        f"{number(min(costs[2:]), 3)} for treating every row alike."
    )


def _measures(model: Model, card: Scorecard) -> Table:
    own = model.sample.card
    before = {name: each[0] for name, each in own.measures.items()} if own else {}
    before |= {"concordance": own.concordance} if own and own.concordance is not None else {}
    rows = []
    for name, (value, low, high) in card.measures.items():
        kind, _, time = name.rstrip(")").partition("(")
        ends = "" if np.isnan(low) else f"{_figure(name, low)} to {_figure(name, high)}"
        old = _figure(name, before[name]) if name in before else ""
        title = TITLES.get(kind, kind) + f" at {time}" * bool(time)
        rows.append([title, _figure(name, value), ends, old])
    kind = "held-out" if model.sample.held_out else "training"
    head = ["measure", "new rows", "95% interval", "when fitted" if before else ""]
    note = f"When fitted: on {counted(own.rows, f'{kind} row')}." if own and before else ""
    return Table("Measures", head, rows, note)


def _figure(name: str, value: float) -> str:
    if name in _PERCENTAGES and not np.isnan(value):
        return f"{value:z,.1%}"
    return number(value) if name in ("rmse", "mae") else fixed(value, 3)


def _totals(found: Findings, by: str | None) -> Table:
    table = found.table(by)
    totals = np.array([[row[x] for row in table] for x in ("weight", "actual", "expected")])
    relative = in_proportion(found.model, totals)
    last = ratio(
        *((totals[1], totals[2]) if relative else (totals[1] - totals[2], totals[0])), np.nan
    )
    shown = np.sort(np.argsort(-totals[0], kind="stable")[:MOST_ROWS])
    rows = [
        [
            str(table[at]["group"]),
            *map(_total, totals[:, at]),
            f"{last[at]:.1%}".replace("nan%", "") if relative else number(last[at]),
        ]
        for at in shown
    ]
    weight = "exposure" if "exposure" in found.model.training.offsets else "weight"
    head = [by or "tenth", weight, "actual", "expected", "act./exp." if relative else "mean error"]
    note = f"The {MOST_ROWS} largest of {len(table):,} groups." * (len(table) > MOST_ROWS)
    if found.model.loss.coupled:
        note += " Actual is how often the likeliest class came true."
    elif found.model.loss.several:
        note += " Each is a total of the classes' places, where the lowest is 0."
    of = _name(by) if by else "tenths of the prediction"
    return Table(f"Actual against expected, by {of}", head, rows, note.strip())


def _total(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 or value == np.floor(value) else number(value)


def _drift_tables(found: Findings) -> list[Table]:
    indices = found.census.indices()
    names = sorted(indices, key=indices.__getitem__, reverse=True)[:10]
    note = f"The population stability index. Over {MOVED} is usually taken for a large shift."
    note += f" These are the highest of {len(indices):,}." * (len(indices) > len(names))
    rows = [[name, fixed(indices[name], 3)] for name in names]
    return [Table("Drift", ["column", "index"], rows, note)] if rows else []


def _name(text: str) -> str:
    return shortened(text, of_model.LONGEST_NAME)
