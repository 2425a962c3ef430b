"""The error of a model with no inputs, trained on the same folds as the others."""

from dataclasses import replace

import numpy as np

from shrinkage.arrays import Matrix, ratio
from shrinkage.design.workspace import Workspace
from shrinkage.jobs.scoring import own_responses
from shrinkage.methods.baseline import NoInputs
from shrinkage.settings import Settings
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.terms.formula import Transform
from shrinkage.tuning.search import Search


def baseline_errors(workspace: Workspace, settings: Settings) -> Matrix:
    """(splits, responses), by the metric. A log target's are in its own units."""
    schema = workspace.source.schema
    if isinstance(schema, FormulaSchema) and schema.transform:
        return _in_own_units(workspace, schema.transform, 1 if settings.own_metric == "mae" else 2)
    bare = replace(settings, keep=None, penalty_factor=None)
    by_split: Matrix = Search.run(NoInputs(), bare, workspace.for_null(), "cv").stacked("by_split")
    return by_split[:, 0]


def _in_own_units(workspace: Workspace, transform: Transform, power: int) -> Matrix:
    """With no inputs, smearing gives back the training rows' mean."""
    design, shift = workspace.inputs, transform == "log1p"
    y, offset = own_responses(design.sample.batch, transform)
    weights, sizes, errors = design.sample.batch.row_weights, np.exp(offset)[:, None], []
    for split in design.splits():
        train, test = (weights * cells[design.sample.cells] for cells in split)
        level = ratio(train @ ((y + shift) / sizes), train.sum())
        errors.append(ratio(test @ np.abs(y + shift - level * sizes) ** power, test.sum()))
    return np.array(errors)
