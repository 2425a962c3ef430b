"""Cox's model, against its partial likelihood written out one event at a time."""

import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import routes
from scipy.special import logsumexp, softmax

import shrinkage as sh
from shrinkage import cli
from shrinkage.design.folds import make_folds
from shrinkage.losses.cox import Cox
from shrinkage.table.intake.inputs import Inputs
from shrinkage.table.readings import readings


def drawn(rows=120, columns=5, late=False, seed=0):
    """With many ties."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, columns)) + random.standard_normal((rows, 1))
    fails = random.exponential(12 * np.exp(0.7 * X[:, 1] - 0.8 * X[:, 0]))
    leaves = random.exponential(25, rows)
    y = np.c_[np.ceil(np.minimum(fails, leaves)), fails <= leaves]
    start = np.floor(y[:, 0] * random.random(rows)) * (random.random(rows) < 0.7)
    return X * np.geomspace(0.1, 30, columns) + 2, np.c_[start, y] if late else y


def partial(eta, y, weights=None, strata=0, efron=True):
    """−2 log partial likelihood, and −½ its gradient in η."""
    weights = np.ones(len(y)) if weights is None else weights
    start, (stop, event) = y[:, 0] if y.shape[1] == 3 else -np.inf, y[:, -2:].T
    strata, residuals = np.broadcast_to(strata, len(y)), weights * event
    half = -residuals @ eta
    for stratum, time in set(zip(strata[event == 1], stop[event == 1], strict=True)):
        at_risk = (strata == stratum) & (start < time) & (stop >= time)
        failing = at_risk & (stop == time) & (event == 1)
        for gone in np.arange(failing.sum()) / failing.sum():
            logs = (eta + np.log(weights * (1 - efron * gone * failing)))[at_risk]
            half += weights[failing].mean() * logsumexp(logs)
            residuals[at_risk] -= weights[failing].mean() * softmax(logs)
    return 2 * half, residuals


def miss(coef, X, y, lam=0, ridge=0, weights=None, offset=0, factors=1, **how):
    """The worst failure of the optimality conditions with scale="sd", for each row's weight."""
    centred = X - np.average(X, axis=0, weights=weights)
    sds = np.sqrt(np.average(centred**2, axis=0, weights=weights))
    theta, residuals = coef * sds, partial(centred @ coef + offset, y, weights, **how)[1]
    gradient, limits = 2 * residuals @ (centred / sds) - 2 * ridge * factors * theta, lam * factors
    misses = np.where(theta, abs(gradient - limits * np.sign(theta)), abs(gradient) - limits)
    return misses.max() / len(y)


@pytest.mark.parametrize("route", routes.ROUTES)
@pytest.mark.parametrize("late", [False, True])
def test_weights_offsets_strata_and_kept_columns_on_every_route(route, late, as_if_large):
    X, y = drawn(late=late)
    random, factors = np.random.default_rng(1), np.array([1, 2, 0.5, 0, 1])
    weights, offset = random.uniform(0.2, 3, len(y)), random.normal(0, 0.5, len(y))
    strata = random.choice(list("abc"), len(y))
    for kind, given, lam, ridge, family in (
        (sh.GLM, (), 0, 0, "cox"),
        (sh.Ridge, (4,), 0, 4, "cox(breslow)"),
        (sh.ElasticNet, (19, 4), 19, 4, "cox(efron)"),
    ):
        estimator = kind(*given, family=family, scale="sd", penalty_factor=factors)
        fit = routes.fit(
            route, estimator, X, y, sample_weight=weights, offset=offset, strata=strata
        )
        how = {"strata": strata, "efron": "breslow" not in family}
        assert miss(fit.coef_, X, y, lam, ridge, weights, offset, factors, **how) < 1e-9
        assert fit.deviance_ == pytest.approx(partial(X @ fit.coef_ + offset, y, weights, **how)[0])
        assert fit.intercept_ == 0


@pytest.mark.parametrize("shape", [(120, 5), (40, 90)])
@pytest.mark.parametrize("kind", [sh.Lasso, sh.Ridge])
def test_an_automatic_path_and_its_risk(kind, shape, as_if_large):
    (X, y), folds = drawn(*shape), np.arange(shape[0]) % 3
    fit = kind(family="cox", scale="sd", cv=folds).fit(X, y)
    assert miss(fit.coef_, X, y, *((fit.lam_, 0) if kind is sh.Lasso else (0, fit.lam_))) < 1e-9
    for lam, deviance in [*zip(fit.path_.grid, fit.path_.deviance, strict=True)][1::15]:
        own = kind(lam, family="cox", scale="sd").fit(X, y)
        assert miss(own.coef_, X, y, *((lam, 0) if kind is sh.Lasso else (0, lam))) < 1e-9
        assert deviance == pytest.approx(own.deviance_, abs=2e-3 * fit.path_.deviance[0])
    total = 0
    for train in (folds != fold for fold in range(3)):
        own = kind(fit.lam_ * train.mean(), family="cox", scale="sd").fit(X[train], y[train])
        total += partial(X @ own.coef_, y)[0] - partial(X[train] @ own.coef_, y[train])[0]
    assert fit.tuning_.risk.min() == pytest.approx(total / len(y), rel=1e-5)


def test_a_small_penalty_with_more_columns_than_events():
    X, y = drawn(30, 60)
    fit = sh.Lasso(1e-3, family="cox", scale="sd").fit(X, y)
    assert miss(fit.coef_, X, y, 1e-3) < 1e-9


def test_a_concave_path_ends_where_it_orders_the_events():
    X, y = drawn(30, 60)
    with pytest.warns(sh.SeparationWarning, match="fail first"):
        sh.MCP(0.1, family="cox").fit(X, y)


def test_row_order_units_and_repeated_rows():
    X, y = drawn(late=True)
    lasso, random = sh.Lasso(5, family="cox(breslow)"), np.random.default_rng(0)
    times, order = random.integers(0, 4, len(y)), random.permutation(len(y))
    weighted = lasso.fit(X, y, sample_weight=times).coef_
    assert lasso.fit(X.repeat(times, 0), y.repeat(times, 0)).coef_ == pytest.approx(weighted)
    plain, units = sh.Lasso(5, family="cox").fit(X, y), np.array([1e4, 1, 1, 1, 1])
    moved = X * units + [0, 1e4, 0, 0, 0]
    other = sh.Lasso(5, family="cox").fit(moved[order], y[order])
    assert other.coef_ * units == pytest.approx(plain.coef_)
    assert other.predict_survival(moved, [3, 9]) == pytest.approx(plain.predict_survival(X, [3, 9]))


@pytest.mark.parametrize("late", [False, True])
def test_a_huge_linear_predictor_does_not_overflow(late):
    X, y = drawn(late=late)
    offset = 900.0 * np.select([y[:, -2] <= 2, y[:, -2] > 15], [2, -1], 0)
    fit = sh.Ridge(1, family="cox", scale="sd").fit(X, y, offset=offset)
    assert miss(fit.coef_, X, y, 0, 1, offset=offset) < 1e-8
    assert fit.deviance_ == pytest.approx(partial(X @ fit.coef_ + offset, y)[0])


def test_standard_errors_classical_and_robust():
    (X, y), step = drawn(60, 3, late=True), 1e-5
    fit, robust = (
        sh.GLM(family="cox(breslow)", errors=x).fit(X, y) for x in ("classical", "robust")
    )

    def score(change=0, weights=None):
        return partial(X @ (fit.coef_ + change), y, weights, efron=False)[1] @ X

    inverse = np.linalg.inv([(score(-d) - score(d)) / (2 * step) for d in step * np.eye(3)])
    assert fit.stderr_ == pytest.approx(np.sqrt(inverse.diagonal()), rel=1e-5)
    pulls = [(score(0, 1 + d) - score()) / step @ inverse for d in step * np.eye(60)]
    assert robust.stderr_ == pytest.approx(np.sqrt(np.square(pulls).sum(0) * 60 / 57), rel=1e-4)


def test_columns_that_separate_or_that_the_strata_hold():
    X, y = drawn()
    with pytest.warns(sh.SeparationWarning, match="fail first.*x5"):
        sh.GLM(family="cox").fit(np.c_[X, 1 - y[:, 1]], y)
    strata = np.arange(len(y)) % 2
    with pytest.warns(sh.RankWarning, match="x5"):
        fit = sh.GLM(family="cox").fit(np.c_[X, strata], y, strata=strata)
    plain = sh.GLM(family="cox").fit(X, y, strata=strata)
    assert fit.coef_ == pytest.approx([*plain.coef_, 0], abs=1e-8)
    assert fit.stderr_ == pytest.approx([*plain.stderr_, np.nan], nan_ok=True)


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_stepwise_refits(direction):
    X, y = drawn()
    fit = sh.Stepwise(p_value=0.001, direction=direction, family="cox").fit(X, y)
    assert fit.selected_ == [0, 1]
    assert fit.coef_[:2] == pytest.approx(sh.GLM(family="cox").fit(X[:, :2], y).coef_)


def test_concordance_and_survival_curves(tmp_path):
    X, y = drawn(late=True)
    X, random = np.round(X[:, :2] * [5, 1]), np.random.default_rng(0)
    weights, strata = random.uniform(0.5, 2, len(y)), random.choice(["u", "v"], len(y))
    sh.GLM(family="cox").fit(X, y, sample_weight=weights, strata=strata).save(tmp_path / "m.json")
    fit = sh.load(tmp_path / "m.json")
    eta, (start, stop, event) = fit.predict(X), y.T
    at_risk = (strata[:, None] == strata) & (start < stop[:, None]) & (stop >= stop[:, None])
    outlived = at_risk & ~((stop == stop[:, None]) & (event == 1))
    pairs = outlived * np.outer(weights * event, weights)
    right = (1 + np.sign(eta[:, None] - eta)) / 2
    assert fit.score(X, y, weights, strata=strata) == pytest.approx(
        np.average(right, weights=pairs)
    )
    steps, times = weights * event / (at_risk @ (weights * np.exp(eta))), [0.5, 4, 7.5, 1e9]
    hazards = (strata[:, None] == strata) @ (steps[:, None] * (stop[:, None] <= times))
    expected = np.exp(-hazards * np.exp(eta)[:, None])
    assert fit.predict_survival(X, times, strata) == pytest.approx(expected)
    with pytest.raises(sh.SettingError, match="new rows need them"):
        fit.predict_survival(X, times)
    with pytest.raises(sh.DataError, match="'w', in row"):
        fit.predict_survival(X[:1], times, ["w"])


@pytest.mark.parametrize("groups", [None, np.arange(120) // 2])
def test_folds_share_out_the_events(groups):
    X, y = drawn()
    y[:, 1] = np.isin(np.arange(120), np.random.default_rng(0).choice(60, 10, replace=False) * 2)
    source = next(readings(Inputs(X, y, groups=groups, loss=Cox()), "error", True, False))
    assert np.bincount(make_folds(5, source, 0).label(source.loaded), y[:, 1]).tolist() == [2] * 5


def table():
    X, y = drawn(late=True)
    found = routes.frame(X).assign(start=y[:, 0], stop=y[:, 1], died=y[:, 2] == 1)
    return found.assign(ward=np.resize(list("pqr"), len(y)), site=np.resize([7, 8], len(y)))


def test_a_stream_is_loaded_or_refused(force, tmp_path):
    rows, lasso = table(), sh.Lasso(4, family="cox", formula="start + stop + died ~ .")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    plain = lasso.fit(rows, strata="site")
    coef, score = plain.coef_, plain.score(rows)
    streams = dd.from_pandas(rows, 3), sh.scan(tmp_path / "rows.csv", batch_rows=50)
    for stream in streams:
        assert lasso.fit(stream, strata="site").coef_ == pytest.approx(coef)
        assert lasso.score(stream) == pytest.approx(score)
    force("no room")
    for stream in streams:
        with pytest.raises(sh.TooLargeError, match="cannot be streamed, because each event"):
            lasso.fit(stream, strata="site")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda y: y * [1, 1, 0], "No row has an event"),
        (lambda y: y + np.eye(120, 3, -7) * [999, 0, 0], "stop after it starts, but row 7"),
        (lambda y: y[:, [2, 1]], "event last"),
        (lambda y: y[:, 1], "needs the columns"),
        (lambda y: np.where(np.eye(120, 3, -2) * [0, 1, 0], np.nan, y), "row 3"),
    ],
)
def test_a_bad_target_is_refused(change, words):
    X, y = drawn(late=True)
    with pytest.raises(sh.DataError, match=words):
        sh.GLM(family="cox").fit(X, change(y))


def test_on_the_command_line(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (rows := table()).assign(id=np.arange(120) // 2).to_csv("rows.csv", index=False)
    shared = "rows.csv --family cox --target start,stop,died --strata site --groups id --cv 4"
    more = "--metric concordance --holdout 0.3 --report page.html"
    assert cli.main(f"compare {shared} {more}".split()) == 0
    assert "concordance" in capsys.readouterr().out
    assert "Survival by risk group" in (tmp_path / "page.html").read_text()
    assert cli.main(f"fit lasso {shared} --test rows.csv --save m.json --json".split()) == 0
    fit, tested = sh.load("m.json"), json.loads(capsys.readouterr().out)["test"]
    assert tested["concordance"] == pytest.approx(fit.score(rows, ["start", "stop", "died"]))
    assert cli.main(["predict", "m.json", "rows.csv", "--times", "3,9", "--output", "out.csv"]) == 0
    written = pd.read_csv("out.csv")[["survival_3", "survival_9"]].to_numpy()
    assert written == pytest.approx(fit.predict_survival(rows, [3, 9]))


def test_small_weights_give_a_deviance_below_zero_and_the_same_model():
    X, y = drawn()
    weights = np.full(len(y), 1e-3)
    plain = sh.Lasso(family="cox", cv=4).fit(X, y)
    light = sh.Lasso(family="cox", cv=4).fit(X, y, sample_weight=weights)
    assert light.deviance_ < 0
    assert light.deviance_ == pytest.approx(partial(X @ light.coef_, y, weights)[0])
    assert light.coef_ == pytest.approx(plain.coef_, abs=1e-7)


def test_long_times_do_not_tie_the_short_ones():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    times, events = np.exp(4 * X[:, 0] + rng.normal(size=200)), np.ones(200)
    by_rank = sh.GLM(family="cox").fit(X, np.column_stack([1 + times.argsort().argsort(), events]))
    model = sh.GLM(family="cox").fit(X, np.column_stack([times, events]))
    assert model.deviance_ == pytest.approx(by_rank.deviance_, rel=1e-9)
