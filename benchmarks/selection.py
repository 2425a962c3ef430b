"""False columns and error of the selecting penalties, by seeded simulation.

python benchmarks/selection.py [DATA_SETS]
"""

import sys

import numpy as np
from tables import chained

import shrinkage as sh

ROWS, COLUMNS, NEW_ROWS = 150, 300, 2000
EFFECTS = {0: 1.5, 40: -1.0, 80: 1.0, 120: 0.8, 160: -0.6}
METHODS = {
    "lasso": sh.Lasso(),
    "adaptive lasso": sh.Lasso(adaptive=True),
    "MCP": sh.MCP(),
    "SCAD": sh.SCAD(),
}


def one_data_set(seed):
    random = np.random.default_rng(seed)
    X, beta = chained(random, ROWS + NEW_ROWS, COLUMNS, 0.5), np.zeros(COLUMNS)
    beta[list(EFFECTS)] = list(EFFECTS.values())
    noise, train, new = random.standard_normal(ROWS), X[:ROWS], X[ROWS:]
    on_noise = sh.compare(train, noise, methods=list(METHODS.values()), cv=5)
    for estimator, standing in zip(METHODS.values(), on_noise.table, strict=True):
        fit = estimator.fit(train, train @ beta + noise)
        chosen, error = set(fit.selected_), 1 + np.mean((fit.predict(new) - new @ beta) ** 2)
        missed = len(EFFECTS.keys() - chosen)
        yield len(chosen - EFFECTS.keys()), missed, error, standing["risk"] / on_noise.baseline.risk


def main(count=40):
    found = np.array([list(one_data_set(seed)) for seed in range(int(count))])
    print(f"{'':15}{'false':>15}{'missed':>15}{'new error':>15}{'on noise':>15}")
    errors = found.std(axis=0, ddof=1) / np.sqrt(len(found))
    for name, means, own in zip(METHODS, found.mean(axis=0), errors, strict=True):
        print(f"{name:15}" + "".join(f"{m:9.3f}±{e:.3f}" for m, e in zip(means, own, strict=True)))


if __name__ == "__main__":
    main(*sys.argv[1:])
