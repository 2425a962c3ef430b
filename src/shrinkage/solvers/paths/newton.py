"""Proximal Newton steps in many lanes at once, each guarded by the slopes at its two ends."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkage.arrays import (
    Index,
    Mask,
    Matrix,
    Vector,
    column_max,
    column_products,
    ratio,
)
from shrinkage.penalties.weights import PenaltyWeights
from shrinkage.solvers.paths.fit import lengths
from shrinkage.solvers.paths.oracles.base import OfRows, Oracle
from shrinkage.solvers.paths.quadratic.model import Quadratic
from shrinkage.solvers.paths.ties import Ties

GOAL = 2e-10  # the KKT residual that is aimed at, a fifth of what is promised
LAST_STEP = 5e-11  # and the distance that may be left to go
NOISE = 5e-6  # a step this short that does not shrink is float32's rounding
MOST_ROUNDS = 200
MOST_INEXACT_ROUNDS = 25
SINGLE_ROUNDS = 5  # of short steps, after which rounding may be what holds a lane back
PATIENCE = 4  # rounds, once the goal is met, for steps to shrink; if they do not, the fit drifts
IMPATIENT = 8  # rounds, after which coordinate descent is no longer trusted to get there
JUMP = 0.1  # a longer step under a concave penalty may leave for another stationary point
DRIFT = 1e-4
FAR = 0.3  # from where the curvature was formed
SLOW = 0.3  # one step's length as a share of the one before
SLOW_FOR_A_STREAM = 0.05
SINGLE_KKT_FLOOR = 1e-6  # below it, float32 cannot see a long step
TRUSTED = 0.2  # a step this short is tried, whatever was refused before
LONGEST = 10.0  # step from near 0: where the loss is all but straight, Newton's has no bound


@dataclass(eq=False)
class Newton:
    """Each matrix is (coordinates × outputs, lanes)."""

    oracle: Oracle
    weights: PenaltyWeights
    ties: Ties
    scale: Matrix  # what each KKT residual is measured against
    point: Matrix
    gradient: Matrix
    step: Matrix  # the one to try next
    taken: Matrix  # the last one that was accepted
    kkt_residual: Vector  # the largest KKT residual at the point, by the last sweep
    moved: Vector  # since the curvature was formed
    distance: Vector  # of the next step, as a change in η
    reach: Vector  # the longest step that is trusted
    drifting: Mask  # with no finite optimum: the gradient vanished, and the steps did not
    eager: bool = False  # for factors, since coordinate descent would crawl

    @classmethod
    def begun(
        cls,
        oracle: Oracle,
        weights: PenaltyWeights,
        scale: Matrix,
        safe: Matrix,
        start: Matrix,
        ties: Ties | None = None,
        reach: float = np.inf,
    ) -> Self:
        """If the loss overflows at `start`, the lane falls back towards `safe`."""
        zeros, lanes = np.zeros_like(start), start.shape[1]
        point = weights.feasible(zeros + safe)
        steps = weights.feasible(start) - point, zeros.copy()
        given = oracle, weights, ties or Ties(), zeros + scale
        marks = np.full(lanes, np.inf), np.zeros(lanes), np.zeros(lanes), np.full(lanes, reach)
        return cls(*given, point, zeros, *steps, *marks, np.zeros(lanes, bool))

    @property
    def end(self) -> Matrix:
        """With the step that an inexact descent did not stop to check."""
        return self.point + self.step

    def within(self, slack: float, single: bool, rounds: int = MOST_INEXACT_ROUNDS) -> Index:
        """Until about `slack` is left to go. Returns the lanes left short."""
        lanes, stale = np.arange(len(self.kkt_residual)), np.zeros(len(self.kkt_residual), bool)
        short, near = stale.copy(), 0
        for turn in range(rounds):
            is_rough = single and near < SINGLE_ROUNDS and turn < 2 * SINGLE_ROUNDS
            accepted, _ = self._try(lanes, is_rough, stale)
            before = self.distance[lanes]
            self.oracle.crawls |= turn > IMPATIENT and 2 * len(lanes) > len(short) > 3
            eager = 2 * (turn >= IMPATIENT or self.oracle.crawls)
            shrinking = self._propose(lanes, accepted, accepted, 0.02, eager)
            length = lengths(self.step[:, lanes])
            if single:  # nearly dependent columns take long steps that change no prediction
                changes = self.oracle.usual_changes(self.step[:, lanes])
                length = np.fmin(length, np.maximum(self.distance[lanes], 0.05 * changes))
                shrinking = np.where(accepted, np.minimum(shrinking, ratio(length, before, 1)), 1)
            left = length * np.clip(np.maximum(shrinking, length), 0.03, 1)
            left[lengths(self.step[:, lanes]) > 0.99 * self.reach[lanes]] = np.inf
            at_floor = is_rough & (length < NOISE) & (shrinking > 0.5)
            near += bool(length.max() < 0.01)
            short[lanes] = going = (~accepted | (left > slack)) & ~at_floor
            going &= (self.kkt_residual[lanes] > (SINGLE_KKT_FLOOR if single else GOAL)) | (
                length < 0.01
            )
            lanes, stale = lanes[going], self._stale(lanes[going], shrinking[going])
            if not len(lanes):
                break
        return np.flatnonzero(short)

    def exactly(
        self,
        lanes: Index | None = None,
        always_stale: bool = False,
        rounds: int | None = None,
        patience: int = PATIENCE,
        goal: float = GOAL,
    ) -> None:
        """Until the KKT conditions are seen to hold."""
        lanes = np.arange(len(self.kkt_residual)) if lanes is None else lanes
        stale, waited = np.zeros(len(lanes), bool), np.zeros(len(self.kkt_residual), int)
        self.kkt_residual[lanes] = np.inf  # float32 may have measured it
        for turn in range(rounds or MOST_ROUNDS):
            if not len(lanes):
                break
            accepted, gain = self._try(lanes, False, stale | always_stale)
            kkt_residual, taken = self.kkt_residual[lanes], lengths(self.taken[:, lanes])
            stuck = np.where(accepted, taken, lengths(self.step[:, lanes])) < 1e-11
            waited[lanes] += (kkt_residual <= GOAL) | (stuck & (gain > 0.9))
            met = (kkt_residual <= goal) & (taken * np.minimum(gain, 1) <= LAST_STEP)
            going = ~met & (waited[lanes] < patience) & (kkt_residual > 0)
            self.step[:, lanes[~going]] = 0
            self.drifting[lanes] = ~met & ~going & (kkt_residual <= GOAL) & (taken > DRIFT)
            forcing = np.sqrt(kkt_residual.clip(1e-8, 1e-4)) if self.oracle.exact else 0.002
            share = np.maximum(forcing, np.minimum(ratio(0.02 * goal, kkt_residual, 1.0), 0.01))
            eager = 1 + (turn >= IMPATIENT or self.oracle.crawls or self.eager)
            shrinking = self._propose(lanes, accepted, accepted & going, share, eager)
            lanes, stale = lanes[going], self._stale(lanes[going], shrinking[going])
        self.step[:, lanes] = 0
        if self.drifting.any() and isinstance(self.oracle, OfRows):
            self.drifting &= ~self._wandering(self.oracle)

    def _wandering(self, oracle: OfRows) -> Mask:
        """Lanes that change no η, as between copies of a column, or that a convex penalty holds."""
        weights, taken, length = self.weights, self.taken, lengths(self.taken)
        changes = oracle.largest_changes(taken.reshape(-1, weights.outputs, taken.shape[1]))
        shrunk = weights.l1 + (0 if weights.norms is None else weights.norms) > 0
        held = 0 if weights.concave else lengths(taken * shrunk)
        return np.asarray((changes < 1e-5 * length) | (held > 0.1 * length))

    def _try(self, lanes: Index, single: bool, stale: Mask) -> tuple[Mask, Vector]:
        """Take each step that lowers the objective, or shorten it. Also the KKT residual's gain."""
        weights, point, step = self._weights(lanes), self.point[:, lanes], self.step[:, lanes]
        gradient, before = (
            self.oracle.gradient(point + step, lanes, single, stale),
            self.kkt_residual[lanes],
        )
        self.moved[lanes[stale]] = 0
        with np.errstate(invalid="ignore", over="ignore"):
            violations = weights.violation(point + step, gradient)
            kkt_residual = column_max(np.divide(violations, self.scale[:, lanes], order="C"))
            # The slopes at both ends tell how much the loss fell, so it is never worked out.
            dearer, length = weights.change(point, step), lengths(step)
            early = column_products(self.gradient[:, lanes], step) - dearer
            late = column_products(gradient, step) - dearer
            fell = late + np.where(length < 1, 0.9, 0.1) * early >= 0
            accepted = np.isfinite(kkt_residual) & (
                np.isinf(before) | fell | ((length < 0.1) & (kkt_residual < before))
            )
            shorter = np.nan_to_num(ratio(early, early - late)).clip(0.25, 0.7)
            shorter[~np.isfinite(late)] = 0.1
        # Where a far row's loss sets in abruptly, Newton's next step would overshoot as far again.
        reach, is_new = self.reach[lanes], np.isinf(before)
        reach = np.where(accepted, np.maximum(reach, 2 * length), shorter * length)
        self.reach[lanes] = np.where(is_new, self.reach[lanes], np.fmax(reach, TRUSTED))
        moving = lanes[accepted]
        self.point[:, moving] = (point + step)[:, accepted]
        self.gradient[:, moving], self.kkt_residual[moving] = (
            gradient[:, accepted],
            kkt_residual[accepted],
        )
        self.taken[:, moving] = np.where(np.isinf(before), 0, step)[:, accepted]
        self.step[:, lanes] = step * np.where(accepted, 0, shorter)
        return accepted, np.where(accepted & np.isfinite(before), ratio(kkt_residual, before), 1.0)

    def _propose(
        self, lanes: Index, accepted: Mask, going: Mask, share: Vector | float, eager: int
    ) -> Vector:
        """Set the next steps. Returns each one's length as a share of the last, or else 1."""
        if going.any():
            curvature, moving = self.oracle.curvature(accepted), lanes[going]
            if not going[accepted].all():
                curvature = curvature.of(going[accepted])
            point, weights = self.point[:, moving], self._weights(moving)
            with np.errstate(over="ignore", invalid="ignore"):  # such a lane is in `Fits.failed`
                model = Quadratic(curvature, weights, point, self.gradient[:, moving])
                share = np.broadcast_to(share, len(lanes))[going]
                found, self.distance[moving] = model.least(share, eager)
                if weights.concave and (far := lengths(found - point) > JUMP).any():
                    # The model cannot be trusted so far, but the tangent's step goes downhill.
                    model = replace(model, weights=weights.tangent(point, far))
                    found, self.distance[moving] = model.least(share, eager)
                step = self.ties.settled(found, weights) - point
                most = np.minimum(LONGEST + lengths(point), self.reach[moving])
                self.step[:, moving] = step * ratio(most, lengths(step), 1.0).clip(0, 1)
        length = lengths(self.step[:, lanes])
        self.moved[lanes] += length
        shrinking = ratio(length, lengths(self.taken[:, lanes]), otherwise=np.nan)
        return np.where(accepted, np.nan_to_num(shrinking, nan=0.025), 1.0)

    def _weights(self, lanes: Index) -> PenaltyWeights:
        return self.weights if len(lanes) == len(self.kkt_residual) else self.weights.of(lanes)

    def _stale(self, lanes: Index, shrinking: Vector) -> Mask:
        stale: Mask = shrinking > (SLOW_FOR_A_STREAM if self.oracle.rereads else SLOW)
        stale |= self.moved[lanes] > FAR * np.sqrt(self.weights.outputs)
        return stale
