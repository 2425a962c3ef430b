"""The estimators. Each only names its method's own arguments."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from shrinkage.arguments import (
    Blocks,
    Counts,
    Data,
    Direction,
    Errors,
    KernelChoice,
    Numbers,
    Penalties,
    Ranges,
    Values,
)
from shrinkage.arrays import Array
from shrinkage.errors import SettingError
from shrinkage.estimators.base import Regressor
from shrinkage.messages import Argument
from shrinkage.methods import (
    bayes,
    best_subset,
    debiased,
    glm,
    kernel_ridge,
    lasso,
    least_squares,
    pcr,
    pls,
    ridge,
    stepwise,
)
from shrinkage.model.parts.projection import Diagnosis
from shrinkage.model.prediction import new_rows, predicting


@dataclass(eq=False, repr=False)
class LeastSquares(Regressor):
    """Ordinary least squares: minimise Σ wᵢ(yᵢ − b₀ − xᵢ·β)².

    Where the rank is short it gives the smallest ‖θ‖, with a warning.

    Args:
        errors: The standard errors: `"classical"`; `"robust"` (HC1), for a spread that varies; or
            `"cluster"`, for rows that are alike within the `groups` given to `fit`. `"auto"` is
            clustered beside `groups` or `time`, robust where the spread is unequal or the weights
            are not whole, and otherwise classical.

    Attributes:
        stderr_: Standard errors of `coef_`; NaN for a term that depends on others.
        intercept_stderr_: That of the intercept.
        errors_: The kind that they are: `"classical"`, `"robust"` or `"cluster"`.
        errors_reason_: Where `"auto"` did not keep the classical ones, why.
        cov_: The covariance of `coef_` under those errors, for up to 1,000 coefficients: (terms,
            terms), or with several responses or classes (outputs, terms, outputs, terms).
        tvalues_: `coef_ / stderr_`.
        pvalues_: Two-sided, from Student's t.
        dof_: Its degrees of freedom: the rows less the coefficients, or the groups less one.
        sigma2_: The residual variance.
        rank_: Of the centred inputs.
        vif_: Each term's variance inflation factor.
        condition_: The condition number of the centred inputs, with unit columns.

    Examples:
        >>> import shrinkage as sh
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> model = sh.LeastSquares().fit(X, y)
        >>> [term for term, p in zip(model.terms_, model.pvalues_) if p < 0.001]
        ['sex', 'bmi', 'bp', 's5']
    """

    _: KW_ONLY
    errors: Errors = "auto"

    _method = least_squares.LeastSquares


@dataclass(eq=False, repr=False)
class GLM(Regressor):
    """A generalised linear model: minimise Σ wᵢℓ(yᵢ, offsetᵢ + b₀ + xᵢ·β), for the family's ℓ.

    Where no finite fit exists, a warning names the columns that separate the outcome. Under
    squared error this is `LeastSquares`, and has its attributes.

    Args:
        errors: The standard errors: `"classical"`, as in R's `glm`; `"robust"` (HC1), for a
            variance that is not the family's; or `"cluster"`, for rows that are alike within the
            `groups` of `fit`. `"auto"` is clustered beside `groups` or `time`; robust where counts
            or shares are overdispersed, the spread is unequal or the weights are not whole; and
            otherwise classical.

    Attributes:
        stderr_: Standard errors of `coef_`; NaN for a term that depends on others, or separates.
        intercept_stderr_: That of the intercept.
        errors_: The kind that they are: `"classical"`, `"robust"` or `"cluster"`.
        errors_reason_: Where `"auto"` did not keep the classical ones, why.
        cov_: The covariance of `coef_` under those errors, for up to 1,000 coefficients: (terms,
            terms), or with several responses or classes (outputs, terms, outputs, terms).
        cuts_stderr_: For ordered classes, the standard errors of `cuts_`.
        tvalues_: `coef_ / stderr_`.
        pvalues_: Two-sided: from the normal distribution, or for gamma and Tweedie Student's t.
        dof_: Of Student's t: infinite for the normal, and for clusters the groups less one.
        dispersion_: 1, or for gamma and Tweedie Pearson's estimate.
        rank_: Of the centred inputs.
        sigma2_: Under squared error, the residual variance.
        vif_: Under squared error, each term's variance inflation factor.
        condition_: Under squared error, the condition number of the inputs.

    Examples:
        >>> import shrinkage as sh
        >>> from sklearn.datasets import load_breast_cancer
        >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
        >>> model = sh.GLM(family="binomial").fit(X[["mean radius", "mean texture"]], y)
        >>> model.coef_.round(2).tolist()
        [-1.06, -0.22]
    """

    _: KW_ONLY
    errors: Errors = "auto"

    _method = glm.GLM


@dataclass(eq=False, repr=False)
class BestSubset(Regressor):
    """Minimise Σ wᵢ(yᵢ − b₀ − xᵢ·β)² over the sets of at most `size` columns.

    Branch and bound proves the set to be the best.

    Args:
        size: The number of columns. A text column counts once, and kept columns not at all.
            A number is fitted as it is, a sequence is tuned over, and None builds a grid.
        max_nodes: The budget of each search. The default is some seconds' worth: four million
            nodes up to 64 terms, fewer beyond, and none past 1,000. It is not spent on a search
            of over 40 columns that is forecast to need half as many again. A number given is.

    Attributes:
        size_: The size chosen.
        optimal_: False, with a warning, if the budget is too small for a proof.

    Examples:
        >>> import shrinkage as sh
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> sh.BestSubset(3).fit(X, y).selected_
        ['bmi', 'bp', 's5']
    """

    size: Counts = None
    _: KW_ONLY
    max_nodes: int | None = None

    _method = best_subset.BestSubset


@dataclass(eq=False, repr=False)
class Stepwise(Regressor):
    """Greedy selection: add, or drop, one column at a time to minimise Σ wᵢ(yᵢ − b₀ − xᵢ·β)².

    Args:
        size: The number of columns.
            A number is fitted as it is, a sequence is tuned over, and None builds a grid.
        direction: `"forward"` from no column, or `"backward"` from all.
        p_value: In place of `size`: add, or drop, by tests at this level: F tests, or for other
            families score tests to add and Wald's to drop, which allow for overdispersion and for
            weights that are not whole.

    Attributes:
        size_: The size chosen.

    Examples:
        >>> import shrinkage as sh
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> sh.Stepwise(2).fit(X, y).selected_
        ['bmi', 's5']
    """

    size: Counts = None
    _: KW_ONLY
    direction: Direction = "forward"
    p_value: Numbers = None

    _method = stepwise.Stepwise


@dataclass(eq=False, repr=False)
class Ridge(Regressor):
    """Ridge regression: minimise Σ wᵢ(yᵢ − b₀ − xᵢ·β)² + λΣθⱼ², where θⱼ = βⱼsⱼ.

    Give at most one of the penalty's three forms. All three come back.

    Args:
        lam: λ. A number is fitted as it is, a sequence is tuned over, and None builds a grid.
        bound: t, in the constraint Σθⱼ² ≤ t.
        df: The effective degrees of freedom.
        limits: Bounds on β by column, in your units, as in `{"price": (None, 0)}`. Each range
            holds 0.

    Attributes:
        lam_: λ, as given, tuned or implied.
        bound_: Σθⱼ² of the fit.
        singular_values_: Of the centred, scaled inputs, where the fit was made from them.

    Examples:
        >>> import shrinkage as sh
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> round(sh.Ridge(df=5).fit(X, y).lam_)
        253
    """

    lam: Numbers = None
    _: KW_ONLY
    bound: Numbers = None
    df: Numbers = None
    limits: Ranges = None

    _method = ridge.Ridge


@dataclass(eq=False, repr=False)
class BayesianRidge(Regressor):
    """The model y ~ N(b₀ + Xβ, σ²/w) and θ ~ N(0, τ²I), where θⱼ = βⱼsⱼ.

    The posterior mean is ridge: minimise Σ wᵢ(yᵢ − b₀ − xᵢ·β)² + λΣθⱼ², at λ = σ²/τ². Under
    another smooth `family` the evidence is Laplace's approximation, and σ² is the dispersion.

    Args:
        sigma2: σ². If None, it maximises the evidence. A sequence is tuned over.
        tau2: τ², likewise.
        blocks: In place of `tau2`: learn a τ² for each block of columns, which may be 0. A label
            for each column, a dict from names to labels, or `"columns"` for a block each.

    Attributes:
        sigma2_: σ², as given or found.
        tau2_: τ², as given or found. With `blocks`, a dict by block.
        block_df_: With `blocks`, each one's effective degrees of freedom.
        lam_: σ²/τ². Like `bound_` and `singular_values_`, it is not given with `blocks`.
        bound_: Σθⱼ² of the fit.
        coef_sd_: The posterior standard deviation of each coefficient.
        singular_values_: Of the centred, scaled inputs.

    Examples:
        >>> import shrinkage as sh
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> mean, sd = sh.BayesianRidge().fit(X, y).predict(X[:1], return_std=True)
        >>> round(mean[0]), round(sd[0])
        (203, 55)
    """

    sigma2: Numbers = None
    tau2: Numbers = None
    _: KW_ONLY
    blocks: Blocks = None

    _method = bayes.BayesianRidge

    def predict(  # type: ignore[override]
        self, X: Data, return_std: bool = False, offset: Values | None = None, **others: Any
    ) -> Array | tuple[Array, Array]:
        """The posterior mean, and with `return_std` a new response's standard deviation too."""
        if not return_std:
            return super().predict(X, offset, **others)
        model = self._fitted()
        if not model.loss.quadratic:
            raise SettingError(Argument("return_std"), " is for squared error.")
        sds: Array = new_rows.on_new_rows(
            model, X, lambda rows: predicting.predictive_sds(model, rows)
        )
        return super().predict(X, offset), model.shaped(sds, axis=1)


@dataclass(eq=False, repr=False)
class Lasso(Regressor):
    """The lasso: minimise Σ wᵢ(yᵢ − b₀ − xᵢ·β)² + λΣ|θⱼ|, where θⱼ = βⱼsⱼ.

    It is solved exactly, and checked against its optimality conditions.

    Args:
        lam: λ. A number is fitted as it is, a sequence is tuned over, and None builds a grid.
            `"knots"` tunes over the exact breakpoints of the path.
        bound: In place of `lam`: t, in the constraint Σ|θⱼ| ≤ t.
        positive: Allow no negative coefficient.
        relax: Refit the selected columns with no penalty, and tune that refit.
        joint: All the responses, or classes, select the same columns: the penalty is λΣ‖θⱼ‖.
        adaptive: Divide each term's penalty by the size of its θ in a tuned ridge fit, which is
            redone within every training set.
        limits: Bounds on β by column, in your units, as in `{"price": (None, 0)}`. Each range
            holds 0.

    Attributes:
        lam_: λ, as given, tuned or implied.
        bound_: Σ|θⱼ| of the fit.

    Examples:
        >>> import shrinkage as sh
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> sh.Lasso(rule="1se").fit(X, y).selected_
        ['bmi', 'bp', 's3', 's5']
    """

    lam: Penalties = None
    _: KW_ONLY
    bound: Numbers = None
    positive: bool = False
    relax: bool = False
    joint: bool = False
    adaptive: bool = False
    limits: Ranges = None

    _method = lasso.Lasso


@dataclass(eq=False, repr=False)
class ElasticNet(Regressor):
    """The elastic net: minimise Σ wᵢ(yᵢ − b₀ − xᵢ·β)² + λΣ|θⱼ| + λ₂Σθⱼ², where θⱼ = βⱼsⱼ.

    Args:
        lam: λ. A number is fitted as it is, a sequence is tuned over, and None builds a grid.
            `"knots"` tunes over the exact breakpoints of the path.
        ridge_lam: λ₂, likewise. By default both are tuned.
        positive: Allow no negative coefficient.
        relax: Refit the selected columns with no penalty, and tune that refit.
        joint: All the responses, or classes, select the same columns: the penalty is λΣ‖θⱼ‖.
        adaptive: Divide each term's penalty by the size of its θ in a tuned ridge fit, which is
            redone within every training set.
        limits: Bounds on β by column, in your units, as in `{"price": (None, 0)}`. Each range
            holds 0.

    Attributes:
        lam_: λ, as given or tuned.
        ridge_lam_: λ₂, as given or tuned. `path_` runs along λ at this value.
        bound_: Σ|θⱼ| of the fit.

    Examples:
        >>> import shrinkage as sh
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> sh.ElasticNet(20_000, ridge_lam=100).fit(X, y).selected_
        ['bmi', 'bp', 's5']
    """

    lam: Penalties = None
    ridge_lam: Numbers = None
    _: KW_ONLY
    positive: bool = False
    relax: bool = False
    joint: bool = False
    adaptive: bool = False
    limits: Ranges = None

    _method = lasso.ElasticNet


@dataclass(eq=False, repr=False)
class DebiasedLasso(Regressor):
    """Minimise Σ wᵢ(yᵢ − b₀ − xᵢ·β)² + λΣ|θⱼ|, then correct each β so that it can be tested.

    The correction comes from regressing each column on the others. It holds with more columns than
    rows, if few have an effect. With at least twice as many rows as terms, it gives least squares.

    `coef_` holds the corrected coefficients. Each is fair alone, but their errors add up, so
    `predict`, `intercept_` and `selected_` are those of the lasso.

    Args:
        lam: λ. A number is fitted as it is, and a sequence is tuned over. None sets it by theory,
            from the size of the noise, and standardises every term whatever `scale` says. Folds
            then serve only to measure the errors of predictions.

    Attributes:
        lam_: λ, as given, tuned or set by theory.
        lasso_coef_: The coefficients that predict.
        stderr_: Standard errors of `coef_`; NaN for a term that is a sum of others.
        errors_: Their kind: `"robust"`, or beside `groups` or `time` `"cluster"`. Where the fit is
            least squares they are its own, and so may be `"classical"`.
        errors_reason_: Where they are not classical, why.
        tvalues_: `coef_ / stderr_`.
        pvalues_: Two-sided, from Student's t. They are not corrected for the number of terms.
        dof_: Its degrees of freedom.
        sigma2_: The estimated variance of the noise.

    Examples:
        >>> import numpy as np
        >>> import shrinkage as sh
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(100, 300))
        >>> model = sh.DebiasedLasso().fit(X, X[:, 7] + rng.normal(size=100))
        >>> np.flatnonzero(model.pvalues_ < 0.05 / 300).tolist()
        [7]
    """

    lam: Numbers = None

    _method = debiased.DebiasedLasso


@dataclass(eq=False, repr=False)
class _Components(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Regressor):  # type: ignore[misc]
    n_components: Counts = None

    def transform(self, X: Data) -> Array:
        """(rows, components): the scores. `set_output` makes a frame of them."""
        return self.diagnose(X).scores

    @property
    def _n_features_out(self) -> int:
        return int(self.loadings_.shape[1])

    def diagnose(self, X: Data, level: float = 0.95) -> Diagnosis:
        """Each row's scores, T² and Q, with the limits that rows like the training rows keep to."""
        return predicting.diagnosis(self._fitted(), X, level)


@dataclass(eq=False, repr=False)
class PCR(_Components):
    """Principal components regression: minimise Σ wᵢ(yᵢ − b₀ − xᵢ·β)² within k directions.

    They are those along which the scaled inputs xⱼ/sⱼ vary most.

    Args:
        n_components: k.
            A number is fitted as it is, a sequence is tuned over, and None builds a grid.

    Attributes:
        n_components_: As given or tuned, and never past the rank.
        explained_: The share of the scaled inputs' variance in each component.
        loadings_: (terms, components), on the scaled inputs.

    Examples:
        >>> import shrinkage as sh
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> sh.PCR(2).fit(X, y).explained_.round(2).tolist()
        [0.4, 0.15]
    """

    _method = pcr.PCR


@dataclass(eq=False, repr=False)
class PLS(_Components):
    """Partial least squares: minimise Σ wᵢ(yᵢ − b₀ − xᵢ·β)² within k directions.

    They are those along which the scaled inputs xⱼ/sⱼ covary most with y. Several responses share
    them (PLS2).

    Args:
        n_components: k.
            A number is fitted as it is, a sequence is tuned over, and None builds a grid.

    Attributes:
        n_components_: As given or tuned, and never past the rank.
        explained_: The share of the scaled inputs' variance in each component.
        loadings_: (terms, components), on the scaled inputs.
        vip_: Each term's importance in the projection. Their squares average 1.

    Examples:
        >>> import shrinkage as sh
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> model = sh.PLS(2).fit(X, y)
        >>> model.terms_[model.vip_.argmax()]
        'bmi'
    """

    _method = pls.PLS


@dataclass(eq=False, repr=False)
class KernelRidge(Regressor):
    """Kernel ridge: minimise Σ wᵢ(yᵢ − b₀ − f(zᵢ))² + λ‖f‖², for centred inputs zⱼ = xⱼ/sⱼ.

    It has no coefficient for a column, and so no `coef_`, `terms_`, `selected_` or `keep`.

    Args:
        lam: λ. A number is fitted as it is, a sequence is tuned over, and None builds a grid.
        gamma: γ, likewise, for the kernels that have one.
        kernel: `"rbf"`, exp(−γ‖z − z′‖²); `"laplacian"`, exp(−γ‖z − z′‖₁); `"polynomial"`,
            (γ z·z′ + coef0)^degree; `"linear"`; `"precomputed"`, where X is the kernel matrix;
            or a function of two matrices of rows that returns their kernel matrix.
        degree: Of the polynomial kernel.
        coef0: Of the polynomial kernel.
        centers: Use this many Nyström features, for more rows than an n×n matrix allows.

    Attributes:
        lam_: λ, as given or tuned.
        gamma_: γ, as given or tuned. `path_` runs along λ at this value.
        dual_coef_: One for each training row or centre.

    Examples:
        >>> import shrinkage as sh
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> round(sh.KernelRidge(gamma=0.02).fit(X, y).score(X, y), 1)
        0.5
    """

    lam: Numbers = None
    gamma: Numbers = None
    _: KW_ONLY
    kernel: KernelChoice = "rbf"
    degree: int = 3
    coef0: float = 1.0
    centers: int | None = None

    _method = kernel_ridge.KernelRidge

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags
