"""What there is to say about one model."""

import numpy as np

from shrinkage.arrays import Vector
from shrinkage.errors import counted
from shrinkage.model.bands import Bands
from shrinkage.model.fitted import Model
from shrinkage.model.later import now
from shrinkage.model.results import BayesResult, ComponentsResult, GLMResult, LeastSquaresResult
from shrinkage.report import measures, of_family
from shrinkage.report.coefficients import model_tables
from shrinkage.report.content import Content, Evaluation, Table
from shrinkage.report.wording import (
    ARGUMENTS,
    CRITERIA,
    capital,
    fixed,
    method_name,
    number,
    series,
    setting,
    shortened,
)

MOST_ROWS = 20  # of responses, or of components
LONGEST_NAME = 48  # within a sentence
LONGEST_FORMULA = 400


def model_content(model: Model, test: Evaluation | None = None) -> Content:
    answer = [_accuracy(model, test), columns_that_matter(model), _tuning(model), of_formula(model)]
    errors = [_errors(model, test)] if model.loss.quadratic else of_family.error_tables(model, test)
    tables = [*errors, *_components(model), *model_tables(model)]
    return Content(
        f"{capital(method_name(model.method))} for {subject(model)}",
        extent(model),
        [sentence for sentence in answer if sentence],
        cautions_of(model),
        tables,
        model.training.notes,
    )


def cautions_of(model: Model) -> list[str]:
    bands = now(model.uncertainty) if model.training.forward else None
    short = bands.shortfall(0.9) if isinstance(bands, Bands) else ""
    return [*model.cautions, *filter(None, [short])]


def subject(model: Model) -> str:
    names = [shortened(name, LONGEST_NAME) for name in model.target_names]
    return series(names) if len(names) <= 3 else counted(len(names), "response")


def extent(model: Model) -> str:
    schema = model.training.schema
    columns, terms = len(schema.inputs.columns), len(schema.terms)
    size = f"{counted(model.training.rows, 'row')}, {counted(columns, 'input column')}"
    if schema.inputs is schema:
        size += f" ({counted(terms, 'term')})" * (terms != columns)
    offsets = [
        f"{role} {shortened(name, LONGEST_NAME)}" if name else f"an {role}"
        for role, name in model.training.offsets.items()
    ]
    return ", ".join([size, *[f"{model.loss.name} family"] * (not model.loss.quadratic), *offsets])


def of_formula(model: Model) -> str:
    if not (formula := model.arguments.get("formula")):
        return ""
    said = f"The formula is {shortened(' '.join(formula.split()), LONGEST_FORMULA)}"
    if model.own_units:
        said += " (predictions and errors are in the target's own units)"
    return f"{said}."


def settings(model: Model, response: int | None = None) -> str:
    """The complexity of the fit, as arguments: one response's, or the range over them all."""
    chosen = slice(None) if response is None else [response]
    return ", ".join(f"{name}={_span(each[chosen])}" for name, each in model.settings().items())


def _span(values: Vector) -> str:
    return " to ".join(dict.fromkeys(map(setting, (values.min(), values.max()))))


def typical_error(model: Model, mse: float) -> str:
    """The end of a sentence: an error, beside that of using no column at all."""
    baseline = np.sqrt(np.mean(measures.response_variance(model)))
    pooled = ", pooled over the responses" if len(model.intercept) > 1 else ""
    return (
        f"typically off by {number(np.sqrt(mse), 3)} (root mean squared error{pooled}), "
        f"against {number(baseline, 3)} for always guessing the mean."
    )


def tested(model: Model, test: Evaluation) -> str:
    if test.scorecard:
        did = of_family.performance(model, test.scorecard)
        return f"On {counted(test.rows, 'test row')} it {did}."
    error = number(np.sqrt(np.mean(test.mse)), 3)
    return f"On {counted(test.rows, 'test row')} it was typically off by {error}."


def columns_that_matter(model: Model, it: str = "It") -> str:
    if model.features is not None:
        return "A kernel model uses all the columns together, and has no coefficient for each."
    columns, used = model.training.schema.columns, len(model.selected)
    foremost = measures.largest(measures.column_importance(model), 5)
    names = [shortened(columns[place], LONGEST_NAME) for place in foremost]
    noun = "column" if model.training.schema.inputs is model.training.schema else "formula term"
    if not names:
        return f"{it} uses none of the {noun}s, so it predicts the same for every row."
    if used == len(columns):
        uses = f"{it} uses " + {1: f"its one {noun}", 2: f"both {noun}s"}.get(
            used, f"all {used:,} {noun}s"
        )
    else:
        uses = f"{it} uses {used:,} of the {len(columns):,} {noun}s"
    if used == 1:
        return f"{uses}, {names[0]}."
    if used == len(names):
        return f"{uses}. In order of importance they are {series(names)}."
    return f"{uses}. Those that matter most are {series(names)}."


def _accuracy(model: Model, test: Evaluation | None) -> str:
    if not model.loss.quadratic:
        said = of_family.accuracy(model)
    elif (mse := measures.estimated_mse(model)) is not None:
        said = f"A new prediction is {typical_error(model, mse.mean())}"
    else:
        fitted = typical_error(model, measures.training_mse(model).mean())
        said = f"On its own training rows the fit is {fitted} Expect more on new rows."
    return f"{said} {tested(model, test)}" if test else said


def _tuning(model: Model) -> str:
    tuning, fit, result = model.tuning, settings(model), model.result
    if isinstance(result, LeastSquaresResult):
        condition = number(result.condition, 3).replace("inf", "infinity")
        terms = len(model.terms)
        spanned = "full rank" if result.rank == terms else f"rank {result.rank:,} of {terms:,}"
        return f"The inputs have {spanned} and condition number {condition}."
    if isinstance(result, GLMResult):
        estimated = not model.loss.known_dispersion
        return f"Pearson's estimate of the dispersion is {number(result.dispersion)}." * estimated
    if isinstance(result, BayesResult):
        noise = setting(result.sigma2.mean()) + _origin(model.arguments.get("sigma2"))
        prior = setting(result.tau2.mean()) + _origin(model.arguments.get("tau2"))
        fit = f"lam={_span(result.lam)}"
        mean = " on average" if len(model.intercept) > 1 else ""
        return (
            f"The noise variance is sigma2={noise} and the prior's is tau2={prior}{mean}, so {fit}."
        )
    if tuning is None or len(tuning.grid) < 2:
        return f"Nothing was tuned. The fit has {fit}." if fit else ""
    rule = ", taking the simplest within one standard error of the best" * (tuning.rule == "1se")
    tuned = series([ARGUMENTS.get(name, name) for name in tuning.arguments])
    if measures.own_metric(model):
        reached = number(measures.at_chosen(model, "risk").mean())
        rule += f", by {measures.risk_name(model)}{measures.of_log(model)}, which came to {reached}"
    return (
        f"{capital(CRITERIA[tuning.criterion])} tuned {tuned} over "
        f"{counted(len(tuning.grid), 'candidate')}{rule}. The fit has {fit}."
    )


def _origin(given: object) -> str:
    return "" if given is None else " (tuned)" if isinstance(given, list) else " (given)"


def _errors(model: Model, test: Evaluation | None) -> Table:
    """A row for each way of measuring the error, or with several responses a column for each."""
    tuning, count, estimate = model.tuning, len(model.intercept), measures.estimated_mse(model)
    unknown, fitted = np.full(count, np.nan), measures.training_mse(model)
    ways: dict[str, tuple[Vector, Vector, Vector]] = {
        "training": (fitted, unknown, measures.r_squared(model, fitted))
    }
    notes = ["RMSE is the root of the mean squared error (MSE)."]
    if tuning and estimate is not None:
        stderr = measures.estimate_stderr(model)
        ways[tuning.criterion] = estimate, stderr, measures.r_squared(model, estimate)
        if len(tuning.grid) > 1:
            notes.append("An error that was used for tuning is a little optimistic.")
    if model.own_units and model.own_units.rows < model.training.rows:
        notes.append(f"Errors of training rows are from a sample of {model.own_units.rows:,}.")
    if test:
        ways["test"] = np.array(test.mse), unknown, np.array(test.r2)
    df = model.df
    if count == 1:
        names = CRITERIA | {"training": "training rows", "test": "test rows"}
        rows = [
            [names[way], number(mse**0.5), number(mse), number(stderr, 3), fixed(r2, 3)]
            for way, ((mse,), (stderr,), (r2,)) in ways.items()
        ]
        rows = [[cell.replace("n/a", "") for cell in row] for row in rows]
        head = ["measured by", "RMSE", "MSE", "std. error", "R²"]
        kept = [place for place in range(len(head)) if any(row[place] for row in rows)]
        head, *rows = ([row[place] for place in kept] for row in (head, *rows))
        notes.append(f"The fit has {setting(round(df[0], 1))} effective degrees of freedom.")
        return Table("Error", head, rows, " ".join(notes))
    last = list(ways)[-1]
    rows = [
        [
            name,
            settings(model, place),
            f"{df[place]:.1f}",
            *(number(mse[place] ** 0.5) for mse, _, _ in ways.values()),
            fixed(ways[last][2][place], 3),
        ]
        for place, name in enumerate(model.target_names[:MOST_ROWS])
    ]
    if count > MOST_ROWS:
        notes.append(f"These are the first {MOST_ROWS} of {count:,} responses.")
    head = ["response", "fit" if rows[0][1] else "", "df", *(f"{way} RMSE" for way in ways)]
    return Table("Error", [*head, f"{last} R²"], rows, " ".join(notes), words=2)


def _components(model: Model) -> list[Table]:
    if not isinstance(model.result, ComponentsResult):
        return []
    shares = model.result.explained
    rows = [
        [str(place + 1), f"{share:.1%}", f"{total:.1%}"]
        for place, (share, total) in enumerate(zip(shares, shares.cumsum(), strict=True))
    ]
    if len(rows) > MOST_ROWS:
        rows[MOST_ROWS // 2 : -1] = [["…", "", ""]]
    head = ["component", "share", "cumulative"]
    return [Table("The inputs' variance that each component explains", head, rows)] if rows else []
