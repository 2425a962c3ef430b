"""Targets, strata and events follow the one rule of levels, and labels come back as given."""

import io
from datetime import date
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from tables import assert_close

import shrinkage as sh
from shrinkage.cli import main


def classed(labels, rows=90):
    x = np.linspace(-3, 3, rows)
    return pd.DataFrame({"x": x, "y": pd.Series(labels).repeat(rows // len(labels)).array})


def routes(table, folder):
    table.to_parquet(folder / "t.parquet")
    table.to_csv(folder / "t.csv", index=False)
    yield table
    yield pl.from_pandas(table)
    yield dd.from_pandas(table, npartitions=3)
    yield sh.scan(folder / "t.parquet", batch_rows=25)
    yield sh.scan(folder / "t.csv")


def test_spaces_round_a_label_do_not_count(tmp_path):
    table = classed(["calm", "fire", " fire  "])
    fits = [sh.Ridge(1, family="binomial").fit(X, "y") for X in routes(table, tmp_path)]
    for model in fits:
        assert list(model.classes_) == ["calm", "fire"]
        assert_close(model.coef_, fits[0].coef_)
        assert model.score(table, "y") > 0.95


def test_codes_that_are_named_as_categorical_stay_apart(tmp_path):
    codes = ["250.1", "250.10", "401.9"]
    classed(codes).to_csv(tmp_path / "t.csv", index=False)
    table = sh.scan(tmp_path / "t.csv", categorical=["y"])
    model = sh.Ridge(1, family="multinomial").fit(table, "y")
    assert list(model.classes_) == codes
    assert model.score(table, "y") > 0.9


def test_long_ids_are_classes_and_levels_of_their_own(tmp_path):
    ids = [10**17, 10**17 + 1, 10**17 + 2]
    table = classed(ids)
    means = table.groupby("y").x.transform("mean")
    for X in routes(table, tmp_path):
        assert sh.Ridge(1, family="multinomial").fit(X, "y").classes_.tolist() == ids
        model = sh.LeastSquares(formula="x ~ C(y)").fit(X)
        assert_close(model.predict(table), means)
        assert_close(model.predict(sh.scan(tmp_path / "t.csv")), means)


@pytest.mark.parametrize(
    "labels",
    [
        [2**63 + 1, 2**63 + 2, 3],
        [" a", " b", " c"],
        [b"x", b"y", b"\xff"],
        [Decimal("0.70"), Decimal("2.30"), Decimal("19.99")],
        [date(2020, 1, 1), date(2021, 1, 1), date(2022, 1, 1)],
        pd.date_range("2020-01-01", periods=3, freq="7h"),
        pd.date_range("2020-01-01", periods=3, tz="Europe/Berlin"),
        pd.to_timedelta([1, 2, 30], unit="D"),
        pd.period_range("2020-01", periods=3, freq="M"),
        pd.cut([1, 7, 20], [0, 5, 10, 100]),
        [1.0, 2.0, 3.0],
        [1, "a", "b"],
    ],
    ids=lambda labels: type(labels[0]).__name__,
)
def test_labels_come_back_as_given(labels, tmp_path):
    table = classed(labels)
    named, apart = (sh.Ridge(0.1, family="multinomial") for _ in range(2))
    named.fit(table, "y").save(tmp_path / "m.json")
    bare = sh.Ridge(0.1, family="multinomial").fit(table[["x"]], table.y.array)
    apart.fit(table[["x"]], table.y.to_numpy())
    for model in named, apart, bare, sh.load(tmp_path / "m.json"):
        assert np.mean(table.y == model.predict(table)) > 0.9
        assert model.score(table, "y") == np.mean(table.y == model.predict(table))


@pytest.mark.parametrize(
    ("family", "labels"), [("binomial", [0.25, 0.75]), ("multinomial", [0.25, 0.5, 0.75])]
)
def test_categorical_fractions_are_labels(family, labels, tmp_path):
    table = classed(pd.Categorical(labels))
    table.to_parquet(tmp_path / "t.parquet")
    for X in table, dd.from_pandas(table, 2), sh.scan(tmp_path / "t.parquet", categorical=["y"]):
        assert sh.Ridge(1, family=family).fit(X, "y").classes_.tolist() == labels


def test_a_decimal_level_keeps_its_digits():
    table = classed([Decimal("0.70"), Decimal("2.30"), Decimal("19.99")])
    terms = sh.Ridge(1, formula="x ~ C(y)").fit(table).terms_
    assert terms == ["C(y)[0.7]", "C(y)[2.3]", "C(y)[19.99]"]


@pytest.fixture
def trials():
    rng = np.random.default_rng(3)
    table, count = pd.DataFrame({"x": rng.normal(size=120)}), rng.integers(0, 7, 120)
    table["won"] = rng.binomial(count, 1 / (1 + np.exp(1 - table.x)))
    return table.assign(lost=count - table.won)


def test_two_columns_of_counts_are_successes_and_failures(trials, tmp_path):
    x = np.r_[trials.x.repeat(trials.won), trials.x.repeat(trials.lost)][:, None]
    y = np.repeat([1, 0], [trials.won.sum(), trials.lost.sum()])
    want = sh.GLM(family="binomial", errors="classical").fit(x, y)
    model = sh.GLM(family="binomial", errors="classical", formula="won + lost ~ x")
    for X in routes(trials, tmp_path):
        assert_close([model.fit(X).coef_, model.stderr_], [want.coef_, want.stderr_])
        assert_close(model.score(X), want.score(x, y))
    counts = trials[["won", "lost"]].to_numpy()
    assert_close(sh.GLM(family="binomial").fit(trials[["x"]], counts).coef_, want.coef_)


def test_counts_on_the_command_line(trials, tmp_path, capsys):
    trials.to_csv(path := str(tmp_path / "t.csv"), index=False)
    flags = "--target=won,lost", "--family=binomial", f"--test={path}", "--json"
    assert main(["fit", "glm", path, *flags]) == 0
    found = pd.read_json(io.StringIO(capsys.readouterr().out), typ="series")
    model = sh.GLM(family="binomial", formula="won + lost ~ x").fit(trials)
    assert_close([found.coef["x"], found.test["accuracy"]], [*model.coef_, model.score(trials)])


@pytest.mark.parametrize(
    ("family", "change", "message"),
    [
        ("multinomial", {}, "one column of labels"),
        ("binomial", {"lost": "no"}, "one column of labels, or two of counts"),
        ("binomial", {"lost": 0.5}, "'lost' is 0.5 in row 0"),
        ("binomial", {"lost": -1}, "'lost' is -1 in row 0"),
    ],
)
def test_any_other_second_target_is_refused(trials, family, change, message):
    with pytest.raises(sh.DataError, match=message):
        sh.GLM(family=family).fit(trials.assign(**change), ["won", "lost"])


@pytest.fixture
def patients():
    rng = np.random.default_rng(5)
    table = pd.DataFrame({"x": rng.normal(size=120), "site": np.tile(["01", "02"], 60)})
    fails, leaves = rng.exponential(300 * np.exp(-0.7 * table.x)), rng.uniform(50, 700, 120)
    return table.assign(t=np.ceil(np.minimum(fails, leaves)), e=(fails <= leaves) * 1)


def cox(X, **roles):
    return sh.GLM(family="cox", formula="t + e ~ x").fit(X, **roles)


@pytest.mark.parametrize(
    "words", [("No", "Yes"), ("n ", "y"), ("FALSE", "TRUE"), ("alive", "Dead")]
)
def test_an_event_may_be_a_word(patients, words, tmp_path):
    want = cox(patients)
    for X in routes(patients.assign(e=np.array(words)[patients.e]), tmp_path):
        assert_close([*cox(X).coef_, want.score(X)], [*want.coef_, want.score(patients)])


def test_an_event_of_unknown_words_is_not_guessed(patients):
    with pytest.raises(sh.CellError, match=r"'e' gives the event.*Write 1, true or yes"):
        cox(patients.assign(e=np.array(["A", "B"])[patients.e]))


def test_a_stratum_is_found_as_a_level_is(patients):
    model = cox(patients, strata="site")
    want = model.predict_survival(patients, [200])
    assert_close(model.predict_survival(patients.astype({"site": int}), [200]), want)
    assert_close(model.predict_survival(patients[:2], [200], strata=["1.0 ", "2"]), want[:2])


def test_two_columns_of_strata_are_crossed(patients, tmp_path, capsys):
    table = patients.assign(arm=np.repeat(["a", "b"], 60))
    want = cox(table, strata=table.site + table.arm)
    curves = want.predict_survival(table, [200], strata=table.site + table.arm)
    for X in routes(table, tmp_path):
        assert_close(cox(X, strata=["site", "arm"]).predict_survival(X, [200]), curves)
    data, saved = str(tmp_path / "t.csv"), str(tmp_path / "m.json")
    flags = "--target=t,e", "--family=cox", "--strata=site,arm", f"--test={data}", f"--save={saved}"
    assert main(["fit", "glm", data, *flags]) == 0
    assert "4 strata of site and arm" in capsys.readouterr().out
    assert main(["predict", saved, data, "--times=200"]) == 0
    assert_close(pd.read_csv(io.StringIO(capsys.readouterr().out)).survival_200, curves[:, 0])


def test_times_that_differ_by_rounding_are_tied():
    """The figures are those of R's coxph, and of survfit with ctype = 1."""
    rng = np.random.default_rng(12)
    x = rng.normal(size=150)
    steps = np.minimum(np.ceil(rng.exponential(3 * np.exp(-0.8 * x))), 6)
    age = np.round(rng.uniform(30, 80, 150), 1)
    model = cox(pd.DataFrame({"x": x, "t": np.round(age + steps / 10, 1) - age, "e": steps < 6}))
    curve = model.predict_survival(pd.DataFrame({"x": [0.0]}), [0.1, 0.15, 0.2])[0]
    assert_close([*model.coef_, *curve], [0.780011, 0.810785, 0.810785, 0.589991], 1e-5)


def test_whole_times_are_never_tied(patients):
    assert_close(cox(patients.assign(t=patients.t + 1.7e9)).coef_, cox(patients).coef_)


def test_a_negative_time_is_refused(patients):
    patients.loc[7, "t"] = -999
    with pytest.raises(sh.DataError, match=r"cannot be negative, but row 7 .* has -999"):
        cox(patients)


def test_a_span_of_time_is_refused_by_every_route(patients, tmp_path):
    table = patients.assign(t=pd.to_timedelta(patients.t, unit="D"))
    for X in list(routes(table, tmp_path))[:-1]:
        with pytest.raises(sh.DataError, match=r"'t'.*span.* of time.*Divide by the unit"):
            cox(X)
        with pytest.raises(sh.DataError, match=r"'t'.*span.* of time"):
            sh.GLM(family="poisson", formula="e ~ x").fit(X, exposure="t")
        with pytest.warns(sh.DataWarning, match="Left out 't': spans of time"):
            assert "t" not in sh.Ridge(1).fit(X, "e").terms_
        assert sh.Lasso(formula="e ~ x", cv=3).fit(X, time="t").tuning_.criterion == "cv"
    with pytest.raises(sh.DataError, match="spans of time"):
        sh.GLM(family="cox").fit(table[["x"]], pl.from_pandas(table[["t", "e"]]))


@pytest.mark.parametrize(
    "times",
    [
        pd.to_timedelta([100], unit="D"),
        [np.timedelta64(9, "ns"), 3.0],
        pd.to_datetime(["2024-01-01"]),
    ],
)
def test_times_to_predict_at_are_numbers(patients, times):
    with pytest.raises(sh.DataError, match=r"times (holds spans|must hold numbers)"):
        cox(patients).predict_survival(patients, times)


def test_numpys_dates_and_bytes_come_back_as_given(tmp_path):
    for labels in np.array(["2020-01-01", "2021-01-01"], "M8[D]"), np.array([b"x", b"y"]):
        x, y = np.linspace(-3, 3, 60)[:, None], labels.repeat(30)
        sh.Ridge(1, family="binomial").fit(x, y).save(tmp_path / "m.json")
        assert np.array_equal(sh.load(tmp_path / "m.json").predict(x), y)
