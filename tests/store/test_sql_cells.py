"""The exported query finds the levels and reads the dates that `predict` does."""

from dataclasses import replace
from datetime import UTC, datetime, time
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from databases import assert_predicts_alike, assert_same, each_dialect, predicted, scored

import shrinkage as sh
from shrinkage.files.cells import PADDING

pytestmark = pytest.mark.filterwarnings("ignore::shrinkage.errors.DataWarning")

DATE_TERMS = "y ~ days(d) + year(d) + month(d) + weekday(d) + hour(d) + season(d, 1)"
TIMES = pd.date_range("2021-01-01", periods=900, freq="29h")


def decimals(*texts):
    return pa.array(map(Decimal, texts), pa.decimal128(6, 2))


def singles(*values):
    return pa.array(values, pa.float32())


@each_dialect
@pytest.mark.parametrize(
    ("levels", "cells"),
    [
        ([1.0, 2.0, 3.5], decimals("1.00", "2.00", "3.50")),
        (decimals("0.70", "2.30", "19.99"), [0.7, 2.3, 19.99]),
        ([0.1, 0.2, 1 / 3], [0.1, 0.2, 1 / 3]),
        ([0.1, 0.2, 0.7], singles(0.1, 0.2, 0.7)),
        (singles(0.1, 0.2, 1 / 3), singles(0.1, 0.2, 1 / 3)),
        ([0.3, 0.1 + 0.2, 1e22], [0.3, 0.1 + 0.2, 1e22]),
        ([1, 2, 70], ["01", "+2.0", "7e1"]),
        ([0, 1], [False, True]),
        ([10**17, 10**17 + 1, 10**17 + 2], [10**17, 10**17 + 1, 10**17 + 2]),
        ([10**17, 10**17 + 1], ["1e17", "0100000000000000001"]),
    ],
)
@pytest.mark.parametrize("formula", [None, "y ~ C(g)"])
def test_a_number_finds_its_level_however_it_is_stored(dialect, levels, cells, formula):
    y = np.array([10.0, 20, 70])[: len(levels)]
    column = pa.array(levels) if formula else pa.array(levels).dictionary_encode()
    old = pa.concat_tables([pa.table({"g": column, "y": y})] * 5)
    model = sh.LeastSquares(formula=formula).fit(old, None if formula else "y")
    assert_same(scored(dialect, model, pa.table({"g": cells}))["prediction"], y)


@each_dialect
@pytest.mark.parametrize(
    ("levels", "cells"),
    [
        (["Osaka", "Nara"], [f"{each}Osaka{each}" for each in PADDING]),
        (["Å Ω", "K;"], ["\u212b \u2126", "A\u030a Ω", "\u212a\u037e", "k;"]),
        (["a\nb", "a b"], ["a\r\nb", "a\rb", "a\n\nb"]),
        ([time(9), time(10, 0, 0, 500000)], [time(9), time(10, 0, 0, 500000), time(11)]),
        ([datetime(2024, 1, 1), datetime(2024, 1, 2, 3, 4, 5, 600)],) * 2,
        ([np.inf, -np.inf, 1.0], [np.inf, -np.inf, np.nan]),
    ],
)
def test_other_cells_find_the_levels_that_predict_does(dialect, levels, cells):
    old = pa.table({"g": pa.array(levels * 5).dictionary_encode()})
    model = sh.Ridge(1).fit(old, np.arange(len(old)) % len(levels))
    cells = [each for each in cells if dialect != "postgresql" or "\0" not in str(each)]
    assert_predicts_alike(dialect, model, pa.table({"g": cells}))


@each_dialect
def test_codes_for_gaps_are_found_by_their_text_and_by_their_value(dialect, tmp_path):
    rows = ["a,1,2024-01-01,1", "b,2,2024-02-01,5", "?,?,?,9", "a,5,2024-02-09,2"]
    (tmp_path / "t.csv").write_text("\n".join(["g,x,d,y", *rows * 5]))
    model = sh.Ridge(1, formula="y ~ g + x + missing(g):x + days(d)", missing="mean")
    model.fit(sh.scan(tmp_path / "t.csv", na=["?", "-99.9"]))
    codes = ["?", "\u3000? ", "-99.90", None]
    for x in (codes, singles(-99.9, 1, 2, 3), decimals("-99.90", "1", "2", "3")):
        assert_predicts_alike(dialect, model, pa.table({"g": codes, "x": x, "d": codes}))


def dated(column, **changes):
    y = np.random.default_rng(0).normal(size=len(column))
    model = sh.Ridge(1, formula=DATE_TERMS, missing="mean").fit(pd.DataFrame({"d": column, "y": y}))
    styles = model._fitted().training.schema.inputs.dates
    styles["d"] = replace(styles["d"], **changes)
    return model


@each_dialect
@pytest.mark.parametrize(
    "style",
    [
        {},
        {"orders": ("dmy",)},
        {"orders": ("mdy",), "first_year": 1930},
        {"orders": ("ymd",)},
        {"utc": True},
    ],
    ids=str,
)
def test_text_is_read_as_predict_reads_it(dialect, style):
    texts = [
        *("01/12/2023", "31/01/2024", "1-31-2024", "5.5.2023", "02.03.2023", "03/04/05", "1/2/57"),
        *("2023-02-29", "2024-02-29", "2023-13-01", "2023-01-00", "1957-1-5", "2024-03", "12345"),
        *("2023-03-01T20:00:00+09:00", "2023-03-01 01:00-0330", "2023-12-31 23:59:59.999999Z"),
        *("2023-03-01 12:30 AM", "2023-03-01 7:05:09pm UTC", "2023-03-01 24:00:00", "9:30"),
        *("20141013T000000", "2023-03-01 10:61", "2023-03-01 x", "now", "epoch", "NA", " ", None),
    ]
    model, new = dated(TIMES, **style), pa.table({"d": texts})
    # One at a time, since `predict` would learn the order of one row from another.
    wanted = [predicted(model.predict, new.slice(row, 1))[0] for row in range(len(new))]
    assert_same(scored(dialect, model, new)["prediction"], wanted)


@each_dialect
def test_the_order_of_training_is_kept_and_an_unread_date_is_not_filled(dialect):
    model = dated(TIMES.strftime("%d/%m/%Y"))
    found = scored(dialect, model, pa.table({"d": ["01/12/2023", "1 Dec 2023"]}))["prediction"]
    assert_same(found, [*model.predict(pa.table({"d": ["2023-12-01"]})), np.nan])


@pytest.mark.parametrize("dialect", ["duckdb", "postgresql"])
@pytest.mark.parametrize("zone", ["America/Chicago", "CET", "+02:00", "-03:30", None])
def test_a_zoned_column_is_read_at_the_zone_of_training(dialect, zone):
    new = pa.table({"d": pa.array(TIMES[::20]).cast(pa.timestamp("us", zone or "UTC"))})
    assert_predicts_alike(dialect, dated(TIMES.tz_localize(UTC), zone=zone), new)
    assert_predicts_alike(dialect, dated(TIMES.tz_localize(UTC), zone=zone, utc=True), new)
