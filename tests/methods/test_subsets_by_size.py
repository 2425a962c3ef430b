"""The search with a bound for each size, against every subset and against the other search."""

from itertools import combinations

import numpy as np
import pytest
from routes import ROUTES, fit, frame
from switches import forced
from tables import correlated

import shrinkage as sh
from shrinkage.solvers.subsets import perspective, workers
from shrinkage.solvers.subsets.branches import Branch


def branch_of(A, y, widths):
    Q, R = np.linalg.qr(A)
    return Branch([], np.arange(len(widths)), widths, R, Q.T @ y, False, y @ y)


def rss_of(branch, groups):
    R = branch.R[:, np.isin(branch.groups.repeat(branch.widths), groups)]
    return np.sum((branch.b - R @ np.linalg.lstsq(R, branch.b)[0]) ** 2)


def searched(branch, largest, work=np.inf):
    """From no good subset at all."""
    best, lists = np.full(largest + 1, branch.b @ branch.b), np.zeros((largest + 1,) * 2, np.int64)
    return perspective.by_sizes(branch, best, lists, work), best, lists


@pytest.mark.parametrize("seed", range(12))
def test_each_size_gets_the_best_of_all_its_subsets(seed):
    rng = np.random.default_rng(seed)
    widths = rng.choice([1, 2, 4], 9) if seed % 2 else np.ones(10, np.int64)
    rows = widths.sum() + rng.choice([3, 200])
    A = rng.standard_normal((rows, widths.sum())) + seed % 3 * rng.standard_normal((rows, 1))
    y = A @ rng.standard_normal(widths.sum()) * rng.choice([0, 1]) + rng.standard_normal(rows)
    branch = branch_of(A * 10.0 ** rng.uniform(-3, 3, widths.sum()), y, widths)
    proved, best, lists = searched(branch, len(widths))
    assert proved
    for size in range(1, len(widths)):
        want = min(rss_of(branch, each) for each in combinations(branch.groups, size))
        assert len(set(lists[size, :size])) == size
        assert [best[size], rss_of(branch, lists[size, :size])] == pytest.approx([want] * 2)


def test_the_subsets_are_those_whose_rss_the_other_search_proves():
    rng, widths = np.random.default_rng(0), np.ones(18, np.int64)
    for _ in range(60):
        A = rng.standard_normal((22, 18)).cumsum(axis=1)
        branch = branch_of(A, A @ rng.standard_normal(18) + rng.standard_normal(22), widths)
        want = np.full(18, np.inf)
        other = workers.Search(branch, want, np.zeros((18, 18), np.int64))
        assert other.begin(10**6) or other.finish(10**6)
        proved, _, lists = searched(branch, 17)
        assert proved
        found = [rss_of(branch, lists[size, :size]) for size in range(1, 18)]
        assert found == pytest.approx(want[1:])


@pytest.mark.parametrize("unit", [1e-130, 1e130])
def test_the_units_of_y_do_not_matter(unit):
    X, y = correlated(80, 20)
    plain, scaled = (
        searched(branch_of(X, each, np.ones(20, np.int64)), 8) for each in (y, unit * y)
    )
    assert scaled[1] / unit**2 == pytest.approx(plain[1])


def test_too_little_work_proves_nothing_and_keeps_what_it_found():
    rng = np.random.default_rng(0)
    A = rng.standard_normal((70, 60)) + rng.standard_normal((70, 1))
    branch = branch_of(A, rng.standard_normal(70), np.ones(60, np.int64))
    proved, best, lists = searched(branch, 10, work=5e7)
    assert not proved
    assert best[10] == pytest.approx(rss_of(branch, lists[10, :10]))


def test_nearly_dependent_columns_are_left_to_the_other_search():
    X, y = correlated(80, 10)
    X[:, 1] = X[:, 0] + 1e-6 * X[:, 1]
    assert not searched(branch_of(X, y, np.ones(10, np.int64)), 4)[0]


@pytest.mark.parametrize("levels", [3, 150], ids=["a few levels", "beside many"])
@pytest.mark.parametrize("seed", range(2))
def test_both_searches_give_one_path(force, seed, levels):
    rng = np.random.default_rng(seed)
    X, y = correlated(900, 44, seed, noise=30)
    sites = [f"s{code}" for code in rng.integers(0, levels, 900)]
    table = frame(X).assign(site=sites, kind=[*"abc"] * 300)
    model = sh.BestSubset(range(9), criterion="bic", keep=table.columns[0])
    force("workers meeting at each node")
    with forced("a search for each size"):
        by_sizes = model.fit(table, y).path_.rss
    force("one tree for all sizes")
    assert by_sizes == pytest.approx(model.fit(table, y).path_.rss, rel=1e-11)


@pytest.mark.parametrize("route", ROUTES)
def test_many_sizes_of_a_hundred_columns_are_proved(route):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1_000, 100))
    y = X[:, :20].sum(axis=1) + rng.standard_normal(1_000)
    model = fit(route, sh.BestSubset(range(33), criterion="bic"), X, y)
    assert model.optimal_
    assert np.flatnonzero(model.coef_)[:20].tolist() == list(range(20))
