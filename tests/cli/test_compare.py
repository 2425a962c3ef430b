import socket
import sys

import pytest

import shrinkage as sk
from shrinkage.cli import cluster

COMPARE = "compare flats.csv --target price"


def test_compare_gives_the_librarys_table_and_saves_the_best(run, flats):
    found = run(f"{COMPARE} --methods ridge,PCR,forward --cv 5 --json --save best.json").json
    expected = sk.compare(flats, "price", methods=["ridge", "pcr", "forward"], cv=5)
    assert found["table"] == [pytest.approx(row | {"test": None}) for row in expected.table]
    assert found["best"] == expected.best
    assert sk.load("best.json").coef_ == pytest.approx(expected[expected.best].coef_)


def test_the_summary_fits_80_columns(run):
    lines = run(f"{COMPARE} --holdout 0.25").out.splitlines()
    assert max(map(len, lines)) <= 80
    assert any("15 test rows" in line for line in lines)


def test_demo_compares_six_methods_on_diabetes(run):
    found = run("demo --json --save model.json").json
    assert list(found["models"]) == ["ols", "subset", "ridge", "lasso", "pcr", "pls"]
    assert found["models"]["ols"]["coef"]["bmi"] == pytest.approx(5.602962)
    assert run("show model.json --json").json["method"] == found["best"]


def test_a_local_cluster_gives_the_same_answer(run, flats, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(distributed.deploy.local, "CPU_COUNT", 1)
    flats[:25].to_parquet("1.parquet")
    flats[25:].to_parquet("2.parquet")
    command = "compare *.parquet --target price --methods ridge --holdout 0.2 --json"
    here, there = (run(command + more).json["table"][0] for more in ("", " --cluster local"))
    assert there.pop("test") == pytest.approx(here.pop("test"))
    assert there == pytest.approx(here)


def test_an_address_that_does_not_answer_is_refused(refused, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert f"No Dask scheduler answers at {address}" in refused(
            f"{COMPARE} --cluster {address}"
        )


def test_a_cluster_without_dask_names_the_extra(refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "shrinkage[dask]" in refused(f"{COMPARE} --cluster local")


def test_a_caution_names_its_method(run, flats):
    flats.assign(twice=2 * flats.area).to_csv("twins.csv", index=False)
    command = "compare twins.csv --target price --methods ols,ridge"
    ran = run(command)
    assert "! ols: The 6 terms have rank 5." in ran.out
    assert "rank" not in ran.err
    assert run(f"{command} --json").json["notes"][0].startswith("ols: The 6 terms")
