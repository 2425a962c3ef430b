"""words() beside scikit-learn on a file of messages, and on a million made-up ones.

    python benchmarks/words.py [MESSAGES.parquet]

The file has the columns `label` and `text`.
"""

import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from timing import best, machine

import shrinkage as sh

FORMULA = "label ~ words(text)"


def messages(path):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.pipeline import make_pipeline

    table = pq.read_table(path).to_pandas()
    held = np.random.default_rng(0).random(len(table)) < 0.3
    train, test = table[~held], table[held]
    peer = make_pipeline(TfidfVectorizer(), LogisticRegressionCV())
    for name, model, fitted_to, given in (
        ("lasso", sh.Lasso(formula=FORMULA, family="binomial"), [train], test),
        ("ridge", sh.Ridge(formula=FORMULA, family="binomial"), [train], test),
        ("scikit-learn", peer, [train.text, train.label], test.text),
    ):
        seconds, _ = best(lambda: model.fit(*fitted_to), least=3)  # noqa: B023
        wrong = np.mean(model.predict(given) != test.label)
        print(f"{name:14} {seconds:5.2f} s, {wrong:.2%} wrong", flush=True)


def made_up(rows):
    """Twelve words each, of 50,000, by Zipf's law. Forty of them matter."""
    rng, chances = np.random.default_rng(0), 1 / np.arange(1, 50_001)
    words, effects = pa.array([f"w{place}" for place in range(50_000)]), np.zeros(50_000)
    effects[20:60] = rng.normal(0, 2, 40)
    for _ in range(rows // 10_000):
        used = rng.choice(50_000, (10_000, 12), p=chances / chances.sum())
        lists = pa.ListArray.from_arrays(np.arange(0, used.size + 1, 12), words.take(used.ravel()))
        label = effects[used].sum(axis=1) + rng.logistic(size=10_000) > 0
        yield pa.record_batch({"text": pc.binary_join(lists, " "), "label": label})


def long(rows):
    model = sh.Lasso(formula=FORMULA, family="binomial")
    model.fit(pa.Table.from_batches(made_up(10_000)))  # loads its loops
    table, start = pa.Table.from_batches(made_up(rows)), time.perf_counter()
    model.fit(table)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{rows:9,} texts {time.perf_counter() - start:6.1f} s, {peak:.2f} GB", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(machine())
    for path in sys.argv[1:]:
        messages(path)
    for rows in 100_000, 1_000_000:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # for its own peak
            fresh.submit(long, rows).result()
