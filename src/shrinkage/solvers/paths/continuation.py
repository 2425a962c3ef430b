"""The λ that a path passes on its way to those that were asked for, and a concave path's steps."""

from dataclasses import replace

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector
from shrinkage.solvers.fits import KKT_TOLERANCE
from shrinkage.solvers.paths.finish import finished
from shrinkage.solvers.paths.fit import Fit, lengths
from shrinkage.solvers.paths.newton import LONGEST
from shrinkage.solvers.paths.null import is_saturated
from shrinkage.solvers.paths.task import Task

STRIDE = 0.75  # of λ: one working set serves so far, and no step is longer
CONCAVE_STRIDE = 0.91
LOWEST = 1e-6  # of λ_max: no step is added further down


def steps_to(task: Task, sets: Index, lams: Array, reached: Vector) -> tuple[Matrix, Mask, Mask]:
    """Each set's λ at each step; the steps that were asked for; and those that others start from.

    A concave penalty's fit starts from the last added step above it. Those depend only on the
    training rows, so a λ gets the same stationary point whatever other λ are asked for.
    """
    steps, wanted, concave = list[Vector](), list[bool](), task.penalty.concave
    adds = concave or (task.penalty.selects and (task.oracle.screens or len(task.coordinates) > 50))
    stride, lowest = CONCAVE_STRIDE if concave else STRIDE, LOWEST * task.tops[sets]
    for lam in lams:
        while adds and (further := stride * reached > np.maximum(lam, lowest)).any():
            steps.append(reached := np.where(further, stride * reached, reached))
            wanted.append(False)
        steps.append(lam + np.zeros(len(reached)))
        wanted.append(True)
        reached = reached if concave else np.minimum(reached, lam)
    asked = np.array(wanted)
    return np.array(steps), asked, ~asked if concave else np.ones_like(asked)


def concave_step(task: Task, sets: Index, lams: Vector, last: Fit) -> Fit:
    """An exact one, since it is only on the way there that a fit is seen to run off.

    Where columns separate the outcome the loss has no curvature, and each later λ would stall. So a
    lane stops once it fails for that reason, or once it has fitted all that can be.
    """
    going = np.flatnonzero(~(np.zeros(len(lams), bool) | last.stopped))
    fit = finished(task, sets[going], lams[going], start := last[going])
    B, kkt_residual, before = fit.B, fit.kkt_residual, start.on(fit.chosen)
    inherited = start.on(fit.chosen, start.drifts) * (B != 0)
    drift = np.where(fit.drifts.any(axis=0), fit.drifts, inherited)
    ran_off = drift.any(axis=0) | ~(lengths(B - before) < LONGEST + lengths(before))
    stopped = ran_off & ~(kkt_residual <= KKT_TOLERANCE)
    drift[:, stopped], B[:, stopped] = np.nan_to_num(B[:, stopped]), before[:, stopped]
    coordinates = task.coordinates.among(fit.chosen[1:] - 1)
    for lane in np.flatnonzero(~stopped & (lengths(B) > 5)):
        stopped[lane] = is_saturated(task.problems[sets[going[lane]]], coordinates, B[:, [lane]])
        if stopped[lane] and not drift[:, lane].any():
            drift[:, lane] = B[:, lane]
    kkt_residual[stopped] = 0
    return last.replaced(going, replace(fit, drift=drift, stopped=stopped))
