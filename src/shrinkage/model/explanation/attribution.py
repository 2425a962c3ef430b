"""Which input column each term's part in η is credited to.

A term of one column is that column's, and a term of several is shared equally among them. But most
of year:area is only area again, by an amount that depends on when years began. So an interaction
first hands what its own factors' terms can say of it over to them.
"""

from dataclasses import replace
from functools import reduce
from itertools import combinations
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
    owned = list(map(range, schema.starts[:-1], schema.starts[1:]))
    used = {frozenset(terms[place].factors): place for place in model.selected.tolist()}
    columns = _columns(schema)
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
        transfers.append(_split(theirs, [columns[used[key]]] * len(theirs), -handed))
        transfers.append(_split(theirs, [columns[each] for each in schema.owners[theirs]], handed))
    profile = replace(model.profile, transfers=reduce(add, transfers) if transfers else None)
    shares, spreads = _shares(replace(model, profile=profile)), {}
    for place, name in enumerate(schema.used_inputs):
        own = np.flatnonzero(shares.columns == place)
        if name not in schema.raw.levels or sum(place in each for each in columns) > 1:
            part = centred(X[:, shares.terms[own]] @ shares.coef[own])
            spreads[name] = np.sqrt(column_squares(part))
    return replace(model, profile=replace(profile, column_spreads=spreads))


def _shares(model: Model) -> Shares:
    schema, transfers = model.training.schema, model.profile.transfers
    columns = _columns(schema)
    own = _split(np.arange(len(schema.terms)), [columns[x] for x in schema.owners], model.coef.T)
    return own if transfers is None else own + transfers


def _columns(schema: Schema) -> list[list[int]]:
    """For each of the schema's columns, the places of its sources."""
    places = {name: place for place, name in enumerate(schema.used_inputs)}
    return [[places[name] for name in names] for names in schema.sources]


def _split(terms: Index, columns: list[list[int]], coef: Matrix) -> Shares:
    """Each term in equal shares among its columns."""
    counts = np.array(list(map(len, columns)), int)
    flat = np.array([place for each in columns for place in each], int)
    return Shares(terms.repeat(counts), flat, (coef / counts[:, None]).repeat(counts, axis=0))
