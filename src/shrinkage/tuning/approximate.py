"""Approximate leave-one-out: each row is judged one Newton step away from the fit to all."""

from functools import partial

import numpy as np

from shrinkage.arrays import Index, Matrix, spans
from shrinkage.design.routes.base import swept
from shrinkage.design.routes.family import swept_design
from shrinkage.design.routes.objective import Objective
from shrinkage.design.sweeps.rows import EtaOf
from shrinkage.errors import SettingError
from shrinkage.messages import Argument
from shrinkage.methods.lasso import SparseMethod
from shrinkage.penalties.weights import BARRED
from shrinkage.solvers.paths.null import plain_weights
from shrinkage.solvers.solution import Solution, left_out
from shrinkage.tuning.measuring import over_rows
from shrinkage.tuning.trial import Estimate, Trial


def approximate_leave_one_out(trial: Trial) -> Estimate:
    solution, design = trial.fits.solution or _of_squares(trial), swept_design(trial.design)
    coordinates, lanes = solution.coordinates, np.arange(len(trial.grid))

    def eta_of(lanes: Index) -> EtaOf:
        actives = [solution.active(lane) for lane in lanes]
        B = solution.shaped(solution.B[:, lanes])
        return partial(left_out, B, actives, solution.inverses(lanes))

    def judged(lanes: Index) -> tuple[Matrix, Matrix]:
        outputs = len(lanes) * solution.problem.outputs + 2 * len(solution.B)
        return over_rows(trial.metric, design, coordinates, eta_of(lanes), outputs)

    def errors_at(points: Index) -> Matrix:
        blocks = design.sample.batch.blocks(2 * len(solution.B))
        own, rows = eta_of(points), (coordinates.rows(design.loss, block) for block in blocks)
        return np.concatenate([(each.y - design.loss.mean(own(each)))[:, :, 0] for each in rows])

    runs = [judged(lanes[run]) for run in spans(len(lanes), len(solution.B) ** 2, 2**24)]
    risk, stderr = map(np.concatenate, zip(*runs, strict=True))
    return Estimate(risk, stderr, errors_at)


def _of_squares(trial: Trial) -> Solution:
    """A path that squared error's own solvers found, as Newton's method would have left it."""
    whole, design = trial.whole, swept_design(trial.design)
    if len(whole.total) > 1 or not isinstance(trial.method, SparseMethod) or whole.scaling.bounds:
        raise SettingError(
            *("Under squared error, ", Argument("criterion", "alo"), " is for one response and "),
            *(
                "for ridge, the lasso and the elastic net with no limits. Use ",
                Argument("criterion", "cv"),
                ".",
            ),
        )
    problem = Objective(whole, design, design.everything)
    plain, B = swept(whole.units, trial.fits.coefficients)
    terms, coordinates = plain.terms, problem.coordinates(plain.terms)
    B = B[:, 0] / np.append(1, coordinates.scale)[:, None]
    shrunk = ~whole.scaling.kept[terms]
    to_theta = shrunk * problem.to_theta(terms)
    ridge = 0.0 if trial.method.relax else trial.method.ridge
    ridges = np.outer(to_theta**2, np.full(B.shape[1], ridge))
    weights = plain_weights(problem, BARRED * (B[1:] == 0), ridges)
    return Solution(problem, coordinates, B, weights, shrunk, np.zeros(B.shape[1]), 0 * B)
