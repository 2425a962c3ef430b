"""Which input column each term's part in η is credited to.

A term of one column is that column's, and a term of several is shared equally among them. But most
of year:area is only area again, by an amount that depends on when years began. So an interaction
first hands what its own factors' terms can say of it over to them.
"""

from collections import Counter
from dataclasses import replace
from functools import reduce
from itertools import chain, combinations
from operator import add

import numpy as np

from shrinkage.arrays import (
    AnyMatrix,
    Array,
    Index,
    Matrix,
    column_squares,
    is_sparse,
    ratio,
    spans,
)
from shrinkage.model.fitted import Model
from shrinkage.model.parts.profile import Shares
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.table.cells.matrices import dense_rows
from shrinkage.table.cells.schema import Schema
from shrinkage.table.encoding.batch import Batch
from shrinkage.table.encoding.slopes import Sloped

MOST_ROWS, MOST_REGRESSED = 2000, 100


def column_parts(model: Model, X: AnyMatrix) -> Array:
    """(rows, the schema's `used_inputs`, outputs), for encoded rows."""
    training, shares = model.training, _shares(model)
    parts = np.zeros((X.shape[0], len(training.schema.used_inputs), len(model.coef)))
    if isinstance(X, Sloped):  # far too many terms to spell out for each row
        B = np.zeros((X.shape[1], *parts.shape[1:]))
        np.add.at(B, (shares.terms, shares.columns), shares.coef)
        B = B.reshape(len(B), -1)
        for span in spans(len(parts), 4 * B.shape[1]):
            parts[span] = (X[span] @ B - training.means @ B).reshape(parts[span].shape)
        return parts
    order = np.argsort(shares.columns, kind="stable")
    terms, coef = shares.terms[order], shares.coef[order]
    starts = np.searchsorted(shares.columns[order], np.arange(parts.shape[1]))
    for span in spans(X.shape[0], coef.size) if len(terms) else ():
        each = (dense_rows(X, span) - training.means)[:, terms, None] * coef
        parts[span] = np.add.reduceat(each, starts, axis=1)
    return parts


def with_attribution(model: Model, sample: Batch) -> Model:
    """With what a formula's coefficients alone do not tell of its columns' parts."""
    schema, rows = model.training.schema, sample[:MOST_ROWS]
    if not isinstance(schema, FormulaSchema) or model.features is not None or not schema.terms:
        return model
    X, weights = rows.inputs(), rows.row_weights / rows.row_weights.sum()
    X = X.tocsc() if is_sparse(X) else np.asfortranarray(X)

    def centred(values: Matrix) -> Matrix:
        weighted: Matrix = np.sqrt(weights)[:, None] * (values - weights @ values)
        return weighted

    terms, coef, transfers = schema.term_of, model.coef.T.copy(), list[Shares]()
    used = {frozenset(terms[place].factors): place for place in model.selected.tolist()}
    owned = {place: range(*schema.starts[place : place + 2]) for place in used.values()}
    for key in sorted(used, key=len, reverse=True):
        lower = (frozenset(each) for n in range(1, len(key)) for each in combinations(key, n))
        parents = [used[each] for each in lower if each in used]
        if not 0 < sum(len(owned[each]) for each in parents) <= min(MOST_REGRESSED, len(rows) / 4):
            continue
        own = np.array(owned[used[key]], int)
        theirs = np.array([term for each in parents for term in owned[each]])
        inputs = centred(dense_rows(X[:, theirs], slice(None)))
        sizes = ratio(1, np.sqrt(column_squares(inputs)))
        part = centred(X[:, own] @ coef[own])
        handed = np.linalg.lstsq(inputs * sizes, part, rcond=1e-9)[0] * sizes[:, None]
        coef[theirs] += handed
        transfers.append(_split(schema, theirs, np.full(len(theirs), used[key]), -handed))
        transfers.append(_split(schema, theirs, schema.owners[theirs], handed))
    profile = replace(model.profile, transfers=reduce(add, transfers) if transfers else None)
    shares, spreads = _shares(replace(model, profile=profile)), {}
    uses = Counter(chain.from_iterable(schema.sources))
    for place, name in enumerate(schema.used_inputs):
        own = np.flatnonzero(shares.columns == place)
        if name not in schema.raw.levels or uses[name] > 1:
            part = centred(X[:, shares.terms[own]] @ shares.coef[own])
            spreads[name] = np.sqrt(column_squares(part))
    return replace(model, profile=replace(profile, column_spreads=spreads))


def _shares(model: Model) -> Shares:
    schema, transfers = model.training.schema, model.profile.transfers
    own = _split(schema, np.arange(len(schema.terms)), schema.owners, model.coef.T)
    return own if transfers is None else own + transfers


def _split(schema: Schema, terms: Index, owners: Index, coef: Matrix) -> Shares:
    """Each term in equal shares among the sources of its owner, which is one of the `columns`."""
    places = {name: place for place, name in enumerate(schema.used_inputs)}
    sources = list(map(schema.sources.__getitem__, owners.tolist()))
    counts = np.fromiter(map(len, sources), int)
    flat = np.fromiter(map(places.__getitem__, chain.from_iterable(sources)), int)
    return Shares(terms.repeat(counts), flat, (coef / counts[:, None]).repeat(counts, axis=0))
