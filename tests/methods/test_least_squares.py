"""Least squares: its classical table, its rank, and its digits."""

from fractions import Fraction

import numpy as np
import pytest
from routes import ROUTES, fit, presented
from scipy import stats
from tables import assert_close, correlated, standardised, weights_for

import shrinkage as sh

each_route = pytest.mark.parametrize("route", ROUTES)


@each_route
@pytest.mark.parametrize("keep", [None, [1, 4]])
def test_the_classical_table(route, keep):
    X, y = correlated()
    w, A, dof = weights_for(y), np.column_stack([np.ones(60), X]), 60 - 7
    inverse = np.linalg.inv(A.T * w @ A)
    beta = inverse @ (A.T * w @ y)
    sigma2 = w @ (y - A @ beta) ** 2 / dof
    stderr, Z = np.sqrt(sigma2 * inverse.diagonal()), standardised(X, y, w)[0]

    model = fit(route, sh.LeastSquares(keep=keep, errors="classical"), X, y, sample_weight=w)
    assert_close([model.intercept_, *model.coef_], beta)
    assert_close([model.intercept_stderr_, *model.stderr_], stderr)
    assert_close(model.tvalues_, (beta / stderr)[1:])
    assert model.pvalues_ == pytest.approx(
        2 * stats.t.sf(abs(beta / stderr), dof)[1:], rel=1e-9, abs=0
    )
    assert_close(model.vif_, np.linalg.inv(Z.T @ Z / w.sum()).diagonal())
    assert (model.rank_, model.condition_) == pytest.approx((6, np.linalg.cond(Z)))

    spread = np.sqrt(sigma2 * (1 / w.mean() + np.einsum("ij,jk,ik->i", A, inverse, A)))
    upper = model.predict_interval(presented(route, X), 0.9)[:, 1]
    assert_close(upper, A @ beta + stats.t.ppf(0.95, dof) * spread)


@each_route
def test_dependent_columns_are_named_and_share_the_smallest_fit(route):
    X, y = correlated()
    X[:, 5] = X[:, 0] - 2 * X[:, 2]
    with pytest.warns(sh.RankWarning, match="rank 5.*'x0', 'x2', 'x5'\\."):
        model = fit(route, sh.LeastSquares(), X, y)
    Z, b, sds = standardised(X, y)
    assert_close(model.coef_, np.linalg.pinv(Z, rtol=1e-10) @ b / sds)
    assert np.isnan(model.stderr_).nonzero()[0].tolist() == [0, 2, 5]


def exactly(X, y):
    """The intercept and coefficients, by elimination in rational numbers."""
    A = np.vectorize(Fraction)(np.column_stack([np.ones(len(y)), X, y]))
    system = A[:, :-1].T @ A
    for i in range(len(system)):
        pivot_row = system[i] / system[i, i]
        system -= np.outer(system[:, i], pivot_row)
        system[i] = pivot_row
    return system[:, -1].astype(float)


def hard_tables():
    X, y = correlated(40, 4)
    x = np.linspace(1, 3, 40)
    yield pytest.param(x[:, None] ** np.arange(1, 9), y, id="powers")
    yield pytest.param(X + 1.7e9 * np.eye(4)[0], y, id="timestamps")
    yield pytest.param(X * [1e9, 1, 1e-9, 1], y, id="graded")
    yield pytest.param(np.column_stack([X, X[:, 0] + 1e-7 * x]), y, id="near copy")
    yield pytest.param(np.vstack([X[1:], [1e9, 0, 0, 0]]), y, id="outlier")


@each_route
@pytest.mark.parametrize(("X", "y"), list(hard_tables()))
@pytest.mark.filterwarnings("ignore:.*leverage:shrinkage.DataWarning")
def test_hard_tables_keep_their_digits(route, X, y):
    model = fit(route, sh.LeastSquares(), X, y)
    assert [model.intercept_, *model.coef_] == pytest.approx(exactly(X, y), rel=1e-10, abs=0)


@pytest.mark.parametrize("scale", ["sd", "none"])
def test_the_condition_of_many_columns_is_found_without_an_svd(monkeypatch, scale):
    X, y = correlated(1500, 600)
    X *= np.geomspace(1, 10, 600)
    want = np.linalg.cond((X - X.mean(0)) / X.std(0))
    monkeypatch.setattr(np.linalg, "cond", None)
    assert sh.LeastSquares(scale=scale).fit(X, y).condition_ == pytest.approx(want, rel=1e-9)
