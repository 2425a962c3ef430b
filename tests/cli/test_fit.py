import io
import re
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import shrinkage as sk
from shrinkage.catalogue import METHODS

FIT = "flats.csv --target price --json"
SIZES = {"area": 20, "rooms": 5, "age": 1, "zone": 100}


@pytest.mark.parametrize(
    ("flags", "estimator"),
    [
        ("ols --no-intercept", sk.LeastSquares(fit_intercept=False)),
        ("ols --no-fit-intercept", sk.LeastSquares(fit_intercept=False)),
        ("subset --size 2 --max-nodes 500", sk.BestSubset(2, max_nodes=500)),
        ("forward --size 1-3,4 --cv 4 --seed 3", sk.Stepwise([1, 2, 3, 4], cv=4, random_state=3)),
        ("backward --p-value 0.01", sk.Stepwise(direction="backward", p_value=0.01)),
        ("ridge --lam 3 --scale sd", sk.Ridge(3, scale="sd")),
        ("ridge --df 2 --keep ' AGE'", sk.Ridge(df=2, keep=["age"])),
        ("ridge --criterion bic", sk.Ridge(criterion="bic")),
        (
            "ridge --lam 9 --prior-scale area=20,Rooms=5,age=1,zone=100",
            sk.Ridge(9, prior_scale=SIZES),
        ),
        ("bayes --sigma2 100 --tau2 50", sk.BayesianRidge(100, 50)),
        ("lasso --bound 400 --positive", sk.Lasso(bound=400, positive=True)),
        ("lasso --lam knots --rule 1se --relax", sk.Lasso("knots", rule="1se", relax=True)),
        (
            "lasso --lam 900 --penalty-factor rooms=inf",
            sk.Lasso(900, penalty_factor={"rooms": np.inf}),
        ),
        ("enet --lam 50 --ridge-lam 2", sk.ElasticNet(50, 2)),
        ("pcr --components 2", sk.PCR(2)),
        ("pls --n-components 2,", sk.PLS([2])),
    ],
)  # fmt: skip
def test_flags_give_the_fit_of_the_arguments_they_name(run, flats, flags, estimator):
    found, expected = run(f"fit {flags} {FIT}").json, estimator.fit(flats, "price")
    assert found["coef"] == pytest.approx(dict(zip(expected.terms_, expected.coef_, strict=True)))
    assert (found["rows"], found["intercept"]) == (60, pytest.approx(expected.intercept_))
    assert (found["tuning"] is None) == (expected.tuning_ is None)
    if expected.tuning_:
        assert found["tuning"]["risk"] == pytest.approx(expected.tuning_.risk)


def test_a_kernel_takes_its_flags(run, flats):
    flags = "--kernel polynomial --degree 2 --coef0 3 --gamma 0.5 --lam 2 --centers 20"
    found = run(f"fit kernel {flags} {FIT}").json
    expected = sk.KernelRidge(2, 0.5, kernel="polynomial", degree=2, coef0=3, centers=20)
    assert (found["coef"], found["rss"]) == ({}, pytest.approx(expected.fit(flats, "price").rss_))


@pytest.mark.parametrize("name", METHODS)
def test_every_method_and_argument_has_its_name_on_the_command_line(name):
    entry = METHODS[name]
    assert entry.make().name == name
    own = {field.name for field in fields(entry.kind)} - set(entry.fixed)
    assert {flag.argument for flag in entry.flags} == own


@pytest.mark.parametrize(
    ("flag", "role"), [("weights", "sample_weight"), ("groups", "groups"), ("time", "time")]
)
@pytest.mark.filterwarnings("ignore:Column .rooms. orders the folds")
def test_a_column_can_play_a_role(run, flats, flag, role):
    found = run(f"fit pcr {FIT} --{flag} Rooms").json
    expected = sk.PCR().fit(flats, "price", **{role: "rooms"})
    assert found["tuning"]["risk"] == pytest.approx(expected.tuning_.risk)


def test_a_column_can_name_each_rows_fold(run, flats):
    found = run(f"fit pcr {FIT} --cv zone").json
    expected = sk.PCR(cv=flats.zone).fit(flats.drop(columns="zone"), "price")
    assert found["tuning"]["risk"] == pytest.approx(expected.tuning_.risk)


def test_columns_can_be_dropped_or_made_levels(run, flats):
    flats.rename(columns={"age": "age, years"}).to_csv("flats.csv", index=False)
    found = run(f"fit ols {FIT} --drop '\"Age, years\"' --drop zone --categorical rooms").json
    assert list(found["coef"]) == ["area", "rooms[2]", "rooms[3]", "rooms[4]", "rooms[5]"]


def test_several_targets_give_a_list_where_one_gives_a_number(run):
    both = run("fit ols flats.csv --target price,age --json").json
    one = run(f"fit ols {FIT} --drop age").json
    assert both["targets"] == ["price", "age"]
    assert both["intercept"][0] == pytest.approx(one["intercept"])
    for name in ("coef", "stderr", "pvalues"):
        assert {term: each[0] for term, each in both[name].items()} == pytest.approx(one[name])


def test_json_is_strict_where_a_figure_is_not_finite(run, flats):
    flats.assign(twice=2 * flats.area).to_csv("flats.csv", index=False)
    found = run(f"fit ols {FIT}").json
    assert (found["condition"], found["vif"]["twice"]) == ("inf", "inf")
    assert found["stderr"]["twice"] is None
    assert "'twice'" in found["notes"][0]


@pytest.mark.parametrize("data", ["1.csv 2.csv", "'[12].csv'", "-", "odd.txt --decimal , --skip 1"])
def test_data_can_come_in_any_form(run, flats, monkeypatch, data):
    flats[:25].to_csv("1.csv", index=False)
    flats[25:].to_csv("2.csv", index=False)
    Path("odd.txt").write_text("Flats\n" + flats.to_csv(index=False, sep=";", decimal=","))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("flats.csv").read_bytes())))
    assert run(f"fit ols {data} --target price --json").json["coef"] == pytest.approx(
        run(f"fit ols {FIT}").json["coef"]
    )


def test_what_was_done_to_the_data_is_said_once_and_kept_with_the_model(run, flats):
    flats.loc[0, "price"] = flats.loc[1, "area"] = np.nan
    flats.assign(name=[f"flat {row}" for row in range(60)]).to_csv("flats.csv", index=False)
    ran = run("fit ols flats.csv --target price --save model.json")
    shown = " ".join(run("show model.json").out.split())
    for note in ("Dropped 1 row with no target", "Filled 1 missing cell", "Left out 'name'"):
        assert (ran.err.count(note), ran.out.count(note), shown.count(note)) == (1, 0, 1)
    assert run(f"fit ols {FIT} --missing drop").json["rows"] == 58


def test_show_gives_what_fit_gave(run):
    fitted = run(f"fit pls {FIT} --save model.json").json
    assert run("show model.json --json").json == fitted
    assert np.mean(np.square(list(fitted["vip"].values()))) == pytest.approx(1)


def test_a_report_holds_the_command_that_repeats_it(run):
    run("fit ols flats.csv --target price --report page.html")
    text = re.sub("<[^>]*>", "", Path("page.html").read_text("utf-8"))
    assert "shrinkage fit ols flats.csv --target price --report page.html" in text
