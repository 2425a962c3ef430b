"""Training sets leave out the null directions of all the rows, and their answers stay the same."""

import numpy as np
import pandas as pd
import pytest
from tables import assert_close

import shrinkage as sh
from shrinkage.design.problems import decompose, deflate


@pytest.mark.parametrize("first_is_free", [False, True])
def test_the_eigenpairs_are_those_of_the_whole_matrix(first_is_free):
    """Even where no null direction touches the axes that they are swapped with."""
    rng = np.random.default_rng(0)
    null = rng.normal(size=(30, 4)) * (np.arange(30) >= 4 * first_is_free)[:, None]
    null = np.linalg.qr(null)[0]
    A = rng.normal(size=(50, 26)) @ decompose.complement(null).T
    values, vectors = deflate.eigenpairs(A.T @ A, null)
    assert_close(values, np.linalg.svd(A, compute_uv=False)[:26] ** 2, 1e-13)
    assert_close(vectors * values @ vectors.T, A.T @ A, 1e-13)
    both = np.hstack([vectors, null])
    assert_close(both.T @ both, np.eye(30), 1e-13)


def streets():
    """Districts hold whole streets. One sum is exact, and another is so but for a row."""
    rng, rows = np.random.default_rng(0), 320
    street = np.append(np.arange(150), rng.integers(150, size=rows - 150) ** 2 // 150)
    table = pd.DataFrame(rng.normal(size=(rows, 12))).add_prefix("x")
    table["total"] = table.x0 + 100 * table.x1
    table["nearly"] = table.x2 + table.x3 + (np.arange(rows) == 7)
    table["street"] = [f"s{code:03}" for code in street]
    table["district"] = [f"d{code:02}" for code in np.where(street == 149, 99, street // 15)]
    y = table.x0 + table.nearly + rng.normal(size=150)[street] + rng.normal(size=rows)
    return table, y.to_numpy(), rng.uniform(0.5, 2, rows)


@pytest.mark.filterwarnings("ignore::shrinkage.GridWarning")
@pytest.mark.parametrize("shared", [{}, {"fit_intercept": False}], ids=str)
@pytest.mark.parametrize("own", [(sh.Ridge, np.geomspace(1e3, 1e-9, 40)), (sh.PCR, range(1, 81))])
def test_each_fold_has_the_errors_of_its_dense_indicators(own, shared, monkeypatch):
    left_out, eigenpairs = [], deflate.eigenpairs
    monkeypatch.setattr(
        deflate, "eigenpairs", lambda G, null: left_out.append(null.shape[1]) or eigenpairs(G, null)
    )
    (table, y, weights), (kind, grid) = streets(), own
    got = kind(grid, cv=4, **shared).fit(table, y, weights)
    assert sorted(left_out)[-4] >= 10
    want = kind(grid, cv=4, **shared).fit(pd.get_dummies(table).to_numpy(float), y, weights)
    assert_close(got.tuning_.risk, want.tuning_.risk)
    assert_close(got.coef_, want.coef_)
    assert_close(got._model.sample.predicted, want._model.sample.predicted)
