"""Ctrl-C stops a fit, and the threads that it started."""

import signal
import subprocess
import sys
import threading

import pytest
from tables import correlated

import shrinkage as sh
from shrinkage.solvers.subsets import branch_and_bound


@pytest.fixture(autouse=True)
def _heard():
    """A shell's background job starts with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("size", [40, [39, 40]], ids=["alone", "in a pool"])
def test_a_search_that_would_take_years_stops(monkeypatch, size):
    explore, first_call = branch_and_bound.explore, threading.Lock()

    def interrupted(*arguments):
        # Loaded first: an interrupt inside Numba's own set-up can break it for the whole process.
        explore.compiler.prepare(arguments)
        if first_call.acquire(blocking=False):
            threading.Timer(
                0.05, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]
            ).start()
        return explore(*arguments)

    monkeypatch.setattr(branch_and_bound, "explore", interrupted)
    with pytest.raises(KeyboardInterrupt):
        sh.BestSubset(size, max_nodes=10**15).fit(*correlated(400, 200, noise=100))
    assert not [each for each in threading.enumerate() if each.name.startswith("shrinkage")]


INTERRUPTED_LOAD = """
import signal, numpy as np, shrinkage as sh
from numba.core.base import BaseContext

def interrupted(self, *arguments, install=BaseContext.insert_func_defn):
    BaseContext.insert_func_defn = install
    signal.raise_signal(signal.SIGINT)
    install(self, *arguments)

X = np.random.default_rng(0).standard_normal((50, 5))
lasso = sh.Lasso(1.0)
BaseContext.insert_func_defn = interrupted
try:
    lasso.fit(X, X[:, 0])
except KeyboardInterrupt:
    print(lasso.fit(X, X[:, 0]).selected_)
"""


def test_a_fit_works_after_one_was_stopped_while_numba_loaded():
    assert subprocess.check_output([sys.executable, "-c", INTERRUPTED_LOAD], text=True).strip()
