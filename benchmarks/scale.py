"""Time and peak memory of `shrinkage compare` on Parquet files, beside only reading them.

python benchmarks/scale.py [--rows 8000000] [--columns 50] [--repeats 5] [--folder DIR]

Each figure is of a whole process, imports included. It exits with 1 if a target is missed.
"""

import argparse
import compileall
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from timing import COMPILED, machine

import shrinkage

FILES = 10  # the small run reads the first alone
MOST_BYTES = 10**9
MOST_READINGS = 2.0
MOST_GROWTH = 1.1  # the peak of one command varies by several percent from run to run

READ_WITH_PYARROW = """
import sys, pyarrow.parquet as pq
for path in sys.argv[1:]:
    for batch in pq.ParquetFile(path).iter_batches():
        pass
"""
READ_INTO_NUMPY = """
import sys, numpy as np, pyarrow.parquet as pq
for path in sys.argv[1:]:
    for batch in pq.ParquetFile(path).iter_batches():
        np.column_stack([column.to_numpy() for column in batch.columns])
"""
READ_WITH_SCAN = """
import sys, shrinkage
table = shrinkage.scan(sys.argv[1:])
for part in table.parts:
    for batch in part.batches(dict.fromkeys(table.columns, "number")):
        pass
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int


def write_file(path: Path, rows: int, columns: int, seed: int) -> None:
    """Correlated inputs, ten of them with an effect, in PyArrow's default format."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    rng = np.random.default_rng(seed)
    inputs = rng.standard_normal((columns, rows))
    inputs[1:] += 0.5 * inputs[:-1]
    y = np.linspace(1, 0.1, 10)[:columns] @ inputs[:10] + 3 * rng.standard_normal(rows)
    pq.write_table(pa.table([*inputs, y], [*(f"x{j}" for j in range(columns)), "y"]), path)


def write_files(folder: Path, rows: int, columns: int) -> list[str]:
    """In other processes, because a child's peak memory starts from its parent's."""
    paths = [folder / f"{rows}x{columns}-{place}.parquet" for place in range(FILES)]
    jobs = [(path, rows // FILES, columns, seed) for seed, path in enumerate(paths)]
    with multiprocessing.Pool(2) as pool:
        pool.starmap(write_file, [job for job in jobs if not job[0].exists()])
    return list(map(str, paths))


def compile_package() -> None:
    """As pip does when it installs a package, and did for PyArrow. An editable one may lack it."""
    compileall.compile_dir(Path(shrinkage.__file__).parent, quiet=1)


def measure(arguments: Sequence[str]) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"A run failed with status {process.returncode}.")
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(time.perf_counter() - start, usage.ru_maxrss * unit)


def race(commands: dict[str, list[str]], repeats: int) -> list[Cost]:
    """The least time and the most memory of each. They take turns, so that noise hits all alike."""
    rounds = [[measure(command) for command in commands.values()] for _ in range(repeats)]
    costs = [
        Cost(min(run.seconds for run in runs), max(run.peak_bytes for run in runs))
        for runs in zip(*rounds, strict=True)
    ]
    for name, cost in zip(commands, costs, strict=True):
        print(f"{name:<36}{cost.seconds:7.2f} s {cost.peak_bytes / 1e6:7.0f} MB")
    return costs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=8_000_000)
    parser.add_argument("--columns", type=int, default=50)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--folder", type=Path, help="keep the files here, and use them again")
    args = parser.parse_args()
    os.environ.update(COMPILED)
    print(machine())
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.folder or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        paths = write_files(folder, args.rows, args.columns)
        compare = ["-m", "shrinkage", "compare", "--target", "y"]
        compile_package()
        measure([*compare, paths[0]])  # compiles the kernels, if this is their first use
        commands = {
            "read into batches, PyArrow": ["-c", READ_WITH_PYARROW, *paths],
            "read into batches, scan": ["-c", READ_WITH_SCAN, *paths],
            "read into batches, NumPy matrices": ["-c", READ_INTO_NUMPY, *paths],
            f"compare, {args.rows // FILES:,} rows": [*compare, paths[0]],
            f"compare, {args.rows:,} rows": [*compare, *paths],
        }
        *readings, small, large = race(commands, args.repeats)
    reading = min(cost.seconds for cost in readings)
    targets = [
        ("peak memory, in GB", large.peak_bytes / 1e9, MOST_BYTES / 1e9),
        ("time, over the fastest reading", large.seconds / reading, MOST_READINGS),
        ("memory, over a tenth of the rows", large.peak_bytes / small.peak_bytes, MOST_GROWTH),
    ]
    for name, value, limit in targets:
        print(f"{name:<36}{value:7.2f}   {'within' if value <= limit else 'OVER'} {limit:g}")
    return int(any(value > limit for _, value, limit in targets))


if __name__ == "__main__":
    sys.exit(main())
