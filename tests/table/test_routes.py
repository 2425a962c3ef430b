"""One table, one answer: a model trained by any route scores every other route alike."""

import dask.dataframe as dd
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from tables import assert_close

import shrinkage as sh

ROWS = 48
AWKWARD = [
    [" a", "a", "b", "WD "],
    ["true", "FALSE", "maybe", "True"],
    ["NA", "EU", "AS"],
    ["None", "n/a", "some", "null"],
    ["(missing)", "'(missing)'", "there"],
    ["two\r\nlines", "two\nlines", "one, line", 'a "word"'],
    ["Zürich", "Zu\u0308rich", "Bern", "\xa0Bern"],
    ["3.0", "3", "x", "y", "z", "w", "v"],
    ["drama|crime", "drama|war", "a;b|c"],
    ["", " ", "blank", "full"],
    ["020", "060", "120"],
    [True, False],
]
FILES = ("table.csv", "table.parquet", "table.xlsx")


def awkward_table(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=ROWS).round(3)
    table = {"x": np.where(rng.random(ROWS) < 0.1, np.nan, x)}
    table["count"] = rng.integers(9, size=ROWS).astype(rng.choice(["int8", "uint32", "float32"]))
    y = x + table["count"]
    for place in (seed % len(AWKWARD), *rng.choice(len(AWKWARD), 2)):
        levels = AWKWARD[place] + [None] * rng.integers(2)
        codes = rng.permutation(ROWS) % len(levels)
        cells = pd.Series([levels[code] for code in codes])
        categorical = rng.random() < 0.3 and isinstance(levels[0], str)
        table[f"z{place}"] = cells.astype("category") if categorical else cells
        y = y + 5 * rng.normal(size=len(levels))[codes]
    return pd.DataFrame(table | {"y": y.round(6)})


def by_every_route(table):
    table.to_csv("table.csv", index=False)
    table.to_parquet("table.parquet")
    book = openpyxl.Workbook()
    for row in [table.columns, *table.astype(object).where(table.notna(), None).to_numpy()]:
        book.active.append(list(row))
    book.save("table.xlsx")
    return {
        "pandas": table,
        "polars": pl.from_pandas(table),
        "arrow": pa.Table.from_pandas(table),
        "dask": dd.from_pandas(table, npartitions=2),
        "stream": sh.scan("table.csv", batch_rows=20),
        **{file: sh.scan(file) for file in FILES},
    }


@pytest.mark.parametrize("seed", range(len(AWKWARD)))
def test_a_model_from_any_route_scores_every_route_alike(seed, shell, predicted):
    routes = by_every_route(awkward_table(seed))
    models = {name: sh.Ridge(0.1, missing="mean").fit(X, "y") for name, X in routes.items()}
    for file in FILES:
        shell(f"fit ridge {file} --target y --lam 0.1 --missing mean --save model.json")
        models[f"shell {file}"] = sh.load("model.json")
    for name, model in models.items():
        want = model.predict(routes[name.removeprefix("shell ")])
        for X in routes.values():
            assert_close(model.predict(X), want)
        model.save("model.json")
        for file in FILES:
            assert_close(predicted(f"model.json {file}"), want)
    # Text files and sheets have no types, so in training NA is a gap there, and 020 is 20.
    for name, model in models.items():
        twin = models["table.csv" if name.endswith(("csv", "xlsx", "stream")) else "pandas"]
        assert model.terms_ == twin.terms_
        assert_close(model.coef_, twin.coef_)
