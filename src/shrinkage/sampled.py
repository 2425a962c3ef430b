"""What a model learns from the sampled rows: its inputs' spread, and a log target's own units."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from shrinkage.arrays import Matrix, Vector, column_squares, is_sparse, ratio
from shrinkage.messages import Message
from shrinkage.model.fitted import Model
from shrinkage.model.own_units import OwnUnits
from shrinkage.model.predicting import predictions
from shrinkage.model.profile import Profile
from shrinkage.table.batch import Batch
from shrinkage.table.formula_schema import FormulaSchema
from shrinkage.table.matrices import dense_rows
from shrinkage.terms.advice import with_log
from shrinkage.terms.formula import Transform, parse
from shrinkage.terms.logs import unlogged

RUG_ROWS, RUG_MARKS, MOST_RUGS = 500, 101, 50
LEAST_FAN_ROWS, FAN = 90, 1.5
MOST_REGRESSED = 100


def with_sample(model: Model, sample: Batch, errors: Matrix) -> Model:
    """`errors` are those of the first sampled rows, with NaN where none was held out."""
    schema = model.training.schema
    if model.features is None:
        model = replace(model, profile=_profile(model, sample))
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
    tested = np.flatnonzero(np.isfinite(errors).all(axis=1))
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
    plotted = replace(model.sample, actual=actual[shown], predicted=predicted[shown])
    return replace(model, own_units=units, sample=plotted)


def _of_fanning(model: Model, sample: Batch, errors: Matrix) -> str:
    """Where a positive target's errors grow with its predictions, its log may do better."""
    rows = np.flatnonzero(np.isfinite(errors[:, 0]))
    plain = model.loss.quadratic and not model.training.offsets and errors.shape[1] == 1
    in_tables = model.training.schema.named or isinstance(sample.X, np.ndarray)
    if not (plain and in_tables) or len(rows) < LEAST_FAN_ROWS:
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


def _profile(model: Model, sample: Batch) -> Profile:
    schema = model.training.schema
    if not isinstance(schema, FormulaSchema):
        terms = schema.numeric_terms if schema.levels else np.arange(len(schema.columns))
        if len(terms) > MOST_RUGS:
            sizes = (np.abs(model.coef).max(axis=0) * model.training.sds)[terms]
            terms = terms[np.sort(np.argpartition(-sizes, MOST_RUGS)[:MOST_RUGS])]
        values = dense_rows(sample[:RUG_ROWS].inputs(terms), slice(None))
        names = (schema.terms[term] for term in terms)
        return Profile(dict(zip(names, _rugs(values), strict=True)))
    columns = sample.raw[sample.rows].T
    rugs = {
        name: _rugs(own[:, None])[0]
        for name, values in zip(schema.amounts, columns, strict=False)
        if len(own := values[np.isfinite(values)])
    }
    return Profile(rugs, _spreads(model, schema, sample[: 4 * RUG_ROWS]))


def _rugs(values: Matrix) -> Matrix:
    ranks = np.linspace(0, len(values) - 1, min(len(values), RUG_MARKS)).round().astype(int)
    return np.sort(values.T.copy(), axis=1)[:, ranks]


def _spreads(model: Model, schema: FormulaSchema, rows: Batch) -> dict[str, Vector]:
    """Of the terms' parts in η, where the coefficients alone do not tell them.

    Most of year:area is only area again, by an amount that depends on when years began. So an
    interaction hands what its own factors' terms can say of it over to them.
    """
    terms, coef = schema.formula.terms, model.coef.T.copy()
    owned = np.split(np.arange(len(coef)), schema.starts[1:-1])
    used = {frozenset(terms[place].factors): place for place in model.selected.tolist()}
    roots, spreads = np.sqrt(rows.row_weights / rows.row_weights.sum())[:, None], {}
    X, changed = rows.inputs(), set[int]()
    X = X.tocsc() if is_sparse(X) else np.asfortranarray(X)

    def centred(values: Matrix) -> Matrix:
        weighted: Matrix = roots * (values - (roots**2 * values).sum(axis=0))
        return weighted

    for key in sorted(used, key=len, reverse=True):
        term, own = terms[used[key]], owned[used[key]]
        told = len(key) == 1 and (term.width == 1 or term.name in schema.levels)
        if told and used[key] not in changed:
            continue
        part = centred(X[:, own] @ coef[own])
        lower = (frozenset(each) for n in range(1, len(key)) for each in combinations(key, n))
        parents = [used[each] for each in lower if each in used]
        if 0 < sum(len(owned[place]) for place in parents) <= min(MOST_REGRESSED, len(rows) / 4):
            theirs = np.concatenate([owned[place] for place in parents])
            inputs = centred(dense_rows(X[:, theirs], slice(None)))
            sizes = ratio(1, np.sqrt(column_squares(inputs)))
            handed = np.linalg.lstsq(inputs * sizes, part, rcond=1e-9)[0] * sizes[:, None]
            coef[theirs] += handed
            part -= inputs @ handed
            changed.update(parents)
        spreads[term.name] = np.sqrt(column_squares(part))
    return spreads
