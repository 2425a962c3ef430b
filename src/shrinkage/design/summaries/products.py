"""The summary of one block of rows: its cross-products, or its triangle."""

from collections.abc import Iterable
from math import prod

import numpy as np

from shrinkage.arrays import Matrix, column_squares, is_sparse
from shrinkage.design.summaries import centring
from shrinkage.design.summaries.centring import Centred
from shrinkage.design.summaries.margins import Margins
from shrinkage.design.summaries.moments import Moments, Triangle
from shrinkage.runtime.devices import HOST, beside, is_on_device
from shrinkage.runtime.threads import checkpoint
from shrinkage.table.encoding.batch import Batch

FEW_NUMBERS = 2048
DENSE_ENOUGH = 0.08  # of the entries: then BLAS is quicker despite the zeros


def moments_of(block: Batch, ready: Centred | None = None) -> Moments:
    """`ready` holds the inputs, if they have been centred already."""
    if is_sparse(block.X) and block.X.nnz < DENSE_ENOUGH * prod(block.X.shape):
        return _sparse_moments(block)
    if block.device is not HOST:
        return _on_device(block)
    if ready:
        return _of_runs(block, [ready])
    if len(block) * (block.X.shape[1] + block.Y.shape[1]) <= FEW_NUMBERS:
        return _of_few_numbers(block)
    # Few enough rows to stay in cache, and enough that adding costs little beside multiplying.
    width = block.X.shape[1]
    step = max(2**17 // max(width, 1), min(width**2 // 100, 4096))
    return _of_runs(block, centring.centred_runs(block.X, block.rows, block.row_weights, step))


def triangle_of(block: Batch, ready: Centred | None = None) -> Triangle:
    inputs = ready or centring.centred(block.X, block.rows, block.row_weights)
    Y, responses = centred_responses(block)
    margins = inputs.margins(block.row_weights, column_squares(inputs.values))
    return Triangle.of(margins.beside(responses), np.hstack([inputs.values, Y]))


def centred_responses(block: Batch, there: bool = False) -> tuple[Matrix, Margins]:
    weights = block.row_weights
    if there or is_on_device(block.Y):
        responses = centring.centred_on_device(block.on_device("Y"), block.on_device("weights"))
    else:
        responses = centring.centred(block.Y, block.rows, weights)
    return responses.values, responses.margins(weights, column_squares(responses.values))


def _on_device(block: Batch) -> Moments:
    """The products with many responses stay there."""
    (Y, responses), weights = centred_responses(block, True), block.row_weights
    inputs = centring.centred_on_device(block.device_inputs(), block.on_device("weights"))
    X = inputs.values
    gram = np.asarray(X.T @ X)
    margins = inputs.margins(weights, gram.diagonal()).beside(responses)
    return Moments(margins, gram, beside(block.Y, X.T @ Y))


def _of_few_numbers(block: Batch) -> Moments:
    """Here the calls cost more than the arithmetic, so the responses go along with the inputs."""
    both, weights = np.concatenate([block.dense(), block.responses], axis=1), block.row_weights
    anchor, weight = np.sort(both, axis=0)[len(both) // 2], float(weights.sum())
    binary = (both == (both == 1)).all(axis=0)
    both -= anchor
    offset = weights @ both / weight
    both -= offset
    both *= np.sqrt(weights)[:, None]
    products, width = both.T @ both, block.X.shape[1]
    margins = Margins(len(both), weight, width, anchor, offset, products.diagonal(), binary)
    return Moments(margins, products[:width, :width].copy(), products[:width, width:].copy())


def _of_runs(block: Batch, runs: Iterable[Centred]) -> Moments:
    """Each run is centred on its own mean, so the scatter between the runs is added last."""
    (Y, responses), weights = centred_responses(block), block.row_weights
    done, starts = list[Centred](), [0]
    gram = cross = np.empty(0)
    for run in runs:
        checkpoint()
        X, start = run.values, starts[-1]
        own = Y[start : start + X.shape[0]]
        if done:
            gram += X.T @ X
            cross += X.T @ own
        else:
            gram, cross = X.T @ X, X.T @ own
        done.append(run)
        starts.append(start + X.shape[0])
    if len(done) > 1:
        totals, offsets = np.add.reduceat(weights, starts[:-1]), np.array([r.offset for r in done])
        offset, binary = totals @ offsets / totals.sum(), np.all([r.binary for r in done], axis=0)
        between, run = offsets - offset, run._replace(offset=offset, binary=binary)
        cross += between.T @ np.add.reduceat(np.sqrt(weights)[:, None] * Y, starts[:-1])
        between *= np.sqrt(totals)[:, None]
        gram += between.T @ between.copy()
    return Moments(run.margins(weights, gram.diagonal()).beside(responses), gram, cross)


def _sparse_moments(block: Batch) -> Moments:
    weights, raw = block.row_weights, block.inputs()
    X, anchor = centring.shifted(raw, weights)
    offset = weights @ X / weights.sum()
    X = X.tocsr()
    X = centring.with_data(X, X.data * np.sqrt(weights).repeat(np.diff(X.indptr)))
    gram = (X.T @ X).toarray() - weights.sum() * np.outer(offset, offset)
    Y, responses = centred_responses(block)
    inputs = Centred(X, anchor, offset, centring.sparse_binary(raw))
    return Moments(inputs.margins(weights, gram.diagonal()).beside(responses), gram, X.T @ Y)
