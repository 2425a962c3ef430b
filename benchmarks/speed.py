"""Small jobs, memory, growth with size, and starting up. Use a quiet machine.

python benchmarks/speed.py [small] [compare] [memory] [growth] [start]
"""

import os
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tables
from sklearn import linear_model
from sklearn.datasets import load_diabetes
from sklearn.model_selection import PredefinedSplit
from timing import COMPILED, best, machine

import shrinkage as sh

Job = Callable[[], Any]
Data = tuple[Any, np.ndarray]


def dense(rows: int, columns: int, correlation: float = 0.5) -> Data:
    return tables.dense(np.random.default_rng(0), rows, columns, correlation)


def sparse(rows: int, columns: int, per_row: int) -> Data:
    X, _ = tables.sparse(rng := np.random.default_rng(0), rows, columns, per_row)
    return X.tocsc(), tables.response(rng, X, 100)


def seconds(job: Job, budget: float = 3.0) -> float:
    return best(job, budget, most=np.inf)[0]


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
    ours()
    (mine, figure), (other, peers) = (best(job, 3, most=np.inf) for job in (ours, theirs))
    gap = abs(figure / peers - 1)
    show(name, f"{1e3 * mine:9.3f} ms {other / mine:6.1f}× faster, answers {gap:.0e} apart")


def small() -> None:
    """Small problems, beside scikit-learn"""
    X, y = load_diabetes(return_X_y=True)
    lams = 2 * np.abs((y - y.mean()) @ X).max() * np.geomspace(1, 1e-3, 100)
    folds = PredefinedSplit(np.arange(len(y)) % 10)
    tuned = sh.Lasso(lams, cv=folds, scale="none")
    peer = linear_model.LassoCV(alphas=lams / (2 * len(y)), cv=folds)
    race(
        "lasso on the diabetes table",
        lambda: tuned.fit(X, y).tuning_.risk.min(),
        lambda: peer.fit(X, y).mse_path_.mean(axis=1).min(),
    )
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
        both = make(1), make(10)
        for kind in (sh.Lasso, sh.Ridge, sh.PLS):
            fits = [partial(kind().fit, *table) for table in both]
            less, more = (np.array([allocated(fit), seconds(fit, 1)]) for fit in fits)
            show(f"{kind.__name__}, {name}", "memory {:4.1f}×, time {:4.1f}×".format(*more / less))
    for columns in (40, 50, 60):
        search = sh.BestSubset(range(1, columns + 1), criterion="bic")
        X = tables.chained(rng := np.random.default_rng(0), 500, columns, 0.7)
        taken = seconds(partial(search.fit, X, tables.response(rng, X, 10)), 1)
        proof = "proved" if search.optimal_ else "out of its budget"
        show(f"BestSubset, every size of {columns} columns", f"{taken:6.2f} s, {proof}")


def start() -> None:
    """Whole processes"""
    with tempfile.TemporaryDirectory() as folder:

        def python(*arguments: str, **variables: str) -> Job:
            command, env = [sys.executable, *arguments], os.environ | variables
            return partial(subprocess.check_output, command, cwd=folder, env=env)

        X, y = dense(100, 3)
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
    parts = {part.__name__: part for part in (small, compare, memory, growth, start)}
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"There is no part {unknown.pop()!r}. Choose from {', '.join(parts)}.")
    warnings.simplefilter("ignore", UserWarning)  # the grids are fixed, edges or not
    os.environ.update(COMPILED)
    print(machine())
    for name in sys.argv[1:] or parts:
        print(parts[name].__doc__)
        parts[name]()


if __name__ == "__main__":
    main()
