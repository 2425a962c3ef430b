"""Several methods on the same folds, each judged by nested cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import stdtrit

from shrinkage.arrays import Matrix, Vector
from shrinkage.design.folds import make_folds
from shrinkage.design.workspace import Workspace
from shrinkage.errors import SettingError, suggestion
from shrinkage.fitting import assemble
from shrinkage.methods.best_subset import EVERY_SIZE, BestSubset
from shrinkage.methods.catalogue import METHODS
from shrinkage.model.fitted import Model
from shrinkage.model.standings import Standing, Standings
from shrinkage.recipe import Recipe
from shrinkage.settings import Settings
from shrinkage.table.inputs import Inputs
from shrinkage.table.source import Source
from shrinkage.tuning.nested import Nesting
from shrinkage.tuning.search import Search
from shrinkage.tuning.trial import Trial, standard_error

DEFAULT_METHODS = ("ols", "subset", "ridge", "lasso", "pcr", "pls")
SUBSET_NODES = 20_000  # for all the rows; a training set may take five times as many


@dataclass(frozen=True, eq=False)
class Plan:
    """What to compare. A method named by a string may be replaced if it cannot suit the data."""

    settings: Settings
    entries: Sequence[str | Recipe] = DEFAULT_METHODS

    def __post_init__(self) -> None:
        if not self.entries:
            raise SettingError("methods is empty. Name at least one.")
        for entry in self.entries:
            if isinstance(entry, str) and entry not in METHODS:
                raise SettingError(
                    f"There is no method {entry!r}. {suggestion(entry, list(METHODS))}"
                )
            if isinstance(entry, Recipe) and entry.settings.criterion not in ("auto", "cv"):
                raise SettingError(
                    "compare tunes every method on its folds, so it cannot honour "
                    f'criterion="{entry.settings.criterion}".'
                )

    @property
    def reading(self) -> Settings:
        """The settings by which the one table that all the methods share is encoded."""
        own = (entry.settings for entry in self.entries if isinstance(entry, Recipe))
        intercept = all(settings.fit_intercept for settings in (self.settings, *own))
        return replace(self.settings, fit_intercept=intercept)

    def workspace(self, source: Source, seed: int) -> Workspace:
        return Workspace(source, make_folds(self.settings.cv, source, seed), seed, shared=True)


def compare(plan: Plan, inputs: Inputs) -> tuple[Standings, dict[str, Model]]:
    arrange = partial(plan.workspace, seed=plan.settings.draw_seed())
    return compare_on(plan, Workspace.open(inputs, plan.reading, arrange))


def compare_on(plan: Plan, workspace: Workspace) -> tuple[Standings, dict[str, Model]]:
    nesting, notes = Nesting(workspace), list[str]()
    recipes = _named(_suited(plan, workspace, nesting, notes))
    if not recipes:
        raise SettingError(f"No method is left to compare. {' '.join(notes)}")
    searches = [
        Search.run(each.method, each.settings, workspace, "cv") for each in recipes.values()
    ]
    errors, cautions = nesting.errors(searches)
    models = {
        name: assemble(recipe, search, workspace, more)
        for (name, recipe), search, more in zip(recipes.items(), searches, cautions, strict=True)
    }
    by_fold = errors.mean(axis=2)
    return Standings(_table(models, by_fold, nesting.weights), by_fold, tuple(notes)), models


def _table(models: dict[str, Model], by_fold: Matrix, weights: Vector) -> tuple[Standing, ...]:
    """A method is tied with the best unless a paired t test over the folds tells them apart."""
    risks = by_fold @ weights / weights.sum()
    best = int(np.argmax(risks <= risks.min() * (1 + 1e-10)))
    differences = np.maximum(risks - risks[best], 0)
    stderrs, paired = standard_error(by_fold.T), standard_error((by_fold - by_fold[best]).T)
    tied = differences <= stdtrit(len(weights) - 1, 0.975) * paired + 1e-10 * risks[best]
    columns = (values.tolist() for values in (risks, stderrs, differences, paired, tied))
    dfs = [float(np.mean(model.details["df"])) for model in models.values()]
    return tuple(Standing(*row) for row in zip(models, *columns, dfs, strict=True))


def _named(recipes: list[Recipe]) -> dict[str, Recipe]:
    named: dict[str, Recipe] = {}
    for recipe in recipes:
        twins = sum(other.method.name == recipe.method.name for other in named.values())
        named[recipe.method.name + (f"-{twins + 1}" if twins else "")] = recipe
    return named


def _suited(plan: Plan, workspace: Workspace, nesting: Nesting, notes: list[str]) -> list[Recipe]:
    recipes = []
    for entry in plan.entries:
        if isinstance(entry, Recipe):
            recipes.append(entry)
            continue
        method = METHODS[entry]()
        if entry in ("ols", "backward"):
            terms = int(method.stage(workspace, plan.settings)[1].used.sum())
            rows = nesting.fewest_rows if entry == "ols" else nesting.fewest_inner_rows
            if terms + plan.settings.fit_intercept >= rows:
                title = "least squares" if entry == "ols" else "backward selection"
                notes.append(
                    f"Left out {title} ({entry}): "
                    f"{terms:,} terms are too many for a training set of {rows:,} rows."
                )
                continue
        if isinstance(method, BestSubset):
            if _searchable(workspace, plan.settings):
                method = replace(method, max_nodes=5 * SUBSET_NODES)
            else:
                columns = len(workspace.source.schema.columns)
                notes.append(
                    f"Replaced best subset by forward selection: an exact search of these "
                    f"{columns:,} columns in every fold is beyond its budget."
                )
                if "forward" in plan.entries:
                    continue
                method = METHODS["forward"]()
        recipes.append(Recipe(method, plan.settings))
    return recipes


def _searchable(workspace: Workspace, settings: Settings) -> bool:
    terms = workspace.design.margins.width
    if len(workspace.source.schema.columns) > EVERY_SIZE or terms > 4 * EVERY_SIZE:
        return False
    probe = BestSubset(max_nodes=int(SUBSET_NODES * min(1, (EVERY_SIZE / terms) ** 2)))
    design, scaling = probe.stage(workspace, settings)
    return not Trial(probe, design, scaling, probe.grid(design.whole(scaling))).fits.cautions
