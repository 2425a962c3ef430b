"""Down a path one λ at a time, where the active columns are nearly as many as the rows.

Conjugate gradients are slow there. But each solution predicts the next, and one factored Hessian
serves several (Larsson and Wallin, 2022). There is no line search: a lane that does not settle
is left to the descent.
"""

import numpy as np

from shrinkage.arrays import Mask, Matrix, Vector
from shrinkage.runtime.jit import brief_kernel
from shrinkage.runtime.threads import checkpoint
from shrinkage.solvers.newton.descent import GOAL
from shrinkage.solvers.newton.factored import Factored, smooth_first
from shrinkage.solvers.newton.surfaces import Held
from shrinkage.solvers.newton.tolls import Tolls

MOST_STEPS = 40
NEAR = 0.92  # of its limit: a gradient whose coordinate joins the factored block
SLOW = 0.2  # one step's length as a share of the one before
FAR = 1.0


class _Follower:
    def __init__(self, surface: Held, tolls: Tolls, yard: Vector | None, slack: float) -> None:
        self.rows, self.steering = surface.rows, surface.steering
        self.tolls, self.yard, self.slack = tolls, yard, slack
        self.limits, self.ridges = tolls.limits.T.copy(), tolls.ridges.T.copy()
        self.positive = tolls.positive[:, 0].copy()
        self.factored: Factored | None = None
        self.outside: Mask = np.zeros(len(tolls.limits), bool)
        self.yards = np.ones(len(tolls.limits)) if yard is None else np.ascontiguousarray(yard)

    def settled(self, b: Vector, lane: int) -> tuple[Vector, float] | None:
        """The lane's solution and its miss, which is 0 where it need not be measured."""
        limits, ridges, positive, last = self.limits[lane], self.ridges[lane], self.positive, np.inf
        for _ in range(MOST_STEPS):
            rough = self.yard is None or last > 1e-3
            rows = self.steering if rough else self.rows
            residual, h = rows.slopes(b.reshape(rows.Z.shape[1], -1, 1))
            slope = rows.back(residual).ravel()
            miss, objected = _judged(slope, b, ridges, limits, positive, self.outside, self.yards)
            if not rough and miss <= GOAL:
                return b, miss
            if miss == np.inf:
                break
            if self.factored is None or objected:
                pulls = np.where(positive, slope, np.abs(slope))
                self._factor(b, h[:, :, 0], (b != 0) | (pulls >= NEAR * limits), lane)
            assert self.factored is not None
            length = self.factored.move(b, slope, limits)
            shrinking = length / last if np.isfinite(last) else SLOW
            if shrinking > SLOW or length > FAR:
                self.factored = None
            if self.yard is None and length * min(max(shrinking, 0.05), 1) <= self.slack:
                return b, 0.0
            if not length < max(2 * last, FAR):
                break
            last = max(length, 1e-300)
        return None

    def _factor(self, b: Vector, h: Matrix, near: Mask, lane: int) -> None:
        tolls, cornered = self.tolls, self.tolls.cornered[:, lane]
        self.outside = cornered & ~near
        chosen, smooth = smooth_first(~self.outside, cornered)
        gram = self.steering.block(h, chosen)
        damping = np.finfo(gram.dtype).eps * gram.diagonal() + 1e-30
        gram.flat[:: len(gram) + 1] += tolls.ridges[chosen, lane] + damping
        if tolls.outputs > 1:  # adding one number to every class changes no loss
            owners = chosen[:smooth] // tolls.outputs
            gram[:smooth, :smooth] += (owners[:, None] == owners) * gram.diagonal()[:smooth].mean()
        self.factored = Factored(gram, chosen, smooth, b, bool(tolls.positive.any()))


@brief_kernel
def _judged(
    slope: Vector,
    b: Vector,
    ridges: Vector,
    limits: Vector,
    positive: Mask,
    outside: Mask,
    yard: Vector,
) -> tuple[float, bool]:
    """Takes the ridge from the slope. The miss, and whether a coordinate `outside` would enter."""
    miss, objected = 0.0, False
    for j in range(len(b)):
        slope[j] -= ridges[j] * b[j]
        if not abs(slope[j]) < np.inf:
            return np.inf, False
        excess = (slope[j] if positive[j] else abs(slope[j])) - limits[j]
        objected |= outside[j] and excess > 0
        miss = max(miss, (abs(slope[j] - limits[j] * np.sign(b[j])) if b[j] else excess) / yard[j])
    return miss, objected


@brief_kernel
def _guess(
    older: Vector, newer: Vector, pace: float, cornered: Mask, barred: Mask, guess: Vector
) -> None:
    """Straight on, but not through a corner."""
    for j in range(len(guess)):
        value = newer[j] + pace * (newer[j] - older[j])
        guess[j] = 0.0 if barred[j] or (cornered[j] and value * newer[j] <= 0) else value


def followed(
    surface: Held, tolls: Tolls, before: Matrix, paces: Vector, yard: Vector | None, slack: float
) -> tuple[Matrix, Vector]:
    """Each lane's B and miss, which is infinite from the first lane that did not settle.

    `before` is the last two solutions, and `paces` each lane's step in log λ as a share of the
    step before. With no `yard`, a lane stops with about `slack` left to go.
    """
    follower, (older, newer) = _Follower(surface, tolls, yard, slack), before.T.copy()
    cornered, barred = tolls.cornered.T.copy(), tolls.barred.T.copy()
    B, miss = np.empty_like(tolls.limits), np.full(len(paces), np.inf)
    with np.errstate(over="ignore", invalid="ignore"):
        for lane, pace in enumerate(paces):
            checkpoint()
            _guess(older, newer, pace, cornered[lane], barred[lane], guess := np.empty(len(newer)))
            if (found := follower.settled(guess, lane)) is None:
                B[:, lane:] = newer[:, None]
                break
            older, (newer, miss[lane]) = newer, found
            B[:, lane] = newer
    return B, miss
