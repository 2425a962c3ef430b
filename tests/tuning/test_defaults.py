"""Data on which a careless default would choose a wrong model."""

from dataclasses import replace
from functools import partial

import array_api_strict as xp
import numpy as np
import pandas as pd
import pytest
import routes
from sklearn.datasets import load_iris
from sklearn.metrics import roc_auc_score

import shrinkage as sh
from shrinkage.solvers.paths import driver, finish, solve
from shrinkage.tuning import fold_paths

ROUTES = ["dense", "sparse rows", "streamed"]
ignore_separation = pytest.mark.filterwarnings("ignore::shrinkage.SeparationWarning")
ignore_edges = pytest.mark.filterwarnings("ignore::shrinkage.GridWarning")


def two_effects(family, rows=400):
    """The first two of six columns each have a coefficient of 0.5."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 6))
    mean = np.exp(0.5 * X[:, 0] + 0.5 * X[:, 1])
    return X, {
        "poisson": rng.poisson(mean),
        "gamma": rng.gamma(2, mean / 2),
        "tweedie": rng.poisson(mean) * rng.gamma(4, 0.25, rows),
        "binomial": rng.random(rows) < mean / (1 + mean),
        "cox": np.c_[rng.exponential(1 / mean), np.ones(rows)],
    }[family]


def overflowing(monkeypatch, below, where):
    """Newton's method then leaves NaN at the penalties under `below`, as its overflow does."""

    def spoilt(task, sets, lams, fit):
        failed = (lams < below) & ((task.shares[sets] == 1) == (where == "whole"))
        return replace(
            fit,
            B=np.where(failed, np.nan, fit.B),
            kkt_residual=np.where(failed, np.inf, fit.kkt_residual),
        )

    class Path(driver.Path):
        def along(self, lams, later):
            fits = zip(lams, super().along(lams), strict=True)
            return [spoilt(self.task, self._sets, lam, fit) for lam, fit in fits]

    def refined(task, sets, lams, start, *slack):
        return spoilt(task, sets, lams, finish.refined(task, sets, lams, start, *slack))

    monkeypatch.setattr(fold_paths, "Path", Path)
    monkeypatch.setattr(fold_paths, "refined", refined)
    monkeypatch.setattr(solve, "refined", refined)


@pytest.mark.parametrize("rule", ["min", "1se"])
@pytest.mark.parametrize(
    ("where", "route", "how"),
    [
        *(("folds", route, {}) for route in ROUTES),
        ("folds", "dense", {"metric": "auc"}),
        ("whole", "dense", {}),
        ("whole", "dense", {"criterion": "alo"}),
    ],
)
def test_a_failed_fit_ends_the_path(monkeypatch, where, route, how, rule):
    X, y = two_effects("binomial")
    made = partial(sh.Lasso, family="binomial", cv=4, rule=rule, **how)
    sound = routes.fit(route, made(), X, y).tuning_
    count = sound.risk.argmin() + 5
    overflowing(monkeypatch, sound.grid[count - 1] * 0.99, where)
    model = routes.fit(route, made(), X, y)
    assert model.tuning_.chosen == sound.chosen > 0
    assert model.tuning_.risk == pytest.approx(sound.risk[:count])
    assert np.isfinite(model.path_.coef).all()


@pytest.mark.filterwarnings("ignore::shrinkage.OptimalityWarning")
@pytest.mark.parametrize(("where", "criterion"), [("folds", "cv"), ("whole", "bic")])
def test_a_failed_fit_on_a_given_grid_is_no_candidate(monkeypatch, where, criterion):
    overflowing(monkeypatch, 1, where)
    model = sh.Lasso([1000, 10, 0.1], family="poisson", criterion=criterion)
    assert model.fit(*two_effects("poisson")).lam_ == 10
    assert model.tuning_.risk[-1] == np.inf


@ignore_edges
def test_a_failed_fit_is_no_candidate_within_a_comparison(monkeypatch):
    X, y = two_effects("poisson")
    sound = sh.compare(X, y, methods=[sh.Lasso([1000, 10], family="poisson")], cv=4)
    overflowing(monkeypatch, 1, "folds")
    found = sh.compare(X, y, methods=[sh.Lasso([1000, 10, 0.1], family="poisson")], cv=4)
    assert found.table[0]["risk"] == pytest.approx(sound.table[0]["risk"])


@ignore_separation
@pytest.mark.parametrize("kind", [sh.MCP, sh.SCAD, partial(sh.Lasso, relax=True)])
def test_separable_classes_get_a_model(kind):
    X, y = load_iris(return_X_y=True)
    assert kind(family="binomial", cv=3).fit(X, y == 0).score(X, y == 0) == 1


@ignore_separation
@pytest.mark.parametrize("kind", [sh.MCP, sh.SCAD, partial(sh.Lasso, relax=True)])
def test_a_column_that_orders_the_events_is_found(kind):
    X = np.random.default_rng(0).normal(size=(30, 2))
    y = np.c_[1 + np.argsort(np.argsort(-X[:, 0])), np.ones(30)]
    assert kind(family="cox", cv=3).fit(X, y).score(X, y) == 1


@ignore_separation
def test_one_missed_row_does_not_outweigh_a_separating_column():
    X = np.random.default_rng(0).normal(size=(40, 1))
    y = np.arange(40) % 2
    X[:, 0] = 0.1 * X[:, 0] + 10 * y
    X[0] = 9  # the classes are still apart, but the fold without this row misses it
    assert sh.MCP(family="binomial", cv=4).fit(X, y).coef_[0] > 0


@pytest.mark.parametrize("kind", [sh.MCP, sh.SCAD, partial(sh.Lasso, relax=True)])
def test_a_small_effect_is_found_beside_a_huge_one(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 100))
    y = 1000 * X[:, 0] + X[:, 1] + 0.1 * rng.normal(size=60)
    assert kind(cv=4).fit(X, y).coef_[1] == pytest.approx(1, abs=0.1)


def test_components_go_on_after_the_classes_are_separated():
    rng = np.random.default_rng(0)
    y = np.arange(48) % 3
    X = rng.normal(size=(48, 300)) + rng.normal(size=(48, 2)) @ rng.normal(size=(2, 300))
    X[:, :60] += 1.2 * rng.normal(size=(3, 60))[y]
    model = sh.PLS(family="multinomial", cv=4).fit(X, y)
    separated = np.argmax(model.path_.deviance < 0.01 * model.path_.deviance[0])
    assert 0 < separated < model.n_components_


def test_a_tall_table_that_separates_is_followed_while_its_risk_falls():
    rng, y = np.random.default_rng(0), np.arange(400) % 4
    X = rng.normal(size=(400, 12)) + 9 * np.eye(4, 12)[y]
    risk = sh.Lasso(family="multinomial", cv=4).fit(X, y).tuning_.risk
    assert risk.min() < 0.004 * risk[0]


@pytest.mark.filterwarnings("ignore::shrinkage.GridWarning")
def test_a_level_end_is_chosen_as_exact_folds_choose_it():
    rng, folds = np.random.default_rng(0), np.arange(20_000) % 4
    X = rng.normal(size=(20_000, 3))
    y = X @ [1, -0.6, 0.3] + rng.logistic(size=20_000) > 0
    found = sh.Lasso(family="binomial", cv=folds).fit(X, y).tuning_
    near = np.sort(found.risk.argsort()[:8])
    assert np.ptp(found.risk[near]) < 1e-6
    exact = sh.Lasso(found.grid[near], family="binomial", cv=folds).fit(X, y).tuning_
    assert near[exact.chosen] == found.chosen


def with_a_late_component(rows, width, late):
    """Inputs, with the scores of their first principal component and of a late one."""
    rng, rank = np.random.default_rng(0), min(rows - 1, width)
    scores = np.linalg.qr(np.c_[np.ones(rows), rng.normal(size=(rows, rank))])[0][:, 1:]
    sizes = np.r_[4, np.full(late - 1, 2), 1, np.full(rank - late - 1, 0.05)]
    X = scores * sizes @ np.linalg.qr(rng.normal(size=(width, rank)))[0].T
    return X, np.sqrt(rows) * scores[:, 0], np.sqrt(rows) * scores[:, late], rng


@pytest.mark.parametrize("family", ["poisson", "huber(1)"])
def test_principal_components_pass_a_dip_under_other_losses(force, family):
    force("few refits")
    X, first, late, rng = with_a_late_component(100, 210, 16)
    y = rng.poisson(np.exp(2 + 0.4 * first + 0.4 * late))
    assert sh.PCR(family=family, scale="none", cv=4).fit(X, y).n_components_ > 16


@pytest.mark.parametrize(
    ("switch", "shape"), [("few loadings", (160, 330)), ("large past rank 50", (2000, 100))]
)
def test_principal_components_pass_a_dip_on_large_data(force, switch, shape):
    force(switch)
    X, first, late, rng = with_a_late_component(*shape, 45)
    y = first + late + 0.1 * rng.normal(size=len(X))
    assert sh.PCR(scale="none").fit(X, y).n_components_ > 45


def with_wild_responses(value, count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 6))
    y = X[:, :3] @ [3, -2, 1] + 0.3 * rng.normal(size=200)
    y[:count] = value
    return X, y


@pytest.mark.parametrize("rule", ["min", "1se"])
@pytest.mark.parametrize(("value", "count"), [(1e3, 1), (-1e13, 1), (1e30, 8)])
@pytest.mark.parametrize(
    ("family", "route", "criterion"),
    [("quantile", "dense", "cv"), ("huber", "streamed", "cv"), ("huber", "dense", "alo")],
)
def test_a_wild_y_does_not_decide_a_robust_tuning(family, route, criterion, value, count, rule):
    model = sh.Lasso(family=family, rule=rule, criterion=criterion, cv=5)
    routes.fit(route, model, *with_wild_responses(value, count))
    assert model.coef_[:3] == pytest.approx([3, -2, 1], abs=0.2)


@pytest.mark.parametrize("value", [1e3, 1e13])
def test_a_wild_y_does_not_decide_a_comparison(value):
    methods = [sh.PCR(1, family="huber"), sh.Lasso(family="huber", rule="1se")]
    found = sh.compare(*with_wild_responses(value, 1), methods=methods, cv=4)
    assert found.recommended == "lasso"
    assert not found.table[0]["tied"]


def test_a_rare_and_huge_effect_is_not_taken_for_wild():
    X, y = with_wild_responses(0, 0)
    X[:, 5] = np.arange(200) < 12
    assert sh.Lasso(family="quantile").fit(X, y + 1e5 * X[:, 5]).coef_[5] == pytest.approx(
        1e5, 1e-3
    )


@pytest.mark.parametrize("rule", ["min", "1se"])
@pytest.mark.parametrize(
    ("family", "far"),
    [("poisson", 30), ("gamma", -30), ("tweedie", 60), ("binomial", 90), ("cox", 30)],
)
def test_a_far_input_does_not_empty_the_model(family, far, rule):
    X, y = two_effects(family)
    row = y[:, 0].argmax() if family == "cox" else y.argmin() if far > 0 else y.argmax()
    X[row, 1] = far  # in the row whose y belies it most
    made = partial(sh.Lasso, family=family, rule=rule)
    assert made().fit(X, y).coef_[0] > 0.5 * made().fit(np.delete(X, 1, axis=1), y).coef_[0] > 0


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("criterion", ["cv", "alo"])
def test_a_far_input_is_judged_alike_by_every_route(route, criterion):
    X, y = two_effects("poisson")
    X[:, 2] *= X[:, 2] > 1
    X[0, 1], X[1, 2] = 30, 40
    made = partial(sh.Lasso, family="poisson", criterion=criterion, cv=5)
    model = routes.fit(route, made(), X, y)
    assert model.coef_[0] > 0.3
    assert model.tuning_.risk == pytest.approx(made().fit(routes.frame(X), y).tuning_.risk, 1e-5)


def test_a_far_input_does_not_decide_a_comparison():
    X, y = two_effects("poisson")
    X[0, 1] = 30
    found = sh.compare(X, y, methods=["lasso"], family="poisson", cv=5)
    assert found.table[0]["risk"] < 0.9 * found.baseline.risk


@ignore_edges
def test_a_far_input_that_y_bears_out_is_judged_as_it_is():
    X, y = with_wild_responses(0, 0)
    X[0, 0], y[0] = 30, y[0] + 3 * (30 - X[0, 0])
    folds, losses = np.arange(200) % 4, []
    for fold in range(4):
        train = folds != fold
        fit = sh.Lasso(0.75, family="quantile").fit(X[train], y[train])
        losses.append(np.abs(y[~train] - fit.predict(X[~train])).mean())
    model = sh.Lasso([1], family="quantile", cv=folds).fit(X, y)
    assert model.tuning_.risk[0] == pytest.approx(np.mean(losses))


def one_clear_effect(width):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, width))
    return X, 10 * X[:, 0] + 0.3 * rng.normal(size=40), rng


@pytest.mark.parametrize("width", [25, 60])
@pytest.mark.parametrize("route", ["wide", "sparse", "sparse rows", "frame", "streamed"])
def test_hubers_threshold_is_the_same_by_every_route(route, width):
    X, y, _ = one_clear_effect(width)
    made = partial(sh.Lasso, 5.0, family="huber")
    found = routes.fit(route, made(), X, y).family_
    assert found == made().fit(X, y).family_
    assert float(found[6:-1]) < 1


@pytest.mark.parametrize("width", [4, 25, 60])
def test_hubers_threshold_counts_a_weight_as_repeated_rows(width):
    X, y, rng = one_clear_effect(width)
    weights = rng.integers(0, 5, 40)
    rows = rng.permutation(np.arange(40).repeat(weights))
    made = partial(sh.Ridge, 1.0, family="huber")
    weighted, repeated = made().fit(X, y, weights), made().fit(X[rows], y[rows])
    assert weighted.family_ == repeated.family_
    assert weighted.coef_ == pytest.approx(repeated.coef_)


def with_few_events():
    X = np.random.default_rng(0).normal(size=(200, 5))
    return X, X[:, 0] + X[:, 1] >= np.sort(X[:, 0] + X[:, 1])[-8]


@pytest.mark.parametrize("route", ROUTES)
def test_auc_with_fewer_events_than_folds(route):
    model = routes.fit(route, sh.Lasso(family="binomial", metric="auc"), *with_few_events())
    assert model.coef_[:2].min() > 0
    assert np.isfinite([model.tuning_.risk, model.tuning_.stderr]).all()


def test_auc_is_the_mean_over_the_folds_that_have_one():
    X, y = with_few_events()
    folds, areas = np.where(y, y.cumsum() % 3, np.arange(200) % 4), []
    for fold in range(3):
        train = folds != fold
        fit = sh.Ridge(50 * train.mean(), family="binomial").fit(X[train, 1:], y[train])
        areas.append(roc_auc_score(y[~train], fit.linear_predictor(X[~train, 1:])))
    model = sh.Ridge([50], family="binomial", metric="auc", cv=folds).fit(X[:, 1:], y)
    assert 1 - model.tuning_.risk[0] == pytest.approx(np.average(areas, 0, np.bincount(folds)[:3]))


def test_a_comparison_by_auc_with_fewer_events_than_folds():
    methods = [sh.Ridge([100, 1], family="binomial", metric="auc")]
    found = sh.compare(*with_few_events(), methods=methods, metric="auc")
    assert found.recommended == "ridge"
    assert found.baseline.risk == pytest.approx(0.5)
    assert "nan" not in str(found.summary())


def test_concordance_with_fewer_events_than_folds():
    X, events = with_few_events()
    y = np.c_[np.where(events, 1.0, 2.0), events]
    assert sh.Lasso(family="cox", metric="concordance").fit(X, y).coef_[:2].min() > 0


@pytest.mark.parametrize("name", ["spline(x)", "spline(x)[slope]"])
def test_limits_on_a_spline_are_refused(name):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), columns=["x", "z", "y"])
    made = partial(sh.Ridge, 1.0, formula="y ~ spline(x) + z")
    with pytest.raises(sh.SettingError, match="monotone"):
        made(limits={name: (0, None)}).fit(table)
    assert made(limits={"z": (0, 0)}).fit(table).coef_[-1] == 0


@pytest.mark.parametrize("family", ["poisson", "huber", "cox"])
def test_wild_rows_are_judged_alike_on_a_device(family):
    X, y = two_effects(family.replace("huber", "gamma"), 100)
    X[0, 1] = 30
    if family == "huber":
        y[1] = 1e13
    made = partial(sh.Lasso, [20, 5], family=family, cv=3)
    placed = made().fit(xp.asarray(X, device=xp.Device("device1")), y)
    assert placed.tuning_.risk == pytest.approx(made().fit(X, y).tuning_.risk, 1e-6)
