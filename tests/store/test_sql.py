"""The exported query gives what `predict` does, on real databases."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from databases import TABLE, assert_predicts_alike, assert_same, each_dialect, scored, selected
from tables import assert_close, correlated

import shrinkage as sh
from shrinkage.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::shrinkage.errors.DataWarning")

ODD = 'the "area"; -- {0} %s'
LEVELS = ["it's", "a\\b", "x'; SELECT 1; --", "é 面", "NA", "two\nlines"]
FORMULA = (
    f"spline(`{ODD}`, 4)*lift + poly(age, 3):log1p(rooms) + zone:lift:C(rooms) + missing(floor)"
    " + floor + I(-age / rooms^2 + sqrt(abs(floor - 4))) + code + missing(zone) + C(floor)"
    " + spline(age, 2):season(sold, 1) + month(sold) + weekday(sold):age + hour(sold) + year(sold)"
    " + days(sold)"
)


def flats(rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            ODD: rng.uniform(30 - 20 * seed, 150 + 20 * seed, rows),
            "rooms": rng.integers(1, 4 + seed, rows),
            "age": rng.integers(0, 90, rows),
            "floor": rng.integers(9, size=rows).astype(float),
            "zone": rng.choice(LEVELS + ["new", " it's ", ""] * seed, rows).astype(object),
            "code": rng.choice(["01", "2", "3.5"] + ["1", "2.0"] * seed, rows),
            "lift": rng.random(rows) < 0.5,
            "sold": pd.Timestamp("2023-01-01")
            + pd.to_timedelta(rng.integers(10**6, size=rows), "min"),
            "years": rng.uniform(1, 2, rows),
        }
    )
    table["price"] = (table[ODD] + 20 * table.lift + rng.normal(100, 20, rows)).round()
    for place, column in enumerate([ODD, "floor", "zone", "sold"]):
        table.loc[place::17, column] = None
    return table


OLD, NEW = flats(300, 0), flats(120, 1)


@each_dialect
@pytest.mark.parametrize(
    ("settings", "roles"),
    [
        ({}, {"y": "price", "offset": "years"}),
        ({"formula": f"log1p(price) ~ {FORMULA}"}, {}),
        ({"family": "poisson"}, {"y": "price", "exposure": "years"}),
        ({"family": "gamma", "missing": "indicate"}, {"y": "price", "exposure": "years"}),
    ],
    ids=["plain", "formula", "poisson", "indicate"],
)
def test_it_predicts_alike_with_gaps_unseen_levels_and_odd_names(dialect, settings, roles):
    model = sh.Ridge(1, **{"missing": "mean"} | settings).fit(OLD, **roles)
    assert_close(scored(dialect, model, NEW)["prediction"].astype(float), model.predict(NEW))


@each_dialect
def test_classes_get_their_chances_and_responses_a_column_each(dialect):
    model = sh.Ridge(1, family="binomial", missing="mean").fit(OLD, "lift")
    new = NEW.assign(price=NEW.price * np.resize([1, 1, 1e4, -1e4], len(NEW)))
    found = scored(dialect, model, new)
    assert list(found) == ["linear_predictor", "prediction"]
    assert_same(found["linear_predictor"], model.linear_predictor(new))
    assert_same(found["prediction"], model.predict_proba(new)[:, 1])
    found = scored(dialect, model.set_params(family="multinomial").fit(OLD, "zone"), new)
    assert found["prediction"].tolist() == model.predict(new).tolist()
    assert_same([found[f"probability_{x}"] for x in model.classes_], model.predict_proba(new).T)
    model = sh.Lasso(1, missing="mean").fit(OLD, ["price", "age"])
    found = scored(dialect, model, NEW)
    assert_same([found["prediction_price"], found["prediction_age"]], model.predict(NEW).T)


@each_dialect
def test_a_gap_that_predict_would_refuse_gives_null(dialect):
    model = sh.LeastSquares().fit(OLD[["floor", "price"]].dropna(), "price")
    assert pd.isna(scored(dialect, model, NEW)["prediction"]).tolist() == NEW.floor.isna().tolist()


def test_the_command_exports_a_wide_model_and_its_codes_for_gaps(tmp_path, capsys):
    X, y = correlated(20, 1500)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    table.loc[3, "x0"] = -999
    table.to_csv(tmp_path / "wide.csv", index=False)
    model = sh.Ridge(1, missing="mean").fit(sh.scan(tmp_path / "wide.csv", na=["-999"]), "y")
    model.save(tmp_path / "model.json")
    assert not main(["export", str(tmp_path / "model.json"), "--sql", "sqlite", "--table", TABLE])
    _, columns = selected("sqlite", capsys.readouterr().out, table)
    assert_close(columns[-1].astype(float), model.predict(table))


@each_dialect
def test_the_way_back_from_a_log_target_follows_the_spread(dialect):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(0, 2, 2000), "g": rng.choice(list("abc"), 2000)})
    table["o"] = rng.normal(size=2000)
    noise = rng.normal(size=2000) * (0.2 + 0.3 * table.x) * (1 + (table.g == "b"))
    table["y"] = np.exp(table.x + table.o + noise)
    model = sh.LeastSquares(formula="log(y) ~ x + g").fit(table, offset="o")
    new = table[:60].assign(x=np.linspace(-1, 3, 60), g=list("abcd") * 15)
    assert np.ptp(model.predict(new) / np.exp(model.linear_predictor(new))) > 0.1
    assert_predicts_alike(dialect, model, new)


@each_dialect
def test_a_model_with_no_terms_gives_its_intercept(dialect):
    for family in ("gaussian", "poisson"):
        model = sh.Lasso(1e9, family=family).fit(OLD[["age", "price"]], "price")
        assert_same(scored(dialect, model, NEW)["prediction"], OLD.price.mean())


@each_dialect
def test_a_table_may_hold_the_names_of_the_results_and_of_the_steps(dialect):
    names = ["prediction", "linear_predictor", "t", "s", "value", *(f"v{at}" for at in range(9))]
    table = pd.DataFrame(correlated(50, len(names))[0], columns=names)
    model = sh.Ridge(1, family="poisson").fit(table, np.arange(50))
    found, columns = selected(dialect, model.to_sql(TABLE, dialect), table)
    assert found[2:] == [*names[2:], "linear_predictor", "prediction"]
    assert_same(columns, [*table.T.values, model.linear_predictor(table), model.predict(table)])


@each_dialect
@pytest.mark.parametrize("labels", [["AA", "Aa", "b"], ["é" * 30 + "1", "é" * 30 + "2", "b"]])
def test_labels_that_a_database_would_confuse_get_a_column_each(dialect, labels):
    labels, table = sorted(labels), OLD[["age"]]
    model = sh.Ridge(1, family="multinomial").fit(table, np.array(labels)[OLD.age // 30])
    found = scored(dialect, model, table)
    assert found["prediction"].tolist() == model.predict(table).tolist()
    assert_same(list(found.values())[-3:], model.predict_proba(table).T)
    confused = ("AA" in labels) != (dialect == "postgresql")
    assert [f"probability_{x}" in found for x in labels] == [
        x == "b" or not confused for x in labels
    ]
    assert dialect == "postgresql" or len({name.lower() for name in found}) == 7


@pytest.mark.parametrize(
    ("dialect", "names"), [("sqlite", "xX"), ("duckdb", "xX"), ("postgresql", ["x" * 63, "x" * 64])]
)
def test_inputs_that_a_database_would_confuse_are_refused(dialect, names):
    X, y = correlated(20, 2)
    with pytest.raises(sh.SettingError, match="for one"):
        sh.Ridge(1).fit(pd.DataFrame(X, columns=list(names)), y).to_sql(TABLE, dialect)


def test_more_columns_than_a_database_allows_are_refused():
    with pytest.raises(sh.SettingError, match="1,701 columns at once, and PostgreSQL allows"):
        sh.Ridge(1).fit(*correlated(20, 1700)).to_sql(TABLE, "postgresql")


@each_dialect
@pytest.mark.parametrize(
    "terms",
    [
        "log(x) + sqrt(z)",
        "log1p(x) + I(x / z)",
        "I(x^z)",
        "I(log(x) + z^2)",
        "I(1 / (x * z))",
        "poly(x, 12):C(k) + z",
        "spline(x - 1, 3) + x:z",
        "C(I(k / 3))",
        "I(" + "sqrt(1 + abs(" * 12 + "x" + "))" * 12 + ")",
    ],
)
def test_the_edges_of_domains_and_of_floats_give_null_only_where_predict_refuses(dialect, terms):
    rng = np.random.default_rng(0)
    old = pd.DataFrame(rng.uniform(1, 2, (99, 3)), columns=["x", "z", "y"]).assign(k=[1, 2, 3] * 33)
    model = sh.Ridge(1, formula=f"y ~ {terms}", family="poisson", missing="mean").fit(old)
    x = [0, -1, -0.5, 1, 1.5, 1e-40, 5e-324, 1e-200, 1e20, 1e100, np.inf, np.nan]
    pairs = [(each, z) for each in x for z in (0.0, -3, 1.5, 1e-200, 1e7, np.nan)]
    new = pd.DataFrame(pairs, columns=["x", "z"]).assign(k=[1, 2, 7] * 24)
    assert_predicts_alike(dialect, model, new)


@each_dialect
def test_an_exposure_must_be_above_0(dialect):
    model = sh.GLM(family="poisson").fit(OLD[["age", "years", "rooms"]], "rooms", exposure="years")
    new = pa.table({"age": [1, 1, 1, 1], "years": [2.0, 0, -1, None]})
    assert_predicts_alike(dialect, model, new)


@each_dialect
def test_text_in_a_column_of_numbers_is_a_number_a_gap_or_null(dialect):
    model = sh.Ridge(1, missing="mean").fit(OLD[["age", "price"]], "price")
    new = pa.table({"age": ["12", " 1.5e1 ", "NA", "", "12abc", "old", "1e999", None]})
    assert_predicts_alike(dialect, model, new)


def test_postgresql_plans_no_parsing_for_a_column_of_numbers():
    model = sh.Ridge(1).fit(OLD[["age", "price"]], "price")
    query = f"EXPLAIN VERBOSE {model.to_sql(TABLE, 'postgresql')}"
    plans = (selected("postgresql", query, pa.table({"age": [x]}))[1][0] for x in (1.5, "1.5"))
    assert ["btrim" in " ".join(plan) for plan in plans] == [False, True]


def test_sqlite_works_out_each_linear_predictor_once():
    table = pd.DataFrame(correlated(200, 8)[0]).add_prefix("x")
    model = sh.Ridge(1, family="multinomial").fit(table, np.arange(200) % 10)
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql(TABLE, database, index=False)
        program = database.execute(f"EXPLAIN {model.to_sql(TABLE)}").fetchall()
    assert sum(step[1] == "Multiply" for step in program) == model.coef_.size


def test_postgresql_works_out_each_linear_predictor_once():
    table = pd.DataFrame(correlated(200, 8)[0]).add_prefix("x")
    model = sh.Ridge(1, family="multinomial").fit(table, np.arange(200) % 10)
    _, plan = selected("postgresql", f"EXPLAIN VERBOSE {model.to_sql(TABLE, 'postgresql')}", table)
    assert " ".join(plan[-1]).count(" * ") == model.coef_.size
