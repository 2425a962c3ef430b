"""Sparse matrices too large to decompose, against the same numbers held densely."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from sklearn.base import clone
from tables import assert_close, lasso_miss, weights_for

import shrinkage as sh
from shrinkage.design.problems.row_products import WORTH_A_KERNEL


def sparse_table(length, width, density):
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array(
        (length, width - 1), density=density, random_state=rng, format="csr"
    )
    X = scipy.sparse.hstack([1e6 + rng.standard_normal((length, 1)), X], format="csr")
    return X, X[:, :30] @ rng.uniform(1, 3, 30) + 0.3 * rng.standard_normal(length)


@pytest.mark.parametrize("shape", [(400, 250), (250, 400)])
@pytest.mark.parametrize("keep", [None, [2]])
@pytest.mark.parametrize(
    "estimator",
    [
        sh.Ridge([300, 30]),
        sh.Lasso([40, 4]),
        sh.ElasticNet([40, 4], 9),
        sh.PCR([2, 6]),
        sh.PLS([2, 6]),
    ],
    ids=str,
)
def test_products_alone_give_the_dense_fit(force, shape, keep, estimator):
    force("large past rank 50")
    X, y = sparse_table(*shape, 0.05)
    sparse, dense = (
        clone(estimator).set_params(cv=3, keep=keep).fit(each, y, weights_for(y))
        for each in (X, X.toarray())
    )
    assert_close(sparse.coef_, dense.coef_)
    assert_close(sparse.tuning_.risk, dense.tuning_.risk)
    assert sparse.df_ == pytest.approx(dense.df_, abs=2 * dense.df_**0.5)


def test_words_that_occur_once_count_as_one_degree_of_freedom_a_row():
    rng, (rows, width) = np.random.default_rng(0), (2200, 20_000)
    cells = np.repeat(np.arange(rows), 5), rng.integers(width, size=5 * rows)
    X = scipy.sparse.csc_array((rng.random(5 * rows), cells), shape=(rows, width))
    X, y = X[:, np.diff(X.indptr) > 0], rng.standard_normal(rows)
    X = (X / X.toarray().std(axis=0)).tocsc()
    model = sh.Lasso(35, scale="none").fit(X, y)
    active = X[:, model.selected_].toarray()
    assert model.df_ == np.linalg.matrix_rank(active - active.mean(axis=0)) > 1200
    assert lasso_miss(model, X.toarray(), y) < 1e-9


def test_thousands_of_active_columns():
    X, y = sparse_table(2500, 3000, 0.004)
    model = sh.Lasso(0.1, scale="none").fit(X, y)
    assert len(model.selected_) > 1200
    assert lasso_miss(model, X.toarray(), y) < 1e-9


@pytest.mark.parametrize("estimator", [sh.Ridge(), sh.Lasso(), sh.PCR([1, 3]), sh.PLS()], ids=str)
def test_a_sparse_matrix_is_never_made_dense(estimator):
    X, y = sparse_table(6000, 6000, 0.002)
    clone(estimator).set_params(cv=2).fit(X, y)  # compiling is slow while memory is traced
    tracemalloc.start()
    clone(estimator).set_params(cv=2).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 6000**2 / 5


@pytest.mark.parametrize("estimator", [sh.Ridge(), sh.Lasso(), sh.PCR()], ids=str)
@pytest.mark.parametrize("shape", [(300, 120), (120, 120)])
def test_the_grid_does_not_depend_on_storage(force, shape, estimator):
    force("large past rank 100")
    X, y = sparse_table(*shape, 0.1)
    sparse, dense = (clone(estimator).set_params(cv=3).fit(each, y) for each in (X, X.toarray()))
    assert_close(sparse.tuning_.grid, dense.tuning_.grid)
    assert sparse.tuning_.chosen == dense.tuning_.chosen


def test_the_cross_products_of_many_entries_are_those_of_the_dense_matrix():
    X, y = sparse_table(12_000, 1200, 0.008)
    assert X.nnz > WORTH_A_KERNEL
    got, want = (sh.Ridge([300, 30]).fit(each, y, weights_for(y)) for each in (X, X.toarray()))
    assert_close(got.coef_, want.coef_)
    assert_close(got.tuning_.risk, want.tuning_.risk)
