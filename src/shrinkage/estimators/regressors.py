"""The estimators. Each only names its method's own arguments."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from shrinkage.arrays import Array
from shrinkage.estimators.base import Regressor
from shrinkage.methods import (
    bayes,
    best_subset,
    kernel_ridge,
    lasso,
    least_squares,
    pcr,
    pls,
    ridge,
    stepwise,
)
from shrinkage.model import new_rows, predicting
from shrinkage.model.projection import Diagnosis


@dataclass(eq=False, repr=False)
class LeastSquares(Regressor):
    """Ordinary least squares. Where the rank is short: the smallest ‖θ‖, with a warning.

    Attributes:
        stderr_: Standard errors of `coef_`; NaN for a term that depends on others.
        intercept_stderr_: That of the intercept.
        tvalues_: `coef_ / stderr_`.
        pvalues_: Two-sided, from Student's t.
        sigma2_: The residual variance.
        rank_: Of the centred inputs.
        vif_: Each term's variance inflation factor.
        condition_: The condition number of the centred inputs, with unit columns.
    """

    _method = least_squares.LeastSquares


@dataclass(eq=False, repr=False)
class BestSubset(Regressor):
    """The best set of at most `size` columns, proved so by branch and bound.

    Args:
        size: The number of columns. A text column counts once, and kept columns not at all.
        max_nodes: The budget of each search. The default is some seconds' worth: four million
            nodes up to 64 terms, fewer beyond, and none past 1,000.

    Attributes:
        size_: The size chosen.
        optimal_: False, with a warning, if the budget ended the search.
    """

    size: Any = None
    _: KW_ONLY
    max_nodes: int | None = None

    _method = best_subset.BestSubset


@dataclass(eq=False, repr=False)
class Stepwise(Regressor):
    """Greedy selection of columns.

    Args:
        size: The number of columns.
        direction: `"forward"` or `"backward"`.
        p_value: In place of `size`: add, or drop, by marginal F tests at this level.

    Attributes:
        size_: The size chosen.
    """

    size: Any = None
    _: KW_ONLY
    direction: str = "forward"
    p_value: Any = None

    _method = stepwise.Stepwise


@dataclass(eq=False, repr=False)
class Ridge(Regressor):
    """The penalty λΣθⱼ². Give at most one of its three forms; all three come back.

    Args:
        lam: λ.
        bound: t, in the constraint Σθⱼ² ≤ t.
        df: The effective degrees of freedom.

    Attributes:
        lam_: λ, as given, tuned or implied.
        bound_: Σθⱼ² of the fit.
    """

    lam: Any = None
    _: KW_ONLY
    bound: Any = None
    df: Any = None

    _method = ridge.Ridge


@dataclass(eq=False, repr=False)
class BayesianRidge(Regressor):
    """y ~ N(b₀ + Xβ, σ²) and θ ~ N(0, τ²I). The posterior mean is ridge at λ = σ²/τ².

    Args:
        sigma2: σ². If None, it maximises the evidence.
        tau2: τ². If None, it maximises the evidence.

    Attributes:
        sigma2_: σ², as given or found.
        tau2_: τ², as given or found.
        lam_: σ²/τ².
        coef_sd_: The posterior standard deviation of each coefficient.
    """

    sigma2: Any = None
    tau2: Any = None

    _method = bayes.BayesianRidge

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The posterior mean, and with `return_std` a new response's standard deviation too."""
        if not return_std:
            return super().predict(X)
        model = self._fitted()
        sds: Array = new_rows.on_new_rows(
            model, X, lambda rows: predicting.predictive_sds(model, rows)
        )
        return super().predict(X), model.shaped(sds, axis=1)


@dataclass(eq=False, repr=False)
class Lasso(Regressor):
    """The penalty λΣ|θⱼ|, solved exactly and checked against its optimality conditions.

    Args:
        lam: λ, or `"knots"` to tune over the exact breakpoints of the path.
        bound: In place of `lam`: t, in the constraint Σ|θⱼ| ≤ t.
        positive: Allow no negative coefficient.
        relax: Refit the selected columns by least squares, and tune that refit.

    Attributes:
        lam_: λ, as given, tuned or implied.
        bound_: Σ|θⱼ| of the fit.
    """

    lam: Any = None
    _: KW_ONLY
    bound: Any = None
    positive: bool = False
    relax: bool = False

    _method = lasso.Lasso


@dataclass(eq=False, repr=False)
class ElasticNet(Regressor):
    """The penalty λΣ|θⱼ| + λ₂Σθⱼ². By default both are tuned.

    Args:
        lam: λ, or `"knots"`.
        ridge_lam: λ₂.
        positive: Allow no negative coefficient.
        relax: Refit the selected columns by least squares, and tune that refit.

    Attributes:
        lam_: λ, as given or tuned.
        ridge_lam_: λ₂, as given or tuned. `path_` runs along λ at this value.
    """

    lam: Any = None
    ridge_lam: Any = None
    _: KW_ONLY
    positive: bool = False
    relax: bool = False

    _method = lasso.ElasticNet


@dataclass(eq=False, repr=False)
class _Components(Regressor):
    n_components: Any = None

    def diagnose(self, X: Any, level: float = 0.95) -> Diagnosis:
        """Each row's scores, T² and Q, with the limits that rows like the training rows keep to."""
        return predicting.diagnosis(self._fitted(), X, level)


@dataclass(eq=False, repr=False)
class PCR(_Components):
    """Least squares on the first principal components.

    Args:
        n_components: How many.

    Attributes:
        n_components_: As given or tuned, and never past the rank.
        explained_: The share of the scaled inputs' variance in each component.
        loadings_: (terms, components), on the scaled inputs.
    """

    _method = pcr.PCR


@dataclass(eq=False, repr=False)
class PLS(_Components):
    """Least squares on the first partial-least-squares directions. Responses share them (PLS2).

    Args:
        n_components: How many.

    Attributes:
        n_components_: As given or tuned, and never past the rank.
        explained_: The share of the scaled inputs' variance in each component.
        loadings_: (terms, components), on the scaled inputs.
        vip_: Each term's importance in the projection. Their squares average 1.
    """

    _method = pls.PLS


@dataclass(eq=False, repr=False)
class KernelRidge(Regressor):
    """The penalty λ‖f‖² on a function of the centred, scaled inputs z, with a free intercept.

    Args:
        lam: λ.
        gamma: γ, for the kernels that have one.
        kernel: `"rbf"`, exp(−γ‖z − z′‖²); `"laplacian"`, exp(−γ‖z − z′‖₁); `"polynomial"`,
            (γ z·z′ + coef0)^degree; `"linear"`; `"precomputed"`, where X is the kernel matrix;
            or a function of two matrices of rows that returns their kernel matrix.
        degree: Of the polynomial kernel.
        coef0: Of the polynomial kernel.
        centers: Use this many Nyström features, for more rows than an n×n matrix allows.

    Attributes:
        lam_: λ, as given or tuned.
        gamma_: γ, as given or tuned. `path_` runs along λ at this value.
        dual_coef_: One for each training row or centre, in place of `coef_`.
    """

    lam: Any = None
    gamma: Any = None
    _: KW_ONLY
    kernel: Any = "rbf"
    degree: int = 3
    coef0: float = 1.0
    centers: int | None = None

    _method = kernel_ridge.KernelRidge

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags
