"""What the structured penalties are for, and what they refuse."""

import numpy as np
import pandas as pd
import pytest
import routes
from conditions import drawn

import shrinkage as sh

pytestmark = pytest.mark.filterwarnings("ignore::shrinkage.errors.GridWarning")


@pytest.fixture
def shops():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.standard_normal((300, 3)), columns=["price", "area", "noise"])
    table["town"], table["day"] = random.choice(list("abcde"), 300), random.choice(list("xyz"), 300)
    table["sales"] = 2 * (table.town < "c") + table.area + 0.2 * table.price
    return table.assign(sales=table.sales + random.standard_normal(300))


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize(
    ("kind", "given"),
    [(sh.Lasso, {"adaptive": True}), (sh.MCP, {}), (sh.GroupLasso, {"blocks": [*range(15)] * 2})],
)
def test_a_fold_learns_only_from_its_own_rows(kind, given, family):
    X, y = drawn(family, 90, 30)
    folds, lams = np.arange(90) % 3, np.array([30.0, 22.0])
    fit, risks = kind(lams, family=family, cv=folds, **given).fit(X, y), np.zeros(2)
    for fold, place in np.ndindex(3, 2):
        train, test = folds != fold, folds == fold
        own = kind(lams[place] * 2 / 3, family=family, **given).fit(X[train], y[train])
        eta = own.linear_predictor(X[test])
        each = (
            (y[test] - eta) ** 2
            if family == "gaussian"
            else 2 * (np.logaddexp(0, eta) - y[test] * eta)
        )
        risks[place] += each.sum() / 90
    assert fit.tuning_.risk == pytest.approx(risks, rel=1e-7)


@pytest.mark.parametrize("kind", [sh.MCP, sh.SCAD])
def test_one_penalty_reaches_the_path_s_own_point(kind):
    X, y = drawn("gaussian", 50, 300)
    path = kind(cv=2).fit(X, y).path_
    for place in (30, 45, 60):
        assert kind(path.grid[place]).fit(X, y).coef_ == pytest.approx(path.coef[place], abs=1e-8)


def test_large_effects_are_not_shrunk():
    X, y = drawn("gaussian", 2000)
    fit = sh.MCP(200).fit(X, y)
    assert fit.selected_ == [0, 1, 2]
    assert fit.coef_[:3] == pytest.approx(sh.LeastSquares().fit(X[:, :3], y).coef_)
    assert sh.MCP(200, gamma=1e9).fit(X, y).coef_ == pytest.approx(sh.Lasso(200).fit(X, y).coef_)
    assert sh.SCAD(gamma=[3, 10], cv=3).fit(X, y).gamma_ in (3, 10)


@pytest.mark.parametrize("route", ["dense", "sparse rows", "streamed"])
def test_adaptive_weights_are_from_ridge_by_gcv(route):
    X, y = drawn("gaussian")
    lams = len(y) * 10 ** np.arange(3, -4.1, -0.25)
    theta = sh.Ridge(lams, criterion="gcv").fit(X, y).coef_ * X.std(axis=0)
    fit = routes.fit(route, sh.Lasso(4, adaptive=True), X, y)
    assert fit.coef_ == pytest.approx(sh.Lasso(4, penalty_factor=1 / abs(theta)).fit(X, y).coef_)
    assert sh.Lasso(bound=fit.bound_, adaptive=True).fit(X, y).lam_ == pytest.approx(4)


def test_a_text_column_or_a_curve_is_a_block(shops):
    fit = sh.GroupLasso(80, formula="sales ~ town + day + spline(area) + spline(noise)").fit(shops)
    assert fit.selected_ == ["town", "spline(area)"]
    assert np.count_nonzero(fit.coef_) == 10
    named = sh.GroupLasso(80, blocks={"area": "size", "noise": "size"}).fit(shops, "sales")
    assert {"area", "noise"} <= set(named.selected_)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_degrees_of_freedom_are_the_fit_s_sensitivity_to_y(family):
    X, y = drawn(family, 30)
    fit = sh.GroupLasso(12, blocks=[0, 0, 0, 1, 1, 1], family=family).fit(X, y)
    df, before = fit.df_, fit.predict(X)
    moves = [fit.fit(X, y + 1e-4 * row).predict(X) - before for row in np.eye(30)]
    assert df == pytest.approx(np.trace(moves) / 1e-4 - 1, rel=1e-3)


def test_estimated_degrees_of_freedom(force):
    X, y = drawn("gaussian", 100, 120)
    estimator = sh.GroupLasso(3, blocks=np.arange(120) // 4)
    exact = estimator.fit(X, y).df_
    force("estimated traces")
    assert estimator.fit(X, y).df_ == pytest.approx(exact, abs=3 * (exact / 2) ** 0.5)


@pytest.mark.parametrize("kind", [sh.Ridge, sh.Lasso])
def test_a_limit_is_met_to_the_last_digit(kind, shops):
    limits = {"price": (None, 0), "area": (-1, 0.3), "town[a]": (0, 0.1)}
    fit = kind(limits=limits, keep=["area"]).fit(shops, "sales")
    coef = dict(zip(fit.terms_, fit.coef_, strict=True))
    assert (coef["price"], coef["area"], coef["town[a]"]) == (0, 0.3, 0.1)
    assert fit.tuning_.criterion == "cv"
    assert "price ≤ 0 (reached)" in " ".join(fit.summary().split())


def evidence(X, y, sigma2, tau2):
    """−2 log of it, with a flat prior on the intercept."""
    contrasts = np.linalg.svd(np.ones((1, len(y))))[2][1:]
    Z, y = contrasts @ (X / X.std(axis=0)), contrasts @ y
    variance = sigma2 * np.eye(len(y)) + (Z * tau2) @ Z.T
    return np.linalg.slogdet(variance)[1] + y @ np.linalg.solve(variance, y)


@pytest.mark.parametrize(
    ("route", "columns"), [("dense", 12), ("streamed", 12), ("sparse rows", 90)]
)
def test_a_prior_for_each_block_is_at_the_peak_of_the_evidence(route, columns):
    X, y = drawn("gaussian", 60, columns)
    blocks = np.minimum(np.arange(columns) // 3, 3)
    fit = routes.fit(route, sh.BayesianRidge(blocks=blocks), X, y)
    found = np.array([fit.sigma2_, *fit.tau2_.values()])
    best = evidence(X, y, found[0], found[1:][blocks])
    for nudge in np.vstack([np.eye(5), -np.eye(5)]) * (1e-3 * found + 1e-8):
        other = (found + nudge).clip(0)
        assert evidence(X, y, other[0], other[1:][blocks]) >= best - 1e-11
    assert found[1] > found[2:].max()
    assert columns > 12 or found.min() == 0
    Z = (X - X.mean(axis=0)) / X.var(axis=0) ** 0.5 * np.sqrt(found[1:][blocks])
    inverse = np.linalg.inv(Z.T @ Z / found[0] + np.eye(columns))
    scales = np.sqrt(found[1:][blocks]) / X.std(axis=0)
    assert fit.coef_ == pytest.approx(scales * (inverse @ Z.T @ y) / found[0])
    assert fit.coef_sd_ == pytest.approx(scales * np.sqrt(inverse.diagonal()))
    assert list(fit.block_df_.values()) == pytest.approx(
        np.bincount(blocks, 1 - inverse.diagonal())
    )


def test_each_curve_gets_its_own_smoothness(shops):
    shops["sales"] += np.sin(3 * shops.noise)
    formula = "sales ~ spline(area, 8) + spline(noise, 8) + town + day + price"
    fit = sh.BayesianRidge(blocks="columns", formula=formula, keep=["price"]).fit(shops)
    straight, wavy, town, day = fit.block_df_.values()
    assert day < 1 < straight < wavy - 2
    assert 3.5 < town < 4
    assert fit.df_ == pytest.approx(1 + straight + wavy + town + day)
    assert "degrees of freedom" in fit.summary().split("Blocks")[1]


def test_blocks_that_fit_exactly_say_so():
    X, y = drawn("gaussian", 15, 100)
    with pytest.warns(sh.OptimalityWarning, match="no clear peak"):
        sh.BayesianRidge(blocks="columns").fit(X, y)


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (sh.Lasso(limits={"price": (1, 2)}), "must hold 0.*'price' runs from 1 to 2"),
        (sh.Lasso(limits={"price": 0}), "needs a range like"),
        (sh.Lasso(limits=(0, 1)), "must be a dict"),
        (sh.Ridge(limits={"prise": (0, 1)}), "Did you mean 'price'"),
        (sh.Ridge(df=2, limits={"price": (0, 1)}), "df cannot go with limits"),
        (sh.Lasso("knots", joint=True), "cannot go with joint"),
        (sh.Lasso(relax=True, limits={"price": (0, 1)}), "cannot keep to limits"),
        (sh.Lasso(adaptive=True, criterion="alo"), "cannot be tuned by"),
        (sh.GroupLasso(blocks=[0, 1]), "each of the 5 columns, not 2"),
        (sh.GroupLasso(blocks={"price": ["a", "b"]}), "one label for 'price'"),
        (sh.GroupLasso(lasso_share=2), "from 0 to 1"),
        (sh.MCP(gamma=1), "above 1"),
        (sh.SCAD(gamma=2), "above 2"),
        (sh.BayesianRidge(tau2=1, blocks="columns"), "only one"),
    ],
)
def test_refusals(estimator, cause, shops):
    with pytest.raises(sh.ShrinkageError, match=cause):
        estimator.fit(shops, "sales")


@pytest.mark.parametrize(
    "estimator",
    [
        sh.GroupLasso(blocks={"area": "size", "noise": "size"}, lasso_share=0.5),
        sh.SCAD(),
        sh.Lasso(adaptive=True, limits={"price": (-np.inf, 0.1)}),
        sh.BayesianRidge(blocks="columns"),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_saved_model_is_whole(estimator, shops, tmp_path):
    estimator.fit(shops, "sales").save(tmp_path / "model.json")
    loaded = sh.load(tmp_path / "model.json")
    assert np.array_equal(loaded.predict_interval(shops), estimator.predict_interval(shops))
    assert loaded.summary() == estimator.summary()
    assert loaded.fit(shops, "sales").coef_ == pytest.approx(estimator.coef_)
    loaded.report(tmp_path / "report.html")
