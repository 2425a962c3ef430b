"""Stepwise selection, components and the classical table, under other losses."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from outcomes import FAMILIES, drawn, indicators, residuals

import shrinkage as sh


def score_test(X, y, inside, entering):
    """Rao's statistic for a logistic model."""
    chances = np.full(len(y), y.mean())
    if inside:
        chances = sh.GLM(family="binomial").fit(X[:, inside], y).predict_proba(X[:, inside])[:, 1]
    A = np.c_[np.ones(len(y)), X[:, [*inside, entering]]]
    score = A.T @ (y - chances)
    return score @ np.linalg.solve(A.T @ ((chances * (1 - chances))[:, None] * A), score)


def test_forward_selection_adds_by_score_test():
    X, y = drawn("binomial")
    inside, p_values = [], []
    for size in range(1, 6):
        tests = {j: score_test(X, y, inside, j) for j in range(6) if j not in inside}
        inside.append(max(tests, key=tests.get))
        p_values.append(scipy.stats.chi2.sf(tests[inside[-1]], 1))
        assert sh.Stepwise(size, family="binomial").fit(X, y).selected_ == sorted(inside)
    for level in (0.999 * p_values[3], 1.001 * p_values[3]):
        passed = np.sum(np.maximum.accumulate(p_values) < level)
        assert sh.Stepwise(p_value=level, family="binomial").fit(X, y).size_ == passed


@pytest.mark.parametrize("family", ["binomial", "gamma"])
def test_backward_selection_drops_by_wald_s_test(family):
    X, y = drawn(family)
    inside = list(range(6))
    while (fit := sh.GLM(family=family).fit(X[:, inside], y)).pvalues_.max() > 0.05:
        inside.pop(fit.pvalues_.argmax())
    found = sh.Stepwise(p_value=0.05, direction="backward", family=family).fit(X, y)
    assert found.selected_ == inside != list(range(6))
    assert found.coef_[inside] == pytest.approx(fit.coef_)


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("family", ["multinomial", "poisson"])
def test_a_text_column_is_selected_whole_and_a_copy_is_not(family, direction):
    X, y = drawn(family, 400)
    table = pd.DataFrame({"a": X[:, 1], "copy": X[:, 1], "noise": X[:, 5]})
    table["band"] = pd.qcut(X[:, 0], 4, labels=list("pqrs")).astype(str)
    fit = sh.Stepwise(2, direction=direction, family=family).fit(table, y)
    assert fit.selected_ in (["a", "band"], ["copy", "band"])
    assert fit.df_ == 4 * (1 + (family == "multinomial"))


@pytest.mark.parametrize("family", FAMILIES)
def test_components_fit_the_family_to_their_scores(family):
    X, y = drawn(family)
    Z, Y = (X - X.mean(axis=0)) / X.std(axis=0), indicators(family, y)
    leading = np.linalg.svd(Z, full_matrices=False)[2][:2].T
    covarying = np.linalg.svd(Z.T @ (Y - Y.mean(axis=0)))[0][:, :1]
    for kind, directions in ((sh.PCR, leading), (sh.PLS, covarying)):
        fit = kind(directions.shape[1], family=family).fit(X, y)
        plain = sh.GLM(family=family).fit(Z @ directions, y)
        assert fit.linear_predictor(X) == pytest.approx(
            plain.linear_predictor(Z @ directions), abs=1e-4
        )


def test_partial_least_squares_starts_from_the_null_model_s_residuals():
    X, y = drawn("poisson")
    offset = np.random.default_rng(1).normal(0, 0.5, len(y))
    fit = sh.PLS(1, family="poisson").fit(X, y, offset=offset)
    null = offset + np.log(y.sum() / np.exp(offset).sum())
    direction = (X / X.var(axis=0)).T @ residuals("poisson", null, y)
    assert fit.coef_ / fit.coef_[0] == pytest.approx(direction / direction[0])


def test_two_classes_give_one_model_in_either_family():
    X, y = drawn("binomial")
    two, many = (sh.GLM(family=family).fit(X, y) for family in ("binomial", "multinomial"))
    assert many.coef_ == pytest.approx(np.outer([-0.5, 0.5], two.coef_))
    assert many.pvalues_[1] == pytest.approx(two.pvalues_, rel=1e-6)
    assert many.decision_function(X) == pytest.approx(two.decision_function(X))


def test_dependent_columns_are_named():
    X, y = drawn("poisson")
    with pytest.warns(sh.RankWarning, match="'x0', 'x6'"):
        fit = sh.GLM(family="poisson").fit(np.c_[X, X[:, 0]], y)
    plain = sh.GLM(family="poisson").fit(X, y)
    assert fit.coef_[[0, 6]] == pytest.approx([plain.coef_[0] / 2] * 2)
    assert np.isnan(fit.stderr_[[0, 6]]).all()
    assert fit.stderr_[1:6] == pytest.approx(plain.stderr_[1:])


def test_under_squared_error_it_is_least_squares():
    X, y = drawn("gamma")
    assert np.array_equal(sh.GLM().fit(X, y).pvalues_, sh.LeastSquares().fit(X, y).pvalues_)
