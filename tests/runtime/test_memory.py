"""The limits of the machine, of a container and of `ulimit -v`."""

import gc
import math
import re
import subprocess
import sys
import time
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import shrinkage as sh
from shrinkage.messages import Argument, Column, Message, in_shell
from shrinkage.runtime import cgroups, memory

V2 = "36 27 0:32 / {}/unified rw shared:4 - cgroup2 cgroup2 rw"
V1 = """36 27 0:32 {1} {0}/memory rw - cgroup cgroup rw,memory
37 27 0:33 {1} {0}/cpu rw - cgroup cgroup rw,cpu,cpuacct
38 27 0:34 / /proc rw - proc proc rw"""
UNLIMITED_V1 = 9223372036854771712

# Each is the process's groups, the mounts, the files, and the limit.
SYSTEMS = {
    "no cgroups": ("", "", {}, math.inf),
    "v2, unlimited": (
        *("0::/", V2, {"unified/memory.max": "max"}),
        math.inf,
    ),
    "v2, in a container": (
        *("0::/", V2, {"unified/memory.max": 4 * 10**8}),
        4e8,
    ),
    "v2, nested": (
        *("0::/slice/job/step", V2),
        {
            "unified/slice/memory.max": 10**9,
            "unified/slice/job/memory.max": 2 * 10**9,
            "unified/slice/job/step/memory.max": "max",
            "unified/slice/other/memory.max": 1,
        },
        1e9,
    ),
    "v1, nested, beside an empty v2": (
        "4:memory:/slice/job\n2:cpu,cpuacct:/slice\n0::/",
        V1.replace("{1}", "/") + "\n" + V2.replace("{}", "{0}"),
        {
            "memory/memory.limit_in_bytes": UNLIMITED_V1,
            "memory/slice/memory.limit_in_bytes": 10**9,
            "memory/slice/job/memory.limit_in_bytes": UNLIMITED_V1,
        },
        1e9,
    ),
    "v1, in a container that sees only its own group": (
        "4:memory:/docker/c0ffee\n2:cpu,cpuacct:/docker/c0ffee",
        V1.replace("{1}", "/docker/c0ffee"),
        {
            "memory/memory.limit_in_bytes": 4 * 10**8,
        },
        4e8,
    ),
}

UNDER_ULIMIT = """
import resource, numpy as np, psutil, shrinkage as sh
X, estimator = np.random.default_rng(0).random((4000, 2)), sh.KernelRidge()
estimator.fit(X[:50], X[:50, 0])
limit = psutil.Process().memory_info().vms + 3 * 10**8
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
try:
    estimator.fit(X, X[:, 0])
except sh.TooLargeError as error:
    print(error)
"""


@pytest.mark.parametrize("system", SYSTEMS.values(), ids=SYSTEMS)
def test_the_tightest_limit_above_the_process_counts(system, tmp_path):
    groups, mounts, files, memory_bytes = system
    for name, text in {"cgroup": groups, "mountinfo": mounts.format(tmp_path), **files}.items():
        if text:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
    assert cgroups.memory_bytes(tmp_path) == memory_bytes


@pytest.mark.parametrize(("container", "want"), [(math.inf, 3 * 10**9), (10**9, 10**9)])
def test_every_system_has_its_own_memory_or_its_containers(container, want, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=3 * 10**9))
    monkeypatch.setattr(memory, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(cgroups, "memory_bytes", lambda: container)
    monkeypatch.setattr(memory, "_all_memory", memory._all_memory.__wrapped__)
    monkeypatch.setattr(memory, "_held", lambda: 10**8)
    assert memory.machine_bytes() == want - 10**8


@pytest.mark.skipif(sys.platform != "linux", reason="only there is the limit enforced")
def test_a_job_beyond_ulimit_is_refused_before_it_starts():
    said = subprocess.check_output([sys.executable, "-c", UNDER_ULIMIT], text=True)
    assert "would need" in said
    assert re.search(r"of the (2[5-9]|3[0-4])\d MB", said)


@pytest.mark.parametrize("when", ["opening", "reading"])
def test_a_file_is_not_read_with_no_room_for_the_reader(when, tmp_path, monkeypatch):
    (path := tmp_path / "table.csv").write_text("x,y\n1,2\n2,5\n3,4\n")
    opened = sh.scan(path)
    monkeypatch.setattr(memory, "_address_space_left", lambda: 2e7)
    with pytest.raises(
        sh.TooLargeError, match=r"reading a file needs .* leaves this process 20 MB"
    ):
        sh.scan(path) if when == "opening" else sh.LeastSquares().fit(opened, "y")


@pytest.mark.skipif(sys.platform != "linux", reason="only there is the limit enforced")
@pytest.mark.skipif(pa.default_memory_pool().backend_name != "mimalloc", reason="it reserves less")
def test_the_command_line_lets_no_allocator_reserve_what_ulimit_allows(tmp_path):
    (path := tmp_path / "table.csv").write_text("x,y\n1,2\n2,5\n3,4\n")

    def address_space(limit):
        program = (
            f"import psutil, resource; resource.setrlimit(resource.RLIMIT_AS, ({limit}, {limit}))\n"
            "from shrinkage.cli import main\n"
            f"main(['fit', 'ols', {str(path)!r}, '--target', 'y'])\n"
            "print(psutil.Process().memory_info().vms)"
        )
        return int(subprocess.check_output([sys.executable, "-c", program]).split()[-1])

    assert address_space(10**11) < address_space("resource.RLIM_INFINITY") - 5e8


def test_a_refusal_keeps_the_parts_of_its_message():
    with pytest.raises(sh.TooLargeError) as raised:
        memory.require(1e18, Message("Column ", Column("zip")), Message(Argument("cv", 3), "."))
    assert (raised.value.column, raised.value.argument) == ("zip", "cv")
    assert in_shell(raised.value.message).endswith(" --cv 3.")


def test_running_out_all_the_same_is_explained():
    with pytest.raises(sh.TooLargeError, match=r"can have .*4\.00 EiB.*fewer"), memory.explained():
        np.empty(2**59)
    with pytest.raises(sh.TooLargeError, match=r"^It would need"), memory.explained():
        memory.require(1e18, "It", "")


def test_threads_take_turns_where_only_one_job_fits(force):
    force("a machine of 100 MB")
    inside, most = set(), []

    def job(item):
        inside.add(item)
        time.sleep(0.02)
        most.append(len(inside))
        inside.remove(item)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(memory.in_turns(job, 4e6), range(4)))
    assert most == [1] * 4


@pytest.mark.parametrize(
    ("shape", "responses", "job"),
    [
        ((300, 600), 1, lambda X, y: sh.Ridge(cv=10).fit(X, y)),
        ((700, 700), 1, lambda X, y: sh.compare(X, y, methods=["ridge", "pcr"], cv=3)),
        ((300, 50), 1500, lambda X, y: sh.Ridge(cv=3).fit(X, y)),
        ((50, 20_000), 1, lambda X, y: sh.Lasso(cv=3).fit(X, y)),
        ((100, 20_000), 1, lambda X, y: sh.ElasticNet(0.01, 100).fit(X, y)),
        ((100, 8000), 1, lambda X, y: sh.Ridge([1e4, 1e3], cv=3, family="binomial").fit(X, y > 0)),
        ((8000, 30), 1, lambda X, y: sh.Lasso(cv=3, family="cox").fit(X, np.c_[y**2, y > 0])),
    ],
    ids=["folds", "compare", "responses", "wide", "crowded", "wide classes", "risk sets"],
)
def test_a_job_stays_within_a_containers_limit_or_is_refused(shape, responses, job, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    y = np.squeeze(X[:, :1] + rng.normal(size=(len(X), responses)))
    job(X, y)  # so that imports and compiling are over
    monkeypatch.setattr(memory, "_held", lambda: tracemalloc.get_traced_memory()[0])
    gc.disable()  # a fold's matrices must go when it ends
    try:
        for limit in 1e7 * 1.3 ** np.arange(12):
            monkeypatch.setattr(memory, "_all_memory", partial(float, limit))
            tracemalloc.start()
            with suppress(sh.TooLargeError, sh.SettingError):
                job(X, y)
                break
            tracemalloc.stop()
        assert 0 < tracemalloc.get_traced_memory()[1] < limit
    finally:
        tracemalloc.stop()
        gc.enable()


def test_running_out_while_reading_is_no_fault_of_the_file(monkeypatch, tmp_path):
    pq.write_table(pa.table({"x": [1.0, 2, 4], "y": [1.0, 2, 3]}), tmp_path / "table.parquet")
    table = sh.scan(tmp_path / "table.parquet")

    def run_out(*_):
        raise pa.ArrowMemoryError("malloc of size 65536 failed")

    monkeypatch.setattr(pq.ParquetFile, "iter_batches", run_out)
    with pytest.raises(sh.TooLargeError, match="not enough memory"):
        sh.Ridge(1).fit(table, "y")


@pytest.mark.parametrize("family", [None, "binomial", "cox", "quantile(0.5)"])
@pytest.mark.parametrize("shape", [(300, 10), (40, 60)])
def test_a_fit_lets_go_of_its_data_without_the_collector(shape, family):
    X = np.random.default_rng(0).normal(size=shape)
    y = X[:, 0] + X[::-1, 1]
    y = {"binomial": y > 0, "cox": np.c_[np.exp(y), y < 1]}.get(family, y)
    fit, kept = sh.Lasso(cv=3, family=family).fit, weakref.ref(X)
    fit(X.copy(), y)  # the compiler has cycles of its own
    gc.disable()
    try:
        fit(X, y)
        del X
        assert kept() is None
    finally:
        gc.enable()
