"""Every penalty's fit meets its optimality conditions, for every family and route."""

import numpy as np
import pytest
import routes
from conditions import FAMILIES, drawn, miss, spectra

import shrinkage as sh

EXACT = 1e-9
LIMITS = {0: (None, 0.5), 1: (-0.1, None), 3: (0, 0.01), 4: (-0.001, 0.001)}


def estimators(columns, **shared):
    blocks = [column % (columns // 3) for column in range(columns)]  # their columns lie apart
    return [
        sh.GroupLasso(blocks=blocks, **shared),
        sh.GroupLasso(blocks=blocks, lasso_share=0.4, **shared),
        sh.MCP(**shared),
        sh.SCAD(positive=True, **shared),
        sh.ElasticNet(ridge_lam=2, limits=LIMITS, joint=True, **shared),
        sh.Ridge(limits=LIMITS, **shared),
    ]


def misses_along(fit, X, y):
    path = fit.path_
    points = zip(path.coef, path.intercept, path.grid, strict=True)
    return [miss(fit, X, y, *point) for point in points if 0 < point[2] < np.inf]


@pytest.mark.parametrize(
    ("family", "route"),
    [
        *((family, route) for family in FAMILIES[:2] for route in routes.ROUTES),
        *zip(
            FAMILIES[2:],
            ["wide", "streamed", "sparse rows", "dense", "streamed", "wide"],
            strict=True,
        ),
    ],
)
def test_with_weights_and_a_kept_column_that_has_a_bound(family, route, as_if_wide):
    X, y = drawn(family)
    weights = np.random.default_rng(1).uniform(0.2, 3, len(y))
    factors = np.array([1, 2, 0.5, 1, 0, 1])
    for estimator in estimators(6, lam=25, family=family, scale="sd", penalty_factor=factors):
        fit = routes.fit(route, estimator, X, y, sample_weight=weights)
        assert fit.coef_[..., 4].any()
        assert miss(fit, X, y, fit.coef_, fit.intercept_, 25, weights, factors) < EXACT


@pytest.mark.filterwarnings("ignore::shrinkage.errors.GridWarning")
@pytest.mark.parametrize("shape", [(150, 6), (40, 60)])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial"])
@pytest.mark.filterwarnings("ignore::shrinkage.errors.SeparationWarning")
def test_each_point_of_a_path(family, shape, as_if_wide):
    X, y = drawn(family, *shape)
    lams = np.geomspace(2, 0.1, 9) * len(y)
    for estimator in estimators(shape[1], lam=[*lams, np.inf], family=family, scale="sd", cv=2):
        assert max(misses_along(estimator.fit(X, y), X, y)) < EXACT


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_an_automatic_grid_starts_at_the_empty_model(family):
    X, y = drawn(family)
    for estimator in [
        *estimators(6, family=family, cv=2)[:-1],
        sh.Lasso(adaptive=True, family=family),
    ]:
        path = estimator.set_params(keep=[5]).fit(X, y).path_
        assert not path.coef[0, :5].any()
        assert path.coef[1, :5].any()


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.filterwarnings("ignore::shrinkage.errors.SeparationWarning")
def test_on_spectra(family):
    X, y = spectra()
    y = y if family == "gaussian" else 1 * (y + np.random.default_rng(0).logistic(size=60) > 0)
    for estimator in estimators(120, lam=0.05, family=family, scale="sd"):
        fit = estimator.fit(X, y)
        assert miss(fit, X, y, fit.coef_, fit.intercept_, 0.05) < EXACT


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_copies_and_a_constant(family):
    X, y = drawn(family)
    X = np.c_[X, X[:, :3]]
    for estimator in estimators(9, lam=3, family=family, scale="sd"):
        fit = estimator.fit(X, y)
        assert miss(fit, X, y, fit.coef_, fit.intercept_, 3) < EXACT
    for estimator in estimators(6, lam=3, family=family):
        assert not estimator.fit(np.ones((len(y), 6)), y).coef_.any()


@pytest.mark.parametrize("route", ["dense", "wide", "streamed"])
def test_responses_that_select_together(route, as_if_wide):
    X, y = drawn("gaussian")
    Y = np.c_[
        y, X[:, 2] / X[:, 2].std() + drawn("gaussian", seed=1)[1], drawn("gaussian", seed=2)[1]
    ]
    fit = routes.fit(route, sh.Lasso(joint=True, scale="sd", rule="1se", cv=3), X, Y)
    assert np.ptp(fit.lam_) == 0
    assert (fit.coef_.all(axis=0) == fit.coef_.any(axis=0)).all()
    assert 0 < len(fit.selected_) < 6
    assert miss(fit, X, Y, fit.coef_, fit.intercept_, fit.lam_[0]) < EXACT
    apart = routes.fit(route, sh.MCP(30), X, Y)
    assert apart.coef_[1] == pytest.approx(sh.MCP(30).fit(X, Y[:, 1]).coef_)


def test_a_fit_that_misses_says_so(monkeypatch):
    monkeypatch.setattr(
        "shrinkage.solvers.paths.quadratic.exact._by_faces", lambda gram, _, b, *rest: b
    )
    with pytest.warns(sh.OptimalityWarning, match="misses its optimality"):
        sh.GroupLasso(3, [0, 0, 0, 1, 1, 1]).fit(*drawn("gaussian"))


@pytest.mark.parametrize("given", [{}, {"lasso_share": 0.3}])
@pytest.mark.filterwarnings("ignore::shrinkage.errors.GridWarning")
def test_wide_groups(given):
    X, y = drawn("gaussian", 80, 600)
    lams, folds = np.geomspace(60, 1, 20), np.arange(80) % 2
    estimator = sh.GroupLasso(lams, [*range(150)] * 4, scale="sd", cv=folds, **given)
    fit = estimator.fit(X, y)
    assert miss(fit, X, y, fit.coef_, fit.intercept_, fit.lam_) < EXACT
    risks = estimator.tuning_.risk
    assert np.count_nonzero(estimator.path_.coef[-1]) > 60
    exact = [
        estimator.set_params(lam=0.5).fit(X[folds != k], y[folds != k]).predict(X[folds == k])
        - y[folds == k]
        for k in (0, 1)
    ]
    assert risks[-1] == pytest.approx(np.mean(np.square(exact)), rel=2e-3)
