"""Subset searches, against searches done the slow way."""

import warnings
from itertools import combinations, product

import numpy as np
import pytest
from routes import fit, frame
from scipy import stats
from tables import correlated, least_squares_rss

import shrinkage as sh
from shrinkage.solvers.subsets import effort, workers

X, y = correlated(30, 9, noise=3)


def rss(columns):
    return least_squares_rss(X[:, list(columns)], y)


def p_value(smaller, larger):
    dof = len(y) - len(larger) - 1
    return stats.f.sf((rss(smaller) / rss(larger) - 1) * dof, 1, dof)


def best_addition(columns):
    return min(([*columns, j] for j in range(9) if j not in columns), key=rss)


def best_removal(columns):
    return list(min(combinations(columns, len(columns) - 1), key=rss))


def test_best_subset_is_the_best_of_every_size():
    model = sh.BestSubset(criterion="bic").fit(X, y)
    want = [min(map(rss, combinations(range(9), size))) for size in range(10)]
    assert model.path_.rss == pytest.approx(want)
    assert model.optimal_


@pytest.mark.parametrize(
    ("direction", "columns", "step"),
    [("forward", [], best_addition), ("backward", range(9), best_removal)],
)
def test_each_step_is_the_greediest(direction, columns, step):
    for _ in range(8):
        columns = step(columns)
        assert sh.Stepwise(len(columns), direction=direction).fit(X, y).selected_ == sorted(columns)


@pytest.mark.parametrize("level", [0.001, 0.05, 0.5])
def test_selection_by_marginal_tests(level):
    columns = []
    while p_value(columns, best_addition(columns)) < level:
        columns = best_addition(columns)
    assert sh.Stepwise(p_value=level).fit(X, y).selected_ == sorted(columns)
    columns = list(range(9))
    while columns and p_value(best_removal(columns), columns) > level:
        columns = best_removal(columns)
    assert sh.Stepwise(p_value=level, direction="backward").fit(X, y).selected_ == columns


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_a_text_column_enters_whole_and_counts_once(size):
    levels = np.arange(30) % 4
    table, target = frame(X[:, :6]).assign(site=np.array(list("abcd"))[levels]), y + 3 * levels
    blocks = {name: table[[name]].to_numpy() for name in table} | {"site": np.eye(4)[levels, 1:]}
    want = min(
        combinations(table, size),
        key=lambda names: least_squares_rss(np.hstack([blocks[name] for name in names]), target),
    )
    model = sh.BestSubset(size).fit(table, target)
    assert (model.selected_, model.size_) == (list(want), size)


def test_a_search_out_of_budget_gives_its_best_and_says_so():
    X, y = correlated(60, 30, noise=10)
    with pytest.warns(sh.OptimalityWarning, match="unproved.*max_nodes"):
        model = sh.BestSubset(10, max_nodes=3).fit(X, y)
    assert not model.optimal_
    assert model.rss_ <= sh.Stepwise(10).fit(X, y).rss_ * (1 + 1e-12)


@pytest.mark.parametrize("route", ["dense", "wide", "sparse rows", "streamed"])
def test_with_no_search_no_exchange_of_one_column_is_better(route):
    X, y = correlated(40, 25, noise=10)
    with pytest.warns(sh.OptimalityWarning, match="unproved"):
        model = fit(route, sh.BestSubset(range(9), max_nodes=0, criterion="gcv"), X, y)
    forward = sh.Stepwise(range(9), criterion="gcv").fit(X, y).path_.rss
    assert np.all(model.path_.rss <= forward * (1 + 1e-12))
    assert np.any(model.path_.rss < forward * 0.99)
    for size, (coef, found) in enumerate(zip(model.path_.coef, model.path_.rss, strict=True)):
        own = set(np.flatnonzero(coef))
        assert len(own) == size
        assert found == pytest.approx(least_squares_rss(X[:, sorted(own)], y))
        for leaving, joining in product(own, set(range(25)) - own):
            other = sorted(own - {leaving} | {joining})
            assert least_squares_rss(X[:, other], y) > found * (1 - 1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_no_exchange_is_better_where_most_columns_are_not_tried(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((400, 60))
    X[:, 0] = X[:, 1] + X[:, 2] + 0.9 * X[:, 0]  # it enters first, and ought to leave
    y = X[:, 1:7] @ [2, 2, 0.3, 0.2, 0.2, 0.1] + rng.standard_normal(400)
    with pytest.warns(sh.OptimalityWarning, match="unproved"):
        path = sh.BestSubset(range(7), max_nodes=0, criterion="gcv").fit(X, y).path_
    assert path.coef[1, 0]
    assert not path.coef[2, 0]
    for coef, found in zip(path.coef, path.rss, strict=True):
        own = set(np.flatnonzero(coef))
        for leaving, joining in product(own, set(range(60)) - own):
            other = sorted(own - {leaving} | {joining})
            assert least_squares_rss(X[:, other], y) > found * (1 - 1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_exchanges_cost_the_search_no_subset(force, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((30, 14)) + 2 * rng.standard_normal((30, 1))
    X[:, 5] = X[:, 4]
    table, y = frame(X).assign(site=rng.choice(list("abc"), 30)), rng.standard_normal(30)
    plain = sh.BestSubset(range(10), criterion="gcv").fit(table, y)
    force("exchanges")
    model = sh.BestSubset(range(10), criterion="gcv").fit(table, y)
    assert model.optimal_
    assert model.path_.rss == pytest.approx(plain.path_.rss, rel=1e-10)


@pytest.fixture
def rounds(monkeypatch):
    """The nodes that each lane made in each of its turns."""
    made, plain = [], workers._Workers._explore

    def counted(self, turn):
        made.append(plain(self, turn))
        return made[-1]

    monkeypatch.setattr(workers._Workers, "_explore", counted)
    return made


@pytest.mark.parametrize("rows", [30, 140], ids=["wide", "by its forecast"])
def test_a_hopeless_search_spends_only_a_budget_that_was_given(rounds, rows):
    X, y = correlated(rows, 120)[0], np.random.default_rng(1).standard_normal(rows)
    with pytest.warns(sh.OptimalityWarning, match="unproved"):
        assert not sh.BestSubset().fit(X, y).optimal_
    assert not rounds
    with pytest.warns(sh.OptimalityWarning, match="unproved"):
        sh.BestSubset(8, max_nodes=2000).fit(X, y)
    assert sum(rounds) > 1900


def test_a_search_that_is_hopeless_among_a_few_columns_factors_no_more(force):
    X, y = correlated(900, 400)
    force("no search of all columns")
    with pytest.warns(sh.OptimalityWarning, match="unproved"):
        assert not sh.BestSubset(range(41), criterion="bic").fit(X, y).optimal_


def test_an_easy_search_among_many_columns_is_proved():
    X, y = correlated(900, 400)
    assert sh.BestSubset(5).fit(X, y).optimal_


@pytest.mark.parametrize("seed", range(3))
def test_the_forecast_is_near_the_nodes_that_a_search_makes(monkeypatch, force, rounds, seed):
    rng, forecasts, plain = np.random.default_rng(seed), [], workers.tree.forecast
    monkeypatch.setattr(workers.tree, "forecast", lambda *own: forecasts.append(plain(*own)) or 0)
    force("one tree for all sizes")
    X = rng.standard_normal((100, 50))
    assert sh.BestSubset(range(9), criterion="gcv").fit(X, rng.standard_normal(100)).optimal_
    assert 1 / 3 < np.median(forecasts) / sum(rounds) < 3


def test_only_the_grown_grid_is_searched(monkeypatch):
    searched, plain = [], effort.Search
    monkeypatch.setattr(effort, "Search", lambda *own: searched.append(len(own[1])) or plain(*own))
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 45))
    model = sh.BestSubset(criterion="bic").fit(X, X[:, :12].sum(axis=1) + rng.standard_normal(300))
    assert (model.selected_[:12], model.optimal_, searched) == (list(range(12)), True, [17])


@pytest.mark.parametrize(
    ("model", "rows", "columns"),
    [(sh.BestSubset(max_nodes=0), 200, 100), (sh.Stepwise(), 400, 500)],
    ids=["best subset", "forward"],
)
@pytest.mark.parametrize("seed", range(4))
def test_a_grid_does_not_end_at_a_dip_in_a_falling_risk(model, rows, columns, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns))
    y = X[:, :100] @ rng.standard_normal(100) + 5 * rng.standard_normal(rows)
    least = sh.Stepwise(range(101)).fit(X, y).tuning_.risk.min()
    with warnings.catch_warnings(category=sh.OptimalityWarning, action="ignore"):
        assert model.fit(X, y).tuning_.risk.min() < 1.05 * least


def test_an_unproved_grid_is_cut_where_its_best_size_allows():
    """Forward selection first takes two proxies for the seven effects."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 60))
    signal = X[:, :7].sum(axis=1)
    X[:, 7] = X[:, :4].sum(axis=1) + 0.7 * X[:, 7]
    X[:, 8] = X[:, 4:7].sum(axis=1) + 0.7 * X[:, 8]
    noise = 0.05 * rng.standard_normal(200)
    y = signal + noise - X @ np.linalg.lstsq(X, noise)[0] / 2  # so that no other column helps
    assert sh.Stepwise(criterion="bic").fit(X, y).size_ > 8
    with pytest.warns(sh.OptimalityWarning, match="unproved"):
        sh.BestSubset(range(17), criterion="bic", max_nodes=300).fit(X, y)
    model = sh.BestSubset(criterion="bic", max_nodes=300).fit(X, y)
    assert (model.selected_, model.optimal_) == (list(range(7)), True)


def test_backward_selection_refuses_wide_data():
    with pytest.raises(sh.SettingError, match="forward"):
        sh.Stepwise(2, direction="backward").fit(*correlated(8, 20))


@pytest.mark.parametrize("seed", range(4))
def test_a_search_shared_among_lanes_misses_nothing(force, seed):
    force("workers meeting at each node")
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((25, 12)) + rng.standard_normal((25, 1)), rng.standard_normal(25)
    want = [
        min(least_squares_rss(X[:, each], y) for each in combinations(range(12), size))
        for size in range(13)
    ]
    assert sh.BestSubset(range(13), criterion="bic").fit(X, y).path_.rss == pytest.approx(want)


@pytest.mark.parametrize("gap", [1, 1e-7], ids=["by a factor", "too ill-conditioned for one"])
def test_many_columns_end_at_least_squares(gap):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((200, 70)), rng.standard_normal(200)
    X[:, 1] = X[:, 0] + gap * X[:, 1]
    want = np.linalg.lstsq(X - X.mean(0), y - y.mean())[0]
    assert sh.Stepwise(70).fit(X, y).coef_ == pytest.approx(want, rel=1e-6)
