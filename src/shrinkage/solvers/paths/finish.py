"""Fits at given penalties, by guarded Newton steps on a working set that grows as needed."""

from dataclasses import replace
from functools import partial

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector
from shrinkage.design.routes.objective import Objective
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.penalties.weights import PenaltyWeights
from shrinkage.solvers.paths import primal_dual
from shrinkage.solvers.paths.fit import Fit, lengths
from shrinkage.solvers.paths.newton import GOAL, PATIENCE, Newton
from shrinkage.solvers.paths.null import from_level, kkt_scale, level_curvature
from shrinkage.solvers.paths.oracles.base import OfRows
from shrinkage.solvers.paths.oracles.choose import oracle_of
from shrinkage.solvers.paths.oracles.sweeps import BySweeps
from shrinkage.solvers.paths.task import DEAR, SLIGHT, Task
from shrinkage.solvers.simplex.vertices import vertices

NEAR = 0.95  # of λ: where a term would enter, for it to join the working set
MOST_NUMBERS = 2**19  # in the η of the lanes that are refined together
WILD = 30  # robust deviations of y
INEXACT = 1e-3
SINGLE = 1e-6  # the least slack that float32 can reach
FOLD = 2e-5  # the slack in a fold's fit, unless it is slight
WIDE_RANGE = 12  # of log y, from its least value above 0 to its mean


def refined(task: Task, sets: Index, lams: Vector, start: Fit, slack: float = 0.0) -> Fit:
    """As `finished` makes it, a few lanes at a time. Neighbours should be alike."""
    if task.is_stepped or not len(sets):
        return start
    rows = task.problems[0].margins.rows * (task.design is not None) + len(task.coordinates)
    most = max(MOST_NUMBERS // (task.weights.outputs * rows), 16)
    most = len(sets) if task.oracle.rereads else min(most, 64) if task.oracle.screens else most
    parts = [
        finished(task, sets[lanes], lams[lanes], start[lanes], slack)
        for lanes in np.array_split(np.arange(len(sets)), -(-len(sets) // most))
    ]
    return parts[0] if len(parts) == 1 else Fit.joined(parts, task.always)


def finished(task: Task, sets: Index, lams: Vector, start: Fit, slack: float = 0.0) -> Fit:
    """Each lane's fit, to within a distance of about `slack`. With none, it is exact."""
    oracle, lanes = task.oracle, np.arange(len(sets))
    oracle.begin(sets)
    # Where pivots are used, one step makes a fit exact.
    slack *= not (eager := task.suits_pivots(start))
    chosen = task.working_set(start.support if len(sets) < 8 else start.chosen)
    while True:
        oracle.select(chosen)
        weights, scale = task.weights_at(chosen, sets, lams), task.scale[task.flat(chosen)]
        safe, ties = task.null.on(chosen), task.ties(chosen)
        ties = ties.of_many_levels() if slack else ties
        first = ties.settled(weights.feasible(start.on(chosen)), weights)
        # On spectra, coefficients that nearly cancel move far, and η hardly does.
        reach = 1.0 if slack and not task.is_spanned else np.inf
        newton = Newton.begun(oracle, weights, scale * task.shares[sets], safe, first, ties, reach)
        newton.eager = eager
        start = _solved(newton, task.problems[0], chosen, slack)
        if start.is_stopped or not oracle.screens or len(chosen) == len(task.coordinates):
            return start
        gradient = oracle.everywhere(start.B, lanes, slack >= SINGLE)
        margin = 1 + max(min(slack, 0.01), 1e-10)
        if not len(
            task.candidates(gradient, sets, margin * lams + 1e-12 * task.tops[sets], chosen)
        ):
            return start
        chosen = task.working_set(chosen, task.candidates(gradient, sets, NEAR * lams, chosen))


def from_cold(
    problem: Objective,
    coordinates: Coordinates,
    weights: PenaltyWeights,
    start: Matrix | None = None,
) -> Fit:
    """For lanes of one training set that need no path to lead up to them."""
    design, chosen, lanes = problem.design, np.arange(len(coordinates)), weights.l1.shape[1]
    if not problem.loss.smooth:
        B, kkt_residual, _ = vertices(
            design.held_rows(coordinates, problem.train, problem.scaling), weights
        )
        return Fit(chosen, B, kkt_residual)
    oracle = oracle_of(design, [problem.train], problem.scaling, coordinates)
    oracle.begin(np.zeros(lanes, int))
    safe, scale = (
        from_level(problem, len(chosen)),
        problem.share * kkt_scale(problem.whole, coordinates),
    )
    start = safe + np.zeros(lanes) if start is None else start
    newton = Newton.begun(oracle, weights, scale, safe, start)
    return _solved(newton, problem, chosen, slack_of(problem))


def slack_of(problem: Objective) -> float:
    """What may be left in a fit that has no path. That to all the rows is exact."""
    is_slight = problem.design.entries * problem.outputs**2 <= SLIGHT and not problem.design.rereads
    return 0.0 if problem.share == 1 or is_slight else FOLD


def _solved(newton: Newton, problem: object, chosen: Index, slack: float) -> Fit:
    lanes = np.arange(len(newton.kkt_residual))
    if (
        isinstance(oracle := newton.oracle, BySweeps)
        and oracle.rereads
        and isinstance(problem, Objective)
        and not newton.end[newton.weights.outputs :].any()
    ):
        _start_from_a_sample(newton, oracle, problem)
    if slack:
        lanes = newton.within(slack, slack >= SINGLE)
        if slack >= INEXACT:  # a step that is still long then runs along a flat direction
            level = lanes[newton.kkt_residual[lanes] < 1e-6]
            lanes, newton.step[:, level] = np.setdiff1d(lanes, level), 0
    if isinstance(problem, Objective) and problem.loss.robust:
        if not slack:
            primal_dual.exactly(newton, lanes)
        elif not primal_dual.exactly(newton, lanes, slack / 100, partial(_interpolates, problem)):
            return Fit(
                chosen, newton.point, np.full(len(newton.kkt_residual), np.inf), stopped=True
            )
        else:
            lanes = lanes[newton.kkt_residual[lanes] > slack / 100]
    elif isinstance(problem, Objective):
        newton.exactly(lanes, patience=PATIENCE + _further_rounds(problem))
    else:  # its errors may be far smaller than y
        is_dear = isinstance(oracle, OfRows) and oracle.design.entries > DEAR
        is_alone = isinstance(oracle, OfRows) and oracle.trains.shape[1] == 1
        newton.exactly(lanes, goal=(1e-12 if is_alone else GOAL) if is_dear else 1e-13)
    kkt_residual = np.zeros_like(newton.kkt_residual)
    kkt_residual[lanes] = newton.kkt_residual[lanes]
    fit = Fit(chosen, newton.end, kkt_residual)
    return replace(fit, drift=newton.taken * newton.drifting) if newton.drifting.any() else fit


def _start_from_a_sample(newton: Newton, oracle: BySweeps, problem: Objective) -> None:
    """It saves a stream's first passes. A rare level may separate a sample, so it has a ridge."""
    design, weights = oracle.design, newton.weights
    if len(design.sample.batch) < 20 * len(newton.point):
        return
    ridge = weights.ridge.copy()
    ridge[weights.outputs :] += (
        design.margins.weight / len(design.sample.batch) * level_curvature(problem)
    )
    trial = Newton.begun(
        oracle.of_sample(), replace(weights, ridge=ridge), newton.scale, newton.point, newton.end
    )
    trial.within(0.01, True, 8)
    newton.step[:] = trial.end - newton.point


def _interpolates(problem: Objective, B: Matrix) -> bool:
    """Whether a robust fit to wide data is on its way to the wild rows, a very long way off."""
    many = np.count_nonzero(B, axis=0) > problem.margins.rows / 4
    return len(problem.live) > problem.free_rows and bool(np.any(many & (lengths(B) > WILD)))


def _further_rounds(problem: Objective) -> int:
    """Beside huge counts, the conditions hold long before the small ones are fitted.

    η falls to them by about 1 a round, which must not be taken for a fit that runs off.
    """
    if not problem.loss.logarithmic:
        return 0
    y = problem.design.sample.batch.responses
    mean = problem.whole.margins.mean[-1]
    reach = np.log(max(mean / y[y > 0].min(initial=np.inf), 1.0))
    return int(min(reach, 50)) if reach > WIDE_RANGE else 0
