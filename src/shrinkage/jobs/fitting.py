"""From a recipe and data to a model."""

from functools import partial

from shrinkage.design.leverage import check_rows
from shrinkage.design.workspace import Workspace
from shrinkage.jobs.additive import Learner
from shrinkage.jobs.assembly import assemble
from shrinkage.jobs.log_advice import with_log_advice
from shrinkage.jobs.recipe import Recipe
from shrinkage.model.fitted import Model
from shrinkage.table.intake.inputs import Inputs
from shrinkage.tuning.estimation import settle
from shrinkage.tuning.search import Search


def fit(recipe: Recipe, inputs: Inputs) -> Model:
    arrange = partial(recipe.workspace, seed=recipe.settings.draw_seed())
    inputs = inputs.to_learn_from() if recipe.method.learns_terms else inputs
    return fit_on(recipe, Workspace.open(inputs, recipe.settings, arrange))


def fit_on(recipe: Recipe, workspace: Workspace) -> Model:
    recipe = recipe.for_target(workspace.source)
    if recipe.method.learns_terms:
        return Learner(recipe, workspace).fitted()[0]
    criterion = recipe.criterion(workspace.source)
    settle(workspace, recipe.settings, by_pilot=criterion is not None)
    search = Search.run(recipe.method, recipe.settings, workspace, criterion)
    check_rows(workspace)
    return with_log_advice(assemble(recipe, search, workspace), workspace.inputs.sample.batch)
