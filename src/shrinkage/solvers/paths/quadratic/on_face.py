"""Newton's method for one lane, on the coordinates along which its penalty is smooth.

Each step stops at the first corner, so it is exact however correlated the columns are.
"""

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from shrinkage.arrays import Matrix, Vector, column_products
from shrinkage.penalties.weights import PenaltyWeights

SHARES = np.array([1, 0.5, 0.25, 0.1, 0.02, 1e-3])  # of a step, tried side by side
SINGULAR = 1e-13  # an eigenvalue, where the diagonal is 1


def on_face(gram: Matrix, weights: PenaltyWeights, B: Matrix, slope: Matrix, goal: float) -> None:
    """Move B, and the loss's slope there, until no violation over its root is above `goal`."""
    for _ in range(len(B) + 10):
        free = np.flatnonzero(weights.face(B))
        excess, roots = weights.excess(B, slope)[free, 0], np.sqrt(gram.diagonal()[free])
        if (np.abs(excess) <= goal * roots).all():
            return
        hessian = gram[np.ix_(free, free)] + weights.hessian(B, 0, free)
        roots = np.sqrt(hessian.diagonal())
        hessian.flat[:: len(free) + 1] -= weights.concavity(B)[free, 0]
        direction = np.zeros_like(B)
        direction[free, 0] = _downhill(hessian / np.outer(roots, roots), excess / roots, goal)
        direction[free, 0] /= roots
        reach = min(weights.reach(B, direction) * (1 + 1e-12), 1)
        targets = weights.confined(B, B + direction * np.append(reach * SHARES, SHARES[:3]))
        steps = targets - B
        products = gram @ steps
        gains = column_products(steps, slope - products / 2) - weights.change(B, steps)
        if not gains[best := gains.argmax()] > 0:
            return
        B[:, 0] = targets[:, best]
        slope[:, 0] -= products[:, best]
        if reach < 1 and np.count_nonzero(weights.face(B)) == len(free):
            return  # a block is fading, which a cycle can tell at once


def _downhill(hessian: Matrix, excess: Vector, goal: float) -> Vector:
    """Newton's step. It is long where the matrix is flat, and turned round at a saddle."""
    try:
        factor = cho_factor(hessian, check_finite=False)
        if factor[0].diagonal().min() ** 2 > 100 * SINGULAR:
            return np.asarray(cho_solve(factor, excess, check_finite=False))
    except LinAlgError:
        pass
    # Separated classes leave entries near underflow, on which LAPACK is slow, and may fail.
    values, vectors = np.linalg.eigh(hessian * (np.abs(hessian) > 1e-20))
    along, least = excess @ vectors, SINGULAR * max(values[-1], 1)
    along[(np.abs(values) < least) & (np.abs(along) < goal)] = 0
    return np.asarray(vectors @ (along / np.abs(values).clip(least)))
