"""From a penalty on θ to the tolls of a solver's coordinates."""

from dataclasses import replace

import numpy as np

from shrinkage.arrays import Index, Vector
from shrinkage.design.problems.objective import Objective
from shrinkage.penalties.base import Penalty
from shrinkage.solvers.newton.null import null_fit, priced
from shrinkage.solvers.newton.ties import ties_among
from shrinkage.solvers.newton.tolls import BARRED, Tolls


def tolls_of(problem: Objective, penalty: Penalty, terms: Index, lams: Vector) -> Tolls:
    multiplier, shrunk = problem.units.multiplier[terms], ~problem.scaling.kept[terms]
    to_theta = problem.to_theta(terms)
    finite = np.minimum(lams, BARRED**0.5)
    limits = np.outer(shrunk * to_theta * np.sqrt(problem.scaling.factors[terms]), finite / 2)
    limits *= penalty.selects
    empty = np.isinf(lams)
    if problem.share == 1 and penalty.selects:  # so that rounding lets nothing in at λ_max
        empty |= lams >= (1 - 1e-9) * largest_lam(problem, penalty)
    limits[(multiplier == 0)[:, None] | (shrunk[:, None] & empty)] = BARRED
    ridges = np.outer(shrunk * to_theta**2, penalty.ridge(finite))
    tolls = priced(problem, limits, ridges, shrunk & penalty.positive)
    return replace(tolls, ties=tuple(ties_among(problem, terms))) if penalty.selects else tolls


def entry_lams(problem: Objective, penalty: Penalty) -> Vector:
    """The λ at which each term would leave the null fit of all the rows."""
    cross = null_fit(problem.whole).cross
    pulls = (cross if penalty.positive else np.abs(cross)).max(axis=1)
    lams: Vector = 2 * problem.share * pulls / np.sqrt(problem.scaling.factors)
    return lams


def largest_lam(problem: Objective, penalty: Penalty) -> float:
    return float(entry_lams(problem, penalty).max(initial=0))
