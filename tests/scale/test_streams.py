"""Batches worked on side by side come back as if they had been worked on in turn."""

import threading
import time
from itertools import count

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from shrinkage.runtime.streams import parallel_stream
from shrinkage.runtime.threads import claimed_pool

each_way = pytest.mark.parametrize("at_once", [1, 2, 4])


@pytest.fixture(autouse=True)
def _four_threads():
    with threadpool_limits(4):
        yield


def unevenly_slow(item):
    time.sleep(0.002 * (item % 3 == 0))
    return item


@each_way
@pytest.mark.parametrize("length", [0, 1, 60])
def test_results_keep_their_order(length, at_once):
    items = (unevenly_slow(item + 1) - 1 for item in range(length))
    with parallel_stream(unevenly_slow, items, at_once) as results:
        assert list(results) == list(range(length))


def test_jobs_do_run_side_by_side():
    both = threading.Barrier(2, timeout=60)
    with parallel_stream(lambda item: both.wait(), iter("ab"), 2) as results:
        assert sorted(results) == [0, 1]


@each_way
def test_reading_stays_a_few_items_ahead(at_once):
    fetched = []
    with parallel_stream(
        abs, (fetched.append(item) or item for item in range(50)), at_once
    ) as results:
        for item in results:
            time.sleep(0.001)
            assert len(fetched) <= item + 1 + at_once


@each_way
def test_the_first_fault_in_the_order_of_the_rows_is_raised(at_once):
    def items():
        yield from range(4)
        raise EOFError

    def job(item):
        return 1 / (unevenly_slow(item) - 3)

    with pytest.raises(ZeroDivisionError), parallel_stream(job, items(), at_once) as results:
        list(results)
    with pytest.raises(EOFError), parallel_stream(abs, items(), at_once) as results:
        list(results)


def test_leaving_an_endless_stream_frees_the_pool_and_blas():
    before = threadpool_info()
    with parallel_stream(abs, count(), 4) as results:
        assert next(results) == 0
    assert not [each for each in threading.enumerate() if each.name.startswith("shrinkage")]
    assert threadpool_info() == before
    with claimed_pool(2) as pool:
        assert pool is not None
