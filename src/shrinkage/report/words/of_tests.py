"""Tests of whole terms, and the cuts between ordered classes."""

from itertools import pairwise
from typing import Any

import numpy as np

from shrinkage.model.explanation.term_tests import can_test, check_hazards, term_tests
from shrinkage.model.fitted import Model
from shrinkage.report.words.content import Table
from shrinkage.report.words.wording import fixed, number, series, shortened

SIGNIFICANCE = 0.05
MOST_ROWS = 40


def of_hazards(model: Model) -> str:
    if not (model.survival and model.survival.checks is not None):
        return ""
    *rows, whole = check_hazards(model)
    if not whole.get("pvalue", 1) < SIGNIFICANCE:
        return ""
    rows = sorted(rows, key=lambda row: row.get("pvalue", 1))[:4]
    names = [shortened(x["term"], 48) for x in rows if x.get("pvalue", 1) < SIGNIFICANCE]
    where = f", above all for {series(names)}" if names else ""
    return (
        f"The hazards are not proportional (p {_chance(whole, '= ')}){where}. Such a ratio is "
        "an average over time. Strata, or rows split in time, would let it change."
    )


def tables_of_tests(model: Model) -> list[Table]:
    tables = _cuts(model)
    if can_test(model) and len(model.df) == 1:
        rows = term_tests(model)
        if any(row["df"] > 1 for row in rows):  # otherwise the coefficients' own say it all
            tables.append(_table("Each term as a whole", rows, "Wald's test that all of it is 0."))
    if model.survival and model.survival.checks is not None:
        note = "A small p says that the term's effect changes with time."
        tables.append(_table("Are the hazards proportional?", check_hazards(model), note))
    return tables


def _cuts(model: Model) -> list[Table]:
    cuts, classes = model.loss.findings().get("cuts"), model.training.classes
    if cuts is None or classes is None:
        return []
    names = [" | ".join(shortened(str(x), 24) for x in each) for each in pairwise(classes.labels)]
    columns = {"between": names, "cut": list(map(number, cuts))}
    if (stderr := getattr(model.result, "cuts_stderr", None)) is not None:
        columns["std. error"] = list(map(number, stderr))
    note = "The log odds of being below a cut are the cut less the sum of the terms."
    note += f" These are the first {MOST_ROWS} of {len(cuts):,}." * (len(cuts) > MOST_ROWS)
    return [Table("Cuts", list(columns), [*zip(*columns.values(), strict=True)][:MOST_ROWS], note)]


def _table(title: str, tests: list[dict[str, Any]], note: str) -> Table:
    if len(tests) > MOST_ROWS:
        note += f" These are the {MOST_ROWS // 2} of {len(tests):,} with the least p."
        tests = sorted(tests, key=lambda row: row.get("pvalue", 1))[: MOST_ROWS // 2]
    rows = [
        [x["term"], str(x["df"]), fixed(x.get("statistic", np.nan), 2), _chance(x)] for x in tests
    ]
    return Table(title, ["term", "df", "χ²", "p"], rows, note)


def _chance(test: dict[str, Any], sign: str = "") -> str:
    chance = test.get("pvalue", np.nan)
    return "<" + " " * bool(sign) + "0.0001" if chance < 1e-4 else sign + fixed(chance, 4)
