"""Duan's smearing: how far exp(η) falls short of the mean, from the residuals of the log."""

from collections.abc import Mapping

import numpy as np

from shrinkage.arrays import Vector
from shrinkage.losses.ranks import centre_and_spread
from shrinkage.model.parts.own_units import Smearing
from shrinkage.model.parts.spread import spread_of

WILD_DEVIATIONS, WILD_SHARE, MOST_WILD = 5, 0.01, 0.005
KNOTS = 17
MATERIAL = 0.03  # a smaller difference between rows' means is not worth its noise


def smearing_of(residuals: Vector, weights: Vector) -> float:
    """The mean of exp(residual), in which no wild row has a say. The weights sum to 1."""
    return float(weights @ np.exp(_tamed(residuals, weights, 1.0)))


def following_spread(
    residuals: Vector, weights: Vector, sources: Mapping[int, Vector]
) -> tuple[float, Smearing] | None:
    """The average row's smearing, and how a row's own differs; None if it hardly does.

    The residuals are taken to have one shape, at a scale that varies with the `sources`.
    """
    spread = spread_of(residuals - weights @ residuals, sources, power=1)
    if not spread.bends:
        return None
    scales, centre = spread.at(sources), weights @ residuals
    pivots = _tamed((residuals - centre) / scales, weights, scales)
    knots = np.linspace(np.log(scales.min()), np.log(scales.max()), KNOTS)
    # No row is given a larger residual than any row had.
    highest = (pivots * scales).max()
    values = np.log(np.exp(np.minimum(np.outer(np.exp(knots), pivots), highest)) @ weights)
    if np.ptp(np.interp(np.quantile(np.log(scales), [0.01, 0.99]), knots, values)) < MATERIAL:
        return None
    average = np.log(weights @ np.exp(np.interp(np.log(scales), knots, values)))
    return float(np.exp(centre + average)), Smearing(spread, knots, values - average)


def _tamed(pivots: Vector, weights: Vector, scales: Vector | float) -> Vector:
    """A row is wild if it is far above the rest, has few like it, and alone would move the mean."""
    centre, deviation = centre_and_spread(pivots, weights)
    few = min(max(int(MOST_WILD * len(pivots)), 2), len(pivots) // 4)
    fence = max(centre + WILD_DEVIATIONS * deviation, np.partition(pivots, -few - 1)[-few - 1])
    capped = np.minimum(pivots, fence)
    sizes, usual = (np.exp(np.minimum(each * scales, 300)) for each in (pivots, capped))
    wild = weights * (sizes - usual) > WILD_SHARE * (weights @ usual)
    return np.minimum(np.where(wild, capped, pivots), 300 / scales)
