"""The coefficients, with whatever can validly be said of how sure they are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage.arrays import Matrix
from shrinkage.errors import SettingError
from shrinkage.messages import Argument
from shrinkage.model.fitted import Model
from shrinkage.model.parts.intervals import Covariance, require_level, t_multiple
from shrinkage.model.parts.lazy import now


@dataclass(frozen=True, eq=False)
class Sureness:
    stderr: Matrix  # (outputs, the model's terms); for a posterior, its standard deviation
    pvalues: Matrix | None
    dof: float

    def reach(self, level: float) -> Matrix:
        """Half of each coefficient's interval."""
        return t_multiple(self.dof, level) * self.stderr


def sureness(model: Model) -> Sureness | None:
    """None after selection or shrinking, where the usual figures would not hold."""
    found = {name: value for name, _, value in model.result.items()}
    if (stderr := found.get("stderr", found.get("coef_sd", found.get("effect_sd")))) is None:
        return None
    if (dof := found.get("dof")) is None:
        uncertainty = now(model.uncertainty)
        dof = uncertainty.dof if isinstance(uncertainty, Covariance) else np.inf
    return Sureness(now(stderr), found.get("pvalues"), dof)


def coef_table(model: Model, level: float, ratios: bool = False) -> list[dict[str, Any]]:
    require_level(level)
    if model.features is not None:
        raise SettingError("A kernel model has no coefficient for a column, and so no table.")
    coef = model.estimates
    figures = {"coef": coef}
    if sure := sureness(model):
        reach = sure.reach(level)
        figures |= {"stderr": sure.stderr, "lower": coef - reach, "upper": coef + reach}
        figures |= {} if sure.pvalues is None else {"pvalue": sure.pvalues}
    if ratios:
        if not (model.loss.ratio or model.loss.coupled or model.own_units):
            raise SettingError(Argument("ratios"), " needs a model of log odds, or of a log.")
        ends = {"coef": "ratio", "lower": "ratio_lower", "upper": "ratio_upper"}
        with np.errstate(over="ignore"):
            figures |= {ends[name]: np.exp(figures[name]) for name in ends if name in figures}
    role, names = "class" if model.loss.coupled else "response", model.term_names
    return [
        {"term": term}
        | ({role: output} if len(coef) > 1 else {})
        | {name: value for name, value in zip(figures, values, strict=True) if not np.isnan(value)}
        for output, rows in zip(
            model.output_names, np.stack(list(figures.values()), -1).tolist(), strict=True
        )
        for term, values in zip(names, rows, strict=True)
    ]
