"""The lasso and the elastic net."""

import numpy as np
import pytest
from routes import ROUTES, fit
from scipy.optimize import nnls
from sklearn import linear_model
from sklearn.base import clone
from tables import assert_close, correlated, lasso_miss, standardised, weights_for

import shrinkage as sh
from shrinkage.solvers.paths.quadratic import pivots

each_route = pytest.mark.parametrize("route", ROUTES)
each_shape = pytest.mark.parametrize("shape", [(60, 8), (20, 45)])


@each_route
@each_shape
@pytest.mark.parametrize("lam", [0.05, 4, 40])
def test_the_bound_gives_back_the_penalty(route, shape, lam):
    X, y = correlated(*shape)
    model = fit(route, sh.Lasso(lam), X, y)
    same = fit(route, sh.Lasso(bound=model.bound_), X, y)
    assert model.bound_ == pytest.approx(np.abs(model.coef_ * X.std(axis=0)).sum())
    assert same.lam_ == pytest.approx(lam, rel=1e-8)
    assert_close(same.coef_, model.coef_)


@each_shape
@pytest.mark.parametrize("positive", [False, True])
def test_the_path_is_straight_between_its_knots_and_bends_at_each(shape, positive):
    X, y = correlated(*shape)
    path = sh.Lasso("knots", positive=positive).fit(X, y).path_
    middles = (path.grid[1:] + path.grid[:-1]) / 2
    between = np.array([sh.Lasso(lam, positive=positive).fit(X, y).coef_ for lam in middles])
    assert_close(between, (path.coef[1:] + path.coef[:-1]) / 2, 1e-8)
    assert np.all(np.diff(between != 0, axis=0).sum(axis=1) == 1)
    assert not path.coef[0].any()
    assert path.grid[-1] == 0


def test_the_knots_are_those_of_least_angle_regression():
    X, y = correlated(60, 8)
    alphas = linear_model.lars_path(*standardised(X, y)[:2], method="lasso")[0]
    assert_close(sh.Lasso("knots").fit(X, y).path_.grid, 2 * len(y) * alphas)


@each_route
@each_shape
def test_positive_coefficients(route, shape):
    X, y = correlated(*shape)
    model = fit(route, sh.ElasticNet(1, 0.5, positive=True), X, y)
    assert model.coef_.min() == 0
    assert lasso_miss(model, X, y, scales=X.std(axis=0)) < 1e-9


def test_positive_with_no_penalty_is_non_negative_least_squares():
    X, y = correlated()
    want = nnls(X - X.mean(axis=0), y - y.mean())[0]
    assert_close(sh.Lasso(0, positive=True).fit(X, y).coef_, want)


@each_route
@each_shape
def test_relaxing_refits_the_selected_columns(route, shape):
    X, y = correlated(*shape)
    selected = sh.Lasso(20).fit(X, y).selected_
    relaxed = fit(route, sh.Lasso(20, relax=True), X, y)
    assert relaxed.coef_.nonzero()[0].tolist() == selected
    assert_close(relaxed.coef_[selected], sh.LeastSquares().fit(X[:, selected], y).coef_)


@each_shape
def test_the_df_of_the_elastic_net(shape):
    X, y = correlated(*shape)
    model = sh.ElasticNet(2, 30).fit(X, y)
    Z = standardised(X, y)[0][:, model.selected_]
    hat = Z @ np.linalg.solve(Z.T @ Z + 30 * np.eye(Z.shape[1]), Z.T)
    assert model.df_ == pytest.approx(hat.trace())


def test_the_elastic_net_tunes_both_penalties():
    X, y = correlated()
    least, simple = (sh.ElasticNet(rule=rule).fit(X, y) for rule in ("min", "1se"))
    tuning = least.tuning_
    assert len(np.unique(tuning.grid[:, 1])) > 2
    assert tuning.grid[tuning.chosen].tolist() == [least.lam_, least.ridge_lam_]
    assert tuning.risk[tuning.chosen] == tuning.risk.min()
    assert simple.ridge_lam_ == least.ridge_lam_
    assert simple.lam_ > least.lam_


@pytest.mark.parametrize("l1_ratio", [1, 0.3])
def test_from_sklearn_gives_its_fit(l1_ratio):
    X, y = correlated()
    weights = weights_for(y)
    theirs = linear_model.ElasticNet(0.4, l1_ratio=l1_ratio, tol=1e-14).fit(X, y, weights)
    ours = sh.ElasticNet(**sh.from_sklearn(0.4, l1_ratio, weights.sum())).fit(X, y, weights)
    assert_close(ours.coef_, theirs.coef_)


def test_from_glmnet_minimises_its_objective_on_the_standardised_response():
    X, y = correlated()
    Z, b, sds = standardised(X, y)
    theirs = linear_model.ElasticNet(0.4 / y.std(), l1_ratio=0.3, tol=1e-14).fit(Z, b / y.std())
    ours = sh.ElasticNet(**sh.from_glmnet(0.4, 0.3, len(y), y.std())).fit(X, y)
    assert_close(ours.coef_, theirs.coef_ * y.std() / sds)


@pytest.mark.parametrize(
    ("shape", "ridge_lam"), [((80, 7000), 0), ((80, 7000), 5), ((900, 400), 0)]
)
def test_every_point_of_a_screened_path_is_optimal(shape, ridge_lam):
    X, y = correlated(*shape)
    model = sh.ElasticNet(None, ridge_lam, criterion="gcv").fit(X, y)
    for point in zip(model.path_.grid, model.path_.coef, strict=True):
        vars(model).update(zip(("lam_", "coef_"), point, strict=True))
        assert lasso_miss(model, X, y, scales=X.std(axis=0)) < 1e-9


def test_many_more_active_columns_than_rows():
    X, y = correlated(30, 900)
    model = sh.ElasticNet(0.05, 200).fit(X, y)
    assert len(model.selected_) > 800
    assert lasso_miss(model, X, y, scales=X.std(axis=0)) < 1e-9


@pytest.mark.parametrize(
    "estimator", [sh.Lasso(), sh.Lasso([50, 0]), sh.ElasticNet(ridge_lam=3, positive=True)], ids=str
)
@pytest.mark.parametrize("route", ["dense", "wide", "sparse rows"])
@pytest.mark.filterwarnings("ignore::shrinkage.GridWarning")
def test_responses_solved_together_have_the_paths_that_each_has_alone(route, estimator):
    X, Y = correlated(60, 8, responses=5)
    X[:, 7] = -2 * X[:, 0]
    Y = Y * [1, 1e-3, 1e3, 0, 1]
    together = fit(route, clone(estimator), X, Y)
    for k, y in enumerate(Y.T):
        alone = fit(route, clone(estimator).set_params(lam=together.tuning_.grid), X, y)
        assert together.tuning_.risk[:, k] == pytest.approx(alone.tuning_.risk, rel=1e-9)
        assert together.path_.df[:, k] == pytest.approx(alone.path_.df)
        assert together.path_.coef[:, k] == pytest.approx(alone.path_.coef, rel=1e-7, abs=1e-12)


def test_a_solver_that_errs_is_caught(monkeypatch):
    solve = pivots.solve

    def slightly_off(*arguments):
        thetas, *rest = solve(*arguments)
        return thetas * (1 + 1e-6), *rest

    monkeypatch.setattr(pivots, "solve", slightly_off)
    with pytest.warns(sh.OptimalityWarning, match=r"by \d\.\de-0[67] of the largest penalty"):
        sh.Lasso(5).fit(*correlated())


@pytest.mark.parametrize("shape", [(200, 90), (70, 300)])
@pytest.mark.parametrize("ridge_lam", [1e-4, 30, 1e9])
def test_the_elastic_nets_df_is_that_of_ridge_on_its_columns(shape, ridge_lam):
    X, y = correlated(*shape)
    model = sh.ElasticNet(1e-3, ridge_lam).fit(X, y)
    squares = np.linalg.svd(standardised(X, y)[0][:, model.selected_], compute_uv=False) ** 2
    assert len(squares) > 50
    assert model.df_ == pytest.approx(np.sum(squares / (squares + ridge_lam)), rel=1e-8)
