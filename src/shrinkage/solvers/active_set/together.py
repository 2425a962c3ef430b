"""Paths on few terms, which share one block of G and are checked against it.

A walk for each response would form that block again, and spend longer on its books than on pivots.
"""

import numpy as np

from shrinkage.arrays import CACHED_NUMBERS, Matrix, spans
from shrinkage.design.problems import costs
from shrinkage.design.problems.base import Problem
from shrinkage.design.summaries.moments import MOST_CONDITION
from shrinkage.penalties.elastic_net import ElasticNetPenalty
from shrinkage.runtime import memory
from shrinkage.runtime.threads import parallel_map
from shrinkage.solvers.active_set.dual import Dual, dual_from
from shrinkage.solvers.active_set.primal import most_active
from shrinkage.solvers.active_set.solutions import Solutions
from shrinkage.solvers.active_set.walk import FEW_TERMS, rounding, with_stepping_stones
from shrinkage.solvers.paths.quadratic import pivots

TINY = 200  # terms, whose paths cost little to solve twice
BETWEEN_COUNTS = 8  # penalties, while the active columns may come to outnumber the rows


def together(problem: Problem, penalty: ElasticNetPenalty, lams: Matrix) -> dict[int, Solutions]:
    """By response. One that needs more care is left out, and so are all where it would not pay."""
    if lams.shape[1] > 1 or penalty.emphasis is not None or not _pays(problem):
        return {}
    live, ridge = problem.live, penalty.ridge_lam
    weights, cross = (
        penalty.screening_rule(problem.scaling.factors).weights[live],
        problem.cross[live],
    )
    tops = (penalty.gradient_size(cross) / weights[:, None]).max(axis=0, initial=0.0)
    wanted = np.minimum(lams[:, 0] / 2, tops.max())
    halves = with_stepping_stones(wanted, tops.max(), tops.min(where=tops > 0, initial=np.inf))
    points, every = np.searchsorted(-halves, -wanted), np.ones(len(live), bool)
    gram = np.ascontiguousarray(problem.block(live, live))
    gram.flat[:: len(live) + 1] += ridge
    norms, response_norms = np.sqrt(problem.diagonal[live] + ridge), np.sqrt(problem.total)
    room, many = most_active(problem, len(live), ridge), dual_from(problem, ridge)

    def path_of(response: int, active: pivots.ActiveSet) -> tuple[Matrix, float]:
        """With the worst condition that the pivots met."""
        own = cross[:, response].copy(), weights, norms, float(response_norms[response])
        block = pivots.Block(gram, every, *own, penalty.positive)
        path, count, worst = np.zeros((len(halves), len(live))), 0, 1.0
        for run in spans(len(halves), 1, len(halves) if many == np.inf else BETWEEN_COUNTS):
            path[run], count, condition = pivots.solve(block, active, count, halves[run])
            worst, done = max(worst, condition), run.stop
            if count > many and done < len(halves):
                start = Solutions.of(live, path[done - 1 : done]), halves[done - 1]
                rest = Dual(problem, response, penalty, *start).solved(live, halves[done:])
                path[done:, np.searchsorted(live, rest.support)] = rest.theta.T
                break
        return path, worst

    def solved(run: slice) -> dict[int, Solutions]:
        active = pivots.ActiveSet.empty(room)
        found = (path_of(response, active) for response in range(run.start, run.stop))
        paths, conditions = zip(*found, strict=True)
        theta, owners = np.vstack(paths).T, np.arange(run.start, run.stop).repeat(len(halves))
        used, each = theta.any(axis=1), np.tile(halves, len(paths))
        if len(live) > TINY and problem.margins.rows < used.sum():  # the rows are then quicker
            gradients = problem.gradient(live[used], theta[used], owners)[live]
        else:
            gradients = cross[:, owners] - gram[used].T @ theta[used] + ridge * theta
        near = used | np.any(np.abs(gradients) > np.outer(weights, each), axis=1)
        theta, gradients = theta[near], gradients[near]
        violations = penalty.violation(theta, gradients, 2 * each, weights[near])
        optimal = np.all(violations <= rounding(norms[near], theta, response_norms[owners]), axis=0)
        sound = optimal.reshape(len(paths), -1).all(axis=1) & np.less(conditions, MOST_CONDITION)
        return {
            run.start + place: Solutions(live, paths[place].T)[points]
            for place in np.flatnonzero(sound).tolist()
        }

    runs = list(spans(len(tops), len(live) * len(halves), CACHED_NUMBERS))
    parts = parallel_map(solved, runs, costs.STREAMED * len(live) ** 2)
    return {response: path for part in parts for response, path in part.items()}


def _pays(problem: Problem) -> bool:
    """A lone path of nearly as many terms as rows is likely to need a walk after all."""
    terms = len(problem.live)
    shared = len(problem.total) > 1 or terms <= TINY or 4 * terms < problem.free_rows
    return shared and 0 < terms <= FEW_TERMS and memory.fits(4 * terms**2)
