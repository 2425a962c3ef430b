"""One test for each whole factor, spline or interaction."""

from typing import Any

import numpy as np

from shrinkage.arrays import Matrix, Vector
from shrinkage.errors import SettingError
from shrinkage.model.fitted import Model
from shrinkage.model.parts.results import GLMResult, LeastSquaresResult

FLAT = 1e-12  # an eigenvalue of the correlations: with less, the errors cannot tell a direction


def can_test(model: Model) -> bool:
    result = model.result
    return isinstance(result, GLMResult | LeastSquaresResult) and result.cov is not None


def term_tests(model: Model) -> list[dict[str, Any]]:
    """Wald's. Where the errors have degrees of freedom, p is from F at the statistic over `df`."""
    from scipy.special import chdtrc, fdtrc

    if not isinstance(result := model.result, GLMResult | LeastSquaresResult):
        raise SettingError("Tests of whole terms hold only with no penalty: LeastSquares or GLM.")
    if result.cov is None:
        raise SettingError(
            "This model has no covariance: it has over 1,000 coefficients, was adjusted, or was "
            "saved by an earlier release."
        )
    schema, coef, dof = model.training.schema, model.estimates, result.dof or np.inf
    owners, cov = schema.owners[model.terms], result.cov.reshape(coef.size, coef.size)
    places, found = np.arange(coef.size).reshape(coef.shape), []
    # The classes' coefficients sum to zero, so the last adds nothing.
    sets = [places[:-1]] if model.loss.coupled else places[:, None]
    for name, outputs in zip(model.target_names, sets, strict=True):
        for owner in np.unique(owners):
            own = outputs[:, owners == owner].ravel()
            row = {"term": schema.columns[owner], "df": len(own)}
            row |= {"response": name} if len(sets) > 1 else {}
            if not np.isnan(size := wald(coef.ravel()[own], cov[np.ix_(own, own)])):
                df = len(own)
                chance = chdtrc(df, size) if np.isinf(dof) else fdtrc(df, dof, size / df)
                row |= {"statistic": size, "pvalue": float(chance)}
            found.append(row)
    return found


def wald(values: Vector, cov: Matrix) -> float:
    """NaN where the covariance cannot tell every direction, as with fewer clusters than terms."""
    if not np.all(cov.diagonal() > 0) or not np.isfinite(cov).all():
        return np.nan
    sds = np.sqrt(cov.diagonal())
    spreads, directions = np.linalg.eigh(cov / np.outer(sds, sds))
    return float((values / sds @ directions) ** 2 @ (1 / spreads)) if spreads[0] > FLAT else np.nan


def check_hazards(model: Model) -> list[dict[str, Any]]:
    if model.survival is None or model.survival.checks is None:
        raise SettingError("Proportional hazards are checked for a GLM of the family cox.")
    from scipy.special import chdtrc

    names = [*model.training.schema.columns, "(all)"]
    return [
        {"term": names[int(place)], "df": int(df)}
        | ({} if np.isnan(size) else {"statistic": size, "pvalue": float(chdtrc(df, size))})
        for place, df, size in model.survival.checks.tolist()
    ]
