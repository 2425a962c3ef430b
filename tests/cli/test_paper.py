"""Ordered and overdispersed outcomes, survival's intervals and effects, on the command line."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from shops import outcome, shops
from tables import assert_close

import shrinkage as sh

TABLE, ETA = shops(500)
TABLE = TABLE.drop(columns="debt")
NAMES = ["poor", "fair", "very good", "best"]


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_ordered_text(run, refused):
    TABLE.assign(y=np.take(NAMES, y := outcome("ordinal", ETA))).to_csv("t.csv", index=False)
    start, order = "t.csv --target y --family ordinal", f"--order '{','.join(NAMES)}'"
    assert "--order" in refused(f"fit glm {start}")
    assert "'best'" in refused(f"fit glm {start} --order 'poor,fair,very good'")
    assert "ordinal" in refused(f"fit glm t.csv --target y {order}")
    found = json.loads(run(f"fit glm {start} {order} --save m.json --json").out)
    wanted = sh.GLM(family="ordinal").fit(TABLE, y)
    assert found["classes"] == NAMES
    assert_close(found["cuts"], wanted.cuts_)
    assert found["term_tests"][2] == pytest.approx(wanted.term_tests()[2])
    scored = pd.read_csv(io.StringIO(run("predict m.json t.csv --explain 1").out))
    assert_close(scored.filter(like="probability").to_numpy(), wanted.predict_proba(TABLE))
    assert "accuracy" in run("evaluate m.json t.csv --report e.html").out
    assert "very good" in run(f"compare {start} {order} --cv 3 --holdout 0.2 --report c.html").out
    assert "zone" in run(f"stability {start} {order} --resamples 10").out


def test_survival_with_its_interval(run):
    time, event = outcome("cox", ETA).T
    (table := TABLE.assign(time=time, event=event.astype(int))).to_csv("t.csv", index=False)
    ran = run("fit glm t.csv --target time,event --family cox --save m.json --json")
    assert json.loads(ran.out)["hazard_checks"][-1]["term"] == "(all)"
    found = pd.read_csv(io.StringIO(run("predict m.json t.csv --times 1 --interval 0.9").out))
    wanted = sh.load("m.json").survival_interval(table, 1, 0.9)[:, 0]
    assert_close(found[["survival_1_lower", "survival_1_upper"]].to_numpy(), wanted)


def test_effect(run, refused):
    (table := TABLE.assign(y=outcome("gaussian", ETA))).to_csv("t.csv", index=False)
    found = json.loads(run("effect t.csv --target y --treatment size --json").out)
    assert found["coef"] == pytest.approx(sh.effect(table, "y", "size").coef)
    ran = run("effect t.csv --target y --treatment size --controls '~ spline(noise)' --groups age")
    assert "clustered" in ran.out
    assert "two levels" in refused("effect t.csv --target y --treatment zone")
