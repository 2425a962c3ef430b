"""The debiased lasso, against nodewise regressions made by scikit-learn."""

import numpy as np
import pytest
import routes
from sklearn.linear_model import lars_path_gram
from tables import assert_close, correlated

import shrinkage as sh
from shrinkage.solvers.nodewise import nodewise


def test_each_node_is_a_lasso_whose_penalty_follows_its_residual():
    X, y = correlated(40, 90)
    Z = (X - X.mean(axis=0)) / X.std(axis=0) / 40**0.5
    G = Z.T @ Z
    squares, along, pulled = nodewise(G, 39, 0.2, (Z.T @ y)[:, None])
    for node in (0, 41, 89):
        rest = np.delete(np.arange(90), node)
        lams, _, path = lars_path_gram(
            G[rest, node], G[np.ix_(rest, rest)], n_samples=1, method="lasso"
        )
        lam = np.interp(-along[node], G[node, rest] @ path - 1, lams)
        gamma = np.array([np.interp(-lam, -lams, each) for each in path])
        residual = Z[:, node] - Z[:, rest] @ gamma
        assert [squares[node], pulled[node, 0]] == pytest.approx(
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


def test_a_copy_has_no_standard_error():
    X, y = correlated(50, 70)
    with pytest.warns(sh.RankWarning, match="'x3', 'x70'"):
        model = sh.DebiasedLasso(40).fit(np.column_stack([X, X[:, 3]]), y)
    assert np.flatnonzero(np.isnan(model.stderr_)).tolist() == [3, 70]
