"""The Bayesian fit, against the Gaussian model written out in full."""

import numpy as np
import pytest
from routes import ROUTES, fit, presented
from scipy.linalg import null_space
from scipy.stats import multivariate_normal, norm
from tables import assert_close, correlated, standardised

import shrinkage as sh

each_shape = pytest.mark.parametrize("shape", [(60, 6), (25, 40)])


@pytest.mark.parametrize("route", ROUTES)
@each_shape
def test_the_posterior(route, shape):
    X, y = correlated(*shape)
    Z, _, sds = standardised(X, y)
    model = fit(route, sh.BayesianRidge(2, 0.5), X, y)
    assert_close(model.coef_, sh.Ridge(2 / 0.5).fit(X, y).coef_)

    covariance = np.linalg.inv(Z.T @ Z / 2 + np.eye(len(sds)) / 0.5) / np.outer(sds, sds)
    assert_close(model.coef_sd_, np.sqrt(covariance.diagonal()))
    new = correlated(5, shape[1], seed=1)[0]
    away = new - X.mean(axis=0)
    want = np.sqrt(2 + 2 / len(y) + np.einsum("ij,jk,ik->i", away, covariance, away))
    mean, sd = model.predict(presented(route, new), return_std=True)
    assert_close(sd, want)
    upper = model.predict_interval(presented(route, new), 0.9)[:, 1]
    assert_close(upper, mean + norm.ppf(0.95) * want)


@each_shape
@pytest.mark.parametrize("given", [{}, {"sigma2": 2}, {"tau2": 0.05}])
def test_what_is_left_out_maximises_the_evidence(shape, given):
    X, y = correlated(*shape, noise=4)
    Z, b, _ = standardised(X, y)
    contrasts = null_space(np.ones((1, len(y)))).T
    Z, b = contrasts @ Z, contrasts @ b

    def evidence(sigma2, tau2):
        return multivariate_normal(cov=sigma2 * np.eye(len(b)) + tau2 * Z @ Z.T).logpdf(b)

    model = sh.BayesianRidge(**given).fit(X, y)
    found = {"sigma2": model.sigma2_, "tau2": model.tau2_}
    assert given.items() <= found.items()
    for name in found.keys() - given.keys():
        for value in (found[name] * 0.999, found[name] * 1.001, 0.1, 10):
            assert evidence(**found | {name: value}) <= evidence(**found)


def test_a_response_with_no_signal_gets_no_coefficients():
    X, y = correlated()
    model = sh.BayesianRidge().fit(X, y - sh.LeastSquares().fit(X, y).predict(X))
    assert (model.tau2_, model.df_) == (0, 0)
    assert not model.coef_.any()
