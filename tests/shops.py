"""A table with a curve, a step, levels, gaps, a pair and columns that do nothing."""

import numpy as np
import pandas as pd


def shops(rows=3000, seed=0):
    """The table, and its true η."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "size": rng.uniform(-2, 2, rows),
            "debt": np.where(rng.random(rows) < 0.15, np.nan, rng.uniform(0, 1, rows)),
            "zone": rng.choice(["A", "B", "C"], rows, p=[0.2, 0.5, 0.3]),
            "noise": rng.standard_normal(rows),
        }
    )
    eta = 0.8 * (table.age < 25) + 0.5 * np.sin(2 * table["size"]) + (table.debt - 0.5).fillna(0.9)
    eta += table.zone.map({"A": 0.4, "B": 0, "C": -0.4})
    eta += 0.4 * table["size"] * table.zone.map({"A": 1, "B": 0, "C": -2 / 3})
    return table, eta.to_numpy(float)


def outcome(family, eta, seed=1):
    rng, mean = np.random.default_rng(seed), np.exp(eta)
    match family.partition("(")[0]:
        case "gaussian":
            return eta + 0.5 * rng.standard_normal(len(eta))
        case "huber":
            return eta + 0.3 * rng.standard_t(1.5, len(eta))
        case "binomial":
            return (rng.random(len(eta)) < 1 / (1 + mean**-2)).astype(int)
        case "multinomial":
            return (np.outer(eta, [-2, 0, 2]) + rng.gumbel(size=(len(eta), 3))).argmax(axis=1)
        case "poisson" | "tweedie":
            return rng.poisson(mean)
        case "negbin":
            return rng.poisson(rng.gamma(2, mean / 2))
        case "ordinal":
            return np.searchsorted([-0.5, 0.5, 2], 2 * eta + rng.logistic(size=len(eta)))
        case "gamma":
            return rng.gamma(4, mean / 4)
    times = rng.exponential(1 / mean)
    return np.column_stack([times.clip(max=2), times < 2])
