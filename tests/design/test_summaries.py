import numpy as np
import pytest
from tables import assert_close, correlated, weights_for

import shrinkage as sh
from shrinkage.arrays import FEW_COLUMNS

LAYOUTS = {
    "by row": np.ascontiguousarray,
    "by column": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize(("rows", "columns"), [(90_000, 50), (35_000, FEW_COLUMNS + 1)])
def test_many_runs_of_drifting_rows_add_up_to_the_whole(layout, rows, columns):
    X, Y = correlated(rows, columns, responses=2)
    drift, weights = np.linspace(0, 40, len(X)), weights_for(X)
    X[:, 0], X[:, 1], Y[:, 0] = 1e9 + drift + X[:, 0], drift > 39, Y[:, 0] + drift
    X[:, 2] = np.r_[np.arange(len(X) - 1) % 2, 2]  # no indicator, by its last row alone
    Z = X - X[0]
    Z -= np.average(Z, 0, weights)
    scales = np.where(np.arange(columns) == 1, 1, np.sqrt(np.average(Z**2, 0, weights)))
    gram = Z.T @ (weights[:, None] * Z) + 1e3 * np.diag(scales**2)
    want = np.linalg.solve(gram, Z.T @ (weights[:, None] * Y)).T
    for lam in (1e3, [1e3]):
        assert_close(sh.Ridge(lam, cv=3).fit(layout(X), Y, weights).coef_, want, 1e-10)
