"""Several methods on the same folds, each judged by nested cross-validation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector, ratio
from shrinkage.catalogue import METHODS, title_of
from shrinkage.design.folds import make_folds
from shrinkage.design.leverage import check_rows
from shrinkage.design.routes.family import SurvivalDesign
from shrinkage.design.workspace import Workspace
from shrinkage.errors import DataWarning, SettingError, TooLargeError, suggestion, warn
from shrinkage.jobs.baseline import baseline_errors
from shrinkage.jobs.fitting import assemble, predictions_of
from shrinkage.jobs.log_advice import with_log_advice
from shrinkage.jobs.log_target import own_errors
from shrinkage.jobs.recipe import Recipe
from shrinkage.jobs.sampled import error_sizes, tested_rows
from shrinkage.jobs.scoring import in_own_units
from shrinkage.jobs.survival import with_survival
from shrinkage.jobs.verdicts import judged
from shrinkage.losses.base import Loss
from shrinkage.losses.binomial import Binomial
from shrinkage.messages import Argument, joined
from shrinkage.methods.base import Method, Room
from shrinkage.model.fitted import Model, Predictions
from shrinkage.model.parts.own_units import OwnUnits
from shrinkage.model.standings import Standings
from shrinkage.settings import Settings
from shrinkage.table.intake.family import Choosing
from shrinkage.table.intake.inputs import Inputs
from shrinkage.table.source import Source
from shrinkage.tuning.cross_validate import cross_validate
from shrinkage.tuning.nested import Nesting
from shrinkage.tuning.search import Search
from shrinkage.tuning.threshold import settle_threshold
from shrinkage.tuning.trial import ErrorsAt

DEFAULT_METHODS = ("ols", "subset", "ridge", "lasso", "pcr", "pls")


@dataclass(frozen=True, eq=False)
class Plan:
    """What to compare. A method named by a string may be replaced if it cannot suit the data."""

    settings: Settings
    entries: Sequence[str | Recipe] = DEFAULT_METHODS

    def __post_init__(self) -> None:
        if not self.entries:
            raise SettingError(Argument("methods"), " is empty. Name at least one.")
        for entry in self.entries:
            if isinstance(entry, str) and entry not in METHODS:
                raise SettingError(
                    f"There is no method {entry!r}. {suggestion(entry, list(METHODS))}"
                )
            if isinstance(entry, Recipe) and entry.settings.criterion not in ("auto", "cv"):
                raise SettingError(
                    "compare tunes every method on its folds, so it cannot honour ",
                    Argument("criterion", entry.settings.criterion),
                    ".",
                )

    @property
    def reading(self) -> Settings:
        """The settings by which the one table that all the methods share is encoded."""
        own = (entry.settings for entry in self.entries if isinstance(entry, Recipe))
        intercept = all(settings.fit_intercept for settings in (self.settings, *own))
        return replace(self.settings, fit_intercept=intercept)

    @property
    def choosing(self) -> Choosing:
        """A target of 0s and 1s stays numbers for an estimator that cannot take classes."""
        recipes = (entry for entry in self.entries if isinstance(entry, Recipe))
        return "binary" if all(takes_classes(x.method, x.settings) for x in recipes) else "text"

    def under(self, loss: Loss) -> "Plan":
        """With the family that a text target has chosen."""
        entries = [
            each if isinstance(each, str) else replace(each, settings=each.settings.under(loss))
            for each in self.entries
        ]
        if (
            tuple(self.entries) == DEFAULT_METHODS and not loss.quadratic
        ):  # unasked, so with no note
            entries = list(dict.fromkeys(_for_loss(name, loss) for name in DEFAULT_METHODS))
        return Plan(self.settings.under(loss), entries)

    def workspace(self, source: Source, seed: int) -> Workspace:
        return Workspace(source, make_folds(self.settings.cv, source, seed), seed, shared=True)


def takes_classes(method: Method, settings: Settings) -> bool:
    try:
        Recipe(method, settings.under(Binomial()))
    except SettingError:
        return False
    return True


def compare(plan: Plan, inputs: Inputs) -> tuple[Standings, dict[str, Model]]:
    arrange = partial(plan.workspace, seed=plan.settings.draw_seed())
    workspace = Workspace.open(inputs, plan.reading, arrange)
    if inputs.any_classes:
        warn(DataWarning(workspace.source.target.chosen_notice()))
    return compare_on(plan, workspace)


def compare_on(plan: Plan, workspace: Workspace) -> tuple[Standings, dict[str, Model]]:
    plan = plan.under(workspace.source.target.loss)
    settle_threshold(workspace, plan.settings)
    nesting, notes = Nesting(workspace), list[str]()
    check_rows(workspace)
    found = list(_searches(plan, workspace, nesting, notes))
    if not found:
        raise SettingError("No method is left to compare. ", joined(" ", notes))
    errors, points, cautions = nesting.errors([search for _, search in found])
    names = _names([recipe.method.name for recipe, _ in found])
    models = {
        name: assemble(recipe, search, workspace, more, compared_as=name)
        for name, (recipe, search), more in zip(names, found, cautions, strict=True)
    }
    by_fold = errors.mean(axis=2)

    @cache
    def by_row(place: int) -> Matrix:
        return _nested_errors(found[place][1], points[place], workspace, nesting)

    for place, ((_, search), model) in enumerate(zip(found, models.values(), strict=True)):
        if units := model.own_units:
            by_fold[place] = _in_own_units(by_row(place), units, search, workspace, nesting)
    if units and units.rows < model.training.rows:
        notes.append(f"Errors in the target's own units are from a sample of {units.rows:,} rows.")
    baseline = baseline_errors(workspace, plan.reading)[nesting.outer].mean(axis=1)
    standings = judged(models, by_fold, baseline, nesting.weights, notes)
    name = standings.best.method
    sample = _held_out(models[name], by_row(names.index(name)), workspace)
    models[name] = with_log_advice(models[name], workspace.inputs.sample.batch)
    return replace(standings, sample=sample), models


def _nested_errors(search: Search, points: Index, workspace: Workspace, nesting: Nesting) -> Matrix:
    """Of the sampled rows, each at the point that was chosen without its fold; or else NaN."""
    sample, paths = workspace.inputs.sample, search.paths

    @cache
    def along(curve: int) -> ErrorsAt:
        """A search keeps the errors of its best curves only."""
        kept = search.curves[curve].estimate.errors_at
        found = kept or cross_validate(nesting.trials(search)[curve]).errors_at
        assert found is not None
        return found

    @cache
    def errors_at(curve: int, own: tuple[int, ...]) -> Matrix:
        return along(curve)(np.array(own))

    splits, errors = list(workspace.design.splits()), None
    for outer, chosen in zip(nesting.outer, points, strict=True):
        rows, curves = splits[outer].test[sample.cells, None], paths[chosen]
        for curve in np.unique(curves).tolist():
            own = (chosen - paths.searchsorted(curve)) * (curves == curve)
            found = errors_at(curve, tuple(own.tolist()))
            errors = np.where(rows & (curves == curve), found, np.nan if errors is None else errors)
    assert errors is not None
    return errors


def _in_own_units(
    errors: Matrix, units: OwnUnits, search: Search, workspace: Workspace, nesting: Nesting
) -> Vector:
    """Each outer fold's error, for a target that was logged."""
    sample, splits, risks = workspace.inputs.sample, list(workspace.design.splits()), []
    for outer in nesting.outer:
        rows = np.flatnonzero(splits[outer].test[sample.cells])
        sizes = np.abs(np.subtract(*own_errors(units, sample.batch[rows], errors[rows])))
        losses = np.minimum(sizes, 1e70) ** (1 if search.settings.own_metric == "mae" else 2)
        weights = sample.batch[rows].row_weights
        risks.append(ratio(weights @ losses.mean(axis=1), weights.sum()))
    return np.array(risks)


def _held_out(model: Model, errors: Matrix, workspace: Workspace) -> Predictions:
    """What the headline says of the best method beside its risk, from the same nested folds."""
    design = workspace.under_loss
    found = predictions_of(design, errors, "cv")
    if isinstance(design, SurvivalDesign):
        return with_survival(replace(model, sample=found), design, errors[:, 0]).sample
    if units := model.own_units:
        rows = design.sample.batch[tested := tested_rows(errors)]
        actual, means = own_errors(units, rows, errors[tested])
        card = found.scorecard and in_own_units(rows, means, units.transform)
        return replace(found, sizes=error_sizes(actual - means, rows.row_weights), scorecard=card)
    return found


def _names(methods: Sequence[str]) -> list[str]:
    """A second lasso is "lasso-2"."""
    twins = [methods[:place].count(name) for place, name in enumerate(methods)]
    return [f"{name}-{n + 1}" if n else name for name, n in zip(methods, twins, strict=True)]


def _for_loss(name: str, loss: Loss) -> str:
    kind = METHODS[name].kind
    name = name if kind.any_family else kind.instead
    return name if loss.smooth or METHODS[name].kind.exact_quantiles else "lasso"


def _searches(
    plan: Plan, workspace: Workspace, nesting: Nesting, notes: list[str]
) -> Iterator[tuple[Recipe, Search]]:
    """A method given by name may be replaced or left out, with a note."""
    room = Room(workspace, plan.settings, nesting.fewest_rows, nesting.fewest_inner_rows)

    def searched(recipe: Recipe) -> tuple[Recipe, Search]:
        return recipe, Search.run(recipe.method, recipe.settings, workspace, "cv")

    standing_in: list[str] = []
    for entry in plan.entries:
        if isinstance(entry, Recipe):
            yield searched(entry)
            continue
        loss = plan.settings.loss
        if not loss.quadratic and (other := _for_loss(entry, loss)) != entry:
            why = (
                "has no exact quantile"
                if METHODS[entry].kind.any_family
                else "is for squared error"
            )
            notes.append(
                f"{title_of(entry).capitalize()} {why}, so "
                f"{title_of(other)} ({other}) stands in for it."
            )
            if other in plan.entries or other in standing_in:
                continue
            standing_in.append(entry := other)
        method = METHODS[entry].make()
        try:
            verdict = method.suited(room)
            notes += filter(None, [verdict.note])
            if verdict.method and (
                verdict.method.name == entry or verdict.method.name not in plan.entries
            ):
                method = verdict.method
                yield searched(Recipe(method, plan.settings))
        except TooLargeError as refusal:
            notes.append(method.left_out(refusal.message).note)
