"""In memory, streamed and on Dask, the same rows give the same model."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold
from tables import assert_close, correlated, weights_for

import shrinkage as sh
from shrinkage.jobs.comparison import DEFAULT_METHODS

pytestmark = pytest.mark.filterwarnings("ignore::shrinkage.errors.RereadWarning")

LINEAR = [
    *(sh.LeastSquares(), sh.BestSubset(), sh.Stepwise(), sh.Stepwise(direction="backward")),
    *(sh.Ridge(), sh.Ridge(cv=5), sh.BayesianRidge(), sh.Lasso(), sh.ElasticNet(ridge_lam=[1])),
    *(sh.PCR(), sh.PLS()),
]
ROUTES = [("parquet", 64), ("parquet", 1000), ("csv", 131), ("dask", 1), ("dask", 11)]
ROLES = {
    "weights": {"sample_weight": "weight"},
    "groups": {"groups": "shop", "sample_weight": "weight"},
    "time": {"time": "day"},
}

each_method = pytest.mark.parametrize("estimator", LINEAR, ids=str)
each_role = pytest.mark.parametrize("roles", ROLES.values(), ids=ROLES)


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def routed(written):
    def every_route(table):
        for kind, size in ROUTES:
            if kind == "dask":
                yield dd.from_pandas(table, npartitions=size)
            else:
                yield sh.scan(written(table, kind), batch_rows=size)

    return every_route


def only(table, roles):
    return table.drop(columns=list({"weight", "shop", "day"} - set(roles.values())))


@each_method
def test_clean_tables(estimator, clean, routed, assert_same_fit):
    want = clone(estimator).fit(clean, "y")
    for table in routed(clean):
        got = clone(estimator).fit(table, "y")
        assert_same_fit(got, want)
        assert_close(got.predict_interval(clean), want.predict_interval(clean))


@each_method
@pytest.mark.parametrize("responses", [None, 2])
def test_dask_arrays(estimator, responses, assert_same_fit):
    X, y = correlated(300, 6, responses=responses, noise=3)
    weights = weights_for(y)
    want = clone(estimator).fit(X, y, weights)
    for chunks in [(300, 6), (71, 4)]:
        roles = da.from_array(y, 110), weights  # neither is cut where X is
        assert_same_fit(clone(estimator).fit(da.from_array(X, chunks), *roles), want)


@each_method
def test_late_levels_gaps_and_weights(estimator, messy, routed, assert_same_fit):
    table, estimator = only(messy, ROLES["weights"]), clone(estimator).set_params(missing="mean")
    want = clone(estimator).fit(table, "y", "weight")
    assert {"zone[north]", "zone[(missing)]"} < set(want.terms_)
    for source in list(routed(table))[::2]:
        assert_same_fit(clone(estimator).fit(source, "y", "weight"), want)


@each_role
@pytest.mark.parametrize("missing", ["mean", "drop"])
def test_each_role(roles, missing, messy, routed, assert_same_fit):
    table = only(messy, roles)
    want = sh.Lasso(missing=missing).fit(table, "y", **roles)
    for source in routed(table):
        got = sh.Lasso(missing=missing).fit(source, "y", **roles)
        assert_same_fit(got, want)
        assert_close(
            got.predict_interval(table.fillna({"x1": 0})),
            want.predict_interval(table.fillna({"x1": 0})),
        )


@each_role
def test_roles_given_as_values(roles, messy, routed, assert_same_fit):
    want = sh.Lasso(missing="mean").fit(only(messy, roles), "y", **roles)
    values = {role: messy[name] for role, name in roles.items()}
    for source in routed(only(messy, {}).drop(columns="y")):
        assert_same_fit(sh.Lasso(missing="mean").fit(source, messy.y, **values), want)


@pytest.mark.parametrize("roles", [{}, *ROLES.values()], ids=["plain", *ROLES])
def test_compare(roles, clean, messy, routed, assert_same_fit):
    table = only(messy, roles) if roles else clean
    want = sh.compare(table, "y", missing="mean", cv=4, methods=DEFAULT_METHODS, **roles)
    for source in list(routed(table))[::2]:
        got = sh.compare(source, "y", missing="mean", cv=4, **roles)
        assert (got.best, list(got)) == (want.best, list(want))
        for figure in ("risk", "stderr", "df"):
            assert_close(*([row[figure] for row in each.table] for each in (got, want)))
        for method in want:
            assert_same_fit(got[method], want[method])


@pytest.mark.parametrize(
    ("cv", "groups"),
    [(np.arange(600) % 7, None), (KFold(3), None), (GroupKFold(3), np.arange(600) // 25)],
    ids=["labels", "splitter", "group splitter"],
)
def test_the_users_own_folds(cv, groups, clean, routed, assert_same_fit):
    want = sh.Lasso(cv=cv).fit(clean, "y", groups=groups)
    for source in routed(clean):
        assert_same_fit(sh.Lasso(cv=cv).fit(source, "y", groups=groups), want)


def test_a_gap_in_the_very_last_row(clean, routed, assert_same_fit):
    clean.loc[599, "x2"] = np.nan
    want = sh.Lasso(missing="mean").fit(clean, "y")
    for source in routed(clean):
        assert_same_fit(sh.Lasso(missing="mean").fit(source, "y"), want)
        with pytest.raises(sh.DataError, match=r"'x2' is missing .* row 599"):
            sh.Lasso().fit(source, "y")


def test_far_constant_and_binary_columns(clean, routed, assert_same_fit):
    late = np.r_[np.arange(599) % 2, 2.0]  # only its last row says that it is no indicator
    table = clean.assign(x0=clean.x0 + 1e9, flat=0.1, flag=np.arange(600) % 3 // 2, late=late)
    want = sh.Ridge(cv=5).fit(table, "y")
    for source in routed(table):
        got = sh.Ridge(cv=5).fit(source, "y")
        assert_same_fit(got, want)
        assert got.coef_[got.terms_.index("flat")] == 0


def test_empty_partitions_and_unknown_lengths(clean, assert_same_fit):
    kept = (clean.index < 100) | (clean.index >= 400)
    want = sh.Lasso().fit(clean[kept], "y")
    table = dd.from_pandas(clean.assign(kept=kept), npartitions=6)
    table = table[table.kept].drop(columns="kept")
    assert_same_fit(sh.Lasso().fit(table, "y"), want)
    assert_same_fit(sh.Lasso().fit(table.drop(columns="y"), table.y), want)
    assert_same_fit(sh.Lasso().fit(table.drop(columns="y").values, table.y.values), want)


def test_the_sample_for_intervals_is_the_same_when_it_is_not_every_row():
    X, y = correlated(40_000, 2)
    want = sh.Lasso([1]).fit(X, y).predict_interval(X[:3])
    assert_close(sh.Lasso([1]).fit(da.from_array(X, (3001, 2)), y).predict_interval(X[:3]), want)


def test_predictions_from_every_route(messy, routed):
    table = only(messy, {}).dropna(subset="y").reset_index(drop=True)
    model = sh.Ridge(1, missing="mean").fit(table, "y")
    for source in routed(table):
        assert_close(model.predict(source), model.predict(table), 1e-13)
        assert model.score(source, "y") == pytest.approx(model.score(table, "y"))


def test_nystrom_features_of_a_stream(clean, routed):
    want = sh.KernelRidge(1, 0.1, centers=30).fit(clean, "y").predict(clean)
    for source in routed(clean):
        assert_close(sh.KernelRidge(1, 0.1, centers=30).fit(source, "y").predict(clean), want)
