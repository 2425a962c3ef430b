"""Judging a long Parquet file, beside predicting it: time, and the peak of memory."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import shrinkage as sh

GROUP = 250_000
FAMILIES = {"gaussian": "amount", "poisson": "count", "binomial": "flag"}
TIMED = """
import sys, time, shrinkage as sh
model, rows = sh.load(sys.argv[1]), sh.scan(sys.argv[2])
start = time.perf_counter()
model.predict(rows) if sys.argv[3] == "predict" else model.evaluate(rows, by=["x0", "zone"])
peak = next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1]
print(time.perf_counter() - start, int(peak) / 1024)
"""


def drawn(seed: int) -> pa.Table:
    random = np.random.default_rng(seed)
    X, zone = random.standard_normal((10, GROUP)), random.integers(0, 8, GROUP)
    eta = X[:4].sum(axis=0) / 4 + zone / 10 - 1
    columns = {f"x{place}": values for place, values in enumerate(X)}
    columns |= {"zone": np.array(list("abcdefgh"))[zone], "count": random.poisson(np.exp(eta))}
    columns |= {"amount": random.normal(eta + 10), "flag": random.logistic(eta) > 0}
    return pa.table(columns)


def measured(*arguments: object) -> list[float]:
    command = [sys.executable, "-c", TIMED, *map(str, arguments)]
    return min(list(map(float, subprocess.check_output(command).split())) for _ in range(2))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        file, first = Path(name, "rows.parquet"), drawn(0)
        for family, target in FAMILIES.items():
            own = first.drop_columns([each for each in FAMILIES.values() if each != target])
            sh.Ridge(family=family).fit(own[:20_000], target).save(Path(name, family))
        for groups in (8, 40):
            with pq.ParquetWriter(file, first.schema) as writer:
                for seed in range(groups):
                    writer.write_table(drawn(seed + 1))
            for family in FAMILIES:
                base, _ = measured(Path(name, family), file, "predict")
                own, peak = measured(Path(name, family), file, "evaluate")
                print(
                    f"{groups * GROUP:>11,} rows, {family:<9} predict {base:.2f} s, "
                    f"evaluate {own:.2f} s ({own / base:.1f}×), {peak:.0f} MB"
                )


if __name__ == "__main__":
    main()
