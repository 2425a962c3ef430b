"""Properties that must hold on designs with copies, ties, constants, graded scales and p > n."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from routes import ROUTES, fit
from sklearn.base import clone
from tables import assert_close, lasso_miss, standardised

import shrinkage as sh

pytestmark = pytest.mark.filterwarnings("ignore::shrinkage.errors.RankWarning")


@st.composite
def tables(draw, most_columns=14):
    """X, y and weights. The entries are small whole numbers, so that dependence is exact."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows = draw(st.integers(5, 16))
    kinds = st.sampled_from(["plain", "plain", "flag", "copy", "sum", "constant", "spike"])
    columns = [rng.integers(-9, 10, rows)]
    for kind in draw(st.lists(kinds, max_size=most_columns - 1)):
        one, other = rng.choice(columns, 2)
        columns.append(
            {
                "plain": rng.integers(-9, 10, rows),
                "flag": rng.integers(0, 2, rows),
                "copy": one * rng.choice([-1, 1]),
                "sum": one + other,
                "constant": np.full(rows, 7),
                "spike": np.arange(rows) == rng.integers(rows),
            }[kind]
        )
    X = np.column_stack(columns).astype(float)
    y = X[:, :3].sum(axis=1) + draw(st.sampled_from([0, 1, 9])) * rng.integers(-2, 3, rows)
    y[0] += 1
    X += draw(st.sampled_from([0, 1000])) * rng.integers(0, 2, len(columns))
    X *= 2.0 ** (draw(st.sampled_from([0, 20])) * rng.integers(-1, 2, len(columns)))
    weights = rng.choice(draw(st.sampled_from([[1.0], [0, 0.5, 1, 3]])), rows)
    weights[:4] = 1
    return X, y, weights


def varying(X, y, weights):
    """Z and y as the methods see them, and the columns that Z holds."""
    columns = np.ptp(X[weights > 0], axis=0) > 0
    return *standardised(X[:, columns] - X[0, columns], y, weights), columns


@given(
    tables(),
    st.sampled_from(ROUTES),
    st.floats(-8, 0),
    st.sampled_from([0, 1e-6, 2]),
    st.booleans(),
)
def test_the_lasso_is_optimal(table, route, log_share, ridge_lam, positive):
    X, y, weights = table
    Z, b, sds, columns = varying(*table)
    lam = 10**log_share * max(np.abs(2 * Z.T @ b).max(initial=0), 1)
    model = sh.ElasticNet(lam, ridge_lam, positive=positive, scale="sd")
    fit(route, model, X, y, sample_weight=weights)
    assert not model.coef_[~columns].any()
    vars(model).update(coef_=model.coef_[columns])
    if np.abs(Z.T @ b).max(initial=0) > 1e-9:
        assert lasso_miss(model, (X - X[0])[:, columns], y, weights, sds) < 1e-9


@given(tables(most_columns=8), st.sampled_from(ROUTES), st.integers(1, 5))
def test_best_subset_is_brute_force(table, route, size):
    Z, b, _, _ = varying(*table)

    def rss(columns):
        A = Z[:, list(columns)]
        return np.sum((b - A @ np.linalg.lstsq(A, b, rcond=1e-10)[0]) ** 2)

    want = min(map(rss, combinations(range(Z.shape[1]), min(size, Z.shape[1]))))
    X, y, weights = table
    model = fit(route, sh.BestSubset(size), X, y, sample_weight=weights)
    assert model.rss_ == pytest.approx(want, abs=1e-9 * (b @ b + 1))
    assert weights @ (y - model.intercept_ - X @ model.coef_) ** 2 == pytest.approx(
        want, abs=1e-9 * (b @ b + 1)
    )
    assert len(model.selected_) <= size


@given(tables(), st.sampled_from(ROUTES), st.sampled_from([0, 1e-9, 1e-3, 10]))
def test_leave_one_out_is_that_of_refits(table, route, lam):
    X, y, weights = table
    _, _, sds, columns = varying(*table)
    Z, errors = (X - X[0])[:, columns] / sds, np.zeros(len(y))
    for row in np.flatnonzero(weights):
        others = weights * (np.arange(len(y)) != row)
        centred, b = Z - np.average(Z, 0, others), y - np.average(y, 0, others)
        U, d, Vt = np.linalg.svd(np.sqrt(others)[:, None] * centred, full_matrices=False)
        gains = np.where(d > 1e-10, d / np.maximum(d**2 + lam, 1e-20), 0)
        errors[row] = b[row] - centred[row] @ Vt.T @ (gains * (U.T @ (np.sqrt(others) * b)))
    model = fit(route, sh.Ridge([lam], scale="sd"), X, y, sample_weight=weights)
    want = np.average(errors**2, 0, weights)
    assert model.tuning_.risk[0] == pytest.approx(want, rel=1e-7, abs=1e-12)


@pytest.mark.parametrize(
    "estimator",
    [
        *(sh.LeastSquares(), sh.Ridge(1e-7), sh.Ridge(df=1.5), sh.Ridge(2, scale="none")),
        *(sh.BayesianRidge(1, 2), sh.Lasso(1), sh.Lasso(bound=2), sh.ElasticNet(1, 1)),
        *(
            sh.PLS(2),
            sh.PLS(20),
            sh.PCR(20),
            sh.Ridge(1, keep=[0]),
            sh.Lasso(1, fit_intercept=False),
        ),
    ],
    ids=str,
)
@given(table=tables(), route=st.sampled_from(ROUTES[1:]))
def test_every_route_gives_the_same_fitted_values(estimator, table, route):
    X, y, weights = table
    models = (fit(each, clone(estimator), X, y, sample_weight=weights) for each in ("dense", route))
    assert_close(*((model.intercept_ + X @ model.coef_)[weights > 0] for model in models), 1e-8)


@pytest.mark.parametrize(
    "kind", [sh.BestSubset, sh.Stepwise, sh.Ridge, sh.BayesianRidge, sh.Lasso, sh.PCR, sh.PLS]
)
@given(table=tables(most_columns=9), route=st.sampled_from(ROUTES))
def test_a_tuned_fit_is_no_worse_than_the_mean(kind, table, route):
    X, y, weights = table
    model, b = fit(route, kind(), X, y, sample_weight=weights), varying(*table)[1]
    rss = weights @ (y - model.intercept_ - X @ model.coef_) ** 2
    assert rss <= b @ b * (1 + 1e-9) + 1e-12
    assert model.rss_ == pytest.approx(rss, abs=1e-8 * (b @ b + 1))
