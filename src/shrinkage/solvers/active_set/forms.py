"""The lasso's path is piecewise linear in λ, so its knots and its constraint form are exact."""

import numpy as np

from shrinkage.arrays import Vector, ratio
from shrinkage.design.problems.base import Problem
from shrinkage.penalties.base import Penalty
from shrinkage.solvers.active_set.walk import Walk

SMALLEST = 1e-10  # of λ_max: below this, the path is taken to run straight to λ = 0
MOST_PROBES = 200


def knots(walk: Walk) -> Vector:
    """Every λ at which a column enters or leaves, largest first, and then 0."""
    found = [walk.lam_max]
    while found[-1] > SMALLEST * walk.lam_max:
        gap = 1e-4
        # A probe that lands beyond the next knot finds a stretch that does not reach back.
        while (stretch := _stretch(walk, found[-1] * (1 - gap)))[1] < found[-1] * (
            1 - 1e-9
        ) and gap > 1e-8:
            gap = min(gap, 1 - stretch[1] / found[-1]) / 2
        found.append(min(stretch[0], found[-1] * (1 - gap)))
    return np.array([*found[:-1], 0.0])


def _stretch(walk: Walk, lam: float) -> tuple[float, float]:
    """The lowest and the highest penalty with the same active set as this one."""
    (support, theta, direction), problem = walk.stretch(lam), walk.problem
    gradient = problem.gradient(support, theta[:, None], np.array([walk.response]))[:, 0]
    spread = np.zeros((len(gradient), 1))
    spread[support, 0] = direction
    slope = -problem.times(spread)[:, 0]
    outside = np.setdiff1d(problem.live, support)
    limit = walk.weights[outside] / 2
    # Each condition is a quantity that must stay positive, and the rate at which it moves with λ.
    slacks, rates = [np.abs(theta)], [direction * np.sign(theta)]
    for sign in (1,) if walk.penalty.positive else (1, -1):
        rate = limit - sign * slope[outside]
        slacks.append(np.maximum(lam * limit - sign * gradient[outside], 0))
        rates.append(np.where(np.abs(rate) > 1e-9 * limit, rate, 0))  # a copy moves with its twin
    slack, rate = np.concatenate(slacks), np.concatenate(rates)
    down, up = ratio(slack, rate, np.inf).min(), ratio(slack, -rate, np.inf).min()
    return max(lam - down, 0.0), lam + up


def lam_for_bound(walk: Walk, bound: float) -> float:
    """The λ at which Σw|θ| is `bound`. Newton's step is exact once it is on the right stretch."""
    low, high, lam = 0.0, walk.lam_max, walk.lam_max / 2
    if bound == 0 or high == 0:
        return high
    if np.isinf(bound):
        return 0.0
    for _ in range(MOST_PROBES):
        support, theta, direction = walk.stretch(lam)
        signed = walk.weights[support] * np.sign(theta)
        shortfall = bound - signed @ theta
        if lam == 0 and shortfall >= 0:
            break
        low, high = (low, lam) if shortfall > 0 else (lam, high)
        rate = signed @ direction
        guess = lam + shortfall / rate if rate else -1.0
        if abs(guess - lam) <= 1e-13 * lam or abs(shortfall) <= 1e-15 * bound:
            break
        if low == 0 and guess < lam / 10 and lam > 0:
            guess = lam / 10 if lam > SMALLEST * walk.lam_max else 0.0
        elif not low < guess < high:
            guess = (low + high) / 2
        lam = guess
    return lam


def largest_penalties(problem: Problem, penalty: Penalty, together: bool) -> Vector:
    """For each response, or for them `together`, the λ from which up the model is empty."""
    cross, factors = problem.cross[problem.live], problem.scaling.factors
    if together or penalty.emphasis is None:
        gradient = cross[:, :, None] if together else cross[:, None]
        return np.asarray(
            penalty.screening_rule(factors).entry_lams(problem.live, gradient).max(0, initial=0)
        )
    rules = (penalty.screening_rule(factors, response) for response in range(cross.shape[1]))
    pairs = zip(rules, cross.T[:, :, None, None], strict=True)
    return np.array([rule.entry_lams(problem.live, each).max(initial=0) for rule, each in pairs])
