"""Seeded simulations of what the library says about its own answers, for docs/accuracy.md.

python benchmarks/honesty.py [intervals] [debiased] [stability] [baseline]
python benchmarks/honesty.py --ames ames.csv --gasoline gasoline.csv --riboflavin riboflavin.csv
"""

import argparse
import os
import warnings
from functools import partial

from timing import COMPILED, best, machine

os.environ |= COMPILED

import numpy as np
import pandas as pd

import shrinkage as sh


def row(*cells):
    print(
        "|",
        " | ".join(f"{x:.1%}" if isinstance(x, float) else str(x) for x in cells),
        "|",
        flush=True,
    )


def fifths(held, along):
    return [held[rows].mean() for rows in np.array_split(np.argsort(along), 5)]


def noisy(kind, rows, rng):
    """X, y, the weights, and what the spread follows."""
    X, weights = rng.normal(size=(rows, 8)), rng.lognormal(0, 1.2, rows)
    X[:, 0] = rng.uniform(0.1, 3, rows)
    sd = {"prediction": X[:, 0], "input": np.exp(0.6 * X[:, 5]), "weight": weights**-0.5}.get(
        kind, 1
    )
    y = 2 * X[:, 0] + 0.3 * X[:, 1] + sd * rng.normal(size=rows)
    return X, y, weights if kind == "weight" else None, X[:, 0] if kind == "nothing" else sd


def intervals():
    row("Spread follows", "Rows", *(f"Fifth {n}" for n in range(1, 6)), "Width")
    for kind in ("prediction", "input", "weight", "nothing"):
        for rows in (100, 1000):
            held, widths = [], []
            for rng in map(np.random.default_rng, range(50)):
                model = sh.Ridge().fit(*noisy(kind, rows, rng)[:3])
                X, y, weights, along = noisy(kind, 3000, rng)
                lower, upper = model.predict_interval(X, 0.9, weights).T
                held.append(fifths((lower <= y) & (y <= upper), along))
                errors = model._model.sample.actual - model._model.sample.predicted
                constant = np.ptp(np.quantile(errors, [0.05, 0.95], method="weibull"))
                widths.append(np.mean(upper - lower) / constant)
            row(kind, f"{rows:,}", *np.mean(held, axis=0), f"{np.mean(widths):.2f}")


DESIGNS = {  # correlation, whether it is between all columns, the effects' places, and their size
    "0.5 between neighbours; 5 effects of 1, adjacent": (0.5, False, range(5), 1),
    "0.8 between neighbours; 5 effects of 1, adjacent": (0.8, False, range(5), 1),
    "0.8 between neighbours; 5 effects of 1, apart": (0.8, False, range(20, 300, 60), 1),
    "0.9 between neighbours; 3 effects of 2, adjacent": (0.9, False, range(3), 2),
    "0.5 between all; 5 effects of 1": (0.5, True, range(5), 1),
}


def wide(correlation, between_all, places, size, sets):
    """150 rows of 300 columns, with noise of sd 1."""
    steps = np.abs(np.subtract.outer(range(300), range(300)))
    root = np.linalg.cholesky(correlation ** (np.sign(steps) if between_all else steps))
    truth = size * np.isin(range(300), places)
    for rng in map(np.random.default_rng, range(100, 100 + sets)):
        X = rng.normal(size=(150, 300)) @ root.T
        yield X, X @ truth + rng.normal(size=150), truth


def debiased():
    row(
        "Correlation and effects",
        "All covered",
        "Effects covered",
        "Any false find",
        "Effects found",
    )
    for name, design in DESIGNS.items():
        found = []
        for X, y, truth in wide(*design, 100):
            table, real = pd.DataFrame(sh.DebiasedLasso().fit(X, y).coef_table()), truth != 0
            held, sure = (table.lower <= truth) & (truth <= table.upper), table.pvalue < 0.05 / 300
            found.append([held.mean(), held[real].mean(), sure[~real].any(), sure[real].mean()])
        row(name, *np.mean(found, axis=0))


def stability():
    row("Correlation and effects", "False selections", "Effects found")
    noise = "0.5 between neighbours; none", (0.5, False, (), 0)
    for name, design in (noise, *list(DESIGNS.items())[:2]):
        found = []
        for X, y, truth in wide(*design, 40):
            real = truth[sh.stability(sh.Lasso(), X, y).selected] != 0
            found.append([np.sum(~real), np.sum(real) / max(np.count_nonzero(truth), 1)])
        false, share = np.mean(found, axis=0)
        row(name, f"{false:.2f}", share)


def baseline():
    row("Rows × columns", "Beaten on noise", "With a signal")
    for rows, columns, sets in ((100, 8, 200), (60, 200, 100)):
        beaten = []
        for rng in map(np.random.default_rng, range(sets)):
            X, noise = rng.normal(size=(rows, columns)), rng.normal(size=rows)
            beaten.append([sh.compare(X, y).baseline.beaten for y in (noise, noise + X[:, 0])])
        row(f"{rows} × {columns}", *np.mean(beaten, axis=0))


def folded(table, count):
    folds = np.random.default_rng(0).permutation(len(table)) % count
    return ((table[folds != fold], table[folds == fold]) for fold in range(count))


def ames(table):
    held, predicted = [], []
    for train, test in folded(table.drop(columns=["Order", "PID"]), 5):
        model = sh.Ridge(missing="mean").fit(train, "price")
        held.extend(test.price.between(*model.predict_interval(test, 0.9).T))
        predicted.extend(model.predict(test))
    row("Ames, by ridge", *fifths(np.array(held), predicted))


def gasoline(table):
    fits = ((sh.PLS(scale="none").fit(train, "octane"), test) for train, test in folded(table, 10))
    row("Gasoline spectra flagged", np.mean([model.diagnose(test).flagged for model, test in fits]))


def riboflavin(table):
    X, y = table.drop(columns=["sample", "y"]), table.y
    jobs = {
        "Lasso": partial(sh.Lasso().fit, X, y),
        "DebiasedLasso": partial(sh.DebiasedLasso().fit, X, y),
        "stability": partial(sh.stability, sh.Lasso(), X, y),
    }
    times = {name: best(job, 4, 2)[0] for name, job in jobs.items()}
    for name, seconds in times.items():
        row(name, f"{seconds:.2f} s", f"{seconds / times['Lasso']:.1f}", machine())


if __name__ == "__main__":
    warnings.simplefilter("ignore", sh.ShrinkageWarning)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulations", nargs="*")
    for study in (studies := (ames, gasoline, riboflavin)):
        parser.add_argument(f"--{study.__name__}", type=pd.read_csv, metavar="FILE")
    args = vars(parser.parse_args())
    for simulation in (intervals, debiased, stability, baseline):
        if simulation.__name__ in args["simulations"]:
            simulation()
    for study in studies:
        if args[study.__name__] is not None:
            study(args[study.__name__])
