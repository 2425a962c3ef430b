"""Seeded simulations of what the library says about its own answers, for docs/accuracy.md.

python benchmarks/honesty.py [intervals] [small] [size] [power] [classical]
python benchmarks/honesty.py [debiased] [stability] [baseline] [effects]
python benchmarks/honesty.py --ames ames.csv --gasoline gasoline.csv --riboflavin riboflavin.csv
python benchmarks/honesty.py --growth growth.csv
"""

import argparse
import os
import warnings
from functools import partial

from timing import COMPILED, best, machine

os.environ |= COMPILED

import numpy as np
import pandas as pd
from scipy.special import expit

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


def outcome(family, eta, rng, extra=1.0):
    """A y of this family. `extra` has mean 1, and multiplies the mean or the noise."""
    mean = np.exp(eta) * extra
    match family:
        case None:
            return eta + extra * rng.normal(size=len(eta))
        case "poisson":
            return rng.poisson(mean)
        case "binomial":
            return rng.random(len(eta)) < expit(eta - 1)
        case "gamma":
            return mean * rng.gamma(3, 1 / 3, len(eta))
        case "tweedie":
            return rng.gamma(rng.poisson(mean**0.5), mean**0.5)
        case "cox":
            fails, leaves = rng.exponential(1 / mean), rng.exponential(1, len(eta))
            return np.c_[np.minimum(fails, leaves), fails <= leaves]


def small():
    """90% intervals of a GLM with 20 columns on 60 rows."""
    row("Family", "Covered")
    for family in ("poisson", "gamma", "tweedie"):
        held = []
        for rng in map(np.random.default_rng, range(100)):
            X = rng.normal(size=(1060, 20))
            y = outcome(family, 2 + 0.3 * X[:, 0], rng)
            model = sh.GLM(family=family).fit(X[:60], y[:60])
            lower, upper = model.predict_interval(X[60:], 0.9).T
            held.append(np.mean((lower <= y[60:]) & (y[60:] <= upper)))
        row(family, np.mean(held))


def troubled(trouble, family, shape, effect, rng):
    """X, y and the weights. Column 0 has this effect and sets the spread; column 1 has 0.5."""
    X, rows = rng.normal(size=shape), shape[0]
    eta = 1 + effect * X[:, 0] + 0.5 * X[:, 1]
    if trouble == "overdispersed shares":
        trials, mean = rng.integers(5, 40, rows), expit(eta - 1)
        return X, rng.binomial(trials, rng.beta(5 * mean, 5 - 5 * mean)) / trials, trials
    extra = np.ones(rows)
    if trouble == "overdispersed":
        extra = rng.exponential(size=rows)
    elif trouble == "unequal spread":
        variance = 0.05 + 0.3 * X[:, 0] ** 2
        extra = X[:, 0] ** 2 if family is None else rng.gamma(1 / variance, variance)
    elif trouble == "rising spread":
        extra = np.exp(0.5 * X[:, 0])
    weights = rng.lognormal(1, 0.7, rows) if trouble == "fractional weights" else None
    if trouble == "overdispersed" and family is None:
        return X, rng.poisson(extra * (6 + 2 * X[:, 1]).clip(0)), weights
    return X, outcome(family, eta, rng, extra), weights


def significant(estimator, trouble, shape, effect, sets):
    """How often column 0 has p < 0.05."""
    hits = 0
    for rng in map(np.random.default_rng, range(sets)):
        data = troubled(trouble, estimator.family, shape, effect, rng)
        hits += estimator.fit(*data).pvalues_[0] < 0.05
    return float(hits / sets)


TALL, WIDE = ((100, 5), (400, 10)), ((100, 150), (200, 300))
TROUBLES = {
    None: ("unequal spread", "rising spread", "fractional weights"),
    "poisson": ("overdispersed", "unequal spread", "fractional weights"),
    "binomial": ("overdispersed shares", "fractional weights"),
    "gamma": ("unequal spread", "fractional weights"),
    "cox": ("fractional weights",),
}


def size():
    row("Fit", "Data", "Small", "Large")
    for family, troubles in TROUBLES.items():
        for trouble in troubles:
            rates = (significant(sh.GLM(family=family), trouble, shape, 0, 1000) for shape in TALL)
            row(f"GLM, {family or 'gaussian'}", trouble, *rates)
    for trouble in ("overdispersed", *TROUBLES[None]):
        rates = (significant(sh.DebiasedLasso(), trouble, shape, 0, 500) for shape in WIDE)
        row("DebiasedLasso", trouble, *rates)


def power():
    """On well-behaved data. Each effect, over √rows, is found about two times in three."""
    row("Fit", "Small", "Large")
    effects = {None: 2.5, "poisson": 1.4, "binomial": 5.2, "gamma": 1.4, "cox": 3}
    for family, effect in effects.items():
        rates = (
            significant(sh.GLM(family=family), "", s, effect / s[0] ** 0.5, 1000) for s in TALL
        )
        row(f"GLM, {family or 'gaussian'}", *rates)
    row(
        "DebiasedLasso",
        *(significant(sh.DebiasedLasso(), "", s, 2.8 / s[0] ** 0.5, 500) for s in WIDE),
    )


def classical():
    """How often well-behaved data keeps the classical errors."""
    row("Fit", "Small", "Large")
    for family in (None, "poisson", "gamma"):
        kept = [
            sh.GLM(family=family).fit(*troubled("", family, shape, 0, rng)).errors_ == "classical"
            for shape in TALL
            for rng in map(np.random.default_rng, range(500))
        ]
        row(f"GLM, {family or 'gaussian'}", *np.reshape(kept, (2, -1)).mean(axis=1))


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
    counts = []
    for rng in map(np.random.default_rng, range(40)):
        columns = [*rng.normal(size=(22, 200)), *1 * (rng.random((4, 200)) < 0.2)]
        columns += [*rng.integers(40, size=(4, 200)).astype(str)]
        table = pd.DataFrame(dict(enumerate(columns))).add_prefix("x")
        counts.append(len(sh.stability(sh.Lasso(), table, rng.normal(size=200)).selected))
    row("Numbers, 0/1 and text of 40 levels; none", f"{np.mean(counts):.2f}", "")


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


def effects(runs=200, rows=300, width=120):
    """Belloni, Chernozhukov and Hansen's design: the controls' coefficients fall as 1/j²."""
    row("errors", "covered", "mean error", "mean std. error")
    root = np.linalg.cholesky(0.5 ** np.abs(np.subtract.outer(*[np.arange(width)] * 2)))
    for kind in "equal spread", "unequal spread", "30 clusters", "0/1 treatment":
        found = []
        for seed in range(runs):
            rng, groups = np.random.default_rng(seed), None
            X, (v, e) = rng.standard_normal((rows, width)) @ root.T, rng.standard_normal((2, rows))
            signal = X @ (1 / np.arange(1, width + 1) ** 2)
            if kind == "30 clusters":
                groups = np.arange(rows) % 30
                v, e = (np.array([v, e]) + rng.standard_normal((2, 30))[:, groups]) / 2**0.5
            dose = 1.0 * (signal + 1.5 * v > 0) if kind == "0/1 treatment" else signal + v
            if kind == "unequal spread":
                e *= 0.3 + 0.5 * np.abs(v) + 0.5 * np.abs(X[:, 0])
            own = sh.effect(X, 0.5 * dose + signal + e, dose, groups=groups)
            found.append([own.lower <= 0.5 <= own.upper, own.coef - 0.5, own.stderr])
        covered, error, stderr = np.mean(found, axis=0)
        row(kind, float(covered), f"{error:+.3f}", f"{stderr:.3f}")


def growth(table):
    found = [sh.effect(table, "Outcome", "gdpsh465", random_state=seed) for seed in range(10)]
    coefs, stderr = [each.coef for each in found], np.mean([each.stderr for each in found])
    print(f"{np.mean(coefs):.4f} ± {stderr:.4f}; seeds span {np.ptp(coefs) / stderr:.2f} errors")


if __name__ == "__main__":
    warnings.simplefilter("ignore", sh.ShrinkageWarning)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulations", nargs="*")
    for study in (studies := (ames, gasoline, riboflavin, growth)):
        parser.add_argument(f"--{study.__name__}", type=pd.read_csv, metavar="FILE")
    args = vars(parser.parse_args())
    simulations = intervals, small, size, power, classical, debiased, stability, baseline, effects
    for simulation in simulations:
        if simulation.__name__ in args["simulations"]:
            simulation()
    for study in studies:
        if args[study.__name__] is not None:
            study(args[study.__name__])
