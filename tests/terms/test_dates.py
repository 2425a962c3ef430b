"""A date is read rightly, or refused with the way to say what it means."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tables import assert_close

import shrinkage as sh
from shrinkage.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:Column 'd' has years of two digits")
DAYS = pd.date_range("2023-01-01", periods=300)
BIRTHS = pd.date_range("1945-01-01", "1994-12-31", periods=300).normalize()


def dated(days, pattern):
    return pd.DataFrame({"d": days.strftime(pattern), "y": (days - pd.Timestamp(0)).days * 1.0})


def is_read_rightly(X):
    model = sh.LeastSquares(formula="y ~ days(d)").fit(X)
    return np.allclose([model.intercept_, *model.coef_], [0, 1], atol=1e-6)


@pytest.mark.filterwarnings("ignore::shrinkage.errors.RereadWarning")  # the fit is exact
@pytest.mark.parametrize("pattern", ["%Y%m%dT000000", "%Y%m%dT0000Z", "%m/%d/%y", "%d-%b-%y"])
def test_dates_with_one_reading(pattern, tmp_path):
    dated(DAYS, pattern).to_csv(tmp_path / "t.csv", index=False)
    assert is_read_rightly(dated(DAYS, pattern))
    assert is_read_rightly(sh.scan(tmp_path / "t.csv", batch_rows=7))


@pytest.mark.parametrize(
    ("days", "pattern", "doubt", "said"),
    [
        (BIRTHS, "%d-%b-%y", "century", {"first_year": 1930}),
        (DAYS, "%y-%m-%d", "order of day, month and year", {"date_order": "ymd"}),
        (DAYS, "%d.%m.%y", "order of day, month and year", {"date_order": "dmy"}),
        (DAYS[DAYS.day < 13], "%d/%m/%Y", "order of day and month", {"date_order": "dmy"}),
        (DAYS[DAYS.day == 1], "%b %y", "a day or a year", {"first_year": 2000}),
    ],
)
def test_dates_with_two_readings(days, pattern, doubt, said, tmp_path):
    table, path = dated(days, pattern), tmp_path / "t.csv"
    table.to_csv(path, index=False)
    with pytest.raises(sh.CellError, match=f"'d'.*{doubt}.*convert the column"):
        is_read_rightly(table)
    with pytest.raises(sh.CellError, match=f"'d'.*{doubt}.*{next(iter(said))}"):
        is_read_rightly(sh.scan(path))
    assert is_read_rightly(sh.scan(path, **said))
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in said.items()]
    saved = str(tmp_path / "m.json")
    assert main(["fit", "ols", str(path), "--formula=y ~ days(d)", "--save", saved, *flags]) == 0
    for X in table, sh.scan(path):  # the model remembers
        assert_close(sh.load(saved).predict(X), table.y)


def test_a_century_that_was_assumed_is_named():
    with pytest.warns(sh.DataWarning, match="'d' has years of two digits, read as 2023 to 2023"):
        is_read_rightly(dated(DAYS, "%d-%b-%y"))


def test_text_that_orders_the_folds_is_read_as_dates():
    table = dated(DAYS, "%d-%m-%Y").assign(x=np.sin(np.arange(300)))
    risks = [sh.Lasso(formula="y ~ x").fit(table, time=x).tuning_.risk for x in ("d", DAYS)]
    assert_close(*risks)


def test_a_time_is_read_by_its_own_clock(tmp_path):
    times = pd.date_range("2023-03-01", periods=24 * 30, freq="h", tz="America/Chicago")
    table = pd.DataFrame({"d": times, "y": 5.0 * (times.hour == 8) + 9 * (times.day_of_week == 6)})
    table.to_parquet(tmp_path / "t.parquet")
    table.to_csv(tmp_path / "t.csv", index=False)
    new = pd.DataFrame({"d": ["2024-01-07 08:00", "2024-07-06 23:00+09:00"]})
    for X in table, sh.scan(tmp_path / "t.parquet"), sh.scan(tmp_path / "t.csv"):
        model = sh.LeastSquares(formula="y ~ hour(d) + weekday(d)").fit(X)
        assert np.allclose(model.predict(X), table.y)
        assert np.allclose(model.predict(new), [14, 0])
    with pytest.warns(sh.DataWarning, match="'d'.*its zone, UTC.*America/Chicago"):
        model.fit(table).predict(table.assign(d=times.tz_convert("UTC")))


@pytest.mark.parametrize(("step", "hourly"), [("h", True), ("D", False)])
def test_the_hint_has_hours_where_the_dates_do(step, hourly, tmp_path):
    times = pd.date_range("2023-01-01", periods=200, freq=step, tz="Europe/Berlin")
    table = pd.DataFrame({"d": times, "x": np.arange(200), "y": np.arange(200) % 7})
    table.to_csv(tmp_path / "t.csv", index=False)
    for X in table, sh.scan(tmp_path / "t.csv"):
        with pytest.warns(sh.DataWarning, match="weekday") as caught:
            sh.Ridge(1).fit(X, "y")
        assert ("hour(d)" in str(caught[0].message)) == hourly


@pytest.mark.filterwarnings("ignore::shrinkage.errors.DataWarning")
def test_a_model_of_format_2_reads_dates_and_spans_as_it_did(tmp_path):
    """It learnt y = the hour in UTC + the seconds of a span + the year, and keeps that reading."""
    model = sh.load(Path(__file__).parents[1] / "store" / "format_2" / "clocks.json")
    table = pd.DataFrame({"d": [pd.Timestamp("2023-01-02 08:00", tz="Europe/Berlin")]})
    table.assign(span=pd.Timedelta(seconds=3), born="15-Jan-57").to_parquet(tmp_path / "t.parquet")
    assert_close(model.predict(sh.scan(tmp_path / "t.parquet")), [7 + 3 + 2057])


def test_each_object_keeps_its_own_clock():
    zones, hours = ["Asia/Tokyo", "America/Chicago"] * 15, [8, 8, 9] * 10
    times = [pd.Timestamp(2024, 1, 1, hour, tz=x) for hour, x in zip(hours, zones, strict=True)]
    table = pd.DataFrame({"d": pd.Series(times, dtype=object), "y": hours})
    model = sh.LeastSquares(formula="y ~ hour(d)").fit(table)
    assert model.terms_ == ["hour(d)[9]"]
    assert_close(model.predict(table), hours)
