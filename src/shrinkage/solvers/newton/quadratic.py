"""One Newton step in every lane: the least of a penalised quadratic.

Conjugate gradients on the coordinates that are free to move serve all lanes with one product. A
lane on which they have spent what a factorisation would cost is finished exactly, by pivots.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector, column_products, ratio
from shrinkage.design.sweeps.curvature import Curvature, Formed
from shrinkage.runtime.threads import checkpoint
from shrinkage.solvers.blocks.least import least
from shrinkage.solvers.blocks.shaped import Shaped
from shrinkage.solvers.budget import MOST_FACTORED, products_worth
from shrinkage.solvers.newton.cycling import cycled
from shrinkage.solvers.newton.factored import DAMPING, Factored, smooth_first
from shrinkage.solvers.newton.tolls import Tolls

SHORTENINGS = 3
NEAR = 0.75  # of its limit: a gradient whose coordinate takes part in a step
WORTH_CYCLING = 30  # coefficients


@dataclass(frozen=True, eq=False)
class _Quadratic:
    """The loss's curvature, with the ridge."""

    curvature: Curvature
    tolls: Tolls
    added: Matrix  # to its diagonal
    diagonal: Matrix
    # Adding one number to every class changes no loss. Where no corner settles that, this does.
    centring: Array | None  # (coordinates, 1, lanes)

    @classmethod
    def around(cls, curvature: Curvature, tolls: Tolls, centred: bool = True) -> Self:
        own = curvature.diagonal().clip(0)
        added = tolls.ridges + DAMPING * own.max(axis=0) + 1e-250
        centring = None
        if tolls.outputs > 1 and centred:
            shape = -1, tolls.outputs, own.shape[1]
            smooth = ~tolls.cornered.reshape(shape).any(axis=1, keepdims=True)
            centring = smooth * own.reshape(shape).mean(axis=1, keepdims=True) / tolls.outputs
            own = (own.reshape(shape) + centring).reshape(own.shape)
        return cls(curvature, tolls, added, own + added, centring)

    def of(self, lanes: Index | Mask) -> Self:
        return type(self)(
            self.curvature.of(lanes),
            self.tolls.of(lanes),
            self.added[:, lanes],
            self.diagonal[:, lanes],
            None if self.centring is None else self.centring[..., lanes],
        )

    def times(self, B: Matrix) -> Matrix:
        product = self.curvature.times(B)
        product += self.added * B
        if self.centring is not None:
            shape = -1, self.tolls.outputs, B.shape[1]
            sums = self.centring * B.reshape(shape).sum(axis=1, keepdims=True)
            product = (product.reshape(shape) + sums).reshape(B.shape)
        return product

    def block(self, chosen: Index, lane: int) -> Matrix:
        block = self.curvature.block(chosen, lane)
        block[np.diag_indices_from(block)] += self.added[chosen, lane]
        if self.centring is not None:
            owners = chosen // self.tolls.outputs
            block += (owners[:, None] == owners) * self.centring[owners, 0, lane]
        return block


def stepped(
    curvature: Curvature, tolls: Tolls, start: Matrix, gradient: Matrix, reduction: Vector
) -> Matrix:
    """Where each lane's violation has fallen by its `reduction`. `gradient` is at `start`."""
    if isinstance(tolls, Shaped):
        reduction = np.minimum(reduction, 1e-3) if tolls.concave else reduction
        return tolls.centred(least(curvature, tolls, start, gradient, reduction, relative=True))
    if not isinstance(curvature, Formed) or len(start) < WORTH_CYCLING:
        return tolls.centred(_by_conjugates(curvature, tolls, start, gradient, reduction))
    B = start.copy()
    moving = (B != 0) | (tolls.pull(gradient) >= NEAR * tolls.limits) | ~tolls.cornered
    tolls.loosen(B, allowed := moving.copy(), gradient)
    allowed = (allowed | ~moving) & ~tolls.anchored
    stretch = curvature.stretch()
    if stretch is None:
        found = _by_cycles(curvature, tolls, B, gradient, reduction, allowed)
    else:
        own = replace(tolls, limits=tolls.limits / stretch, ridges=tolls.ridges / stretch**2)
        found = _by_cycles(curvature, own, B * stretch, gradient / stretch, reduction, allowed)
        found /= stretch
    tolls.loosen(found, found != 0, gradient)
    return tolls.centred(found)


def _by_cycles(
    formed: Formed, tolls: Tolls, start: Matrix, gradient: Matrix, reduction: Vector, allowed: Mask
) -> Matrix:
    """On the coordinates that are near their limits, and again if others then pass theirs."""
    B, slope, lanes = start.copy(), gradient.copy(), np.arange(start.shape[1])
    near, goal = np.zeros_like(allowed), np.full(len(lanes), -1.0)
    for _ in range(3):
        near |= (B != 0) | (tolls.pull(slope) >= NEAR * tolls.limits) | ~tolls.cornered
        near &= allowed
        short = cycled(formed, tolls, B, slope, near, lanes, goal, reduction)
        slope[:, lanes] = gradient[:, lanes] - formed.of(lanes).times((B - start)[:, lanes])
        if len(short := short[near[:, short].sum(axis=0) <= MOST_FACTORED]):
            quadratic = _Quadratic.around(formed, tolls, centred=False)
            for lane in short:
                B[:, lane] = _finished(quadratic, B, slope - tolls.ridges * B, near, lane)
            slope[:, short] = gradient[:, short] - formed.of(short).times((B - start)[:, short])
        lanes = np.flatnonzero(((tolls.pull(slope) > tolls.limits) & allowed & ~near).any(axis=0))
        if not len(lanes):
            break
    return B


def _by_conjugates(
    curvature: Curvature, tolls: Tolls, start: Matrix, gradient: Matrix, reduction: Vector
) -> Matrix:
    quadratic = _Quadratic.around(curvature, tolls)
    found, lanes = start.copy(), np.arange(start.shape[1])
    B, gradient = start.copy(), gradient - tolls.ridges * start
    goal, spent, stuck = None, 0, np.zeros(len(lanes), bool)
    while True:
        checkpoint()
        tolls = quadratic.tolls
        moving = (B != 0) | (tolls.pull(gradient) > tolls.limits) | ~tolls.cornered
        tolls.loosen(B, moving, gradient)
        signs = np.sign(np.where(B, B, gradient))
        residual = (gradient - tolls.limits * signs) * moving
        left = column_products(residual, residual / quadratic.diagonal)
        goal = left * reduction**2 if goal is None else goal
        counts = moving.sum(axis=0)
        budget = products_worth(quadratic.curvature, float(counts.mean()), len(lanes))
        pending = left > goal
        ended = pending & (stuck | (spent >= budget))
        found[:, lanes] = B
        for lane in np.flatnonzero(ended & (counts <= MOST_FACTORED)).tolist():
            found[:, lanes[lane]] = _finished(quadratic, B, gradient, moving, lane)
        if not (pending := pending & ~ended).any():
            return found
        if not pending.all():
            quadratic, lanes, goal = quadratic.of(pending), lanes[pending], goal[pending]
            B, gradient, signs, moving, residual = (
                each[:, pending] for each in (B, gradient, signs, moving, residual)
            )
        step, product, used = _advance(quadratic, B, signs, moving, residual, goal, budget - spent)
        B, gradient = B + step, gradient - product
        spent, stuck = spent + used, np.count_nonzero(step, axis=0) == 0


def _advance(
    quadratic: _Quadratic,
    B: Matrix,
    signs: Matrix,
    moving: Mask,
    residual: Matrix,
    goal: Vector,
    most: int,
) -> tuple[Matrix, Matrix, int]:
    """A step that lowers the objective and changes no sign, its product, and the products used."""
    cornered = quadratic.tolls.cornered
    # A coordinate that its own step would carry past 0 goes to 0, and sits the round out.
    leaving = cornered & ((B + residual / quadratic.diagonal) * signs < 0) & moving
    free = moving & ~leaving
    unsettled = (leaving | (free & cornered & (B == 0))).any(axis=0)
    direction, product, used = _conjugate(quadratic, free, residual, goal, unsettled, most)
    direction -= B * leaving
    for attempt in range(SHORTENINGS + 1):
        crossed = cornered & ((B + direction) * signs < 0)
        step = np.where(crossed, -B, direction)
        if attempt or crossed.any() or leaving.any():
            product, used = quadratic.times(step), used + 1
        failed = ~(column_products(step, residual - product / 2) > 0)
        if not failed.any():
            break
        direction *= np.where(failed, 0.25, 1.0)
    return np.where(failed, 0, step), np.where(failed, 0, product), used


def _conjugate(
    quadratic: _Quadratic, free: Mask, residual: Matrix, goal: Vector, unsettled: Mask, most: int
) -> tuple[Matrix, Matrix, int]:
    inverse = free / quadratic.diagonal
    solution, product, residual = np.zeros_like(residual), np.zeros_like(residual), residual.copy()
    search = inverse * residual
    left = column_products(search, residual)
    # While the free coordinates are still changing, a fine solution would be wasted.
    goal = np.maximum(goal / 2, np.where(unsettled, 0.03, 0) * left)
    used = 0
    while used < max(most, 1) and (going := left > goal).any():
        curved, used = quadratic.times(search), used + 1
        amount = ratio(left * going, column_products(search, curved))
        solution += amount * search
        curved *= amount
        product += curved
        residual -= curved
        scaled = inverse * residual
        before, left = left, column_products(scaled, residual) * (amount > 0)
        search *= ratio(left, before)
        search += scaled
    return solution, product, max(used, 1)


def _finished(
    quadratic: _Quadratic, B: Matrix, gradient: Matrix, moving: Mask, lane: int
) -> Vector:
    """The exact least over the coordinates that are moving."""
    tolls, found = quadratic.tolls, B[:, lane].copy()
    chosen, smooth = smooth_first(moving[:, lane], tolls.cornered[:, lane])
    positive = bool(tolls.positive[chosen].any())
    factored = Factored(quadratic.block(chosen, lane), chosen, smooth, found, positive)
    factored.move(found, gradient[:, lane].copy(), tolls.limits[:, lane].copy())
    return found
