"""The debiased lasso, against nodewise regressions made by scikit-learn."""

import numpy as np
import pytest
import routes
from scipy import stats
from sklearn.linear_model import lars_path_gram
from tables import assert_close, correlated

import shrinkage as sh
from shrinkage.solvers.inference.nodewise import nodewise


def test_each_node_is_a_lasso_whose_penalty_follows_its_residual():
    X, y = correlated(40, 90)
    Z = (X - X.mean(axis=0)) / X.std(axis=0) / 40**0.5
    G = Z.T @ Z
    combinations, squares, along = nodewise(G, 39, 0.2)
    for node in (0, 41, 89):
        rest = np.delete(np.arange(90), node)
        lams, _, path = lars_path_gram(
            G[rest, node], G[np.ix_(rest, rest)], n_samples=1, method="lasso"
        )
        lam = np.interp(-along[node], G[node, rest] @ path - 1, lams)
        gamma = np.array([np.interp(-lam, -lams, each) for each in path])
        residual = Z[:, node] - Z[:, rest] @ gamma
        assert [squares[node], Z @ combinations[node] @ y] == pytest.approx(
            [residual @ residual, residual @ y], rel=2e-3
        )
        assert 0.2 <= lam / squares[node] ** 0.5 <= 0.2 * 39 / (38 - np.count_nonzero(gamma))


@pytest.mark.parametrize("keep", [None, [0]])
def test_on_tall_data_it_is_least_squares_and_predicts_as_the_lasso(keep):
    X, y = correlated(80, 6)
    model, plain = sh.DebiasedLasso(30, keep=keep).fit(X, y), sh.LeastSquares().fit(X, y)
    for name in ("coef_", "stderr_", "pvalues_"):
        assert_close(getattr(model, name), getattr(plain, name))
    assert_close(model.predict(X), sh.Lasso(30, keep=keep).fit(X, y).predict(X))


def test_wide_intervals_cover_and_find_the_effects():
    rng, truth, held, found = np.random.default_rng(0), 1.0 * (np.arange(160) % 50 == 7), [], []
    for _ in range(8):
        X = rng.normal(size=(100, 160))
        X[:, 1:] += 0.6 * X[:, :-1]
        model = sh.DebiasedLasso(cv=5).fit(X, X @ truth + rng.normal(size=100))
        held.append(
            [
                row["lower"] <= b <= row["upper"]
                for row, b in zip(model.coef_table(), truth, strict=True)
            ]
        )
        found.append(model.pvalues_ < 0.05 / 160)
    assert 0.93 < np.mean(held) < 0.99
    assert np.mean(np.array(held)[:, truth > 0]) > 0.85
    assert np.sum(np.array(found) != truth) <= 3


@pytest.mark.parametrize("route", ["sparse", "streamed"])
def test_every_route_and_a_saved_model_agree(route, tmp_path):
    X, y = correlated(50, 70)
    want = sh.DebiasedLasso(40).fit(X, y)
    routes.fit(route, sh.DebiasedLasso(40), X, y).save(tmp_path / "model.json")
    got = sh.load(tmp_path / "model.json")
    assert_close(got.coef_, want.coef_, 1e-4)
    assert_close(got.stderr_, want.stderr_, 1e-4)
    assert "with the least p" in " ".join(got.summary().split())


def test_the_penalty_is_theorys_and_no_seed_changes_the_answer():
    X, y = correlated(80, 120, noise=2)
    first, second = (sh.DebiasedLasso(random_state=seed).fit(X, y) for seed in (0, 1))
    for name in ("lam_", "coef_", "stderr_"):
        assert np.array_equal(getattr(first, name), getattr(second, name))
    level = first.lam_ / (2 * np.sqrt(80 * first.sigma2_))
    assert level**4 + 2 * level**2 == pytest.approx(120 * stats.norm.sf(level), rel=0.1)
    assert_close(first.predict(X), sh.Lasso(first.lam_).fit(X, y).predict(X))
    assert "set by theory" in first.summary()


def test_each_response_has_its_own_penalty_and_errors():
    X, Y = correlated(60, 80, responses=2)
    Y[:, 1] *= 100
    both, second = (sh.DebiasedLasso().fit(X, y) for y in (Y, Y[:, 1]))
    for name in ("lam_", "coef_", "stderr_"):
        assert_close(getattr(both, name)[1], getattr(second, name))


def test_the_default_has_prediction_intervals():
    X, y = correlated(3150, 200)
    lower, upper = sh.DebiasedLasso().fit(X[:150], y[:150]).predict_interval(X[150:], 0.9).T
    assert np.mean((lower <= y[150:]) & (y[150:] <= upper)) == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("trouble", ["spread", "groups"])
def test_a_null_column_is_seldom_found(trouble):
    rng, found = np.random.default_rng(0), []
    groups = np.arange(100) // 4 if trouble == "groups" else None
    for _ in range(60):
        X, noise = rng.normal(size=(100, 110)), rng.normal(size=100)
        if groups is None:
            noise *= X[:, 0] ** 2
        else:
            X[:, 0], noise = X[groups, 0], noise[groups]
        found.append(sh.DebiasedLasso(cv=2).fit(X, X[:, 1] + noise, groups=groups).pvalues_[0])
    assert np.mean(np.array(found) < 0.05) < 0.12


def test_a_copy_has_no_standard_error():
    X, y = correlated(50, 70)
    with pytest.warns(sh.RankWarning, match="'x3', 'x70'"):
        model = sh.DebiasedLasso(40).fit(np.column_stack([X, X[:, 3]]), y)
    assert np.flatnonzero(np.isnan(model.stderr_)).tolist() == [3, 70]
