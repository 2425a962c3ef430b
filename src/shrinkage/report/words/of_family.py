"""A fit to classes, counts or amounts, in that family's own language."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from shrinkage.arrays import Matrix, ratio
from shrinkage.errors import counted
from shrinkage.losses.huber import DEVIATIONS, Huber
from shrinkage.losses.named import loss_named
from shrinkage.losses.poisson import Poisson
from shrinkage.losses.quantile import Quantile
from shrinkage.model.fitted import Model
from shrinkage.model.parts.scorecard import Measure, Scorecard
from shrinkage.report.words import measures, of_survival
from shrinkage.report.words.content import Table
from shrinkage.report.words.wording import (
    CRITERIA,
    amount,
    capital,
    fixed,
    number,
    setting,
    shortened,
)

if TYPE_CHECKING:  # describing a model needs no PyArrow
    from shrinkage.model.evaluation.findings import Findings

MOST_CLASSES = 12  # in a confusion table


def explained(model: Model, deviance: float, held_out: bool) -> float:
    """The share of the null fit's mean deviance that is gone."""
    return float(measures.r_squared(model, np.array([deviance]), held_out)[0])


def accuracy(model: Model) -> str:
    card, held_out = model.sample.card, model.sample.held_out
    if card is None:
        return ""
    estimate = measures.estimated_mse(model) if held_out else measures.training_mse(model)
    share = explained(model, card.deviance if estimate is None else estimate[0], held_out)
    rows = "held-out rows" if held_out else "its own training rows"
    rows = (
        f"{card.rows:,} of {'the ' * held_out}{rows}" if card.rows < model.training.rows else rows
    )
    said = f"On {rows} {performance(model, card)}."
    if not np.isnan(share) and not model.survival:
        said += f" {of_share(share)}"
    return said if held_out else f"{said} Expect less on new rows."


def of_share(share: float) -> str:
    if share < -0.0005:
        return f"It explains {share:.1%} of the deviance, so less than a fit with no inputs."
    return f"It explains {max(share, 0):.0%} of the deviance."


def performance(model: Model, card: Scorecard) -> str:
    """A clause, which may run on into another sentence."""
    if card.concordance is not None:
        return f"it {of_survival.performance(card.concordance)}"
    if isinstance(loss := model.loss, Quantile):
        return (
            f"it is at or above {card.below:.1%} of the values, "
            f"where it aims at {100 * loss.share:g}%"
        )
    if "gini" in card.measures and card.tenths is not None:
        return _of_totals(
            card.tenths, card.measures["gini"][0], card.measures["actual_over_expected"]
        )
    if card.confusion is None or model.training.classes is None:
        per = " for a unit of exposure" * model.training.rates
        return f"it is off by {amount(card.absolute_error, model.training.units)} on average{per}"
    actual = card.confusion.sum(axis=1)
    commonest = shortened(str(model.training.classes.labels[actual.argmax()]), 48)
    said = (
        f"it is right {card.accuracy:.1%} of the time, against {actual.max() / actual.sum():.1%} "
        f"for always guessing {commonest}"
    )
    if card.auc is None or np.isnan(card.auc):
        return said
    slope = card.measures.get("calibration_slope", (np.nan,))[0]
    honest = f" and its calibration slope {slope:.2f} (1 is ideal)" * (not np.isnan(slope))
    return f"its AUC is {card.auc:.3f}{honest}. {capital(said)}"


def _of_totals(tenths: Matrix, gini: float, level: Measure) -> str:
    """An error for one row says little of a count that is mostly 0."""
    rates = ratio(tenths[1], tenths[0])[tenths[0] > 0]
    total = f"The actual total is {level[0]:.1%} of the expected"
    total += ", a gap that chance can explain" * (
        level[1] < 1 < level[2] and abs(level[0] - 1) > 0.01
    )
    if len(rates) < 2 or np.isnan(gini):
        return f"it tells no row from another. {total}"
    lift = (
        f", and its highest tenth came to {number(rates[-1] / rates[0], 2)} times its lowest"
        if rates[0] > 0
        else ""
    )
    return f"it has a Gini of {gini:.3f}{lift}. {total}"


def of_threshold(model: Model) -> str:
    if not isinstance(loss := model.loss, Huber):
        return ""
    found = loss_named(model.arguments["family"]) != loss
    size = amount(loss.delta, model.training.units)
    origin = f", which is {DEVIATIONS} robust deviations of the residuals" * found
    return f"A row pulls on the fit no harder once its error passes {size}{origin}."


def of_dispersion(model: Model) -> str:
    if isinstance(model.loss, Poisson) and _is_overdispersed(model):
        return "The counts vary more than Poisson's do. The family negbin allows for that."
    return model.loss.remark()


def _is_overdispersed(model: Model) -> bool:
    """As the errors found, or by Dean and Lawless's test on the rows that the model keeps."""
    y, mean = model.sample.actual, model.sample.predicted
    if not len(y) or np.any(y % 1):
        return False
    if "overdispersed" in (getattr(model.result, "errors_reason", None) or ""):
        return True
    excess = np.sum((y - mean) ** 2 - y)
    return bool(excess > max(4 * np.sqrt(2 * np.sum(mean**2)), 0.25 * mean.sum()))


def scale_of_coefficients(model: Model) -> str:
    classes, loss = model.training.classes, model.loss
    if model.own_units:
        logged = "the target" if model.own_units.transform == "log" else "1 + the target"
        return f"Coefficients are on the scale of the log of {logged}: 0.01 is about 1% more."
    if classes and not loss.several:
        later, second = (shortened(str(each), 48) for each in (classes.later, classes.labels[1]))
        other = f" The model's own are for {second}, and have the other sign." * classes.descending
        return loss.scale_of_coefficients(later) + other
    per = " per unit of exposure" * ("exposure" in model.training.offsets)
    return loss.scale_of_coefficients(f"the mean{per}")


def figures(card: Scorecard | None) -> dict[str, str]:
    if card is None:
        return {}
    if card.concordance is not None:
        return {"concordance": fixed(card.concordance, 3)}
    if "gini" in card.measures:
        level = f"{card.measures['actual_over_expected'][0]:.1%}"
        return {"Gini": fixed(card.measures["gini"][0], 3), "act./exp.": level}
    if card.confusion is None:
        return {"mean abs. error": number(card.absolute_error)}
    return {"accuracy": f"{card.accuracy:.1%}", "AUC": fixed(card.auc or np.nan, 3)}


def error_tables(model: Model, test: Findings | None) -> list[Table]:
    if model.survival:
        return of_survival.tables(model, test)
    tuning, sample = model.tuning, model.sample

    def deviances(deviance: float, held_out: bool = True) -> dict[str, str]:
        return {
            "mean deviance": number(deviance),
            "explained": f"{explained(model, deviance, held_out):z.1%}".replace("nan%", ""),
        }

    ways = {"training rows": deviances(measures.training_mse(model)[0], False)}
    notes = ["Explained is the share of the deviance of a fit with no inputs that is gone."]
    if tuning and sample.held_out and sample.card:
        estimate = measures.estimated_mse(model)
        own = ways[CRITERIA[tuning.criterion]] = deviances(
            sample.card.deviance if estimate is None else estimate[0]
        )
        if estimate is not None and np.isfinite(stderr := measures.at_chosen(model, "stderr")[0]):
            own["std. error"] = number(stderr, 3)
        if len(tuning.grid) > 1:
            notes.append("An error that was used for tuning is a little optimistic.")
    ways[list(ways)[-1]] |= figures(sample.card)
    if sample.card and sample.card.rows < model.training.rows:
        notes.append(
            f"Figures other than the deviance are from {counted(sample.card.rows, 'row')}."
        )
    if test:
        ways["test rows"] = {"mean deviance": number(test.card.deviance)} | figures(test.card)
    notes.append(f"The fit has {setting(round(model.df[0], 1))} effective degrees of freedom.")
    head = list(dict.fromkeys(name for each in ways.values() for name in each))
    rows = [[way, *(each.get(name, "") for name in head)] for way, each in ways.items()]
    return [Table("Error", ["measured by", *head], rows, " ".join(notes)), *confusion(model, test)]


def confusion(model: Model, test: Findings | None, of: str = "") -> list[Table]:
    card, classes = test.card if test else model.sample.card, model.training.classes
    if (
        card is None
        or card.confusion is None
        or classes is None
        or len(classes.labels) > MOST_CLASSES
    ):
        return []
    names, counts = [shortened(str(label), 16) for label in classes.labels], card.confusion
    whole = np.allclose(counts, counts.round())
    right = ratio(counts.diagonal(), counts.sum(axis=1), otherwise=np.nan)
    rows = [
        [
            name,
            *(f"{count:,.0f}" if whole else number(count) for count in row),
            f"{share:.1%}".replace("nan%", ""),
        ]
        for name, row, share in zip(names, counts, right, strict=True)
    ]
    where = "test" if test else "held-out" if model.sample.held_out else "training"
    note = f"Of {counted(card.rows, f'{where} row')}, by weight. The likeliest class is predicted."
    return [Table(f"Actual class against predicted{of}", ["actual", *names, "right"], rows, note)]
