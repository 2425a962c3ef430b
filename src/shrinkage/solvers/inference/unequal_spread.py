"""Whether the noise is larger in the rows that bear on some coefficient than it is elsewhere.

That, and not an unequal spread as such, is what makes a classical standard error too small.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from shrinkage.arrays import Array
from shrinkage.design.passes import Sums
from shrinkage.solvers.inference.dispersion import MATERIAL, SIGNIFICANCE
from shrinkage.solvers.inference.influence import LEAST_SLACK, Influence
from shrinkage.table.encoding.batch import Batch

LEAST_ROWS, MOST_NUMBERS = 2000, 2**17  # of the sample: so many rows find an excess of a sixth
NORMAL = 1e6  # degrees of freedom: a χ² with so many is not skewed


def has_unequal_spread(influence: Influence, sample: Batch) -> bool:
    """Breusch and Pagan's test, studentised, for each reading after the intercept.

    With c a row's effect on the reading, the squared residuals are set against c², as in White's
    test, and against c, which finds a spread that rises along a column far sooner.
    """
    readings, responses = influence.shape
    rows = sample[: max(LEAST_ROWS, MOST_NUMBERS // readings)]
    if len(rows) < len(sample):  # then leverages are slight, and half the work
        influence = replace(influence, factor=None)
    # An amount's residual is bounded below, so its deviance shows a wide spread far sooner. Where
    # most amounts are 0, the deviance follows the mean instead.
    loss = influence.loss
    skewed = loss.logarithmic and not loss.known_dispersion and bool(np.median(rows.responses))
    with np.errstate(all="ignore"):  # a term that is left out has no effects
        first, *others = (_sums(influence, block, skewed) for block in influence.blocks(rows))
        count, u, uu, c, cu, cc, ccu, ccc, cccc = sum(others, first).parts
        mean = u / count
        noise = uu / count - mean**2
        material = ccu > MATERIAL * cc * mean
        if not material.any():
            return False
        by_square = (ccu - cc * mean) / np.sqrt(noise * (cccc - cc**2 / count))
        by_value = (cu - c * mean) / np.sqrt(noise * (cc - c**2 / count))
        skew = np.sign(by_value) * ccc / cc**1.5
        chances = np.fmin(
            _tail(by_square, cc**2 / cccc), 4 * _tail(abs(by_value), skew.clip(0) ** -2.0)
        )
    return bool((chances[material] < SIGNIFICANCE / (np.count_nonzero(cc) * responses)).any())


def _sums(influence: Influence, block: Batch, skewed: bool) -> Sums:
    """Of powers of c, and of u, the squared and standardised residual."""
    effects, scores, variances, slack, copies = influence.parts(block, skewed)
    counts = copies * ((slack > LEAST_SLACK) & (variances > 0))
    u = scores**2 / np.maximum(variances * slack, 1e-300) * (counts > 0)
    beside = np.hstack([counts, counts * u])
    effects *= np.sqrt(variances)
    squares = effects * effects
    c, cc = (effects.T @ beside)[1:], (squares.T @ beside)[1:]
    effects *= squares
    squares *= squares
    return Sums(
        (
            *(counts.sum(), counts.T @ u, counts.T @ u**2),
            *(c[:, :1], c[:, 1:], cc[:, :1], cc[:, 1:]),
            *((effects.T @ counts)[1:], (squares.T @ counts)[1:]),
        )
    )


def _tail(z: Array, rows: Array) -> Array:
    """The chance of so large a standard score, for a sum of this many squared residuals."""
    rows = np.minimum(rows, NORMAL)
    return np.asarray(chdtrc(rows, np.maximum(rows + z * np.sqrt(2 * rows), 0)))
