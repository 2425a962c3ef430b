"""Many paths on a few terms, which share one block of G and one check.

A walk of its own for each response would spend several times as long on bookkeeping as on pivots.
"""

import numpy as np

from shrinkage.arrays import CACHED_NUMBERS, Matrix, spans
from shrinkage.design.problems import costs
from shrinkage.design.problems.base import Problem
from shrinkage.design.summaries.moments import MOST_CONDITION
from shrinkage.penalties.sizes import Sizes
from shrinkage.runtime.threads import checkpoint
from shrinkage.solvers.active_set import pivots
from shrinkage.solvers.active_set.walk import Solutions, rounding, with_stepping_stones

CHEAP_PRODUCT = costs.STREAMED * 200**2


def together(problem: Problem, penalty: Sizes, lams: Matrix) -> dict[int, Solutions]:
    """By response. One that needs more care is left out, and so is every one of a large problem."""
    live = problem.live
    alike = lams.shape[1] == 1 and penalty.emphasis is None
    if not alike or not len(live) or problem.product_cost > CHEAP_PRODUCT:
        return {}
    weights, cross = penalty.gate(problem.scaling.factors).weights[live], problem.cross[live]
    tops = (penalty.pull(cross) / weights[:, None]).max(axis=0, initial=0.0)
    wanted = np.minimum(lams[:, 0] / 2, tops.max())
    halves = with_stepping_stones(wanted, tops.max(), tops.min(where=tops > 0, initial=np.inf))
    points, ridge = np.searchsorted(-halves, -wanted), penalty.ridge_lam

    gram = np.ascontiguousarray(problem.block(live, live)) + ridge * np.eye(len(live))
    norms, response_norms = np.sqrt(problem.diagonal[live] + ridge), np.sqrt(problem.total)
    active = pivots.ActiveSet.empty(len(live) if ridge else min(len(live), problem.most_rank + 2))
    every, found = np.ones(len(live), bool), {}

    def solved(response: int) -> tuple[Matrix, int, float]:
        own = cross[:, response].copy(), weights, norms, float(response_norms[response])
        return pivots.solve(pivots.Block(gram, every, *own, penalty.positive), active, 0, halves)

    for run in spans(len(tops), len(live) * len(halves), CACHED_NUMBERS):
        checkpoint()
        responses = np.arange(run.start, run.stop)
        paths, _, conditions = zip(*map(solved, responses.tolist()), strict=True)
        theta, owners = np.vstack(paths).T, responses.repeat(len(halves))
        gradients = problem.gradient(live, theta, owners)[live]
        misses = penalty.violation(theta, gradients, np.tile(2 * halves, len(paths)), weights)
        optimal = np.all(misses <= rounding(norms, theta, response_norms[owners]), axis=0)
        sound = optimal.reshape(len(paths), -1).all(axis=1) & np.less(conditions, MOST_CONDITION)
        for place in np.flatnonzero(sound).tolist():
            found[run.start + place] = Solutions(live, paths[place].T)[points]
    return found
