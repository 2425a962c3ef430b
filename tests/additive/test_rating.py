"""Rating tables and scorecards give the model's own predictions, and adjustments hold."""

import numpy as np
import pandas as pd
import pytest
from databases import assert_predicts_alike
from shops import outcome, shops
from tables import assert_close

import shrinkage as sh

X, ETA = shops()
TABLE = pd.DataFrame(
    {
        "zone": X.zone,
        "young": np.where(X.age < 25, "yes", "no"),
        "large": 1.0 * (X["size"] > 0),
        "grade": pd.cut(X.debt.fillna(1), [0, 0.3, 0.6, 1], labels=["low", "middle", "high"]),
        "years": np.random.default_rng(0).uniform(0.1, 2, len(X)),
    }
)
TABLE["claims"] = outcome("poisson", ETA + np.log(TABLE.years.to_numpy()))
INPUTS = TABLE.drop(columns=["years", "claims"])
MAKERS = [sh.GLM, sh.Ridge, sh.Lasso]


def looked_up(rows, name):
    """Each row's figure in each column of the table."""
    cells = TABLE.astype({"large": int}).astype(str)
    found = pd.DataFrame(rows).query("column != '(base)'").groupby("column")
    keys = {column: cells[column.split(":")].agg(":".join, axis=1) for column, _ in found}
    return np.array([keys[column].map(own.set_index("level")[name]) for column, own in found])


@pytest.fixture(scope="module")
def tariff():
    return sh.GLM(family="poisson").fit(TABLE, "claims", exposure="years")


@pytest.mark.parametrize("base", ["largest", "first", {"zone": "C"}])
@pytest.mark.parametrize("formula", [None, "~ zone * young + grade"])
@pytest.mark.parametrize("make", MAKERS)
def test_a_prediction_is_the_base_times_its_relativities(make, formula, base):
    model = make(family="poisson", formula=formula).fit(TABLE, "claims", exposure="years")
    rows = model.rating_table(base)
    product = rows[0]["relativity"] * looked_up(rows, "relativity").prod(axis=0)
    assert_close(product * TABLE.years.to_numpy(), model.predict(TABLE))
    zones = pd.DataFrame(rows).query("column == 'zone'").set_index("level")
    assert zones.relativity[{"largest": "B", "first": "A"}.get(str(base), "C")] == 1
    assert_close(zones.weight.to_numpy(), TABLE.groupby("zone").years.sum().to_numpy())
    assert [x["level"] for x in rows if x["column"] == "grade"] == ["low", "middle", "high"]


def test_an_additive_tariff_is_looked_up_by_its_bands():
    table = X[["age", "zone"]].assign(years=TABLE.years, claims=TABLE.claims)
    model = sh.Additive("poisson", shape="steps", pairs=0).fit(table, "claims", exposure="years")
    rows = pd.DataFrame(model.rating_table()).set_index("level")
    names = rows.query("column == 'age'").index
    bands = names[np.searchsorted([float(x.split()[0]) for x in names[1:]], X.age, "right")]
    product = rows.relativity[""] * rows.relativity[bands].to_numpy() * rows.relativity[X.zone]
    assert_close(product.to_numpy(), model.predict(table.assign(years=1)))
    assert rows.weight["below 25"] == pytest.approx(table.years[X.age < 25].sum())


def test_without_a_log_link_effects_add_up():
    model = sh.Ridge().fit(INPUTS, ETA)
    rows = model.rating_table()
    assert "relativity" not in rows[0]
    assert_close(rows[0]["effect"] + looked_up(rows, "effect").sum(axis=0), model.predict(INPUTS))


@pytest.mark.parametrize("scale", [(600, 50, 20), (100, 1, 100)])
def test_points_follow_the_odds_against_the_event(scale):
    model = sh.GLM(family="binomial").fit(INPUTS, outcome("binomial", ETA))
    (points, odds, double), rows = scale, model.scorecard(*scale)
    assert all(type(row["points"]) is int for row in rows)
    against = np.divide(*model.predict_proba(INPUTS).T)
    exact = points + double * np.log2(against / odds)
    assert np.abs(looked_up(rows, "points").sum(axis=0) - exact).max() <= 2.5


@pytest.mark.parametrize("name", ["zone[A]", "zone[C]", "young[yes]", "large[0]", "grade[low]"])
@pytest.mark.parametrize("make", [*MAKERS, lambda family: sh.Additive(family, 0, shape="steps")])
def test_an_adjustment_changes_its_own_rows_alone(make, name, tmp_path):
    table = (
        TABLE.assign(large=TABLE.large.astype(int).astype("category"))
        if make not in MAKERS
        else TABLE
    )
    model = make(family="poisson").fit(table, "claims", exposure="years")
    before, (column, level) = model.predict(table), name[:-1].split("[")

    def relativities(model, base="largest"):
        return {f"{x['column']}[{x['level']}]": x["relativity"] for x in model.rating_table(base)}

    changed = model.adjust({name: 1.3})
    own = TABLE.astype({"large": int})[column].astype(str).to_numpy() == level
    assert_close(changed.predict(table), before * np.where(own, 1.3 / relativities(model)[name], 1))
    assert_close(model.predict(table), before, 0)
    changed.save(tmp_path / "model.json")
    again = sh.load(tmp_path / "model.json")
    assert_close(again.predict(table), changed.predict(table), 0)
    assert again.summary().index("Adjustments") < again.summary().index(name)
    assert_predicts_alike("sqlite", again, table[:50])


def test_without_a_log_link_a_coefficient_is_set():
    model = sh.LeastSquares().fit(X[["age", "zone"]], ETA).adjust({"age": -0.5, "zone[B]": 2})
    assert dict(zip(model.terms_, model.coef_.round(12), strict=True)).items() >= {
        ("age", -0.5),
        ("zone[B]", 2),
    }
    assert "stderr" not in model.coef_table()[0]


def test_what_has_no_table_is_named(tariff):
    with pytest.raises(sh.SettingError, match=r"'age' has a slope or a curve\. Cut it with bands"):
        sh.Ridge().fit(X[["age", "zone"]], ETA).rating_table()
    with pytest.raises(sh.SettingError, match='shape="steps"'):
        sh.Additive().fit(X, ETA).rating_table()
    with pytest.raises(sh.SettingError, match="two classes"):
        tariff.scorecard()
    with pytest.raises(sh.ColumnError, match="zone\\[Z\\]"):
        tariff.adjust({"zone[Z]": 1})
    with pytest.raises(sh.SettingError, match="relativity above 0"):
        tariff.adjust({"zone[A]": 0})
