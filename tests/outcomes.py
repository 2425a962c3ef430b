"""Seeded tables for each family, and its loss written out again from the textbook."""

import numpy as np
from scipy.special import expit, softmax, xlogy

FAMILIES = ["binomial", "multinomial", "poisson", "gamma", "tweedie(1.5)"]
_POWERS = {"poisson": 1, "gamma": 2, "tweedie(1.5)": 1.5}


def drawn(family, rows=150, columns=6, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, columns)) + random.standard_normal((rows, 1))
    eta = 0.7 * X[:, 0] - 0.6 * X[:, 1] + 0.3 * X[:, 2]
    if family == "binomial":
        y = (2 * eta + random.logistic(size=rows) > 0.3).astype(int)
    elif family == "multinomial":
        y = np.argmax(np.outer(eta, [2, 0, -1]) + random.gumbel(size=(rows, 3)), axis=1)
    elif family == "poisson":
        y = random.poisson(np.exp(eta + 0.5))
    else:
        y = random.gamma(2, np.exp(eta)) * (family == "gamma" or random.random(rows) < 0.7)
    return X * np.geomspace(0.1, 30, columns) + 2, y


def indicators(family, y):
    return np.eye(y.max() + 1)[y] if family == "multinomial" else np.asarray(y, float)[:, None]


def mean(family, eta):
    if family == "multinomial":
        return softmax(eta, axis=1)
    return expit(eta) if family == "binomial" else np.exp(eta)


def residuals(family, eta, Y):
    """−ℓ′/2."""
    mu = mean(family, eta)
    return (Y - mu) * mu ** (1 - _POWERS.get(family, 1))


def deviances(family, eta, Y):
    mu = mean(family, eta)
    halves = {
        "binomial": lambda: -xlogy(Y, mu) - xlogy(1 - Y, 1 - mu),
        "multinomial": lambda: -xlogy(Y, mu),
        "poisson": lambda: xlogy(Y, Y / mu) - Y + mu,
        "gamma": lambda: Y / mu - 1 - np.log(Y / mu),
        "tweedie(1.5)": lambda: -4 * Y**0.5 + 2 * Y / mu**0.5 + 2 * mu**0.5,
    }
    return 2 * halves[family]().sum(axis=1)


def eta_of(coef, intercept, X, offset=0):
    return X @ np.atleast_2d(coef).T + intercept + np.reshape(offset, (-1, 1))


def miss(family, X, y, coef, intercept, lam=0, ridge=0, weights=None, offset=0, factors=1):
    """The worst failure of the optimality conditions with scale="sd", as a share of about λ_max."""
    weights = np.ones(len(y)) if weights is None else weights
    centred = X - np.average(X, axis=0, weights=weights)
    sds = np.sqrt(np.average(centred**2, axis=0, weights=weights))
    pulls = weights[:, None] * residuals(
        family, eta_of(coef, intercept, X, offset), indicators(family, y)
    )
    theta = np.atleast_2d(coef) * sds
    gradient = 2 * pulls.T @ (centred / sds) - 2 * ridge * factors * theta
    limits = lam * factors
    misses = np.where(theta, abs(gradient - limits * np.sign(theta)), abs(gradient) - limits)
    Y = indicators(family, y)
    level = np.average(Y, axis=0, weights=weights)
    at_null = weights[:, None] * (Y - level) * level ** (1 - _POWERS.get(family, 1))
    top = 2 * abs(at_null.T @ (centred / sds)).max()
    return max(misses.max(), abs(pulls.sum(axis=0)).max()) / top
