"""From a search that has ended to a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector
from shrinkage.design import passes
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.base import Design
from shrinkage.design.routes.family import SurvivalDesign
from shrinkage.design.routes.objective import Objective
from shrinkage.design.summaries.margins import Margins
from shrinkage.design.workspace import Workspace
from shrinkage.errors import ShrinkageWarning, warn
from shrinkage.jobs.baseline import baseline_errors
from shrinkage.jobs.log_target import with_own_units
from shrinkage.jobs.recipe import HOLDING_OUT, Recipe
from shrinkage.jobs.sampled import error_sizes, tested_rows, with_sample
from shrinkage.jobs.scoring import has_exposure, scorecard_of
from shrinkage.jobs.survival import with_survival
from shrinkage.methods.base import Chosen, Description
from shrinkage.model.explanation.attribution import with_attribution
from shrinkage.model.fitted import Model, Predictions, Training
from shrinkage.model.parts.lazy import Lazy
from shrinkage.model.parts.path import Path
from shrinkage.runtime.threads import blas_for
from shrinkage.settings import Settings
from shrinkage.solvers.paths.null import null_deviance
from shrinkage.table.encoding.batch import Batch
from shrinkage.table.intake.family import AS_NUMBERS
from shrinkage.table.source import Source
from shrinkage.tuning.estimation import refitted, spliced
from shrinkage.tuning.search import Curve, Search
from shrinkage.tuning.trial import ErrorsAt, Trial

PLOTTED_ROWS = 1000
PLOTTED_NUMBERS = 50_000


@dataclass(frozen=True, eq=False)
class _Fit:
    """The chosen points of one path. With two arguments tuned, responses may differ in path."""

    trial: Trial
    description: Description
    coef: Matrix
    intercept: Vector
    df: Vector
    deviance: Vector
    errors: Matrix  # of the design's sample

    @staticmethod
    def of(curve: Curve, points: Index, compared: bool) -> "_Fit":
        assert curve.trial is not None
        with blas_for(np.inf):
            curve.trial.fit()  # where nothing was tuned, this is all the work
        with blas_for(curve.trial.design.work):
            return _Fit.at(curve.trial, points, curve.estimate.errors_at, compared)

    @staticmethod
    def at(trial: Trial, points: Index, errors_at: ErrorsAt | None, compared: bool) -> "_Fit":
        whole, each = trial.whole, np.arange(len(points))
        support, theta = trial.fits.coefficients.at(points[None])
        deviance = trial.deviance[points, each]
        chosen = Chosen(
            trial.design,
            whole,
            trial.grid,
            trial.fits,
            points,
            support,
            theta[:, 0],
            deviance,
            compared,
        )
        description = trial.method.describe(chosen)
        if description.final is None:
            support, beta = whole.units.coefficients(support, theta)
            coef = np.zeros((beta.shape[2], len(whole.units.centre)))
            coef[:, support], levels = beta[:, 0].T, trial.fits.coefficients.levels_at(points[None])
            intercept = (whole.units.intercepts(support, beta) + levels)[0]
        else:
            coef, intercept = np.ascontiguousarray(description.final[0].T), description.final[1]
        sample = trial.design.sample.batch
        shown = sample if trial.fits.solution else sample[:PLOTTED_ROWS]
        with blas_for(len(shown) * theta.size):
            errors = errors_at(points) if errors_at else trial.residuals(shown, points)
        errors = errors.clip(-1e100, 1e100)  # a mean that overflowed would leave no interval
        df = trial.df[points, each]
        if (solution := trial.fits.solution) is not None:
            cautions = solution.cautions(points[0]) + description.cautions
            df, description = trial.exact_df(points), replace(description, cautions=cautions)
        return _Fit(trial, description, coef + 0.0, intercept, df, deviance, errors)

    def with_responses(self, other: "_Fit", taken: Array) -> "_Fit":
        """This fit, but for some responses, which are taken from another."""
        return replace(
            self,
            coef=np.where(taken[:, None], other.coef, self.coef),
            intercept=np.where(taken, other.intercept, self.intercept),
            df=np.where(taken, other.df, self.df),
            deviance=np.where(taken, other.deviance, self.deviance),
            errors=np.where(taken, other.errors, self.errors),
            description=self.description.with_responses(other.description, taken),
        )


def assemble(
    recipe: Recipe,
    search: Search,
    workspace: Workspace,
    more: Sequence[ShrinkageWarning] = (),
    compared_as: str | None = None,
) -> Model:
    """The model at the point that the search chose. Any cautions are issued here, once each."""
    search, workspace, final = refitted(search, workspace)
    chosen, paths = search.chosen, search.paths
    curves = paths[chosen]
    points = chosen - paths.searchsorted(curves)
    first, *others = dict.fromkeys(curves.tolist())
    found = _Fit.of(search.curves[first], points * (curves == first), workspace.shared)
    for curve in others:
        taken = curves == curve
        found = found.with_responses(
            _Fit.of(search.curves[curve], points * taken, workspace.shared), taken
        )
    trial = found.trial
    if final and final is not trial:
        held_out = search.curves[first].estimate.errors_at
        found = _Fit.at(
            final, 0 * points, held_out and (lambda _: held_out(points)), workspace.shared
        )
    description = found.description

    by_topic: dict[object, ShrinkageWarning] = {}
    for caution in [*description.cautions, *trial.fits.cautions, *search.cautions(), *more]:
        by_topic.setdefault(caution.topic, caution)
    for caution in by_topic.values():
        caution.method = compared_as
        warn(caution)

    training = training_of(workspace, found.trial.whole, recipe.settings.family)
    one = training.one_dimensional
    terms = np.arange(found.coef.shape[1])
    if trial.method.reference_coded:
        terms = np.flatnonzero(~training.schema.references(recipe.settings.fit_intercept))
    axes = trial.method.checked_axes
    path = Path(
        axes[0].name if axes else "",
        trial.grid,
        np.array(trial.df[:, 0] if one else trial.df),
        trial.deviance[:, 0] if one else trial.deviance,
        trial.whole.units,
        terms if description.features is None else np.arange(len(trial.whole.units.centre)),
        trial.fits.coefficients.detached(),
    )
    if found.trial is not trial:
        path = spliced(path, points[0], found.trial, workspace.loss.exponential)
    model = Model(
        trial.method.name,
        recipe.arguments(),
        training,
        terms,
        found.coef,
        found.intercept,
        found.df,
        found.deviance,
        description.result.of_terms(terms),
        path,
        search.tuning(one),
        predictions_of(found.trial.design, found.errors, search.criterion),
        description.covariance,
        description.features,
        description.projection,
        tuple(caution.message for caution in by_topic.values()),
    )
    model = with_levels(model)
    if search.criterion == "cv":
        model = with_past(model, workspace, recipe.settings)
    if isinstance(trial.design, SurvivalDesign):
        model = with_survival(model, trial.design, found.errors[:, 0])
    model = with_sample(model, workspace.inputs, found.errors)
    sample = workspace.inputs.sample.batch
    return with_own_units(with_attribution(model, sample), sample, found.errors)


def with_levels(model: Model) -> Model:
    """With the intercept moved into the loss's own arguments, if they can hold it."""
    if not model.loss.has_levels:
        return model
    level, units = float(model.intercept[0]), model.path.units
    units = replace(units, response_centre=units.response_centre - level)
    return replace(
        model,
        training=replace(model.training, family=model.loss.shifted(-level).name),
        intercept=np.zeros(1),
        path=replace(model.path, units=units),
    )


def with_past(model: Model, workspace: Workspace, settings: Settings) -> Model:
    """Where the folds go forward in time, what is to be beaten is the past's mean."""
    if not workspace.folds.forward:
        return model
    errors, design = (
        baseline_errors(workspace, replace(settings, metric="deviance")),
        workspace.inputs,
    )
    past = np.average(errors, 0, [design.weights[test].sum() for _, test in design.splits()])
    return replace(model, training=replace(model.training, past_deviance=past))


def training_of(workspace: Workspace, whole: Problem, family: str | None) -> Training:
    source, margins = workspace.source, workspace.inputs.margins
    sds = np.sqrt(np.maximum(margins.squares, 0) / margins.weight)
    yes_or_no = bool(
        family is None and margins.binary[margins.width :].tolist() == [True] and sds[-1]
    )
    if (null := workspace.for_null()) is not workspace:
        whole = null.under_loss.whole(whole.scaling)
    counted = source.targets if source.target.classes and source.targets else ()
    return Training(
        source.schema,
        counted[:1] or source.targets,
        source.one_dimensional,
        margins.rows,
        margins.weight,
        margins.mean[: margins.width],
        sds[: margins.width],
        sds[margins.width :],
        tuple(dict.fromkeys([*source.notes, *[AS_NUMBERS] * yes_or_no])),
        source.target.loss.name,
        source.target.classes,
        source.offsets,
        null_deviance(whole) if isinstance(whole, Objective) else None,
        rates=source.target.loss.per_exposure and "exposure" in source.offsets,
        failures=counted[1] if counted[1:] else None,
        exposures=_exposures(source, margins),
        spectrum=source.encoder.rules.spectrum,
    )


def _exposures(source: Source, margins: Margins) -> Vector | None:
    """For a rating table, where they are not the weights already."""
    if not has_exposure(source) or not margins.binary[: margins.width].all():
        return None
    exposures: Vector = (
        passes.total(source, _exposed) if source.loaded is None else _exposed(source.loaded)
    )
    return exposures


def _exposed(batch: Batch) -> Vector:
    def of(block: Batch) -> Vector:
        assert block.offsets is not None
        exposure = block.row_weights * np.exp(block.offsets)
        return np.append(exposure @ block.inputs(), exposure.sum())

    return np.asarray(sum(map(of, batch.blocks())))


def predictions_of(design: Design, errors: Matrix, criterion: str | None) -> Predictions:
    """From the errors of the first sampled rows, with NaN where none was held out."""
    tested = tested_rows(errors)
    rows, errors = design.sample.batch[tested], errors[tested]
    shown = slice(min(PLOTTED_ROWS, max(PLOTTED_NUMBERS // errors.shape[1], 20)))
    loss, every_weight = design.source.target.loss, rows.row_weights
    actual, weights = rows[shown].responses, every_weight[shown]
    held_out = criterion is not None and (loss.quadratic or criterion in HOLDING_OUT)
    # Under squared error an offset is already out of y, so a share of y would mean nothing.
    plain, card = errors.shape[1] == 1 and not design.source.offsets, None
    if loss.additive and len(errors) and (plain or not loss.quadratic):
        cells = design.sample.cells[tested]
        folds = cells if criterion == "cv" and 2 * len(np.unique(cells)) < len(cells) else None
        card = scorecard_of(design.source, rows, rows.responses - errors, held_out, folds)
    return Predictions(
        actual,
        actual - errors[shown],
        held_out,
        weights if np.count_nonzero(weights != weights[:1]) else None,
        sizes=None if loss.classes else Lazy(partial(error_sizes, errors, every_weight)),
        scorecard=card,
    )
