from functools import wraps

import numpy as np
import pandas as pd
import pytest
from routes import frame
from tables import assert_close, correlated, weights_for

from shrinkage.files.part import Part

ROWS = 600


@pytest.fixture
def clean():
    X, y = correlated(ROWS, 6, noise=3)
    return frame(X).assign(y=y)


@pytest.fixture
def messy(clean):
    """A level first seen late, gaps in numbers, text and y, zero weights, groups and times."""
    rng = np.random.default_rng(1)
    zone = rng.choice(["north", "south", "west"], ROWS).astype(object)
    zone[-20::2], zone[300::37] = "east", None
    table = clean.assign(
        zone=zone,
        lift=rng.choice(["no", "yes"], ROWS),
        y=clean.y + 2 * (zone == "east"),
        weight=weights_for(clean) * (np.arange(ROWS) % 41 > 0),
        shop=[f"shop {number}" for number in rng.integers(30, size=ROWS)],
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(200, size=ROWS), "D"),
    )
    table.loc[400::29, "x1"] = table.loc[350::53, "y"] = np.nan
    return table


@pytest.fixture
def written(tmp_path):
    """Writes a frame as three files of unequal length, and gives their pattern."""

    def write(table, suffix="parquet"):
        for place, rows in enumerate([slice(97), slice(97, 411), slice(411, None)]):
            part, path = table.iloc[rows], tmp_path / f"part{place}.{suffix}"
            (part.to_csv if suffix == "csv" else part.to_parquet)(path, index=False)
        return str(tmp_path / f"part*.{suffix}")

    return write


@pytest.fixture
def rows_read(monkeypatch):
    """The length of each batch that this process reads from a file to fit."""
    lengths, batches = [], Part.batches

    @wraps(batches)  # a method travels to a worker by its name
    def counting(part, *arguments):
        for batch in batches(part, *arguments):
            lengths.append(len(batch))
            yield batch

    monkeypatch.setattr(Part, "batches", counting)
    return lengths


@pytest.fixture
def assert_same_fit():
    def check(got, want):
        assert got.terms_ == want.terms_
        assert_close(got.coef_, want.coef_)
        assert_close(got.intercept_, want.intercept_)
        assert (got.tuning_ is None) == (want.tuning_ is None)
        if want.tuning_ is not None:
            assert_close(got.tuning_.grid, want.tuning_.grid)
            assert_close(got.tuning_.risk, want.tuning_.risk)
            assert np.array_equal(got.tuning_.chosen, want.tuning_.chosen)

    return check
