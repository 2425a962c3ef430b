"""Ridge, in each of the textbook's forms."""

import numpy as np
import pytest
from routes import ROUTES, fit, ridge_df
from tables import assert_close, correlated, standardised, weights_for

import shrinkage as sh

each_route = pytest.mark.parametrize("route", ROUTES)
each_shape = pytest.mark.parametrize("shape", [(60, 6), (15, 40)])


@each_route
def test_ridge_is_least_squares_with_p_extra_rows(route):
    X, y = correlated()
    longer = np.vstack([X, np.sqrt(7) * np.eye(6)]), np.append(y, np.zeros(6))
    ridge = fit(route, sh.Ridge(7, scale="none", fit_intercept=False), X, y)
    assert_close(ridge.coef_, fit(route, sh.LeastSquares(fit_intercept=False), *longer).coef_)


@each_route
@each_shape
def test_the_primal_dual_and_singular_forms_agree(route, shape):
    X, y = correlated(*shape)
    Z, b, sds = standardised(X, y, weights_for(y))
    U, d, Vt = np.linalg.svd(Z, full_matrices=False)
    model = fit(route, sh.Ridge(3), X, y, sample_weight=weights_for(y))
    theta = model.coef_ * sds
    assert_close(theta, np.linalg.solve(Z.T @ Z + 3 * np.eye(len(sds)), Z.T @ b))
    assert_close(theta, Z.T @ np.linalg.solve(Z @ Z.T + 3 * np.eye(len(b)), b))
    assert_close(theta, Vt.T @ (d / (d**2 + 3) * (U.T @ b)))
    assert model.df_ == ridge_df(route, np.sum(d**2 / (d**2 + 3)))


@each_route
@each_shape
@pytest.mark.parametrize("lam", [0.01, 5, 1e4])
def test_each_form_gives_back_the_others(route, shape, lam):
    X, y = correlated(*shape)
    model = sh.Ridge(lam).fit(X, y)
    for same in (sh.Ridge(bound=model.bound_), sh.Ridge(df=model.df_)):
        fit(route, same, X, y)
        assert_close(same.coef_, model.coef_)
        assert (same.lam_, same.bound_, same.df_) == pytest.approx((lam, model.bound_, model.df_))


@pytest.mark.parametrize("kind", [sh.Ridge, sh.Lasso])
def test_the_bound_falls_strictly_as_the_penalty_rises(kind):
    X, y = correlated()
    bounds = [kind(lam).fit(X, y).bound_ for lam in np.geomspace(1e-3, 100, 12)]
    assert np.all(np.diff(bounds) < 0)


@pytest.mark.parametrize("kind", [sh.Ridge, sh.Lasso])
def test_the_ends_of_the_bound(kind):
    X, y = correlated()
    assert not kind(bound=0).fit(X, y).coef_.any()
    for loose in (1e6, np.inf):
        model = kind(bound=loose).fit(X, y)
        assert model.lam_ == 0
        assert_close(model.coef_, sh.LeastSquares().fit(X, y).coef_)


@pytest.mark.parametrize(("shape", "rank"), [((60, 6), 6), ((15, 40), 14)])
def test_df_falls_from_the_rank_to_zero(shape, rank):
    lams = [np.inf, *np.logspace(6, -6, 13), 0]
    path = sh.Ridge(lams, criterion="gcv").fit(*correlated(*shape)).path_
    assert path.df[[0, -1]] == pytest.approx([0, rank])
    assert np.all(np.diff(path.df) > 0)


def test_a_df_past_the_rank_is_reported():
    with pytest.warns(sh.RankWarning, match="rank, 6"):
        assert sh.Ridge(df=9).fit(*correlated()).df_ == pytest.approx(6)


def test_some_penalty_has_less_risk_than_least_squares():
    X, _ = correlated()
    risk = sh.ridge_risk(X, np.arange(6.0), 4, [0, *np.logspace(-4, 1, 20)])
    assert risk.bias2[0] == pytest.approx(0, abs=1e-20)
    assert risk.risk[1:].min() < risk.risk[0]


@each_shape
def test_ridge_risk_is_that_of_the_linear_smoother(shape):
    X, _ = correlated(*shape)
    beta = np.linspace(-1, 1, shape[1])
    smoother = sh.Ridge(9).fit(X, np.eye(len(X))).coef_.T  # the coefficients of each unit response
    risk = sh.ridge_risk(X, beta, 2.5, 9)
    assert risk.bias2 == pytest.approx(np.sum((smoother @ X @ beta - beta) ** 2))
    assert risk.variance == pytest.approx(2.5 * np.sum(smoother**2))
    assert risk.risk == pytest.approx(risk.bias2 + risk.variance)


@pytest.mark.parametrize("kind", [sh.Ridge, sh.Lasso])
def test_more_rows_outweigh_a_penalty_but_not_a_bound(kind):
    rng, beta = np.random.default_rng(0), np.array([2.0, -1, 0.5])

    def error(model, rows):
        X = rng.standard_normal((rows, 3))
        return np.linalg.norm(model.fit(X, X @ beta + rng.standard_normal(rows)).coef_ - beta)

    assert error(kind(50), 100) > 0.3
    assert error(kind(50), 100_000) < 0.02
    assert error(kind(bound=1), 100_000) > 1
