"""How much each term and each input column moves the predictions."""

import numpy as np

from shrinkage.arrays import Matrix, Vector, ratio
from shrinkage.model.fitted import Model


def effects(model: Model) -> Matrix:
    """(responses, all terms): the change in η for one standard deviation of a term."""
    return model.coef * model.training.sds


def importance(model: Model) -> Vector:
    """Of each term."""
    return _pooled(model, np.abs(effects(model)))


def column_importance(model: Model) -> Vector:
    """The spread of each used input's part in the predictions, whichever level is its reference."""
    training, schema = model.training, model.training.schema
    if not schema.terms:
        return np.empty(0)
    text = np.array([column in schema.levels for column in schema.columns])[schema.owners]
    shares = training.means * text
    squares, means = (
        np.add.reduceat(values, schema.starts[:-1], axis=1)
        for values in (model.coef**2 * np.where(text, shares, training.sds**2), model.coef * shares)
    )
    spreads = np.sqrt(np.maximum(squares - means**2, 0))
    for name, own in model.profile.spreads.items():
        spreads[:, schema.columns.index(name)] = own
    # A column's terms are taken to be uncorrelated, unless the sample has measured their sum.
    variances = dict.fromkeys(schema.used_inputs, np.zeros(len(spreads)))
    for names, own in zip(schema.sources, spreads.T, strict=True):
        variances |= {name: variances[name] + (own / len(names)) ** 2 for name in names}
    variances |= {name: own**2 for name, own in model.profile.column_spreads.items()}
    return _pooled(model, np.sqrt(list(variances.values())).T)


def _pooled(model: Model, spreads: Matrix) -> Vector:
    """The mean over the responses, each in its own standard deviations."""
    units = model.training.response_sds[:, None] if model.loss.quadratic else 1.0
    pooled: Vector = ratio(spreads, units).mean(axis=0)
    return pooled


def columns_that_matter(model: Model) -> list[str]:
    """Those with a tenth of the importance of the foremost. A kernel's all count."""
    names = model.training.schema.used_inputs
    if model.features is not None:
        return list(names)
    sizes = column_importance(model)
    return [names[place] for place in np.flatnonzero(sizes > 0.1 * sizes.max(initial=0))]
