"""The one-sweep moments of few columns, against each cell's own, worked out alone."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest

from shrinkage.design.summaries.narrow import narrow_moments
from shrinkage.design.summaries.narrow_loops import accumulate
from shrinkage.table.cells.columnar import Columnar
from shrinkage.table.encoding.batch import Batch

ROWS = 9000  # several stretches, at any width
CELLS = {
    "one": lambda rng: np.zeros(ROWS, int),
    "shuffled": lambda rng: rng.integers(10, size=ROWS),
    "in runs, some empty": lambda rng: np.arange(ROWS) // 2100 * 2,
    "many": lambda rng: rng.integers(400, size=ROWS),
    "one row alone": lambda rng: (np.arange(ROWS) == 8000).astype(np.int32),
}


@pytest.fixture(params=["compiled", "twin"])
def _each_way(request, monkeypatch):
    if request.param == "twin":
        monkeypatch.setattr(accumulate, "_run", accumulate.plain)
    yield
    assert request.param == "twin" or accumulate.compiler.dispatcher().signatures


def swept(table, weights, cells, rows=None, responses=1):
    rows = np.arange(len(table)) if rows is None else rows
    columns = list(table.T.copy())
    batch = Batch(Columnar(columns[:-responses]), table[:, -responses:], weights, (), rows, rows)
    return narrow_moments(batch, cells[rows], batch.X)


def assert_moments_of(table, weights, moments):
    """Each product is held to its own two columns' sizes, so a large one hides nothing."""
    margins, shifted = moments.margins, table - table[weights.argmax()]
    mean = np.average(shifted, 0, weights)
    want = (weights[:, None] * (shifted - mean)).T @ (shifted - mean)
    norms, width = np.sqrt(want.diagonal()), margins.width
    got = np.hstack([moments.gram, moments.cross])
    assert (margins.rows, margins.weight) == (len(table), pytest.approx(weights.sum(), rel=1e-13))
    assert np.all(abs(got - want[:width]) <= 1e-12 * np.outer(norms[:width], norms))
    assert np.all(abs(margins.squares - norms**2) <= 1e-12 * norms**2)
    got_mean = (margins.anchor - table[weights.argmax()]) + margins.offset
    assert np.all(abs(got_mean - mean) <= 1e-12 * abs(shifted).max(axis=0))
    assert np.array_equal(margins.binary, np.isin(table, [0, 1]).all(axis=0))


@pytest.mark.usefixtures("_each_way")
@pytest.mark.parametrize("label", CELLS.values(), ids=CELLS)
@pytest.mark.parametrize(("width", "responses"), [(2, 1), (8, 1), (9, 3), (51, 1)])
def test_each_cell_has_the_moments_of_its_rows(width, responses, label):
    rng = np.random.default_rng(width)
    table = rng.standard_normal((ROWS, width)) * 10.0 ** rng.integers(-6, 6, width)
    weights, cells = rng.uniform(0.1, 3, ROWS), label(rng)
    rows = np.flatnonzero(np.arange(ROWS) % 7)
    by_cell = swept(table, weights, cells, rows, responses)
    assert set(by_cell) == set(cells[rows])
    for cell, moments in by_cell.items():
        own = rows[cells[rows] == cell]
        assert_moments_of(table[own], weights[own], moments)


@pytest.mark.usefixtures("_each_way")
@pytest.mark.parametrize("decades", [0, 6])
def test_awkward_columns_keep_their_digits(decades):
    rng = np.random.default_rng(0)
    noise, place, cells = rng.standard_normal(ROWS), np.arange(ROWS), rng.integers(3, size=ROWS)
    columns = [
        1e12 + noise,
        np.full(ROWS, 0.1),
        np.where(cells == 1, 1e9 / 3, noise),  # constant in one cell alone
        np.where(place == 0, 1e9, noise),
        1e9 + place + noise,
        noise > 0,
        np.where(place == 3, 2, noise > 0),
        np.where(place == ROWS - 1, 1e-200, noise > 0),
        noise,
    ]
    table, weights = np.column_stack(columns), 10 ** rng.uniform(-decades, decades, ROWS)
    for cell, moments in swept(table, weights, cells).items():
        assert_moments_of(table[cells == cell], weights[cells == cell], moments)


@pytest.mark.usefixtures("_each_way")
def test_a_row_that_takes_no_part_may_hold_anything():
    table, weights = np.random.default_rng(0).standard_normal((50, 3)), np.ones(50)
    table[0], weights[0] = [np.nan, np.inf, 1e300], 0
    (moments,) = swept(table, weights, np.zeros(50, int), np.arange(1, 50)).values()
    assert_moments_of(table[1:], weights[1:], moments)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the features are x86's")
def test_the_loops_for_narrower_registers(tmp_path):
    target = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    command = [sys.executable, "-m", "pytest", __file__, "-k", "awkward", "-p", "no:cacheprovider"]
    run = subprocess.run(command, env=os.environ | target, capture_output=True, text=True)
    assert "4 passed" in run.stdout
