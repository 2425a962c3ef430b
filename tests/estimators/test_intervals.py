"""Prediction intervals cover what they say."""

import numpy as np
import pytest
from sklearn.base import clone
from tables import correlated

import shrinkage as sh


def coverage(estimator, rows, seed):
    X, y = correlated(rows + 3000, 6, seed)
    lower, upper = clone(estimator).fit(X[:rows], y[:rows]).predict_interval(X[rows:], 0.9).T
    return np.mean((lower <= y[rows:]) & (y[rows:] <= upper))


@pytest.mark.parametrize(
    "estimator",
    [
        *(sh.LeastSquares(), sh.BestSubset(), sh.Stepwise(), sh.Ridge(), sh.BayesianRidge()),
        *(sh.Lasso(), sh.ElasticNet(), sh.PCR(), sh.PLS(), sh.KernelRidge()),
        *(sh.Ridge(criterion="gcv"), sh.Lasso([3])),
    ],
    ids=str,
)
def test_ninety_percent_intervals_cover_ninety_percent(estimator):
    assert 0.88 <= np.mean([coverage(estimator, 200, seed) for seed in range(12)]) <= 0.92


def test_intervals_follow_skewed_errors():
    X, y = correlated(4000, noise=0)
    model = sh.Ridge().fit(X, y + np.random.default_rng(0).exponential(size=4000))
    offsets = model.predict_interval(X[:1], 0.9)[0] - model.predict(X[:1])
    assert offsets == pytest.approx(-np.log([0.95, 0.05]) - 1, abs=0.15)


def test_an_untuned_fit_says_how_to_get_intervals():
    X, y = correlated()
    with pytest.raises(sh.SettingError, match=r"lam=\[3\] for lam=3"):
        sh.Lasso(3).fit(X, y).predict_interval(X)


def test_a_level_beyond_the_rows_is_reported():
    X, y = correlated(20)
    with pytest.warns(sh.DataWarning, match="may cover less"):
        sh.Ridge().fit(X, y).predict_interval(X, 0.99)
