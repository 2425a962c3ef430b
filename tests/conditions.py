"""The optimality conditions of every penalty, written out again from their definitions."""

import numpy as np
import outcomes

FAMILIES = ["gaussian", *outcomes.FAMILIES, "huber(0.5)", "cox"]


def drawn(family, rows=150, columns=6, seed=0):
    X, y = outcomes.drawn(family if family in outcomes.FAMILIES else "gamma", rows, columns, seed)
    if family == "cox":
        return X, np.c_[y, np.arange(rows) % 4 > 0]
    return X, y if family in outcomes.FAMILIES else np.log(y)


def errors_of(family, eta, Y, weights):
    """−ℓ′/2, where no times are tied and Huber's δ is a half."""
    if family == "cox":
        at_risk, rates = Y[:, :1] >= Y[:, 0], np.exp(eta)
        return Y[:, 1:] - rates * (at_risk @ (weights * Y[:, 1] / (weights * rates.T @ at_risk)).T)
    if family in outcomes.FAMILIES:
        return outcomes.residuals(family, eta, Y)
    return Y - eta if family == "gaussian" else (Y - eta).clip(-0.5, 0.5)


def spectra(rows=60, columns=120, seed=0):
    """Sums of broad peaks, so that neighbouring columns agree to five digits."""
    random, places = np.random.default_rng(seed), np.linspace(0, 1, columns)
    peaks = np.exp(-(((places - random.random((12, 1))) / 0.15) ** 2))
    amounts = random.gamma(2, size=(rows, 12))
    X = amounts @ peaks + 1e-4 * random.standard_normal((rows, columns))
    return X, amounts[:, 0] - amounts[:, 1] + 0.1 * random.standard_normal(rows)


def miss(estimator, X, y, coef, intercept, lam, weights=None, factors=1.0, emphasis=1.0):
    """The worst failure with scale="sd", as a share of the lasso's λ_max."""
    given, kind = estimator.get_params(), type(estimator).__name__
    family, weights = given["family"] or "gaussian", np.ones(len(y)) if weights is None else weights
    centred = X - np.average(X, axis=0, weights=weights)
    sds = np.sqrt(np.average(centred**2, axis=0, weights=weights))
    Y = outcomes.indicators(family, y) if family in outcomes.FAMILIES else y.reshape(len(y), -1)

    def gradient(eta):
        errors = errors_of(family, eta, Y, weights)
        return 2 * (weights * errors.T) @ np.c_[centred / sds, np.ones(len(y))]

    level = np.average(Y, axis=0, weights=weights) + 0 * Y
    null = {
        "gaussian": level,
        "huber(0.5)": level,
        "cox": 0 * level[:, :1],
        "binomial": np.log(abs(level / (1 - level))),
    }
    top = abs(gradient(null.get(family, np.log(abs(level))))).max()
    g = gradient(outcomes.eta_of(coef, intercept, X))
    g, of_intercept, beta = g[:, :-1], g[:, -1], np.atleast_2d(coef)
    theta, factors = beta * sds, factors * np.ones(X.shape[1])
    g -= 2 * (lam if kind == "Ridge" else given.get("ridge_lam", 0)) * factors * theta
    share = given.get("lasso_share", 0 if given.get("joint") else 1)
    slopes = lam * (kind != "Ridge") * share * factors * emphasis * np.ones_like(theta)
    if kind in ("MCP", "SCAD"):
        size, gamma = abs(theta) / (lam / (2 * weights.sum())), given["gamma"]
        slopes *= ((gamma - size) / (gamma - (kind == "SCAD"))).clip(0, 1)
    labels = np.array(given.get("blocks") or range(X.shape[1]))
    blocks = [labels == label for label in np.unique(labels)] if share < 1 else []
    prices = [lam * (1 - share) * np.sqrt(own.sum()) * (factors * emphasis)[own] for own in blocks]
    for own, price in zip(blocks, prices, strict=True):
        if radius := np.linalg.norm(price * theta[:, own]):
            g[:, own] -= price**2 * theta[:, own] / radius
    g -= np.where(theta, slopes * np.sign(theta), g.clip(-slopes, slopes))
    lower, upper = np.outer([0 if given.get("positive") else -np.inf, np.inf], np.ones(X.shape[1]))
    lower[factors == 0] = -np.inf
    for column, (low, high) in (given.get("limits") or {}).items():
        lower[column] = max(lower[column], -np.inf if low is None else low)
        upper[column] = np.inf if high is None else high
    assert ((beta >= lower * (1 + 1e-12)) & (beta <= upper * (1 + 1e-12))).all()
    g *= np.where(g > 0, beta < upper * (1 - 1e-12), beta > lower * (1 - 1e-12))
    for own, price in zip(blocks, prices, strict=True):
        paying = np.flatnonzero(own)[price > 0]
        if not theta[:, paying].any():
            g[:, paying] *= 1 - 1 / max(np.linalg.norm(g[:, paying] / price[price > 0]), 1)
    return max(abs(g).max(), abs(of_intercept).max()) / top
