"""The estimator that finds its own terms."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from shrinkage.arguments import Family, Missing, Monotone, Pairs, Shape
from shrinkage.estimators.base import Regressor
from shrinkage.methods import additive


@dataclass(eq=False, repr=False)
class Additive(Regressor):
    """An additive model of a raw table: η = offset + b₀ + Σ f(xⱼ) + Σ f(xⱼ, xₖ).

    Each f is a small table: a curve through up to 64 knots, an effect for each level, or a date's
    trend and rhythms. They minimise Σ wᵢ·deviance(yᵢ, ηᵢ) + Σ λⱼ·roughness(fⱼ), and each λ is
    learnt by the evidence, so nothing is tuned. A gap has an effect of its own, unless `missing`
    is `"drop"` or `"error"`.

    Args:
        pairs: `"auto"`, the greatest number to find, or a list of pairs of names.
        monotone: `"up"` or `"down"`, by name, for numbers and ordered categories. Such a column
            joins no pair.
        shape: `"smooth"`, or `"steps"` to give each number a few flat bands, for a `rating_table`
            or a `scorecard`.

    Attributes:
        pairs_: The pairs in use, the strongest first.
        table_df_: The degrees of freedom of each column's table, and then of each pair's.
        table_sd_: The standard deviation of each one's part in η.
        effect_sd_: (1 or classes, terms): the posterior's standard deviation for each of `coef_`.

    Examples:
        >>> import shrinkage as sh
        >>> from sklearn.datasets import make_friedman1
        >>> X, y = make_friedman1(2000, noise=1, random_state=0)
        >>> sh.Additive().fit(X, y).pairs_
        [('x0', 'x1')]
    """

    family: Family = None
    pairs: Pairs = "auto"
    monotone: Monotone = None
    shape: Shape = "smooth"
    _: KW_ONLY
    missing: Missing = "indicate"

    _method = additive.Additive

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = False
        return tags
