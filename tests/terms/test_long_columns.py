"""The quicker ways with long columns give what the plain ones do."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from tables import assert_close

import shrinkage as sh
from shrinkage.cli import main
from shrinkage.design.summaries import narrow_loops
from shrinkage.table.cells import tallies
from shrinkage.table.encoding import term_loops
from shrinkage.terms import calendar
from shrinkage.terms.expressions import Name
from shrinkage.terms.factors import Spline
from shrinkage.terms.quantiles import Histogram
from shrinkage.terms.splines import curves_of, knots_of

ROWS = 400_000
COLUMNS = {  # whether it can be counted, and how it is made
    "even": (True, lambda rng: rng.uniform(1, 3, ROWS)),
    "normal": (True, lambda rng: rng.normal(size=ROWS)),
    "negative": (True, lambda rng: -np.exp(rng.normal(size=ROWS))),
    "far from 0": (True, lambda rng: 1e9 + rng.normal(size=ROWS)),
    "in order": (True, lambda rng: np.sort(rng.standard_t(2, ROWS))),
    "odd cells": (True, lambda rng: np.r_[rng.random(ROWS), [np.nan, -0.0, 0, -1e300, 1e300] * 9]),
    "whole": (False, lambda rng: rng.integers(100, size=ROWS) * 1.0),
    "rounded": (False, lambda rng: rng.integers(60_000, size=ROWS) / 100),
    "two heaps": (False, lambda rng: rng.choice([1e3, 1e9], ROWS) + rng.random(ROWS)),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_counting_gives_the_histogram_that_sorting_does(name):
    counted, make = COLUMNS[name]
    x = make(np.random.default_rng(0))
    got, want = tallies.histogram_of(x), Histogram.of(x)
    assert (tallies._counted(x) is not None) == counted
    assert (got.dropped_bits, got.greatest) == (want.dropped_bits, want.greatest)
    assert np.array_equal(got.firsts, want.firsts)
    assert np.array_equal(got.counts, want.counts)


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("df", [1, 2, 5, 11])
def test_a_compiled_spline_is_the_same_within_and_beyond_its_knots(df, plain, monkeypatch):
    if plain:
        monkeypatch.setattr(term_loops._pieces, "_run", term_loops._pieces.plain)
    x = np.exp(2 * np.random.default_rng(0).normal(size=1500))
    knots = knots_of(histogram := Histogram.of(x), df)
    spline = replace(Spline("s", Name("x"), df), knots=knots, curves=curves_of(histogram, knots))
    x = np.r_[x, knots, -50, 1e5]
    for got, want in zip(term_loops.compiled(spline).pieces(x), spline.pieces(x), strict=True):
        assert_close(got, want, 1e-12)


def test_the_waves_of_many_days_are_those_of_a_few():
    shares = calendar.share_of_year(np.r_[np.arange(-800, 800) * calendar.DAY, np.nan])
    for got, wave in zip(calendar.first_waves(shares), (np.sin, np.cos), strict=True):
        assert_close(got, np.r_[wave(2 * np.pi * shares[:-1]), 0], 1e-14)


def long_table(rows=40_000):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(1, 3, (rows, 3)), columns=["a", "b", "c d"])
    table["zone"], table["w"] = rng.choice(list("pqrs"), rows), rng.integers(3, size=rows) * 1.0
    return table.assign(y=np.sin(table.a) + table.b * (table.zone == "p") + rng.normal(size=rows))


FORMULA = "y ~ spline(a) + b * zone + poly(`c d`, 2) + I(a / b)"
WIDE = "y ~ (spline(a, df=6) + spline(b, df=6) + poly(`c d`, 6) + zone)^2"


@pytest.mark.parametrize(("formula", "plain"), [(FORMULA, False), (FORMULA, True), (WIDE, False)])
def test_terms_made_as_they_are_read_give_the_fit_of_terms_made_once(formula, plain, monkeypatch):
    if plain:
        for loop in narrow_loops.accumulate, term_loops._by_cell:
            monkeypatch.setattr(loop, "_run", loop.plain)
    table, model = long_table(), sh.Ridge([1, 100], cv=3, formula=formula)
    got = model.fit(table, sample_weight="w")
    coef, risk = got.coef_, got.tuning_.risk
    monkeypatch.setattr("shrinkage.table.encoding.encoder.LONG_COLUMN", np.inf)
    want = model.fit(table, sample_weight="w")
    assert_close(coef, want.coef_, 1e-7)
    assert_close(risk, want.tuning_.risk)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("column", ["a", "b", "c d"])
def test_a_bad_cell_of_a_long_column_is_named_as_that_of_a_short_one(column, value, monkeypatch):
    table, messages = long_table(), []
    table.loc[33_333, column] = value
    for length in 2**15, np.inf:
        monkeypatch.setattr("shrinkage.table.encoding.encoder.LONG_COLUMN", length)
        with pytest.raises(sh.DataError, match=r"33,?33[34]") as caught:
            sh.Lasso(formula=FORMULA.removesuffix(" + I(a / b)")).fit(table)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


@pytest.mark.parametrize("row", range(2))  # one of each two is held out
@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("terms", [["--formula", "y ~ spline(a) + b"], ["--target", "y"]])
def test_a_gap_is_refused_in_a_held_out_row_too(
    terms, streamed, row, tmp_path, capsys, monkeypatch
):
    if streamed:
        monkeypatch.setattr("shrinkage.table.intake.opening.LOADED_BYTES", 0)
    table = long_table()
    table.loc[row, "b"] = np.nan
    table.to_parquet(path := tmp_path / "long.parquet")
    assert main(["fit", "ridge", str(path), *terms, "--holdout", "0.5", "--missing", "error"]) == 2
    assert f"'b' is missing (NaN) in data row {row + 1}" in capsys.readouterr().err
