"""Best subset: of all the sets of at most `size` columns, the one with the least RSS."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from shrinkage.arrays import Array, Index, column_squares
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.base import Design
from shrinkage.errors import OptimalityWarning, SettingError
from shrinkage.methods import axis
from shrinkage.methods.axis import Axis
from shrinkage.methods.base import Chosen, Description, Fits
from shrinkage.methods.stepwise import forward
from shrinkage.methods.subsets import Candidates, Selection, SubsetMethod, largest_size
from shrinkage.runtime import memory
from shrinkage.solvers.subsets import branch_and_bound
from shrinkage.solvers.subsets.elimination import Elimination

EVERY_SIZE = 40  # columns; with more, the automatic grid starts small and grows
FIRST_GRID = 8
MOST_SEARCHED = 1000  # terms; with more, one node takes so long that the default budget is none


def default_budget(terms: int) -> int:
    """Some seconds' worth of nodes, whose cost grows with the square of the terms."""
    return int(4e6 * min(1, (64 / terms) ** 2)) if terms <= MOST_SEARCHED else 0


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
        (sizes.max() + 8) * terms**2,
        f"A search for {sizes.max()} of {terms:,} terms",
        "Use a smaller size, forward selection or the lasso.",
    )
    R, b, damped = candidates.square
    unexplained = start.rss[0] - b[:, response] @ b[:, response]
    best_rss = np.full(len(lists), -np.inf)
    best_rss[sizes] = np.array(start.rss)[np.minimum(sizes, len(start.order))] - unexplained
    condition = np.linalg.cond(R / np.sqrt(column_squares(R)))
    trust = 0.0 if damped else max(1 - 1e-13 * condition, 0.0)
    widths = np.diff(candidates.starts)
    return lists, branch_and_bound.search(R, b[:, response], widths, best_rss, lists, trust, budget)


def _fit_lists(candidates: Candidates, response: int, lists: Array, sizes: Index) -> Selection:
    root, starts = candidates.root, candidates.starts
    theta, found = np.zeros((starts[-1], len(sizes))), []
    owners = np.repeat(np.arange(candidates.count), np.diff(starts))
    for point, size in enumerate(sizes):
        groups = np.sort(lists[size, :size][lists[size, :size] >= 0])
        columns = np.flatnonzero(np.isin(owners, groups))
        whole = np.array([0, len(columns)])
        entered = Elimination(root.A[:, columns], root.b[:, response], whole, root.noise[columns])
        entered.enter(0)
        pivots, fits = entered.fits()
        theta[columns[pivots], point] = fits[:, -1]
        found.append((len(groups), entered.ranks[-1], entered.rss[-1] + root.leftover[response]))
    used = np.flatnonzero(theta.any(axis=1))
    return Selection(used, theta[used], *map(np.array, zip(*found, strict=True)))


@dataclass(frozen=True, eq=False)
class BestSubset(SubsetMethod):
    size: Any = None
    max_nodes: int | None = None

    name = "subset"

    def axes(self) -> tuple[Axis, ...]:
        nodes = self.max_nodes
        if nodes is not None and not (isinstance(nodes, Integral | float) and 0 <= nodes < np.inf):
            raise SettingError(f"max_nodes must be a whole number from 0 up, not {nodes!r}.")
        return (axis.count("size", self.size),)

    def work(self, design: Design) -> float:
        return design.work + 2.0 ** min(design.margins.width, 40)

    def grid(self, whole: Problem) -> Array:
        few = len(np.unique(whole.scaling.owners[whole.live])) <= EVERY_SIZE
        return np.arange(min(largest_size(whole), EVERY_SIZE if few else FIRST_GRID) + 1)

    def path(self, problem: Problem, grid: Array) -> Fits:
        candidates, selections, proved = Candidates(problem), [], True
        sizes = np.minimum(grid, candidates.count)
        budget = (
            default_budget(len(problem.live) or 1)
            if self.max_nodes is None
            else int(self.max_nodes)
        )
        for response in candidates.responses:
            lists, finished = _best_lists(candidates, response, sizes, budget)
            selections.append(_fit_lists(candidates, response, lists, sizes))
            proved &= finished
        message = (
            "The subset search ran out of its budget of nodes, so the best subsets that it found "
            "are unproved. Raise max_nodes or lower size, or use forward selection or the lasso."
        )
        return replace(
            candidates.fits(selections), cautions=() if proved else (OptimalityWarning(message),)
        )

    def describe(self, chosen: Chosen) -> Description:
        return replace(super().describe(chosen), shared={"optimal": not chosen.fits.cautions})
