"""Tables, drift, the verdict and the plots, on every kind of input."""

import json
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import expit

import shrinkage as sh
from shrinkage.cli import main

STORE = Path(__file__).parents[1] / "store"


def flats(seed, rows=2000):
    random = np.random.default_rng(seed)
    area, age = random.uniform(30, 150, rows), random.uniform(0, 90, rows)
    zone = random.choice(["east", "north", "south"], rows, p=[0.5, 0.3, 0.2])
    price = 900 + 20 * area - 5 * age + 400 * (zone == "north") + random.normal(0, 80, rows)
    age[random.random(rows) < 0.1] = np.nan
    return pd.DataFrame({"area": area, "age": age, "zone": zone, "price": price})


@pytest.fixture(scope="module", params=[None, "log(price) ~ spline(area) + age + zone"])
def model(request):
    return sh.Ridge(formula=request.param, missing="indicate").fit(flats(0), "price")


def said(thing):
    return " ".join(thing.summary().split())


def axes():
    return Figure().add_subplot()


def stability_index(old, new):
    old, new = (each.value_counts(normalize=True, dropna=False) for each in (old, new))
    return float(((new - old) * np.log(new / old)).sum())


def test_drift_is_the_population_stability_index(model):
    old, new = flats(0), flats(1)
    new = new[(new.zone != "east") | (new.area > 60)]
    drift = model.evaluate(new.drop(columns="price")).drift
    assert set(drift) == {"area", "age", "zone", "prediction"}
    assert drift["zone"] == pytest.approx(stability_index(old.zone, new.zone))
    for name in ("area", "age"):
        edges = np.quantile(old[name].dropna(), np.arange(1, 10) / 10, method="inverted_cdf")
        bands = (pd.cut(each[name], [-np.inf, *edges, np.inf]) for each in (old, new))
        assert drift[name] == pytest.approx(stability_index(*bands))
    assert max(model.evaluate(old).drift.values()) < 1e-3


def test_like_rows_raise_no_alarm(model):
    for seed in range(1, 9):
        text = said(model.evaluate(flats(seed, 30 * seed)))
        assert "no sign that" in text
        assert "No column that matters has moved" in text


def test_other_units_are_found(model):
    new = flats(1)
    text = said(model.evaluate(new.assign(area=new.area * 0.4)))
    assert "does not hold as it is: the actual total is" in text
    assert "stability index: area (" in text


def test_a_weak_group_is_named_though_it_is_no_input(model):
    new = flats(1).assign(agent=np.resize(list("abcdefghij"), 2000))
    new.loc[new.agent == "c", "price"] *= 1.2
    found = model.evaluate(new, by="agent")
    assert "where agent is c (20% above the expected)." in said(found)
    sums = new.assign(n=1, mean=model.predict(new)).groupby("agent")[["n", "price", "mean"]].sum()
    table = pd.DataFrame(found.table("agent")).set_index("group")
    assert list(table.index) == list(sums.index)
    assert table.to_numpy() == pytest.approx(sums.to_numpy())


def test_every_kind_of_input_and_a_saved_model_agree(model, tmp_path):
    new = flats(1)
    new.to_csv(tmp_path / "new.csv", index=False)
    model.save(tmp_path / "model.json")
    expected = model.evaluate(new, by="age")
    for X in (sh.scan(tmp_path / "new.csv"), dd.from_pandas(new, 3)):
        found = sh.load(tmp_path / "model.json").evaluate(X, by="age")
        assert np.array([*found.measures.values()]) == pytest.approx(
            np.array([*expected.measures.values()])
        )
        assert found.drift == pytest.approx(expected.drift)
        assert found.table("age") == [pytest.approx(row) for row in expected.table("age")]


def test_the_commands_agree(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    flats(0).to_csv("old.csv", index=False)
    flats(1).assign(area=lambda t: t.area * 0.4, age=np.nan).to_csv("new.csv", index=False)

    def run(command):
        assert main(command.split()) == 0
        return capsys.readouterr()

    fit = run("fit lasso old.csv --target price --test new.csv --save m.json --json")
    alone = json.loads(run("evaluate m.json new.csv --by zone --json --report r.html").out)
    for part in ("measures", "table", "drift"):
        assert alone[part] == json.loads(fit.out)["evaluation"][part]
    assert [row["group"] for row in alone["by"]["zone"]] == ["east", "north", "south"]
    assert "does not hold" in Path("r.html").read_text("utf-8")
    notes = run("predict m.json new.csv").err
    assert "no value at all in 'age'" in notes
    assert "very differently from the training rows in 'age'" in notes
    assert "'area' (" in notes
    assert "very differently" not in run("predict m.json old.csv").err
    with pytest.warns(sh.DataWarning, match="no value at all in 'age'"):
        sh.load("m.json").predict(flats(1).assign(age=np.nan))


def test_costs_set_the_threshold(tmp_path, capsys):
    table = flats(0)[["area"]]
    table["sold"] = np.random.default_rng(5).random(2000) < expit(table.area / 20 - 6)
    model = sh.GLM(family="binomial").fit(table, "sold")
    found, chances = model.evaluate(table, costs=(4, 1)), model.predict_proba(table)[:, 1]
    assert found.threshold == 0.2
    acted = model.predict(table, threshold=0.2)
    assert (acted == (chances > 0.2)).all()
    assert f"costs {np.mean(4 * (table.sold & ~acted) + (acted & ~table.sold)):.3f}" in said(found)
    cuts, benefits = found.plot("decision", axes()).lines[0].get_data()
    net = [np.mean((chances > t) * np.where(table.sold, 1, -t / (1 - t))) for t in cuts]
    assert benefits == pytest.approx(net)
    model.save(saved := tmp_path / "m.json")
    table.to_csv(rows := tmp_path / "new.csv", index=False)
    main(["predict", str(saved), str(rows), "--threshold", "0.2"])
    assert capsys.readouterr().out.count("\nTrue,") == acted.sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": (1, 2)}, "two classes"),
        ({"times": [1]}, "cox"),
        ({"by": "nothing"}, "nothing"),
        ({"sample_weight": -np.ones(2000)}, "negative"),
        ({"y": np.ones(3)}, "3"),
        ({"y": np.full(2000, np.nan)}, "no row with a target"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(sh.ShrinkageError, match=message):
        model.evaluate(flats(1), **options)


def test_files_with_and_without_training_bands():
    kept = sh.load(STORE / "format_3" / "bands.json").evaluate(flats(1).assign(zone="east"))
    assert kept.drift["area"] < 0.1 < 1 < kept.drift["zone"]
    old = sh.load(STORE / "format_2" / "ids.json")
    found = old.evaluate(pd.DataFrame({"id": 10**17 + np.array([0, 64, 128])}), [1.0, 12, 21])
    assert not found.drift
    assert found.measures["mae"][0] == pytest.approx(2 / 3)
    assert "no training bands" in said(found)


def test_an_effect_is_drawn_where_the_rows_are_and_for_a_gap():
    table = flats(0)
    table.loc[:3, "age"] = 5000
    for formula in (None, "price ~ area + age + zone"):
        model = sh.Ridge(formula=formula, missing="indicate").fit(table, "price")
        curve, _, gap, *_ = model.plot("effect", axes(), column="age").lines
        assert curve.get_xdata().max() < 90
        assert gap.get_ydata() == pytest.approx(
            model.predict(table.assign(age=[1] + [np.nan] * 1999))[1:].mean(), abs=1
        )


def test_the_effects_of_many_classes_add_up_and_those_of_cox_are_centred():
    table = flats(0).drop(columns="age")
    lines = sh.Ridge(1.0, family="multinomial").fit(table, "zone").plot("effect", axes()).lines
    assert sum(line.get_ydata() for line in lines[:3]) == pytest.approx(1)
    X = table[["area"]] + 2000
    model = sh.GLM(family="cox").fit(X, np.column_stack([table.price, np.ones(2000)]))
    x, y = model.plot("effect", axes()).lines[0].get_data()
    assert np.interp(X.area.mean(), x, y) == pytest.approx(0, abs=1e-9)


def test_a_spectrum_has_no_effect_of_one_wavelength(tmp_path):
    random, grid = np.random.default_rng(0), np.linspace(0, 3, 80)
    amounts = random.uniform(1, 2, (60, 3))
    X = amounts @ np.exp(-4 * (grid - [[0.5], [1.5], [2.5]]) ** 2)
    model = sh.Lasso(0.01).fit(X + random.normal(0, 1e-3, X.shape), amounts[:, 0])
    model.report(tmp_path / "r.html")
    assert "The columns that matter most" not in (tmp_path / "r.html").read_text("utf-8")
    assert len(model.plot("coef", axes()).lines[-1].get_ydata()) == 80
