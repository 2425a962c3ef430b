"""How sure each entry of each table is."""

from collections.abc import Callable
from functools import partial

import numpy as np

from shrinkage.arrays import Array, Matrix, ratio
from shrinkage.solvers.additive.smoother import Block

MOST_JOINT = 400  # directions
MOST_ROWS = 4000


def variances_of(block: Block, information: Matrix) -> Callable[[], Array]:
    """What gives the variance in every slot. It holds a few of the rows at most."""
    stack, apart = block.stack, block.posterior
    if block.is_pairs or len(stack.members) == 1:
        return partial(np.asarray, stack.tables(apart, squared=True))
    rows = np.random.default_rng(0).permutation(information.shape[1])[:MOST_ROWS]
    each = zip(information[:, rows], block.evidence.information, apart, strict=True)
    joint = partial(_joint, stack.axes.padded[0], stack.places[:, rows], block.prior)
    outputs = list(each)
    return lambda: np.array([joint(*output) for output in outputs])[..., None]


def _joint(
    bases: Array, places: Array, prior: Matrix, weights: Array, information: Matrix, apart: Matrix
) -> Matrix:
    """Correlated columns can stand in for each other, so their leading directions go together."""
    df = (information * apart).ravel()
    leading = np.sort(np.argsort(-df)[: min(MOST_JOINT, np.count_nonzero(df))])
    tables, directions = np.unravel_index(leading, apart.shape)
    along, slots = bases[tables, :, directions], np.arange(bases.shape[1])
    Z = np.array([np.interp(places[x], slots, own) for x, own in zip(tables, along, strict=True)])
    Z = Z.reshape(len(leading), len(weights))
    Z = (Z - ratio(Z @ weights, weights.sum())[:, None]) * np.sqrt(weights)
    seen = (information * prior).ravel()[leading]
    Z *= np.sqrt(ratio(seen, np.einsum("ij,ij->i", Z, Z)))[:, None]
    precision = Z @ Z.T
    np.fill_diagonal(precision, seen + 1)
    covariance, along = np.linalg.inv(precision), along * np.sqrt(prior.ravel()[leading, None])
    rest = apart.copy()
    rest.flat[leading] = 0
    found: Matrix = np.einsum("tsd,td->ts", bases**2, rest)
    np.add.at(found, tables, (covariance * (tables == tables[:, None])) @ along * along)
    return found
