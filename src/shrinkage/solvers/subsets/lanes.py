"""The subset search in lanes, each with subtrees of its own, which threads can share.

The lanes go in rounds of so many nodes, and only between rounds do they hear of each other's best
subsets. So the same nodes are made, and a budget ends at the same one, on any number of threads.
"""

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector
from shrinkage.runtime.threads import checkpoint, in_pool, parallel_map
from shrinkage.solvers.subsets import branch_and_bound as tree
from shrinkage.solvers.subsets.branch_and_bound import LARGEST_SORTED, NODE_FIELDS, Tree

LEAST_LANES, MOST_LANES = 16, 96
LANE_NUMBERS = 2**22  # in the factors of all the lanes, where that allows more than two
SHORTEST, LONGEST = 10**7, 10**8  # a lane's work in one round
FORECASTS = 3
HOPELESS = 3  # budgets; the middle forecast is seldom three times too high


def search(
    R: Matrix,
    b: Vector,
    widths: Index,
    best_rss: Vector,
    best_lists: Array,
    trust: float,
    budget: int,
    may_give_up: bool,
) -> bool:
    """Improve the best subsets in place, and say whether the search finished within `budget` nodes.

    With `may_give_up`, a search that is forecast to need far more does not spend them.
    """
    first, columns = _planted(R, b, widths, best_rss, best_lists, trust), len(R)
    root = [each[0].copy() for each in first[:NODE_FIELDS]] if may_give_up else []
    node = columns**2 * min(columns, LARGEST_SORTED)
    alone = min(max(SHORTEST // node, 1), budget)  # which is all that most searches need
    level, _ = tree.explore(first, 0, trust, alone)
    if level < 0 or alone == budget:
        return level < 0
    if may_give_up and _needs(first, root, trust, HOPELESS * budget):
        return False
    lanes = _Lanes(first, level, trust, node)
    finished = in_pool(lambda: lanes.finish(alone, budget))
    best_rss[:], best_lists[:] = lanes.trees.best_rss[0], lanes.trees.best_lists[0]
    return finished


def is_hopeless(
    R: Matrix, b: Vector, widths: Index, best_rss: Vector, trust: float, budget: int
) -> bool:
    """Whether `search` would give up."""
    first = _planted(R, b, widths, best_rss, np.zeros((len(best_rss),) * 2, np.int64), trust)
    return _needs(first, [each[0] for each in first[:NODE_FIELDS]], trust, HOPELESS * budget)


def _planted(
    R: Matrix, b: Vector, widths: Index, best_rss: Vector, best_lists: Array, trust: float
) -> Tree:
    """With its root visited."""
    depth, columns, groups = len(best_rss) + 1, len(R), len(widths)
    first = Tree(
        np.zeros((depth, columns, columns + 1)),
        np.tile(np.arange(groups), (depth, 1)),
        np.zeros((depth, groups)),
        np.zeros((depth, 5), np.int64),
        np.zeros(depth),
        widths,
        best_rss,
        best_lists,
        np.zeros((columns + 3, columns + 1)),
    )
    first.factors[0] = np.column_stack([R, b])
    first.counts[0] = 0, groups, columns, 0, 0
    tree.visit(first, 0, trust, True)
    return first


def _needs(first: Tree, root: list[Array], trust: float, nodes: int) -> bool:
    """Whether most of a few forecasts pass so many nodes."""
    untouched = (np.zeros(each.shape, each.dtype) for each in first[:NODE_FIELDS])
    spare, votes = Tree(*untouched, *first[NODE_FIELDS:]), 0
    for draw in np.arange(FORECASTS) / FORECASTS:
        checkpoint()
        for stacked, own in zip(spare, root, strict=False):
            stacked[0] = own
        votes += tree.forecast(spare, np.zeros(len(spare.rss)), trust, draw, float(nodes)) >= nodes
        if 2 * votes > FORECASTS:
            return True
    return False


class _Lanes:
    def __init__(self, first: Tree, level: int, trust: float, node: int) -> None:
        """`node` is the work in one."""
        count = int(np.clip(LANE_NUMBERS // first.factors.size, 2, MOST_LANES))
        self.trees = Tree(*(np.empty((count, *each.shape), each.dtype) for each in first))
        for stacked, each in zip(self.trees, first, strict=True):
            stacked[0] = each
        self.trees.widths[:], self.trees.best_rss[:] = first.widths, first.best_rss
        self._each, self._levels = list[Tree](), np.full(count, -1)
        self._levels[0], self._trust, self._node = level, trust, node

    def finish(self, spent: int, budget: int) -> bool:
        while True:
            # As a search proves long, it gets longer rounds, and then more lanes.
            work = spent * self._node // 8
            nodes = max(min(max(work // LEAST_LANES, SHORTEST), LONGEST) // self._node, 1)
            levels = self._widened(max(work // LONGEST, LEAST_LANES))
            tree.regroup(self.trees, levels)
            busy = np.flatnonzero(levels >= 0).tolist()
            if not busy or spent == budget:
                return all(self._explore((lane, 0)) == 0 and levels[lane] < 0 for lane in busy)
            left = budget - spent
            turns = [(lane, min(nodes, (left + i) // len(busy))) for i, lane in enumerate(busy)]
            spent += sum(parallel_map(self._explore, turns, np.inf))

    def _widened(self, count: int) -> Index:
        """The levels of the lanes in use."""
        for lane in range(len(self._each), min(count, len(self._levels))):
            self._each.append(Tree(*(stacked[lane] for stacked in self.trees)))
        return self._levels[: len(self._each)]

    def _explore(self, turn: tuple[int, int]) -> int:
        lane, nodes = turn
        level = int(self._levels[lane])
        self._levels[lane], unspent = tree.explore(self._each[lane], level, self._trust, nodes)
        return nodes - unspent
