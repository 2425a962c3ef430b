"""What a comparison recommends, and when it recommends nothing."""

import numpy as np
import pytest
from routes import frame
from tables import correlated

import shrinkage as sh
from shrinkage.jobs.verdicts import judged

FOLDS = np.arange(120) % 5


def prose(summary):
    return " ".join(summary.split())


@pytest.mark.parametrize("kind", ["plain", "log", "poisson"])
def test_the_baseline_is_the_training_folds_mean(kind):
    X, y = correlated(120)
    y = np.exp(y / 4)
    formula, family = {"log": "log(y) ~ ."}.get(kind), {"poisson": kind}.get(kind)
    found = sh.compare(
        frame(X).assign(y=y),
        "y",
        methods=["ridge"],
        cv=FOLDS,
        keep="x0",
        formula=formula,
        family=family,
    )
    mean = np.array([y[FOLDS != fold].mean() for fold in FOLDS])
    losses = 2 * (y * np.log(y / mean) - y + mean) if family else (y - mean) ** 2
    by_fold = np.bincount(FOLDS, losses) / 24
    assert found.baseline.risk == pytest.approx(losses.mean())
    assert found.baseline.stderr == pytest.approx(by_fold.std(ddof=1) / 5**0.5)
    assert (found.baseline.beaten, found.recommended) == (True, "ridge")


def test_in_time_the_baseline_knows_only_the_past():
    X, y = correlated(120)
    y, blocks = y + np.arange(120), np.arange(120).reshape(5, 24)
    errors = [np.mean((y[blocks[k]] - y[blocks[:k]].mean()) ** 2) for k in range(1, 5)]
    found = sh.compare(X, y, methods=["ridge"], cv=4, time=np.arange(120))
    assert found.baseline.risk == pytest.approx(np.mean(errors[1:]))
    said = f"against {np.mean(errors) ** 0.5:.1f} for always guessing the past's mean"
    assert said in prose(found["ridge"].summary())


def test_on_noise_nothing_is_recommended_and_no_column_is_named(tmp_path):
    X, y = correlated(60, 100)
    found = sh.compare(X, np.random.default_rng(1).permutation(y), methods=["ridge", sh.PLS(2)])
    assert (found.baseline.beaten, found.recommended) == (False, None)
    assert found.summary().split("\n\n")[1].startswith("Nothing beats the mean")
    found.report(tmp_path / "page.html")
    for text in found.summary(), (tmp_path / "page.html").read_text("utf-8"):
        assert "matter most" not in text
        assert "Coefficients" not in text
    assert "no column can be said to matter" in prose(found["pls"].summary())


@pytest.mark.parametrize("seed", range(3))
def test_least_squares_is_recommended_where_shrinking_does_not_help(seed):
    X, _ = correlated(100, 4, seed)
    y = X.sum(axis=1) + np.random.default_rng(9).normal(0, 0.1, 100)
    found = sh.compare(X, y, cv=5)
    assert found.recommended == "ols"
    assert "Shrinking does not help here, so use least squares" in prose(found.summary())
    assert "Shrinking does not help" in prose(found["pls"].summary())


def test_being_erratic_earns_no_tie():
    model, steady = sh.Ridge(1).fit(*correlated())._model, np.linspace(8, 12, 10)
    by_fold = np.array([steady, steady + 0.2, steady + 30 * np.eye(10)[0]])
    found = judged(dict.fromkeys("abc", model), by_fold, 10 * steady, np.ones(10), [])
    assert [found.verdict(row) for row in found.table] == ["best", "worse", "erratic"]
