"""One training set's exact path, and the form in which a task's fits are handed back."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.objective import Objective
from shrinkage.model.parts.coefficients import Listed
from shrinkage.penalties.base import Penalty
from shrinkage.penalties.elastic_net import ElasticNetPenalty
from shrinkage.runtime.threads import parallel_map
from shrinkage.solvers import degrees
from shrinkage.solvers.fits import Fits, unless_optimal
from shrinkage.solvers.paths.bases import on_spectrum
from shrinkage.solvers.paths.driver import Path
from shrinkage.solvers.paths.finish import from_cold, refined
from shrinkage.solvers.paths.fit import Fit
from shrinkage.solvers.paths.posing import PenaltyOn, task_of
from shrinkage.solvers.paths.task import Task
from shrinkage.solvers.paths.ties import about_the_median
from shrinkage.solvers.solution import Solution


def suits_a_spectrum(problem: Problem, penalty: Penalty, lams: Vector) -> bool:
    wide = len(problem.live) > problem.free_rows and problem.decomposable
    return penalty.plain and not penalty.selects and (wide or not lams.any())


def solve_exactly(problem: Problem, penalty: Penalty, lams: Matrix) -> Fits:
    own = lams[:, 0] / problem.share
    if isinstance(problem, Objective) and suits_a_spectrum(problem, penalty, own):
        return Fits.of(on_spectrum(problem, lams[:, 0]), lams)
    every = np.arange(len(problem.total))
    together = penalty.joint or isinstance(problem, Objective)

    def path_of(responses: Index) -> Fits:
        task = task_of([problem], lambda _: penalty, responses)
        own = lams[:, responses[0] % lams.shape[1]] / problem.share
        return fits_of(task, 0, own, exact_path(task, own))

    found = (
        [path_of(every)]
        if together
        else parallel_map(path_of, list(every[:, None]), 10 * problem.product_cost)
    )
    return found[0] if len(found) == 1 else _side_by_side(found)


def solve_side_by_side(
    problems: Sequence[Problem], penalty_on: PenaltyOn, lams: Matrix, slack: float
) -> list[Fits]:
    """Training sets in memory, each along its own column of λ, to within a slack."""
    task, sets = task_of(problems, penalty_on), np.arange(len(problems))
    rough = Fit.joined(Path(task, sets).along(lams), task.always)
    fit = refined(task, np.tile(sets, len(lams)), lams.ravel(), rough, slack)
    return [fits_of(task, own, lams[:, own], fit[own :: len(sets)]) for own in sets.tolist()]


def exact_path(task: Task, lams: Vector) -> Fit:
    """Of the first training set, with a lane for each λ."""
    sets, oracle, problem = np.zeros(len(lams), int), task.oracle, task.problems[0]
    if isinstance(problem, Objective) and not problem.loss.smooth:
        return from_cold(problem, task.coordinates, task.weights_at(oracle.chosen, sets, lams))
    start = task.null[sets]
    if task.penalty.concave or (not oracle.rereads and (oracle.screens or len(lams) > 3)):
        start = Fit.joined(Path(task, sets[:1]).along(lams), task.always)
    return refined(task, sets, lams, start)


def fits_of(task: Task, place: int, lams: Vector, fit: Fit) -> Fits:
    """The path of the training set at this place, from a fit that has a lane for each λ."""
    problem, sets = task.problems[place], np.full(len(lams), place)
    if (ties := task.ties(fit.chosen)).levels:
        ties = ties.unsettled(fit.B.T[:, :, None], task.unit_weights(fit.chosen, sets[:1]))
    if ties.levels:
        fit = replace(fit, B=ties.settled(fit.B, task.weights_at(fit.chosen, sets, lams)))
    fit, own = Fit.joined([fit], task.null.chosen), problem.share * lams[:, None]
    weights, coordinates = (
        task.weights_at(fit.chosen, sets, lams),
        task.coordinates.among(fit.chosen[1:] - 1),
    )
    shrunk = ~problem.scaling.kept[coordinates.terms]
    if isinstance(problem, Objective):
        ridged = bool(task.weights.curved[weights.outputs :].any() and weights.curved.any())
        B = fit.B if ridged else about_the_median(fit.B, weights)
        return Fits.of(
            Solution(
                problem, coordinates, B, weights, shrunk, fit.kkt_residual, fit.drifts, ridged
            ),
            own,
        )
    units = task.to_theta[fit.chosen[1:] - 1, place][shrunk]
    theta = fit.B.reshape(len(fit.chosen), -1, len(lams))[1:][shrunk] * units[:, None, None]
    path = Listed((coordinates.terms[shrunk],) * theta.shape[1], tuple(theta.swapaxes(0, 1)))
    df: Callable[[], Matrix]
    if (
        isinstance(task.penalty, ElasticNetPenalty)
        and task.penalty.plain
        and degrees.is_affordable(problem, np.count_nonzero(theta[:, 0], axis=0))
    ):
        ridge = task.penalty.ridge_lam * problem.share / task.problems[0].share
        df, is_exact = partial(degrees.of_elastic_net, problem, path, ridge), True
    else:
        rows = task.flat(1 + np.flatnonzero(shrunk))
        face = coordinates.terms[shrunk], units, weights.among(rows, weights.outputs), fit.B[rows]
        df, is_exact = degrees.of_squares(problem, *face)
    return Fits(
        path, df, lams=own, cautions=unless_optimal(fit.kkt_residual.max()), exact_df=is_exact
    )


def _side_by_side(found: list[Fits]) -> Fits:
    """Of responses that were fitted apart."""
    paths = [each.coefficients for each in found if isinstance(each.coefficients, Listed)]
    supports: tuple[Index, ...] = tuple(path.supports[0] for path in paths)
    return Fits(
        Listed(supports, tuple(path.values[0] for path in paths)),
        lambda: np.hstack([each.df() for each in found]),
        lams=np.hstack([each.lams for each in found if each.lams is not None]),
        cautions=next((each.cautions for each in found if each.cautions), ()),
        exact_df=all(each.exact_df for each in found),
    )
