"""The ways in which one table can reach a fit. Each must give the same model."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from switches import forced

import shrinkage as sh

IN_MEMORY = ["dense", "wide", "sparse", "sparse rows", "products", "frame"]
ROUTES = [*IN_MEMORY, "streamed"]
_SWITCHES = {
    "dense": ["summaries"],
    "sparse": ["summaries"],
    "wide": ["rows"],
    "sparse rows": ["rows"],
    "products": ["rows", "products alone"],
    "frame": [],
}


def frame(X):
    return pd.DataFrame(X, columns=[f"x{place}" for place in range(np.shape(X)[1])])


def presented(route, X):
    """X as this route's models predict from it."""
    if route.startswith(("sparse", "products")):
        return scipy.sparse.csr_array(X)
    return frame(X) if route in ("frame", "streamed") else X


def fit(route, estimator, X, y, **roles):
    if route != "streamed":
        with forced(*_SWITCHES[route]):
            return estimator.fit(presented(route, X), y, **roles)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", sh.RereadWarning)
        frame(X).to_parquet(Path(folder, "table.parquet"))
        rows = max(len(X) // 3, 1)
        return estimator.fit(sh.scan(Path(folder, "table.parquet"), batch_rows=rows), y, **roles)


def ridge_df(route, df):
    """From products alone it is an estimate: within three of its stated standard errors."""
    return pytest.approx(df, abs=3 * (df / 4) ** 0.5) if route == "products" else pytest.approx(df)


def predict(route, estimator, X):
    return estimator.predict(presented(route, X))
