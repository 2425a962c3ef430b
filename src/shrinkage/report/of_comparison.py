"""What there is to say about a comparison."""

import numpy as np

from shrinkage.messages import Message
from shrinkage.model.fitted import Model
from shrinkage.model.standings import Standing, Standings
from shrinkage.report import of_family, of_model
from shrinkage.report.coefficients import side_by_side
from shrinkage.report.content import Content, Evaluation, Table
from shrinkage.report.wording import capital, fixed, method_name, number, series


def comparison_content(
    standings: Standings, models: dict[str, Model], tests: dict[str, Evaluation] | None = None
) -> Content:
    table, best = ranked(standings), standings.best
    models, winner = {row.method: models[row.method] for row in table}, models[best.method]
    verdict = "predicts best" if len(table) > 1 else "is the only method"
    lead, test = (
        f"{capital(method_name(best.method))} {verdict}",
        tests[best.method] if tests else None,
    )
    if standings.measure == "MSE":
        lead += f". A new prediction is {of_model.typical_error(winner, best.risk)}"
    else:
        lead += (
            f", by {standings.measure}: {number(best.risk)}. {of_family.accuracy(winner)}".rstrip()
        )
    answer = [
        f"{lead} {of_model.tested(winner, test)}" if test else lead,
        _ties(table),
        of_model.columns_that_matter(winner, "The best fit"),
        of_model.of_formula(winner),
    ]
    return Content(
        f"Predicting {of_model.subject(winner)}",
        f"{of_model.extent(winner)}, {standings.by_fold.shape[1]:,} folds",
        [sentence for sentence in answer if sentence],
        cautions(standings, models),
        [
            _errors(table, standings.measure),
            *_tests(table, tests),
            *of_family.confusion(winner, test, ", for the best fit"),
            _fits(table, models),
            *side_by_side(models),
        ],
        winner.training.notes,
    )


def cautions(standings: Standings, models: dict[str, Model]) -> list[str]:
    """The comparison's own, and then each method's under its name."""
    own = (Message(f"{key}: ", each) for key, model in models.items() for each in model.cautions)
    return [*standings.notes, *own]


def ranked(standings: Standings) -> list[Standing]:
    """The best first."""
    return sorted(standings.table, key=lambda row: row.difference)


def _ties(table: list[Standing]) -> str:
    tied = [method_name(row.method) for row in table[1:] if row.tied]
    worse = [method_name(row.method) for row in table[1:] if not row.tied]
    if not tied:
        return "Every other method is measurably worse." if worse else ""
    said = f"Tied with it, as far as these rows can tell: {series(tied)}."
    return f"{said} Measurably worse: {series(worse)}." if worse else said


def _errors(table: list[Standing], measure: str) -> Table:
    best, squared = table[0], measure == "MSE"
    rows = [
        [
            row.method,
            "best" if row is best else "tied" if row.tied else "worse",
            *[number(row.risk**0.5)] * squared,
            number(row.risk),
            number(row.stderr, 3),
            "" if row is best else f"+{_gap(row.difference, best)}",
            "" if row is best else _gap(row.difference_stderr, best),
        ]
        for row in table
    ]
    return Table(
        "Prediction error",
        ["method", "verdict", *["RMSE"] * squared, measure, "std. error", "vs best", "std. error"],
        rows,
        f"{'Mean squared error (MSE) and its root' if squared else capital(measure)}, by nested "
        "cross-validation on the same folds, so tuning earns a method nothing. vs best is its "
        f"{measure} less the best's. Tied: a paired t test "
        "over the folds cannot tell it from the best at the 5% level.",
        words=2,
    )


def _gap(value: float, best: Standing) -> str:
    """Two methods that make the same fits still differ by rounding."""
    return number(value if value > 1e-10 * best.risk else 0, 3)


def _tests(table: list[Standing], tests: dict[str, Evaluation] | None) -> list[Table]:
    if not tests:
        return []
    found = {row.method: _test_figures(tests[row.method]) for row in table}
    rows = [[method, *figures.values()] for method, figures in found.items()]
    title = f"Error on the {tests[table[0].method].rows:,} test rows"
    return [Table(title, ["method", *found[table[0].method]], rows)]


def _test_figures(test: Evaluation) -> dict[str, str]:
    if test.scorecard:
        return {"mean deviance": number(test.scorecard.deviance)} | of_family.figures(
            test.scorecard
        )
    mse, r2 = np.mean([test.mse, test.r2], axis=1)
    return {"RMSE": number(mse**0.5), "MSE": number(mse), "R²": fixed(r2, 3)}


def _fits(table: list[Standing], models: dict[str, Model]) -> Table:
    rows = [
        [
            row.method,
            method_name(model.method),
            of_model.settings(model),
            "all" if model.features else f"{len(model.selected):,}",
            f"{row.df:.1f}",
        ]
        for row, model in zip(table, models.values(), strict=True)
    ]
    formula = any(model.arguments.get("formula") for model in models.values())
    head = ["method", "in full", "tuned to", "formula terms" if formula else "columns", "df"]
    return Table("Each method, fitted to all the training rows", head, rows, words=3)
