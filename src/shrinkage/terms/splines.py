"""A natural cubic spline as a straight line and some curves, from the smoothest to the roughest."""

import numpy as np

from shrinkage.arrays import Matrix, Vector
from shrinkage.terms.quantiles import Histogram

SHAPING_POINTS = 500


def knots_of(histogram: Histogram, df: int) -> Vector:
    """At even quantiles, as R's are. Where ties would join two, at those of different values."""
    shares = np.linspace(0, 1, df + 1)
    if len(histogram.counts) <= df + 1:
        return histogram.values()
    knots = histogram.quantiles(shares)
    if not np.all(np.diff(knots) > 0):
        knots = np.unique(
            np.append(np.quantile(histogram.values(), shares[:-1]), histogram.greatest)
        )
    return knots


def curves_of(histogram: Histogram, knots: Vector) -> Matrix:
    """Each curve's weights on the `ramps`. With a line and a constant they span the splines.

    Over the data they are uncorrelated with each other and with the line. Their spreads fall as
    those of a smoothing spline's directions do, so that Σβ² measures roughness.
    """
    if len(knots) < 3:
        return np.zeros((0, 3 * len(knots) - 1))
    low, reach = knots[0], knots[-1] - knots[0]
    places = (knots - low) / reach
    widths = np.diff(places)
    bends, cardinal = _cardinal(widths)
    points = histogram.quantiles((np.arange(SHAPING_POINTS) + 0.5) / SHAPING_POINTS)
    rows = (cardinal @ ramps(np.r_[(points - low) / reach, places], places)).T
    rows[:, 0] += 1
    root = np.linalg.qr(rows / len(rows) ** 0.5, mode="r")
    line = np.column_stack([np.ones_like(places), places])
    values = np.linalg.solve(root, np.linalg.qr(root @ line, mode="complete")[0][:, 2:])
    # Bends are measured knot by knot, so that a skewed column's crowded end is no stiffer.
    bends = bends * (widths[:-1] * widths[1:])[:, None]
    values = values @ np.linalg.svd(bends @ values)[2][::-1].T
    values *= np.where(values[-1] < 0, -0.5, 0.5) * (3 / (2 * np.arange(len(knots) - 2) + 3)) ** 2
    curves: Matrix = values.T @ cardinal
    curves[:, -2:] /= reach
    return curves


def _cardinal(widths: Vector) -> tuple[Matrix, Matrix]:
    """Of the natural splines that are 1 at one knot and 0 at the others.

    Their second derivatives at the inner knots, and their weights on the `ramps`.
    """
    rises, h = np.diff(np.eye(len(widths) + 1), axis=0), widths[:, None]
    inner = np.diag(widths[1:-1], 1)
    coupling = (inner + inner.T) / 6 + np.diag(widths[:-1] + widths[1:]) / 3
    bends = np.linalg.solve(coupling, np.diff(rises / h, axis=0))
    every = np.pad(bends, [(1, 1), (0, 0)])
    squares, cubes = every[:-1] * h**2 / 2, np.diff(every, axis=0) * h**2 / 6
    linear = rises - squares - cubes
    ends = linear[0] / h[0], (linear + 2 * squares + 3 * cubes)[-1] / h[-1]
    return bends, np.vstack([linear, squares, cubes, *ends]).T


def ramps(x: Vector, knots: Vector) -> Matrix:
    """t, t² and t³ as t goes from 0 to 1 between each two knots; then how far x is beyond the ends.

    So a curve is 0 at the first knot, and straight outside the knots. Unlike truncated powers,
    these lose no digits where knots are crowded.
    """
    count = len(knots) - 1
    found = np.empty((3 * count + 2, len(x)))
    shares, squares, cubes = found[:-2].reshape(3, count, len(x))
    np.subtract(x, knots[:-1, None], out=shares)
    shares *= 1 / np.diff(knots)[:, None]
    np.clip(shares, 0, 1, out=shares)
    np.square(shares, out=squares)
    np.multiply(shares, squares, out=cubes)
    np.minimum(x - knots[0], 0, out=found[-2])
    np.maximum(x - knots[-1], 0, out=found[-1])
    return found
