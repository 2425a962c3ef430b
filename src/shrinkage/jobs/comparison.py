"""Several methods on the same folds, each judged by nested cross-validation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector, ratio
from shrinkage.catalogue import METHODS, title_of
from shrinkage.design.folds import make_folds
from shrinkage.design.leverage import check_rows
from shrinkage.design.routes.family import SurvivalDesign
from shrinkage.design.workspace import Workspace
from shrinkage.errors import (
    DataError,
    DataWarning,
    SettingError,
    TooLargeError,
    suggestion,
    warn,
)
from shrinkage.files.names import named_columns
from shrinkage.jobs.additive import Learner
from shrinkage.jobs.assembly import assemble, predictions_of
from shrinkage.jobs.baseline import baseline_errors
from shrinkage.jobs.log_advice import with_log_advice
from shrinkage.jobs.log_target import own_errors
from shrinkage.jobs.recipe import Recipe
from shrinkage.jobs.sampled import error_sizes, tested_rows
from shrinkage.jobs.scoring import in_own_units
from shrinkage.jobs.survival import with_survival
from shrinkage.jobs.verdicts import judged
from shrinkage.losses.base import Loss
from shrinkage.losses.binomial import Binomial
from shrinkage.messages import Argument, Either, Message, joined
from shrinkage.methods.base import Method, Room
from shrinkage.model.fitted import Model, Predictions
from shrinkage.model.parts.own_units import OwnUnits
from shrinkage.model.standings import Standings
from shrinkage.runtime.devices import HOST
from shrinkage.settings import Settings
from shrinkage.table.intake.family import Choosing
from shrinkage.table.intake.inputs import Inputs
from shrinkage.table.source import Source
from shrinkage.tuning.cross_validate import cross_validate
from shrinkage.tuning.estimation import settle
from shrinkage.tuning.nested import Nesting
from shrinkage.tuning.search import Search
from shrinkage.tuning.trial import ErrorsAt

DEFAULT_METHODS = ("ols", "subset", "ridge", "lasso", "pcr", "pls")
FOR_WORDS, MOST_UNSHRUNK_WORDS = ("ridge", "lasso", "pls"), 100
FOR_MANY_ROWS, MOST_REFITTED_ROWS = ("glm", "ridge", "lasso"), 100_000
ADDITIVE_ROWS, MOST_ADDITIVE_COLUMNS = range(500, 500_001), 100


@dataclass(frozen=True, eq=False)
class Plan:
    """What to compare. A method named by a string may be replaced if it cannot suit the data."""

    settings: Settings
    entries: Sequence[str | Recipe] = DEFAULT_METHODS
    unasked: bool = False  # the entries are the defaults, which the data may add to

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
        if self.unasked and not loss.quadratic:  # so with no note
            entries = list(dict.fromkeys(_for_loss(name, loss) for name in DEFAULT_METHODS))
        return Plan(self.settings.under(loss), entries, self.unasked)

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
    settle(workspace, plan.settings)
    nesting, notes = Nesting(workspace), list[str]()
    check_rows(workspace)
    if plan.unasked and len(workspace.source.schema.word_terms) > MOST_UNSHRUNK_WORDS:
        plan = replace(plan, entries=FOR_WORDS)
        notes.append(
            "Only ridge, the lasso and partial least squares were tried: with so many words the "
            "others are slow and overfit. They can be asked for by name."
        )
    elif plan.unasked and _is_dear_to_refit(workspace):
        plan = replace(plan, entries=FOR_MANY_ROWS)
        notes.append(
            "Left out forward, pcr and pls: under this family they refit every size in every "
            "fold, which takes minutes on so many rows. They can be asked for by name."
        )
    if plan.unasked and _suits_additive(plan.settings, workspace, notes):
        plan = replace(plan, entries=[*plan.entries, "additive"])
    found = list(_searches(plan, workspace, nesting, notes))
    if not found:
        raise SettingError("No method is left to compare. ", joined(" ", notes))
    names = _names([recipe.method.name for recipe, _ in found])
    entrants: dict[str, _Entrant] = {}
    for own in dict.fromkeys(_workspace_of(recipe, workspace) for recipe, _ in found):
        sharing = {
            name: each
            for name, each in zip(names, found, strict=True)
            if _workspace_of(each[0], workspace) is own
        }
        entrants |= _entrants(sharing, own, nesting if own is workspace else Nesting(own))
    entrants = {name: entrants[name] for name in names}
    models = {name: each.model for name, each in entrants.items()}
    by_fold, metric = (
        np.array([each.by_fold for each in entrants.values()]),
        plan.settings.own_metric,
    )
    for place, each in enumerate(entrants.values()):
        if units := each.model.own_units:
            by_fold[place] = _in_own_units(each.by_row(), units, metric, each.workspace, nesting)
    if units and units.rows < each.model.training.rows:
        notes.append(f"Errors in the target's own units are from a sample of {units.rows:,} rows.")
    for model in [each for each in models.values() if each.is_learnt][:1]:
        used = model.training.schema.inputs.dates.keys() - workspace.source.schema.inputs.dates
        if used and any(search for _, search in found):
            notes.append(Message("Only the additive model uses ", named_columns(sorted(used)), "."))
    notes += [
        f"{name} treats each spectrum by {', then '.join(map(str, spectrum.steps))}."
        for name, model in models.items()
        if (spectrum := model.training.spectrum)
        if spectrum is not workspace.source.encoder.rules.spectrum
    ]
    baseline = baseline_errors(workspace, plan.reading)[nesting.outer].mean(axis=1)
    standings = judged(models, by_fold, baseline, nesting.weights, notes)
    best = entrants[name := standings.best.method]
    if best.model.is_learnt:  # it tunes nothing on the folds, so its own figures are nested already
        return replace(standings, sample=best.model.sample), models
    models[name] = with_log_advice(best.model, best.workspace.inputs.sample.batch)
    return replace(standings, sample=_held_out(best.model, best.by_row(), best.workspace)), models


@dataclass(frozen=True, eq=False)
class _Entrant:
    model: Model
    by_fold: Vector  # the risk in each outer fold
    by_row: Callable[[], Matrix]  # the errors of the sampled rows
    workspace: Workspace


def _workspace_of(recipe: Recipe, shared: Workspace) -> Workspace:
    own = shared.variant(recipe.settings.preprocess, recipe.method.learns_terms)
    if not np.array_equal(own.design.rows, shared.design.rows):
        raise DataError(
            *("A date has gaps, so under ", Argument("missing", "drop"), " the additive model "),
            "would not have the same rows as the others. Drop those rows first.",
        )
    return own


def _entrants(
    found: dict[str, tuple[Recipe, Search | None]], workspace: Workspace, nesting: Nesting
) -> dict[str, _Entrant]:
    """Of the methods that share one reading of the rows."""
    searches = [search for _, search in found.values() if search]
    if not searches:
        return {name: _learnt(recipe, workspace, nesting) for name, (recipe, _) in found.items()}
    return {
        name: _Entrant(
            assemble(found[name][0], search, workspace, cautions, compared_as=name),
            errors.mean(axis=1),
            cache(partial(_nested_errors, search, points, workspace, nesting)),
            workspace,
        )
        for name, search, errors, points, cautions in zip(
            found, searches, *nesting.errors(searches), strict=True
        )
    }


def _learnt(recipe: Recipe, workspace: Workspace, nesting: Nesting) -> _Entrant:
    recipe = replace(recipe, settings=recipe.settings.with_own_gaps())
    model, risks, errors = Learner(recipe, workspace).fitted(every_fold=True)
    return _Entrant(model, risks[nesting.outer], lambda: errors, workspace)


def _is_dear_to_refit(workspace: Workspace) -> bool:
    rows, loss = workspace.design.margins.rows, workspace.source.target.loss
    return rows > MOST_REFITTED_ROWS and loss.smooth and not loss.quadratic


def _suits_additive(settings: Settings, workspace: Workspace, notes: list[str]) -> bool:
    """Whether it joins the default methods."""
    source, rows = workspace.source, workspace.design.margins.rows
    try:
        Recipe(METHODS["additive"].make(), settings)
    except SettingError:
        return False
    plain = source.schema.named and source.device is HOST
    plain &= settings.formula is None and not settings.preprocess
    if not plain or workspace.under_loss.responses > 1 or rows < ADDITIVE_ROWS.start:
        return False
    few = len(source.schema.inputs.columns) <= MOST_ADDITIVE_COLUMNS
    if source.loaded is not None and few and rows in ADDITIVE_ROWS:
        return np.array_equal(workspace.variant(None, True).design.rows, workspace.design.rows)
    how = Either("name 'additive' in methods.", "name additive in --methods.")
    notes.append(
        Message("Left out the additive model, for its cost on so large a table. To try it, ", how)
    )
    return False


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
    errors: Matrix, units: OwnUnits, metric: str | None, workspace: Workspace, nesting: Nesting
) -> Vector:
    """Each outer fold's error, for a target that was logged."""
    sample, splits, risks = workspace.inputs.sample, list(workspace.design.splits()), []
    for outer in nesting.outer:
        rows = np.flatnonzero(splits[outer].test[sample.cells])
        sizes = np.abs(np.subtract(*own_errors(units, sample.batch[rows], errors[rows])))
        losses = np.minimum(sizes, 1e70) ** (1 if metric == "mae" else 2)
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
) -> Iterator[tuple[Recipe, Search | None]]:
    """A method given by name may be replaced or left out, with a note. A learner has no search."""
    room = Room(workspace, plan.settings, nesting.fewest_rows, nesting.fewest_inner_rows)

    def searched(recipe: Recipe) -> tuple[Recipe, Search | None]:
        if recipe.method.learns_terms:
            return recipe, None
        return recipe, Search.run(
            recipe.method, recipe.settings, _workspace_of(recipe, workspace), "cv"
        )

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
