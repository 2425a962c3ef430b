"""What there is to say about one model."""

from __future__ import annotations

from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from shrinkage.arrays import Vector, ratio
from shrinkage.errors import counted
from shrinkage.model import importance
from shrinkage.model.fitted import Model
from shrinkage.model.parts.bands import Bands
from shrinkage.model.parts.lazy import now
from shrinkage.model.parts.results import (
    BayesResult,
    ComponentsResult,
    DebiasedResult,
    GLMResult,
    LeastSquaresResult,
)
from shrinkage.model.parts.scorecard import Scorecard
from shrinkage.report.words import measures, of_family, of_survival, of_tables
from shrinkage.report.words.coefficients import model_tables
from shrinkage.report.words.content import Content, Table
from shrinkage.report.words.of_penalty import block_tables, structure
from shrinkage.report.words.of_tests import of_hazards, tables_of_tests
from shrinkage.report.words.wording import (
    ARGUMENTS,
    CRITERIA,
    amount,
    capital,
    fixed,
    method_name,
    number,
    series,
    setting,
    shortened,
)
from shrinkage.table.cells.formula_schema import FormulaSchema

if TYPE_CHECKING:  # describing a model needs no PyArrow
    from shrinkage.model.evaluation.findings import Findings

MOST_ROWS = 20  # of responses, or of components
LONGEST_NAME = 48  # within a sentence
LONGEST_FORMULA = 100  # in the headline. A report gives the whole, in the call that repeats it.


def model_content(model: Model, test: Findings | None = None) -> Content:
    answer = [
        of_tables.of_adjustments(model),
        _accuracy(model),
        on_new_rows(model, test) if test else "",
        _columns(model),
        of_words(model),
        _tuning(model),
        _kind_of_errors(model),
        of_family.of_threshold(model),
        of_family.of_dispersion(model),
        of_hazards(model),
        structure(model),
        of_formula(model),
        of_spectrum(model),
    ]
    errors = [_errors(model, test)] if model.loss.quadratic else of_family.error_tables(model, test)
    tables = [
        *of_tables.adjustment_tables(model),
        *errors,
        *_components(model),
        *block_tables(model),
        *model_tables(model),
        *tables_of_tests(model),
    ]
    return Content(
        f"{capital(method_name(model.method))} for {subject(model)}",
        extent(model),
        [sentence for sentence in answer if sentence],
        cautions_of(model),
        tables,
        model.training.notes,
    )


def cautions_of(model: Model) -> list[str]:
    bands = now(model.uncertainty) if model.training.past_deviance is not None else None
    short = bands.shortfall(0.9) if isinstance(bands, Bands) else ""
    return [*model.cautions, *filter(None, [short])]


def subject(model: Model) -> str:
    names = [shortened(name, LONGEST_NAME) for name in model.target_names]
    return series(names) if len(names) <= 3 else counted(len(names), "response")


def extent(model: Model) -> str:
    schema = model.training.schema
    columns, terms = len(schema.inputs.columns), len(schema.terms)
    size = f"{counted(model.training.rows, 'row')}, {counted(columns, 'input column')}"
    if not isinstance(schema, FormulaSchema):
        size += f" ({counted(terms, 'term')})" * (terms != columns)
    offsets = of_survival.extent(model.survival) if model.survival else []
    offsets += [
        f"{role} {shortened(name, LONGEST_NAME)}" if name else f"an {role}"
        for role, name in model.training.offsets.items()
    ]
    family = model.loss.family if model.loss.findings() else model.loss.name
    return ", ".join([size, *[f"{family} family"] * (not model.loss.quadratic), *offsets])


def of_formula(model: Model) -> str:
    if not (formula := model.arguments.get("formula")):
        return ""
    said = f"The formula is {' '.join(formula.split())}"
    if len(formula) > LONGEST_FORMULA:
        terms = counted(len(model.training.schema.columns), "term")
        said = f"The formula has {terms}"
    if model.own_units:
        said += " (predictions and errors are in the target's own units)"
    return said.removesuffix(".") + "."


def of_spectrum(model: Model) -> str:
    if not (spectrum := model.training.spectrum):
        return ""
    return f"Each spectrum is first treated by {', then '.join(map(str, spectrum.steps))}."


def of_words(model: Model) -> str:
    schema = model.training.schema
    if model.features or not len(terms := schema.word_terms) or measures.is_useless(model):
        return ""
    sizes = importance.importance(model)[terms]
    names = [
        schema.terms[term].rpartition("[")[2][:-1] for term in terms[measures.largest(sizes, 8)]
    ]
    used = f"It uses {np.count_nonzero(sizes):,} of {counted(len(terms), 'word')}"
    return f"{used}, above all {series([shortened(x, 24) for x in names])}." if names else ""


def settings(model: Model, response: int | None = None) -> str:
    """The complexity of the fit, as arguments: one response's, or the range over them all."""
    chosen = slice(None) if response is None else [response]
    return ", ".join(f"{name}={_span(each[chosen])}" for name, each in model.settings().items())


def _span(values: Vector) -> str:
    return " to ".join(dict.fromkeys(map(setting, (values.min(), values.max()))))


def typical_error(model: Model, mse: float, baseline: float, sizes: bool) -> str:
    """The end of a sentence: an error, beside that of using no column at all.

    With `sizes`, the model's sampled errors are of the same kind of row as `mse`.
    """
    units, pooled = model.training.units, ", pooled over the responses" * (len(model.intercept) > 1)
    root, against = amount(np.sqrt(mse), units), f"against {amount(np.sqrt(baseline), units)}"
    against += f" for always guessing {guess(model)}."
    if not sizes or pooled or (found := now(model.sample.sizes)) is None:
        return f"off by {root} (root mean squared error{pooled}), {against}"
    median, mean = (amount(each, units) for each in found[:, 0])
    share = _as_percentage(model.sample.card)
    return (
        f"typically off by {median} (the median error), and by {mean} on average{share}. The root "
        f"mean squared error is {root}, {against}"
    )


def guess(model: Model) -> str:
    return "the mean" if model.training.past_deviance is None else "the past's mean"


def on_new_rows(model: Model, test: Findings, row: str = "test row") -> str:
    rows, units = counted(test.card.rows, row), model.training.units
    if not model.loss.quadratic:
        return f"On {rows} {of_family.performance(model, test.card)}."
    mean = f"{amount(fmean(test.mae), units)} on average{_as_percentage(test.card)}"
    root = amount(np.sqrt(np.mean(test.mse)), units)
    return f"On {rows} it was off by {mean}, and its root mean squared error was {root}."


def _as_percentage(card: Scorecard | None) -> str:
    """Not where values near 0 swell it past any meaning."""
    share = card.measures.get("mape", (np.nan,))[0] if card else np.nan
    return f", or {share:.1%} of the actual value" * (share < 1)


def _columns(model: Model) -> str:
    if isinstance(model.result, DebiasedResult) and len(model.terms):
        least, names = np.fmin.reduce(model.result.pvalues), model.term_names
        proved = np.argsort(least)[: np.count_nonzero(least < 0.05 / model.result.pvalues.size)]
        found = series([shortened(names[place], LONGEST_NAME) for place in proved]) or "no term"
        tests = counted(model.result.pvalues.size, "test")
        return f"At the 5% level, allowing for {tests}, an effect is shown for {found}."
    if measures.is_useless(model) and (model.features or len(model.selected)):
        return "That is no better than a model with no inputs, so no column can be said to matter."
    return columns_that_matter(model)


def columns_that_matter(model: Model, it: str = "It") -> str:
    if model.features is not None:
        return "A kernel model uses all the columns together, and has no coefficient for each."
    columns, used = model.training.schema.used_inputs, len(model.selected_inputs)
    foremost = measures.largest(importance.column_importance(model), 5)
    names = [shortened(columns[place], LONGEST_NAME) for place in foremost]
    if not names:
        return f"{it} uses none of the columns, so it predicts the same for every row."
    if used == len(columns):
        uses = f"{it} uses " + {1: "its one column", 2: "both columns"}.get(
            used, f"all {used:,} columns"
        )
    else:
        uses = f"{it} uses {used:,} of the {len(columns):,} columns"
    if used == 1:
        return f"{uses}, {names[0]}."
    if used == len(names):
        return f"{uses}. In order of importance they are {series(names)}."
    return f"{uses}. Those that matter most are {series(names)}."


def _accuracy(model: Model) -> str:
    if not model.loss.quadratic:
        said = of_family.accuracy(model)
    elif (mse := measures.estimated_mse(model)) is not None:
        null = measures.null_mse(model, held_out=True).mean()
        said = f"A new prediction is {typical_error(model, mse.mean(), null, True)}"
    else:
        mse, null = measures.training_mse(model), measures.null_mse(model).mean()
        whole = not model.sample.held_out and len(model.sample.actual) == model.training.rows
        fitted = typical_error(model, mse.mean(), null, whole)
        said = f"On its own training rows the fit is {fitted} Expect more on new rows."
    return said


def _tuning(model: Model) -> str:
    tuning, fit, result = model.tuning, settings(model), model.result
    if model.is_learnt:
        return of_tables.how_it_was_found(model)
    if isinstance(result, LeastSquaresResult):
        condition = number(result.condition, 3).replace("inf", "infinity")
        terms = len(model.terms)
        spanned = "full rank" if result.rank == terms else f"rank {result.rank:,} of {terms:,}"
        return f"The inputs have {spanned} and condition number {condition}."
    if isinstance(result, GLMResult):
        estimated = not (model.loss.known_dispersion or model.loss.robust)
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
        if isinstance(result, DebiasedResult) and model.arguments.get("lam") is None:
            return f"The penalty is set by theory, from the size of the noise. The fit has {fit}."
        return f"Nothing was tuned. The fit has {fit}." if fit else ""
    rule = ", taking the simplest within one standard error of the best" * (tuning.rule == "1se")
    tuned = series([ARGUMENTS.get(name, name) for name in tuning.arguments])
    if measures.own_metric(model):
        reached = number(measures.at_chosen(model, "risk").mean())
        rule += f", by {measures.risk_name(model)}{measures.of_log(model)}, which came to {reached}"
    return (
        f"{capital(CRITERIA[tuning.criterion])} tuned {tuned} over "
        f"{counted(len(tuning.grid), 'candidate')}{rule}. The fit has {fit}."
    ) + f" {unshrunk(model)}" * measures.is_unshrunk(model)


def _kind_of_errors(model: Model) -> str:
    result = model.result
    if not isinstance(result, LeastSquaresResult | GLMResult | DebiasedResult):
        return ""
    if not result.errors_reason:
        return ""
    kind = "clustered" if result.errors == "cluster" else "robust"
    return f"Standard errors are {kind}, because {result.errors_reason}."


def unshrunk(model: Model) -> str:
    plain = method_name("ols" if model.loss.quadratic else "glm")
    return f"Shrinking does not help here: this is all but {plain}."


def _origin(given: object) -> str:
    return "" if given is None else " (tuned)" if isinstance(given, list) else " (given)"


def _errors(model: Model, test: Findings | None) -> Table:
    """A row for each way of measuring the error, or with several responses a column for each."""
    tuning, count, estimate = model.tuning, len(model.intercept), measures.estimated_mse(model)
    unknown, fitted = np.full(count, np.nan), measures.training_mse(model)
    ways: dict[str, tuple[Vector, Vector, Vector]] = {
        "training": (fitted, unknown, measures.r_squared(model, fitted))
    }
    sizes: dict[str, tuple[float, float]] = {}  # the median and the mean
    notes = ["RMSE is the root mean squared error."]
    if tuning and estimate is not None:
        stderr = of_root(estimate, measures.estimate_stderr(model))
        ways[tuning.criterion] = estimate, stderr, measures.r_squared(model, estimate, True)
        if (found := now(model.sample.sizes)) is not None:
            sizes[tuning.criterion] = found[0, 0], found[1, 0]
        if len(tuning.grid) > 1:
            notes.append("An error that was used for tuning is a little optimistic.")
    if model.own_units and model.own_units.rows < model.training.rows:
        notes.append(f"Errors of training rows are from a sample of {model.own_units.rows:,}.")
    if test:
        ways["test"] = test.mse, unknown, test.r2
        sizes["test"] = np.nan, test.mae[0]
    df, title = model.df, in_units("Error", model)
    if count == 1:
        names = CRITERIA | {
            "training": "training rows",
            "test": "test rows",
            "loo": "leave-one-out",
        }
        rows = [
            [
                *(names[way], number(mse**0.5), number(stderr, 3)),
                *(*map(number, sizes.get(way, (np.nan, np.nan))), fixed(r2, 3)),
            ]
            for way, ((mse,), (stderr,), (r2,)) in ways.items()
        ]
        rows = [[cell.replace("n/a", "") for cell in row] for row in rows]
        head = ["measured by", "RMSE", "std. error", "median abs.", "mean abs.", "R²"]
        kept = [place for place in range(len(head)) if any(row[place] for row in rows)]
        head, *rows = ([row[place] for place in kept] for row in (head, *rows))
        notes.append(f"The fit has {setting(round(df[0], 1))} effective degrees of freedom.")
        return Table(title, head, rows, " ".join(notes))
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
    return Table(title, [*head, f"{last} R²"], rows, " ".join(notes), words=2)


def of_root(mse: Vector | float, change: Vector | float) -> Vector:
    """What a small change in a mean square does to its root."""
    return ratio(change, 2 * np.sqrt(mse))


def in_units(title: str, model: Model) -> str:
    return f"{title} ({units})" if (units := model.training.units) else title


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
