"""From a raw file to a rating table."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from shops import outcome, shops

import shrinkage as sh


@pytest.fixture(autouse=True)
def files(flats):
    table, eta = shops(1500)
    table["zone"] = table.zone.map({"A": "=1+1", "B": "1 March", "C": "west"})
    table.assign(claims=outcome("poisson", eta)).to_csv("motor.csv", index=False)
    table.assign(bad=outcome("binomial", eta)).to_csv("loans.csv", index=False)


def test_a_tariff_goes_to_a_workbook_as_text(run):
    flags = "--family poisson --shape steps --monotone Debt=up --pairs size:zone --holdout 0.2"
    ran = run(f"fit additive motor.csv --target claims {flags} --save t.json --report t.html")
    assert "only rises with debt" in " ".join(ran.out.split())
    assert "Rating table" in ran.out
    run("export t.json --table t.xlsx")
    head, *cells = openpyxl.load_workbook("t.xlsx").active.iter_rows()
    rows = sh.load("t.json").rating_table()
    assert [cell.value for cell in head] == list(rows[0])
    assert [(x[1].value, x[1].data_type) for x in cells[1:]] == [
        (x["level"], "s") for x in rows[1:]
    ]
    assert np.allclose([x[4].value for x in cells], [x["relativity"] for x in rows])
    run("export t.json --table t.csv --adjust 'zone[west]=2' --save new.json")
    levels = pd.read_csv("t.csv").query("column == 'zone'").set_index("level").relativity
    assert sorted(levels.index) == ["'=1+1", "1 March", "west"]
    assert levels["west"] == pytest.approx(2)
    assert "Adjustments" in run("show new.json").out
    assert "Filled" not in run("predict t.json motor.csv --explain 2 --interval 0.9").err


def test_a_scorecard_has_its_points(run):
    run("fit additive loans.csv --target bad --shape steps --pairs 0 --save s.json")
    run("export s.json --table s.csv --points 500")
    points = [row["points"] for row in sh.load("s.json").scorecard(500)]
    assert list(pd.read_csv("s.csv").points) == [0, *points]


def test_compare_finds_it_and_tests_it(run):
    found = json.loads(run("compare loans.csv --target bad --cv 3 --holdout 0.2 --json").out)
    assert found["best"] == "additive"
    run("compare loans.csv --target bad --cv 3 --methods additive --test loans.csv --report c.html")


def test_an_export_that_cannot_be_made_is_refused(run, refused):
    run("fit additive loans.csv --target bad --save s.json")
    assert "--shape steps" in refused("export s.json --table s.csv")
    assert ".csv or .xlsx" in refused("export s.json --table flats")
    assert "--sql" in refused("export s.json")
    assert "selects" in refused("stability additive loans.csv --target bad")
