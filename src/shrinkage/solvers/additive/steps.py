"""Which neighbouring bands to fuse: the best few flat steps, found exactly.

Each step costs the same whatever its height. The fused lasso charges by height, and so leaves a
rising curve as dozens of small steps.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from shrinkage.arrays import Index, Matrix, Vector, ratio

MOST_BANDS = 10
LEAST_SHARE = 0.005  # of the information, in a band


def rising(values: Vector, weights: Vector, sign: int) -> Vector:
    """The nearest values that never fall; or with a `sign` of −1, never rise."""
    weights = np.maximum(weights, 1e-12 * weights.max(initial=0) or 1.0)
    return np.asarray(isotonic_regression(values, weights=weights, increasing=sign > 0).x)


def band_starts(sums: Matrix, weights: Matrix, cost: float, sign: int) -> Index:
    """Of each step but the first. Both are (outputs, bands), and their ratio is a mean."""
    if sign:
        sums = weights * rising(ratio(sums[0], weights[0]), weights[0], sign)
    # [i, j] is of the bands from i up to j.
    running = (np.cumulative_sum(x, axis=1, include_initial=True) for x in (sums, weights))
    total, weight = (each[:, None] - each[:, :, None] for each in running)
    enough = weight.sum(axis=0) > LEAST_SHARE * weights.sum()
    gains = np.where(enough, ratio(total**2, weight).sum(axis=0) / 2 - cost, -np.inf)
    best, ends, previous = gains[0], [gains[0, -1]], []
    for _ in range(MOST_BANDS - 1):
        previous.append((options := best[:, None] + gains).argmax(axis=0))
        ends.append((best := options.max(axis=0))[-1])
    starts = [len(gains) - 1]
    for own in reversed(previous[: int(np.argmax(ends))]):
        starts.append(own[starts[-1]])
    return np.array(starts[:0:-1], int)
