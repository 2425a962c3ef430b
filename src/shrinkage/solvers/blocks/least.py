"""The least of a quadratic with shaped tolls, in every lane."""

import numpy as np

from shrinkage.arrays import Matrix, Vector
from shrinkage.design.sweeps.curvature import Curvature
from shrinkage.solvers.blocks.factors import Dense
from shrinkage.solvers.blocks.products import by_products
from shrinkage.solvers.blocks.shaped import Shaped
from shrinkage.solvers.budget import MOST_FACTORED, MOST_PRODUCTS, products_worth

FEW = 100  # coordinates: so few that all may as well take part


def least(
    curvature: Curvature,
    tolls: Shaped,
    start: Matrix,
    slope: Matrix,
    goal: Vector,
    relative: bool = False,
) -> Matrix:
    """`goal` is for each violation over its column's norm, or is `relative` to that at `start`.

    Coordinates that were far from moving at first may be left for another call.
    """
    B, slope, diagonal = start.copy(), slope.copy(), curvature.diagonal().astype(float)
    diagonal = np.maximum(diagonal, 1e-20 * diagonal.max(axis=0) * relative + 1e-250)
    excess = tolls.violation(B, slope) * ~tolls.anchored
    if relative:
        goal = goal * (excess / np.sqrt(diagonal)).max(axis=0)
    counts = np.count_nonzero((B != 0) | (excess > 0), axis=0)
    budget = 0 if tolls.concave else products_worth(curvature, float(counts.mean()), len(goal))
    if counts.max() > MOST_FACTORED:
        budget = MOST_PRODUCTS
    short = by_products(curvature, tolls, B, slope, diagonal, goal, budget)
    near = tolls.face(B) | (B != 0) | (tolls.violation(B, 1.2 * slope) > 0) | (len(B) <= FEW)
    near &= ~tolls.anchored & ~tolls.barred
    for lane in short[near[:, short].sum(axis=0) <= MOST_FACTORED].tolist():
        chosen = np.flatnonzero(near[:, lane])
        own, b = tolls.of(slice(lane, lane + 1)).among(chosen), B[chosen, lane]
        Dense(curvature.block(chosen, lane), own).solve(0, b, slope[chosen, lane], goal[lane])
        B[chosen, lane] = b
    return B
