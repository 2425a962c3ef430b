"""One training set's exact path, and the form in which a task's fits are handed back."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.objective import Objective
from shrinkage.model.parts.coefficients import Listed
from shrinkage.penalties.base import Penalty
from shrinkage.penalties.weights import BARRED, PenaltyWeights
from shrinkage.solvers.degrees import of_squares
from shrinkage.solvers.fits import Fits, unless_optimal
from shrinkage.solvers.paths.bases import on_spectrum
from shrinkage.solvers.paths.driver import Path
from shrinkage.solvers.paths.finish import from_cold, refined
from shrinkage.solvers.paths.fit import Fit
from shrinkage.solvers.paths.task import PenaltyOn, Task, task_of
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
    found = []
    for responses in [every] if together else every[:, None]:
        task = task_of([problem], lambda _: penalty, responses)
        found.append(fits_of(task, 0, own, exact_path(task, own)))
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
        B = fit.B if ridged else _about_the_median(fit.B, weights)
        return Fits.of(
            Solution(
                problem, coordinates, B, weights, shrunk, fit.kkt_residual, fit.drifts, ridged
            ),
            own,
        )
    units = task.to_theta[fit.chosen[1:] - 1, place][shrunk]
    theta = fit.B.reshape(len(fit.chosen), -1, len(lams))[1:][shrunk] * units[:, None, None]
    path = Listed((coordinates.terms[shrunk],) * theta.shape[1], tuple(theta.swapaxes(0, 1)))
    rows = task.flat(1 + np.flatnonzero(shrunk))
    own_weights = weights.among(rows, weights.outputs)
    df, is_exact = of_squares(problem, coordinates.terms[shrunk], units, own_weights, fit.B[rows])
    return Fits(
        path, df, lams=own, cautions=unless_optimal(fit.kkt_residual.max()), exact_df=is_exact
    )


def relaxed(shrunk: Solution, lams: Matrix) -> Fits:
    """Each support refitted with no penalty."""
    problem, weights = shrunk.problem, shrunk.weights
    ridge = np.where(np.arange(len(shrunk.B))[:, None] < problem.outputs, weights.ridge, 0)
    l1 = BARRED * (weights.cornered & (shrunk.B == 0))
    weights = replace(weights, l1=l1, ridge=ridge, norms=None, owners=None)
    is_new = np.append(True, (l1[:, 1:] != l1[:, :-1]).any(axis=0))  # neighbours often share one
    fit = from_cold(problem, shrunk.coordinates, weights.of(is_new), shrunk.B[:, is_new])
    fit = fit[is_new.cumsum() - 1]
    B = _about_the_median(fit.B, weights)
    return Fits.of(
        replace(
            shrunk,
            B=B,
            weights=weights,
            kkt_residual=fit.kkt_residual,
            drift=fit.drifts,
            ridged=False,
        ),
        lams,
    )


def _about_the_median(B: Matrix, weights: PenaltyWeights) -> Matrix:
    """Of the lasso's equally good fits to classes, the one whose middle is at 0."""
    if not weights.classes or not weights.plain or weights.lower is not None:
        return B
    shaped = B.reshape(-1, weights.outputs, B.shape[1])
    shrunk = weights.l1.reshape(shaped.shape).all(axis=1, keepdims=True)
    return np.asarray(shaped - np.median(shaped, 1, keepdims=True) * shrunk).reshape(B.shape)


def _side_by_side(found: list[Fits]) -> Fits:
    """Of responses that were fitted apart."""
    paths = [each.coefficients for each in found if isinstance(each.coefficients, Listed)]
    supports: tuple[Index, ...] = tuple(path.supports[0] for path in paths)
    return Fits(
        Listed(supports, tuple(path.values[0] for path in paths)),
        lambda: np.hstack([each.df() for each in found]),
        lams=found[0].lams,
        cautions=next((each.cautions for each in found if each.cautions), ()),
        exact_df=all(each.exact_df for each in found),
    )
