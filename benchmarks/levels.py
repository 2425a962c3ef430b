"""Time and peak memory of tuning on a text column with many levels, by each route.

python benchmarks/levels.py [--rows 1000000] [--levels 10000]

Each figure is of a whole process, imports included. It exits with 1 if any needs a gigabyte.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from scale import MOST_BYTES, measure, race
from timing import COMPILED, machine

WRITE = """
import sys, numpy as np, pandas as pd
rng, (rows, levels) = np.random.default_rng(0), map(int, sys.argv[2:])
codes, X = rng.integers(levels, size=rows), rng.normal(size=(rows, 5))
y = X[:, 0] + rng.normal(size=levels)[codes] + rng.normal(size=rows)
table = pd.DataFrame(X).add_prefix("x").assign(shop=[f"s{code}" for code in codes], y=y)
table.to_parquet(sys.argv[1], row_group_size=100_000)
"""
ROUTES = {
    "frame": "import pandas; X = pandas.read_parquet(path)",
    "stream": "X = sh.scan(path, batch_rows=100_000)",
    "Dask": "import dask.dataframe as dd; X = dd.read_parquet(path, split_row_groups=True)",
}
FIT = "import sys, shrinkage as sh; path = sys.argv[1]; {}; sh.{}().fit(X, 'y')"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", default="1000000")
    parser.add_argument("--levels", default="10000")
    args = parser.parse_args()
    os.environ.update(COMPILED)
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "shops.parquet"))
        measure(["-c", WRITE, path, args.rows, args.levels])
        commands = {
            f"{method}, {route}": ["-c", FIT.format(opening, method), path]
            for method in ("Ridge", "Lasso")
            for route, opening in ROUTES.items()
        }
        measure(commands["Lasso, stream"])  # compiles the kernels, if this is their first use
        costs = race(commands, 1)
    return int(any(cost.peak_bytes > MOST_BYTES for cost in costs))


if __name__ == "__main__":
    sys.exit(main())
