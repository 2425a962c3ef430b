"""The lasso's path is piecewise linear in λ, so its knots and its constraint form are exact."""

import numpy as np

from shrinkage.arrays import Index, Vector, ratio
from shrinkage.design.problems.base import Problem
from shrinkage.penalties.elastic_net import ElasticNetPenalty
from shrinkage.solvers.paths.finish import finished
from shrinkage.solvers.paths.posing import task_of

SMALLEST = 1e-10  # of λ_max: below this, the path is taken to run straight to λ = 0
MOST_PROBES = 200


class Probe:
    """One response's exact fit at any λ. It is found soonest near the last."""

    def __init__(self, problem: Problem, response: int, penalty: ElasticNetPenalty) -> None:
        self.problem, self.response, self.penalty = problem, response, penalty
        self.weights = penalty.screening_rule(problem.scaling.factors, response).weights
        self._task = task_of([problem], lambda _: penalty, np.array([response]))
        self.lam_max, self._fit = float(self._task.tops[0]) * problem.share, self._task.null

    def stretch(self, lam: float) -> tuple[Index, Vector, Vector]:
        """The support at λ, its θ, and dθ/dλ, which holds as far as the next knot."""
        task, lams = self._task, np.array([lam / self.problem.share])
        self._fit = fit = finished(task, np.zeros(1, int), lams, self._fit)
        places, beta = fit.chosen[1:] - 1, fit.B[1:, 0]
        terms, theta = task.coordinates.terms[places], beta * task.to_theta[places, 0]
        used = (theta != 0) & ~self.problem.scaling.kept[terms]
        support, theta = terms[used], theta[used]
        gram = self.problem.block(support, support) + self.penalty.ridge_lam * np.eye(len(support))
        return support, theta, np.linalg.solve(gram, -self.weights[support] * np.sign(theta) / 2)


def knots(probe: Probe) -> Vector:
    """Every λ at which a column enters or leaves, largest first, and then 0."""
    found = [probe.lam_max]
    while found[-1] > SMALLEST * probe.lam_max:
        gap = 1e-4
        # A λ that lands beyond the next knot finds a stretch that does not reach back.
        while (stretch := _stretch(probe, found[-1] * (1 - gap)))[1] < found[-1] * (
            1 - 1e-9
        ) and gap > 1e-8:
            gap = min(gap, 1 - stretch[1] / found[-1]) / 2
        found.append(min(stretch[0], found[-1] * (1 - gap)))
    return np.array([*found[:-1], 0.0])


def _stretch(probe: Probe, lam: float) -> tuple[float, float]:
    """The lowest and the highest penalty with the same active set as this one."""
    (support, theta, direction), problem = probe.stretch(lam), probe.problem
    gradient = problem.gradient(support, theta[:, None], np.array([probe.response]))[:, 0]
    spread = np.zeros((len(gradient), 1))
    spread[support, 0] = direction
    slope = -problem.times(spread)[:, 0]
    outside = np.setdiff1d(problem.live, support)
    limit = probe.weights[outside] / 2
    # Each condition is a quantity that must stay positive, and the rate at which it moves with λ.
    slacks, rates = [np.abs(theta)], [direction * np.sign(theta)]
    for sign in (1,) if probe.penalty.positive else (1, -1):
        rate = limit - sign * slope[outside]
        slacks.append(np.maximum(lam * limit - sign * gradient[outside], 0))
        rates.append(np.where(np.abs(rate) > 1e-9 * limit, rate, 0))  # a copy moves with its twin
    slack, rate = np.concatenate(slacks), np.concatenate(rates)
    down, up = ratio(slack, rate, np.inf).min(), ratio(slack, -rate, np.inf).min()
    return max(lam - down, 0.0), lam + up


def lam_for_bound(probe: Probe, bound: float) -> float:
    """The λ at which Σw|θ| is `bound`. Newton's step is exact once it is on the right stretch."""
    low, high, lam = 0.0, probe.lam_max, probe.lam_max / 2
    if bound == 0 or high == 0:
        return high
    if np.isinf(bound):
        return 0.0
    for _ in range(MOST_PROBES):
        support, theta, direction = probe.stretch(lam)
        signed = probe.weights[support] * np.sign(theta)
        shortfall = bound - signed @ theta
        if lam == 0 and shortfall >= 0:
            break
        low, high = (low, lam) if shortfall > 0 else (lam, high)
        rate = signed @ direction
        guess = lam + shortfall / rate if rate else -1.0
        if abs(guess - lam) <= 1e-13 * lam or abs(shortfall) <= 1e-15 * bound:
            break
        if low == 0 and guess < lam / 10 and lam > 0:
            guess = lam / 10 if lam > SMALLEST * probe.lam_max else 0.0
        elif not low < guess < high:
            guess = (low + high) / 2
        lam = guess
    return lam
