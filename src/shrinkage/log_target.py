"""A target on the log scale: the way back to its own units, and when to suggest one."""

from dataclasses import replace
from functools import partial

import numpy as np

from shrinkage.arrays import Matrix, Vector
from shrinkage.messages import Message
from shrinkage.model.fitted import Model
from shrinkage.model.later import Later
from shrinkage.model.own_units import OwnUnits
from shrinkage.model.predicting import predictions
from shrinkage.sampled import error_sizes, tested_rows
from shrinkage.table.batch import Batch
from shrinkage.table.formula_schema import FormulaSchema
from shrinkage.terms.advice import with_log
from shrinkage.terms.formula import Transform, parse
from shrinkage.terms.logs import unlogged

LEAST_FAN_ROWS, FAN = 90, 1.5


def with_own_units(model: Model, sample: Batch, errors: Matrix) -> Model:
    """`errors` are those of the first sampled rows, with NaN where none was held out."""
    schema = model.training.schema
    if isinstance(schema, FormulaSchema) and schema.transform:
        return _in_own_units(model, schema.transform, sample, errors)
    if notice := _of_fanning(model, sample, errors):
        notes = (*model.training.notes, notice)
        return replace(model, training=replace(model.training, notes=notes))
    return model


def own_responses(rows: Batch, transform: Transform) -> tuple[Matrix, Vector]:
    """y in its own units, and the offset that was taken from its log."""
    offset = rows.raw[rows.rows][:, -1]
    return unlogged(rows.responses + offset[:, None], transform), offset


def own_errors(units: OwnUnits, rows: Batch, errors: Matrix) -> tuple[Matrix, Matrix]:
    """y and its prediction in y's units, from errors on the log scale."""
    y, offset = own_responses(rows, units.transform)
    return y, units.mean(rows.responses + offset[:, None] - errors)


def _in_own_units(model: Model, transform: Transform, sample: Batch, errors: Matrix) -> Model:
    weights = sample.row_weights / sample.row_weights.sum()
    fitted = [
        predictions(model, block.inputs()) for block in sample.blocks(terms=sample.X.shape[1])
    ]
    residuals = sample.responses - np.concatenate(fitted)
    smearing = weights @ np.exp(residuals.clip(max=300))
    if len(sample) < model.training.rows:
        # The residuals' first two moments are known for all the rows, and mend the sample's.
        mean = 0 if model.arguments["fit_intercept"] else weights @ residuals
        square = model.deviance / model.training.weight
        smearing *= np.exp(mean - weights @ residuals + (square - weights @ residuals**2) / 2)
    y, _ = own_responses(sample, transform)
    units = OwnUnits(transform, smearing, len(sample), weights @ (y - weights @ y) ** 2, smearing)
    tested = tested_rows(errors)
    actual, predicted = own_errors(units, sample[tested], errors[tested])
    with np.errstate(over="ignore", invalid="ignore"):
        training = weights @ np.subtract(*own_errors(units, sample, residuals)) ** 2
        units = replace(units, training_mse=training)
        if model.sample.held_out and len(tested) > 1:
            shares, squares = weights[tested] / weights[tested].sum(), (actual - predicted) ** 2
            mse = shares @ squares
            stderr = np.sqrt(shares**2 @ (squares - mse) ** 2)
            units = replace(units, held_out_mse=mse, held_out_stderr=stderr)
    shown = slice(len(model.sample.actual))
    sizes = Later(partial(error_sizes, actual - predicted, weights[tested]))
    plotted = replace(model.sample, actual=actual[shown], predicted=predicted[shown], sizes=sizes)
    return replace(model, own_units=units, sample=plotted)


def _of_fanning(model: Model, sample: Batch, errors: Matrix) -> str:
    """Where a positive target's errors grow with its predictions, its log may do better."""
    if len(errors) < LEAST_FAN_ROWS or errors.shape[1] > 1:
        return ""
    plain = model.loss.quadratic and not model.training.offsets
    in_tables = model.training.schema.named or isinstance(sample.X, np.ndarray)
    if not (plain and in_tables) or len(rows := tested_rows(errors)) < LEAST_FAN_ROWS:
        return ""
    every, y, errors = sample.responses, sample[rows].responses[:, 0], errors[rows, 0]
    if every.min() < 0 or np.mean(every == 0) > 0.2 or len(np.unique(y)) < 10:
        return ""
    sizes = np.abs(errors) * sample[rows].row_weights ** 0.5
    low, _, high = (sizes[third].mean() for third in np.array_split(np.argsort(y - errors), 3))
    # Beyond the chance spread of such a ratio, and beyond rounding.
    if not high > max(FAN, np.exp(8 / len(rows) ** 0.5)) * low > 1e-9 * y.mean():
        return ""
    text = model.arguments.get("formula")
    formula = with_log(parse(text) if text else None, model.target_names[0], not every.all())
    return Message(
        f"The errors fan out: in the highest third of the predictions they are {high / low:.1f} "
        "times those in the lowest. Try ",
        formula,
        ", which still predicts in the target's own units.",
    )
