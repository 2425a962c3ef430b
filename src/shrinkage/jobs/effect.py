"""One column's effect beside many controls, by double machine learning (Chernozhukov, 2018)."""

import warnings
from dataclasses import replace

import numpy as np
from scipy.special import stdtr

from shrinkage.arrays import Array, Index, Vector
from shrinkage.errors import DataError, SettingError, ShrinkageWarning
from shrinkage.jobs import fitting
from shrinkage.jobs.recipe import Recipe
from shrinkage.jobs.study import Study, rows_of
from shrinkage.messages import Argument
from shrinkage.methods.base import Method
from shrinkage.model.effect import Estimate
from shrinkage.model.parts.intervals import t_multiple
from shrinkage.model.prediction import outcomes
from shrinkage.runtime.threads import parallel_map
from shrinkage.settings import Settings
from shrinkage.solvers.inference.sandwich import FEW
from shrinkage.table.intake.family import for_family
from shrinkage.table.intake.formulas import with_formula
from shrinkage.table.intake.inputs import Inputs

FOLDS = 5
LEAST_ROWS = 20
MOST_SPLITS, LEAST_SPLITS = 31, 3
SPLIT_ROWS = 3000  # splits times rows: with more rows, a split's own luck is less
DETERMINED = 0.95  # of the treatment's variance, on held-out rows


def estimate(study: Study, recipe: Recipe) -> Estimate:
    units, settings = study.units, _for_controls(recipe.method, recipe.settings)
    recipe, count = replace(recipe, settings=settings), int(units.max(initial=0)) + 1
    if len(units) < LEAST_ROWS or count < 2 * FOLDS:
        raise DataError(
            f"An effect needs {LEAST_ROWS} rows at least, in {2 * FOLDS} groups or more."
        )
    if not np.ptp(study.treatment):
        raise DataError(
            Argument("treatment"), " is the same in every row, so its effect cannot be told."
        )
    if not study.controls.shape[1]:
        raise DataError("No column is left to be a control. Fit least squares to the treatment.")
    splits = int(np.clip(SPLIT_ROWS // len(units), LEAST_SPLITS, MOST_SPLITS))
    rng = np.random.default_rng(settings.draw_seed())
    tests = [
        folds == fold
        for folds in (rng.permutation(count)[units] % FOLDS for _ in range(splits))
        for fold in range(FOLDS)
    ]
    with warnings.catch_warnings(action="ignore", category=ShrinkageWarning):
        found = parallel_map(lambda x: _held_out(study, recipe, x), tests, np.inf, "Fitting")
    residuals = np.reshape([each for each, _ in found], (splits, FOLDS, 2, -1)).sum(axis=1)
    coefs, variances = np.transpose([_slope(y, treatment, units) for y, treatment in residuals])
    coef = float(np.median(coefs))
    stderr, dof = float(np.sqrt(np.median(variances + (coefs - coef) ** 2))), count - 1
    left = np.median((residuals**2).mean(axis=2), axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        explained = 1 - left / np.var([study.y, study.treatment], axis=1)
        chance = float(2 * stdtr(dof, -abs(np.float64(coef) / stderr)))
    reach, groups = float(t_multiple(dof, 0.95)) * stderr, None if study.groups is None else count
    return Estimate(
        *(coef, stderr, coef - reach, coef + reach, chance, *study.names, study.step),
        *(recipe.method.name, len(units), study.controls.shape[1], groups, splits),
        (float(explained[0]), float(explained[1])),
        _cautions(explained[1], groups),
        tuple(dict.fromkeys([*study.notes, *found[0][1]])),
    )


def _for_controls(method: Method, settings: Settings) -> Settings:
    if not settings.loss.quadratic:
        raise SettingError("An effect is found under squared error, so give no family.")
    if settings.formula and settings.formula.rpartition("~")[0].strip():
        raise SettingError(Argument("formula"), " is for the controls here, so begin it with ~.")
    if settings.cv is None and settings.criterion == "auto" and method.checked_axes:
        settings = replace(settings, cv=FOLDS)
    # Every held-out row must be predicted, whatever gap or level it has.
    return settings if settings.missing == "mean" else replace(settings, missing="indicate")


def _held_out(study: Study, recipe: Recipe, test: Array) -> tuple[Array, tuple[str, ...]]:
    """(2, rows): what the controls leave of the target and the treatment; 0 in the other rows."""
    train, residuals = np.flatnonzero(~test), np.zeros((2, len(test)))
    X, new = rows_of(study.controls, train), rows_of(study.controls, np.flatnonzero(test))
    groups = None if study.groups is None else study.groups[train]
    for own, values in zip(residuals, (study.y, study.treatment), strict=True):
        inputs = Inputs(X, values[train], groups=groups)
        inputs = with_formula(inputs.keeping(recipe.settings.keep), recipe.settings.formula)
        model = fitting.fit(recipe, for_family(inputs, "gaussian"))
        own[test] = values[test] - outcomes.linear(model, new)[:, 0]
    return residuals, tuple(note for note in model.training.notes if note.startswith("Left out"))


def _slope(y: Vector, treatment: Vector, units: Index) -> tuple[float, float]:
    """Of one residual on the other, with its variance by the sandwich."""
    y, treatment = y - y.mean(), treatment - treatment.mean()
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = treatment / (treatment @ treatment)
    slope = shares @ y
    changes = np.bincount(units, shares * (y - slope * treatment))
    return float(slope), float(changes @ changes) * len(changes) / (len(changes) - 2)


def _cautions(explained: float, groups: int | None) -> tuple[str, ...]:
    determined = (
        f"The controls all but determine the treatment: they explain {explained:.1%} of it. "
        "The estimate rests on what little is left, and its interval may not hold."
    )
    few = f"With only {groups} groups, the standard error tends to be too small."
    return (determined,) * bool(explained > DETERMINED) + (few,) * ((groups or FEW) < FEW)
