"""One lane's exact least of a penalised quadratic, by factors of its Hessian's block."""

from dataclasses import replace

import numpy as np

from shrinkage.arrays import (
    Index,
    Mask,
    Matrix,
    Vector,
)
from shrinkage.design.sweeps.curvature import Formed, Hessian, Implicit, overlap_in
from shrinkage.messages import Argument, Message
from shrinkage.penalties.weights import BARRED, PenaltyWeights
from shrinkage.runtime import memory
from shrinkage.runtime.threads import checkpoint
from shrinkage.solvers.paths.quadratic.cycles import ONE, Cycles
from shrinkage.solvers.paths.quadratic.factored import (
    DAMPING,
    by_dual,
    by_pivots,
    made_positive,
)
from shrinkage.solvers.paths.quadratic.on_face import on_face

MOST_FACTORED = 4000  # coefficients
FEW = 150  # coefficients, whose factor costs less than a call of the kernel
NEAR = 0.75  # of its threshold: a gradient whose coordinate joins a factored block
MOST_ROUNDS, MOST_BLOCKS, LEAST_JOINING = 100, 8, 60
LEAST_RIDGE = 1e-10  # of the trace, for the dual, which divides by it
FEWER = Message("Give a larger ", Argument("lam"), ".")


def exactly(
    model: Cycles, start: Vector, weights: PenaltyWeights, lane: int, share: float, lams: Vector
) -> Matrix:
    """On the coordinates that are near their thresholds, until no other passes one.

    It has a column for each multiple of the L1 weights. Only an elastic net may have several.
    """
    one, is_alone = np.array([lane]), model.centre.shape[1] == 1
    own, curvature = (
        (weights, model.curvature) if is_alone else (weights.of(one), model.curvature.of(one))
    )
    each, curvatures = own, curvature
    if (lams != 1).any():
        every = np.zeros(len(lams), int)
        each, curvatures = own.of(every).scaled(lams, every + 1.0), curvature.of(every)
    B, is_smooth = own.feasible(start[:, None]).repeat(len(lams), 1), own.smooth
    near, first = np.zeros(len(B), bool), 0
    for _ in range(1 if is_smooth else MOST_BLOCKS):
        checkpoint()
        slopes, moved = model.gradient[:, one] + 0 * lams, B - model.centre[:, one]
        slopes = slopes - curvatures.times(moved) if moved.any() else slopes
        if near.any():
            if not (is_short := (each.violation(B, slopes) > 0)[~near].any(axis=0)).any():
                break
            first = int(is_short.argmax())
        near |= is_smooth or _joining(each, B, slopes, near)
        if own.norms is not None:
            near = np.asarray(own.over_blocks(near * 1.0) > 0)
        near &= ~own.barred[:, 0]
        chosen = np.flatnonzero(near)
        order, b, slope = order_of(model, len(chosen)), B[chosen, first], slopes[chosen, first]
        if not 0 < order <= MOST_FACTORED or not np.isfinite(slopes).all():
            break
        some, rest = own.among(chosen), lams[first:]
        if order < len(chosen) and isinstance(curvature, Implicit):
            memory.require(4 * order * len(chosen), f"A copy of {len(chosen):,} terms", FEWER)
            B[chosen, first:] = by_dual(curvature.root(chosen, 0), some, b, slope, rest)
            continue
        gram = damped(curvature.block(chosen, 0), chosen, own, curvature.rounding)
        if own.plain:
            B[chosen, first:] = by_pivots(gram, some, b, slope, rest)
        else:
            B[chosen] = _by_faces(gram, some, b[:, None], slope[:, None], share)
    return B


def order_of(model: Cycles, count: float) -> float:
    """Of the factor for so many coefficients. The dual's is the number of rows."""
    curvature = model.curvature
    if not isinstance(curvature, Implicit) or count < max(2 * len(curvature.h), FEW):
        return count
    return len(curvature.h) if curvature.has_root and _is_ridged(model, count) else count


def _is_ridged(model: Cycles, count: float) -> bool:
    """Whether it is an elastic net's, with enough of a ridge on all that the lasso shrinks."""
    weights = model.weights
    if not weights.plain or weights.ridge[0].any():
        return False
    held = (weights.cornered | (weights.ridge > 0)) & ~weights.barred
    is_enough = weights.ridge >= LEAST_RIDGE * count * model.totals
    is_alike = weights.lower is None or np.isfinite(weights.lower[held]).all()
    return bool(held.any() and is_alike and is_enough[held].all())


def _joining(weights: PenaltyWeights, B: Matrix, slopes: Matrix, held: Mask) -> Mask:
    """The faces, and the nearest others. Among a spectrum's columns, nearly all are near."""
    face = (weights.face(B) | (B != 0)).any(axis=1)
    nearness = weights.violation(B, slopes / NEAR).max(axis=1) * ~(face | held)
    most = max(int(np.count_nonzero(face | held)) // (1 if held.any() else 2), LEAST_JOINING)
    least = np.partition(nearness, -most - 1)[-most - 1] if most < len(B) else 0
    return np.asarray(face | (nearness > least))


def damped(
    gram: Matrix, chosen: Index, weights: PenaltyWeights, rounding: float, lane: int = 0
) -> Matrix:
    """So that no direction is quite flat, or curves down by rounding."""
    gram = gram.astype(np.float64, copy=False)
    diagonal = gram.diagonal().clip(0) * (1 + rounding)
    gram.flat[:: len(gram) + 1] = diagonal + DAMPING * diagonal.max() + 1e-250
    if weights.outputs > 1 and weights.classes:  # adding one number to every class changes no loss
        terms = chosen // weights.outputs
        smooth = ~weights.cornered[:, lane].reshape(-1, weights.outputs)[terms].any(axis=1)
        added = smooth * (np.bincount(terms, gram.diagonal()) / weights.outputs**2)[terms]
        gram += (terms[:, None] == terms) * added
    return gram


def _by_faces(
    gram: Matrix, weights: PenaltyWeights, b: Matrix, slope: Matrix, share: float
) -> Matrix:
    """Newton's method on the face, in turn with a few cycles that let blocks in and out."""
    gram = made_positive(gram)  # or the steps would run off along what rounding has bent down
    roots, (members, starts) = np.sqrt(gram.diagonal())[:, None], weights.grouping
    overlap = None if weights.owners is None else overlap_in(gram, weights.owners)
    weight = gram.diagonal().mean()
    curvature = Formed((Hessian(gram, weight),), np.array([weight]), overlap=overlap)

    def by_block(values: Matrix) -> Vector:
        return np.maximum.reduceat(values[members, 0], starts[:-1])

    goal = max(min(share, 1e-3) * (weights.violation(b, slope) / roots).max(), 1e-300)
    entered, admitting = by_block(b != 0), len(starts)
    for _ in range(MOST_ROUNDS + len(b)):
        checkpoint()
        on_face(gram, weights, b, slope, goal)
        inside, violations = by_block(b != 0), by_block(weights.violation(b, slope) / roots)
        if violations.max() <= goal + 1e-15 * np.abs(roots * b).sum():
            break
        if entered.any():  # near-copies would all enter, and leave one step at a time
            left = np.count_nonzero(entered & ~inside)
            admitting = min(max(admitting // 4, 1) if left else 2 * admitting, 1 + inside.sum())
        allowed = inside.copy()
        allowed[np.argsort(-violations * ~inside)[:admitting]] = True
        l1 = weights.l1.copy()
        l1[members[~allowed.repeat(np.diff(starts))]] = BARRED
        moved = Cycles(curvature, replace(weights, l1=l1), b, slope).descended(b, b, ONE, 0, 3)[0][
            0
        ]
        if (moved == b).all():
            break
        slope -= gram @ (moved - b)
        b, entered = moved, by_block(moved != 0) & ~inside
    return b
