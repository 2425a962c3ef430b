"""Seeded data for the benchmarks."""

import numpy as np
import pandas as pd
import scipy.sparse


def chained(rng, n, p, rho):
    """Gaussian columns, each correlated with the next by rho, in row-major order."""
    Xt = rng.standard_normal((p, n))
    for j in range(1, p):
        Xt[j] = rho * Xt[j - 1] + np.sqrt(1 - rho**2) * Xt[j]
    return np.ascontiguousarray(Xt.T)


def response(rng, X, nonzero, snr=3.0):
    beta = np.zeros(X.shape[1])
    beta[rng.choice(X.shape[1], nonzero, replace=False)] = rng.standard_normal(nonzero)
    signal = X @ beta
    return signal + rng.standard_normal(len(signal)) * signal.std() / np.sqrt(snr)


def dense(rng, n, p, rho=0.9, effects=None):
    X = chained(rng, n, p, rho)
    return X, response(rng, X, effects or min(p, 20))


def sparse(rng, n, p, per_row=10, effects=None):
    cells = np.repeat(np.arange(n), per_row), rng.integers(0, p, per_row * n)
    X = scipy.sparse.csr_matrix((rng.random(per_row * n), cells), shape=(n, p))
    return X, response(rng, X, effects or p // 20)


def documents(rng):
    """Word counts: 20,000 documents of 100 words from a Zipf-like vocabulary."""
    n, p, words = 20_000, 30_000, 100
    columns = uneven_codes(rng, n * words, p, 50.0)
    X = scipy.sparse.csc_matrix((np.ones(n * words), (np.repeat(np.arange(n), words), columns)))
    return X[:, np.diff(X.indptr) >= 5]


def uneven_codes(rng, n, levels, flatness):
    share = 1 / (np.arange(levels) + flatness)
    return rng.choice(levels, n, p=share / share.sum())


def genes(rng):
    """71 samples of 4,088 genes, which a few hidden factors drive, and a response `y`."""
    X = 8 + rng.standard_normal((71, 8)) @ rng.normal(0, 0.3, (8, 4_088))
    X += 0.5 * rng.standard_normal(X.shape)
    return pd.DataFrame(X).add_prefix("gene").assign(y=response(rng, X, 20))


def houses(rng):
    """2,930 sales: 36 numbers, a third of them with gaps, and 43 text columns with rare levels."""
    n, sizes = 2_930, [2] * 3 + [3] * 4 + [4] * 7 + [5] * 12 + [6] * 7 + [8] * 6 + [10, 16, 17, 28]
    X = chained(rng, n, 36, 0.6)
    price = response(rng, X, 15, snr=8)
    X[:, :12][rng.random((n, 12)) < 0.02] = np.nan
    text = {}
    for place, size in enumerate(sizes):
        codes = uneven_codes(rng, n, size, 0.2)
        price += rng.normal(0, 0.3, size)[codes]
        text[f"text{place}"] = [f"level{code}" for code in codes]
    return pd.DataFrame(X).add_prefix("x").assign(**text, price=price)


def flats(rng):
    """40 rents, with two numbers, two text columns and a date."""
    area, rooms = rng.uniform(25, 130, 40).round(1), rng.integers(1, 7, 40)
    district = rng.choice(["North", "Old Town", "South"], 40)
    price = 500 + 25 * area + 40 * rooms + 300 * (district == "North") + rng.normal(0, 90, 40)
    return pd.DataFrame(
        {
            "price": price.round(2),
            "area": area,
            "rooms": rooms,
            "district": district,
            "sold": np.datetime64("2024-01-01") + rng.integers(0, 366, 40),
            "garden": rng.choice(["no", "yes"], 40),
        }
    )
