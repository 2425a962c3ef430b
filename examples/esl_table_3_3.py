"""Six regressions on the prostate data, laid out as in Table 3.3 of Hastie, Tibshirani and
Friedman, The Elements of Statistical Learning.

    python examples/esl_table_3_3.py prostate.csv

The data is that of Stamey and others (1989), as in R's ElemStatLearn package: eight inputs, `lpsa`,
and `train` (T or F). The least-squares and subset columns match the book. The others differ from
it by up to 0.02, because the book does not give their exact settings.
"""

import argparse
import csv
import json
import sys
from pathlib import Path

import numpy as np

import shrinkage as sh

INPUTS = ["lcavol", "lweight", "age", "lbph", "svi", "lcp", "gleason", "pgg45"]
ROWS = ["Intercept", *INPUTS, "Test Error", "Std Error"]


def table(path: Path) -> dict[str, list[float]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        records = list(csv.DictReader(file))
    X = np.array([[record[name] for name in INPUTS] for record in records], float)
    y = np.array([record["lpsa"] for record in records], float)
    train = np.array([record["train"] == "T" for record in records])
    X = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)  # the book scales once, on all the rows

    full_norm = np.abs(sh.LeastSquares().fit(X[train], y[train]).coef_).sum()
    models = {
        "ls": sh.LeastSquares(),
        "best_subset": sh.BestSubset(size=2),
        "ridge": sh.Ridge(df=5, scale="none"),
        "lasso": sh.Lasso(bound=0.36 * full_norm, scale="none"),
        "pcr": sh.PCR(n_components=7, scale="none"),
        "pls": sh.PLS(n_components=2, scale="none"),
    }
    columns = {}
    for name, model in models.items():
        model.fit(X[train], y[train])
        errors = (y[~train] - model.predict(X[~train])) ** 2
        stderr = errors.std(ddof=1) / np.sqrt(len(errors))
        columns[name] = [model.intercept_, *model.coef_, errors.mean(), stderr]
    return columns


def main() -> None:
    parser = argparse.ArgumentParser(description="Six regressions on the prostate data.")
    parser.add_argument("data", type=Path, help="prostate.csv")
    parser.add_argument("--check", type=Path, help="JSON whose `reproduced` values must be met")
    arguments = parser.parse_args()

    columns = table(arguments.data)
    print(f"{'':10}", *(f"{name:>11}" for name in columns))
    for row, *values in zip(ROWS, *columns.values(), strict=True):
        print(f"{row:10}", *(f"{value:11.3f}" if value else " " * 11 for value in values))

    if arguments.check:
        wanted = json.loads(arguments.check.read_text("utf-8"))["reproduced"]
        expected = [[wanted[name]["values"][row] for row in ROWS] for name in columns]
        worst = np.abs(np.subtract(list(columns.values()), expected)).max()
        print(f"\nThe largest difference from {arguments.check.name} is {worst:.1e}.")
        sys.exit(0 if worst < 1e-9 else 1)


if __name__ == "__main__":
    main()
