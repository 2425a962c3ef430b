"""The default standard errors, tests and criteria find no effect in noise."""

import warnings

import numpy as np
import pytest
import routes
from scipy.special import expit
from tables import assert_close, correlated, weights_for

import shrinkage as sh
from shrinkage.cli import main

_rng = np.random.default_rng(0)
X, NOISE = _rng.normal(size=(300, 5)), _rng.normal(size=300)
MEAN, TRIALS = np.exp(2 + 0.5 * X[:, 1]), _rng.integers(10, 40, 300)
COUNTS, WILD_COUNTS = _rng.poisson(MEAN), _rng.poisson(MEAN * _rng.exponential(size=300))
SHARES = _rng.binomial(TRIALS, expit(X[:, 1])) / TRIALS
WILD_SHARES = _rng.binomial(TRIALS, expit(X[:, 1] + NOISE)) / TRIALS
LABELS = _rng.random(300) < expit(X[:, 1])
TIMES = np.c_[_rng.exponential(1 / MEAN), np.ones(300)]


def hc3(X, curvature, scores):
    A = np.column_stack([np.ones(len(X)), X])
    effects = A @ np.linalg.inv(A.T * curvature @ A)
    leverages = curvature * (A * effects).sum(axis=1)
    return np.linalg.norm(effects.T * scores / (1 - leverages), axis=1)[1:]


@pytest.mark.parametrize(
    ("family", "y", "weights"),
    [
        (None, X[:, 1] + NOISE, None),
        ("huber", X[:, 1] + NOISE, None),
        ("poisson", COUNTS, None),
        ("gamma", _rng.gamma(3, MEAN), None),
        ("binomial", SHARES, TRIALS),
        ("binomial", LABELS, TRIALS),
        ("cox", TIMES, TRIALS),
    ],
)
def test_well_behaved_data_keeps_the_classical_errors(family, y, weights):
    auto, classical = (
        sh.GLM(family=family, errors=errors).fit(X, y, weights) for errors in ("auto", "classical")
    )
    assert auto.errors_ == "classical"
    assert np.array_equal(auto.pvalues_, classical.pvalues_)
    assert "robust" not in auto.summary().replace("robust deviations", "")


@pytest.mark.parametrize("route", ["dense", "wide", "sparse", "streamed"])
@pytest.mark.parametrize(
    ("family", "y", "weights", "reason"),
    [
        (None, NOISE * X[:, 0], None, "spread"),
        (None, NOISE * np.exp(0.5 * X[:, 0]), None, "spread"),
        (None, NOISE, weights_for(NOISE), "weights are not whole"),
        ("poisson", WILD_COUNTS, None, "counts are overdispersed"),
        ("poisson", COUNTS, weights_for(NOISE), "weights are not whole"),
        ("binomial", WILD_SHARES, TRIALS, "shares are overdispersed"),
    ],
)
def test_other_data_gets_hc3_and_is_told_why(route, family, y, weights, reason):
    model = routes.fit(route, sh.GLM(family=family), X, y, sample_weight=weights)
    eta, weights = model.intercept_ + X @ model.coef_, np.ones(300) if weights is None else weights
    mean = {None: eta, "poisson": np.exp(eta), "binomial": expit(eta)}[family]
    variance = {None: 1, "poisson": mean, "binomial": mean * (1 - mean)}[family]
    assert_close(model.stderr_, hc3(X, weights * variance, weights * (y - mean)), 1e-7)
    assert model.errors_ == "robust"
    assert reason in model.errors_reason_


def test_amounts_of_unequal_spread_get_the_observed_information():
    shape = 1 / (0.05 + X[:, 0] ** 2 / 2)
    y = np.random.default_rng(0).gamma(shape, MEAN / shape)
    model = sh.GLM(family="gamma").fit(X, y)
    relative = y / model.predict(X)
    assert_close(model.stderr_, hc3(X, relative, relative - 1), 1e-7)


def test_cox_with_fractional_weights_has_the_robust_errors_of_coxph():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 1))
    y = np.c_[np.ceil(rng.exponential(2 * np.exp(-x[:, 0]))), np.ones(400)]
    model = sh.GLM(family="cox").fit(x, y, rng.uniform(1, 10, 400))
    assert model.stderr_ * (399 / 400) ** 0.5 == pytest.approx([0.0619229], rel=1e-5)


def test_few_events_widen_those_errors():
    auto, plain = (
        sh.GLM(family="cox", errors=errors).fit(X[:50], TIMES[:50], weights_for(X[:50]))
        for errors in ("auto", "robust")
    )
    assert np.all(auto.stderr_ > plain.stderr_)


def test_two_classes_get_the_same_errors_from_either_family():
    two, many = (
        sh.GLM(family=family).fit(X, LABELS, weights_for(X))
        for family in ("binomial", "multinomial")
    )
    assert_close(2 * many.stderr_[1], two.stderr_, 1e-7)


def test_a_whole_weight_on_a_count_is_still_a_repeated_row():
    copies = np.arange(300) % 3 + 1
    weighted = sh.GLM(family="poisson").fit(X, WILD_COUNTS, copies)
    repeated = sh.GLM(family="poisson").fit(X.repeat(copies, 0), WILD_COUNTS.repeat(copies))
    assert weighted.errors_ == "robust"
    assert_close(weighted.stderr_, repeated.stderr_, 1e-7)


def test_a_level_of_one_row_keeps_the_noise_of_that_row():
    inputs, y = np.c_[X, np.arange(300) == 0], NOISE * X[:, 0]
    model = sh.LeastSquares().fit(inputs, y)
    assert model.errors_ == "robust"
    assert model.stderr_[-1] == pytest.approx(model.sigma2_**0.5, rel=0.05)


@pytest.mark.parametrize("family", [None, "poisson"])
def test_groups_are_clusters(family):
    auto, cluster = (
        sh.GLM(family=family, errors=errors).fit(X, COUNTS, groups=np.arange(300) % 50)
        for errors in ("auto", "cluster")
    )
    assert (auto.errors_, auto.dof_) == ("cluster", 49)
    assert_close(auto.pvalues_, cluster.pvalues_)


@pytest.mark.parametrize("route", ["dense", "streamed"])
def test_stretches_of_time_are_clusters(route):
    slow = np.apply_along_axis(np.convolve, 0, np.c_[X, NOISE], np.ones(8), "same")
    inputs, y, time = slow[:, :5], slow[:, 5], np.arange(300)
    auto = routes.fit(route, sh.LeastSquares(), inputs, y, time=time)
    cluster = sh.LeastSquares(errors="cluster").fit(inputs, y, groups=time // 15)
    assert (auto.errors_, auto.dof_) == ("cluster", 19)
    assert_close(auto.stderr_, cluster.stderr_)


@pytest.mark.filterwarnings("ignore::shrinkage.RankWarning")
def test_a_fit_with_no_coefficient_has_no_error():
    model = sh.GLM(family="poisson", fit_intercept=False).fit(0 * X, WILD_COUNTS, weights_for(X))
    assert np.isnan(model.stderr_).all()


def test_a_long_stream_is_read_again_only_for_robust_errors(tmp_path):
    inputs, y = correlated(12_000, 3)
    table = routes.frame(inputs)
    table.to_parquet(tmp_path / "rows.parquet")
    stream, unequal = sh.scan(tmp_path / "rows.parquet", batch_rows=5000), y * inputs[:, 2]
    with warnings.catch_warnings(action="error"):
        assert sh.LeastSquares().fit(stream, y).errors_ == "classical"
    with pytest.warns(sh.RereadWarning, match="robust standard errors"):
        streamed = sh.LeastSquares().fit(stream, unequal)
    assert_close(streamed.stderr_, sh.LeastSquares(errors="robust").fit(table, unequal).stderr_)


def test_the_command_and_the_model_file_say_which_errors_were_used(tmp_path, capsys):
    routes.frame(X).assign(y=WILD_COUNTS).to_csv(file := tmp_path / "rows.csv", index=False)
    command = ["fit", "glm", str(file), "--target", "y", "--family", "poisson"]
    assert not main([*command, "--save", str(tmp_path / "model.json")])
    loaded, said = sh.load(tmp_path / "model.json"), "robust, because the counts are overdispersed"
    assert (loaded.errors, loaded.errors_) == ("auto", "robust")
    assert said in " ".join(capsys.readouterr().out.split())
    assert said in " ".join(loaded.summary().split())


@pytest.mark.parametrize(
    "settings",
    [{"criterion": "bic"}, {"p_value": 0.005}, {"p_value": 0.005, "direction": "backward"}],
    ids=str,
)
@pytest.mark.parametrize(
    ("family", "y", "weights"),
    [
        ("poisson", WILD_COUNTS, None),
        ("binomial", WILD_SHARES, TRIALS),
        ("binomial", LABELS, 20 * weights_for(X)),
        ("binomial", LABELS, weights_for(X) / 300),
        ("cox", TIMES, 20 * weights_for(X)),
    ],
)
def test_selection_allows_for_the_dispersion(settings, family, y, weights):
    inputs = np.c_[X, np.random.default_rng(1).normal(size=(300, 15))]
    selected = sh.Stepwise(family=family, **settings).fit(inputs, y, weights).selected_
    assert 1 in selected
    assert len(selected) <= 2  # BIC lets in one of 19 noise columns about a quarter of the time


def test_it_does_so_with_more_columns_than_rows():
    inputs = np.c_[X, np.random.default_rng(1).normal(size=(300, 320))]
    for model in sh.Lasso(criterion="bic"), sh.Stepwise(p_value=1e-4):
        assert model.set_params(family="poisson").fit(inputs, WILD_COUNTS).selected_ == [1]


def test_counts_that_keep_to_their_family_keep_the_usual_criterion():
    model = sh.Stepwise(family="poisson", criterion="bic").fit(X, COUNTS)
    want = model.deviance_ + (model.size_ + 1) * np.log(300)
    assert model.tuning_.risk.min() == pytest.approx(want)
