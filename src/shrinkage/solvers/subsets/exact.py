"""The best subset of each size: a good start, the search, and the fits."""

from dataclasses import replace

import numpy as np

from shrinkage.arrays import Array, Index, column_squares
from shrinkage.design.problems.base import Problem
from shrinkage.errors import OptimalityWarning
from shrinkage.messages import Argument, Message
from shrinkage.runtime import memory
from shrinkage.runtime.threads import blas_for, checkpoint
from shrinkage.solvers.fits import Fits
from shrinkage.solvers.subsets.candidates import Candidates, Entered, Selection
from shrinkage.solvers.subsets.elimination import fit_columns, floors_of
from shrinkage.solvers.subsets.exchange import exchanged
from shrinkage.solvers.subsets.greedy import forward
from shrinkage.solvers.subsets.lanes import search

QUICKLY_SEARCHED = 40  # columns; with so few, exchanges would cost more than they save


def by_search(problem: Problem, sizes: Index, budget: int, may_give_up: bool = False) -> Fits:
    """It has a caution if any response's search needs more than its budget of nodes."""
    candidates, selections, proved = Candidates(problem), [], True
    sizes = np.minimum(sizes, candidates.count)
    with blas_for(problem.spectrum_cost):
        for response in candidates.responses:
            start = forward(candidates, response, sizes.max())
            lists, finished = _best_lists(candidates, start, response, sizes, budget, may_give_up)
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
    candidates: Candidates,
    start: Entered,
    response: int,
    sizes: Index,
    budget: int,
    may_give_up: bool,
) -> tuple[Array, bool]:
    """Row s starts with the best s groups, or fewer and then −1. And whether it is proved."""
    lists = np.full((sizes.max() + 1, max(sizes.max(), 1)), -1)
    lists[:, : len(start.order)] = start.order
    if sizes.max() <= 1:  # the first step forward is exhaustive
        return lists, True
    rss = np.array(start.rss)[np.minimum(np.arange(len(lists)), len(start.order))]
    if candidates.count > QUICKLY_SEARCHED or not budget:
        unseen = candidates.leftover(start, response)
        rss = exchanged(candidates, response, lists, rss + unseen) - unseen
    if not budget:
        return lists, False
    terms = candidates.starts[-1]
    memory.require(
        3 * (sizes.max() + 6) * terms**2,
        f"A search for {sizes.max()} of {terms:,} terms",
        Message("Use a smaller ", Argument("size"), ", forward selection or the lasso."),
    )
    R, b, damped = candidates.square
    unexplained = start.rss[0] - b[:, response] @ b[:, response]
    best_rss = np.full(len(lists), -np.inf)
    best_rss[sizes] = rss[sizes] - unexplained
    condition = np.inf if damped else np.linalg.cond(R / np.sqrt(column_squares(R)))
    trust = max(1 - 1e-13 * condition, 0.0)
    widths = np.diff(candidates.starts)
    return lists, search(R, b[:, response], widths, best_rss, lists, trust, budget, may_give_up)


def _fitted(
    candidates: Candidates, start: Entered, response: int, lists: Array, sizes: Index
) -> Selection:
    """Forward selection has fitted its own subsets already."""
    nested = candidates.nested(start, response, sizes)
    subsets = [set(lists[size, :size].tolist()) - {-1} for size in sizes]
    others = {
        point: candidates.columns_of(sorted(subset))
        for point, subset in enumerate(subsets)
        if subset != set(start.order[: sizes[point]])
    }
    if not others:
        return nested
    needed = np.unique(np.concatenate(list(others.values())))
    root, columns = candidates.root_of(needed), np.union1d(nested.columns, needed)
    rows, floors = np.ascontiguousarray(root.A.T), floors_of(root.noise, column_squares(root.A))
    theta, ranks, rss = np.zeros((len(columns), len(sizes))), nested.ranks, nested.rss
    theta[np.searchsorted(columns, nested.columns)] = nested.theta
    for point, own in others.items():
        checkpoint()
        places = np.searchsorted(needed, own)
        fit, ranks[point], squares = fit_columns(rows[places], root.b[:, response], floors[places])
        theta[:, point], rss[point] = 0, squares + root.leftover[response]
        theta[np.searchsorted(columns, own), point] = fit
    used = theta.any(axis=1)
    return Selection(columns[used], theta[used], np.array(list(map(len, subsets))), ranks, rss)
