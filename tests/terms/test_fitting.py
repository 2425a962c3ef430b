"""A formula's fit is that of the same terms made by hand, on every route."""

import json
import shlex

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.interpolate import CubicSpline
from tables import assert_close

import shrinkage as sh
from shrinkage.cli import main

FORMULA = (
    "log(price) ~ spline(area, 4) + area:zone + zone*lift + poly(age, 2) + I(area / rooms)"
    " + weekday(sold) + season(sold, 1) + missing(floor) + floor"
)


@pytest.fixture(scope="module")
def flats():
    rng, rows = np.random.default_rng(0), 400
    table = pd.DataFrame(
        {
            "area": rng.uniform(30, 150, rows).round(1),
            "rooms": rng.integers(1, 6, rows),
            "age": rng.integers(0, 90, rows),
            "floor": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(9, size=rows)),
            "zone": rng.choice(["east", "north", "south"], rows),
            "lift": rng.choice(["no", "yes"], rows),
            "sold": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(700, size=rows), "D"),
        }
    )
    signal = 4 + np.log(table.area) + 0.004 * table.area * (table.zone == "north")
    return table.assign(price=np.exp(signal + rng.normal(0, 0.25, rows)))


def projected(columns, y):
    A = np.column_stack([np.ones(len(y)), *columns]).astype(float)
    A /= np.linalg.norm(A, axis=0)
    return A @ np.linalg.lstsq(A, y, rcond=1e-10)[0]


def test_least_squares_spans_the_terms_made_by_hand_at_full_rank(flats):
    knots = np.quantile(flats.area, np.linspace(0, 1, 5))
    zones, sold = pd.get_dummies(flats.zone).to_numpy(float), flats.sold.dt
    angle = 2 * np.pi * (sold.day_of_year - 1) / (365 + sold.is_leap_year)
    by_hand = [
        CubicSpline(knots, np.eye(5), bc_type="natural")(flats.area),
        *(zones * each.to_numpy()[:, None] for each in (flats.area, flats.lift == "yes")),
        *(
            zones,
            flats.age,
            flats.age**2,
            flats.area / flats.rooms,
            pd.get_dummies(sold.day_of_week),
        ),
        *(np.sin(angle), np.cos(angle), flats.floor.isna(), flats.floor.fillna(0)),
    ]
    model = sh.LeastSquares(formula=FORMULA).fit(flats)
    assert_close(model.linear_predictor(flats), projected(by_hand, np.log(flats.price)))
    assert model.rank_ == len(model.terms_)


@pytest.mark.filterwarnings("ignore::shrinkage.errors.RereadWarning")
@pytest.mark.parametrize("route", ["polars", "csv", "parquet", "dask"])
@pytest.mark.parametrize("family", [None, "gamma"])
def test_every_route_gives_the_same_fit(route, family, flats, tmp_path):
    flats.to_csv(tmp_path / "flats.csv", index=False)
    flats.to_parquet(tmp_path / "flats.parquet")
    table = (
        pl.from_pandas(flats)
        if route == "polars"
        else dd.from_pandas(flats, npartitions=3)
        if route == "dask"
        else sh.scan(tmp_path / f"flats.{route}", batch_rows=150)
    )
    formula = FORMULA.replace("log(price)", "price") if family else FORMULA
    got, want = (
        sh.Ridge(lam=[1, 30, 1e6], cv=3, family=family, formula=formula).fit(each)
        for each in (table, flats)
    )
    assert got.terms_ == want.terms_
    assert_close(got.tuning_.risk, want.tuning_.risk, 1e-6)
    assert_close(got.predict(table), want.predict(flats), 1e-7)


@pytest.mark.parametrize(
    "kind", [sh.Lasso, sh.ElasticNet, sh.Stepwise, sh.PCR, sh.PLS, sh.BayesianRidge, sh.KernelRidge]
)
@pytest.mark.filterwarnings("ignore::shrinkage.errors.GridWarning")
def test_a_saved_model_scores_one_row_as_it_does_among_others(kind, flats, tmp_path):
    flats = flats[:150]
    model = kind(formula=FORMULA, cv=3).fit(flats)
    model.save(tmp_path / "model.json")
    loaded, new = sh.load(tmp_path / "model.json"), flats.drop(columns="price")
    assert np.array_equal(loaded.predict(new), model.predict(new))
    for row in (0, int(new.floor.isna().argmax())):
        assert_close(loaded.predict(new[row : row + 1]), model.predict(new)[row : row + 1])


@pytest.mark.filterwarnings("ignore::shrinkage.errors.DataWarning")
def test_a_spline_goes_on_straight_and_shrinks_towards_a_line(flats):
    model = sh.LeastSquares(formula="price ~ spline(area)").fit(flats)
    for edge, step in (flats.area.min(), -20), (flats.area.max(), 20):
        slopes = np.diff(model.predict(pd.DataFrame({"area": edge + step * np.arange(5)}))) / step
        inside = np.diff(model.predict(pd.DataFrame({"area": [edge - step * 1e-5, edge]})))
        assert_close(slopes, np.full(4, inside[0] / (step * 1e-5)), 1e-6)
    path = sh.Lasso(formula="price ~ spline(area)", rule="1se").fit(flats)
    assert np.flatnonzero(path.coef_).tolist() == [0]


def test_a_term_is_the_unit(flats):
    formula = "log(price) ~ spline(area) + area:zone + sold + month(sold) + rooms - sold"
    subset = sh.BestSubset(size=2, formula=formula).fit(flats)
    assert subset.selected_ == ["spline(area)", "area:zone"]
    lasso = sh.Lasso(lam=1e9, formula=formula, keep=["zone:area", "month(sold)"]).fit(flats)
    assert lasso.selected_ == ["month(sold)", "area:zone"]
    factors = {"spline(area, df=5)": np.inf}
    lasso = sh.Lasso(lam=1e-3, formula=formula, penalty_factor=factors).fit(flats)
    assert lasso.selected_ == ["month(sold)", "rooms", "area:zone"]


def test_a_log_target_comes_back_in_its_own_units(flats):
    model = sh.Ridge(formula="log(price) ~ log(area) + area:zone").fit(flats)
    plain = sh.Ridge(formula="~ log(area) + area:zone").fit(flats, np.log(flats.price))
    eta = plain.predict(flats)
    assert_close(model.linear_predictor(flats), eta)
    assert_close(model.predict(flats), np.exp(eta) * np.mean(flats.price / np.exp(eta)))
    assert_close(model.predict_interval(flats), np.exp(plain.predict_interval(flats)))
    mse = np.mean((flats.price - model.predict(flats)) ** 2)
    assert model.score(flats) == pytest.approx(1 - mse / flats.price.var(ddof=0))
    comparison = sh.compare(flats, formula=model.formula, methods=["ols", "lasso"])
    assert [row["risk"] for row in comparison.table] == pytest.approx([mse] * 2, rel=0.1)


def test_crossed_levels_stay_sparse_and_an_unseen_pair_is_named():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.integers(12, size=1500) for name in "ab"})
    table = table.assign(y=rng.normal(size=1500)).query("a + b > 0")
    model = sh.Ridge(lam=1e-6, formula="y ~ C(a):C(b)").fit(table)
    assert model._model.training.schema.sparse
    assert_close(model.predict(table), table.groupby(["a", "b"]).y.transform("mean"), 1e-5)
    with pytest.warns(sh.DataWarning, match="0:0"):
        new = model.predict(pd.DataFrame({"a": [0], "b": [0]}))
    assert new == pytest.approx([table.y.mean()])


def test_an_effect_is_the_prediction_along_one_column(flats):
    model = sh.LeastSquares(formula="log(price) ~ spline(area) + area:zone").fit(flats)
    *lines, rug = model.plot("effect", column="area").lines
    for line, zone in zip(lines, ["east", "north", "south"], strict=True):
        along = pd.DataFrame({"area": line.get_xdata(), "zone": zone})
        assert_close(line.get_ydata(), model.predict(along))
    assert set(rug.get_xdata()) <= set(flats.area)


def test_the_formula_that_a_notice_shows_can_be_run(flats, tmp_path, capsys):
    flats.drop(columns="floor").to_csv(file := tmp_path / "flats.csv", index=False)
    assert not main(["fit", "ridge", str(file), "--target", "price"])
    said = " ".join(" ".join(capsys.readouterr()).split())
    for formula in "price ~ . + days(sold) + month(sold) + weekday(sold)", "log(price) ~ .":
        assert f"--formula {shlex.quote(formula)}" in said
        assert not main(["fit", "ridge", str(file), "--formula", formula])


def test_the_command_line_goes_from_a_raw_file_to_prices(flats, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    flats[:300].to_csv("old.csv", index=False)
    flats[300:].to_csv("new.csv", index=False)
    fit = "fit lasso old.csv --test new.csv --save m.json --report m.html --json --formula"
    assert not main([*fit.split(), FORMULA])
    test = json.loads(capsys.readouterr().out)["test"]
    assert not main(["predict", "m.json", "new.csv", "--interval", "0.9", "--output", "out.csv"])
    out, prices = pd.read_csv("out.csv"), flats.price[300:].to_numpy()
    assert_close(out.prediction, sh.load("m.json").predict(flats[300:]))
    assert test["mse"] == pytest.approx(np.mean((prices - out.prediction) ** 2))
    assert 0.8 < np.mean((out.lower < prices) & (prices < out.upper)) < 0.98
    assert "The columns that matter most" in (tmp_path / "m.html").read_text("utf-8")


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("right", ["shop * x", "shop + spline(x)", "shop + flag:shop", "x:shop"])
@pytest.mark.parametrize("kind", [sh.Ridge, sh.Lasso])
def test_slopes_and_splines_beside_many_levels(kind, right, streamed, tmp_path):
    rng = np.random.default_rng(0)
    shop, x = rng.integers(0, 300, 12_000), rng.normal(3, 1, 12_000)
    shop[::2] = 0  # one level has most of the rows
    flag, noise = rng.integers(0, 2, len(x)), rng.standard_normal(len(x))
    y = x * shop / 100 + np.sin(2 * x) + flag * (shop % 3) + noise
    table = pd.DataFrame({"shop": [f"s{each}" for each in shop], "x": x, "flag": flag, "y": y})
    table.to_parquet(tmp_path / "t.parquet")
    rows = sh.scan(tmp_path / "t.parquet", batch_rows=5000) if streamed else table
    model = kind(2.0, formula=f"y ~ {right}", scale="none", cv=2).fit(rows)
    residuals = y - model.predict(table)
    assert model.rss_ == pytest.approx(residuals @ residuals, rel=1e-9)
    assert abs(residuals.mean()) < 1e-9
    if kind is sh.Ridge and "spline" not in right:  # where its gradient is 0
        by = {"shop * x": x, "x:shop": x}.get(right, flag)
        place = next(i for i, name in enumerate(model.terms_) if ":" in name and "[s7]" in name)
        assert residuals @ (by * (shop == 7)) == pytest.approx(2 * model.coef_[place], abs=1e-6)
