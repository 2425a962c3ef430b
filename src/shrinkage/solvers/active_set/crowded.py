"""The lasso with so many active columns that a Cholesky factor would be too large.

It is the same signed equations, solved by conjugate gradients, with many columns entering and
leaving at each step. It stops only when the optimality conditions hold to rounding.
"""

from collections.abc import Callable

import numpy as np

from shrinkage.arrays import Matrix, Vector
from shrinkage.design.problems.base import Problem
from shrinkage.runtime.threads import checkpoint

MOST_ROUNDS = 500
MOST_STEPS = 1000


def solve_crowded(
    problem: Problem,
    response: int,
    ridge: float,
    pull: Callable[[Vector], Vector],
    limits: Vector,
    noise: Vector,
    theta: Vector,
) -> Vector:
    """From a nearby θ to the one whose gradient is ±`limits` on its support, and less off it."""
    settled = False
    for _ in range(MOST_ROUNDS):
        support = np.flatnonzero(theta)
        gradient = problem.gradient(support, theta[support, None], np.array([response]))[:, 0]
        gradient -= ridge * theta
        free = np.flatnonzero((theta != 0) | (pull(gradient) > limits + noise))
        signs = np.sign(np.where(theta, theta, gradient))[free]
        force = gradient[free] - limits[free] * signs
        if np.all(np.abs(force) <= noise[free]):
            break
        diagonal = problem.diagonal[free] + ridge
        # Damping that fades with the force keeps the step finite where columns are dependent.
        damping = 0.1 * np.sqrt(np.mean(force**2 / diagonal) / problem.total[response]) * diagonal
        times = _with_ridge(problem.restricted(free), ridge)
        accuracy = 1e-4 if settled and len(free) == len(support) else 0.1
        step = _conjugate_gradients(times, damping, diagonal, force, accuracy)
        moved = _descend(times, theta[free], signs, force, step)
        settled = bool(np.all(moved != 0))
        theta[free] = moved
    return theta


def _with_ridge(times: Callable[[Matrix], Matrix], ridge: float) -> Callable[[Vector], Vector]:
    return lambda vector: times(vector[:, None])[:, 0] + ridge * vector


def _conjugate_gradients(
    times: Callable[[Vector], Vector],
    damping: Vector,
    diagonal: Vector,
    force: Vector,
    accuracy: float,
) -> Vector:
    step, residual, direction = np.zeros(len(force)), force.copy(), force / diagonal
    first = squares = residual @ direction
    for _ in range(MOST_STEPS):
        checkpoint()
        product = times(direction) + damping * direction
        length = squares / (direction @ product)
        step += length * direction
        residual -= length * product
        before, squares = squares, residual @ (residual / diagonal)
        if squares <= accuracy**2 * first:
            break
        direction = residual / diagonal + squares / before * direction
    return step


def _descend(
    times: Callable[[Vector], Vector], theta: Vector, signs: Vector, force: Vector, step: Vector
) -> Vector:
    """Go along the step, holding at 0 whatever would cross it, as far as lowers the objective."""
    for halvings in range(50):
        moved: Vector = theta + step / 2**halvings
        moved[moved * signs < 0] = 0
        change = moved - theta
        if change @ times(change) / 2 <= 0.9 * (change @ force):
            return moved
    return theta
