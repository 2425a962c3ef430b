"""What a model learns from the sampled rows: its intervals, and its inputs' ranges.

Most of it waits until it is asked for, and works from a small copy of the rows.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from shrinkage.arrays import AnyMatrix, Index, Matrix, Vector, column_squares, ratio
from shrinkage.design.routes.base import Design
from shrinkage.jobs.training_bands import with_bands
from shrinkage.losses.base import Loss
from shrinkage.model.fitted import Model
from shrinkage.model.parts.bands import Bands, HeldOut
from shrinkage.model.parts.intervals import Covariance
from shrinkage.model.parts.lazy import Lazy
from shrinkage.model.parts.profile import Profile, Ranges
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.table.cells.matrices import dense_rows
from shrinkage.table.encoding.batch import Batch

MOST_COPIED, COPIED_NUMBERS, WHOLE_ROWS = 512, 2**18, 4096
MOST_RESPONSES = 20  # whose intervals may follow the inputs
RUG_MARKS, MOST_RUGS = 101, 50
LONGEST_STEP = 3.0  # in the log of a mean: past it, one Newton step is no guide


def with_sample(model: Model, design: Design, errors: Matrix) -> Model:
    """`errors` are those of the first sampled rows, with NaN where none was held out."""
    sample = design.sample.batch
    terms, inputs = copied_terms(model, sample)
    profile = _profile(model, sample, terms, inputs)
    return replace(
        model,
        profile=with_bands(profile, model, design.source, sample, terms, inputs),
        uncertainty=_uncertainty(model, design, errors, terms, inputs),
    )


def tested_rows(errors: Matrix) -> Index:
    return np.nonzero(np.isfinite(errors).all(axis=1))[0]


def error_sizes(errors: Matrix, weights: Vector) -> Matrix:
    """Each response's median absolute error, and then its mean."""
    if not len(errors):
        return np.full((2, errors.shape[1]), np.nan)
    sizes = np.abs(errors)
    median = np.quantile(sizes, 0.5, axis=0, weights=weights, method="inverted_cdf")
    return np.array([median, np.average(sizes, 0, weights)])


def foremost_terms(model: Model) -> Index:
    """Those that matter most, numbers before levels."""
    training, terms = model.training, np.arange(len(model.training.means))
    if len(terms) > MOST_COPIED:
        sizes = (
            np.abs(model.coef).max(axis=0) * training.sds if model.features is None else 0 * terms
        )
        sizes[training.schema.numeric_terms if training.schema.levels else terms[:0]] += sizes.max()
        terms = np.sort(np.argpartition(-sizes, MOST_COPIED)[:MOST_COPIED])
    return terms


def copied_terms(model: Model, sample: Batch) -> tuple[Index, AnyMatrix]:
    """The `foremost_terms`, and their values in the first rows."""
    if model.is_learnt or (model.features and model.features.kernel.name == "precomputed"):
        return np.arange(0), np.empty((len(sample), 0))
    terms = foremost_terms(model)
    whole = model.training.rows <= WHOLE_ROWS and len(sample) * len(terms) <= 4 * COPIED_NUMBERS
    rows = sample if whole else sample[: max(COPIED_NUMBERS // max(len(terms), 1), 1000)]
    return terms, rows.inputs(terms)


def _uncertainty(
    model: Model, design: Design, errors: Matrix, terms: Index, inputs: AnyMatrix
) -> Covariance | Bands | Lazy[Covariance | Bands] | None:
    """A fit with no penalty may do without held-out errors, since its own are little smaller."""
    theory, loss, training = model.uncertainty, model.loss, model.training
    assert not isinstance(theory, Lazy)
    held_out, unpenalised = model.sample.held_out, "errors" in model.arguments
    if theory is not None and not (
        unpenalised and (held_out or model.arguments["errors"] != "classical")
    ):
        return theory
    if loss.classes or not loss.additive or not (held_out or unpenalised):
        return theory
    tested = tested_rows(errors)
    spare = training.rows - model.df.max() - 1
    if len(tested) < 2 or not (held_out or spare > 0):
        return theory
    rows, errors = design.sample.batch[tested], errors[tested]
    actual, weights = rows.responses, rows.row_weights
    periods = design.sample.cells[tested] if design.folds.forward else None
    whole = inputs.shape == (training.rows, len(training.means)) and len(tested) == training.rows
    share = 1 - spare / training.rows

    def made() -> Covariance | Bands:
        used = slice(None if errors.shape[1] <= MOST_RESPONSES else 0)
        X = dense_rows(inputs, tested[tested < inputs.shape[0]])[:, used]
        means = (actual - errors).clip(1e-12 * actual.mean() if loss.logarithmic else -np.inf)
        if not held_out:
            means = _left_out(loss, actual, means, weights[:, None], X if whole else None, share)
        bands = Bands.of(HeldOut(actual, means, weights, terms[used], X, periods), loss)
        if theory is not None and not (bands.vary or bands.shortfall(0.9)):
            return theory
        return bands

    return Lazy(made)


def _left_out(
    loss: Loss, y: Matrix, means: Matrix, weights: Matrix, X: Matrix | None, share: float
) -> Matrix:
    """About what each mean would be had its row been left out: one Newton step from the fit.

    `share` is k/n, the average leverage. It serves for every row unless X holds all the inputs.
    """
    if not loss.logarithmic:
        return np.asarray(means - share / (1 - share) * (y - means))
    eta = loss.link(means)
    scores, variances = weights * loss.derivatives(eta, y)[0], weights * loss.information(eta)
    steps = share / (1 - share) * scores / variances.mean()
    if X is not None:
        X = X - X.mean(axis=0)
        X = np.sqrt(variances) * np.column_stack([np.ones(len(X)), X * ratio(1, X.std(axis=0))])
        left, values, _ = np.linalg.svd(X, full_matrices=False)
        leverages = column_squares(left[:, values > 1e-10 * values[0]].T)[:, None]
        steps = ratio(leverages * scores, variances * (1 - leverages).clip(1e-6))
    return loss.mean(eta - steps.clip(-LONGEST_STEP, LONGEST_STEP))


def _profile(model: Model, sample: Batch, terms: Index, inputs: AnyMatrix) -> Profile:
    schema, rows = model.training.schema, model.training.rows
    if isinstance(schema, FormulaSchema):
        values, names = sample.raw[sample.rows][:, :-1], schema.amounts
        measured = np.flatnonzero([name in schema.measured for name in names])
        places = np.array([schema.raw.columns.index(names[each]) for each in measured], int)
        return Profile(
            Lazy(partial(_rugs, names, values)),
            ranges=Lazy(lambda: Ranges.of(places, values[:, measured], rows)),
        )
    coef, sds = model.coef, model.training.sds

    def numbers() -> tuple[Index, Matrix]:
        numeric = np.isin(terms, schema.inputs.numeric_terms)
        return terms[numeric], dense_rows(inputs, slice(None))[:, numeric]

    def rugs() -> dict[str, Vector]:
        own, values = numbers()
        shown = np.argsort(-(np.abs(coef).max(axis=0) * sds)[own], kind="stable")[:MOST_RUGS]
        return _rugs([schema.terms[term] for term in own[shown]], values[:, shown])

    def ranges() -> Ranges:
        own, values = numbers()
        return Ranges.of(schema.owners[own], values, rows)

    return Profile({} if model.features else Lazy(rugs), ranges=Lazy(ranges))


def _rugs(names: Sequence[str], values: Matrix) -> dict[str, Vector]:
    known = (np.sort(column[np.isfinite(column)]) for column in values.T)
    return {
        name: own[np.linspace(0, len(own) - 1, min(len(own), RUG_MARKS)).round().astype(int)]
        for name, own in zip(names, known, strict=True)
        if len(own)
    }
