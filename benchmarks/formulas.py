"""A fit by formula, as a ratio to the same fit with its terms ready made in a frame."""

import os
import sys
import warnings
from functools import partial

from timing import COMPILED, best, machine

os.environ |= COMPILED

import numpy as np
import pandas as pd

import shrinkage as sh
from shrinkage.model.prediction.new_rows import on_new_rows

FORMULAS = {
    "arithmetic": "log(y) ~ . - zone - shop - day + log(x0) + I(x1 / x2) + poly(x3, 3)",
    "pairs": "y ~ (x0 + x1 + x2 + x3 + x4 + x5 + x6 + x7)^2",
    "spline": "y ~ . - zone - shop - day + spline(x0)",
    "mixed": "log(y) ~ . - day + spline(x0) + x1:zone + month(day) + x2:x3",
    "splines": "y ~ " + " + ".join(f"spline(x{place})" for place in range(8)),
    "dates": "y ~ . - day + days(day) + weekday(day) + season(day, 3)",
}


def table(rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"x{place}": rng.uniform(1, 3, rows) for place in range(20)})
    for name, count in ("zone", 8), ("shop", 20):
        levels = [f"{name} {place}" for place in range(count)]
        frame[name] = pd.Categorical.from_codes(rng.integers(count, size=rows), levels)
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1500, size=rows), "D")
    return frame.assign(y=np.exp(np.sin(frame.x0) + frame.x1 / 3 + rng.normal(0, 0.3, rows)))


def ready_made(fitted, frame):
    """Its terms as a frame of numbers alone, and as one in which levels are still categories."""
    terms = np.asfortranarray(on_new_rows(fitted._model, frame, lambda X: X.toarray()))
    numbers = mixed = pd.DataFrame(terms, columns=fitted.terms_, copy=False)
    for name, own in fitted._model.training.schema.text_terms.items():
        levels = pd.Categorical(terms[:, own].argmax(axis=1))
        mixed = mixed.drop(columns=fitted.terms_[own]).assign(**{name: levels})
    return numbers, mixed


def main(rows=1_000_000):
    warnings.simplefilter("ignore", sh.ShrinkageWarning)
    frame = table(int(rows))
    print(machine(), "\n\n| Formula | Terms | Time | Against numbers | Against a frame |")
    print("|---" * 5 + "|")
    for name, formula in FORMULAS.items():
        own, fitted = best(partial(sh.Lasso(formula=formula).fit, frame), 2, 7)
        y = np.log(frame.y) if formula.startswith("log") else frame.y
        times = [best(partial(sh.Lasso().fit, X, y), 2, 7)[0] for X in ready_made(fitted, frame)]
        ratios = " | ".join(f"{own / each:.2f}" for each in times)
        print(f"| {name} | {len(fitted.terms_)} | {own:.2f} s | {ratios} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
