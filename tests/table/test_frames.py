import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from tables import assert_close, correlated

import shrinkage as sh

LIBRARIES = {"pandas": lambda table: table, "polars": pl.from_pandas, "arrow": pa.Table.from_pandas}
each_library = pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)


@pytest.fixture
def table():
    X, y = correlated(60, 2)
    zone = np.array(["b", "a", None, "c"] * 15)
    columns = {"x": X[:, 0], "zone": zone, "lift": X[:, 1] > X[:, 1].mean(), "y": y + (zone == "c")}
    return pd.DataFrame(columns)


def indicators(table):
    levels = [table.zone == level for level in "abc"]
    return np.column_stack([table.x, *levels, table.zone.isna(), table.lift]).astype(float)


@each_library
def test_text_becomes_unscaled_indicators(table, convert):
    model = sh.Ridge(5).fit(convert(table), "y")
    assert model.terms_ == ["x", "zone[a]", "zone[b]", "zone[c]", "zone[(missing)]", "lift[True]"]
    X = indicators(table)
    X = (X - X.mean(axis=0)) / (scales := np.r_[X[:, 0].std(), np.ones(5)])
    assert_close(model.coef_, np.linalg.solve(X.T @ X + 5 * np.eye(6), X.T @ table.y) / scales)


def test_least_squares_has_a_reference_level_and_a_subset_takes_whole_columns(table):
    assert "zone[a]" not in sh.LeastSquares().fit(table, "y").terms_
    model = sh.BestSubset(1).fit(table.assign(y=table.y + 50 * (table.zone == "b")), "y")
    assert (model.selected_, np.count_nonzero(model.coef_)) == (["zone"], 3)


def test_without_an_intercept_the_first_text_column_keeps_every_level(table):
    without = sh.LeastSquares(fit_intercept=False).fit(table, "y")
    assert "zone[a]" in without.terms_
    assert_close(without.predict(table), sh.LeastSquares().fit(table, "y").predict(table))


@each_library
def test_prediction_finds_columns_by_name(table, convert):
    model = sh.Ridge(1).fit(table, "y")
    shuffled = table[["lift", "y", "zone", "x"]].assign(other="text")
    assert np.array_equal(model.predict(convert(shuffled)), model.predict(table))
    with pytest.raises(sh.ColumnError, match=r"no column 'zone'.*'zones'"):
        model.predict(convert(table.rename(columns={"zone": "zones"})))


def test_an_unseen_level_gets_the_average_effect(table):
    model = sh.Ridge(1).fit(table, "y")
    with pytest.warns(sh.DataWarning, match=r"1 cell with an unseen level, such as 'new'"):
        got = model.predict(table[:1].assign(zone="new"))
    same_but_zone = table.assign(x=table.x[0], lift=table.lift[0])
    assert got[0] == pytest.approx(model.predict(same_but_zone).mean())


@each_library
def test_missing_numbers(table, convert):
    gappy = table.assign(x=table.x.mask(table.index == 7))
    with pytest.raises(sh.DataError, match=r"'x' is missing .* row 7"):
        sh.Ridge(1).fit(convert(gappy), "y")
    for missing, mended in (("drop", table.drop(7)), ("mean", gappy.fillna({"x": gappy.x.mean()}))):
        got = sh.Ridge(1, missing=missing).fit(convert(gappy), "y")
        assert_close(got.coef_, sh.Ridge(1).fit(mended, "y").coef_)


def test_a_word_among_numbers_is_named_and_never_a_factor(table):
    cells = table.x.astype(str).mask(table.index == 41, "12 m2")
    with pytest.raises(sh.CellError, match=r"'x'.*row 41.*'12 m2'"):
        sh.Ridge(1).fit(table.assign(x=cells), "y")


def test_dates_and_ids_are_pointed_out(table):
    with pytest.warns(sh.DataWarning, match="Left out 'day': dates"):
        sh.Ridge(1).fit(table.assign(day=pd.date_range("2024", periods=60)), "y")
    with pytest.warns(sh.DataWarning, match="'id' is text, and nearly every row"):
        sh.Ridge(1).fit(table.assign(id=[f"flat {row}" for row in range(60)]), "y")


def test_two_columns_of_one_name_are_refused(table):
    with pytest.raises(sh.ColumnError, match="More than one column is named 'x'"):
        sh.Ridge(1).fit(table.rename(columns={"lift": "x"}), "y")
