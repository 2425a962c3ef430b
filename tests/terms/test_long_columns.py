"""Formulas on long columns."""

import numpy as np
import pandas as pd
import pytest
from tables import assert_close

import shrinkage as sh
from shrinkage.cli import main
from shrinkage.terms import calendar


def test_the_waves_of_many_days_are_those_of_a_few():
    shares = calendar.share_of_year(np.r_[np.arange(-800, 800) * calendar.DAY, np.nan])
    for got, wave in zip(calendar.first_waves(shares), (np.sin, np.cos), strict=True):
        assert_close(got, np.r_[wave(2 * np.pi * shares[:-1]), 0], 1e-14)


def long_table(rows=40_000):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(1, 3, (rows, 3)), columns=["a", "b", "c d"])
    table["zone"], table["w"] = rng.choice(list("pqrs"), rows), rng.integers(3, size=rows) * 1.0
    return table.assign(y=np.sin(table.a) + table.b * (table.zone == "p") + rng.normal(size=rows))


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("column", ["a", "b", "c d"])
def test_a_bad_cell_of_a_long_column_is_named(column, value):
    table = long_table()
    table.loc[33_333, column] = value
    with pytest.raises(sh.DataError, match=rf"'{column}'.*33,?33[34]"):
        sh.Lasso(formula="y ~ spline(a) + b * zone + poly(`c d`, 2)").fit(table)


@pytest.mark.parametrize("row", range(2))  # one of each two is held out
@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("terms", [["--formula", "y ~ spline(a) + b"], ["--target", "y"]])
def test_a_gap_is_refused_in_a_held_out_row_too(terms, streamed, row, tmp_path, capsys, force):
    if streamed:
        force("streaming")
    table = long_table()
    table.loc[row, "b"] = np.nan
    table.to_parquet(path := tmp_path / "long.parquet")
    assert main(["fit", "ridge", str(path), *terms, "--holdout", "0.5", "--missing", "error"]) == 2
    assert f"'b' is missing (NaN) in data row {row + 1}" in capsys.readouterr().err
