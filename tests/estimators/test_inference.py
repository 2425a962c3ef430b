"""Standard errors and tables of coefficients, against their formulas written out."""

import numpy as np
import pytest
import routes
from scipy import stats
from tables import assert_close, correlated, weights_for

import shrinkage as sh

ROWS, GROUPS = 200, np.arange(200) % 25


def by_formula(A, curvature, residuals, errors):
    rows, fitted = A.shape
    pulls = (A * residuals[:, None]) @ np.linalg.inv(A.T * curvature @ A)
    if errors == "robust":
        return np.sqrt((pulls**2).sum(axis=0) * rows / (rows - fitted))
    sums = (np.arange(25)[:, None] == GROUPS) @ pulls
    return np.sqrt((sums**2).sum(axis=0) * 25 / 24 * (rows - 1) / (rows - fitted))


@pytest.mark.parametrize("route", ["dense", "wide", "sparse", "streamed"])
@pytest.mark.parametrize("errors", ["robust", "cluster"])
@pytest.mark.parametrize("family", [None, "poisson"])
def test_the_sandwich_is_its_formula(route, errors, family):
    X, y = correlated(ROWS, 4)
    y, weights = np.abs(y).round() if family else y, weights_for(y)
    model = sh.GLM(family=family, errors=errors, keep=[1])
    routes.fit(route, model, X, y, sample_weight=weights, groups=GROUPS)
    mean, A = routes.predict(route, model, X), np.column_stack([np.ones(ROWS), X])
    want = by_formula(A, weights * (mean if family else 1), weights * (y - mean), errors)
    assert_close(np.append(model.intercept_stderr_, model.stderr_), want, 1e-7)
    law = stats.t(24) if errors == "cluster" else stats.norm if family else stats.t(ROWS - 5)
    assert model.pvalues_ == pytest.approx(2 * law.sf(abs(model.tvalues_)))
    table = model.coef_table(0.9)
    assert [row["upper"] for row in table] == pytest.approx(model.coef_ + law.ppf(0.95) * want[1:])


def test_responses_and_classes_each_get_their_own():
    X, Y = correlated(ROWS, 3, responses=2, noise=3)
    both, second = (sh.LeastSquares(errors="robust").fit(X, y) for y in (Y, Y[:, 1]))
    assert_close(both.stderr_[1], second.stderr_)
    assert both.coef_table()[3] == pytest.approx(second.coef_table()[0] | {"response": "y1"})
    two, many = (
        sh.GLM(family=family, errors="cluster").fit(X, Y[:, 0] > 3, groups=GROUPS)
        for family in ("binomial", "multinomial")
    )
    assert_close(2 * many.stderr_[1], two.stderr_, 1e-7)


def test_groups_and_errors_must_agree():
    X, y = correlated(ROWS)
    with pytest.warns(sh.DataWarning, match='errors="cluster"'):
        sh.LeastSquares(errors="classical").fit(X, y, groups=GROUPS)
    with pytest.warns(sh.DataWarning, match="only 5 groups"):
        sh.LeastSquares(errors="cluster").fit(X, y, groups=GROUPS % 5)
    with pytest.raises(sh.SettingError, match="needs groups"):
        sh.LeastSquares(errors="cluster").fit(X, y)


def test_a_table_gives_only_what_is_valid():
    X, y = correlated()
    assert list(sh.Lasso().fit(X, y).coef_table()[0]) == ["term", "coef"]
    assert list(sh.BayesianRidge().fit(X, y).coef_table()[0])[2:] == ["stderr", "lower", "upper"]
    with pytest.warns(sh.RankWarning):
        first, second, *_ = sh.LeastSquares().fit(X[:, [0, 1, 0]], y).coef_table()
    assert ("stderr" in first, "stderr" in second) == (False, True)
