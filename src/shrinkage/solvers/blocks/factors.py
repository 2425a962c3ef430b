"""One lane at a time on a formed matrix: cycles find the face, and Newton's method finishes.

Newton's steps stop at the first corner, so they are exact however correlated the columns are.
"""

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from shrinkage.arrays import Index, Matrix, Vector, column_products
from shrinkage.runtime.once import once
from shrinkage.runtime.threads import checkpoint
from shrinkage.solvers.blocks.cycling import cycle, follow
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
        self._every = np.arange(len(tolls.grouping[1]) - 1)
        # Near-copies would all enter, and leave one step at a time. So few are let in, if few stay.
        self._admitting = len(self._every)

    def solve(self, lane: int, b: Vector, slope: Vector, goal: float) -> None:
        """Move b, and the loss's slope there, until no violation over its root is above `goal`."""
        tolls, (members, starts) = self.tolls, self.tolls.grouping
        B, S, goal = b[:, None], slope[:, None], max(goal, 1e-300)

        def cycled(blocks: Index, most: int) -> bool:
            packed, work = tolls.packed[lane], self._work
            if tolls.concave:
                return follow(self.gram, packed, b, slope, *self._room, work, goal / 8)
            own = self._metric, b, slope, work, goal / 8, most
            return cycle(self.gram, packed, members, starts, blocks, *own)

        def by_block(values: Matrix) -> Vector:
            return np.maximum.reduceat(values[members, 0], starts[:-1])

        is_easy = tolls.concave or self._admitting >= len(self._every)
        if is_easy and cycled(self._every, 600 + len(b)):
            return
        own, entered = tolls.of(slice(lane, lane + 1)), by_block(B != 0)
        for _ in range(MOST_ROUNDS + len(b)):
            checkpoint()
            self._on_face(own, B, S, goal)
            inside, misses = by_block(B != 0), by_block(own.violation(B, S) / self.roots[:, None])
            if entered.any():
                left = np.count_nonzero(entered & ~inside)
                self._admitting = 2 * self._admitting if not left else max(self._admitting // 4, 1)
                self._admitting = min(self._admitting, 1 + int(inside.sum()), len(inside) - 1)
            if misses.max() <= goal:
                return
            keenest = np.argsort(-misses * ~inside)[: max(self._admitting, 1)]
            cycled(np.union1d(keenest, np.flatnonzero(inside)), 3)
            entered = by_block(B != 0) & ~inside

    @once
    def _room(self) -> tuple[Index, Matrix]:
        size = len(self.gram)
        return np.empty(size, int), np.empty((size + 1, size), np.float32)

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
            gains = column_products(steps, slope - products / 2) - tolls.change(B, steps)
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
