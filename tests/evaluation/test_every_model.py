"""Whatever the method and the family, new rows can be judged, described and drawn."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import shrinkage as sh
from shrinkage.cli import main

FITS = [
    "kernel --target y",
    "pls --target y,amount",
    "ols --formula y~1",
    "ols --formula y~a+days(day)+month(day)",
    "bayes --target y --offset b",
    "ridge --formula log(amount)~a*zone --weights years",
    "lasso --target y --family huber",
    "lasso --target y --family quantile(0.8)",
    "glm --target count --family poisson --offset b",
    "ridge --target amount --family gamma --exposure years",
    "glm --target count,misses --family binomial",
    "lasso --target zone --family multinomial",
    "glm --target amount,died --family cox --strata zone",
    "ridge --target start,amount,died --family cox",
]


@pytest.mark.parametrize("flags", FITS)
def test_a_holdout_a_test_file_and_a_saved_model(flags, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    random, rows = np.random.default_rng(0), 200
    a, b = random.standard_normal((2, rows))
    amount = random.gamma(2, np.exp(a / 2))
    table = {"a": a, "b": b / 4, "zone": random.choice(list("xyz"), rows), "amount": amount}
    table |= {"y": a + random.standard_normal(rows), "count": random.poisson(np.exp(a / 2))}
    table |= {"misses": 1 + random.poisson(2, rows), "died": random.integers(0, 2, rows)}
    table |= {"years": random.uniform(0.5, 2, rows), "start": amount * random.random(rows) / 2}
    table |= {"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(range(rows), "D")}
    kept = [
        name for name in table if name in ("a", "b", "zone") or name in flags.replace("family", "")
    ]
    pd.DataFrame(table)[kept].to_csv("t.csv", index=False)

    def run(command):
        assert main(command.split()) == 0, capsys.readouterr().err
        return json.loads(capsys.readouterr().out)

    method, flags = flags.split(" ", 1)
    held = run(f"fit {method} t.csv {flags} --holdout 0.3 --json")["evaluation"]
    tested = run(f"fit {method} t.csv {flags} --test t.csv --json --save m.json")["evaluation"]
    weights = "--weights years" * ("--weights" in flags)
    found = run(f"evaluate m.json t.csv {weights} --by zone,a --json --report r.html")
    assert found["measures"] == tested["measures"]
    assert held["measures"].keys() == found["measures"].keys()
    assert all(
        each["lower"] <= each["value"] <= each["upper"] for each in held["measures"].values()
    )
    for part in ("weight", "actual", "expected"):
        totals = [sum(row[part] for row in x) for x in (found["table"], *found["by"].values())]
        assert totals == pytest.approx([totals[0]] * 3)


@pytest.mark.parametrize("rows", [1, 2, 50])
def test_a_wide_sparse_matrix_and_very_few_rows(rows):
    X = sparse.random_array((100, 700), density=0.1, rng=0, format="csr")
    y = X[:, :5].sum(axis=1)
    for model, own in (sh.Ridge(1.0), y), (sh.Ridge(1.0, family="binomial"), y > 0.1):
        found = model.fit(X, own).evaluate(X[:rows], own[:rows], by=3)
        assert sum(row["actual"] for row in found.table(3)) == pytest.approx(own[:rows].sum())
        assert f"{rows} new row" in found.summary()
