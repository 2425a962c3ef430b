"""One column's effect beside many controls."""

from dataclasses import replace

from shrinkage.arguments import Data, Seed, Values
from shrinkage.errors import DataWarning, SettingError, warn
from shrinkage.estimators.base import Regressor
from shrinkage.estimators.regressors import Lasso
from shrinkage.jobs.effect import estimate
from shrinkage.jobs.study import Study
from shrinkage.messages import Argument
from shrinkage.model.effect import Estimate
from shrinkage.report.summary import Summary
from shrinkage.report.words.of_effect import effect_content
from shrinkage.runtime import memory
from shrinkage.table.intake.inputs import Inputs


class Effect(Estimate):
    """What `effect` returns."""

    def summary(self) -> Summary:
        """The estimate in words and a table."""
        return Summary.of(effect_content(self))


@memory.explained()
def effect(
    X: Data,
    y: Values,
    treatment: Values | int,
    *,
    estimator: Regressor | None = None,
    groups: Values | None = None,
    random_state: Seed = None,
) -> Effect:
    """Estimate one column's effect beside many controls, by double machine learning.

    The target and the treatment are each predicted from the controls, on held-out folds. One
    residual is regressed on the other, and the median is taken over several splits. The estimate
    is causal only if no confounder is missing.

    Args:
        X: The controls, and perhaps the treatment: a table, an array or a `scan`.
        y: The target, or its name: numbers, or two labels.
        treatment: A column's name or number, or its values: numbers, or two levels.
        estimator: What predicts from the controls. By default `Lasso()`; `Additive()` finds curves.
        groups: The rows of a group stay in one fold, and the standard error is clustered.
        random_state: Seeds the splits. By default it is the estimator's.

    Returns:
        The `coef`, `stderr`, `lower`, `upper` and `pvalue`, with a `summary()`.

    Examples:
        >>> import numpy as np, shrinkage as sh
        >>> X, noise = np.split(np.random.default_rng(0).normal(size=(2000, 12)), [10], axis=1)
        >>> dose = X[:, 0] + noise[:, 0]
        >>> round(sh.effect(X, 2 * dose + 3 * X[:, 0] + noise[:, 1], dose).coef, 1)
        2.0
    """
    if not isinstance(estimator := Lasso() if estimator is None else estimator, Regressor):
        raise SettingError(Argument("estimator"), " must be one of shrinkage's, like Lasso().")
    recipe = estimator._recipe()
    if random_state is not None:
        recipe = replace(recipe, settings=replace(recipe.settings, random_state=random_state))
    found = estimate(Study.of(Inputs(X, y, groups=groups), treatment), recipe)
    for caution in found.cautions:
        warn(DataWarning(caution))
    return Effect(**vars(found))
