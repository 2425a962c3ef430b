import pickle
import subprocess
import sys
from unicodedata import east_asian_width

import numpy as np
import pandas as pd
import pytest

import shrinkage
from shrinkage.report.summary import comparison_summary, model_summary
from shrinkage.report.words.wording import number, setting


def cells(summary, first):
    """The rest of the last table row that starts with this."""
    rows = [line.split()[1:] for line in summary.splitlines() if line.startswith(f"{first}  ")]
    return rows[-1]


def prose(summary):
    return " ".join(summary.split())


def widest(summary):
    lines = summary.splitlines()
    return max(sum(1 + (east_asian_width(each) in "WF") for each in line) for line in lines)


@pytest.mark.parametrize(
    ("value", "shown", "typed"),
    [
        (3, "3.000", "3"),
        (100, "100.0", "100"),
        (0.0105, "0.01050", "0.0105"),
        (-0.0, "0", "0"),
        (123456.7, "123,457", "123457"),
        (9.99996, "10.00", "10"),
        (1e10, "1.000e10", "1e10"),
        (-2.5e-7, "-2.500e-7", "-2.5e-7"),
        (np.inf, "inf", "inf"),
    ],
)
def test_numbers(value, shown, typed):
    assert (number(value), setting(value)) == (shown, typed)


def test_a_comparison_shows_each_error_and_the_coefficients_side_by_side(comparison):
    summary, ranked = comparison.summary(), sorted(comparison.table, key=lambda row: row["risk"])
    for row in ranked:
        figures = number(row["risk"] ** 0.5), number(row["stderr"] / 2 / row["risk"] ** 0.5, 3)
        verdict = "best" if row is ranked[0] else "tied" if row["tied"] else "worse"
        assert " ".join([row["method"], verdict, *figures]) in prose(summary)
    assert cells(summary, "strong") == [number(comparison[r["method"]].coef_[0]) for r in ranked]
    assert cells(summary, "zone[east]").count("ref") == 2


def test_importance_allows_for_a_column_s_units(comparison):
    assert "are wide, strong, zone" in prose(comparison["ridge"].summary())


def test_least_squares_has_the_classical_table(comparison):
    fit = comparison["ols"]
    expected = [fit.coef_[2], fit.stderr_[2], fit.tvalues_[2], fit.pvalues_[2], fit.vif_[2]]
    coefficients = fit.summary().partition("Each term as a whole")[0]
    assert list(map(float, cells(coefficients, "a"))) == pytest.approx(expected, abs=0.006)
    assert f"condition number {number(fit.condition_, 3)}" in prose(fit.summary())


def test_aic_is_not_passed_off_as_a_squared_error(table):
    summary = prose(shrinkage.Stepwise(criterion="aic").fit(*table).summary())
    assert "AIC tuned the number of columns" in summary
    assert "A new prediction" not in summary


def test_a_wide_comparison_says_what_it_left_out(wide):
    summary = shrinkage.compare(*wide, methods=["ols", shrinkage.Ridge(1), "lasso"], cv=3).summary()
    assert "Left out least squares" in summary
    assert "20 most important of 4,000 terms" in prose(summary)
    assert len(summary.splitlines()) < 70


def test_a_column_that_was_left_out_has_no_reference_level(table):
    summary = shrinkage.compare(*table, methods=["ols", shrinkage.Stepwise(1)], cv=3).summary()
    assert cells(summary, "zone[east]")[-2:] == ["ref", "."]


def test_test_errors_are_shown(comparison, table):
    model, X = comparison["pls"], table[0][:24]
    y = model.predict(X) + np.resize([1, -7], 24)
    test = model.evaluate(X, y)._found
    assert "test rows 5.000 4.000" in prose(model_summary(model._fitted(), test))
    tests = dict.fromkeys(comparison, test)
    summary = comparison_summary(comparison._standings, comparison._models, tests)
    assert "On 24 test rows it was off by 4.00 on average" in prose(summary)


def test_awkward_names_fit_the_terminal_and_cannot_steer_it(awkward):
    for summary in [awkward.summary(), *(awkward[method].summary() for method in awkward)]:
        assert widest(summary) <= 80
        assert summary.replace("\n", "").isprintable()
        assert "<script>" not in summary._repr_html_()
        assert "&lt;script&gt;" in summary._repr_html_()


def test_many_methods_and_responses_fit_the_terminal(table):
    X, y = table
    Y = np.outer(y, np.geomspace(1e-9, 1e9, 25)) + np.random.default_rng(0).normal(size=(80, 25))
    methods = ["ols", "forward", "bayes", "pcr", "pls", *map(shrinkage.Ridge, range(1, 6))]
    comparison = shrinkage.compare(X, Y, methods=methods, cv=3)
    for summary in [comparison.summary(), *(comparison[each].summary() for each in comparison)]:
        assert widest(summary) <= 80
        assert "first 6 of 25 responses" in prose(summary)


def test_a_summary_prints_plainly_and_survives_pickling(comparison):
    summary = comparison.summary()
    assert repr(summary) == str(summary)
    assert pickle.loads(pickle.dumps(summary))._repr_html_() == summary._repr_html_()


def test_summaries_import_nothing_heavy():
    code = "import sys, shrinkage.report.summary; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "jinja2", "scipy", "numba", "sklearn"} & set(loaded)


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (shrinkage.Ridge(df=2), "The fit has df=2, lam="),
        (shrinkage.Lasso(bound=5), "The fit has bound=5, lam="),
        (shrinkage.Stepwise(p_value=0.001), "The fit has p_value=0.001, size=3"),
        (shrinkage.Stepwise(p_value=[1e-300, 0.001]), "The fit has p_value=0.001, size=3"),
        (shrinkage.BayesianRidge(1), "sigma2=1 (given)"),
        (shrinkage.LeastSquares(), "full rank"),
    ],
    ids=repr,
)
def test_the_fit_is_stated_in_the_form_that_was_asked_for(table, estimator, words):
    assert words in prose(estimator.fit(*table).summary())


def test_rounding_is_not_shown_as_a_difference(table):
    summary = shrinkage.compare(*table, methods=["ols", shrinkage.Ridge(0)], cv=3).summary()
    assert next(line for line in summary.splitlines() if " tied " in line).split()[-2:] == [
        "+0",
        "0",
    ]


def test_a_very_long_name_does_not_swamp_the_answer():
    X = pd.DataFrame({"long" * 60: np.arange(9.0)})
    answer = shrinkage.Ridge(1).fit(X, np.arange(9.0) ** 2).summary().split("\n\n")[1]
    assert "long…" in answer
    assert answer.count("long") < 15


def test_the_typical_error_is_the_median(table):
    model = shrinkage.Ridge().fit(*table)
    sizes = np.sort(np.abs(model._model.sample.actual - model._model.sample.predicted)[:, 0])
    said = f"off by {number(sizes[39], 3)} (the median error), and by {number(sizes.mean(), 3)} on"
    assert said in prose(model.summary())
