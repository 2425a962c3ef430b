"""Every fit is the optimum of its stated objective, on every route."""

import tracemalloc
import warnings

import numpy as np
import pytest
import routes
import scipy.sparse
from outcomes import FAMILIES, deviances, drawn, eta_of, indicators, mean, miss

import shrinkage as sh

EXACT = 1e-9
PENALISED = [
    (sh.GLM, {}),
    (sh.Ridge, {"lam": 4}),
    (sh.Lasso, {"lam": 9}),
    (sh.ElasticNet, {"lam": 9, "ridge_lam": 4}),
]


def penalties(kind, given):
    return (
        (0, given["lam"]) if kind is sh.Ridge else (given.get("lam", 0), given.get("ridge_lam", 0))
    )


@pytest.mark.parametrize("route", routes.ROUTES)
@pytest.mark.parametrize("family", FAMILIES)
def test_weights_offsets_and_kept_columns_on_every_route(family, route, as_if_large):
    X, y = drawn(family)
    random = np.random.default_rng(1)
    weights, factors = random.uniform(0.2, 3, len(y)), np.array([1, 2, 0.5, 1, 0, 1])
    given = {} if family == "multinomial" else {"offset": random.normal(0, 0.5, len(y))}
    for kind, own in PENALISED:
        estimator = kind(**own, family=family, scale="sd", penalty_factor=factors)
        fit = routes.fit(route, estimator, X, y, sample_weight=weights, **given)
        found = fit.coef_, fit.intercept_
        assert (
            miss(family, X, y, *found, *penalties(kind, own), weights, factors=factors, **given)
            < EXACT
        )
        eta = eta_of(*found, X, **given)
        assert fit.deviance_ == pytest.approx(
            weights @ deviances(family, eta, indicators(family, y))
        )


@pytest.mark.parametrize("shape", [(150, 6), (40, 90)])
@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_point_of_an_automatic_path(family, large, shape, request):
    """The chosen fit is exact, and the others are near those that are."""
    if large:
        request.getfixturevalue("as_if_large")
    X, y = drawn(family, *shape)
    for kind in (sh.Lasso, sh.Ridge):
        fit = kind(family=family, scale="sd", cv=3).fit(X, y)
        assert (
            miss(family, X, y, fit.coef_, fit.intercept_, *penalties(kind, {"lam": fit.lam_}))
            < EXACT
        )
        path = fit.path_
        exact = exact_path(kind(path.grid, family=family, scale="sd"), X, y)
        for lam, *found in zip(exact.grid, exact.coef, exact.intercept, strict=True):
            if np.isfinite(lam):
                assert miss(family, X, y, *found, *penalties(kind, {"lam": lam})) < EXACT
        assert path.deviance == pytest.approx(exact.deviance, abs=2e-3 * exact.deviance[0])
        assert kind is sh.Ridge or (not path.coef[0].any() and path.coef[1].any())


def exact_path(estimator, X, y):
    """With no folds beside it, every point of a path is solved exactly."""
    with warnings.catch_warnings(action="ignore", category=sh.GridWarning):
        return estimator.set_params(criterion="alo").fit(X, y).path_


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_nearly_dependent_columns(family):
    X, y = drawn(family, 200, 4)
    noise = np.random.default_rng(0).standard_normal((200, 120))
    X = np.hstack([np.repeat(X, 30, axis=1) + 1e-4 * noise, X[:, :1]])
    fit = sh.Lasso(0.01, family=family, scale="sd").fit(X, y)
    assert miss(family, X, y, fit.coef_, fit.intercept_, 0.01) < EXACT


@pytest.mark.parametrize("route", ["dense", "sparse rows"])
@pytest.mark.parametrize("family", FAMILIES)
def test_units_and_shifts_change_no_prediction(family, route):
    X, y = drawn(family)
    moved = X * [1e4, 1, 1e-30, 1, 1, 1] + [0, 1e4, 0, 0, 0, 0]
    plain, other = (routes.fit(route, sh.Lasso(5, family=family), each, y) for each in (X, moved))
    means = (mean(family, fit.linear_predictor(each)) for fit, each in ((other, moved), (plain, X)))
    assert next(means) == pytest.approx(next(means), rel=1e-8)


@pytest.mark.parametrize("size", [1e9, 1e-40])
@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_the_size_of_y_moves_only_the_intercept(family, size, as_if_large):
    X, y = drawn(family)
    plain, scaled = (sh.GLM(family=family).fit(X, each) for each in (y, size * y))
    assert scaled.coef_ == pytest.approx(plain.coef_, rel=1e-7)
    assert scaled.intercept_ == pytest.approx(plain.intercept_ + np.log(size))


def test_a_huge_linear_predictor_does_not_overflow():
    X, y = drawn("binomial")
    offset = np.where(np.arange(len(y)) < 4, 900.0 * (2 * y - 1), 0)
    fit = sh.GLM(family="binomial").fit(X, y, offset=offset)
    assert fit.coef_ == pytest.approx(sh.GLM(family="binomial").fit(X[4:], y[4:]).coef_)
    assert np.isin(fit.predict_proba(1e6 * X[:3], offset=np.zeros(3)), [0, 1]).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_whole_weights_are_repeated_rows(family):
    X, y = drawn(family)
    times = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = sh.ElasticNet(6, 2, family=family).fit(X, y, sample_weight=times)
    repeated = sh.ElasticNet(6, 2, family=family).fit(X.repeat(times, 0), y.repeat(times))
    assert weighted.coef_ == pytest.approx(repeated.coef_, abs=1e-8)


@pytest.mark.parametrize("family", FAMILIES)
def test_with_no_intercept(family):
    X, y = drawn(family)
    with_ones = sh.GLM(family=family, fit_intercept=False).fit(np.c_[np.ones(len(y)), X], y)
    usual = sh.GLM(family=family).fit(X, y)
    assert not np.any(with_ones.intercept_)
    assert with_ones.coef_[..., 0] == pytest.approx(usual.intercept_)
    assert with_ones.stderr_[..., 1:] == pytest.approx(usual.stderr_, rel=1e-6)
    assert with_ones.stderr_[..., 0] == pytest.approx(usual.intercept_stderr_, rel=1e-6)


def test_positive_and_relaxed_fits():
    X, y = drawn("binomial")
    positive = sh.Lasso(1, positive=True, family="binomial", scale="sd").fit(X, y)
    used = positive.coef_ > 0
    assert positive.coef_.min() == 0 == positive.coef_[1]
    assert miss("binomial", X[:, used], y, positive.coef_[used], positive.intercept_, 1) < EXACT
    relaxed = sh.Lasso(15, relax=True, family="binomial").fit(X, y)
    assert relaxed.selected_ == sh.Lasso(15, family="binomial").fit(X, y).selected_
    plain = sh.GLM(family="binomial").fit(X[:, relaxed.selected_], y)
    assert relaxed.coef_[relaxed.selected_] == pytest.approx(plain.coef_)


def test_a_wide_sparse_matrix_needs_no_dense_copy():
    random = np.random.default_rng(0)
    X = scipy.sparse.random_array((1000, 9000), density=0.01, rng=random, format="csr")
    y = (X[:, :100].sum(axis=1) + 0.2 * random.logistic(size=1000) > 0.5).astype(int)
    lasso = sh.Lasso(70, family="binomial", scale="sd").fit(X, y)  # the compiler is not measured
    tracemalloc.start()
    fit = lasso.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * 9000 * 2  # half a copy in float32
    assert 10 < len(fit.selected_) < 500
    assert miss("binomial", X.toarray(), y, fit.coef_, fit.intercept_, 70) < EXACT


def test_a_fit_that_misses_says_so(force):
    force("two Newton steps")
    with pytest.warns(sh.OptimalityWarning, match="at λ = 3 misses"):
        sh.Lasso(3, family="poisson").fit(*drawn("poisson"))
