"""Other tools' penalties as arguments for `ElasticNet`."""

from typing import Any

import numpy as np

from shrinkage.errors import SettingError


def from_sklearn(alpha: float, l1_ratio: float, n: float) -> dict[str, Any]:
    """`ElasticNet(**from_sklearn(...))` is scikit-learn's `ElasticNet(alpha, l1_ratio)` on n rows.

    Its `Lasso` has `l1_ratio=1`. Its `Ridge(alpha)` is `Ridge(lam=alpha, scale="none")` here.
    With sample weights, n is their sum.
    """
    if not (np.all(np.asarray(alpha) >= 0) and 0 <= l1_ratio <= 1 and n > 0):
        raise SettingError(
            "The penalty cannot be negative, the mix must lie in [0, 1], and n must be positive."
        )
    return {
        "lam": 2 * n * alpha * l1_ratio,
        "ridge_lam": n * alpha * (1 - l1_ratio),
        "scale": "none",
    }


def from_glmnet(lam: float, alpha: float, n: float, y_sd: float) -> dict[str, Any]:
    """`ElasticNet(**from_glmnet(...))` is `glmnet(x, y, lambda=lam, alpha=alpha)` on n rows.

    `y_sd` is the standard deviation of y, with divisor n.
    """
    if not y_sd > 0:
        raise SettingError(f"y_sd must be positive, not {y_sd!r}.")
    unscaled = from_sklearn(lam, alpha, n)
    return {"lam": unscaled["lam"], "ridge_lam": unscaled["ridge_lam"] / y_sd, "scale": "sd"}
