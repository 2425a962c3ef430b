"""Seeded data for the benchmarks."""

from typing import Any

import numpy as np
import scipy.sparse

Data = tuple[Any, np.ndarray]


def dense(rows: int, columns: int, correlation: float = 0.5, effects: int = 20) -> Data:
    """Columns of unit variance, each correlated with its neighbour."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns))
    for j in range(1, columns):
        X[:, j] *= (1 - correlation**2) ** 0.5
        X[:, j] += correlation * X[:, j - 1]
    return X, _response(X, effects, rng)


def sparse(rows: int, columns: int, per_row: int) -> Data:
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array(
        (rows, columns), density=per_row / columns, random_state=rng, format="csc"
    )
    return X, _response(X, 100, rng)


def _response(X: Any, effects: int, rng: np.random.Generator) -> np.ndarray:
    """A few columns explain three quarters of it."""
    signal = X[:, rng.permutation(X.shape[1])[:effects]] @ rng.standard_normal(effects)
    return np.asarray(signal + rng.normal(0, signal.std() / 3**0.5, len(signal)))


def lasso_grid(X: Any, y: np.ndarray, depth: float) -> np.ndarray:
    """For unscaled columns, from the empty model down by a factor of `depth`."""
    return np.asarray(2 * np.abs((y - y.mean()) @ X).max() * np.geomspace(1, 1 / depth, 100))
