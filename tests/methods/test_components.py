"""Principal components and partial least squares."""

import numpy as np
import pytest
from routes import ROUTES, fit
from sklearn.cross_decomposition import PLSRegression
from tables import assert_close, correlated, standardised, weights_for

import shrinkage as sh

each_route = pytest.mark.parametrize("route", ROUTES)
each_shape = pytest.mark.parametrize("shape", [(60, 8), (20, 45)])


@each_route
@each_shape
def test_pcr_is_least_squares_on_the_first_directions(route, shape):
    X, y = correlated(*shape)
    Z, b, sds = standardised(X, y, weights_for(y))
    U, d, Vt = np.linalg.svd(Z, full_matrices=False)
    model = fit(route, sh.PCR(3), X, y, sample_weight=weights_for(y))
    assert_close(model.coef_ * sds, Vt[:3].T @ (U[:, :3].T @ b / d[:3]))
    assert_close(model.explained_, d[:3] ** 2 / np.sum(d**2))
    assert_close(np.abs(model.loadings_), np.abs(Vt[:3].T))


@each_route
@each_shape
def test_pls_is_least_squares_on_a_krylov_space(route, shape):
    X, y = correlated(*shape)
    Z, b, sds = standardised(X, y, weights_for(y))
    powers = [np.linalg.matrix_power(Z.T @ Z, k) @ Z.T @ b for k in range(3)]
    basis = np.linalg.qr(np.transpose(powers))[0]
    model = fit(route, sh.PLS(3), X, y, sample_weight=weights_for(y))
    assert_close(model.coef_ * sds, basis @ np.linalg.lstsq(Z @ basis, b)[0])


@each_route
@each_shape
def test_pls2_is_nipals(route, shape):
    X, Y = correlated(*shape, responses=3)
    nipals = PLSRegression(3, scale=False, tol=1e-26, max_iter=10_000).fit(X, Y)
    model = fit(route, sh.PLS(3, scale="none"), X, Y)
    assert_close(model.coef_, nipals.coef_)
    assert_close(np.abs(model.loadings_), np.abs(nipals.x_loadings_))
    explained = np.sum(nipals.x_scores_**2, axis=0) * np.sum(nipals.y_loadings_**2, axis=0)
    vip = np.sqrt(shape[1] * nipals.x_weights_**2 @ explained / explained.sum())
    assert_close(model.vip_, vip)


def test_pls2_tunes_one_count_for_all_the_responses():
    model = sh.PLS().fit(*correlated(responses=3))
    assert model.n_components_ == model.tuning_.grid[model.tuning_.risk.sum(axis=1).argmin()]


@pytest.mark.parametrize("kind", [sh.PCR, sh.PLS])
def test_the_limits_flag_one_like_row_in_twenty_and_every_unlike_row(kind):
    rng = np.random.default_rng(0)
    scores, spectra = rng.standard_normal((6000, 3)), rng.standard_normal((3, 30))
    X, y = scores @ spectra + 0.1 * rng.standard_normal((6000, 30)), scores.sum(axis=1)
    model = kind(3, scale="none").fit(X[:3000], y[:3000])
    like = model.diagnose(X[3000:])
    assert np.mean(like.t2 > like.t2_limit) == pytest.approx(0.05, abs=0.015)
    assert np.mean(like.q > like.q_limit) == pytest.approx(0.05, abs=0.015)
    impure = model.diagnose(X[3000:] + 2 * np.eye(30)[0])
    assert np.all(impure.q > impure.q_limit)
    assert model.diagnose(X[:1] + 10 * spectra[0]).t2[0] > like.t2_limit


def test_a_late_component_of_wide_data_is_found():
    """The risk has a dip early on, and is least near the full rank."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 9000))
    X[:, 1:] += X[:, :-1]
    y = X[:, :3000].sum(axis=1)
    model, every = sh.PCR().fit(X, y), sh.PCR(range(120)).fit(X, y).tuning_.risk
    assert every[:30].argmin() < 20
    assert model.n_components_ == every.argmin() > 30


def test_the_count_grows_past_the_first_grid():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 45)) * np.geomspace(1, 1e-3, 45)
    y = X / X.std(axis=0) @ np.ones(45) + 1e-2 * rng.standard_normal(300)
    assert sh.PLS(scale="none").fit(X, y).n_components_ > 30


@pytest.mark.parametrize("rank", [260, 5])
def test_the_compiled_steps_of_pls_are_the_plain_ones(rank):
    """One response of 260 terms is compiled, and two are not."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2000, rank)) @ rng.standard_normal((rank, 260))
    X += 1e-5 * rng.standard_normal(X.shape)
    X[:, 3], y = 1, X[:, 0] + rng.standard_normal(2000)
    assert_close(sh.PLS(8).fit(X, y).coef_, sh.PLS(8).fit(X, np.c_[y, y]).coef_[0], 1e-8)
