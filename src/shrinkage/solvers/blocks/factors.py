"""One lane at a time on a formed matrix: cycles find the face, and Newton's method finishes.

Newton's steps stop at the first corner, so they are exact however correlated the columns are.
"""

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from shrinkage.arrays import Matrix, Vector
from shrinkage.runtime.threads import checkpoint
from shrinkage.solvers.blocks.cycling import cycle
from shrinkage.solvers.blocks.shaped import Shaped

MOST_ROUNDS = 100
SHARES = np.array([1, 0.5, 0.25, 0.1, 0.02, 1e-3])  # of a step, tried side by side
SINGULAR = 1e-13  # an eigenvalue, where the diagonal is 1


class Dense:
    def __init__(self, gram: Matrix, tolls: Shaped) -> None:
        self.gram, self.tolls = np.ascontiguousarray(gram, np.float64), tolls
        self.gram.flat[:: len(gram) + 1] = metric = self.gram.diagonal().clip(1e-250)
        self.roots = roots = np.sqrt(metric)
        if tolls.owners is not None:  # Gershgorin's bound
            within = np.abs(self.gram) * (tolls.owners[:, None] == tolls.owners)
            metric = within @ (1 / roots) * roots
        self._metric, self._work = metric, np.empty((3, len(gram)))

    def solve(self, lane: int, b: Vector, slope: Vector, goal: float) -> None:
        """Move b, and the loss's slope there, until no violation over its root is above `goal`."""
        tolls, most = self.tolls, 600 + len(b) * (10 if self.tolls.concave else 1)
        given = self.gram, tolls.packed[lane], *tolls.grouping, self._metric, b, slope, self._work
        for _ in range(MOST_ROUNDS):
            checkpoint()
            if cycle(*given, goal / 8, most, tolls.concave):
                return
            own, most = tolls.of(slice(lane, lane + 1)), 300 if tolls.concave else 5
            self._on_face(own, b[:, None], slope[:, None], goal)
            if (own.violation(b[:, None], slope[:, None])[:, 0] <= goal * self.roots).all():
                return

    def _on_face(self, tolls: Shaped, B: Matrix, slope: Matrix, goal: float) -> None:
        for _ in range(len(B) + 10):
            free = np.flatnonzero(tolls.face(B))
            excess, roots = tolls.excess(B, slope)[free, 0], self.roots[free]
            if (np.abs(excess) <= goal * roots).all():
                return
            hessian = self.gram[np.ix_(free, free)] + tolls.hessian(B, 0, free)
            roots = np.sqrt(hessian.diagonal())
            hessian.flat[:: len(free) + 1] -= tolls.concavity(B)[free, 0]
            direction = np.zeros_like(B)
            direction[free, 0] = _downhill(hessian / np.outer(roots, roots), excess / roots, goal)
            direction[free, 0] /= roots
            reach = min(tolls.reach(B, direction) * (1 + 1e-12), 1)
            targets = tolls.confined(B, B + direction * np.append(reach * SHARES, SHARES[:3]))
            steps = targets - B
            products = self.gram @ steps
            gains = np.einsum("jl,jl->l", steps, slope - products / 2) - tolls.change(B, steps)
            if not gains[best := gains.argmax()] > 0:
                return
            B[:, 0] = targets[:, best]
            slope[:, 0] -= products[:, best]
            if reach < 1 and np.count_nonzero(tolls.face(B)) == len(free):
                return  # a block is fading, which a cycle can tell at once


def _downhill(hessian: Matrix, excess: Vector, goal: float) -> Vector:
    """Newton's step. It is long where the matrix is flat, and turned round at a saddle."""
    try:
        factor = cho_factor(hessian, check_finite=False)
        if factor[0].diagonal().min() ** 2 > 100 * SINGULAR:
            return np.asarray(cho_solve(factor, excess, check_finite=False))
    except LinAlgError:
        pass
    values, vectors = np.linalg.eigh(hessian)
    along, least = excess @ vectors, SINGULAR * max(values[-1], 1)
    along[(np.abs(values) < least) & (np.abs(along) < goal)] = 0
    return np.asarray(vectors @ (along / np.abs(values).clip(least)))
