"""Seeded data, and answers worked out the plain way to hold the library to."""

import numpy as np


def correlated(rows=60, columns=6, seed=0, responses=None, noise=1.0):
    """Columns in different units, each like the one before, half of them with an effect."""
    rng = np.random.default_rng(seed)
    Z = rng.standard_normal((rows, columns))
    Z[:, 1:] += 0.8 * Z[:, :-1]
    effects = rng.uniform(1, 2, (columns, responses or 1)) * rng.choice([-1, 1], (columns, 1))
    effects[min((columns + 1) // 2, 5) :] = 0
    Y = 3 + Z @ effects + noise * rng.standard_normal((rows, responses or 1))
    X = (Z + rng.uniform(-2, 2, columns)) * rng.uniform(0.5, 5, columns)
    return X, Y if responses else Y[:, 0]


def weights_for(y, seed=0):
    return np.random.default_rng(seed).uniform(0.2, 3, len(y))


def standardised(X, y, weights=None):
    """√w·(x − mean)/sd, √w·(y − mean), and the sds."""
    weights = np.ones(len(y)) if weights is None else weights
    centred = X - np.average(X, 0, weights)
    sds = np.sqrt(np.average(centred**2, 0, weights))
    roots = np.sqrt(weights)
    return roots[:, None] * centred / sds, roots * (y - np.average(y, 0, weights)), sds


def least_squares_rss(X, y):
    A = np.column_stack([np.ones(len(y)), X])
    A = A / np.maximum(np.linalg.norm(A, axis=0), 1e-300)
    return float(np.sum((y - A @ np.linalg.lstsq(A, y, rcond=1e-11)[0]) ** 2))


def lasso_miss(model, X, y, weights=None, scales=1.0, factors=1.0):
    """The worst failure of the optimality conditions, as a share of λ_max."""
    weights = np.ones(len(y)) if weights is None else weights
    Z = (X - np.average(X, 0, weights)) / scales
    y = y - np.average(y, 0, weights)
    theta, limit = model.coef_ * scales, model.lam_ * factors
    ridge = getattr(model, "ridge_lam_", 0) * factors
    gradient = 2 * Z.T @ (weights * (y - Z @ theta)) - 2 * ridge * theta
    pull = gradient if model.positive else np.abs(gradient)
    misses = np.where(theta, np.abs(gradient - limit * np.sign(theta)), pull - limit)
    return misses.max() / max(np.abs(2 * Z.T @ (weights * y)).max(), 1e-300)


def assert_close(got, want, tolerance=1e-9):
    """Relative to the largest entry that is wanted."""
    assert np.shape(got) == np.shape(want)
    size = np.abs(np.asarray(want)[np.isfinite(want)]).max(initial=0)
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * size, equal_nan=False)
