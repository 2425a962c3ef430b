"""One Newton step in every lane: the least of a penalised quadratic.

Conjugate gradients on the coordinates that are free to move serve all lanes with one product. A
lane on which they have spent what a factorisation would cost is finished exactly, by pivots.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector, ratio
from shrinkage.design.sweeps.curvature import Curvature
from shrinkage.runtime.threads import checkpoint
from shrinkage.solvers.active_set import pivots
from shrinkage.solvers.newton.tolls import Tolls

DAMPING = 1e-14  # of the largest curvature, so that no direction is quite flat
MOST_FACTORED = 4000
MOST_PRODUCTS = 2000
SHORTENINGS = 3
CALL = 3e6  # the operations that Python's own share of a product, or of a factorisation, is worth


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
    def around(cls, curvature: Curvature, tolls: Tolls) -> Self:
        own = curvature.diagonal().clip(0)
        added = tolls.ridges + DAMPING * own.max(axis=0) + 1e-250
        centring = None
        if tolls.outputs > 1:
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
    quadratic = _Quadratic.around(curvature, tolls)
    found, lanes = start.copy(), np.arange(start.shape[1])
    B, gradient = start, gradient - tolls.ridges * start
    goal, spent, stuck = None, 0, np.zeros(len(lanes), bool)
    while True:
        checkpoint()
        tolls = quadratic.tolls
        signs = np.sign(np.where(B, B, gradient))
        moving = (B != 0) | (tolls.pull(gradient) > tolls.limits) | ~tolls.cornered
        residual = (gradient - tolls.limits * signs) * moving
        left = _dot(residual, residual / quadratic.diagonal)
        goal = left * reduction**2 if goal is None else goal
        counts = moving.sum(axis=0)
        budget = _budget(quadratic.curvature, float(counts.mean()), len(lanes))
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


def _budget(curvature: Curvature, count: float, lanes: int) -> int:
    """The products that cost as much as finishing each lane exactly."""
    product, block = curvature.costs(count)
    exact = lanes * (3 * CALL + 2 * block + 3 * count**3)
    return (
        int(np.clip(exact / (CALL + lanes * product), 0, MOST_PRODUCTS))
        if lanes > 3 or count > 100
        else 0
    )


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
        failed = ~(_dot(step, residual - product / 2) > 0)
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
    left = _dot(search, residual)
    # While the free coordinates are still changing, a fine solution would be wasted.
    goal = np.maximum(goal / 2, np.where(unsettled, 0.03, 0) * left)
    used = 0
    while used < max(most, 1) and (going := left > goal).any():
        curved, used = quadratic.times(search), used + 1
        amount = ratio(left * going, _dot(search, curved))
        solution += amount * search
        curved *= amount
        product += curved
        residual -= curved
        scaled = inverse * residual
        before, left = left, _dot(scaled, residual) * (amount > 0)
        search *= ratio(left, before)
        search += scaled
    return solution, product, max(used, 1)


def _finished(
    quadratic: _Quadratic, B: Matrix, gradient: Matrix, moving: Mask, lane: int
) -> Vector:
    """The exact least over the coordinates that are moving."""
    tolls, found = quadratic.tolls, B[:, lane].copy()
    smooth, cornered = (
        np.flatnonzero(moving[:, lane] & (tolls.cornered[:, lane] == kind))
        for kind in (False, True)
    )
    chosen, free = np.concatenate([smooth, cornered]), len(smooth)
    gram, slope = quadratic.block(chosen, lane), gradient[chosen, lane]
    # The smooth coordinates follow the others, so they are solved for first.
    along = _solved(gram[:free, :free], np.column_stack([slope[:free], gram[:free, free:]]))
    if len(cornered):
        rest = gram[free:, free:] - gram[free:, :free] @ along[:, 1:]
        rest = (rest + rest.T) / 2  # float32 leaves it lopsided, and the pivots read one half
        diagonal = np.maximum(rest.diagonal(), DAMPING * gram.diagonal()[free:])
        np.fill_diagonal(rest, diagonal)
        cross = slope[free:] - gram[free:, :free] @ along[:, 0] + rest @ found[cornered]
        norms, wanted = np.sqrt(diagonal), np.ones(len(cornered), bool)
        positive = bool(tolls.positive[cornered].any())
        block = pivots.Block(
            rest, wanted, cross, tolls.limits[cornered, lane], norms, 0.0, positive
        )
        theta = pivots.solve(block, pivots.ActiveSet.empty(len(cornered)), 0, np.ones(1))[0][0]
        along[:, 0] -= along[:, 1:] @ (theta - found[cornered])
        found[cornered] = theta
    found[smooth] += along[:, 0]
    return found


def _solved(gram: Matrix, right: Matrix) -> Matrix:
    """With more on the diagonal where rounding has left it short of positive."""
    damping = DAMPING
    while len(gram) and damping < 10:
        try:
            solution: Matrix = cho_solve(
                cho_factor(gram, check_finite=False), right, check_finite=False
            )
        except LinAlgError:
            damping *= 100
            gram = gram + damping * gram.diagonal().max() * np.eye(len(gram))
        else:
            return solution
    return np.zeros_like(right)


def _dot(left: Matrix, right: Matrix) -> Vector:
    products: Vector = np.einsum("jl,jl->l", left, right)
    return products
