"""A measure's 95% interval, from its standard error."""

from statistics import NormalDist

import numpy as np

from shrinkage.model.parts.scorecard import Measure

Z = NormalDist().inv_cdf(0.975)


def plain(value: float, stderr: float, low: float = -np.inf, high: float = np.inf) -> Measure:
    ends = np.clip([value - Z * stderr, value + Z * stderr], low, high)
    return float(value), float(ends[0]), float(ends[1])


def of_positive(value: float, stderr: float) -> Measure:
    """On the log scale, where a mean of skewed values is nearer to normal."""
    if not 0 < stderr < value:
        return plain(value, stderr)
    factor = float(np.exp(Z * stderr / value))
    return float(value), float(value) / factor, float(value) * factor


def of_share(share: float, rows: float) -> Measure:
    """Wilson's, which has a width even at 0 and 1."""
    middle = (rows * share + Z**2 / 2) / (rows + Z**2)
    reach = Z * np.sqrt(max(rows * share * (1 - share), 0) + Z**2 / 4) / (rows + Z**2)
    return float(share), float(max(middle - reach, 0)), float(min(middle + reach, 1))
