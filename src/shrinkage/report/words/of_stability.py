"""What there is to say about selection on half-samples."""

import numpy as np

from shrinkage.errors import counted
from shrinkage.messages import Argument, Message
from shrinkage.model.selections import Selections
from shrinkage.report.words.content import Content, Table
from shrinkage.report.words.of_model import LONGEST_NAME
from shrinkage.report.words.wording import method_name, series, setting, shortened

RUNNERS_UP, MOST_LISTED = 10, 60


def shown(found: Selections) -> list[int]:
    """The stable columns and a few more."""
    places = found.ranked[: min(len(found.stable) + RUNNERS_UP, MOST_LISTED)]
    return [place for place in places.tolist() if found.shares[place] > 0]


def stability_content(found: Selections) -> Content:
    names = [shortened(found.columns[place], LONGEST_NAME) for place in found.stable]
    taken, often = setting(round(found.taken, 1)), f"{found.threshold:.0%} of the half-samples"
    answer: list[str] = [f"No column is stable: none was chosen in {often}."]
    if np.isinf(found.threshold):
        answer = [
            Message(
                f"No column can be called stable: with {taken} chosen each time, no frequency "
                "keeps false selections so few. Select fewer, or raise ",
                *(Argument("false_positives"), "."),
            )
        ]
    elif names:
        answer = [
            f"{counted(len(names), 'column')} {'are' if names[1:] else 'is'} stable: "
            f"{series(names)}.",
            f"Each was chosen in at least {often}. At that rate, the false selections to be "
            f"expected number {found.bound:.2g} at most.",
        ]
    if kept := [shortened(found.columns[place], LONGEST_NAME) for place in found.kept.nonzero()[0]]:
        answer.append(f"Kept in every fit, and so not judged: {series(kept)}.")
    rows = [
        [found.columns[place], "stable" * (place in found.stable), f"{found.shares[place]:.0%}"]
        for place in shown(found)
    ]
    note = (
        f"A half-sample chose {taken} columns on average. Columns that say the same thing share "
        "the votes, so one that is not stable may still matter."
    )
    return Content(
        f"Stability of the {method_name(found.method)}",
        f"{counted(found.rows, 'row')}, {counted(len(found.columns), 'column')}, "
        f"{found.resamples:,} half-samples",
        answer,
        (),
        [Table("The columns chosen most often", ["column", "verdict", "chosen"], rows, note, 2)],
        found.notes,
    )
