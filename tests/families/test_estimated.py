"""θ and the cuts are found with β, against likelihoods that are written out here."""

import numpy as np
import pandas as pd
import pytest
from databases import assert_same, each_dialect, scored
from routes import ROUTES, fit, frame, predict
from scipy.special import expit
from scipy.stats import nbinom
from shops import outcome, shops
from tables import assert_close

import shrinkage as sh

ROWS = 600
X = np.random.default_rng(0).standard_normal((ROWS, 5)) * [1, 1, 1, 2, 1] + [0, 0, 0, 3, 0]
ETA = X @ [0.6, -0.4, 0, 0.1, 0]
Y = {family: outcome(family, ETA) for family in ("negbin", "ordinal")}
WEIGHTS, OFFSET = np.arange(ROWS) % 3 + 1.0, np.linspace(-0.5, 0.5, ROWS)
FOLDS = np.arange(ROWS) % 4
NAMES = ["poor", "fair", "good", "best"]
each_family = pytest.mark.parametrize("family", Y)


def logs(family, figures, offset=0):
    """Each row's log likelihood. β comes first, and then the intercept and log θ, or the cuts."""
    eta, y = X @ figures[:5] + offset, Y[family]
    if family == "negbin":
        theta, mean = np.exp(figures[6]), np.exp(eta + figures[5])
        return nbinom.logpmf(y, theta, theta / (theta + mean))
    ends = np.r_[-np.inf, figures[5:], np.inf]
    return np.log(expit(ends[y + 1] - eta) - expit(ends[y] - eta))


def figures_of(model):
    own = model.cuts_ if hasattr(model, "cuts_") else [model.intercept_, np.log(model.theta_)]
    return np.r_[model.coef_, own]


def slopes(function, at, step=1e-5):
    return (
        np.array([function(at + x) - function(at - x) for x in step * np.eye(len(at))]) / 2 / step
    )


def gradient(family, model, weights=1, offset=0):
    return slopes(lambda at: -2 * np.sum(weights * logs(family, at, offset)), figures_of(model))


@each_family
@pytest.mark.parametrize("route", ROUTES)
def test_the_likelihood_is_at_its_peak(family, route):
    model = fit(route, sh.GLM(family=family), X, Y[family], sample_weight=WEIGHTS, offset=OFFSET)
    assert np.abs(gradient(family, model, WEIGHTS, OFFSET)).max() < 1e-3


@each_family
@pytest.mark.parametrize("route", ["dense", "sparse rows", "streamed"])
@pytest.mark.parametrize("lam", [None, 60.0])
def test_a_lasso_is_optimal_in_beta_and_in_the_arguments(family, route, lam):
    model = fit(route, sh.Lasso(lam, family=family, scale="none", cv=FOLDS), X, Y[family])
    found, used = gradient(family, model), model.coef_ != 0
    assert np.abs(found[:5] + model.lam_ * np.sign(model.coef_))[used].max() < 1e-3
    assert np.all(np.abs(found[:5][~used]) <= model.lam_)
    assert np.abs(found[5:]).max() < 1e-3
    point = model.tuning_.chosen if model.tuning_ else 0
    assert_close(model.path_.coef[point], model.coef_)
    assert_close(model.path_.intercept[point] + 1, model.intercept_ + 1)


@each_family
@pytest.mark.parametrize(
    "model",
    [
        *(sh.Ridge(), sh.ElasticNet(), sh.GroupLasso(), sh.MCP(), sh.SCAD(), sh.Stepwise()),
        *(sh.PCR(), sh.PLS(), sh.BayesianRidge(), sh.Lasso(relax=True), sh.Lasso(adaptive=True)),
        *(sh.Lasso(criterion="bic"), sh.Ridge(criterion="alo"), sh.Lasso(metric="mae")),
        sh.Lasso(keep=[2], limits={1: (-0.2, 0)}),
    ],
    ids=repr,
)
def test_every_method_ends_at_the_likeliest_arguments(family, model, tmp_path):
    model.set_params(family=family).fit(X, Y[family]).save(tmp_path / "m.json")
    assert np.abs(gradient(family, model)[5:]).max() < 0.05
    loaded = sh.load(tmp_path / "m.json")
    assert_close(figures_of(loaded), figures_of(model))
    assert loaded.summary() == model.summary()


@each_family
def test_more_columns_than_rows(family):
    wide = np.hstack([X[:150], np.random.default_rng(1).standard_normal((150, 1200))])
    y = outcome(family, 2 * ETA[:150])
    assert 0 in sh.Lasso(family=family).fit(wide, y).selected_
    assert np.abs(sh.Ridge(300.0, family=family).fit(wide, y).coef_).argmax() in (0, 1)


@pytest.mark.parametrize("errors", ["classical", "robust", "cluster"])
def test_ordinal_errors_allow_for_the_cuts(errors):
    groups = np.arange(ROWS) % 40 if errors == "cluster" else np.arange(ROWS)
    model = sh.GLM(family="ordinal", errors=errors)
    model.fit(X, Y["ordinal"], groups=groups if errors == "cluster" else None)
    at = figures_of(model)
    cov = np.linalg.inv(-slopes(lambda x: slopes(lambda z: logs("ordinal", z).sum(), x), at, 1e-3))
    if errors != "classical":
        each = [np.bincount(groups, own) for own in cov @ slopes(lambda x: logs("ordinal", x), at)]
        count = groups.max() + 1
        cov = each @ np.transpose(each) * count / (count - 1) * (ROWS - 1) / (ROWS - 6)
    assert_close(model.cov_, cov[:5, :5], 1e-4)
    assert_close(np.r_[model.stderr_, model.cuts_stderr_], np.sqrt(cov.diagonal()), 1e-4)


def test_with_no_inputs_the_cuts_give_the_shares():
    y = Y["ordinal"]
    shares, model = np.bincount(y) / ROWS, sh.Lasso(1e6, family="ordinal").fit(X, y)
    assert_close(model.predict_proba(X[:1])[0], shares, 1e-7)
    fitted = sh.GLM(family="ordinal").fit(frame(X), y)
    explained = 1 - fitted.deviance_ / (-2 * ROWS * shares @ np.log(shares))
    assert fitted.evaluate(frame(X), y).measures["explained"][0] == pytest.approx(explained)
    assert f"{explained:.1%}" in fitted.summary()


def test_two_ordered_classes_are_binomial():
    y = Y["ordinal"] > 1
    ordered, plain = (sh.GLM(family=family).fit(X, y) for family in ("ordinal", "binomial"))
    assert_close(ordered.predict_proba(X), plain.predict_proba(X), 1e-7)
    assert_close(ordered.stderr_, plain.stderr_, 1e-7)


@pytest.mark.parametrize("route", ["frame", "streamed"])
def test_a_category_gives_the_order(route):
    y = pd.Series(pd.Categorical.from_codes(Y["ordinal"], NAMES, ordered=True))
    model = fit(route, sh.GLM(family="ordinal"), X, y)
    plain = sh.GLM(family="ordinal").fit(X, Y["ordinal"] / 2 - 1)
    assert list(model.classes_) == NAMES
    assert_close(model.predict_proba(frame(X)), plain.predict_proba(X), 1e-7)
    assert list(predict(route, model, X)) == [NAMES[x] for x in plain.predict_proba(X).argmax(1)]
    assert_close(model.linear_predictor(frame(X)), X @ model.coef_)
    assert model.score(frame(X), y) == np.mean(model.predict(frame(X)) == y)


@pytest.mark.parametrize(
    ("options", "y", "said"),
    [
        ({}, np.take(NAMES, Y["ordinal"]), "ordered category"),
        ({"fit_intercept": False}, Y["ordinal"], "its intercepts"),
        ({"metric": "auc"}, Y["ordinal"], "not for ordered"),
        ({"family": "ordinal(1, 0)"}, Y["ordinal"], "rise"),
        ({"family": "ordinal(0, 1)"}, Y["ordinal"], "2 cuts, for 4"),
        ({"family": "negbin(0)"}, Y["negbin"], "above 0"),
        ({"family": "negbin"}, -Y["negbin"], "from 0 up"),
        ({"family": "negbin"}, 0 * Y["negbin"], "0 in every row"),
    ],
)
def test_a_mistake_is_named(options, y, said):
    with pytest.raises(sh.ShrinkageError, match=said):
        sh.Lasso(**{"family": "ordinal"} | options).fit(X, y)


@pytest.mark.parametrize("model", [sh.Lasso(), sh.Additive(), sh.Lasso(metric="error")], ids=repr)
@pytest.mark.parametrize("rare", [-1, 1.5, 9])
def test_a_class_that_a_fold_lacks_keeps_its_place(model, rare):
    y = np.r_[rare, Y["ordinal"][1:]]
    model.set_params(family="ordinal", cv=FOLDS).fit(X, y)
    assert list(model.classes_) == sorted([0, 1, 2, 3, rare])
    assert_close(
        model.predict_proba(X).mean(axis=0), np.unique(y, False, False, True)[1] / ROWS, 0.05
    )
    assert np.isfinite(model.tuning_.risk).all()


@pytest.mark.parametrize("kind", [sh.GLM, sh.Lasso])
def test_counts_that_are_not_overdispersed_give_the_poisson_fit(kind):
    y = np.random.default_rng(0).binomial(12, expit(ETA - 1))
    model, plain = (kind(family=family).fit(X, y) for family in ("negbin", "poisson"))
    assert model.theta_ == np.inf
    assert_close(model.coef_, plain.coef_, 1e-7)
    assert "this is the Poisson fit" in " ".join(model.summary().split())
    assert "negbin" not in plain.summary()
    assert "negbin" in kind(family="poisson").fit(X, Y["negbin"]).summary()


@pytest.mark.parametrize(("mean", "theta"), [(1e6, 3), (0.1, 0.05), (200, 0.2), (50, 400)])
def test_theta_is_found_at_any_scale(mean, theta):
    rng = np.random.default_rng(0)
    many = rng.standard_normal((20_000, 2))
    y = rng.poisson(rng.gamma(theta, mean * np.exp(0.3 * many[:, 0]) / theta))
    assert sh.Lasso(family="negbin").fit(many, y).theta_ == pytest.approx(theta, rel=0.25)


def test_a_theta_that_is_given_is_kept_and_intervals_hold():
    model = sh.Lasso(family="negbin(2)").fit(X, Y["negbin"], exposure=np.ones(ROWS))
    assert (model.theta_, model.family_) == (2, "negbin(2)")
    new, y = np.tile(X, (8, 1)), outcome("negbin", np.tile(ETA, 8) + np.log(3), seed=5)
    low, high = model.predict_interval(new, 0.9, exposure=3).T
    assert 0.86 < np.mean((low <= y) & (y <= high)) < 0.96


@each_family
def test_compare_finds_the_additive_model_and_its_pages_are_drawn(family, tmp_path):
    (table, eta), (new, truth) = shops(2000), shops(1000, seed=3)
    table["y"], new["y"] = outcome(family, eta), outcome(family, truth, seed=4)
    found = sh.compare(table, "y", family=family, missing="indicate", cv=4)
    assert found.best == "additive"
    found.report(tmp_path / "all.html")
    alone = sh.Lasso(found["lasso"].lam_, family=family, missing="indicate").fit(table, "y")
    assert_close(figures_of(found["lasso"]), figures_of(alone), 1e-6)
    additive = found["additive"]
    own, true = (additive.cuts_, [0, 1, 2.5]) if family == "ordinal" else (additive.theta_, 2)
    assert own - (own[0] if family == "ordinal" else 0) == pytest.approx(true, rel=0.2)
    shares = [found[name].evaluate(new).measures["explained"][0] for name in ("lasso", "additive")]
    assert 0 < shares[0] < shares[1]
    for name in "glm", "additive":
        found[name].report(tmp_path / "one.html")
        found[name].evaluate(new, by="zone").report(tmp_path / "new.html")


@each_dialect
@each_family
def test_sql(dialect, family):
    table = frame(X).assign(y=Y[family])
    model = sh.Lasso(family=family).fit(table, "y")
    found = scored(dialect, model, table)
    assert_same(found["prediction"], model.predict(table))
    for place, chances in enumerate(model.predict_proba(table).T if family == "ordinal" else ()):
        assert_same(found[f"probability_{place}"], chances)


@each_family
def test_on_a_device(family):
    strict = pytest.importorskip("array_api_strict")
    there = strict.asarray(X, device=strict.Device("device1"))
    found, wanted = (sh.Lasso(family=family, cv=3).fit(x, Y[family]) for x in (there, X))
    assert_close(figures_of(found), figures_of(wanted), 1e-6)
