"""The best subset of each size: a good start, the search, and the fits."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from shrinkage.arrays import Array, Index, Vector, column_squares
from shrinkage.design.problems.base import Problem
from shrinkage.design.summaries.moments import MOST_CONDITION
from shrinkage.errors import OptimalityWarning
from shrinkage.messages import Argument, Message
from shrinkage.runtime import memory
from shrinkage.runtime.threads import blas_for, checkpoint
from shrinkage.solvers.fits import Fits
from shrinkage.solvers.subsets.block_factors import DoubtError
from shrinkage.solvers.subsets.blockwise import Blockwise
from shrinkage.solvers.subsets.branches import Branch, by_levels, part, whole
from shrinkage.solvers.subsets.candidates import Candidates, Entered, Selection
from shrinkage.solvers.subsets.effort import HOPELESS, Effort
from shrinkage.solvers.subsets.elimination import fit_columns, floors_of
from shrinkage.solvers.subsets.exchange import exchanged
from shrinkage.solvers.subsets.greedy import forward
from shrinkage.solvers.subsets.workers import Search

QUICKLY_SEARCHED = 40  # columns; with so few, exchanges and forecasts cost more than they save
MOST_SEARCHED = 1000  # terms; with more, one node takes so long that the default budget is none
FEW_OTHERS = 100  # columns beside those of forward selection, for a first forecast


def default_budget(terms: int) -> int:
    """Some seconds' worth of nodes, whose cost grows with the square of the terms."""
    return int(4e6 * min(1, (64 / terms) ** 2)) if terms <= MOST_SEARCHED else 0


def by_search(problem: Problem, sizes: Index, budget: int | None) -> Fits:
    """It has a caution if any response's search needs more than its budget of nodes.

    The default budget, for None, is not spent on a search that is forecast to need far more.
    """
    candidates, selections, proved = Candidates(problem), [], True
    sizes = np.minimum(sizes, candidates.count)
    with blas_for(problem.spectrum_cost):
        for response in candidates.responses:
            start = forward(candidates, response, sizes.max())
            lists, finished = _best_lists(candidates, start, response, sizes, budget)
            selections.append(_fitted(candidates, start, response, lists, sizes))
            proved &= finished
    unproved = OptimalityWarning(
        "The subset search needs more than its budget of nodes, so the best subsets that it found "
        "are unproved. Raise ",
        Argument("max_nodes"),
        " or lower ",
        Argument("size"),
        ", or use forward selection or the lasso.",
    )
    return replace(candidates.fits(selections), cautions=() if proved else (unproved,))


def _best_lists(
    candidates: Candidates, start: Entered, response: int, sizes: Index, budget: int | None
) -> tuple[Array, bool]:
    """Row s starts with the best s groups, or fewer and then −1. And whether it is proved."""
    lists = np.full((sizes.max() + 1, sizes.max()), -1)
    lists[:, : len(start.order)] = start.order
    if sizes.max() <= 1:  # the first step forward is exhaustive
        return lists, True
    halves = by_levels(start, candidates.starts) if budget != 0 else []
    terms = len(halves[0].R) if halves else candidates.starts[-1]
    nodes = default_budget(terms) if budget is None else budget
    rss = np.array(start.rss)[np.minimum(np.arange(len(lists)), len(start.order))]
    unseen = candidates.leftover(start, response)
    if candidates.count > QUICKLY_SEARCHED or not nodes:
        rss = exchanged(candidates, response, lists, rss + unseen) - unseen
    if not nodes or (budget is None and _fewest_nodes(candidates, start) > HOPELESS * nodes):
        return lists, False
    problem = candidates.problem
    effort = Effort(
        nodes,
        forecast=candidates.count > QUICKLY_SEARCHED,
        may_give_up=budget is None,
        cross_products=(rss[-1] + unseen) * MOST_CONDITION >= problem.total[response],
        in_fold=problem.share < 1,
    )
    rss[np.setdiff1d(np.arange(len(rss)), sizes)] = -np.inf
    doubtful = budget is None and not halves and not effort.affords_a_glance(terms, rss)
    if doubtful and _is_hopeless_in_part(candidates, start, response, rss):
        return lists, False
    memory.require(
        3 * (sizes.max() + 6) * terms**2,
        f"A search for {sizes.max()} of {terms:,} terms",
        Message("Use a smaller ", Argument("size"), ", forward selection or the lasso."),
    )
    branches = halves or [whole(candidates, start, response)]
    proofs = [_searched(branch, lists, rss, effort) for branch in branches]
    return lists, all(proofs)


def _fewest_nodes(candidates: Candidates, start: Entered) -> int:
    """While more columns than rows are left they fit exactly, so no bound cuts anything."""
    spare, size = candidates.count - candidates.problem.free_rows, len(start.order)
    if spare <= 0 or size < 2 or start.rss[-1] <= 1e-10 * start.rss[0]:
        return 0
    return math.comb(spare, size - 2) if start.offers()[1].any() else 0


def _is_hopeless_in_part(
    candidates: Candidates, start: Entered, response: int, rss: Vector
) -> bool:
    """A forecast among a few columns, which are easier, needs no factor of them all."""
    others = np.setdiff1d(np.arange(candidates.count), start.order)[:FEW_OTHERS]
    groups, terms = np.union1d(np.array(start.order, int), others), candidates.starts[-1]
    if 2 * np.diff(candidates.starts)[groups].sum() > terms:
        return False
    few = part(candidates, start, response, groups)
    search = Search(few, rss - few.unexplained, np.zeros((len(rss),) * 2, np.int64))
    return search.forecast(too_many := HOPELESS * default_budget(terms)) == too_many


def _searched(branch: Branch, lists: Array, rss: Vector, effort: Effort) -> bool:
    """Improve the subsets and their RSS in place, and say whether they are proved."""
    fixed = len(branch.fixed)
    bounds = rss[fixed:] - branch.unexplained
    best, own = bounds.copy(), np.zeros((len(bounds), len(bounds)), np.int64)
    finished = effort.proves(branch, best, own)
    for size in np.flatnonzero(best < bounds):
        lists[fixed + size, : fixed + size] = [*branch.fixed, *branch.groups[own[size, :size]]]
        rss[fixed + size] = best[size] + branch.unexplained
    return finished


def _fitted(
    candidates: Candidates, start: Entered, response: int, lists: Array, sizes: Index
) -> Selection:
    """Forward selection has fitted its own subsets already."""
    nested, others = candidates.nested(start, response, sizes), {}
    for point, size in enumerate(sizes.tolist()):
        if (subset := set(lists[size, :size].tolist()) - {-1}) != set(start.order[:size]):
            others[point] = _fit_of(candidates, start, response, sorted(subset))
    columns = np.unique(np.concatenate([each.columns for each in (nested, *others.values())]))
    theta = np.zeros((len(columns), len(sizes)))
    theta[np.searchsorted(columns, nested.columns)] = nested.theta
    for point, own in others.items():
        theta[:, point] = 0
        theta[np.searchsorted(columns, own.columns), point] = own.theta[:, 0]
        nested.sizes[point], nested.ranks[point] = own.sizes[0], own.ranks[0]
        nested.rss[point] = own.rss[0]
    used = theta.any(axis=1)
    return replace(nested, columns=columns[used], theta=theta[used])


def _fit_of(candidates: Candidates, start: Entered, response: int, groups: list[int]) -> Selection:
    checkpoint()
    size = np.array([len(groups)])
    if isinstance(start, Blockwise):
        with suppress(DoubtError):
            return candidates.nested(start.anew().finished_with(groups), response, size)
    root = candidates.root_of(columns := candidates.columns_of(groups))
    floors = floors_of(root.noise, column_squares(root.A))
    theta, rank, rss = fit_columns(root.A.T.copy(), root.b[:, response], floors)
    return Selection(
        columns, theta[:, None], size, np.array([rank]), rss + root.leftover[[response]]
    )
