"""The best subset of each size: a greedy start, the search, and the fits."""

from dataclasses import replace

import numpy as np

from shrinkage.arrays import Array, Index, column_squares
from shrinkage.design.problems.base import Problem
from shrinkage.errors import OptimalityWarning
from shrinkage.messages import Argument, Message
from shrinkage.runtime import memory
from shrinkage.runtime.threads import blas_for, checkpoint
from shrinkage.solvers.fits import Fits
from shrinkage.solvers.subsets.candidates import Candidates, Selection
from shrinkage.solvers.subsets.elimination import fit_columns, floors_of
from shrinkage.solvers.subsets.greedy import forward
from shrinkage.solvers.subsets.lanes import search


def by_search(problem: Problem, sizes: Index, budget: int) -> Fits:
    """It has a caution if any response's search ran out of its budget of nodes."""
    candidates, selections, proved = Candidates(problem), [], True
    sizes = np.minimum(sizes, candidates.count)
    with blas_for(problem.spectrum_cost):
        for response in candidates.responses:
            lists, finished = _best_lists(candidates, response, sizes, budget)
            selections.append(_fit_lists(candidates, response, lists, sizes))
            proved &= finished
    unproved = OptimalityWarning(
        "The subset search ran out of its budget of nodes, so the best subsets that it found are "
        "unproved. Raise ",
        Argument("max_nodes"),
        " or lower ",
        Argument("size"),
        ", or use forward selection or the lasso.",
    )
    return replace(candidates.fits(selections), cautions=() if proved else (unproved,))


def _best_lists(
    candidates: Candidates, response: int, sizes: Index, budget: int
) -> tuple[Array, bool]:
    """Row s starts with the best s groups, or fewer and then −1. And whether it is proved."""
    start = forward(candidates, response, sizes.max())
    lists = np.full((sizes.max() + 1, candidates.count), -1)
    lists[:, : len(start.order)] = start.order
    if sizes.max() <= 1 or budget == 0:  # the first step forward is exhaustive
        return lists, bool(sizes.max() <= 1)
    terms = candidates.starts[-1]
    memory.require(
        3 * (sizes.max() + 6) * terms**2,
        f"A search for {sizes.max()} of {terms:,} terms",
        Message("Use a smaller ", Argument("size"), ", forward selection or the lasso."),
    )
    R, b, damped = candidates.square
    unexplained = start.rss[0] - b[:, response] @ b[:, response]
    best_rss = np.full(len(lists), -np.inf)
    best_rss[sizes] = np.array(start.rss)[np.minimum(sizes, len(start.order))] - unexplained
    condition = np.linalg.cond(R / np.sqrt(column_squares(R)))
    trust = 0.0 if damped else max(1 - 1e-13 * condition, 0.0)
    widths = np.diff(candidates.starts)
    return lists, search(R, b[:, response], widths, best_rss, lists, trust, budget)


def _fit_lists(candidates: Candidates, response: int, lists: Array, sizes: Index) -> Selection:
    root, starts = candidates.root, candidates.starts
    theta, found = np.zeros((starts[-1], len(sizes))), []
    columns, floors = np.ascontiguousarray(root.A.T), floors_of(root.noise, column_squares(root.A))
    chosen = np.zeros((len(sizes), candidates.count + 1), bool)  # the last place takes each −1
    for point, size in enumerate(sizes):
        chosen[point, lists[size, :size]] = True
    for point, terms in enumerate(np.repeat(chosen[:, :-1], np.diff(starts), axis=1)):
        checkpoint()
        theta[terms, point], rank, rss = fit_columns(
            columns[terms], root.b[:, response], floors[terms]
        )
        found.append((rank, rss + root.leftover[response]))
    used = np.flatnonzero(theta.any(axis=1))
    return Selection(
        used, theta[used], chosen[:, :-1].sum(axis=1), *map(np.array, zip(*found, strict=True))
    )
