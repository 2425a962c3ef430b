"""A fit to times and events, in their own language."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from shrinkage.errors import counted
from shrinkage.model.fitted import Model
from shrinkage.model.parts.survival import Survival
from shrinkage.report.words import measures
from shrinkage.report.words.content import Table
from shrinkage.report.words.wording import CRITERIA, fixed, number, setting, shortened

if TYPE_CHECKING:  # describing a model needs no PyArrow
    from shrinkage.model.evaluation.findings import Findings


def extent(survival: Survival) -> list[str]:
    said = [counted(survival.events, "event")]
    if survival.strata:
        count, column = len(survival.strata), survival.strata_column
        column = " and ".join(column) if isinstance(column, tuple) else column
        of = f" of {shortened(column, 48)}" if column else ""
        said.append(f"{count:,} {'stratum' if count == 1 else 'strata'}{of}")
    return said


def performance(concordance: float) -> str:
    """The end of a sentence."""
    if np.isnan(concordance):
        return "cannot be judged, since no row outlives another's event"
    return (
        f"tells which of two rows fails first {concordance:.1%} of the time (its concordance), "
        "against 50% for guessing"
    )


def tables(model: Model, test: Findings | None) -> list[Table]:
    survival, tuning, card = model.survival, model.tuning, model.sample.card
    assert survival is not None
    assert card is not None

    def row(way: str, concordance: float | None, *deviances: float) -> list[str]:
        cells = [
            way,
            fixed(np.nan if concordance is None else concordance, 3),
            *map(number, deviances),
        ]
        return [cell.replace("n/a", "") for cell in cells] + [""] * (2 - len(deviances))

    own = measures.training_mse(model)[0], measures.null_mse(model)[0]
    rows = [row("training rows", survival.concordance, *own)]
    notes = ["The deviance is −2 log partial likelihood. Compare it along a line, not down."]
    if tuning and model.training.past_deviance is not None:
        estimate, held_out = measures.estimated_mse(model), model.sample.held_out
        risks = () if estimate is None else (estimate[0], model.training.past_deviance[0])
        rows.append(row(CRITERIA[tuning.criterion], card.concordance if held_out else None, *risks))
        notes += ["A figure that was used for tuning is a little optimistic."] * (
            len(tuning.grid) > 1
        )
    if test:
        rows.append(row("test rows", test.card.concordance))
    notes.append(f"The fit has {setting(round(model.df[0], 1))} effective degrees of freedom.")
    head = ["measured by", "concordance", "mean deviance", "with no inputs"]
    return [Table("Error", head, rows, " ".join(notes)), *_groups(model, survival)]


def _groups(model: Model, survival: Survival) -> list[Table]:
    groups = survival.groups
    rows = [
        [name, f"{count:,}", "not reached" if np.isnan(median) else setting(median)]
        for name, count, median in zip(groups.names, groups.rows, groups.medians, strict=True)
    ]
    kind = "held-out" if model.sample.held_out else "training"
    note = (
        f"Thirds of the {kind} rows by their prediction{', within strata' * bool(survival.strata)}."
    )
    return [Table("Risk groups", ["risk", "rows", "median time"], rows, note)] * (len(rows) > 1)
