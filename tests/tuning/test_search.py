"""Grids, and the choice of a point on them."""

import numpy as np
import pytest
from tables import correlated

import shrinkage as sh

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
