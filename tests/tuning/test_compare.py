"""The comparison, against nested cross-validation done by hand."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone
from tables import assert_close, correlated, weights_for

import shrinkage as sh

X, y = correlated(60, 6, noise=3)
W, FOLDS, LAMS = weights_for(y), np.arange(60) % 5, np.array([np.inf, 100, 30, 10, 1, 0])
METHODS = [sh.LeastSquares(), sh.BestSubset(), sh.Ridge(LAMS), sh.Lasso(LAMS), sh.PCR(), sh.PLS()]


def outer_error(estimator, train, test, **arguments):
    estimator = clone(estimator).set_params(**arguments)
    if hasattr(estimator, "lam"):
        estimator.lam = LAMS * W[train].sum() / W.sum()
    predictions = estimator.fit(X[train], y[train], W[train]).predict(X[test])
    return np.average((y[test] - predictions) ** 2, weights=W[test])


@pytest.mark.parametrize("rule", ["min", "1se"])
def test_each_fold_is_predicted_by_a_model_tuned_without_it(rule):
    found = sh.compare(X, y, methods=METHODS, cv=FOLDS, rule=rule, sample_weight=W)
    errors = np.array(
        [
            [
                outer_error(each, FOLDS != k, FOLDS == k, cv=FOLDS[FOLDS != k], rule=rule)
                for k in range(5)
            ]
            for each in METHODS
        ]
    )
    risks = np.average(errors, 1, np.bincount(FOLDS, W))
    best = [row["method"] for row in found.table].index(found.best)
    assert risks[best] == pytest.approx(risks.min())
    for name, want in {
        "risk": risks,
        "stderr": errors.std(axis=1, ddof=1) / np.sqrt(5),
        "difference": risks - risks[best],
        "difference_stderr": (errors - errors[best]).std(axis=1, ddof=1) / np.sqrt(5),
    }.items():
        assert_close([row[name] for row in found.table], want)


def test_folds_in_time_nest_forward():
    found = sh.compare(X, y, methods=[METHODS[3]], cv=4, time=np.arange(60), sample_weight=W)
    rows = np.arange(60).reshape(5, 12)
    errors = [
        outer_error(
            METHODS[3],
            rows[:k].ravel(),
            rows[k],
            cv=[(rows[:j].ravel(), rows[j]) for j in range(1, k)],
        )
        for k in (2, 3, 4)
    ]
    assert found.table[0]["risk"] == pytest.approx(np.average(errors, 0, W[rows[2:]].sum(axis=1)))


def test_each_method_comes_back_fitted_to_all_the_rows():
    found = sh.compare(X, y)
    assert list(found) == ["ols", "subset", "ridge", "lasso", "pcr", "pls"]
    assert_close(found["lasso"].coef_, sh.Lasso().fit(X, y).coef_)
    assert_close(found["ridge"].coef_, sh.Ridge(cv=10).fit(X, y).coef_)


def test_a_poor_method_is_not_tied():
    found = sh.compare(*correlated(200), methods=["ridge", "lasso", sh.PCR(1)])
    assert [row["tied"] for row in found.table] == [True, True, False]


def test_methods_that_cannot_suit_wide_data_are_replaced_or_left_out():
    found = sh.compare(*correlated(30, 200))
    assert list(found) == ["forward", "ridge", "lasso", "pcr", "pls"]
    assert "Left out least squares" in found.notes[0]
    assert "Replaced best subset" in found.notes[1]
    with pytest.raises(KeyError, match="Left out"):
        found["ols"]


def test_every_method_can_be_compared():
    names = [
        "ols",
        "subset",
        "forward",
        "backward",
        "ridge",
        "bayes",
        "lasso",
        "enet",
        "pcr",
        "pls",
    ]
    found = sh.compare(X, y, methods=[*names, "kernel"], cv=4)
    risks = [row["risk"] for row in found.table]
    assert len(risks) == 11
    assert max(risks) < 1.5 * min(risks) < y.var() * 1.5


def test_an_unknown_method_gets_the_nearest_name():
    with pytest.raises(sh.SettingError, match="Did you mean 'lasso'"):
        sh.compare(X, y, methods=["laso"])


def test_few_columns_with_many_levels_get_the_exact_search():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 22, (600, 8))).add_prefix("c").astype("category")
    target = table.c0.cat.codes % 3 + rng.standard_normal(600)
    found = sh.compare(table, target, methods=["subset"], cv=3)
    assert (found.notes, found["subset"].optimal_, found["subset"].selected_) == ([], True, ["c0"])


def test_a_method_too_large_for_the_machine_is_left_out(force):
    wide = scipy.sparse.random_array((300, 4000), density=0.01, random_state=0, format="csr")
    target = wide[:, :100].sum(axis=1)
    force("a machine of 5 MB")
    found = sh.compare(wide, target, methods=["pcr", "pls"], cv=3)
    assert list(found) == ["pls"]
    assert "Left out principal components (pcr): " in found.notes[-1]


def test_many_rows_under_a_family_leave_out_the_methods_that_refit():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_001, 2))
    y = rng.poisson(np.exp(X[:, 0] / 4))
    found = sh.compare(X, y, family="poisson", cv=3)
    assert {row["method"] for row in found.table} == {"glm", "ridge", "lasso"}
    assert "Left out forward, pcr and pls" in " ".join(found.summary().split())
    assert sh.compare(X, y, family="poisson", cv=3, methods=["pls"]).best == "pls"
