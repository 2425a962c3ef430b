"""Prediction intervals cover what they say."""

import numpy as np
import pytest
from sklearn.base import clone
from tables import correlated

import shrinkage as sh


def coverage(estimator, rows, seed):
    X, y = correlated(rows + 3000, 6, seed)
    lower, upper = clone(estimator).fit(X[:rows], y[:rows]).predict_interval(X[rows:], 0.9).T
    return np.mean((lower <= y[rows:]) & (y[rows:] <= upper))


@pytest.mark.parametrize(
    "estimator",
    [
        *(sh.LeastSquares(), sh.BestSubset(), sh.Stepwise(), sh.Ridge(), sh.BayesianRidge()),
        *(sh.Lasso(), sh.ElasticNet(), sh.PCR(), sh.PLS(), sh.KernelRidge()),
        *(sh.Ridge(criterion="gcv"), sh.Lasso([3])),
    ],
    ids=str,
)
def test_ninety_percent_intervals_cover_ninety_percent(estimator):
    assert 0.88 <= np.mean([coverage(estimator, 200, seed) for seed in range(12)]) <= 0.92


def test_intervals_follow_skewed_errors():
    X, y = correlated(4000, noise=0)
    model = sh.Ridge().fit(X, y + np.random.default_rng(0).exponential(size=4000))
    offsets = model.predict_interval(X[:1], 0.9)[0] - model.predict(X[:1])
    assert offsets == pytest.approx(-np.log([0.95, 0.05]) - 1, abs=0.15)


def test_an_untuned_fit_says_how_to_get_intervals():
    X, y = correlated()
    with pytest.raises(sh.SettingError, match=r"lam=\[3\] for lam=3"):
        sh.Lasso(3).fit(X, y).predict_interval(X)


def test_a_level_beyond_the_rows_is_reported():
    X, y = correlated(20)
    with pytest.warns(sh.DataWarning, match="may cover less"):
        sh.Ridge().fit(X, y).predict_interval(X, 0.99)


def by_fifth(model, X, y, along, **given):
    lower, upper = model.predict_interval(X, 0.9, **given).T
    held = (lower <= y) & (y <= upper)
    return [held[rows].mean() for rows in np.array_split(np.argsort(along), 5)]


@pytest.mark.parametrize("model", [sh.Ridge(), sh.LeastSquares(errors="robust")], ids=str)
@pytest.mark.parametrize("follows", ["prediction", "input", "weight"])
def test_widths_follow_the_spread(model, follows, tmp_path):
    rng = np.random.default_rng(0)
    table = rng.uniform(0.2, 3, (12_000, 4))
    X, sd = table[:, :3], table[:, {"prediction": 0, "input": 2, "weight": 3}[follows]]
    y, weights = 2 * X[:, 0] + sd * rng.normal(size=len(X)), table[:, 3] ** -2
    model.fit(X[:2000], y[:2000], sample_weight=weights[:2000] if follows == "weight" else None)
    model.save(tmp_path / "model.json")
    loaded, new = sh.load(tmp_path / "model.json"), slice(2000, None)
    held = by_fifth(loaded, X[new], y[new], sd[new], sample_weight=weights[new])
    assert held == pytest.approx([0.9] * 5, abs=0.05)
    if follows == "weight":  # where it is not known, the row is like any other
        assert np.mean(by_fifth(loaded, X[new], y[new], sd[new])) == pytest.approx(0.9, abs=0.02)


def test_a_constant_spread_keeps_one_width_and_a_weight_narrows_students():
    X, y = correlated(500)
    assert np.ptp(np.diff(sh.Ridge().fit(X, y).predict_interval(X))) < 1e-9
    model = sh.LeastSquares().fit(X, y)
    light, heavy = (np.diff(model.predict_interval(X[:1], 0.9, [w])) for w in (0.25, 1))
    assert light / heavy == pytest.approx(2, rel=0.02)
    with pytest.raises(sh.DataError, match="above 0"):
        model.predict_interval(X[:1], 0.9, [0])


@pytest.mark.parametrize("kind", [sh.Ridge, sh.GLM])
def test_counts_get_whole_numbers_and_amounts_stay_positive(kind):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (6000, 2))
    amounts = np.exp(6 + X[:, 0]) * rng.exponential(size=6000)
    for family, y in ("poisson", rng.poisson(amounts)), ("gamma", amounts):
        model = kind(family=family).fit(X[:1500], y[:1500])
        ends = model.predict_interval(X, 0.9)
        assert np.all(ends > 0 if family == "gamma" else ends % 1 == 0)
        assert by_fifth(model, X, y, X[:, 0]) == pytest.approx([0.91] * 5, abs=0.05)


@pytest.mark.parametrize("family", ["poisson", "gamma", "tweedie"])
def test_a_glm_with_a_column_for_every_three_rows_still_covers(family):
    rng, held = np.random.default_rng(0), []
    for _ in range(20):
        X = rng.normal(size=(560, 20))
        mean = np.exp(2 + 0.3 * X[:, 0])
        y = {
            "poisson": rng.poisson(mean),
            "gamma": rng.gamma(3, mean / 3),
            "tweedie": rng.gamma(rng.poisson(mean**0.5), mean**0.5),
        }[family]
        lower, upper = sh.GLM(family=family).fit(X[:60], y[:60]).predict_interval(X[60:], 0.9).T
        held.append(np.mean((lower <= y[60:]) & (y[60:] <= upper)))
    assert 0.86 <= np.mean(held) <= 0.94


def test_intervals_that_failed_on_later_rows_say_so():
    X, y = correlated(600, noise=0)
    time, noise = np.arange(600), np.random.default_rng(0).normal(size=600)
    sh.Ridge().fit(X, y + noise, time=time).predict_interval(X, 0.9)
    drifting = sh.Ridge().fit(X, y + noise * np.exp(time / 200), time=time)
    with pytest.warns(sh.DataWarning, match="held only [2-6].% of the latest"):
        drifting.predict_interval(X, 0.9)
    assert "fall short" in drifting.summary()


@pytest.mark.parametrize(
    "estimator",
    [sh.Ridge(), sh.Ridge([1e4]), sh.KernelRidge([1e4], gamma=1), sh.GLM(formula="~ 1")],
    ids=str,
)
def test_intervals_hold_where_nothing_predicts(estimator):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2200, 1)), rng.normal(size=2200)
    low, high = estimator.fit(X[:200], y[:200]).predict_interval(X[200:], 0.9).T
    assert 0.85 < np.mean((low <= y[200:]) & (y[200:] <= high)) < 0.95


@pytest.mark.parametrize("size", [1e13, 1e17, 1e30])
def test_a_huge_count_lies_within_its_interval(size):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 1))
    model = sh.GLM(family="poisson").fit(x, rng.poisson(np.exp(2 + x[:, 0])))
    far = [[np.log(size) - 2]]
    (low, high), (mean,) = model.predict_interval(far, 0.9)[0], model.predict(far)
    assert 0 < low <= mean <= high < 10 * mean
