"""Each kernel that holds LLVM code, against its twin in NumPy."""

import numpy as np
import pytest
import scipy.sparse
from tables import assert_close

from shrinkage.design.summaries import gathering
from shrinkage.design.summaries.centring import centred
from shrinkage.design.sweeps import sparse_loops


def centred_rows(X):
    return list(centred(X, np.arange(1, len(X), 2), np.linspace(1, 3, len(X) // 2)))


def gathered(X):
    return [sparse_loops.product(scipy.sparse.csr_array(X * (X > 0)), np.tile(X.T, 2)[:, :103])]


def scattered(X):
    return [sparse_loops.product(scipy.sparse.csc_array(X * (X > 0)), np.tile(X.T, 2)[:, :103])]


def sparse_gram(X):
    Z = scipy.sparse.csr_array(np.c_[np.ones(len(X)), X * (X > 0)])
    return [sparse_loops.gram(Z, np.append(0, X[0]), X[:, 1] ** 2)]


@pytest.mark.parametrize(
    ("kernel", "job", "rounding"),
    [
        (gathering.by_row, centred_rows, 1e-14),
        (sparse_loops._gathered, gathered, 1e-14),
        (sparse_loops._scattered, scattered, 1e-14),
        (sparse_loops._gram, sparse_gram, 1e-14),
    ],
)
def test_a_twin_gives_the_same(kernel, job, rounding, monkeypatch):
    X = np.random.default_rng(0).standard_normal((90, 75))
    X[:, 30], X[:, 31] = X[:, 30] > 0, 0
    fast = job(X)
    assert kernel.compiler.dispatcher().signatures
    monkeypatch.setattr(kernel, "_run", kernel.plain)
    for got, want in zip(job(X), fast, strict=True):
        assert_close(got.astype(float), want.astype(float), rounding)
