"""The least of a quadratic plus a penalty, in every lane and for one λ after another.

Coordinate descent goes first. A lane on which it has spent what a factorisation would cost is
finished exactly, on its Hessian's block.
"""

from dataclasses import replace

import numpy as np

from shrinkage.arrays import (
    Array,
    Matrix,
    Vector,
    column_products,
)
from shrinkage.design.sweeps.curvature import Formed
from shrinkage.penalties.weights import PenaltyWeights
from shrinkage.runtime.once import once
from shrinkage.runtime.simd import LANES
from shrinkage.runtime.threads import blas_for, parallel_map
from shrinkage.solvers.paths.quadratic.cycles import ONE, Cycles, Steps
from shrinkage.solvers.paths.quadratic.exact import FEW, MOST_FACTORED, damped, exactly, order_of
from shrinkage.solvers.paths.quadratic.factored import (
    solved,
)

MOST_CYCLES, DEAR_CYCLES, LEAST_CYCLES = 5000, 2000, 100
# In operations: Python's share of a factorisation; an entry in a cycle; and a coordinate there.
CALL, ENTRY, COORDINATE = 3e7, 10, 600


class Quadratic(Cycles):
    """It chooses between cycles and factors, by what each would cost."""

    def least(self, share: Vector | float, eager: int = 0) -> tuple[Matrix, Vector]:
        """To within about a `share` of its distance, which is given too unless a factor was used.

        One is used at once wherever that is cheap if `eager` is 1, and wherever it can be if 2.
        """
        centre, lanes = self.centre, self.centre.shape[1]
        count, most = float(len(centre)), 0
        if self.weights.smooth and self.formed and count <= FEW:
            return self._by_factors()
        if lanes > 3 or count > FEW:
            count, _, most = self._budget
        is_cheap = (
            lanes <= 3 and (count <= FEW or most <= LEAST_CYCLES) and not self.weights.concave
        )
        if eager >= 2 and most >= DEAR_CYCLES and order_of(self, count) ** 3 > CALL:
            share = share / 30  # a factor is so dear that a closer descent has its turn first
        elif eager + is_cheap >= 2 and order_of(self, count) <= MOST_FACTORED:
            B = centre.copy()
            for lane in range(lanes):
                self._finish(B, self.weights, lane, float(np.min(share)))
            return B, np.full(lanes, np.nan)
        found, distances = self.along(centre, centre, ONE, share)
        return found[0], distances[0]

    def along(
        self, older: Matrix, newer: Matrix, steps: Steps, share: Vector | float
    ) -> tuple[Array, Matrix]:
        """The fits that follow these two, as (points, coordinates, lanes), and their distances."""
        _, cycle, most = self._budget
        found, squares, short = self.descended(older, newer, steps, share, most, cycle)
        if short.any():
            weights = self._weights_at(steps, last := len(found) - 1)
            for lane in np.flatnonzero(short).tolist():
                self._finish(found[last], weights, lane, float(np.min(share)))
            step = (found[last] - self.centre)[:, short]
            squares[last, short] = column_products(step, self.curvature.of(short).times(step))
        return found, np.sqrt(np.abs(squares / self.totals))

    def exactly_along(self, newer: Matrix, steps: Steps) -> tuple[Array, Matrix]:
        """As `along`, with no descent."""
        lams, weights = np.maximum(steps.lams, 1e-100), self._weights_at(ONE, 0)
        slopes = self.gradient - self.curvature.times(newer - self.centre)
        recentred = replace(self, centre=newer, gradient=slopes)

        def solved(lane: int) -> Matrix:
            return exactly(recentred, newer[:, lane], weights, lane, 0.0, lams[:, lane])

        count, lanes = self._budget[0], range(newer.shape[1])
        work = len(lanes) * order_of(self, count) * count * (order_of(self, count) + 10 * len(lams))
        with blas_for(work / len(lanes)):
            found = np.transpose(parallel_map(solved, lanes, work), (2, 1, 0))
        if steps.radius == np.inf:
            return found, np.zeros(lams.shape)
        squares = [
            column_products(each, self.curvature.times(each)) for each in found - self.centre
        ]
        return found, np.sqrt(np.abs(squares / self.totals))

    def lag(self, found: Array, steps: Steps) -> float:
        """How far the last of these fits lies from the exact one, in the last lane."""
        B, lane = found[-1].copy(), found.shape[2] - 1
        self._finish(B, self._weights_at(steps, len(found) - 1), lane, 0.0)
        step, own = (B - found[-1])[:, [lane]], self.curvature.of(np.array([lane]))
        return float(np.sqrt(abs(step[:, 0] @ own.times(step)[:, 0]) / self.totals[lane]))

    def _weights_at(self, steps: Steps, point: int) -> PenaltyWeights:
        lanes = np.zeros(self.centre.shape[1])
        return self.weights.scaled(steps.lams[point] + lanes, steps.ridge_lams[point] + lanes)

    def _by_factors(self) -> tuple[Matrix, Vector]:
        """Where the penalty is smooth, one linear solve a lane is all that it takes."""
        weights, curvature, B = self.weights, self.curvature, self.centre.copy()
        assert isinstance(curvature, Formed)
        slopes, squares = self.gradient - weights.ridge * B, np.zeros(B.shape[1])
        for lane in np.flatnonzero(np.isfinite(slopes.sum(axis=0))).tolist():
            if len(free := (~weights.barred[:, lane]).nonzero()[0]):
                block = curvature.block(free, lane)
                gram = damped(block.copy(), free, weights, curvature.rounding, lane)
                gram.flat[:: len(gram) + 1] += weights.ridge[free, lane]
                step = solved(gram, slopes[free, lane])
                B[free, lane] += step
                squares[lane] = step @ block @ step
        return B, np.sqrt(np.abs(squares / curvature.weights))

    @property
    def formed(self) -> bool:
        return isinstance(self.curvature, Formed)

    @property
    def cycle_cost(self) -> float:
        return self._budget[1]

    @once
    def _budget(self) -> tuple[float, float, int]:
        """The coefficients on a lane's face, a cycle's cost, and the cycles that factors would."""
        B = self.centre
        free, lanes = (B != 0) | ~self.weights.cornered, B.shape[1]
        count = np.count_nonzero(free) / lanes + 1
        entries, block = self.curvature.costs(count)
        cycle = min(1.5 * count + 0.05 * len(B), len(B)) * (
            ENTRY * entries + COORDINATE
        ) + 20 * len(B)
        order = order_of(self, count)
        work = 2 * block + count**3 if order == count else 20 * count * order**2
        if self.weights.concave:
            # With no momentum it needs more cycles, and crawls if those have not settled it.
            patience, least = 0.25, 5 * LEAST_CYCLES
        else:
            patience, least = (1 if self.weights.plain else 4), LEAST_CYCLES
        factor = (CALL + work) * patience
        most = min(lanes, LANES) * factor / cycle if order <= MOST_FACTORED else MOST_CYCLES
        return count, cycle, int(min(max(most, least), MOST_CYCLES))

    def _finish(self, B: Matrix, weights: PenaltyWeights, lane: int, share: float) -> None:
        # NumPy's BLAS and SciPy's take turns here, and the idle one's threads would spin.
        with blas_for(order_of(self, self._budget[0]) ** 3):
            B[:, lane] = exactly(self, B[:, lane], weights, lane, share, np.ones(1))[:, 0]
