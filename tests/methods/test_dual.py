"""The elastic net with more active columns than rows, which is solved for its residual."""

import numpy as np
import pytest
from conditions import spectra
from routes import fit
from sklearn.base import clone
from tables import assert_close, correlated, lasso_miss, weights_for

import shrinkage as sh
from shrinkage.solvers.paths.quadratic import dual

LAMS = np.append(np.geomspace(100, 1e-3, 24), 0)


@pytest.fixture(autouse=True)
def even_for_few_columns(force):
    force("the dual")


@pytest.fixture
def by_dual(monkeypatch):
    """It must be reached."""
    solve, calls = dual.solve, []
    monkeypatch.setattr(dual, "solve", lambda *given: calls.append(1) or solve(*given))
    yield
    assert calls


@pytest.mark.filterwarnings("ignore::shrinkage.GridWarning")
@pytest.mark.parametrize("shape", [(25, 120), (25, 700), (40, 1500), (130, 9000)])
@pytest.mark.parametrize("ridge_lam", [0.05, 50])
@pytest.mark.parametrize("positive", [False, True])
def test_every_point_is_optimal(shape, ridge_lam, positive):
    X, y = correlated(*shape)
    weights, factors = weights_for(y), np.linspace(0.5, 2, shape[1])
    settings = {
        "positive": positive,
        "penalty_factor": factors,
        "scale": "none",
        "criterion": "gcv",
    }
    model = sh.ElasticNet(LAMS, ridge_lam, **settings).fit(X, y, weights)
    for point in zip(model.path_.grid, model.path_.coef, strict=True):
        vars(model).update(zip(("lam_", "coef_"), point, strict=True))
        assert lasso_miss(model, X, y, weights, factors=factors) < 1e-11


@pytest.mark.usefixtures("by_dual")
@pytest.mark.filterwarnings("ignore::shrinkage.GridWarning")
@pytest.mark.parametrize("route", ["wide", "sparse rows"])
@pytest.mark.parametrize("responses", [None, 3])
@pytest.mark.parametrize(
    "settings", [{}, {"keep": [2]}, {"fit_intercept": False}, {"adaptive": True}], ids=str
)
def test_it_gives_the_fit_that_pivots_give(force, route, responses, settings):
    X, y = correlated(21, 250, responses=responses)
    X[:, 7] = -2 * X[:, 0]
    estimator = sh.ElasticNet(LAMS, 4, cv=3, **settings)
    found = fit(route, clone(estimator), X, y)
    force("no dual")
    wanted = fit(route, clone(estimator), X, y)
    assert_close(found.path_.coef, wanted.path_.coef)
    assert_close(found.path_.df, wanted.path_.df)
    assert_close(found.tuning_.risk, wanted.tuning_.risk)


@pytest.mark.parametrize("width", [1000, 2000])
def test_with_no_lasso_penalty_it_is_ridge(width):
    X, y = correlated(30, width)
    assert_close(sh.ElasticNet(0, 3).fit(X, y).coef_, sh.Ridge(3).fit(X, y).coef_)


@pytest.mark.parametrize("width", [1000, 1100])
def test_a_faint_ridge_on_all_but_equal_columns(width):
    X, y = spectra(8, width)
    assert_close(sh.ElasticNet(0, 1e-4).fit(X, y).coef_, sh.Ridge(1e-4).fit(X, y).coef_, 1e-6)


@pytest.mark.parametrize("shape", [(20, 100), (20, 1000)])
def test_if_it_errs_another_solver_takes_over(monkeypatch, shape):
    X, y = correlated(*shape)
    wanted, solve, calls = sh.ElasticNet(0.01, 20).fit(X, y).coef_, dual.solve, []
    monkeypatch.setattr(dual, "solve", lambda *given: calls.append(1) or 1.01 * solve(*given))
    assert_close(sh.ElasticNet(0.01, 20).fit(X, y).coef_, wanted)
    assert calls


@pytest.mark.filterwarnings("ignore::shrinkage.errors.GridWarning")
def test_a_wide_dense_elastic_net_has_exact_degrees_of_freedom_for_its_criterion():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 5200))
    y = X[:, :5].sum(axis=1) + rng.standard_normal(200)
    fit = sh.ElasticNet(np.geomspace(40, 20, 40), 1e4, criterion="gcv", scale="none").fit(X, y)
    active = (X - X.mean(axis=0))[:, fit.coef_ != 0]
    values = np.linalg.svd(active, compute_uv=False) ** 2
    assert active.shape[1] > 2000
    assert fit.df_ == pytest.approx(np.sum(values / (values + 1e4)), rel=1e-9)
