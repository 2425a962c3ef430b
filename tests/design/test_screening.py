import numpy as np
import pytest
import scipy.sparse
from tables import lasso_miss, weights_for

import shrinkage as sh
from shrinkage.design.matrices.screening import DenseScreen, SparseScreen

SCREENS = {
    "dense": lambda X: DenseScreen.of(X.T.copy()),
    "sparse": lambda X: SparseScreen.of(scipy.sparse.csc_array(X)),
}


@pytest.mark.parametrize("count", [1, 8, 19])
@pytest.mark.parametrize("screen", SCREENS.values(), ids=SCREENS)
def test_the_bound_is_sure_and_close(screen, count):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((90, 75))
    X[:, :10], X[:, 10:20] = rng.standard_cauchy((90, 10)), X[:, 10:20] > 1
    X[:, 20:25] *= [0, 1e-100, 1e-20, 1e20, 1e100]
    X[:, 25:28] += 30
    X[:, 28] = 0.1
    residuals = 1e60 * rng.standard_normal((90, count))
    residuals -= residuals.mean(axis=0)
    exact = X.T @ residuals
    bound, last = screen(X).products(residuals)
    scale = np.linalg.norm(X, axis=0) * np.linalg.norm(residuals, axis=0).max()
    assert np.all(bound >= np.abs(exact).max(axis=1) - 1e-15 * scale)
    assert np.all(bound <= np.abs(exact).max(axis=1) + 0.05 * scale)
    assert np.all(np.abs(last - exact[:, -1]) <= 0.02 * scale)


@pytest.mark.parametrize("order", ["C", "F", "sparse"])
@pytest.mark.parametrize(
    "estimator", [sh.Lasso(6), sh.Lasso(6, positive=True), sh.ElasticNet(2, 30)], ids=str
)
def test_a_screened_lasso_is_optimal_over_every_column(estimator, order):
    rng = np.random.default_rng(0)
    X = rng.standard_t(3, (260, 3500)) * (rng.random((260, 3500)) < 0.6)
    X[:, 1:] += X[:, :-1]
    y, weights = X[:, ::100].sum(axis=1) + 3 * rng.standard_normal(260), weights_for(X)
    given = scipy.sparse.csc_array(X) if order == "sparse" else np.asarray(X, order=order)
    model = estimator.set_params(scale="none").fit(given, y, weights)
    assert len(model.selected_) > 200
    assert lasso_miss(model, X, y, weights) < 1e-10


def test_wide_folds_merged_from_cells_are_the_refits():
    rng = np.random.default_rng(0)
    X, folds = 1e6 + rng.standard_normal((120, 5000)), np.arange(120) % 3
    X[folds > 0, 7], y = 0.1, X[:, :5].sum(axis=1) + rng.standard_normal(120)
    errors = [
        y[test] - sh.Lasso(30 * 2 / 3).fit(X[~test], y[~test]).predict(X[test])
        for test in (folds == fold for fold in range(3))
    ]
    risk = sh.Lasso([30], cv=folds).fit(X, y).tuning_.risk
    assert risk[0] == pytest.approx(np.mean(np.square(errors)), rel=1e-8)
