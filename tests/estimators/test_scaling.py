"""Scales, priors, penalty factors and kept columns."""

import numpy as np
import pytest
from routes import ROUTES, fit, frame, ridge_df
from sklearn.base import clone
from tables import assert_close, correlated, lasso_miss, weights_for

import shrinkage as sh

X, y = correlated()
SHRINKING = [
    sh.Ridge(9),
    sh.BayesianRidge(9, 1),
    sh.Lasso(9),
    sh.ElasticNet(9, 4),
    sh.PCR(2),
    sh.PLS(2),
]
SELECTING = [sh.BestSubset(2), sh.Stepwise(2), sh.Stepwise(2, direction="backward")]


def having(estimator, **arguments):
    return clone(estimator).set_params(**arguments)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("estimator", SHRINKING, ids=str)
def test_each_scale_is_a_division_of_the_columns(route, estimator):
    flagged = np.column_stack([X, np.arange(60) % 5 == 0])
    sds, prior = flagged.std(axis=0), np.arange(1.0, 8)
    for arguments, scales in [
        ({}, np.append(sds[:-1], 1)),
        ({"scale": "sd"}, sds),
        ({"prior_scale": prior}, 1 / prior),
    ]:
        want = having(estimator, scale="none").fit(flagged / scales, y).coef_ / scales
        assert_close(fit(route, having(estimator, **arguments), flagged, y).coef_, want)


@pytest.mark.parametrize(
    "kind", [sh.Ridge, sh.BayesianRidge, sh.Lasso, sh.ElasticNet, sh.PCR, sh.PLS, sh.KernelRidge]
)
def test_units_change_nothing_once_the_prior_follows_them(kind):
    prior, units = np.arange(1.0, 7), np.logspace(-6, 6, 6)
    want = kind(prior_scale=prior).fit(X, y).predict(X)
    assert_close(kind(prior_scale=prior / units).fit(X * units, y).predict(X * units), want, 1e-8)


@pytest.mark.parametrize("route", ROUTES)
def test_a_penalty_factor_multiplies_its_term(route):
    factors, centred = np.array([1, 0, 3, 0.2, 10, 1]), X - X.mean(axis=0)
    shared = {"penalty_factor": factors, "scale": "none"}
    want = np.linalg.solve(centred.T @ centred + 50 * np.diag(factors), centred.T @ y)
    assert_close(fit(route, sh.Ridge(50, **shared), X, y).coef_, want)
    for model in (sh.Lasso(50, **shared), sh.ElasticNet(50, 20, **shared)):
        assert lasso_miss(fit(route, model, X, y), X, y, factors=factors) < 1e-9


def test_an_infinite_factor_leaves_a_column_out():
    model = sh.Lasso(5, penalty_factor={"x0": np.inf}).fit(frame(X), y)
    assert_close(model.coef_, np.append(0, sh.Lasso(5).fit(X[:, 1:], y).coef_))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("estimator", SHRINKING + SELECTING, ids=str)
def test_kept_columns_are_regressed_out_and_never_shrunk(route, estimator):
    kept, w = np.array([0, 1, 0, 0, 0, 1], bool), weights_for(y)

    def clear_of_kept(values):
        return values - sh.LeastSquares().fit(X[:, kept], values, w).predict(X[:, kept])

    model = fit(route, having(estimator, keep=kept, scale="none"), X, y, sample_weight=w)
    rest = having(estimator, scale="none").fit(clear_of_kept(X[:, ~kept]), clear_of_kept(y), w)
    assert_close(model.coef_[~kept], rest.coef_)
    free = sh.LeastSquares().fit(X[:, kept], y - X[:, ~kept] @ rest.coef_, w)
    assert_close(model.coef_[kept], free.coef_)
    assert model.df_ - 2 == ridge_df(isinstance(estimator, sh.Ridge) and route, rest.df_)


def test_positive_leaves_kept_columns_free():
    falling = -3 * X[:, 0] + X[:, 1] + y / 10
    assert sh.Lasso(1, positive=True, keep=[0]).fit(X, falling).coef_[0] < -2


def test_columns_may_be_named():
    table = frame(X)
    by_name = sh.Lasso(9, keep=["x5"], penalty_factor={"x1": 4}).fit(table, y)
    by_place = sh.Lasso(9, penalty_factor=[1, 4, 1, 1, 1, 0]).fit(X, y)
    assert_close(by_name.coef_, by_place.coef_)
    with pytest.raises(sh.SettingError, match="every column"):
        sh.Ridge(prior_scale={"x1": 2}).fit(table, y)
