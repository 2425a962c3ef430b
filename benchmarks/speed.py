"""Time and memory, beside scikit-learn in the same run. Use a quiet machine.

python benchmarks/speed.py [peers] [small] [compare] [memory] [growth] [start]
"""

import os
import platform
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from problems import Data, dense, lasso_grid, sparse
from sklearn import linear_model
from sklearn.datasets import load_diabetes
from sklearn.model_selection import PredefinedSplit

import shrinkage as sh

Job = Callable[[], Any]


def seconds(job: Job, budget: float = 3.0) -> float:
    """The best of as many runs as fit in the budget."""
    times: list[float] = []
    while sum(times) < budget:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def allocated(job: Job) -> int:
    job()  # so that compiling is not counted
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def show(name: str, figure: str) -> None:
    print(f"  {name:<44}{figure}", flush=True)


def race(name: str, ours: Job, theirs: Job) -> None:
    """Each job gives a figure, and the two must agree for the times to be comparable."""
    figures: dict[Job, float] = {}
    ours()
    mine, other = (seconds(lambda job=job: figures.update({job: job()})) for job in (ours, theirs))
    gap = abs(figures[ours] / figures[theirs] - 1)
    show(name, f"{1e3 * mine:9.3f} ms {other / mine:6.1f}× faster, answers {gap:.0e} apart")


def race_lasso(name: str, data: Data, depth: float) -> None:
    X, y = data
    lams, folds = lasso_grid(X, y, depth), PredefinedSplit(np.arange(len(y)) % 10)
    ours = sh.Lasso(lams, cv=folds, scale="none")
    jobs = -1 if X.size > 10**5 else None
    theirs = linear_model.LassoCV(alphas=lams / (2 * len(y)), cv=folds, n_jobs=jobs)
    race(
        name,
        lambda: ours.fit(X, y).tuning_.risk.min(),
        lambda: theirs.fit(X, y).mse_path_.mean(axis=1).min(),
    )


def race_ridge(name: str, data: Data) -> None:
    lams = len(data[1]) * np.logspace(-4, 2, 50)
    ours, theirs = sh.Ridge(lams, scale="none"), linear_model.RidgeCV(lams)
    race(name, lambda: ours.fit(*data).tuning_.risk.min(), lambda: -theirs.fit(*data).best_score_)


def peers() -> None:
    """Tuned fits, beside scikit-learn's on the same folds and grid"""
    race_lasso("lasso, 100,000 × 200", dense(100_000, 200), 1e4)
    race_lasso("lasso, 4,000 × 800, correlation 0.95", dense(4000, 800, 0.95, 80), 1e3)
    race_lasso("lasso, 300 × 8,000", dense(300, 8000), 1e2)
    race_lasso("lasso, 10,000 × 20,000, sparse", sparse(10_000, 20_000, 60), 20)
    race_ridge("ridge, 50,000 × 200, leave-one-out", dense(50_000, 200, 0.9, 200))
    race_ridge("ridge, 800 × 20,000, leave-one-out", dense(800, 20_000, 0.9, 2000))


def small() -> None:
    """Small problems, beside scikit-learn"""
    X, y = load_diabetes(return_X_y=True)
    race_lasso("lasso on the diabetes table", (X, y), 1e3)
    ours, theirs = sh.Ridge(1, scale="none").fit(X, y), linear_model.Ridge(1).fit(X, y)
    race("predicting one row", lambda: ours.predict(X[:1])[0], lambda: theirs.predict(X[:1])[0])


def compare() -> None:
    """Six methods by nested cross-validation"""
    X, y = dense(200_000, 200)
    taken, product = seconds(lambda: sh.compare(X, y), 8), seconds(lambda: X.T @ X)
    show("200,000 × 200", f"{taken:6.2f} s, {taken / product:.1f}× one XᵀX")


def memory() -> None:
    """The most that a tuned fit allocates, over the size of X"""
    for name, (X, y) in {
        "200,000 × 200": dense(200_000, 200),
        "500 × 20,000": dense(500, 20_000),
        "20,000 × 30,000, sparse": sparse(20_000, 30_000, 100),
    }.items():
        size = X.nbytes if isinstance(X, np.ndarray) else X.data.nbytes + X.indices.nbytes
        for kind in (sh.Lasso, sh.Ridge, sh.PCR, sh.PLS):
            model = kind([1, 5, 10]) if kind is sh.PCR and "sparse" in name else kind()
            show(f"{kind.__name__}, {name}", f"{allocated(partial(model.fit, X, y)) / size:6.2f}")


def growth() -> None:
    """The growth of time and memory with ten times as much"""
    makers: dict[str, Callable[[int], Data]] = {
        "rows": lambda times: dense(50_000 * times, 100),
        "columns": lambda times: dense(300, 5000 * times),
        "non-zeros": lambda times: sparse(10_000, 20_000, 20 * times),
    }
    for name, make in makers.items():
        tables = make(1), make(10)
        for kind in (sh.Lasso, sh.Ridge, sh.PLS):
            fits = [partial(kind().fit, *table) for table in tables]
            less, more = (np.array([allocated(fit), seconds(fit, 1)]) for fit in fits)
            show(f"{kind.__name__}, {name}", "memory {:4.1f}×, time {:4.1f}×".format(*more / less))
    for columns in (40, 50, 60):
        search = sh.BestSubset(range(1, columns + 1), criterion="bic")
        taken = seconds(partial(search.fit, *dense(500, columns, 0.7, 10)), 1)
        proof = "proved" if search.optimal_ else "out of its budget"
        show(f"BestSubset, every size of {columns} columns", f"{taken:6.2f} s, {proof}")


def start() -> None:
    """Whole processes"""
    with tempfile.TemporaryDirectory() as folder:

        def python(*arguments: str, **variables: str) -> Job:
            command, env = [sys.executable, *arguments], os.environ | variables
            return partial(subprocess.check_output, command, cwd=folder, env=env)

        X, y = dense(100, 3, effects=2)
        sh.Lasso().fit(X, y).save(Path(folder, "model.json"))
        np.savetxt(Path(folder, "new.csv"), X, delimiter=",", header="x0,x1,x2", comments="")
        importing = seconds(python("-c", "import sklearn.linear_model"))
        for command in (["--help"], ["predict", "model.json", "new.csv"]):
            taken = seconds(python("-m", "shrinkage", *command))
            show(command[0], f"{taken:6.2f} s, {taken / importing:.2f}× importing scikit-learn")
        for shape in ("1000, 50", "200, 5000"):
            data = f"import numpy; X = numpy.random.default_rng(0).random(({shape}))"
            fit = f"{data}; import shrinkage; shrinkage.Lasso().fit(X, X[:, :5].sum(1))"
            taken = seconds(python("-c", fit, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder)), 0.1)
            show(f"first lasso, ({shape}), with compiling", f"{taken:6.2f} s")


def main() -> None:
    parts = {part.__name__: part for part in (peers, small, compare, memory, growth, start)}
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"There is no part {unknown.pop()!r}. Choose from {', '.join(parts)}.")
    warnings.simplefilter("ignore", UserWarning)  # the grids are fixed, edges or not
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in sys.argv[1:] or parts:
        print(parts[name].__doc__)
        parts[name]()


if __name__ == "__main__":
    main()
