"""Weighted quantiles, and the spread that they give."""

import numpy as np

from shrinkage.arrays import Vector

NORMAL_QUARTILE = 0.6744897501960817


def quantile(values: Vector, weights: Vector, share: float) -> float:
    """The least value with that share of the weight at or below it, whatever the rounding."""
    return float(np.quantile(values, share * (1 - 1e-12), method="inverted_cdf", weights=weights))


def median(values: Vector, weights: Vector) -> float:
    return (quantile(values, weights, 0.5) - quantile(-values, weights, 0.5)) / 2


def robust_deviation(errors: Vector, weights: Vector) -> float:
    """From the median size of the errors. For normal ones it is the standard deviation."""
    return median(np.abs(errors), weights) / NORMAL_QUARTILE


def centre_and_spread(y: Vector, weights: Vector) -> tuple[float, float]:
    """The median, and a robust deviation that is above 0 however many values are the same."""
    centre = median(y, weights)
    if not (apart := y != centre).any():
        return centre, abs(centre) or 1.0
    return centre, robust_deviation(y[apart] - centre, weights[apart])
