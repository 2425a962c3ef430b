"""From training sets and a penalty to a task: its coordinates, its weights and its oracle."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from shrinkage.arrays import Index, Matrix, is_sparse, ratio
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.family import swept_design
from shrinkage.design.routes.objective import Objective
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.penalties.base import Penalty
from shrinkage.penalties.weights import BARRED, PenaltyWeights
from shrinkage.solvers.paths.fit import Fit
from shrinkage.solvers.paths.null import intercept_weights, kkt_scale, null_fit
from shrinkage.solvers.paths.oracles.base import Oracle
from shrinkage.solvers.paths.oracles.choose import forms_hessians, oracle_of
from shrinkage.solvers.paths.oracles.rows import ByRows
from shrinkage.solvers.paths.oracles.summaries import BySummaries
from shrinkage.solvers.paths.task import Task

PenaltyOn = Callable[[Problem], Penalty]


def task_of(
    problems: Sequence[Problem], penalty_on: PenaltyOn, responses: Index | None = None
) -> Task:
    """Under squared error it fits these `responses` together."""
    first, penalties = problems[0], [penalty_on(problem) for problem in problems]
    if isinstance(first, Objective):
        return _of_objectives(first, problems, penalties)
    responses = np.arange(len(first.total)) if responses is None else responses
    return _of_squares(problems, penalties, responses)


def _of_objectives(first: Objective, problems: Sequence[Problem], penalties: list[Penalty]) -> Task:
    whole, penalty, objectives = (
        first.whole,
        penalties[0],
        [each for each in problems if isinstance(each, Objective)],
    )
    coordinates = first.coordinates(np.union1d(whole.kept, whole.live))
    trains = [each.train for each in objectives]
    oracle = oracle_of(
        first.design, trains, first.scaling, coordinates, _screens(penalty, coordinates)
    )
    weights, to_theta = _weights(problems, penalties, coordinates, 0)
    l1, ridge = np.transpose([intercept_weights(each) for each in objectives])
    weights = weights.after_intercept(l1, ridge, first.outputs, first.loss.coupled)
    weights = _without_copies(weights, oracle, is_sparse(first.design.sample.batch.X))
    tops = (
        [
            _top(null_fit(each).cross, each, own, 0)
            for each, own in zip(objectives, penalties, strict=True)
        ]
        if penalty.concave
        else [_top(null_fit(whole).cross, whole, penalty, 0)] * len(problems)
    )
    kept = np.append(0, 1 + np.searchsorted(coordinates.terms, whole.kept))
    null = Fit(kept, null_fit(whole).B.reshape(-1, 1), np.zeros(1))
    _tell_of_blocks(oracle, weights)
    scale = kkt_scale(whole, coordinates)
    return Task(
        problems, penalty, oracle, weights, to_theta, null, np.array(tops), scale, first.design
    )


def _of_squares(problems: Sequence[Problem], penalties: list[Penalty], responses: Index) -> Task:
    first, penalty, outputs = problems[0], penalties[0], len(responses)
    margins, scaling = first.margins, first.scaling
    unit = float(np.sqrt(first.total[responses].max() / margins.weight)) or 1.0
    # Where the rows are in memory, they are quicker to work on than their cross-products.
    rows = first.design_of_rows and first.design_of_rows()
    design = swept_design(rows) if rows else None
    if design and outputs < len(first.total) and forms_hessians(design, len(first.live)):
        design = None
    origin = margins.mean[margins.width :] * scaling.intercept
    every = Coordinates.standard(margins, scaling.intercept, origin, unit)
    shrunk = np.flatnonzero(np.any([each.units.multiplier != 0 for each in problems], axis=0))
    oracle: Oracle
    if design is None:
        coordinates = every.among(shrunk)
        weights, to_theta = _weights(problems, penalties, coordinates, responses[0])
        oracle = BySummaries(
            problems, responses, coordinates, to_theta, _screens(penalty, coordinates)
        )
    else:
        coordinates = every.among(
            np.union1d(shrunk, np.flatnonzero(scaling.kept & scaling.varying(design.margins)))
        )
        weights, to_theta = _weights(problems, penalties, coordinates, responses[0])
        oracle = oracle_of(
            design,
            [each.train for each in problems],
            scaling,
            coordinates,
            _screens(penalty, coordinates),
        )
        if isinstance(oracle, ByRows) and outputs < len(first.total):
            oracle.responses, oracle.outputs = responses, outputs
    weights = weights.after_intercept(
        0 if design and scaling.intercept else BARRED, 0, outputs, False
    )
    sizes = np.sort(np.abs(first.cross[first.live, responses[0]]))
    has_ties = bool((np.diff(sizes) <= 1e-14 * sizes[1:]).any())
    weights = _without_copies(weights, oracle, first.is_sparse or has_ties)
    # A convex path may start from the top of another's, which saves each fold a pass over X.
    count = 1 if first.share == 1 and not penalty.concave else len(problems)
    pairs = zip(problems[:count], penalties, strict=False)
    tops = [_top(each.cross[:, responses], each, own, responses[0]) for each, own in pairs]
    tops *= len(problems) // count
    gradients = np.abs(first.cross[np.ix_(coordinates.terms, responses)]) * to_theta[:, :1]
    scale = max(gradients.max(initial=0), 1e-4 * margins.weight * unit**2) / first.share
    _tell_of_blocks(oracle, weights)
    null = Fit(np.zeros(1, int), np.zeros((outputs, 1)), np.zeros(1))
    scales = np.full((len(weights.l1), 1), scale)
    return Task(
        problems,
        penalty,
        oracle,
        weights,
        to_theta,
        null,
        np.array(tops),
        scales,
        design,
        responses,
    )


def _screens(penalty: Penalty, coordinates: Coordinates) -> bool:
    """A concave penalty's fit may depend on the terms at hand, so it keeps more."""
    return penalty.selects and not (penalty.concave and len(coordinates) <= 1000)


def _weights(
    problems: Sequence[Problem], penalties: list[Penalty], coordinates: Coordinates, response: int
) -> tuple[PenaltyWeights, Matrix]:
    terms, each = coordinates.terms, []
    to_theta = np.transpose(
        [ratio(coordinates.scale, own.units.multiplier[terms]) for own in problems]
    )
    kept = problems[0].scaling.kept[terms]
    for problem, penalty, units in zip(problems, penalties, to_theta.T, strict=True):
        if not isinstance(problem, Objective):  # which has regressed its kept terms out
            units = np.where(kept, problem.scaling.varying(problem.margins)[terms], units)
        weights = penalty.screening_rule(problem.scaling.factors, response).weights[terms]
        form = penalty.form(terms, weights, np.full(1, problem.share))
        each.append(PenaltyWeights.of_form(form, units[:, None], kept))
    return PenaltyWeights.side_by_side(each), to_theta


def _top(cross: Matrix, problem: Problem, penalty: Penalty, response: int) -> float:
    if not penalty.selects:
        return np.inf
    rule = penalty.screening_rule(problem.scaling.factors, response)
    return (
        float(rule.entry_lams(np.arange(len(cross)), cross[:, :, None]).max(initial=0))
        / problem.share
    )


def _tell_of_blocks(oracle: Oracle, weights: PenaltyWeights) -> None:
    if weights.owners is not None:
        oracle.owners = weights.owners[:: weights.outputs]


def _without_copies(weights: PenaltyWeights, oracle: Oracle, likely: bool) -> PenaltyWeights:
    """In each training set, all but the first of the columns that the lasso cannot tell apart.

    Words that occur in one row only are such. Any split among them fits as well, and predicts
    differently. They are looked for only where they are `likely`.
    """
    is_lasso = weights.plain and not weights.ridge[weights.outputs :].any()
    if not (likely and is_lasso and isinstance(oracle, ByRows) and oracle.screens):
        return weights
    l1, marks = weights.l1[:: weights.outputs], oracle.signatures()
    marks = (marks if weights.lower is not None else marks * np.sign(marks[0])) * ratio(1.0, l1)
    order = marks[0].T.argsort(axis=1)
    ranked = np.take_along_axis(marks.swapaxes(1, 2), order[None], 2)
    same = (np.abs(np.diff(ranked)) < 1e-10 * np.abs(ranked[..., 1:])).all(axis=0)
    starts = np.flatnonzero(np.hstack([np.ones((len(same), 1), bool), ~same]))
    firsts = np.minimum.reduceat(order.ravel(), starts).repeat(np.diff(starts, append=order.size))
    copies = np.empty(order.shape, bool)
    np.put_along_axis(copies, order, order != firsts.reshape(order.shape), 1)
    return replace(
        weights, l1=np.where(copies.T.repeat(weights.outputs, axis=0), BARRED, weights.l1)
    )
