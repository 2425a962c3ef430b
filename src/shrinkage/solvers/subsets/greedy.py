"""Adding the column that helps most, or dropping the one that is missed least."""

from contextlib import suppress
from functools import partial

import numpy as np
from scipy.special import fdtrc

from shrinkage.arrays import Array, Index, Vector, column_squares, ratio
from shrinkage.design.problems.base import Problem
from shrinkage.solvers.fits import Fits
from shrinkage.solvers.subsets.block_factors import DoubtError
from shrinkage.solvers.subsets.blockwise import Blockwise
from shrinkage.solvers.subsets.candidates import DAMPING, Candidates, Entered, Selection, Stepper
from shrinkage.solvers.subsets.elimination import Elimination
from shrinkage.solvers.subsets.screened import EXACT
from shrinkage.solvers.subsets.sparse_steps import SparseSteps
from shrinkage.solvers.subsets.step_loops import TIED


def by_steps(problem: Problem, grid: Array, backward: bool, by_tests: bool) -> Fits:
    """The grid holds sizes, or with `by_tests` the levels of F tests."""
    candidates = Candidates(problem)

    def select(response: int) -> Selection:
        sizes = grid
        entered: Entered
        if backward:
            entered, p_values = _backward(candidates, response, by_tests)
            if by_tests:
                dropped = np.minimum.accumulate(p_values) > grid[:, None]
                sizes = len(p_values) - dropped.sum(axis=1)
        elif by_tests:
            steps = min(candidates.count, problem.most_rank)
            take = partial(_forward_by_tests, candidates, response, grid.max())
            entered, p_values = candidates.stepped(response, steps, take)
            sizes = (np.maximum.accumulate(p_values) < grid[:, None]).sum(axis=1)
        else:
            entered = forward(candidates, response, grid.max())
        return candidates.nested(entered, response, sizes)

    return candidates.fits(list(map(select, candidates.responses)))


def forward(candidates: Candidates, response: int, most: int) -> Entered:
    """Enter up to `most` groups, each time the one that lowers the RSS most."""
    if quick := Blockwise.if_quicker(candidates.problem, response, candidates.starts):
        with suppress(DoubtError):
            _stepped(quick, most)
            quick.finish()
            return quick
    return candidates.stepped(response, most, partial(_stepped, most=most))


def _stepped(entered: Entered, most: int) -> Entered:
    if isinstance(entered, Elimination | SparseSteps):
        entered.step_to(most)
        return entered
    while len(entered.order) < most:
        gains, ranks = entered.offers()
        if not ranks.any():
            break
        entered.enter(_first_best(np.where(ranks > 0, gains, -1.0)))
    return entered


def _forward_by_tests(
    candidates: Candidates, response: int, level: float, entered: Stepper
) -> tuple[Entered, Vector]:
    """Enter the most significant group while it passes. Also each entry's p-value."""
    p_values: list[float] = []
    while True:
        gains, ranks = entered.offers()
        rss = entered.rss[-1] + candidates.leftover(entered, response)
        dof = candidates.problem.free_rows - entered.ranks[-1] - ranks
        tests = _f_tests(gains, ranks, rss - gains, dof)
        exact = rss <= EXACT * candidates.problem.total[response]
        if exact or tests.min(initial=1.0) >= level:
            return entered, np.array(p_values)
        # Among groups of one rank the gain decides, since rounding would part copies' p-values.
        rivals = (tests == tests.min()) | (ranks == ranks[tests.argmin()])
        group = _first_best(np.where(rivals, gains, -1.0))
        p_values.append(tests[group])
        entered.enter(group)


def _backward(candidates: Candidates, response: int, by_tests: bool) -> tuple[Elimination, Vector]:
    """The groups entered in the reverse of the order of dropping. Also each drop's p-value.

    Dropping a column from the fit is entering it into a fit on R⁻ᵀ, so one loop serves both ways.
    """
    R, b, damped = candidates.square
    inverse = np.linalg.inv(R).T
    dropped = Elimination(inverse, b[:, response], candidates.starts, np.zeros(len(R)))
    # A column that the others span has a huge inverse, and no degree of freedom to give back.
    ceilings = 1 / (1e4 * DAMPING**2 * column_squares(R)) if damped else None
    rss, dof, p_values = 0.0, 0, []
    if by_tests:
        spectrum = candidates.problem.spectrum()
        rss, dof = spectrum.leftover[response], candidates.problem.free_rows - len(spectrum.values)
    while dropped.waiting.any():
        losses, ranks = dropped.offers(ceilings)
        tests = _f_tests(losses, ranks, rss, dof) if by_tests else np.ones(len(losses))
        weakest = dropped.waiting & (tests == tests[dropped.waiting].max())
        losses[ranks == 0] = 0
        group = len(losses) - 1 - _first_best(np.where(weakest, -losses, -np.inf)[::-1])
        p_values.append(tests[group])
        rss, dof = rss + losses[group], dof + ranks[group]
        dropped.enter(group)
    entered = candidates.elimination(response)
    for group in reversed(dropped.order):
        entered.enter(group)
    return entered, np.array(p_values)


def _f_tests(changes: Vector, ranks: Index, rss: Array | float, dof: Array | int) -> Vector:
    """The p-value of each change in RSS, against the larger model's; 1 where there is no test."""
    statistics = ratio(changes * dof, ranks * np.maximum(rss, 0), otherwise=np.inf)
    testable = (ranks > 0) & (dof > 0) & (changes > 0)
    return np.where(testable, fdtrc(np.maximum(ranks, 1), np.maximum(dof, 1), statistics), 1.0)


def _first_best(scores: Vector) -> int:
    best = scores.max()
    return int(np.argmax(scores >= best - TIED * abs(best)))
