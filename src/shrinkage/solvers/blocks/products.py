"""All lanes at once, by products with the curvature: a proximal step, then conjugate gradients."""

import numpy as np

from shrinkage.arrays import Index, Mask, Matrix, Vector, column_products, ratio
from shrinkage.design.sweeps.curvature import Curvature
from shrinkage.runtime.threads import checkpoint
from shrinkage.solvers.blocks.cycling import shrink
from shrinkage.solvers.blocks.shaped import Shaped

SHORTENINGS = 3
PATIENCE = 4  # rounds in which a lane goes nowhere


class Face:
    """The objective's Hessian where it is smooth, with any bends left out."""

    def __init__(self, curvature: Curvature, tolls: Shaped, B: Matrix, diagonal: Matrix) -> None:
        self.curvature, self.tolls, self.products = curvature, tolls, 0
        self.free, self._added = tolls.face(B) & ~tolls.anchored, tolls.ridges + 1e-14 * diagonal
        if tolls.norms is not None:
            radii = tolls.radii(B)
            pull = ratio(tolls.norms**2, radii)
            self._added += pull
        self._inverse = self.free / (diagonal + self._added)
        if tolls.norms is not None:
            self._along = pull * B
            self._bent = ratio(self._along, radii)
            left = tolls.over_blocks(self._along * B * (1 - pull * self._inverse))
            self._eased = ratio(self._along * self._inverse, left)

    def solve(self, right: Matrix, reduction: Vector | float, most: int) -> tuple[Matrix, Matrix]:
        """The solution, and its product with the loss's own curvature."""
        solution, product, residual = np.zeros_like(right), np.zeros_like(right), right.copy()
        search = self._preconditioned(residual)
        left = column_products(search, residual)
        goal = left * reduction**2
        while self.products < most and (going := left > goal).any():
            own, self.products = self.curvature.times(search), self.products + 1
            curved = own + self._added * search
            if self.tolls.norms is not None:
                curved -= self._bent * self.tolls.over_blocks(self._along * search)
            amount = ratio(left * going, column_products(search, curved))
            solution += amount * search
            product += amount * own
            residual -= amount * curved
            scaled = self._preconditioned(residual)
            before, left = left, column_products(scaled, residual) * (amount > 0)
            search = scaled + ratio(left, before) * search
        return solution, product

    def _preconditioned(self, residual: Matrix) -> Matrix:
        """A block's norm is straight along the block: a diagonal less a matrix of rank one."""
        scaled = self._inverse * residual
        if self.tolls.norms is not None:
            scaled += self._eased * self.tolls.over_blocks(self._along * scaled)
        return scaled


def by_products(
    curvature: Curvature,
    tolls: Shaped,
    found: Matrix,
    slopes: Matrix,
    diagonal: Matrix,
    goal: Vector,
    budget: int,
) -> Index:
    """Move `found` and its `slopes`. Returns the lanes that the budget of products left short."""
    lanes, B, slope = np.arange(len(goal)), found.copy(), slopes.copy()
    diagonal = np.broadcast_to(diagonal, B.shape)
    short, state = np.zeros(len(goal), bool), np.array([np.full(len(goal), 2.0), 0 * goal])
    while True:
        checkpoint()
        excess = tolls.excess(B, slope) * ~tolls.anchored
        miss = (np.abs(excess) / np.sqrt(diagonal)).max(axis=0)
        found[:, lanes], slopes[:, lanes], short[lanes] = B, slope, miss > goal[lanes]
        if budget <= 0 or not (going := short[lanes] & (state[1] < PATIENCE)).any():
            return np.flatnonzero(short)
        if not going.all():
            curvature, tolls, lanes, miss = (
                curvature.of(going),
                tolls.of(going),
                lanes[going],
                miss[going],
            )
            B, slope, diagonal, excess, state = (
                each.compress(going, 1) for each in (B, slope, diagonal, excess, state)
            )
        (caution, idle), before = state, tolls.face(B)
        moved = np.zeros(len(lanes), bool)
        if idle.any() or excess[~before].any():
            moved, used = _proximal(curvature, tolls, B, slope, diagonal, caution)
            excess, budget = tolls.excess(B, slope), budget - used
        face = Face(curvature, tolls, B, diagonal)
        # While the face is still changing, a fine solution would be wasted.
        unsettled = (face.free & ~before).any(axis=0)
        reduction = np.maximum(np.where(unsettled, 0.15, 0.02), (0.5 * goal[lanes] / miss))
        direction, product = face.solve(excess, reduction, max(budget, 1))
        whole, used = _searched(curvature, tolls, B, slope, direction, product)
        idle[:] = np.where(whole, 0, np.where(moved, 1, idle + 1))
        budget -= face.products + used


def _proximal(
    curvature: Curvature, tolls: Shaped, B: Matrix, slope: Matrix, diagonal: Matrix, caution: Vector
) -> tuple[Mask, int]:
    """A step on a multiple of the diagonal, which `caution` learns. It lets blocks in and out."""
    for used in range(1, 2 + SHORTENINGS):
        metric, target = diagonal * caution, B.T.copy()
        shrink(
            tolls.packed, *tolls.grouping, metric.T.copy(), (metric * B + slope).T.copy(), target
        )
        step = (target.T - B) * ~tolls.anchored
        product = curvature.times(step)
        met = ratio(column_products(step, product), column_products(step, diagonal * step))
        sound = met < 1.8 * caution
        caution[:] = np.where(sound, np.maximum(met, caution / 2).clip(1), met)
        if sound.all() or used > SHORTENINGS:
            break
    B += step * sound
    slope -= product * sound
    return sound & step.any(axis=0), used


def _searched(
    curvature: Curvature, tolls: Shaped, B: Matrix, slope: Matrix, way: Matrix, product: Matrix
) -> tuple[Mask, int]:
    """Go as far along the way as does good. Returns the lanes that went all of it."""
    shares, used = np.ones(B.shape[1]), 0
    for _ in range(SHORTENINGS + 1):
        plain = B + shares * way
        target = tolls.confined(B, plain.copy())
        step, cut = target - B, np.flatnonzero((target != plain).any(axis=0))
        own = shares * product
        if len(cut):
            own[:, cut], used = curvature.of(cut).times(step[:, cut]), used + 1
        sound = column_products(step, slope - own / 2) > tolls.change(B, step)
        if sound.all():
            break
        shares[~sound] /= 4
    B[:, sound] = target[:, sound]
    slope -= own * sound
    return sound & (shares == 1), used
