"""The exported query gives what `predict` does, on real databases.

PostgreSQL is tried where SHRINKAGE_TEST_POSTGRES names a server, as `.ci/with-postgres` does.
"""

import io
import os
import sqlite3
import subprocess
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
from tables import assert_close, correlated

import shrinkage as sh
from shrinkage.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::shrinkage.errors.DataWarning")

ODD = 'the "area"; -- {0} %s'
LEVELS = ["it's", "a\\b", "x'; SELECT 1; --", "é 面", "NA", "two\nlines"]
TABLE = 'my "rows"'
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


def selected(dialect, query, table):
    if dialect == "sqlite":
        with closing(sqlite3.connect(":memory:")) as database:
            table.to_sql(TABLE, database, index=False)
            return pd.read_sql(query, database)
    if dialect == "duckdb":
        with duckdb.connect() as database:
            return database.register(TABLE, table).sql(query).df()
    if not (server := os.environ.get("SHRINKAGE_TEST_POSTGRES")):
        pytest.skip("there is no PostgreSQL server")
    types = {"f": "float8", "i": "int8", "b": "boolean", "M": "timestamp", "O": "text"}
    quoted = ['"' + name.replace('"', '""') + '"' for name in (TABLE, *table)]
    columns = (
        f"{name} {types[kind.kind]}" for name, kind in zip(quoted[1:], table.dtypes, strict=True)
    )
    script = (
        f"CREATE TEMP TABLE {quoted[0]} ({', '.join(columns)});\nCOPY {quoted[0]} FROM STDIN CSV;\n"
        f"{table.to_csv(index=False, header=False)}\\.\n{query};"
    )
    command = ["psql", "-Xq", "--csv", "-v", "ON_ERROR_STOP=1", server]
    ran = subprocess.run(command, input=script.encode(), capture_output=True, check=False)
    assert not ran.returncode, ran.stderr
    return pd.read_csv(io.BytesIO(ran.stdout), keep_default_na=False, na_values=[""])


each_dialect = pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgresql"])


@each_dialect
@pytest.mark.parametrize(
    ("settings", "roles"),
    [
        ({}, {"y": "price", "offset": "years"}),
        ({"formula": f"log1p(price) ~ {FORMULA}"}, {}),
        ({"family": "poisson"}, {"y": "price", "exposure": "years"}),
    ],
    ids=["plain", "formula", "poisson"],
)
def test_it_predicts_alike_with_gaps_unseen_levels_and_odd_names(dialect, settings, roles):
    model = sh.Ridge(1, missing="mean", **settings).fit(OLD, **roles)
    found = selected(dialect, model.to_sql(TABLE, dialect), NEW)
    assert_close(found.prediction.to_numpy(float), model.predict(NEW))


@each_dialect
def test_classes_get_their_chances_and_responses_a_column_each(dialect):
    model = sh.Ridge(1, family="binomial", missing="mean").fit(OLD, "lift")
    new = NEW.assign(price=NEW.price * np.resize([1, 1, 1e4, -1e4], len(NEW)))
    found = selected(dialect, model.to_sql(TABLE, dialect), new)
    assert_close(found.prediction.to_numpy(float), model.predict_proba(new)[:, 1])
    found = selected(
        dialect, model.set_params(family="multinomial").fit(OLD, "zone").to_sql(TABLE, dialect), new
    )
    assert found.prediction.tolist() == model.predict(new).tolist()
    assert_close(found.filter(like="probability_").to_numpy(float), model.predict_proba(new))
    model = sh.Lasso(1, missing="mean").fit(OLD, ["price", "age"])
    found = selected(dialect, model.to_sql(TABLE, dialect), NEW)
    assert_close(found[["prediction_price", "prediction_age"]].to_numpy(float), model.predict(NEW))


@each_dialect
def test_a_gap_that_predict_would_refuse_gives_null(dialect):
    model = sh.LeastSquares().fit(OLD[["floor", "price"]].dropna(), "price")
    found = selected(dialect, model.to_sql(TABLE, dialect), NEW)
    assert found.prediction.isna().tolist() == NEW.floor.isna().tolist()


def test_the_command_exports_a_wide_model_and_its_codes_for_gaps(tmp_path, capsys):
    X, y = correlated(20, 1500)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    table.loc[3, "x0"] = -999
    table.to_csv(tmp_path / "wide.csv", index=False)
    model = sh.Ridge(1, missing="mean").fit(sh.scan(tmp_path / "wide.csv", na=["-999"]), "y")
    model.save(tmp_path / "model.json")
    assert not main(["export", str(tmp_path / "model.json"), "--sql", "sqlite", "--table", TABLE])
    found = selected("sqlite", capsys.readouterr().out, table)
    assert_close(found.prediction.to_numpy(), model.predict(table))
