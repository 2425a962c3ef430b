"""Bayesian ridge under other losses: the posterior's mode, at the evidence's fixed point."""

import numpy as np
import outcomes
import pytest
from conditions import drawn
from routes import ROUTES, fit
from tables import assert_close

import shrinkage as sh

BLOCKS = ["a", "a", "a", "b", "b", "b"]


@pytest.mark.parametrize("blocks", [BLOCKS, None])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("route", ROUTES)
def test_each_variance_is_its_blocks_squares_over_its_degrees_of_freedom(route, family, blocks):
    X, y = drawn(family, 300)
    X = X / X.std(axis=0)
    model = fit(route, sh.BayesianRidge(blocks=blocks, family=family, scale="none"), X, y)
    tau2 = np.array([model.tau2_[x] for x in blocks]) if blocks else np.full(6, model.tau2_)
    live, A = np.append(True, tau2 > 0), np.column_stack([np.ones(300), X])
    mean = outcomes.mean(family, model.intercept_ + X @ model.coef_)
    precision = np.append(0, 1 / tau2[tau2 > 0])
    assert not model.coef_[tau2 == 0].any()
    A, theta = A[:, live], np.append(model.intercept_, model.coef_)[live]
    assert_close(A.T @ (y - mean), precision * theta, 1e-5)
    gram = A.T * (mean * (1 - mean) if family == "binomial" else mean) @ A
    covariance = np.linalg.inv(gram + np.diag(precision))
    assert_close(model.coef_sd_[tau2 > 0], np.sqrt(covariance.diagonal()[1:]), 1e-6)
    df = (1 - covariance.diagonal() * precision)[1:]
    for own in np.unique(tau2[tau2 > 0]):
        block = tau2[tau2 > 0] == own
        assert own == pytest.approx(np.sum(theta[1:][block] ** 2) / df[block].sum(), rel=1e-4)


@pytest.mark.parametrize("family", ["multinomial", "gamma", "tweedie(1.5)", "huber", "cox"])
def test_a_block_of_noise_gets_little_under_every_smooth_family(family, tmp_path):
    X, y = drawn(family.replace("huber", "huber(0.5)"), 400)
    X = np.column_stack([X, np.random.default_rng(1).standard_normal((400, 10))])
    model = sh.BayesianRidge(blocks=["real"] * 6 + ["noise"] * 10, family=family, keep=[0]).fit(
        X, y
    )
    assert model.tau2_["noise"] < model.tau2_["real"] / 10
    model.save(tmp_path / "model.json")
    assert sh.load(tmp_path / "model.json").summary() == model.summary()
