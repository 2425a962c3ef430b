"""How the inputs and the predictions were spread in training, for seeing later rows drift."""

from dataclasses import replace

import numpy as np

from shrinkage.arrays import AnyMatrix, Index, Matrix, Vector
from shrinkage.model.fitted import Model
from shrinkage.model.parts.binning import Binning
from shrinkage.model.parts.lazy import Lazy
from shrinkage.model.parts.profile import Profile
from shrinkage.model.prediction.census import decoded, score_of
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.table.encoding.batch import Batch
from shrinkage.table.source import Source


def with_bands(
    profile: Profile, model: Model, source: Source, sample: Batch, terms: Index, inputs: AnyMatrix
) -> Profile:
    """`inputs` is a copy of these terms in the first sampled rows."""
    schema, fills, gaps = model.training.schema, source.fills, source.gaps
    if isinstance(schema, FormulaSchema):
        values = sample.raw[sample.rows]
        binnings = Lazy(lambda: _under_formula(schema, values))
    else:
        binnings = Lazy(lambda: _of_table(model, decoded(schema, terms, inputs, fills), gaps))
    own = model.profile.predictions or _of_predictions(model, terms, inputs)
    return replace(profile, binnings=binnings, predictions=own)


def _under_formula(schema: FormulaSchema, values: Matrix) -> dict[str, Binning]:
    found = dict(zip(schema.amounts, map(Binning.of_numbers, values.T), strict=False))
    for name, levels in schema.raw.levels.items():
        if shares := schema.shares(name):
            found[name] = Binning(np.array([*(shares.get(x, 0.0) for x in levels), 0.0]))
    return {name: found[name] for name in schema.raw.columns if name in found}


def _of_table(
    model: Model, values: dict[str, Vector], gaps: dict[str, float]
) -> dict[str, Binning]:
    """The means give a text's shares of all the rows, but by weight, and drift counts rows."""
    training, inputs, found = model.training, model.training.schema.inputs, {}
    for name in inputs.columns:
        if (levels := inputs.levels.get(name)) is None:
            if name in values:
                found[name] = Binning.of_numbers(values[name], gaps.get(name, 0.0))
        elif name in values and training.weight != training.rows:
            counts = np.bincount(values[name], minlength=len(levels) + 1)
            found[name] = Binning(counts / counts.sum())
        else:
            means = training.means[inputs.text_terms[name]]
            found[name] = Binning(np.r_[[1 - means.sum()] * (len(levels) - len(means)), means, 0])
    return found


def _of_predictions(model: Model, terms: Index, inputs: AnyMatrix) -> Lazy[Binning] | None:
    """From the copy if it holds every term that counts, and else from the plotted rows."""
    loss, plotted = model.loss, model.sample.predicted
    coef, intercept = model.coef, model.intercept
    copied = model.features is None and (
        len(terms) == coef.shape[1] or np.count_nonzero(coef[:, terms]) == np.count_nonzero(coef)
    )
    if not copied and (model.training.offsets or not len(plotted)):
        return None

    def made() -> Binning:
        with np.errstate(invalid="ignore", divide="ignore"):
            eta = inputs @ coef[:, terms].T + intercept if copied else loss.link(plotted)
        scores = score_of(eta, loss.coupled)
        return Binning.of_numbers(scores, 0.0, between=True)

    return Lazy(made)
