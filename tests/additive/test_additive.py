"""The additive model finds what is there, and little that is not."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from databases import assert_predicts_alike, each_dialect
from scipy.sparse import csr_array
from shops import outcome, shops
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import assert_close

import shrinkage as sh

X, ETA = shops()
NEW, NEW_ETA = shops(2000, seed=5)
Y = outcome("gaussian", ETA)
FAMILIES = ["gaussian", "huber", "binomial", "multinomial", "poisson", "gamma", "tweedie", "cox"]


@pytest.fixture(scope="module")
def model():
    return sh.Additive().fit(X, Y)


@pytest.mark.parametrize("shape", ["smooth", "steps"])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_smooth_family_recovers_the_truth(family, shape, tmp_path):
    y = outcome(family, ETA)
    model = sh.Additive(family, shape=shape).fit(X, y)
    eta = model.linear_predictor(NEW)
    eta = eta[:, 2] - eta[:, 0] if family == "multinomial" else eta
    assert np.corrcoef(eta, NEW_ETA)[0, 1] > (0.97 if shape == "smooth" else 0.9)
    scale = {"binomial": 2, "multinomial": 4}.get(family, 1)
    assert np.polyfit(eta, scale * NEW_ETA, 1)[0] == pytest.approx(1, abs=0.15)
    assert model.pairs_[0] == ("size", "zone")
    explained = model.explain(NEW[:50])
    assert_close(explained.baseline + explained.parts.sum(axis=1), model.linear_predictor(NEW[:50]))
    model.save(tmp_path / "model.json")
    again = sh.load(tmp_path / "model.json")
    assert_close(again.linear_predictor(NEW), model.linear_predictor(NEW), 0)
    assert (again.summary(), again.pairs_) == (model.summary(), model.pairs_)
    assert again.evaluate(NEW, outcome(family, NEW_ETA)).measures


@pytest.mark.parametrize("family", ["poisson", "cox"])
def test_the_deviance_is_that_of_its_predictions(family):
    y = outcome(family, ETA)
    model = sh.Additive(family).fit(X, y)
    plain = sh.GLM(family=family, formula="~ 1").fit(X, y, offset=model.linear_predictor(X))
    assert model.deviance_ == pytest.approx(plain.deviance_, rel=1e-6)


def test_one_true_pair_is_found_without_effects_of_its_own():
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((3000, 10))
    y = inputs[:, 0] + 0.5 * inputs[:, 3] * inputs[:, 7] + rng.standard_normal(3000)
    assert sh.Additive().fit(inputs, y).pairs_ == [("x3", "x7")]


@pytest.mark.parametrize("shape", ["smooth", "steps"])
@pytest.mark.parametrize(("rows", "columns"), [(40, 3), (40, 500), (1000, 10), (1000, 500)])
def test_on_noise_it_stays_near_the_mean(rows, columns, shape):
    rng = np.random.default_rng(0)
    inputs, y = rng.standard_normal((rows + 500, columns)), rng.standard_normal(rows)
    model = sh.Additive(shape=shape).fit(inputs[:rows], y)
    assert model.predict(inputs[rows:]).std() < (0.45 if rows == 40 else 0.2)
    assert not model.pairs_


def test_a_column_that_does_nothing_drops_out(model):
    assert model.selected_ == ["age", "size", "debt", "zone", "size:zone"]
    assert "With no effect: noise." in " ".join(model.summary().split())


def test_a_curve_is_level_beyond_the_training_range(model):
    assert np.ptp(model.predict(X.iloc[[0, 0]].assign(size=[2.5, 3.5]))) == 0


def test_a_gap_has_its_own_effect(model):
    gap, middle = model.predict(X.iloc[[0, 0]].assign(debt=[np.nan, 0.5]))
    assert gap - middle == pytest.approx(0.9, abs=0.1)
    assert_close(sh.Additive(missing="mean").fit(X, Y).coef_, model.coef_)
    with pytest.raises(sh.DataError, match="debt"):
        sh.Additive(missing="error").fit(X, Y)
    dropped = sh.Additive(missing="drop").fit(X, Y)
    kept = X.debt.notna()
    assert_close(dropped.coef_, sh.Additive().fit(X[kept], Y[kept]).coef_)


def test_a_pair_holds_nothing_of_its_columns_own_effects(model):
    terms = pd.Series(model.coef_, model.terms_).filter(like=":")
    by_knot = terms.to_numpy().reshape(3, -1)
    shares = X.zone.value_counts(normalize=True).sort_index().to_numpy()
    assert np.abs(shares @ by_knot).max() < 1e-9 < np.abs(by_knot).max()


def test_pairs_can_be_limited_or_named():
    assert sh.Additive(pairs=0).fit(X, Y).pairs_ == []
    assert sh.Additive(pairs=1).fit(X, Y).pairs_ == [("size", "zone")]
    named = sh.Additive(pairs=[("noise", "age")]).fit(X, Y)
    assert named.pairs_ == [("noise", "age")]
    crossed = sh.Additive(formula="~ spline(age) + debt:zone", pairs=0).fit(X, Y)
    assert (crossed.pairs_, crossed.n_features_in_) == ([("debt", "zone")], 3)


@pytest.mark.parametrize("shape", ["smooth", "steps"])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_monotone_column_is_so_in_every_row(family, shape):
    grades = pd.Categorical(X.zone, ["C", "A", "B"], ordered=True)
    table, ways = X.assign(zone=grades), {"size": "up", "debt": "down", "zone": "up"}
    model = sh.Additive(family, monotone=ways, shape=shape).fit(table, outcome(family, ETA))
    assert not {name for pair in model.pairs_ for name in pair} & {*ways}
    for name, values, sign in [
        ("size", np.linspace(-3, 3, 400), 1),
        ("debt", np.linspace(0, 1, 400), -1),
        ("zone", ["C", "A", "B"], 1),
    ]:
        eta = model.linear_predictor(
            table.dropna().iloc[[0] * len(values)].assign(**{name: values})
        )
        assert (sign * np.diff(eta)).min() > -1e-12
        assert (np.ptp(eta) > 0.3) == (name != "debt")


def test_steps_fall_on_the_true_round_number():
    rows = sh.Additive(shape="steps").fit(X, Y).rating_table()
    assert [x["level"] for x in rows if x["column"] == "age"] == ["below 25", "25 and over"]


@pytest.mark.parametrize("shape", ["smooth", "steps"])
def test_a_date_gives_its_trend_and_rhythms(shape, tmp_path):
    rng = np.random.default_rng(0)
    when = pd.Series(pd.Timestamp("2021") + pd.to_timedelta(rng.integers(0, 26000, 4000), "h"))
    eta = (when - when.min()).dt.days / 500 + (when.dt.day_of_week > 4) + np.sin(when.dt.hour / 4)
    eta += when.dt.month == 12
    table = pd.DataFrame({"when": when, "y": eta + 0.3 * rng.standard_normal(4000)})
    model = sh.Additive(shape=shape).fit(table, "y")
    assert model.selected_[:4] == ["days(when)", "month(when)", "weekday(when)", "hour(when)"]
    assert np.std(model.predict(table) - eta) < 0.1
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_parquet(tmp_path / "t.parquet")
    for other in (table.astype({"when": str}), *map(sh.scan, sorted(tmp_path.iterdir()))):
        assert_close(sh.Additive(shape=shape).fit(other, "y").coef_, model.coef_, 1e-6)
    assert_predicts_alike("sqlite", model, table[:200])
    model.report(tmp_path / "page.html", labels={"when": "Time of sale"})


def test_ids_constants_and_ten_thousand_levels():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(0, 10_000, 40_000), rng.standard_normal(10_000)
    table = pd.DataFrame({"shop": pd.Categorical(codes), "same": 1.0, "word": "a"})
    table["id"], table["empty"] = [f"row {row}" for row in range(40_000)], np.nan
    with pytest.warns(sh.DataWarning, match="Left out 'id'"):
        model = sh.Additive().fit(table, effects[codes] + rng.standard_normal(40_000))
    assert model.selected_ == ["shop"]
    # Each level's mean, drawn towards the average as its rows are few.
    assert np.polyfit(model.predict(table), effects[codes], 1)[0] == pytest.approx(1, abs=0.05)
    with pytest.warns(sh.DataWarning, match="unseen"):
        assert abs(model.predict(table[:1].assign(shop="new"))[0]) < 0.05


@pytest.mark.parametrize("y", [np.full(len(X), 3.0), 1e150**0.5 * ETA, 1e-80 * ETA, X.age * 2.0])
def test_a_target_of_any_size_or_with_no_noise(y):
    assert_close(sh.Additive().fit(X, y).predict(X), np.asarray(y), 0.15)


def test_weights_are_relative_and_an_exposure_multiplies(model):
    weights = np.where(np.arange(len(X)) % 3, 1000.0, 0)
    some = sh.Additive().fit(X[weights > 0], Y[weights > 0])
    assert_close(sh.Additive().fit(X, Y, weights).predict(NEW), some.predict(NEW), 1e-6)
    years = np.random.default_rng(2).uniform(0.1, 9, len(X))
    table = X.assign(years=years, y=outcome("poisson", ETA + np.log(years)))
    rates = sh.Additive("poisson").fit(table, "y", exposure="years")
    assert np.std(np.log(rates.predict(NEW.assign(years=2)) / 2) - NEW_ETA) < 0.1


def test_a_log_target_is_predicted_in_its_own_units():
    model = sh.Additive(formula="log(y) ~ .").fit(X.assign(y=np.exp(Y)))
    assert np.mean(model.predict(NEW) / np.exp(NEW_ETA + 0.125)) == pytest.approx(1, abs=0.03)


def test_its_error_and_intervals_hold_on_new_rows():
    model = sh.Additive(cv=5).fit(X, Y)
    y = outcome("gaussian", NEW_ETA, seed=9)
    assert model.tuning_.risk[0] == pytest.approx(np.mean((y - model.predict(NEW)) ** 2), rel=0.15)
    low, high = model.predict_interval(NEW, 0.9).T
    assert 0.87 < np.mean((low < y) & (y < high)) < 0.93


def test_the_bands_of_correlated_curves_hold_the_truth():
    held = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        inputs = rng.standard_normal((600, 1)) + 0.4 * rng.standard_normal((600, 2))
        y = np.sin(inputs[:, 0]) + inputs[:, 1] + rng.standard_normal(600)
        for row in sh.Additive(pairs=0).fit(inputs, y).coef_table():
            if row["term"].startswith("x0[") and "missing" not in row["term"]:
                truth = np.sin(float(row["term"][3:-1])) - np.sin(inputs[:, 0]).mean()
                held.append(row["lower"] < truth < row["upper"])
    assert 0.88 < np.mean(held) < 0.995


@each_dialect
@pytest.mark.parametrize("shape", ["smooth", "steps"])
@pytest.mark.filterwarnings("ignore:Found .* unseen")
def test_its_query_predicts_as_it_does(dialect, shape):
    pairs = [("size", "zone"), ("size", "debt"), ("zone", "age")]
    y = Y + X["size"] * X.debt.fillna(1) + (X.age > 50) * (X.zone == "A")
    model = sh.Additive(pairs=pairs, shape=shape).fit(X, y)
    rows = NEW[:200].astype({"age": float})
    rows.loc[:9, "zone"], rows.loc[5:14, "size"], rows.loc[20:22, "age"] = "new", np.nan, np.nan
    rows.loc[30:33, "size"] = 1e-310, 1e300, -np.inf, -9
    assert_predicts_alike(dialect, model, rows)


def test_a_stream_is_read_into_memory(model, tmp_path):
    table = X.assign(y=Y)
    table.to_parquet(tmp_path / "t.parquet")
    for rows in sh.scan(tmp_path / "t.parquet", batch_rows=500), dd.from_pandas(table, 3):
        assert_close(sh.Additive().fit(rows, "y").coef_, model.coef_)
    assert_close(pickle.loads(pickle.dumps(model)).effect_sd_, model.effect_sd_)


def test_its_effects_have_bands_and_a_pair_is_a_heat_map(model):
    assert model.plot("effect", column="size").collections
    assert len(model.plot("effect", column="zone").collections) == 1
    for name in "size:zone", "zone:size", ("zone", "size"):
        ax = model.plot("effect", column=name)
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("size", "zone")


def test_compare_adds_it_for_a_table_and_learns_it_anew_in_each_fold():
    table, folds = X.drop(columns="debt")[:900], np.arange(900) % 3
    found = sh.compare(table, Y[:900], cv=folds)
    assert found.best == "additive"
    errors = [
        Y[:900][folds == k]
        - sh.Additive().fit(table[folds != k], Y[:900][folds != k]).predict(table[folds == k])
        for k in range(3)
    ]
    assert found.table[-1]["risk"] == pytest.approx(np.mean(np.square(errors)), rel=1e-3)
    assert "additive" not in sh.compare(table[:499], Y[:499], cv=3)
    assert "additive" not in sh.compare(table, Y[:900], cv=3, formula="~ age")
    wide = pd.DataFrame(np.random.default_rng(0).standard_normal((500, 101))).add_prefix("x")
    assert "name 'additive' in methods" in " ".join(sh.compare(wide, Y[:500], cv=3).notes)


@pytest.mark.parametrize(
    ("family", "metric"),
    [
        ("binomial", "auc"),
        ("multinomial", "error"),
        ("cox", "deviance"),
        ("cox", "concordance"),
        ("huber", "mae"),
    ],
)
def test_it_is_compared_by_any_measure(family, metric):
    methods = ["ridge", sh.Additive(pairs=1)]
    found = sh.compare(
        X, outcome(family, ETA), methods=methods, family=family, metric=metric, cv=3, missing="mean"
    )
    ridge, additive = (row["risk"] for row in found.table)
    assert 0.5 * ridge < additive < ridge < found.baseline.risk
    assert "Additive model predicts best" in found.summary()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"shape": "flat"}, "shape must be one of"),
        ({"pairs": -1}, "pairs must be 'auto'"),
        ({"pairs": [("age", "age")]}, "twice"),
        ({"pairs": [("age", "zome")]}, "Did you mean 'zone'"),
        ({"monotone": {"zone": "up"}}, "have no order"),
        ({"monotone": {"age": 1}}, "monotone must be one of"),
        ({"monotone": {"age": "up"}, "pairs": [("age", "zone")]}, "could break"),
        ({"monotone": {"age": "up"}, "formula": "~ age + log(age)"}, "changes with it"),
        ({"monotone": {"age": "up"}, "family": "multinomial"}, "each class"),
        ({"family": "quantile"}, "not offered"),
        ({"formula": "~ age:size:zone"}, "two columns at most"),
        ({"penalty_factor": {"age": 2}}, "learns each column's penalty"),
        ({"criterion": "aic"}, "cannot be tuned"),
    ],
)
def test_what_it_cannot_do_is_named(arguments, words):
    with pytest.raises(sh.ShrinkageError, match=words):
        sh.Additive(**arguments).fit(X, Y.round())


def test_data_that_it_cannot_take_is_named():
    with pytest.raises(sh.DataError, match="sparse"):
        sh.Additive().fit(csr_array(np.eye(9)), np.arange(9))
    with pytest.raises(sh.SettingError, match="one target"):
        sh.Additive().fit(X, np.column_stack([Y, Y]))


@parametrize_with_checks(
    [sh.Additive()],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "weights are relative, and not repeats"
    },
)
def test_the_estimator_checks(estimator, check):
    check(estimator)
