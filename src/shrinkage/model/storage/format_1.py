"""The reader of format 1. Every key is spelled out, so that today's fields are free to change."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from shrinkage.model.fitted import Model, Predictions, Training
from shrinkage.model.parts import results
from shrinkage.model.parts.bands import Bands
from shrinkage.model.parts.coefficients import Listed, Shrunk, Truncated
from shrinkage.model.parts.intervals import Covariance
from shrinkage.model.parts.kernels import Kernel, KernelMap
from shrinkage.model.parts.path import Path, Tuning
from shrinkage.model.parts.projection import Projection
from shrinkage.model.parts.units import Kept, Units
from shrinkage.table.cells.schema import Schema

# What each record becomes, and its keys in the order of that constructor's arguments.
_RECORDS: dict[str, tuple[Callable[..., object], str]] = {
    "Training": (
        Training,
        "schema targets one_dimensional rows weight means sds response_sds notes",
    ),
    "Schema": (partial(Schema, spans_are_ticks=True), "columns named levels every_level_of"),
    "Predictions": (Predictions, "actual predicted held_out"),
    "Path": (Path, "argument grid df rss units terms coefficients"),
    "Tuning": (Tuning, "criterion rule arguments grid risk stderr chosen"),
    "Units": (Units, "centre response_centre multiplier kept"),
    "Kept": (Kept, "terms on_inputs on_responses factor"),
    "Projection": (
        Projection,
        "units support rotation loadings score_variances rows q_mean q_variance training",
    ),
    "Listed": (Listed, "supports values"),
    "Shrunk": (Shrunk, "support basis loadings values lams"),
    "Truncated": (Truncated, "support basis loadings counts"),
    "Covariance": (
        Covariance,
        "units support basis variances outside sigma2 centre_variance noise dof",
    ),
    "ErrorQuantiles": (Bands.constant, "quantiles"),
    "Kernel": (Kernel, "name gamma degree coef0"),
    "KernelMap": (KernelMap, "kernel centre multiplier anchors"),
}
# The same for each method's details. A star marks one that has the responses' axis if y had.
_DETAILS: dict[str, tuple[Callable[..., results.Result], str]] = {
    "ols": (
        results.LeastSquaresResult,
        "*sigma2 *intercept_stderr *stderr *tvalues *pvalues vif rank condition",
    ),
    "subset": (results.SubsetResult, "*size optimal"),
    "forward": (results.SubsetResult, "*size"),
    "backward": (results.SubsetResult, "*size"),
    "ridge": (results.RidgeResult, "*lam *bound singular_values"),
    "bayes": (results.BayesResult, "*lam *bound singular_values *sigma2 *tau2 *coef_sd"),
    "lasso": (results.LassoResult, "*lam *bound"),
    "enet": (results.LassoResult, "*lam *bound *ridge_lam"),
    "pcr": (results.PCRResult, "loadings explained *n_components"),
    "pls": (results.PLSResult, "loadings explained n_components vip"),
    "kernel": (results.KernelResult, "*lam *gamma"),
}


def record(kind: str, saved: dict[str, Any]) -> object:
    if kind == "Model":
        return _model(saved)
    make, keys = _RECORDS[kind]
    return make(*(saved[key] for key in keys.split()))


def _model(saved: dict[str, Any]) -> Model:
    one_dimensional = np.ndim(saved["details"]["rss"]) == 0

    def detail(key: str) -> Any:
        value = saved["details"].get(key.removeprefix("*"))
        lacks_axis = one_dimensional and key.startswith("*") and value is not None
        return np.asarray(value)[None] if lacks_axis else value

    make, keys = _DETAILS.get(saved["method"], (results.Result, ""))
    before = "method arguments training terms coef intercept"
    after = "path tuning sample uncertainty features projection cautions"
    found = detail("*df"), detail("*rss"), make(*map(detail, keys.split()))
    parts: list[Any] = [*map(saved.get, before.split()), *found, *map(saved.get, after.split())]
    return Model(*parts)
