"""Each measure against a formula written out here, or another library's."""

import numpy as np
import pandas as pd
import pytest
from outcomes import deviances, drawn, indicators
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import shrinkage as sh

Z = 1.959963984540054
WEIGHTS = np.random.default_rng(1).uniform(0.2, 3, 400)


def halves(family):
    X, y = drawn(family, 800)
    return sh.Ridge(20.0, family=family).fit(X[:400], y[:400]), X[400:], y[400:]


def values(evaluation):
    return {name: value for name, (value, _, _) in evaluation.measures.items()}


def lorenz_gini(rates, actual, sizes):
    order = np.argsort(rates)
    x, y = (np.append(0, each[order].cumsum() / each.sum()) for each in (sizes, actual))
    return 1 - 2 * np.trapezoid(y, x)


def test_numbers():
    X, y = drawn("gamma", 800)
    model, X, y = sh.Ridge().fit(X[:400], y[:400]), X[400:], y[400:]
    mean, (low, high) = model.predict(X), model.predict_interval(X, 0.9).T
    given = {"sample_weight": WEIGHTS}
    assert values(model.evaluate(X, y, **given)) == pytest.approx(
        {
            "explained": metrics.r2_score(y, mean, **given),
            "actual_over_expected": WEIGHTS @ y / (WEIGHTS @ mean),
            "rmse": metrics.root_mean_squared_error(y, mean, **given),
            "mae": metrics.mean_absolute_error(y, mean, **given),
            "mape": metrics.mean_absolute_percentage_error(y, mean, **given),
            "coverage": np.average((low <= y) & (y <= high), weights=WEIGHTS),
        }
    )


@pytest.mark.parametrize("family", ["poisson", "gamma", "tweedie(1.5)"])
def test_counts_and_amounts(family):
    model, X, y = halves(family)
    found, mean = values(model.evaluate(X, y, sample_weight=WEIGHTS)), model.predict(X)
    own, null = (
        WEIGHTS @ deviances(family, np.log(each)[:, None], indicators(family, y))
        for each in (mean, np.full(400, np.average(y, weights=WEIGHTS)))
    )
    assert found["explained"] == pytest.approx(1 - own / null)
    assert found["gini"] == pytest.approx(lorenz_gini(mean, WEIGHTS * y, WEIGHTS))
    assert ("mape" in found) == (family == "gamma")


@pytest.mark.parametrize("family", ["poisson", "tweedie(1.5)"])
def test_an_exposure_is_the_weight_and_the_rest_are_totals(family):
    X, y = drawn(family, 400)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y, years=WEIGHTS)
    model = sh.Ridge(20.0, family=family).fit(table, "y", exposure="years")
    found, mean = model.evaluate(table), model.predict(table)
    totals = pd.DataFrame(found.table()).drop(columns="group")
    assert totals.sum().tolist() == pytest.approx([WEIGHTS.sum(), y.sum(), mean.sum()])
    assert totals.weight.tolist() == pytest.approx([WEIGHTS.sum() / 10] * 10, abs=3)
    assert (totals.expected / totals.weight).is_monotonic_increasing
    assert values(found)["gini"] == pytest.approx(lorenz_gini(mean / WEIGHTS, y, WEIGHTS))
    assert values(found)["explained"] == pytest.approx(model.score(table, "y"))


def test_two_classes():
    model, X, y = halves("binomial")
    chance, given = model.predict_proba(X)[:, 1], {"sample_weight": WEIGHTS}
    odds, null = logit(chance), np.full(400, np.average(y, weights=WEIGHTS))
    refit = LogisticRegression(C=1e12, tol=1e-10).fit(odds[:, None], y, **given)
    shift = minimize_scalar(lambda a: metrics.log_loss(y, expit(odds + a), **given)).x
    own, null = (metrics.log_loss(y, each, **given) for each in (chance, null))
    assert values(model.evaluate(X, y, **given)) == pytest.approx(
        {
            "explained": 1 - own / null,
            "actual_over_expected": WEIGHTS @ y / (WEIGHTS @ chance),
            "auc": metrics.roc_auc_score(y, chance, **given),
            "brier": metrics.brier_score_loss(y, chance, **given),
            "calibration_slope": refit.coef_.item(),
            "calibration_intercept": shift,
        },
        abs=1e-6,
    )


def test_the_interval_of_the_auc_is_delongs():
    model, X, y = halves("binomial")
    eta = model.linear_predictor(X)
    wins = eta[y == 1, None] > eta[y == 0]
    variance = sum(each.var(ddof=1) / len(each) for each in (wins.mean(0), wins.mean(1)))
    expected = wins.mean() + Z * np.sqrt(variance) * np.array([0, -1, 1])
    assert model.evaluate(X, y).measures["auc"] == pytest.approx(expected)


def test_many_classes():
    model, X, y = halves("multinomial")
    found, chances = values(model.evaluate(X, y, sample_weight=WEIGHTS)), model.predict_proba(X)
    assert found["accuracy"] == pytest.approx(WEIGHTS @ (model.predict(X) == y) / WEIGHTS.sum())
    squares = ((np.eye(3)[y] - chances) ** 2).sum(axis=1)
    assert found["brier"] == pytest.approx(np.average(squares, weights=WEIGHTS))
    auc = metrics.roc_auc_score(y, chances, sample_weight=WEIGHTS, multi_class="ovr")
    assert found["auc"] == pytest.approx(auc)


def followed(rows, random):
    x = random.standard_normal((rows, 2))
    death, lost = random.exponential(np.exp(-x @ [0.8, -0.4])), random.exponential(2, rows)
    return x, np.column_stack([np.minimum(death, lost), death <= lost])


def kaplan_meier(times, events, at):
    """Just before each of `at`."""
    shares = [1 - WEIGHTS[times == t].sum() / WEIGHTS[times >= t].sum() for t in times[events]]
    return np.array([np.prod(np.array(shares)[times[events] < t]) for t in at])


def test_survival():
    random = np.random.default_rng(0)
    model = sh.GLM(family="cox").fit(*followed(100, random))
    X, y = followed(400, random)
    found = values(model.evaluate(X, y, sample_weight=WEIGHTS, times=[0.5]))
    eta, time, died = model.predict(X), y[:, 0], y[:, 1] > 0
    pairs = np.outer(WEIGHTS * died, WEIGHTS) * (time[:, None] < time)
    assert found["concordance"] == pytest.approx(pairs[eta[:, None] > eta].sum() / pairs.sum())

    def loss(slope):
        at_risk = (time[:, None] <= time) @ (WEIGHTS * np.exp(slope * eta))
        return (WEIGHTS * died) @ (np.log(at_risk) - slope * eta)

    assert found["calibration_slope"] == pytest.approx(minimize_scalar(loss).x, abs=1e-6)
    surviving = model.predict_survival(X, [0.5])[:, 0]
    known = WEIGHTS * (died | (time > 0.5)) / kaplan_meier(time, ~died, np.minimum(time, 0.5))
    brier = known @ ((time > 0.5) - surviving) ** 2 / WEIGHTS.sum()
    assert found["brier(0.5)"] == pytest.approx(brier)
    level = (1 - kaplan_meier(time, died, [0.5])[0]) / np.average(1 - surviving, weights=WEIGHTS)
    assert found["actual_over_expected(0.5)"] == pytest.approx(level)


def population(family, rows, random):
    if family == "cox":
        return followed(rows, random)
    X = random.standard_normal((rows, 2))
    eta = X @ [0.8, -0.4]
    draws = {
        "gaussian": lambda: 10 + eta + random.standard_normal(rows),
        "poisson": lambda: random.poisson(np.exp(eta / 2)),
        "binomial": lambda: (random.random(rows) < expit(eta)).astype(int),
        "multinomial": lambda: (np.outer(eta, [1, 0, -1]) + random.gumbel(size=(rows, 3))).argmax(
            1
        ),
    }
    return X, draws[family]()


@pytest.mark.parametrize("family", ["gaussian", "poisson", "binomial", "multinomial", "cox"])
def test_the_intervals_cover(family):
    random, options = np.random.default_rng(0), {"times": [0.5]} if family == "cox" else {}
    model = sh.GLM(family=family).fit(*population(family, 200, random))
    truth = values(model.evaluate(*population(family, 400_000, random), **options))
    hits = []
    for _ in range(600):
        rows, weights = population(family, 500, random), random.uniform(0.5, 2, 500)
        found = model.evaluate(*rows, sample_weight=weights, **options).measures
        hits.append({name: low <= truth[name] <= high for name, (_, low, high) in found.items()})
    shares = pd.DataFrame(hits).mean()
    assert shares.between(0.92, 0.98).all(), shares


@pytest.mark.parametrize("family", ["gaussian", "poisson", "binomial", "multinomial"])
def test_more_rows_than_are_kept(family):
    """Sums are exact. Ranks come from fine bins, and coverage from a sample."""
    random = np.random.default_rng(0)
    model = sh.GLM(family=family).fit(*population(family, 200, random))
    X, y = population(family, 300_000, random)
    found = values(model.evaluate(X, y))
    if family in ("gaussian", "poisson"):
        assert found["explained"] == pytest.approx(model.score(X, y), rel=1e-9)
        assert found["mae"] == pytest.approx(np.abs(y - model.predict(X)).mean(), rel=1e-9)
        return
    chances = model.predict_proba(X)
    null = metrics.log_loss(y, np.tile(np.bincount(y) / len(y), (len(y), 1)))
    assert found["explained"] == pytest.approx(1 - metrics.log_loss(y, chances) / null, rel=1e-9)
    chances = chances[:, 1] if family == "binomial" else chances
    auc = metrics.roc_auc_score(y, chances, multi_class="ovr")
    assert found["auc"] == pytest.approx(auc, abs=1e-6)
