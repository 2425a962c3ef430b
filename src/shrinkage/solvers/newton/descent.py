"""Newton's method in many lanes at once, with one sweep of the rows for each round."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shrinkage.arrays import Index, Mask, Matrix, Vector, column_products, column_squares, ratio
from shrinkage.solvers.blocks.shaped import Shaped
from shrinkage.solvers.newton.quadratic import stepped
from shrinkage.solvers.newton.surfaces import Surface
from shrinkage.solvers.newton.tolls import Tolls, lengths

GOAL = 2e-10  # the miss that is aimed at, a fifth of what is promised
LAST_STEP = 1e-8  # and the distance that may be left to go
NOISE = 2e-5  # a step this short that does not shrink is float32's rounding
MOST_ROUNDS = 200
MOST_ROUGH_ROUNDS = 25
PATIENCE = 4  # rounds, once the miss is met, for steps to shrink; if they do not, the fit drifts
DRIFT = 1e-4
FAR = 0.3  # from where the curvature was formed
SLOW = 0.3  # one step's length as a share of the one before
SLOW_FOR_A_STREAM = 0.03
ROUGH_MISS = 1e-6  # below it, float32 cannot see a long step
LONGEST = 10.0  # step from near 0: where the loss is all but straight, Newton's has no bound


@dataclass(eq=False)
class Descent:
    """Each matrix is (coordinates × outputs, lanes)."""

    tolls: Tolls
    yard: Matrix  # (coordinates × outputs, 1): what each violation is measured against
    point: Matrix
    gradient: Matrix
    miss: Vector  # at the point, by the last sweep
    step: Matrix  # the one to try next
    taken: Matrix  # the last one that was accepted
    plain: Matrix  # the last step, as the curvature gave it
    moved: Vector  # since the curvature was formed
    drifting: Mask  # with no finite optimum: the gradient vanished, and the steps did not

    @classmethod
    def begun(cls, tolls: Tolls, yard: Matrix, safe: Matrix, start: Matrix) -> Self:
        """If the loss overflows at `start`, the lane falls back towards `safe`."""
        zeros, lanes = np.zeros_like(start), start.shape[1]
        point, miss = zeros + safe, np.full(lanes, np.inf)
        steps = start - point, zeros.copy(), zeros.copy()
        return cls(tolls, yard, point, zeros, miss, *steps, np.zeros(lanes), np.zeros(lanes, bool))

    @property
    def end(self) -> Matrix:
        """With the step that a rough descent did not stop to check."""
        return self.point + self.step

    @staticmethod
    def bounded(point: Matrix, step: Matrix) -> Vector:
        """The share of each step that may be tried."""
        return ratio(LONGEST + lengths(point), lengths(step), 1.0).clip(0, 1)

    def roughly(self, surface: Surface, slack: float, rounds: int = MOST_ROUGH_ROUNDS) -> Index:
        """Until about `slack` is left to go, perhaps in float32. Returns the lanes left short."""
        lanes, stale = np.arange(len(self.miss)), np.zeros(len(self.miss), bool)
        short, reduction = stale.copy(), 0.05 if surface.exact else 0.01
        for _ in range(rounds):
            accepted, _ = self._try(surface, lanes, True, stale)
            shrinking = self._propose(surface, lanes, accepted, accepted, reduction)
            length = lengths(self.step[:, lanes])
            left = length * np.clip(shrinking, 0.02, 1)
            at_floor = (length < NOISE) & (shrinking > 0.5)
            short[lanes] = going = (~accepted | (left > slack)) & ~at_floor
            going &= (self.miss[lanes] > ROUGH_MISS) | (length < 0.01)
            lanes, stale = lanes[going], self._stale(surface, lanes[going], shrinking[going])
            if not len(lanes):
                break
        return np.flatnonzero(short)

    def exactly(
        self,
        surface: Surface,
        lanes: Index | None = None,
        always_stale: bool = False,
        rounds: int | None = None,
        patience: int = PATIENCE,
    ) -> None:
        """Until the optimality conditions are seen to hold."""
        lanes = np.arange(len(self.miss)) if lanes is None else lanes
        stale, waited = np.zeros(len(lanes), bool), np.zeros(len(self.miss), int)
        self.miss[lanes] = np.inf  # float32 may have measured it
        for _ in range(rounds or MOST_ROUNDS):
            if not len(lanes):
                break
            accepted, gain = self._try(surface, lanes, False, stale | always_stale)
            miss, taken = self.miss[lanes], lengths(self.taken[:, lanes])
            stuck = np.where(accepted, taken, lengths(self.step[:, lanes])) < 1e-11
            waited[lanes] += (miss <= GOAL) | (stuck & (gain > 0.9))
            met = (miss <= GOAL) & (taken * np.minimum(gain, 1) <= LAST_STEP)
            going = ~met & (waited[lanes] < patience) & (miss > 0)
            self.step[:, lanes[~going]] = 0
            self.drifting[lanes] = ~met & ~going & (miss <= GOAL) & (taken > DRIFT)
            wanted = ratio(0.1 * GOAL, miss, 1.0)
            forcing = np.sqrt(miss.clip(1e-8, 0.01)) if surface.exact else 0.005
            reduction = np.maximum(forcing, np.minimum(wanted, 0.1))
            shrinking = self._propose(surface, lanes, accepted, accepted & going, reduction)
            lanes, stale = lanes[going], self._stale(surface, lanes[going], shrinking[going])
        self.step[:, lanes] = 0

    def _try(self, surface: Surface, lanes: Index, rough: bool, stale: Mask) -> tuple[Mask, Vector]:
        """Move the lanes whose step does good, and shorten the others'. Also the change in miss."""
        tolls, point, step = self.tolls.of(lanes), self.point[:, lanes], self.step[:, lanes]
        gradient, before = surface.sweep(point + step, lanes, rough, stale), self.miss[lanes]
        self.moved[lanes[stale]] = 0
        with np.errstate(invalid="ignore", over="ignore"):
            miss = (tolls.violation(point + step, gradient) / self.yard).max(axis=0)
            # The slopes at both ends tell how much the loss fell, so it is never worked out.
            toll, length = tolls.change(point, step), lengths(step)
            early = column_products(self.gradient[:, lanes], step) - toll
            late = column_products(gradient, step) - toll
            fell = late + np.where(length < 1, 0.9, 0.1) * early >= 0
            accepted = np.isfinite(miss) & (
                np.isinf(before) | fell | ((length < 0.1) & (miss < before))
            )
            shorter = np.nan_to_num(ratio(early, early - late)).clip(0.1, 0.7)
        moving = lanes[accepted]
        self.point[:, moving] = (point + step)[:, accepted]
        self.gradient[:, moving], self.miss[moving] = gradient[:, accepted], miss[accepted]
        self.taken[:, moving] = np.where(np.isinf(before), 0, step)[:, accepted]
        self.step[:, lanes] = step * np.where(accepted, 0, shorter)
        return accepted, np.where(accepted & np.isfinite(before), ratio(miss, before), 1.0)

    def _propose(
        self, surface: Surface, lanes: Index, accepted: Mask, going: Mask, reduction: Vector | float
    ) -> Vector:
        """Set the next steps. Returns each one's length as a share of the last, or else 1."""
        if going.any():
            curvature, moving = surface.curvature(accepted), lanes[going]
            if not going[accepted].all():
                curvature = curvature.of(going[accepted])
            point, gradient = self.point[:, moving], self.gradient[:, moving]
            reduction = np.broadcast_to(reduction, len(lanes))[going]
            with np.errstate(over="ignore", invalid="ignore"):  # such a lane is in `Fits.failed`
                step = stepped(curvature, self.tolls.of(moving), point, gradient, reduction) - point
                step *= self.bounded(point, step)
            is_plain = surface.exact or isinstance(self.tolls, Shaped)
            self.step[:, moving] = step if is_plain else self._hastened(moving, step)
        length = lengths(self.step[:, lanes])
        self.moved[lanes] += length
        shrinking = ratio(length, lengths(self.taken[:, lanes]), otherwise=np.nan)
        return np.where(accepted, np.nan_to_num(shrinking, nan=SLOW), 1.0)

    def _hastened(self, lanes: Index, plain: Matrix) -> Matrix:
        """Anderson's correction for curvature that is a little off, where no sign has changed."""
        point, taken, change = (
            self.point[:, lanes],
            self.taken[:, lanes],
            plain - self.plain[:, lanes],
        )
        share = ratio(column_products(plain, change), column_squares(change))
        step = plain - share.clip(-1, 1) * (taken + change)
        signs = np.sign([point - taken, point, point + plain, point + step])
        steady = ((signs == signs[0]) | ~self.tolls.cornered[:, lanes]).all(axis=(0, 1))
        steady &= (self.moved[lanes] > 0) & (lengths(taken) < 0.01) & taken.any(axis=0)
        self.plain[:, lanes] = plain
        return np.where(steady, step, plain)

    def _stale(self, surface: Surface, lanes: Index, shrinking: Vector) -> Mask:
        """From the first lane that needs new curvature to the last, if enough of them do."""
        needy = shrinking > (SLOW_FOR_A_STREAM if surface.rereads else SLOW)
        needy |= self.moved[lanes] > FAR * np.sqrt(self.tolls.outputs)
        if needy.sum() <= (0 if surface.rereads else 0.15 * len(lanes)):
            return np.zeros(len(lanes), bool)
        return np.asarray(
            np.logical_or.accumulate(needy) & np.logical_or.accumulate(needy[::-1])[::-1]
        )
