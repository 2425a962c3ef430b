"""The seeded problems on which shrinkage and its peers are timed."""

from dataclasses import dataclass, field

import numpy as np
import scipy.sparse
from tables import chained, documents, response, uneven_codes


@dataclass
class Problem:
    task: str
    X: np.ndarray
    y: np.ndarray
    folds: int = 10  # row i is held out in fold i % folds
    settings: dict = field(default_factory=dict)


def pull(X, residuals):
    """The size of the loss's gradient at the null model, for each standardised column."""
    squares = X.multiply(X) if scipy.sparse.issparse(X) else X * X
    mean = np.asarray(X.mean(0)).ravel()
    sd = np.sqrt(np.asarray(squares.mean(0)).ravel() - mean**2)
    return 2 * np.abs(X.T @ residuals).T / sd


def lasso(X, y, ratio, task="lasso", **settings):
    """100 penalties on the loss + lam * sum|beta_j sd_j|, from the null model down by `ratio`."""
    Y = np.eye(int(y.max()) + 1)[y.astype(int)] if settings.get("family") == "multinomial" else y
    lams = pull(X, Y - Y.mean(0)).max() * np.geomspace(1, ratio, 100)
    return Problem(task, X, y, settings={"lams": lams, **settings})


def lasso_tall(rng):
    X = chained(rng, 200_000, 200, 0.5)
    return lasso(X, response(rng, X, 20), 1e-4)


def lasso_wide(rng):
    X = chained(rng, 500, 20_000, 0.5)
    return lasso(X, response(rng, X, 30), 1e-2)


def lasso_correlated(rng):
    X = chained(rng, 5_000, 1_000, 0.95)
    return lasso(X, response(rng, X, 100), 1e-3)


def lasso_sparse(rng):
    X = documents(rng)
    return lasso(X, response(rng, X, 300), 5e-2)


def ridge_lams(n, count):
    return {"lams": n * np.geomspace(1e2, 1e-5, count)}


def ridge_loo(rng):
    X = chained(rng, 100_000, 300, 0.9)
    return Problem("ridge_loo", X, response(rng, X, 300), settings=ridge_lams(100_000, 100))


def ridge_wide(rng):
    X = chained(rng, 1_000, 30_000, 0.9)
    return Problem("ridge_loo", X, response(rng, X, 3_000), settings=ridge_lams(1_000, 100))


def ridge_targets(rng):
    X = chained(rng, 4_000, 800, 0.9)
    Y = X @ rng.standard_normal((800, 2_000)) * rng.uniform(0, 0.05, 2_000)
    Y += rng.standard_normal(Y.shape)
    return Problem("ridge_targets", X, Y, folds=5, settings=ridge_lams(4_000, 20))


def pls(rng):
    X = chained(rng, 20_000, 500, 0.99)
    return Problem("pls", X, response(rng, X, 50, snr=20), settings={"components": 30})


def pcr(rng):
    X = chained(rng, 20_000, 500, 0.99)
    return Problem("pcr", X, response(rng, X, 50, snr=20), settings={"components": 100})


def subset(rng):
    X = chained(rng, 500, 40, 0.7)
    return Problem("subset", X, response(rng, X, 10, snr=1), settings={"size": 40})


def kernel(rng):
    X = rng.standard_normal((3_000, 10))
    y = np.sin(X[:, 0] * X[:, 1]) + np.abs(X[:, 2]) + 0.3 * rng.standard_normal(3_000)
    return Problem("kernel", X, y, settings={"lams": np.geomspace(1e2, 1e-4, 30), "gamma": 0.05})


def link(rng, X, nonzero, spread):
    signal = response(rng, X, nonzero, snr=np.inf)
    return spread * (signal - signal.mean()) / signal.std()


def logistic(rng, X, nonzero, ratio):
    y = link(rng, X, nonzero, 2.5) + rng.logistic(size=X.shape[0]) > 0.5
    return lasso(X, y.astype(float), ratio, "glm", family="binomial")


def logistic_tall(rng):
    return logistic(rng, chained(rng, 100_000, 200, 0.7), 20, 1e-3)


def logistic_wide(rng):
    return logistic(rng, chained(rng, 500, 20_000, 0.5), 15, 2e-2)


def logistic_sparse(rng):
    return logistic(rng, documents(rng), 300, 5e-2)


def multinomial(rng):
    X = chained(rng, 10_000, 100, 0.7)
    scores = np.transpose([link(rng, X, 10, 1.5) for _ in range(8)])
    y = np.argmax(scores + rng.gumbel(size=scores.shape), axis=1)
    return lasso(X, y.astype(float), 2e-3, "glm", family="multinomial")


def poisson_levels(rng):
    """Claims on 200,000 policies. X holds the level codes of eight text columns, left unscaled."""
    sizes = [3, 6, 12, 20, 50, 100, 300, 1_000]
    X = np.transpose([uneven_codes(rng, 200_000, size, 5.0) for size in sizes])
    effects = [rng.normal(0, 0.3, size) * (rng.random(size) < 0.6) for size in sizes]
    eta = sum(effect[codes] for effect, codes in zip(effects, X.T, strict=True))
    y = rng.poisson(np.exp(eta - 1.5))
    top = 2 * max(np.abs(np.bincount(codes, y - y.mean())).max() for codes in X.T)
    settings = {"lams": top * np.geomspace(1, 1e-3, 100), "family": "poisson", "levels": True}
    return Problem("glm", X.astype(float), y.astype(float), folds=5, settings=settings)


def cox(rng):
    """Days to an event, so with ties. About a third of the rows are censored."""
    X = chained(rng, 1_000, 5_000, 0.5)
    fails = rng.exponential(400 * np.exp(-link(rng, X, 20, 1.2)))
    leaves = rng.exponential(900, 1_000)
    days, event = np.ceil(np.minimum(fails, leaves)), fails <= leaves
    at_risk = days[:, None] >= days[event]
    lams = pull(X, event - at_risk @ (1 / at_risk.sum(0))).max() * np.geomspace(1, 5e-2, 100)
    return Problem("glm", X, np.c_[days, event], settings={"lams": lams, "family": "cox"})


def quantile(rng):
    X = chained(rng, 2_000, 60, 0.5)
    y = link(rng, X, 15, 2) + rng.standard_t(2, 2_000)
    lams = pull(X, 0.75 - (y < np.quantile(y, 0.75))).max() * np.geomspace(1, 1e-2, 30)
    return Problem("quantile", X, y, folds=5, settings={"lams": lams, "level": 0.75})


def group(rng):
    X = chained(rng, 1_000, 10_000, 0.7)
    y = response(rng, X[:, :100], 100)
    top = np.sqrt(np.mean(pull(X, y - y.mean()).reshape(-1, 10) ** 2, axis=1)).max()
    return Problem("group", X, y, settings={"lams": top * np.geomspace(1, 2e-2, 100), "block": 10})


def mcp(rng):
    X = chained(rng, 1_000, 10_000, 0.5)
    return lasso(X, response(rng, X, 30), 4e-2, "mcp")


WORKLOADS = {
    make.__name__.replace("_", "-"): make
    for make in (
        lasso_tall,
        lasso_wide,
        lasso_correlated,
        lasso_sparse,
        ridge_loo,
        ridge_wide,
        ridge_targets,
        pls,
        pcr,
        subset,
        kernel,
        group,
        mcp,
        logistic_tall,
        logistic_wide,
        logistic_sparse,
        multinomial,
        poisson_levels,
        cox,
        quantile,
    )
}
