"""The lasso with so many active columns that a Cholesky factor would be too large.

It is the same signed equations, solved by conjugate gradients, with many columns entering and
leaving at each step. It stops only when the optimality conditions hold to rounding.
"""

from functools import cache, partial

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import splu

from shrinkage.arrays import AnyMatrix, Index, Mask, Vector
from shrinkage.design.problems.base import Problem
from shrinkage.solvers.conjugate import Product, solved

MOST_ROUNDS = 500
SLOW = 40  # steps


def solve_by_products(
    problem: Problem,
    terms: Index,
    response: int,
    ridge: float,
    gradient_size: Product,
    limits: Vector,
    noise: Vector,
    theta: Vector,
) -> Vector:
    """From a nearby θ to the one whose gradient is ±`limits` on its support, and less off it.

    Every vector is of these terms alone.
    """
    restricted, settled, slow = problem.restricted(terms), False, False
    scattered = cache(lambda: problem.scattered_block(terms))
    cross, diagonal = problem.cross[terms, response], problem.diagonal[terms] + ridge

    def times(vector: Vector) -> Vector:
        return restricted(vector[:, None])[:, 0] + ridge * vector

    for _ in range(MOST_ROUNDS):
        gradient = cross - times(theta)
        free = (theta != 0) | (gradient_size(gradient) > limits + noise)
        signs = np.sign(np.where(theta, theta, gradient))
        force = free * (gradient - limits * signs)
        if np.all(np.abs(force) <= noise):
            break
        # Damping that fades with the force keeps the step finite where columns are dependent.
        typical = np.sum(force**2 / diagonal) / free.sum()
        damping = 0.1 * np.sqrt(typical / problem.total[response]) * diagonal
        accuracy = 1e-4 if settled and theta[free].all() else 0.1
        eased: Product = partial(np.multiply, free / diagonal)
        if slow and (block := scattered()) is not None:
            eased = _by_factor(block, free, ridge + damping + 1e-10 * diagonal)
        step, count = _step(times, damping, free, eased, force, accuracy)
        slow |= count > SLOW
        theta = _descend(times, theta, signs, force, step)
        settled = bool(theta[free].all())
    return theta


def copies(problem: Problem, weights: Vector, gradient_size: Product, active: Mask) -> Mask:
    """All but one of each set of columns that the penalty cannot tell apart, sparing the active.

    Words that occur in one row only are such. A fit would spread over them, and miscount its df.
    """
    probes = np.random.default_rng(0).standard_normal((len(weights), 2))
    marks = gradient_size(problem.times(probes)) / weights[:, None]
    order = np.argsort(marks[:, 0])
    same = np.isclose(marks[order[1:]], marks[order[:-1]], rtol=1e-11, atol=0).all(axis=1)
    sets = np.empty(len(order), int)
    sets[order] = np.append(0, np.cumsum(~same))
    ranked = np.argsort(~active, kind="stable")
    found = ~active
    found[ranked[np.unique(sets[ranked], return_index=True)[1]]] = False
    return found


def _by_factor(block: AnyMatrix, free: Mask, added: Vector) -> Product:
    """Columns of a few entries each can be nearly dependent, but then their factor is sparse."""
    own = (block[free][:, free] + diags_array(added[free])).tocsc()
    factor = splu(own, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})

    def eased(residual: Vector) -> Vector:
        solved = np.zeros(len(free))
        solved[free] = factor.solve(residual[free])
        return solved

    return eased


def _step(
    times: Product, damping: Vector, free: Mask, eased: Product, force: Vector, accuracy: float
) -> tuple[Vector, int]:
    """Newton's, in the free terms; and the products that it took."""
    return solved(lambda way: free * (times(way) + damping * way), eased, force, accuracy)


def _descend(times: Product, theta: Vector, signs: Vector, force: Vector, step: Vector) -> Vector:
    """Go along the step, holding at 0 whatever would cross it, as far as lowers the objective."""
    for halvings in range(50):
        moved: Vector = theta + step / 2**halvings
        moved[moved * signs < 0] = 0
        change = moved - theta
        if change @ times(change) / 2 <= 0.9 * (change @ force):
            return moved
    return theta
