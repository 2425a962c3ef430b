"""A real cluster: a scheduler here, and worker processes on loopback."""

import json
import logging
import os
import pickle
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster
from routes import frame
from tables import assert_close, correlated

import shrinkage as sh
from shrinkage.cli import main
from shrinkage.design.sample import MOST_ROWS


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        silence_logs=logging.CRITICAL,
    ) as running:
        yield running


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2)
        yield connected


def printed(capsys, *arguments):
    assert main([*arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_the_workers_read_the_files(suffix, clean, written, rows_read, assert_same_fit):
    got = sh.compare(sh.scan(written(clean, suffix)), "y", cv=4)
    assert not rows_read
    want = sh.compare(clean, "y", cv=4, methods=list(got))  # in memory it would add one
    for method in want:
        assert_same_fit(got[method], want[method])


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize(
    ("role", "unused"), [({"groups": "shop"}, "day"), ({"time": "day"}, "shop")]
)
def test_text_gaps_and_roles(role, unused, messy, written, rows_read, assert_same_fit):
    table = messy.drop(columns=unused)
    want = sh.Lasso(missing="mean").fit(table, "y", "weight", **role)
    for source in (sh.scan(written(table, "csv")), dd.read_parquet(written(table))):
        assert_same_fit(sh.Lasso(missing="mean").fit(source, "y", "weight", **role), want)
    assert not rows_read


@pytest.mark.usefixtures("client")
def test_further_passes_run_on_the_workers_too(clean, written, rows_read, assert_same_fit):
    table = clean.assign(x5=clean.x0 + 1e-5 * clean.x5)
    for estimator in (sh.Ridge, sh.LeastSquares):
        with pytest.warns(sh.RereadWarning):
            got = estimator().fit(sh.scan(written(table)), "y")
        assert_same_fit(got, estimator().fit(table, "y"))
    assert not rows_read


def test_only_summaries_and_a_bounded_sample_return(client, tmp_path, monkeypatch):
    X, y = correlated(100_000, 8)
    for place in range(3):
        frame(X).assign(y=y).to_parquet(tmp_path / f"{place}.parquet")
    returned, gather = [], client.gather

    def weighed(*arguments, **options):
        result = gather(*arguments, **options)
        returned.append(len(pickle.dumps(result)))
        return result

    monkeypatch.setattr(client, "gather", weighed)
    sh.Lasso().fit(sh.scan(tmp_path / "*.parquet"), "y")
    assert len(returned) == 1
    assert returned[0] < 2 * X[:MOST_ROWS].nbytes


@pytest.mark.usefixtures("client")
def test_a_workers_refusal_names_the_file(clean, written):
    pattern = written(clean, "csv")
    path = Path(pattern.replace("*", "1"))
    whole = path.read_bytes()
    table = sh.scan(pattern)
    path.write_bytes(whole[: whole.index(b",", len(whole) // 2)])
    with pytest.raises(sh.ShrinkageError, match=r"part1\.csv"):
        sh.Lasso().fit(table, "y")


def test_the_command_line_uses_a_scheduler(cluster, clean, written, rows_read, capsys):
    command = "fit", "lasso", written(clean), "--target", "y", "--holdout", "0.2"
    got = printed(capsys, *command, "--cluster", cluster.scheduler_address)
    assert not rows_read
    want = printed(capsys, *command)
    assert got["rows"] == want["rows"] == 480
    assert_close(list(got["coef"].values()), list(want["coef"].values()))


@pytest.mark.usefixtures("client")
def test_a_worker_that_dies_in_mid_run_changes_nothing(tmp_path, assert_same_fit):
    X, y = correlated(1200, 6)
    died, here = tmp_path / "died", os.getpid()

    def fatal_once(block, block_id=None):
        if block_id[0] == 7 and os.getpid() != here and not died.exists():
            died.touch()
            os._exit(1)
        return block

    blocks = da.from_array(X, (100, 6)).map_blocks(fatal_once, meta=np.empty((0, 0)))
    assert_same_fit(sh.Lasso().fit(blocks, y), sh.Lasso().fit(X, y))
    assert died.exists()


def test_the_command_line_starts_a_local_cluster(clean, written, rows_read, capsys):
    command = "compare", written(clean), "--target", "y", "--cv", "4"
    got = printed(capsys, *command, "--cluster", "local")
    assert not rows_read
    want = printed(capsys, *command, "--methods", ",".join(row["method"] for row in got["table"]))
    assert got["best"] == want["best"]
    assert_close(*([row["risk"] for row in each["table"]] for each in (got, want)))
