"""Other tools' penalties as arguments for `ElasticNet`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from shrinkage.arguments import Family
from shrinkage.arrays import Vector
from shrinkage.errors import SettingError
from shrinkage.losses.named import loss_named
from shrinkage.messages import Argument


def from_sklearn(
    alpha: float | Sequence[float] | Vector,
    l1_ratio: float,
    n: float,
    *,
    family: Family = "gaussian",
) -> dict[str, Any]:
    """`ElasticNet(**from_sklearn(...))` is scikit-learn's `ElasticNet(alpha, l1_ratio)` on n rows.

    Its `Lasso` has `l1_ratio=1`. Its `Ridge(alpha)` is `Ridge(lam=alpha, scale="none")` here.

    Args:
        alpha: One penalty, or a grid. `LogisticRegression(C)` has alpha = 1/(C·n).
        l1_ratio: The lasso's share of it. `PoissonRegressor` and its kin have 0.
        n: The number of rows. With sample weights, their sum.
        family: The loss. Any but squared error is passed on in the result.
    """
    return _penalties(alpha, l1_ratio, n, ("alpha", "l1_ratio")) | _model("none", family)


def from_glmnet(
    lam: float | Sequence[float] | Vector,
    alpha: float,
    n: float,
    y_sd: float | None = None,
    *,
    family: Family = "gaussian",
    fit_intercept: bool = True,
    y_mean: float | None = None,
) -> dict[str, Any]:
    """`ElasticNet(**from_glmnet(...))` is `glmnet(x, y, lambda=lam, alpha=alpha)` on n rows.

    Args:
        lam: glmnet's `lambda`: one penalty, or a grid.
        alpha: The lasso's share of it.
        n: The number of rows. With sample weights, their sum.
        y_sd: The standard deviation of y, with divisor n. Only squared error needs it, since only
            there does glmnet scale y.
        family: The loss. Any but squared error is passed on in the result. `"cox"` gets Breslow's
            ties, as in glmnet up to 5.0; write `"cox(efron)"` for the others.
        fit_intercept: glmnet's `intercept`. False is passed on in the result.
        y_mean: The mean of y, for squared error with no intercept: glmnet then scales y by
            √mean(y²).
    """
    family = "cox(breslow)" if str(family).strip().lower() == "cox" else family
    arguments = _penalties(lam, alpha, n, ("lam", "alpha")) | _model("sd", family)
    if loss_named(family).quadratic:
        arguments["ridge_lam"] /= _glmnet_y_scale(y_sd, 0.0 if fit_intercept else y_mean)
    return arguments if fit_intercept else arguments | {"fit_intercept": False}


def _penalties(
    strength: float | Sequence[float] | Vector, mix: float, n: float, names: tuple[str, str]
) -> dict[str, Any]:
    """From mean(loss)/2 + strength·(mix·‖β‖₁ + (1 − mix)·‖β‖²/2), which both tools minimise."""
    given = np.asarray(strength, float)
    if not np.all(given >= 0):
        raise SettingError(Argument(names[0]), " cannot be negative.")
    if not 0 <= mix <= 1:
        raise SettingError(Argument(names[1]), f" must lie in [0, 1], not {mix!r}.")
    if not n > 0:
        raise SettingError(Argument("n"), f" must be positive, not {n!r}.")
    each = given if given.ndim else float(given)
    return {"lam": 2 * n * each * mix, "ridge_lam": n * each * (1 - mix)}


def _model(scale: str, family: Family) -> dict[str, Any]:
    return {"scale": scale} if loss_named(family).quadratic else {"scale": scale, "family": family}


def _glmnet_y_scale(sd: float | None, mean: float | None) -> float:
    if mean is None:
        raise SettingError(
            "With no intercept glmnet scales y by √mean(y²), so give ", Argument("y_mean"), " too."
        )
    if sd is None or not (sd > 0 or (sd == 0 and mean)):
        raise SettingError(Argument("y_sd"), f" must be positive, not {sd!r}.")
    return math.hypot(sd, mean)
