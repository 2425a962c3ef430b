"""A target on the log scale: the way back to its own units, and the errors in them."""

from dataclasses import replace
from functools import partial

import numpy as np

from shrinkage.arrays import Matrix, Vector
from shrinkage.jobs.sampled import copied_terms, error_sizes, tested_rows
from shrinkage.jobs.scoring import in_own_units, own_responses
from shrinkage.model.fitted import Model
from shrinkage.model.parts.lazy import Lazy
from shrinkage.model.parts.own_units import OwnUnits, Smearing
from shrinkage.model.parts.smearing import following_spread, smearing_of
from shrinkage.model.parts.spread import PREDICTION
from shrinkage.model.prediction.predicting import predictions
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.table.cells.matrices import dense_rows
from shrinkage.table.encoding.batch import Batch

MOST_RESPONSES = 20  # whose smearing may follow the spread


def own_errors(units: OwnUnits, rows: Batch, errors: Matrix) -> tuple[Matrix, Matrix]:
    """y and its prediction in y's units, from errors on the log scale."""
    y, offset = own_responses(rows, units.transform)
    eta = rows.responses - errors
    inputs = (
        dense_rows(rows.inputs(np.array(units.terms, int)), slice(None))
        if units.terms
        else eta[:, :0]
    )
    return y, units.mean(eta + units.excess(eta, inputs) + offset[:, None])


def with_own_units(
    model: Model, sample: Batch, errors: Matrix, fitted: Matrix | None = None
) -> Model:
    """`errors` are those of the first sampled rows, with NaN where none was held out.

    `fitted` is their η, where the sample does not hold the terms.
    """
    schema = model.training.schema
    if not isinstance(schema, FormulaSchema) or not (transform := schema.transform):
        return model
    weights = sample.row_weights / sample.row_weights.sum()
    if fitted is None:
        blocks = sample.blocks(terms=sample.X.shape[1])
        fitted = np.concatenate([predictions(model, block.inputs()) for block in blocks])
    residuals = sample.responses - fitted
    smearing, by_spread = _smearings(model, sample, residuals, weights)
    if len(sample) < model.training.rows:
        # The residuals' first two moments are known for all the rows, and mend the sample's.
        mean = 0 if model.arguments["fit_intercept"] else weights @ residuals
        square = model.deviance / model.training.weight
        smearing *= np.exp(mean - weights @ residuals + (square - weights @ residuals**2) / 2)
    y, _ = own_responses(sample, transform)
    units = OwnUnits(
        transform,
        smearing,
        len(sample),
        weights @ (y - weights @ y) ** 2,
        smearing,
        by_spread=by_spread,
    )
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
    sizes = Lazy(partial(error_sizes, actual - predicted, weights[tested]))
    plotted = replace(model.sample, actual=actual[shown], predicted=predicted[shown], sizes=sizes)
    card = plotted.scorecard and in_own_units(sample[tested], predicted, transform)
    return replace(model, own_units=units, sample=replace(plotted, scorecard=card))


def _smearings(
    model: Model, sample: Batch, residuals: Matrix, weights: Vector
) -> tuple[Vector, tuple[Smearing | None, ...]]:
    levels = np.array([smearing_of(each, weights) for each in residuals.T])
    if residuals.shape[1] > MOST_RESPONSES:
        return levels, ()
    terms, inputs = copied_terms(model, sample)
    inputs, found = dense_rows(inputs, slice(None)), list[Smearing | None]()
    first = slice(len(inputs))
    shares, fitted = weights[first] / weights[first].sum(), (sample.responses - residuals)[first]
    for response, own in enumerate(residuals[first].T):
        sources = dict(zip(terms.tolist(), inputs.T, strict=True)) | {
            PREDICTION: fitted[:, response]
        }
        level, smearing = following_spread(own, shares, sources) or (None, None)
        if level is not None:  # the rest of the sample tells of the level too
            levels[response] *= level / smearing_of(own, shares)
        found.append(smearing)
    return levels, tuple(found) if any(found) else ()
