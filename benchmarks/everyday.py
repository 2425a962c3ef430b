"""Ordinary jobs at default settings, each beside a yardstick in the same run.

    python benchmarks/everyday.py [NAME ...] [--seed 1] [--limit 60]

It prints the yardstick's time over ours, and the least that this may be. It exits with 1 if any job
falls short.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn import decomposition, kernel_ridge, linear_model, pipeline
from tables import dense, flats, genes, houses, sparse, uneven_codes
from timing import COMPILED, best, machine

import shrinkage as sh

JOBS = {}


def job(least, yardstick):
    def register(make):
        JOBS[make.__name__.replace("_", "-")] = make, least, yardstick

    return register


def fits(X, y, *models):
    return [lambda model=model: model.fit(X, y) for model in models]


@job(0.8, "scikit-learn's Ridge")
def ridge_fixed(rng):
    return fits(*dense(rng, 2_000, 2_000), sh.Ridge(10), linear_model.Ridge(10))


@job(1.2, "RidgeCV on 100 penalties")
def ridge_square(rng):
    return fits(
        *dense(rng, 2_000, 2_000), sh.Ridge(), linear_model.RidgeCV(np.geomspace(1e-2, 1e6, 100))
    )


@job(0.8, "scikit-learn's KernelRidge")
def kernel_fixed(rng):
    return fits(
        *dense(rng, 3_000, 10),
        sh.KernelRidge(1, 0.1),
        kernel_ridge.KernelRidge(1, kernel="rbf", gamma=0.1),
    )


@job(0.8, "PCA by ARPACK, then least squares")
def pcr_few(rng):
    theirs = pipeline.make_pipeline(
        decomposition.PCA(10, svd_solver="arpack"), linear_model.LinearRegression()
    )
    return fits(*dense(rng, 2_000, 2_000), sh.PCR(10), theirs)


@job(0.8, "scikit-learn's Ridge")
def tiny_in_a_loop(rng):
    ours, theirs = fits(*dense(rng, 50, 5), sh.Ridge(1), linear_model.Ridge(1))
    return [lambda fit=fit: [fit() for _ in range(100)] for fit in (ours, theirs)]


@job(0.8, "the same numbers as an array")
def wide_frame(rng):
    table = genes(rng)
    X = table.drop(columns="y").to_numpy()
    return fits(table, "y", sh.Lasso()) + fits(X, table.y.to_numpy(), sh.Lasso())


@job(0.33, "our Lasso")
def stepwise_wide(rng):
    return fits(*dense(rng, 200, 50_000), sh.Stepwise(), sh.Lasso())


@job(0.8, "our Ridge on 2,100 columns")
def sparse_1900_columns(rng):
    return fits(*sparse(rng, 100_000, 1_900), sh.Ridge()) + fits(
        *sparse(rng, 100_000, 2_100), sh.Ridge()
    )


def postcodes(rng, model):
    codes, X = rng.integers(0, 5_000, 20_000), rng.standard_normal((20_000, 5))
    y = X[:, 0] + rng.standard_normal(5_000)[codes] + rng.standard_normal(20_000)
    table = pd.DataFrame(X).add_prefix("x").assign(postcode=[f"p{code}" for code in codes])
    indicators = scipy.sparse.csr_matrix((np.ones(20_000), (np.arange(20_000), codes)))
    by_hand = scipy.sparse.hstack([X, indicators], "csr")
    return fits(table, y, model()) + fits(by_hand, y, model())


@job(0.9, "ours, encoded by hand as a sparse matrix")
def ridge_5000_levels(rng):
    return postcodes(rng, sh.Ridge)


@job(0.9, "ours, encoded by hand as a sparse matrix")
def lasso_5000_levels(rng):
    return postcodes(rng, sh.Lasso)


@job(0.33, "the same without that column")
def compare_700_levels(rng):
    plain = houses(rng)
    blocks = plain.assign(block=pd.Categorical(uneven_codes(rng, len(plain), 750, 300.0)))
    return [
        lambda table=table: sh.compare(table, "price", missing="mean") for table in (blocks, plain)
    ]


@job(0.08, "our Lasso")
def compare_wide(rng):
    X, y = dense(rng, 200, 10_000)
    return lambda: sh.compare(X, y), *fits(X, y, sh.Lasso())


def first_and_later(rng, *arguments):
    """A whole process with no cache, and with every kernel in it."""
    folder = tempfile.TemporaryDirectory()
    flats(rng).to_csv(Path(folder.name, "flats.csv"), index=False)

    def process(cache, compiled=False):
        variables = {"NUMBA_CACHE_DIR": cache, "SHRINKAGE_COMPILE": str(int(compiled))}
        options = {"cwd": folder.name, "env": os.environ | variables, "capture_output": True}
        subprocess.run([sys.executable, *arguments], check=True, **options)

    process(folder.name, compiled=True)
    return lambda: process(tempfile.mkdtemp(dir=folder.name)), lambda: process(folder.name)


@job(0.33, "the same command once the kernels are compiled")
def first_command(rng):
    return first_and_later(rng, "-m", "shrinkage", "compare", "flats.csv", "--target", "price")


@job(0.33, "the same script once the kernels are compiled")
def first_lasso(rng):
    imports = "import shrinkage; from sklearn.datasets import load_diabetes"
    fit = "shrinkage.Lasso().fit(*load_diabetes(return_X_y=True))"
    return first_and_later(rng, "-c", f"{imports}; {fit}")


def timed(name, seed):
    warnings.simplefilter("ignore")
    return [best(run, least=2)[0] for run in JOBS[name][0](np.random.default_rng(seed))]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(JOBS)}")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--limit", type=int, default=90, help="seconds allowed for each job")
    args, short = parser.parse_args(), []
    if unknown := set(args.names) - set(JOBS):
        parser.error(f"there is no job {unknown.pop()!r}")
    os.environ.update(COMPILED)
    print(machine())
    for name in args.names or JOBS:
        _, least, yardstick = JOBS[name]
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            try:
                ours, theirs = pool.apply_async(timed, (name, args.seed)).get(args.limit)
                ratio = theirs / ours
                line = f"{ours:7.3f} s; {yardstick} {theirs:.3f} s; ratio {ratio:.2f}"
            except multiprocessing.TimeoutError:
                ratio, line = 0, f"no answer in {args.limit} s"
        print(f"{name:20} {line} (at least {least})", flush=True)
        short += [name] * (ratio < least)
    print(f"{len(short)} of {len(args.names or JOBS)} fall short", *short)
    return bool(short)


if __name__ == "__main__":
    sys.exit(main())
