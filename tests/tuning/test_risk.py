"""Each estimate of the risk, against refits and formulas."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse
from routes import IN_MEMORY, ROUTES, fit
from sklearn.model_selection import LeaveOneOut, ShuffleSplit, TimeSeriesSplit
from tables import assert_close, correlated, weights_for

import shrinkage as sh

X, y = correlated(36, 5, noise=2)
W, FOLDS = weights_for(y), np.arange(36) % 4
PAIRS = [(np.flatnonzero(FOLDS != k), np.flatnonzero(FOLDS == k)) for k in range(4)]

# Each takes the complexity argument, and the training set's share of the weight.
FAMILIES = {
    "ridge": (lambda v, share: sh.Ridge(np.multiply(v, share)), [30, 1]),
    "ridge df": (lambda v, share: sh.Ridge(df=v), [1, 3.5]),
    "ridge bound": (lambda v, share: sh.Ridge(bound=v), [1, 6]),
    "lasso": (lambda v, share: sh.Lasso(np.multiply(v, share)), [80, 5]),
    "lasso bound": (lambda v, share: sh.Lasso(bound=v), [1, 4]),
    "relaxed": (lambda v, share: sh.Lasso(np.multiply(v, share), relax=True), [80, 5]),
    "kept": (lambda v, share: sh.Lasso(np.multiply(v, share), keep=[4]), [80, 5]),
    "enet": (lambda v, share: sh.ElasticNet(np.multiply(v, share), 7 * share), [80, 5]),
    "subset": (lambda v, share: sh.BestSubset(v), [1, 3]),
    "backward": (lambda v, share: sh.Stepwise(v, direction="backward"), [1, 3]),
    "tests": (lambda v, share: sh.Stepwise(p_value=v), [0.001, 0.3]),
    "pcr": (lambda v, share: sh.PCR(v), [0, 3]),
    "pls": (lambda v, share: sh.PLS(v), [0, 3]),
}


def refitted(make, value, pairs):
    """The risk and its standard error."""
    errors, weights = [], []
    for train, test in pairs:
        model = make(value, W[train].sum() / W.sum()).fit(X[train], y[train], W[train])
        errors.append(np.average((y[test] - model.predict(X[test])) ** 2, weights=W[test]))
        weights.append(W[test].sum())
    return np.average(errors, weights=weights), np.std(errors, ddof=1) / np.sqrt(len(errors))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("make", "grid"), FAMILIES.values(), ids=FAMILIES)
def test_cross_validation_is_that_of_refits(route, make, grid):
    tuning = fit(route, make(grid, 1).set_params(cv=FOLDS), X, y, sample_weight=W).tuning_
    assert tuning.grid.tolist() == grid
    want = [refitted(make, value, PAIRS) for value in grid]
    assert_close(np.column_stack([tuning.risk, tuning.stderr]), want)


def test_a_kernel_is_rescaled_in_each_fold():
    def make(lam, share):
        return sh.KernelRidge(np.multiply(lam, share), 0.1, cv=FOLDS)

    assert_close(make([2], 1).fit(X, y, W).tuning_.risk[0], refitted(make, 2, PAIRS)[0])


@pytest.mark.parametrize("splitter", [ShuffleSplit(5, random_state=0), TimeSeriesSplit(3)], ids=str)
def test_any_splitter(splitter):
    make, grid = FAMILIES["lasso"]
    want = [refitted(make, value, splitter.split(X))[0] for value in grid]
    for cv in (splitter, list(splitter.split(X))):
        assert_close(sh.Lasso(grid, cv=cv).fit(X, y, W).tuning_.risk, want)


@pytest.mark.parametrize("route", IN_MEMORY)
@pytest.mark.parametrize("family", ["lasso", "subset", "pcr", "pls"])
def test_leave_one_out_refits_the_other_methods(route, family):
    make, grid = FAMILIES[family]
    model = fit(route, make(grid, 1).set_params(criterion="loo"), X, y, sample_weight=W)
    want = [refitted(make, value, LeaveOneOut().split(X))[0] for value in grid]
    assert_close(model.tuning_.risk, want)


@pytest.mark.filterwarnings("ignore::shrinkage.GridWarning")
@pytest.mark.parametrize("stored", [np.asarray, scipy.sparse.csr_array])
def test_leave_one_out_on_a_long_table_is_the_formulas(stored):
    random, lams = np.random.default_rng(0), np.geomspace(1e4, 0.1, 40)
    X = random.standard_normal((9000, 150)) * (random.random((9000, 150)) < 0.02)
    y = X[:, :30].sum(axis=1) + random.standard_normal(9000)
    risk = sh.Ridge(lams, scale="none").fit(stored(X), y).tuning_.risk
    X, y = X - X.mean(axis=0), y - y.mean()
    for lam, found in zip(lams[::13], risk[::13], strict=True):
        solved = np.linalg.solve(X.T @ X + lam * np.eye(150), X.T)
        leverages = 1 / 9000 + np.einsum("ij,ji->i", X, solved)
        wanted = np.mean(((y - X @ (solved @ y)) / (1 - leverages)) ** 2)
        assert found == pytest.approx(wanted, rel=1e-12)


def test_a_group_is_never_split():
    groups = np.arange(36) // 9
    by_group = sh.Lasso([5], cv=4).fit(X, y, groups=groups).tuning_
    assert_close(by_group.risk, sh.Lasso([5], cv=groups).fit(X, y).tuning_.risk)


def test_time_runs_forward():
    time = np.random.default_rng(0).permutation(36)
    pairs = [(np.flatnonzero(time // 9 < k), np.flatnonzero(time // 9 == k)) for k in (1, 2, 3)]
    risk = sh.Lasso([5], cv=3).fit(X, y, W, time=time).tuning_.risk
    assert_close(risk[0], refitted(FAMILIES["lasso"][0], 5, pairs)[0])


@pytest.mark.parametrize("criterion", ["gcv", "aic", "bic", "cp"])
@pytest.mark.parametrize("family", ["ridge", "lasso", "kept", "enet", "subset", "pcr"])
def test_the_formulas_count_the_intercept(criterion, family):
    (make, grid), n = FAMILIES[family], 36
    fits = [make(value, 1).fit(X, y) for value in grid]
    rss, m = np.array([(each.rss_, each.df_ + 1) for each in fits]).T
    want = {
        "gcv": rss / n / (1 - m / n) ** 2,
        "aic": n * np.log(rss / n) + 2 * m,
        "bic": n * np.log(rss / n) + m * np.log(n),
        "cp": (rss + 2 * m * sh.LeastSquares().fit(X, y).rss_ / (n - 6)) / n,
    }[criterion]
    assert_close(make(grid, 1).set_params(criterion=criterion).fit(X, y).tuning_.risk, want)


@pytest.mark.parametrize("criterion", ["aic", "bic", "cp"])
def test_criteria_that_would_interpolate_are_refused(criterion):
    with pytest.raises(sh.SettingError, match=f"{criterion}.*interpolate"):
        sh.Ridge(criterion=criterion).fit(*correlated(10, 30))


@pytest.mark.filterwarnings("ignore::shrinkage.ShrinkageWarning")
@pytest.mark.parametrize("settings", [{}, {"fit_intercept": False}, {"keep": [0]}], ids=str)
@pytest.mark.parametrize("route", ["wide", "sparse rows"])
def test_rows_of_full_leverage_are_left_out_exactly_with_no_refit(force, route, settings):
    """Six rows have a column to themselves, and two more all but have."""
    X, Y = correlated(40, 4, responses=2)
    own = np.eye(40, 8)
    own[8:, 6:] = 1e-5 * np.random.default_rng(0).standard_normal((32, 2))
    X, weights, lams = np.c_[X, own], weights_for(Y), [1, 1e-8, 0]
    make = partial(sh.Ridge, scale="none", **settings)
    squares = [
        [
            (Y[i] - make(lam).fit(X[rest], Y[rest], weights[rest]).predict(X[[i]])[0]) ** 2
            for i, rest in enumerate(~np.eye(40, dtype=bool))
        ]
        for lam in lams
    ]
    force("no new folds")
    risk = fit(route, make(lams), X, Y, sample_weight=weights).tuning_.risk
    assert risk == pytest.approx(np.average(squares, 1, weights), rel=1e-8)
