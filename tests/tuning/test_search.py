"""Grids, and the choice of a point on them."""

from functools import partial

import numpy as np
import pytest
from routes import fit
from tables import assert_close, correlated

import shrinkage as sh
from shrinkage.tuning import cross_validate

X, y = correlated(80, 8, noise=2)


@pytest.mark.parametrize("kind", [sh.Ridge, sh.Lasso, sh.Stepwise, sh.PCR, sh.PLS])
def test_both_rules(kind):
    least, simple = (kind(rule=rule).fit(X, y).tuning_ for rule in ("min", "1se"))
    assert least.chosen == least.risk.argmin()
    within = least.risk <= least.risk.min() + least.stderr[least.chosen]
    assert simple.chosen == within.argmax()


@pytest.mark.parametrize("kind", [sh.Ridge, sh.Lasso])
def test_the_grid_grows_down_to_an_almost_exact_fit(kind):
    model = kind().fit(*correlated(80, 4, noise=1e-7))
    assert model.tuning_.risk.min() < 2e-14


@pytest.mark.filterwarnings("ignore::shrinkage.GridWarning")
@pytest.mark.parametrize("route", ["dense", "wide", "streamed"])
@pytest.mark.parametrize("kind", [sh.Ridge, sh.Lasso, partial(sh.Lasso, limits={0: (-9, 9)})])
def test_the_folds_fit_each_point_of_a_growing_grid_once(monkeypatch, route, kind):
    X, Y = correlated(80, 4, responses=2, noise=1e-5)
    Y[:, 1] += np.random.default_rng(1).standard_normal(80)
    one_fold, counts = cross_validate._fold, []

    def counted(trial, *rest):
        counts.append(len(trial.grid))
        return one_fold(trial, *rest)

    monkeypatch.setattr(cross_validate, "_fold", counted)
    grown = fit(route, kind(criterion="cv", cv=4), X, Y)
    assert len(counts) > 4
    assert sum(counts) == 4 * len(grown.tuning_.grid)
    assert grown.tuning_.chosen[0] >= counts[0] > grown.tuning_.chosen[1]
    given = fit(route, kind(grown.tuning_.grid, criterion="cv", cv=4), X, Y)
    assert grown.tuning_.risk == pytest.approx(given.tuning_.risk, rel=1e-6, abs=0)
    assert grown.tuning_.stderr == pytest.approx(given.tuning_.stderr, rel=1e-5, abs=0)
    assert_close(grown._model.sample.predicted, given._model.sample.predicted)


def test_the_grid_grows_up_to_the_empty_model():
    noise = y - sh.LeastSquares().fit(X, y).predict(X)
    assert sh.Ridge().fit(X, noise).lam_ == np.inf


@pytest.mark.parametrize("grid", [[1e3, 1e4, 1e5], [1e-6, 1e-5, 1e-4]])
def test_a_best_point_at_the_edge_of_a_given_grid_is_reported(grid):
    with pytest.warns(sh.GridWarning, match="edge"):
        sh.Ridge(grid).fit(X, y)


def test_a_limit_is_at_an_edge_only_while_it_binds():
    with pytest.warns(sh.GridWarning, match="best df, 3,"):
        sh.Ridge(df=[1, 2, 3]).fit(X, y)
    assert sh.Lasso(bound=[0.1, 0.2, 1e6]).fit(X, y).lam_ == 0


def test_the_automatic_criterion():
    assert sh.Ridge().fit(X, y).tuning_.criterion == "loo"
    assert sh.Ridge(cv=5).fit(X, y).tuning_.criterion == "cv"
    assert sh.Ridge().fit(X, y, groups=np.arange(80) // 2).tuning_.criterion == "cv"
    assert sh.Lasso().fit(X, y).tuning_.criterion == "cv"
    assert sh.Lasso(3).fit(X, y).tuning_ is None


def test_the_seed_decides_the_folds():
    first, again, other = (sh.Lasso(random_state=seed).fit(X, y).tuning_.risk for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


def test_the_path_holds_the_fit_at_each_point():
    path = sh.Lasso().fit(X, y).path_
    assert np.all(np.diff(path.grid) < 0)
    for point in (0, 20, 60):
        alone = sh.Lasso(path.grid[point]).fit(X, y)
        assert path.coef[point] == pytest.approx(alone.coef_)
        along = path.intercept[point], path.df[point], path.rss[point]
        assert along == pytest.approx((alone.intercept_, alone.df_, alone.rss_))
