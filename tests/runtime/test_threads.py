"""The pool leaves BLAS's limits as it found them, and speaks through the thread that called it."""

import gc
import threading
import time
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from operator import call

import numpy as np
import pytest
import scipy.sparse
import sklearn.linear_model  # noqa: F401  (loads OpenMP)
from threadpoolctl import ThreadpoolController, threadpool_limits

import shrinkage as sh
from shrinkage.errors import warn
from shrinkage.runtime import blas
from shrinkage.runtime.streams import parallel_stream
from shrinkage.runtime.threads import (
    WORTH_A_POOL,
    blas_for,
    checkpoint,
    claimed_pool,
    in_pool,
    parallel_map,
    parallel_sum,
)

QUOTA = blas.quota.__wrapped__
BLOCKS = {"pool": lambda: claimed_pool(2), "small work": lambda: blas_for(WORTH_A_POOL)}


@pytest.fixture(autouse=True)
def _three_threads(monkeypatch):
    """Set by a thread that has ended, so that no living one controls OpenBLAS."""
    monkeypatch.setattr(blas, "quota", lambda: None)
    limiter = elsewhere(lambda: threadpool_limits(3, "blas"))
    yield
    elsewhere(limiter.restore_original_limits)


@pytest.fixture
def _seen_blas():
    if limits() != {3}:
        pytest.skip("this BLAS has no limit for the whole process")


def elsewhere(job):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(job).result()


def limits(api="blas"):
    return {each["num_threads"] for each in ThreadpoolController().select(user_api=api).info()}


def pool_size():
    with claimed_pool(1000) as pool:
        return pool._max_workers if pool else 1


@pytest.mark.usefixtures("_seen_blas")
@pytest.mark.parametrize("block", BLOCKS.values(), ids=BLOCKS)
def test_another_thread_can_set_limits_after_a_fit(block):
    def limited():
        with threadpool_limits(2, "blas"):
            return limits()

    with block():
        assert limits() == {1}
    assert (elsewhere(limited), limits()) == ({2}, {3})


@pytest.mark.usefixtures("_seen_blas")
@pytest.mark.parametrize("leaves_first", [0, 1])
@pytest.mark.parametrize("second", BLOCKS.values(), ids=BLOCKS)
@pytest.mark.parametrize("first", BLOCKS.values(), ids=BLOCKS)
def test_fits_that_overlap_leave_the_limits_as_they_were(first, second, leaves_first):
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        fits = [(one, first()), (other, second())]
        for thread, block in fits:
            thread.submit(block.__enter__).result()
        for thread, block in (fits[leaves_first], fits[1 - leaves_first]):
            thread.submit(block.__exit__, None, None, None).result()
        assert (limits(), pool_size()) == ({3}, 3)


@pytest.mark.usefixtures("_seen_blas")
def test_a_pool_within_small_work_has_all_the_threads():
    with blas_for(WORTH_A_POOL):
        assert (pool_size(), limits()) == (3, {1})
    assert limits() == {3}


def test_where_each_thread_has_its_own_limit_each_worker_sets_it(monkeypatch):
    openmp = ThreadpoolController().select(user_api="openmp")  # its limit is a thread's, as MKL's
    if not openmp.lib_controllers:
        pytest.skip("OpenMP is not loaded")
    monkeypatch.setattr(blas, "_libraries", lambda: openmp)
    both = threading.Barrier(2, timeout=60)

    def own_limit(_):
        both.wait()
        return limits("openmp")

    with openmp.limit(limits=2):
        assert parallel_map(own_limit, "ab", WORTH_A_POOL) == [{1}, {1}]
        assert limits("openmp") == {2}


@pytest.mark.parametrize(("asked", "want"), [("", 6), ("2", 2), ("1", 1)])
def test_a_blas_that_cannot_be_seen_gets_a_pool(asked, want, monkeypatch):
    monkeypatch.setattr(blas, "_libraries", lambda: ThreadpoolController().select(user_api=[]))
    monkeypatch.setattr(blas, "_cores", lambda: 6)
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", asked)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert pool_size() == want


@pytest.mark.usefixtures("_seen_blas")
@pytest.mark.parametrize(("share", "want"), [(1, 1), (2, 2), (5, 3), (64, 3)])
def test_a_cpu_quota_caps_the_pool_and_blas(share, want, monkeypatch):
    monkeypatch.setattr(blas, "quota", QUOTA)
    monkeypatch.setattr(blas, "_cores", lambda: 64)
    monkeypatch.setattr("joblib.cpu_count", lambda: share)
    with blas_for(1e12):
        assert limits() == {want}
    assert (pool_size(), limits()) == (want, {3})


def cautious(item):
    warn(sh.DataWarning(item))
    return threading.current_thread()


def mapped():
    return parallel_map(cautious, "abc", WORTH_A_POOL)


def streamed():
    with parallel_stream(cautious, iter("abc"), 2) as results:
        return list(results)


def read_ahead():
    with parallel_stream(lambda thread: thread, map(cautious, "abc"), 1) as results:
        return list(results)


@pytest.mark.usefixtures("_seen_blas")
@pytest.mark.parametrize("caller", [mapped, streamed, read_ahead])
def test_a_workers_warnings_point_at_the_callers_line_in_order(caller):
    with pytest.warns(sh.DataWarning) as caught:
        assert threading.current_thread() not in caller()
    lines = {line for *_, line in caller.__code__.co_lines()}
    assert [str(each.message) for each in caught] == ["a", "b", "c"]
    assert all(each.filename == __file__ and each.lineno in lines for each in caught)


def test_a_warning_passes_over_the_standard_librarys_frames():
    library = {"__name__": "shrinkage.inner", "warn": warn, "caution": sh.DataWarning("a")}
    exec("def inner():\n    yield\n    warn(caution)", library)
    with warnings.catch_warnings(record=True, action="always") as caught:
        contextmanager(library["inner"])()(int)()
    assert caught[0].filename == __file__


@pytest.mark.usefixtures("_seen_blas")
def test_idle_threads_help_a_job_with_its_own_items():
    all_three = threading.Barrier(3, timeout=60)

    def inner(item):
        all_three.wait()
        return cautious(item)

    with pytest.warns(sh.DataWarning) as caught:
        assert len(set(in_pool(lambda: parallel_map(inner, "abc", WORTH_A_POOL)))) == 3
    assert [str(each.message) for each in caught] == ["a", "b", "c"]


@pytest.mark.usefixtures("_seen_blas")
def test_a_job_that_was_helped_is_freed_without_the_collector():
    def job():
        data = np.arange(9)
        parallel_map(data.take, range(9), WORTH_A_POOL)
        return weakref.ref(data)

    gc.disable()
    try:
        assert in_pool(job)() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("share", [parallel_map, parallel_sum])
@pytest.mark.parametrize("within", [in_pool, call])
def test_the_first_fault_is_the_one_raised(share, within):
    def job(item):
        time.sleep(0.05 * (item == 1))
        return [0][item] if item != 1 else {}[item]

    with pytest.raises(KeyError):
        within(lambda: share(job, range(9), WORTH_A_POOL))


@pytest.mark.usefixtures("_seen_blas")
def test_ctrl_c_is_what_the_caller_hears_while_a_helper_has_an_earlier_item():
    caller, helping = threading.current_thread(), threading.Event()

    def job(item):
        if threading.current_thread() is not caller:
            helping.set()
            while True:
                checkpoint()
        assert helping.wait(60)
        if item:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        in_pool(lambda: parallel_map(job, range(9), WORTH_A_POOL))


def test_a_sum_is_taken_in_order():
    def late_first(item):
        time.sleep(0.01 * (5 - item))
        return [item]

    assert parallel_sum(late_first, range(5), WORTH_A_POOL) == [0, 1, 2, 3, 4]


@pytest.mark.filterwarnings("ignore::shrinkage.OptimalityWarning")
@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (sh.BestSubset(range(1, 25), max_nodes=2500, criterion="bic"), (60, 50)),
        (sh.Lasso([30, 10], cv=3), (80, 30_000)),
        (sh.PLS(range(5), cv=3), (3000, 260)),
    ],
)
def test_results_and_a_budget_repeat_on_any_number_of_threads(model, shape):
    rng, found = np.random.default_rng(0), []
    X, y = rng.standard_normal(shape), rng.standard_normal(shape[0])
    for threads in (1, 2, 7):
        with threadpool_limits(threads, "blas"):
            model.fit(X, y)
        found.append(np.concatenate([model.coef_, model.tuning_.risk]))
    assert not getattr(model, "optimal_", False)
    np.testing.assert_array_equal(found[1:], [found[0]] * 2)


@pytest.mark.parametrize("sparse", [False, True])
def test_folds_in_lanes_do_not_depend_on_the_threads(sparse):
    rng, found = np.random.default_rng(0), []
    X = rng.standard_normal((150, 4000)) * (rng.random((150, 4000)) < 0.3)
    y = X[:, :6].sum(axis=1) + rng.logistic(size=150) > 0
    model = sh.Lasso(np.geomspace(14, 2, 40), family="binomial", cv=4)
    for threads in (1, 2, 7):
        with threadpool_limits(threads, "blas"), warnings.catch_warnings(action="ignore"):
            model.fit(scipy.sparse.csr_array(X) if sparse else X, y)
        found.append(np.concatenate([model.coef_, model.tuning_.risk]))
    np.testing.assert_array_equal(found[1:], [found[0]] * 2)
