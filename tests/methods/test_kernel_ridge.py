"""Kernel ridge, against its bordered linear system."""

from functools import partial

import numpy as np
import pytest
from routes import fit, frame
from sklearn.metrics import pairwise
from tables import assert_close, correlated, weights_for

import shrinkage as sh

X, y = correlated(50, 3)
NEW = correlated(7, 3, seed=1)[0]
KERNELS = [
    ({"kernel": "rbf", "gamma": 0.3}, partial(pairwise.rbf_kernel, gamma=0.3)),
    ({"kernel": "laplacian", "gamma": 0.3}, partial(pairwise.laplacian_kernel, gamma=0.3)),
    (
        {"kernel": "polynomial", "gamma": 0.3, "degree": 2, "coef0": 2},
        partial(pairwise.polynomial_kernel, gamma=0.3, degree=2, coef0=2),
    ),
    ({"kernel": "linear"}, pairwise.linear_kernel),
    ({"kernel": pairwise.cosine_similarity}, pairwise.cosine_similarity),
]


def bordered(K, K_new, y, weights, lam):
    ones = np.ones((len(y), 1))
    system = np.block([[K + np.diag(lam / weights), ones], [ones.T, 0]])
    *dual, intercept = np.linalg.solve(system, np.append(y, 0))
    return K_new @ dual + intercept


@pytest.mark.parametrize(("arguments", "kernel"), KERNELS)
@pytest.mark.parametrize("centers", [None, 50])
def test_each_kernel(arguments, kernel, centers):
    w = weights_for(y)
    mean = np.average(X, 0, w)
    Z, new = ((rows - mean) / np.sqrt(np.average((X - mean) ** 2, 0, w)) for rows in (X, NEW))
    model = sh.KernelRidge(0.7, **arguments, centers=centers).fit(X, y, w)
    assert_close(model.predict(NEW), bordered(kernel(Z, Z), kernel(new, Z), y, w, 0.7), 1e-8)


def test_a_linear_kernel_is_ridge():
    kernel, ridge = sh.KernelRidge([4], kernel="linear").fit(X, y), sh.Ridge([4]).fit(X, y)
    assert_close(kernel.predict(NEW), ridge.predict(NEW))
    assert_close([kernel.df_, *kernel.tuning_.risk], [ridge.df_, *ridge.tuning_.risk])


@pytest.mark.parametrize("cv", [None, 5])
def test_a_precomputed_kernel(cv):
    rbf = partial(pairwise.rbf_kernel, gamma=0.02)
    given = sh.KernelRidge([0.1, 1], kernel="precomputed", cv=cv).fit(rbf(X, X), y)
    named = sh.KernelRidge([0.1, 1], 0.02, scale="none", cv=cv).fit(X, y)
    assert_close(given.tuning_.risk, named.tuning_.risk)
    assert_close(given.predict(rbf(NEW, X)), named.predict(NEW))


@pytest.mark.parametrize("lam", [1e-4, 1])
def test_leave_one_out_is_that_of_refits(lam):
    K, w = pairwise.rbf_kernel(X, gamma=0.05), weights_for(y)
    errors = [
        y[i] - bordered(K[rest][:, rest], K[i, rest], y[rest], w[rest], lam)
        for i, rest in enumerate(~np.eye(50, dtype=bool))
    ]
    model = sh.KernelRidge([lam], 0.05, scale="none").fit(X, y, w)
    assert model.tuning_.risk == pytest.approx([np.average(np.square(errors), 0, w)], rel=1e-8)


@pytest.mark.parametrize("frequency", [1, 15])
@pytest.mark.parametrize("centers", [None, 100])
def test_tuning_finds_the_scale_of_a_curve(frequency, centers):
    rng = np.random.default_rng(0)
    x, grid = rng.uniform(-2, 2, (400, 1)), np.linspace(-1.9, 1.9, 200)
    noisy = np.sin(frequency * x[:, 0]) + 0.1 * rng.standard_normal(400)
    model = sh.KernelRidge(centers=centers).fit(x, noisy)
    assert np.std(model.predict(grid[:, None]) - np.sin(frequency * grid)) < 0.05
    assert model.gamma_ < model.tuning_.grid[:, 1].max()


def test_nystrom_features_can_be_streamed():
    streamed = fit("streamed", sh.KernelRidge(centers=20), X, y)
    assert_close(
        streamed.predict(frame(NEW)), sh.KernelRidge(centers=20).fit(X, y).predict(NEW), 1e-7
    )


def test_a_matrix_too_large_is_refused_with_the_way_out():
    rows = np.arange(2e6)
    with pytest.raises(sh.TooLargeError, match=r"2,000,000 rows would need [\d,.]+ GB.*centers="):
        sh.KernelRidge().fit(rows[:, None], rows)


def test_what_is_not_a_kernel_is_refused():
    with pytest.raises(sh.DataError, match="negative eigenvalues"):
        sh.KernelRidge(1, kernel=pairwise.euclidean_distances).fit(X, y)


def test_empty_columns_change_nothing():
    wide, new = (np.pad(each, ((0, 0), (20, 20))) for each in (X, NEW))
    model = sh.KernelRidge([3, 0.3], 0.05)
    assert_close(model.fit(wide, y).predict(new), model.fit(X, y).predict(NEW))
