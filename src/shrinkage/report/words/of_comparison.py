"""What there is to say about a comparison."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from shrinkage.messages import Message
from shrinkage.model.fitted import Model
from shrinkage.model.standings import Standing, Standings
from shrinkage.report.words import measures, of_family, of_model
from shrinkage.report.words.coefficients import side_by_side
from shrinkage.report.words.content import Content, Table
from shrinkage.report.words.wording import amount, capital, fixed, method_name, number, series

if TYPE_CHECKING:  # describing a model needs no PyArrow
    from shrinkage.model.evaluation.findings import Findings

_OPENINGS = {
    "tied": "Tied with it, as far as these rows can tell",
    "worse": "Measurably worse",
    "erratic": "Behind, and erratic from fold to fold",
}


def comparison_content(
    standings: Standings, models: dict[str, Model], tests: dict[str, Findings] | None = None
) -> Content:
    table, best = ranked(standings), standings.best
    models, winner = {row.method: models[row.method] for row in table}, models[best.method]
    winner = replace(winner, sample=standings.sample or winner.sample)
    test = tests[best.method] if tests else None
    lead = " ".join(
        [_lead(standings, winner), *([of_model.on_new_rows(winner, test)] if test else ())]
    )
    answer = [lead, "No column can be said to matter."]
    if standings.baseline.beaten:
        answer = [lead, _ties(standings), of_model.columns_that_matter(winner, "The best fit")]
    foremost, asides = cautions(standings, models)
    return Content(
        f"Predicting {of_model.subject(winner)}",
        f"{of_model.extent(winner)}, {standings.by_fold.shape[1]:,} folds",
        list(filter(None, [*answer, of_model.of_formula(winner)])),
        foremost,
        [
            _errors(standings, winner),
            *_tests(table, tests),
            *of_family.confusion(winner, test, ", for the best fit"),
            _fits(table, models),
            *(side_by_side(models) if standings.baseline.beaten else ()),
        ],
        winner.training.notes,
        asides,
    )


def cautions(standings: Standings, models: dict[str, Model]) -> tuple[list[str], list[str]]:
    """The best method's; and the comparison's own, with the other methods' under their names."""
    best = standings.best.method
    others = (
        Message(f"{key}: ", each)
        for key, model in models.items()
        for each in (model.cautions if key != best else ())
    )
    own = (Message(f"{best}: ", each) for each in of_model.cautions_of(models[best]))
    return list(own), [*standings.notes, *others]


def ranked(standings: Standings) -> list[Standing]:
    """The best first."""
    return sorted(standings.table, key=lambda row: (row is not standings.best, row.difference))


def _lead(standings: Standings, winner: Model) -> str:
    best, baseline, measure = standings.best, standings.baseline, standings.measure
    name, squared, alone = method_name(best.method), measure == "MSE", len(standings.table) == 1
    guess = of_model.guess(winner) if winner.loss.quadratic else "a model with no inputs"
    if not baseline.beaten:
        own, null = (
            amount(each.risk**0.5, winner.training.units) if squared else number(each.risk)
            for each in (best, baseline)
        )
        return (
            f"Nothing beats {guess}, as far as these rows can tell, so no method is recommended. "
            f"The least {'root mean squared error' if squared else measure} is {own}, by {name}, "
            f"against {null} with no inputs."
        )
    lead = f"{capital(name)} {'is the only method' if alone else 'predicts best'}"
    plain = "errors" in winner.arguments
    if plain and not alone:
        lead = f"Shrinking does not help here, so use {name}"
    if squared:
        error = of_model.typical_error(winner, best.risk, baseline.risk, True)
        said = f"{lead}. A new prediction is {error}"
    else:
        figures = f"{capital(measure)}: {number(best.risk)}, against {number(baseline.risk)}"
        said = f"{lead}. {figures} with no inputs."
        if card := winner.sample.card:
            said += f" On held-out rows {of_family.performance(winner, card)}."
        if not (winner.survival or measures.own_metric(winner)):
            said += f" {of_family.of_share(1 - best.risk / baseline.risk)}"
    return f"{said} {of_model.unshrunk(winner)}" if measures.is_unshrunk(winner) else said


def _ties(standings: Standings) -> str:
    names: dict[str, list[str]] = {verdict: [] for verdict in _OPENINGS}
    for row in ranked(standings)[1:]:
        names[standings.verdict(row)].append(method_name(row.method))
    if names["worse"] and not (names["tied"] or names["erratic"]):
        return "Every other method is measurably worse."
    return " ".join(f"{_OPENINGS[key]}: {series(own)}." for key, own in names.items() if own)


def _errors(standings: Standings, winner: Model) -> Table:
    """Squared errors are shown by their roots, which are in the target's units."""
    best, baseline, squared = standings.best, standings.baseline, standings.measure == "MSE"

    def figures(risk: float, stderr: float) -> tuple[str, str]:
        if squared:
            risk, stderr = risk**0.5, float(of_model.of_root(risk, stderr))
        return number(risk), number(stderr, 3)

    def against_best(row: Standing) -> tuple[str, str]:
        if row is best:
            return "", ""
        sign, unit = "-" if row.difference < 0 else "+", gap_unit(standings, row)
        return sign + _gap(abs(row.difference), unit, best), _gap(row.difference_stderr, unit, best)

    rows = [
        [row.method, standings.verdict(row), *figures(row.risk, row.stderr), *against_best(row)]
        for row in ranked(standings)
    ]
    verdict = "beaten" if baseline.beaten else "not beaten"
    rows.append(["no inputs", verdict, *figures(baseline.risk, baseline.stderr), "", ""])
    measure = "RMSE" if squared else standings.measure
    erratic = " Erratic: behind, but too unsteady for that test to prove it." * bool(
        standings.erratic
    )
    return Table(
        of_model.in_units("Prediction error", winner) if squared else "Prediction error",
        ["method", "verdict", measure, "std. error", "vs best", "std. error"],
        rows,
        f"{'Root mean squared error (RMSE)' if squared else capital(measure)}, by nested "
        "cross-validation on the same folds, so tuning earns a method nothing. Tied: within a "
        "standard error of the best, and a paired t test over the folds cannot tell them apart at "
        f"the 5% level.{erratic}",
        words=2,
    )


def gap_unit(standings: Standings, row: Standing) -> float:
    """What turns a difference in mean squares into one in their roots; 1 for another measure."""
    roots = row.risk**0.5 + standings.best.risk**0.5 if standings.measure == "MSE" else 1.0
    return 1 / roots if roots else 1.0


def _gap(value: float, unit: float, best: Standing) -> str:
    """Two methods that make the same fits still differ by rounding."""
    return number(value * unit if value > 1e-10 * best.risk else 0, 3)


def _tests(table: list[Standing], tests: dict[str, Findings] | None) -> list[Table]:
    if not tests:
        return []
    found = {row.method: _test_figures(tests[row.method]) for row in table}
    rows = [[method, *figures.values()] for method, figures in found.items()]
    title = f"Error on the {tests[table[0].method].card.rows:,} test rows"
    return [Table(title, ["method", *found[table[0].method]], rows)]


def _test_figures(test: Findings) -> dict[str, str]:
    if test.model.survival:
        return of_family.figures(test.card)
    if not test.model.loss.quadratic:
        return {"mean deviance": number(test.card.deviance)} | of_family.figures(test.card)
    mse, mae, r2 = np.mean([test.mse, test.mae, test.r2], axis=1)
    return {"RMSE": number(mse**0.5), "mean abs.": number(mae), "R²": fixed(r2, 3)}


def _fits(table: list[Standing], models: dict[str, Model]) -> Table:
    rows = [
        [
            row.method,
            method_name(model.method),
            of_model.settings(model),
            "all" if model.features else f"{len(model.selected_inputs):,}",
            f"{row.df:.1f}",
        ]
        for row, model in zip(table, models.values(), strict=True)
    ]
    head = ["method", "in full", "tuned to", "columns", "df"]
    return Table("Each method, fitted to all the training rows", head, rows, words=3)
