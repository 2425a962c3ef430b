from decimal import Decimal
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from tables import assert_close

import shrinkage as sh

pytestmark = pytest.mark.filterwarnings("ignore::shrinkage.errors.RereadWarning")  # exact fits

X = np.arange(40) * 1.5


def by_route(route, table):
    table.to_parquet("table.parquet")
    if route == "dask":
        return dd.from_pandas(table, npartitions=2)
    return sh.scan("table.parquet") if route == "parquet" else table


each_route = pytest.mark.parametrize("route", ["pandas", "dask", "parquet"])


def fitted(table):
    return sh.LeastSquares().fit(table, "y")


@each_route
@pytest.mark.parametrize(
    "cells",
    [
        [f"${number},000" for number in range(10, 50)],
        [f"{number}%" for number in range(40)],
        [f"{number} kg" for number in range(40)],
        ["€5", "€7"] * 20,
        ["?", "1", "2", "3"] * 10,
    ],
)
def test_amounts_held_as_text_are_refused(route, cells):
    with pytest.raises(sh.CellError) as refusal:
        fitted(by_route(route, pd.DataFrame({"x": cells, "y": X})))
    assert (refusal.value.column, refusal.value.row) == ("x", int(route == "parquet"))
    first = 20 if "partition 1" in str(refusal.value) else 0  # either may be read first
    assert repr(cells[first]) in str(refusal.value)


@each_route
@pytest.mark.parametrize("levels", ["01 02 07 09", "<25 25-29 30-35 >35", "0 1 2 3+"])
def test_codes_and_bands_are_levels(route, levels):
    table = pd.DataFrame({"x": levels.split() * 10, "y": X})
    assert len(fitted(by_route(route, table)).terms_) == 3


@pytest.mark.parametrize("route", ["pandas", "dask"])
def test_many_plain_digits_are_levels_with_a_warning(route):
    table = pd.DataFrame({"x": [str(number // 2) for number in range(40)], "y": X})
    with pytest.warns(sh.DataWarning, match="'x' holds many numbers as text"):
        assert len(fitted(by_route(route, table)).terms_) == 19


@each_route
def test_many_fractions_held_as_text_are_numbers(route):
    table = by_route(route, pd.DataFrame({"x": X.astype(str), "y": 2 * X}))
    with pytest.warns(sh.DataWarning, match="'x' is text, and was read as numbers"):
        model = fitted(table)
    assert_close(model.predict(table), 2 * X)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"x": X.astype(">f8"), "y": (2 * X).astype(">i4")}),
        pd.DataFrame({"x": X.astype(np.longdouble), "y": 2 * X}),
        pd.DataFrame({"x": [Decimal(0), *X[1:]], "y": 2 * X}),
        pl.DataFrame({"x": pl.Series(X.tolist(), dtype=pl.Object), "y": 2 * X}),
        pl.DataFrame({"x": 2 * X, "y": 4 * X}).cast(pl.Int128),
    ],
    ids=["big-endian", "long double", "mixed objects", "polars Object", "Int128"],
)
def test_unusual_numbers_are_numbers(table):
    for model in (fitted(table), sh.LeastSquares().fit(table[["x"]], table["y"])):
        assert_close(model.coef_, [2])
        assert_close(model.predict(table), np.array(table["y"].to_list()))


def test_objects_in_dask_are_numbers():
    with dask.config.set({"dataframe.convert-string": False}):
        table = dd.from_pandas(pd.DataFrame({"x": X.astype(object), "y": 2 * X}), npartitions=3)
        assert_close(fitted(table).coef_, [2])


@pytest.mark.parametrize("source", ["data", "data/*", "data/*/*.parquet"])
def test_a_partitioned_folder_is_a_table(source, predicted):
    groups = ["01", "a b/c", None, "7"] * 10
    table = pd.DataFrame({"x": X, "g": groups, "y": 2 * X + [0, 5, 9, 30] * 10})
    table.to_parquet("data", partition_cols=["g"])
    Path("data/g=7/_SUCCESS").touch()
    model = fitted(sh.scan(source))
    assert model.terms_ == fitted(table).terms_
    assert_close(model.predict(table), table.y)
    model.save("model.json")
    assert_close(predicted("model.json data/g=7"), table.y[table.g == "7"])


def test_a_folder_may_give_the_time():
    table = pd.DataFrame({"x": X, "year": np.repeat([9, 10, 11, 12], 10), "y": np.sin(X)})
    table.to_parquet("data", partition_cols=["year"])
    with pytest.warns(sh.DataWarning, match="orders the folds"):
        got, want = (sh.Ridge([1]).fit(x, "y", time="year") for x in (sh.scan("data"), table))
    assert_close(got.tuning_.risk, want.tuning_.risk)


def test_parquet_is_read_as_the_frame_that_it_holds():
    codes = pd.Categorical(["01", "02", "07", "02"] * 10)
    table = pd.DataFrame({"code": codes, "x": X, "y": np.sin(X)}, pd.Index(X**2, name="id"))
    table.to_parquet("table.parquet")
    with pytest.warns(sh.DataWarning, match="Ignored the index 'id'"):
        model = fitted(sh.scan("table.parquet"))
    assert model.terms_ == ["code[02]", "code[07]", "x"]
    assert_close(model.coef_, fitted(pd.read_parquet("table.parquet")).coef_)
    with_index = fitted(table.reset_index())
    assert_close(
        with_index.predict(sh.scan("table.parquet")), with_index.predict(table.reset_index())
    )


def test_a_model_remembers_the_codes_for_a_gap(shell, predicted):
    table = pd.DataFrame({"x": X, "z": ["a", "b", "c", "b"] * 10, "y": np.sin(X)})
    gappy = table.assign(x=table.x.mask(X % 9 == 0), z=table.z.mask(X % 7.5 == 0))
    coded = gappy.fillna({"x": -200, "z": "?"})
    coded.to_csv("table.csv", index=False)
    coded.to_parquet("table.parquet")
    want = sh.LeastSquares(missing="indicate").fit(gappy, "y").predict(gappy)
    shell("fit ols table.csv --target y --na ? --na -200 --save model.json")
    streamed = sh.scan("table.parquet", na=["?", -200], batch_rows=7)
    for model in (sh.load("model.json"), sh.LeastSquares(missing="indicate").fit(streamed, "y")):
        for new in (coded, pl.from_pandas(coded), sh.scan("table.csv"), gappy):
            assert_close(model.predict(new), want)
    assert_close(predicted("model.json table.parquet"), want)
