"""Look for cliffs: grow one thing at a time tenfold, and time every method at its defaults.

    python benchmarks/cliffs.py [--sweeps rows,levels] [--methods Ridge,compare] [--limit 30]

A step is a cliff if the smaller job is the slower, or if the time grows more than twice as fast as
the work. It exits with 1 if it finds one.
"""

import argparse
import multiprocessing
import os
import sys
import warnings
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd
from tables import dense, sparse, uneven_codes
from timing import COMPILED, best, machine

import shrinkage as sh

METHODS = [
    *("LeastSquares", "Ridge", "BayesianRidge", "Lasso", "ElasticNet", "PCR", "PLS"),
    *("Stepwise", "BestSubset", "KernelRidge", "compare"),
]
NOTICEABLE = 0.1  # seconds; shorter times are mostly overhead and noise
LEEWAY = 2


@dataclass(frozen=True)
class Shape:
    rows: int
    columns: int
    per_row: int = 0  # entries, if the matrix is sparse
    levels: int = 0  # of one more column, of text
    responses: int = 1
    effects: int = 0  # the columns that y depends on, if not the table's usual number

    def data(self, rng):
        if self.per_row:
            return sparse(rng, self.rows, self.columns, self.per_row, self.effects)
        X, y = dense(rng, self.rows, self.columns, 0.5, self.effects)
        if self.levels:
            codes = uneven_codes(rng, self.rows, self.levels, self.levels / 2)
            table = pd.DataFrame(X).add_prefix("x").assign(text=[f"t{code}" for code in codes])
            return table, y + rng.standard_normal(self.levels)[codes]
        if self.responses > 1:
            y = y[:, None] + rng.standard_normal((self.rows, self.responses)) * y.std()
        return X, y

    def work(self, method):
        """The textbook's count: the data, the coefficients, the cross-products, their spectrum."""
        terms = self.columns + self.levels
        entries = self.rows * ((self.per_row or self.columns) + bool(self.levels))
        order = self.rows if method == "KernelRidge" else min(self.rows, terms)
        pairs = entries**2 / max(self.rows, terms)
        return np.array([entries, terms, pairs, order**3, self.responses, self.effects or 1])


TENS = [10, 100, 1_000, 10_000, 100_000]
SWEEPS = {
    "rows": {n: Shape(n, 10) for n in TENS[1:]},
    "rows-wide": {n: Shape(3 * n, 1_000) for n in TENS[:4]},
    "rows-sparse": {n: Shape(n, 1_000, per_row=5) for n in TENS[1:]},
    "rows-levels": {n: Shape(n, 5, levels=1_000) for n in TENS[1:]},
    "columns": {p: Shape(5_000, p) for p in TENS[:3]},
    "columns-wide": {p: Shape(100, p) for p in TENS},
    "columns-sparse": {p: Shape(10_000, p, per_row=5, effects=20) for p in TENS[1:]},
    "density": {k / 500: Shape(5_000, 500, per_row=k) for k in (1, 10, 100)},
    "levels": {k: Shape(10_000, 5, levels=k) for k in TENS[:4]},
    "responses": {k: Shape(1_000, 20, responses=k) for k in (1, *TENS[:3])},
    "responses-wide": {k: Shape(100, 1_000, responses=k) for k in (1, *TENS[:2])},
    "effects-wide": {k // 2: Shape(200, 5_000, effects=k // 2) for k in TENS[:4]},
    "effects-sparse": {k // 2: Shape(10_000, 10_000, 5, effects=k // 2) for k in TENS[:4]},
}
LOAD_THE_LOOPS = [
    *(("compare", Shape(60, 5)), ("Stepwise", Shape(1_000, 2, levels=200))),
    *(("Lasso", Shape(30, 20_000)), ("PLS", Shape(1_000, 260))),
    *(("LeastSquares", Shape(1_000, 2, levels=10)), ("BestSubset", Shape(30, 100))),
    *(("Stepwise", Shape(1_000, 1_000, per_row=5)), ("ElasticNet", Shape(30, 1_000))),
    *(("BestSubset", Shape(100, 5, levels=1_000)), ("BestSubset", Shape(1_000, 100))),
]


def shapes_for(method, sweep):
    """A kernel costs the cube of its rows, which would hide all else."""
    most = 1_000 if method == "KernelRidge" and not sweep.startswith("rows") else np.inf
    return {size: replace(each, rows=min(each.rows, most)) for size, each in SWEEPS[sweep].items()}


def seconds(method, shape):
    """None for a job that is refused."""
    warnings.simplefilter("ignore")
    X, y = shape.data(np.random.default_rng(0))
    run = sh.compare if method == "compare" else getattr(sh, method)().fit
    try:
        return best(lambda: run(X, y), budget=1.0, most=3)[0]
    except sh.ShrinkageError:
        return None


class Clock:
    """Times jobs in another process, which is replaced when one runs past the limit."""

    def __init__(self, limit):
        self.limit, self.pool = limit, None

    def seconds(self, method, shape):
        if self.pool is None:
            self.pool = multiprocessing.get_context("spawn").Pool(1)
            for job in LOAD_THE_LOOPS:
                self.pool.apply(seconds, job)
        try:
            return self.pool.apply_async(seconds, (method, shape)).get(self.limit)
        except multiprocessing.TimeoutError:
            self.pool.terminate()
            self.pool = None
            return np.inf


def cliffs(method, shapes, times, limit):
    for (small, before), (large, after) in pairwise(times.items()):
        if before is None or after is None:
            continue
        growth = (shapes[large].work(method) / shapes[small].work(method)).max()
        if before > LEEWAY * max(after, NOTICEABLE):
            yield f"{small:,} is slower than {large:,}"
        elif min(after, limit) > LEEWAY * growth * max(before, NOTICEABLE):
            yield f"{large:,} takes over {LEEWAY * growth:.0f} times as long as {small:,}"


def shown(time, limit):
    return "refused" if time is None else f">{limit}" if time == np.inf else f"{time:.3f}"


def main():
    def among(known):
        def names(text):
            if unknown := set(text.split(",")) - set(known):
                raise argparse.ArgumentTypeError(f"{unknown.pop()} is not one of {list(known)}")
            return text.split(",")

        return names

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sweeps", type=among(SWEEPS), default=SWEEPS)
    parser.add_argument("--methods", type=among(METHODS), default=METHODS)
    parser.add_argument("--limit", type=int, default=30, help="seconds allowed for each job")
    args, count = parser.parse_args(), 0
    os.environ.update(COMPILED)
    clock = Clock(args.limit)
    print(machine())
    for sweep in args.sweeps:
        print(f"\n{sweep:15}", *(f"{size:>8,}" for size in SWEEPS[sweep]))
        for method in args.methods:
            times, shapes = {}, shapes_for(method, sweep)
            for size, shape in shapes.items():
                if list(times.values()).count(np.inf) < 1:
                    times[size] = clock.seconds(method, shape)
            found = list(cliffs(method, shapes, times, args.limit))
            cells = (f"{shown(time, args.limit):>8}" for time in times.values())
            print(f"{method:15}", *cells, *(f" CLIFF: {each}" for each in found), flush=True)
            count += len(found)
    print(f"\ncliffs: {count}")
    return bool(count)


if __name__ == "__main__":
    sys.exit(main())
