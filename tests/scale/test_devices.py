"""The GPU's code, on array-api-strict's second device, which NumPy cannot read by accident."""

import array_api_strict as xp
import numpy as np
import pytest
from sklearn.base import clone
from tables import assert_close, correlated, weights_for

import shrinkage as sh

DEVICE = xp.Device("device1")


def there(array):
    return xp.asarray(array, device=DEVICE)


@pytest.fixture
def products(monkeypatch):
    """The shape of each matrix product that is made on the device."""
    shapes, kind = [], type(there([0.0]))
    multiply = kind.__matmul__

    def noted(left, right):
        product = multiply(left, right)
        assert product.dtype == xp.float64
        shapes.append(product.shape)
        return product

    monkeypatch.setattr(kind, "__matmul__", noted)
    return shapes


@pytest.mark.parametrize(
    "estimator",
    [
        *(sh.LeastSquares(), sh.BestSubset(), sh.Stepwise(), sh.Ridge(), sh.BayesianRidge()),
        *(sh.Lasso(), sh.ElasticNet(ridge_lam=1), sh.PCR(), sh.PLS()),
    ],
    ids=str,
)
def test_summaries_are_made_where_the_array_lies(estimator, products, assert_same_fit):
    X, y = correlated(200, 6)
    weights = weights_for(y)
    got = clone(estimator).fit(there(X), there(y), there(weights))
    want = clone(estimator).fit(X, y, weights)
    assert (6, 6) in products
    assert_same_fit(got, want)
    assert_close(got.predict(there(X)), want.predict(X))
    assert_close(got.predict_interval(there(X)), want.predict_interval(X))


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.uint8, bool])
def test_every_type_is_summed_in_float64(dtype, products, assert_same_fit):
    X, y = correlated(200, 4)
    X = (X > X.mean(axis=0) if dtype is bool else 5 * np.abs(X)).astype(dtype)
    want = sh.Lasso(missing="mean").fit(X.astype(float), y)
    assert_same_fit(sh.Lasso(missing="mean").fit(there(X), y), want)
    assert (4, 4) in products


@pytest.mark.parametrize("cv", [None, 4])
def test_ridge_of_many_responses(cv, products, assert_same_fit):
    X, Y = correlated(200, 6, responses=30)
    assert_same_fit(sh.Ridge(cv=cv).fit(there(X), there(Y)), sh.Ridge(cv=cv).fit(X, Y))
    assert (6, 30) in products


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "polynomial", "linear"])
@pytest.mark.parametrize("centers", [None, 20])
def test_kernel_ridge(kernel, centers, products):
    X, y = correlated(70, 3)
    estimator = sh.KernelRidge(kernel=kernel, centers=centers)
    got = clone(estimator).fit(there(X), there(y))
    assert products
    assert kernel == "laplacian" or any(shape[0] == 70 for shape in products)  # it has no product
    assert_close(got.predict(there(X)), estimator.fit(X, y).predict(X), 1e-7)


@pytest.mark.parametrize("missing", ["mean", "drop"])
def test_gaps(missing, assert_same_fit):
    X, y = correlated(200, 4)
    X[::17, 2] = np.nan
    assert_same_fit(sh.Lasso(missing=missing).fit(there(X), y), sh.Lasso(missing=missing).fit(X, y))
    with pytest.raises(sh.DataError, match="'x2' is missing"):
        sh.Lasso().fit(there(X), y)


def test_wide_and_nearly_dependent_data(assert_same_fit):
    X, y = correlated(20, 40)
    assert_same_fit(sh.Ridge().fit(there(X), y), sh.Ridge().fit(X, y))
    X, y = correlated(200, 4)
    X[:, 3] = X[:, 0] + 1e-5 * X[:, 3]
    assert_same_fit(sh.LeastSquares().fit(there(X), y), sh.LeastSquares().fit(X, y))


def test_an_array_that_speaks_only_the_old_dlpack(monkeypatch, assert_same_fit):
    """As PyTorch 2.7's tensors do: `__dlpack__(stream=None)`, and only from the host to NumPy."""
    kind, host = type(there([0.0])), xp.Device("CPU_DEVICE")
    export, move = kind.__dlpack__, kind.to_device

    def exported(array, stream=None):
        assert array.device == host
        return export(array)

    monkeypatch.setattr(kind, "__dlpack__", exported)
    monkeypatch.setattr(kind, "to_device", lambda x, to, **_: move(x, {"cpu": host}.get(to, to)))
    X, y = correlated(200, 4)
    got, want = sh.Lasso().fit(there(X), there(y)), sh.Lasso().fit(X, y)
    assert_same_fit(got, want)
    assert_close(got.predict(there(X)), want.predict(X))


def test_compare(assert_same_fit):
    X, y = correlated(200, 5)
    groups = np.arange(200) // 8
    got = sh.compare(there(X), there(y), cv=4, groups=there(groups))
    want = sh.compare(X, y, cv=4, groups=groups)
    for method in want:
        assert_same_fit(got[method], want[method])
