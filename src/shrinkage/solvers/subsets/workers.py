"""The subset search in workers, each with subtrees of its own, which threads can share.

The workers go in rounds of so many nodes, and only between rounds do they hear of each other's best
subsets. So the same nodes are made, and a budget ends at the same one, on any number of threads.
"""

import numpy as np

from shrinkage.arrays import Array, Index, Vector
from shrinkage.runtime.threads import checkpoint, in_pool, parallel_map
from shrinkage.solvers.subsets import branch_and_bound as tree
from shrinkage.solvers.subsets.branch_and_bound import LARGEST_SORTED, NODE_FIELDS, Tree
from shrinkage.solvers.subsets.branches import Branch

LEAST_WORKERS, MOST_WORKERS = 16, 96
WORKER_NUMBERS = 2**22  # in the factors of all the workers, where that allows more than two
SHORTEST, LONGEST = 10**7, 10**8  # a worker's work in one round
MOST_FORECASTS, CLEAR_LEAD = 9, 3


class Search:
    """For every size at once. It improves the best subsets in place."""

    def __init__(self, branch: Branch, best_rss: Vector, best_lists: Array) -> None:
        depth, columns, groups = len(best_rss) + 1, len(branch.R), len(branch.widths)
        self._tree = first = Tree(
            np.zeros((depth, columns, columns + 1)),
            np.tile(np.arange(groups), (depth, 1)),
            np.zeros((depth, groups)),
            np.zeros((depth, 5), np.int64),
            np.zeros(depth),
            branch.widths,
            best_rss,
            best_lists,
            np.zeros((columns + 3, columns + 1)),
        )
        first.factors[0] = np.column_stack([branch.R, branch.b])
        first.counts[0] = 0, groups, columns, 0, 0
        self._trust, self._node = branch.trust, columns**2 * min(columns, LARGEST_SORTED)
        tree.visit(first, 0, self._trust, True)
        self._root = [each[0].copy() for each in first[:NODE_FIELDS]]
        self._level, self._spent = 0, 0

    def begin(self, budget: int) -> bool:
        """Whether it ends within a few nodes on this thread, which is all that most need."""
        self._spent = min(max(SHORTEST // self._node, 1), budget)
        self._level, _ = tree.explore(self._tree, 0, self._trust, self._spent)
        return self._level < 0

    def forecast(self, enough: float) -> float:
        """The middle one of a few estimates of all its nodes, or `enough` if that is less."""
        untouched = (np.zeros(each.shape, each.dtype) for each in self._tree[:NODE_FIELDS])
        spare, counts = Tree(*untouched, *self._tree[NODE_FIELDS:]), list[float]()
        for draw in np.arange(MOST_FORECASTS) * 4 / MOST_FORECASTS % 1:
            checkpoint()
            for stacked, own in zip(spare, self._root, strict=False):
                stacked[0] = own
            nodes = tree.forecast(spare, np.zeros(len(spare.rss)), self._trust, draw, float(enough))
            counts.append(min(nodes, enough))
            if abs(2 * counts.count(enough) - len(counts)) == CLEAR_LEAD:
                break
        return float(np.median(counts))

    def finish(self, budget: int) -> bool:
        """Whether it ends within `budget` nodes, with those that it began with."""
        if self._spent == budget:
            return False
        first, workers = self._tree, _Workers(self._tree, self._level, self._trust, self._node)
        finished = in_pool(lambda: workers.finish(self._spent, budget))
        first.best_rss[:], first.best_lists[:] = (
            workers.trees.best_rss[0],
            workers.trees.best_lists[0],
        )
        return finished


class _Workers:
    def __init__(self, first: Tree, level: int, trust: float, node: int) -> None:
        """`node` is the work in one."""
        count = int(np.clip(WORKER_NUMBERS // first.factors.size, 2, MOST_WORKERS))
        self.trees = Tree(*(np.empty((count, *each.shape), each.dtype) for each in first))
        for stacked, each in zip(self.trees, first, strict=True):
            stacked[0] = each
        self.trees.widths[:], self.trees.best_rss[:] = first.widths, first.best_rss
        self._each, self._levels = list[Tree](), np.full(count, -1)
        self._levels[0], self._trust, self._node = level, trust, node

    def finish(self, spent: int, budget: int) -> bool:
        while True:
            # As a search proves long, it gets longer rounds, and then more workers.
            work = spent * self._node // 8
            nodes = max(min(max(work // LEAST_WORKERS, SHORTEST), LONGEST) // self._node, 1)
            levels = self._widened(max(work // LONGEST, LEAST_WORKERS))
            tree.regroup(self.trees, levels)
            busy = np.flatnonzero(levels >= 0).tolist()
            if not busy or spent == budget:
                return all(
                    self._explore((worker, 0)) == 0 and levels[worker] < 0 for worker in busy
                )
            left = budget - spent
            turns = [(worker, min(nodes, (left + i) // len(busy))) for i, worker in enumerate(busy)]
            spent += sum(parallel_map(self._explore, turns, np.inf))

    def _widened(self, count: int) -> Index:
        """The levels of the workers in use."""
        for worker in range(len(self._each), min(count, len(self._levels))):
            self._each.append(Tree(*(stacked[worker] for stacked in self.trees)))
        return self._levels[: len(self._each)]

    def _explore(self, turn: tuple[int, int]) -> int:
        worker, nodes = turn
        level = int(self._levels[worker])
        self._levels[worker], unspent = tree.explore(self._each[worker], level, self._trust, nodes)
        return nodes - unspent
