"""From a penalty on θ to the tolls of a solver's coordinates."""

from dataclasses import replace

import numpy as np

from shrinkage.arrays import Index, Vector
from shrinkage.design.problems.objective import Objective
from shrinkage.penalties.base import Gate, Penalty
from shrinkage.solvers.blocks.shaped import Shaped
from shrinkage.solvers.newton.null import null_fit, priced
from shrinkage.solvers.newton.ties import ties_among
from shrinkage.solvers.newton.tolls import Tolls
from shrinkage.solvers.priced import beneath, charged


def tolls_of(problem: Objective, penalty: Penalty, terms: Index, lams: Vector) -> Tolls:
    charges = penalty.charges(terms, gate_of(problem, penalty).weights[terms], lams)
    top = largest_lam(problem, penalty) if problem.share == 1 and penalty.selects else np.inf
    kept, nothing = problem.scaling.kept[terms], np.empty((0, len(lams)))
    own = charged(
        charges, problem.to_theta(terms), penalty.emptied(lams, top), problem.outputs, kept
    )
    tolls = beneath(priced(problem, nothing, nothing), own)
    if isinstance(tolls, Shaped) or not penalty.selects:
        return tolls
    return replace(tolls, ties=tuple(ties_among(problem, terms)))


def gate_of(problem: Objective, penalty: Penalty) -> Gate:
    return penalty.gate(problem.scaling.factors)


def entry_lams(problem: Objective, penalty: Penalty) -> Vector:
    """The λ at which each term would leave the null fit. A convex fold can borrow the whole's."""
    own = problem if penalty.concave else problem.whole
    cross = null_fit(own).cross[:, :, None] * (problem.share / own.share)
    return gate_of(problem, penalty).entries(np.arange(len(cross)), cross)[:, 0]


def largest_lam(problem: Objective, penalty: Penalty) -> float:
    return float(entry_lams(problem, penalty).max(initial=0))
