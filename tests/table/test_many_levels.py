"""A text column of many levels stays level codes, and gives the fit of its indicators."""

import tracemalloc
import warnings
from copy import deepcopy
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone
from switches import forced
from tables import assert_close

import shrinkage as sh
from shrinkage.design.matrices.mixed import Mixed
from shrinkage.solvers.subsets import blockwise
from shrinkage.table.intake.inputs import Inputs
from shrinkage.table.readings import readings

pytestmark = pytest.mark.filterwarnings("ignore::shrinkage.RereadWarning")
ROUTES = ["frame", "stream", "dask"]
METHODS = ["forward", "ridge", "lasso", "pcr", "pls"]


def shops(rows=1200, levels=120, seed=0):
    """Every level occurs. One number has a large mean, and one level has most of the rows."""
    rng = np.random.default_rng(seed)
    codes = rng.permutation(rows) % levels
    table = pd.DataFrame(
        {
            "year": 1e6 + rng.integers(30, size=rows),
            "shop": [f"s{code:05}" for code in codes],
            "open": rng.choice(["no", "yes"], rows),
            "price": rng.normal(size=rows) * (rng.random(rows) < 0.3),
            "size": rng.choice(["large", "medium", "small"], rows, p=[0.02, 0.95, 0.03]),
        }
    )
    y = table.year / 10 + table.price + (table.open == "yes") + rng.normal(size=levels)[codes]
    return table.assign(y=y + rng.normal(size=rows), w=rng.uniform(0.5, 2, rows))


def indicators(table):
    parts = [pd.get_dummies(table[[name]]) for name in table.columns.drop(["y", "w"])]
    return pd.concat(parts, axis=1).drop(columns="open_no").to_numpy(float)


def by_route(route, table):
    if route == "stream":
        table.to_parquet("table.parquet")
        return sh.scan("table.parquet", batch_rows=len(table) // 3)
    return dd.from_pandas(table, npartitions=3) if route == "dask" else table


@pytest.mark.parametrize("route", ROUTES)
def test_the_rows_reach_a_job_as_a_sparse_matrix(route):
    table = shops()
    source = next(readings(Inputs(by_route(route, table), "y", "w"), "error", True, False))
    X = scipy.sparse.vstack(source.total(lambda batch: [batch.X]))
    assert X.format == "csr"
    assert np.array_equal(X.toarray(), indicators(table))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "make",
    [
        sh.Ridge,
        lambda: sh.Ridge(cv=3, fit_intercept=False),
        lambda: sh.Lasso(cv=3),
        lambda: sh.Lasso(cv=3, keep=[0]),
        lambda: sh.PLS(cv=3),
        lambda: sh.BayesianRidge(),
    ],
)
def test_many_levels_give_the_fit_of_their_indicators(route, make):
    table = shops()
    X = indicators(table)
    want = make().fit(X, table.y.to_numpy(), sample_weight=table.w.to_numpy())
    got = make().fit(by_route(route, table), "y", sample_weight="w")
    assert_close(got.coef_, want.coef_)
    assert_close(got.predict(table), want.predict(X))
    assert_close(got.predict_interval(table), want.predict_interval(X))


@pytest.mark.parametrize("missing", ["mean", "drop"])
def test_gaps_beside_many_levels(missing):
    table = shops()
    table.loc[::7, "price"] = np.nan
    want = sh.Ridge(1, missing=missing).fit(indicators(table), table.y.to_numpy())
    got = sh.Ridge(1, missing=missing).fit(table.drop(columns="w"), "y")
    assert_close(got.coef_, want.coef_)


def test_predicting_makes_no_indicators_even_for_unseen_levels():
    table = shops(6000, 3000)
    model = sh.Ridge(1).fit(table.drop(columns="w"), "y")
    effects = model.coef_[1:3001]
    seen = model.predict(table)
    tracemalloc.start()
    with pytest.warns(sh.DataWarning, match="6,000 cells with an unseen level"):
        unseen = model.predict(table.assign(shop="new"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    own = effects[table.shop.str[1:].astype(int)]
    assert_close(unseen - seen, effects.mean() - own)
    assert peak < 4e6


@pytest.fixture
def many_are_few(force):
    """So that a small table goes the way of one with thousands of levels."""
    force("large past rank 50")


def long_shops():
    return shops(4800, 120)


@pytest.mark.usefixtures("many_are_few")
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "make",
    [
        lambda: sh.Ridge(cv=3),
        lambda: sh.Ridge(cv=3, fit_intercept=False, penalty_factor={0: np.inf}),
        lambda: sh.Ridge(cv=3, keep=[0]),
        lambda: sh.Lasso(cv=3),
        lambda: sh.ElasticNet(20, 5),
        lambda: sh.PLS(cv=3),
        lambda: sh.BayesianRidge(),
    ],
)
def test_sparse_summaries_give_the_fit_of_the_rows(route, make):
    table = long_shops()
    X = indicators(table)
    want = make().fit(X, table.y.to_numpy(), sample_weight=table.w.to_numpy())
    got = make().fit(by_route(route, table), "y", sample_weight="w")
    assert_close(got.coef_, want.coef_)
    assert_close(got.rss_, want.rss_)
    if want.tuning_:
        assert_close(got.tuning_.risk, want.tuning_.risk)


@pytest.mark.usefixtures("many_are_few")
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "kind", ["text alone", "exact", "one level has the weight", "two responses"]
)
def test_sparse_summaries_keep_their_digits(route, kind):
    table = long_shops()
    if kind == "text alone":
        table = table.drop(columns=["year", "price"])
    if kind == "exact":
        table["y"] = table.shop.str[1:].astype(int) + table.price
    if kind == "one level has the weight":
        table["w"] = np.where(table.open == "yes", 1, 1e-11)
    X, y = indicators(table), "y"
    if kind == "two responses":
        table, y = table.assign(z=table.y[::-1].to_numpy()), ["y", "z"]
    model = sh.Ridge([1e-3, 1e-2], cv=3, scale="sd")
    want = clone(model).fit(X, table[y].to_numpy(), sample_weight=table.w.to_numpy())
    got = model.fit(by_route(route, table), y, sample_weight="w")
    assert_close(got.coef_, want.coef_)
    assert_close(got.tuning_.risk, want.tuning_.risk)


@pytest.mark.filterwarnings("error::shrinkage.RereadWarning")
@pytest.mark.parametrize("route", ROUTES)
def test_thousands_of_levels_are_tuned_with_no_square_matrix(route):
    X = by_route(route, shops(40_000, 4000).drop(columns="w"))
    tracemalloc.start()
    model = sh.Ridge().fit(X, "y")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.tuning_.risk.min() < 1.3
    assert peak < 8 * 4000**2


@pytest.mark.usefixtures("many_are_few")
def test_the_lassos_grid_reaches_the_levels():
    """The risk has a shallow minimum once the numbers are in, long before any level enters."""
    rng = np.random.default_rng(0)
    codes, X = rng.integers(1000, size=60_000), rng.normal(size=(60_000, 5))
    y = X[:, 0] + rng.normal(size=1000)[codes] / 3 + rng.normal(size=60_000)
    table = pd.DataFrame(X).assign(shop=pd.Categorical(codes))
    assert sh.Lasso(cv=3).fit(table, y).tuning_.risk.min() < 1.05


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("make", [sh.Ridge, sh.Lasso])
def test_counts_with_many_levels(route, make, force):
    if make is sh.Ridge:
        force("large past rank 50")
    table = shops()
    table["y"] = np.random.default_rng(0).poisson(np.exp((table.y - table.y.mean()) / 3))
    model = make([10, 3], cv=3, family="poisson")
    want = clone(model).fit(indicators(table), table.y.to_numpy())
    got = model.fit(by_route(route, table.drop(columns="w")), "y")
    assert_close(got.coef_, want.coef_)
    assert_close(got.tuning_.risk, want.tuning_.risk)


@pytest.mark.parametrize("route", ["frame", "stream"])
@pytest.mark.parametrize("errors", ["classical", "robust"])
@pytest.mark.parametrize("family", ["poisson", "negbin", "ordinal"])
def test_a_glm_with_many_levels_is_that_of_dense_indicators(route, family, errors, force):
    table = shops(3000, 130).drop(columns="w")
    rng, rates = np.random.default_rng(0), np.exp(1 + (table.y - table.y.mean()) / 4)
    counts = rng.poisson(rates * rng.gamma(4, 0.25, 3000))
    table["y"] = counts.clip(1, 4) if family == "ordinal" else counts
    model = sh.GLM(family=family, errors=errors)
    got = clone(model).fit(by_route(route, table), "y")
    force("dense indicators")
    want = model.fit(table, "y")
    assert_close(got.coef_, want.coef_)
    assert got.stderr_ == pytest.approx(want.stderr_, rel=1e-7)


def test_a_glm_with_thousands_of_levels_fits_each_ones_rate():
    table = pd.DataFrame({"shop": [f"s{code % 2600}" for code in range(13_500)]})
    table["y"] = 1 + np.random.default_rng(0).poisson(3, len(table))
    model = sh.GLM(family="poisson", errors="classical").fit(table, "y")
    assert_close(model.predict(table), table.groupby("shop").y.transform("mean"))


def crowded_shops():
    """Most entries lie in a few columns. A district, being a set of shops, adds nothing."""
    table = shops(900, 300)
    return table.assign(district=table.shop.str[:-1], twice=2 * table.price)


def test_a_comparison_with_many_levels_is_that_of_dense_indicators(force):
    table = crowded_shops()
    assert Mixed.of(scipy.sparse.csc_array(indicators(table))) is not None
    job = partial(sh.compare, table, "y", methods=METHODS, cv=3)
    with warnings.catch_warnings(action="ignore", category=sh.ShrinkageWarning):
        got = job(sample_weight="w")
        force("dense indicators", "levels as any columns")
        want = job(sample_weight="w")
    for name in METHODS:
        assert_close(got[name].tuning_.risk, want[name].tuning_.risk)
        assert_close(got[name].predict(table), want[name].predict(table))


@pytest.mark.parametrize("exact", [False, True])
def test_a_column_of_many_levels_enters_as_it_would_by_gram_schmidt(exact, monkeypatch, force):
    """An exact fit is beyond cross-products, which must see that."""
    table, finished = crowded_shops(), []
    if exact:
        table["y"] = table.shop.str[1:].astype(int) + table.price
    finish = blockwise.Blockwise.finish
    monkeypatch.setattr(blockwise.Blockwise, "finish", lambda self: finished.append(finish(self)))
    got = sh.Stepwise(4).fit(table, "y", sample_weight="w")
    assert bool(finished) != exact
    force("levels as any columns")
    want = sh.Stepwise(4).fit(table, "y", sample_weight="w")
    assert_close(got.coef_, want.coef_)
    assert got.df_ == want.df_


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("intercept", [True, False])
def test_levels_that_enter_late_pass_over_those_that_earlier_columns_span(
    route, intercept, monkeypatch, force
):
    """Each column here gains more than the shops, and rare ones are missing from some folds."""
    rng = np.random.default_rng(0)
    table, finished = shops(3000, 130), []
    table.loc[table.shop == "s00000", "shop"] = ["s00000", *["s00001"] * 23]
    table["size"] = np.where(table.shop < "s00004", "corner", rng.choice(["a", "b"], 3000))
    table["aisle"] = [f"a{code}" for code in rng.choice(110, 3000)]
    table["year"] -= 1e6
    table["y"] += -1e5 + 300 * table.price + 100 * (table["size"] == "a")
    job = partial(sh.Stepwise(cv=3, fit_intercept=intercept).fit, by_route(route, table), "y")
    finish = blockwise.Blockwise.finish
    monkeypatch.setattr(blockwise.Blockwise, "finish", lambda self: finished.append(finish(self)))
    got = deepcopy(job(sample_weight="w"))
    assert len(finished) == 4
    force("levels as any columns")
    want = job(sample_weight="w")
    assert_close(got.tuning_.risk, want.tuning_.risk)
    assert_close(got.path_.coef, want.path_.coef, 1e-8)
    assert np.array_equal(got.path_.df, want.path_.df)


@pytest.mark.filterwarnings("error::shrinkage.OptimalityWarning")
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("strength", [0.3, 30], ids=["levels first", "levels last"])
def test_the_best_subsets_beside_many_levels_are_proved(route, strength, force):
    """Forward selection is misled by a noisy sum of the two columns that matter."""
    rng = np.random.default_rng(0)
    table, (a, b, noise) = crowded_shops(), rng.normal(size=(3, 900))
    table = table.assign(a=a, b=b, both=a + b + noise / 2, y=table.y + strength * (a + b))
    job = partial(sh.BestSubset(criterion="gcv").fit, by_route(route, table), "y")
    with forced("no root of candidates"):
        got = deepcopy(job(sample_weight="w"))
    forward = sh.Stepwise(criterion="gcv").fit(table, "y", sample_weight="w")
    assert np.any(got.path_.rss < forward.path_.rss * 0.999)
    force("levels as any columns")
    want = job(sample_weight="w")
    assert got.path_.rss == pytest.approx(want.path_.rss, rel=1e-10)
    assert_close(got.predict(table), want.predict(table))


def test_a_wide_term_whose_columns_share_rows_is_not_taken_for_levels():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(2000), "z": rng.random(2000)})
    table["y"] = np.sin(20 * table.x) + table.z + rng.normal(size=2000) / 10
    formula = "spline(x, 100) + z"
    got = sh.Stepwise(2, formula=formula).fit(table, "y")
    want = sh.LeastSquares(formula=formula).fit(table, "y")
    assert_close(got.predict(table), want.predict(table))


def test_selection_among_thousands_of_levels_makes_no_square_matrix():
    table = shops(12_000, 4000).drop(columns="w")
    sh.Stepwise(2).fit(shops(), "y")  # which loads the loops
    tracemalloc.start()
    model = sh.Stepwise(cv=3).fit(table, "y")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "shop" in model.selected_
    assert peak < 2 * 4000**2


@pytest.mark.parametrize("weights", [None, "w"])
def test_least_squares_in_a_fold_is_the_smallest_fit_without_a_spectrum(
    weights, monkeypatch, force
):
    """Dependent columns leave a choice, which shows in rows of a level that the fold lacks."""
    table, finished = crowded_shops(), []
    job = partial(sh.compare, table, "y", methods=["ols"], cv=3, sample_weight=weights)
    finish = blockwise.Blockwise.finish
    monkeypatch.setattr(blockwise.Blockwise, "finish", lambda self: finished.append(finish(self)))
    with warnings.catch_warnings(action="ignore", category=sh.ShrinkageWarning):
        got = job()
        assert len(finished) == 3
        force("levels as any columns")
        assert_close(got["ols"].tuning_.risk, job()["ols"].tuning_.risk)


def rare_shops():
    """Most shops have two rows or three, and three have many."""
    table = shops(900, 350)
    common = np.repeat(["big", "bigger", "biggest"], [30, 40, 50])
    return table.assign(shop=[*common, *table.shop[120:]]).drop(columns="w")


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "make",
    [
        sh.LeastSquares,
        sh.BayesianRidge,
        lambda: sh.Ridge(df=[50], cv=3, fit_intercept=False, scale="sd"),
    ],
)
def test_levels_of_one_size_need_no_large_decomposition(route, make, force):
    table = rare_shops().eval("year = year - 1e6").eval("y = y - 1e5")
    with forced("no whole spectrum"):
        got = make().fit(by_route(route, table), "y")
    force("levels as any columns")
    want = make().fit(table, "y")
    assert_close(got.coef_, want.coef_)
    assert_close(got.df_, want.df_)
    assert_close(got.predict_interval(table), want.predict_interval(table))


@pytest.mark.parametrize("count", [3, 40])
def test_the_first_components_of_levels_are_eigenvectors(count, force):
    """Those of 40 end among a tie, so only their eigenvalues can be compared."""
    table = rare_shops()
    force("no rough eigenvectors")
    model = sh.PCR(count, scale="none").fit(table, "y")
    X = indicators(table.assign(w=1))
    X -= X.mean(axis=0)
    scores = np.asarray(X @ model.loadings_)
    want = np.linalg.svd(X, compute_uv=False)[:count] ** 2
    assert_close(scores.T @ scores / want, np.eye(count))
