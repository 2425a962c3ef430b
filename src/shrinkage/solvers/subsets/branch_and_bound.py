"""The exact search for the best subset of each size (Hofmann, Gatu and Kontoghiorghes, 2007).

A node is a list of groups, of which the first few are fixed, with the triangular factor of the
rest. It yields the RSS of every leading run of its list. Child j fixes the first j free groups
and drops the next; since dropping only raises the RSS, a child that starts above the best RSS of
every size that it can reach is never made. Nodes sort their free groups by the cost of
dropping them, so that the largest subtrees are the likeliest to be cut. Where its free groups are
single columns a node also settles each child's smallest size, which lowers the bar for the rest.
"""

from typing import NamedTuple

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector
from shrinkage.runtime.jit import helper, kernel

LARGEST_SORTED = 100  # sorting costs O(columns³), against O(columns²) for the rest of a node
SORTED_EVERY = 3  # levels; in between, the order that a node inherits is good enough
GOLDEN = 0.6180339887498949  # its multiples spread evenly over 0 to 1
FIXED, GROUPS, COLUMNS, CHILD, LAST = range(5)
NODE_FIELDS = 5  # the first of a tree, which have an entry for each level


class Tree(NamedTuple):
    """The nodes from the root down to the current one, and the best subsets so far."""

    factors: Array  # (depth, columns, columns + 1), with b as the last column in use
    lists: Array  # (depth, groups)
    costs: Matrix  # (depth, groups): at least this is added to the RSS by dropping each
    counts: Array  # (depth, 5): FIXED, all GROUPS, free COLUMNS, the next CHILD to try, the LAST
    rss: Vector
    widths: Index  # of each group
    best_rss: Vector  # for each size; −inf for one that is not wanted
    best_lists: Array
    scratch: Matrix


@kernel
def explore(tree: Tree, level: int, trust: float, nodes: int) -> tuple[int, int]:
    """Go on depth first. The level reached, which is below 0 at the end, and the nodes unspent."""
    while level >= 0:
        counts = tree.counts[level]
        child = counts[CHILD]
        if child < counts[LAST]:
            level -= 1
            continue
        ceiling = _ceiling(counts, child, tree.best_rss)
        if tree.rss[level] + tree.costs[level, child] >= ceiling:
            counts[CHILD] -= 1
            continue
        if nodes == 0:
            break
        nodes -= 1
        counts[CHILD] -= 1
        # The last child takes its parent's place, so the depth never passes the largest size.
        below = level + (child > counts[FIXED])
        _drop(tree, level, child, below)
        if tree.rss[below] < ceiling:
            visit(tree, below, trust, False)
            level = below
        else:
            level = below - 1
    return level, nodes


@kernel
def forecast(tree: Tree, weights: Vector, trust: float, draw: float, enough: float) -> float:
    """Estimate the nodes under the root, which it uses up, but stop once they are `enough`.

    Of the nodes that have dropped as many groups and fixed as many, one drawn at random stands for
    all (Chen, 1992). It is kept at the level of its fixed groups, and `weights` holds their number.
    """
    nodes, weights[0] = 0.0, 1.0
    before = -1.0
    while before < nodes < enough:
        before = nodes
        for child in range(len(tree.best_rss) - 1, -1, -1):
            weight, parent = 0.0, 0
            for level in range(child + 1):
                counts = tree.counts[level]
                if weights[level] == 0 or child > counts[CHILD]:
                    continue
                least = tree.rss[level] + tree.costs[level, child]
                if least < _ceiling(counts, child, tree.best_rss):
                    weight, draw = weight + weights[level], (draw + GOLDEN) % 1
                    parent = level if draw * weight < weights[level] else parent
            nodes, weights[child] = nodes + weight, 0.0
            if weight:
                ceiling = _ceiling(tree.counts[parent], child, tree.best_rss)
                _drop(tree, parent, child, child)
                if tree.rss[child] < ceiling:
                    visit(tree, child, trust, False)
                    weights[child] = weight
    return nodes


@kernel
def regroup(trees: Tree, levels: Index) -> None:
    """Of trees stacked on a first axis: pool their best subsets, and give the idle ones work."""
    workers = len(levels)
    for size in range(trees.best_rss.shape[1]):
        best = 0
        for worker in range(workers):
            best = worker if trees.best_rss[worker, size] < trees.best_rss[best, size] else best
        for worker in range(workers):
            trees.best_rss[worker, size] = trees.best_rss[best, size]
        for place in range(size):
            trees.best_lists[0, size, place] = trees.best_lists[best, size, place]
    giver = 0
    for taker in range(workers):
        for _ in range(workers):
            if levels[taker] < 0:
                _hand_over(trees, levels, giver, taker)
                giver = (giver + 1) % workers


@helper
def _hand_over(trees: Tree, levels: Index, giver: int, taker: int) -> None:
    """The subtree that the giver would come to last, which is its largest, unless it is its all."""
    for level in range(levels[giver] + 1):
        counts = trees.counts[giver, level]
        for child in range(counts[LAST], counts[CHILD] + (level < levels[giver])):
            counts[LAST] = child + 1
            least = trees.rss[giver, level] + trees.costs[giver, level, child]
            if least >= _ceiling(counts, child, trees.best_rss[giver]):
                continue
            for i in range(counts[COLUMNS]):
                for j in range(counts[COLUMNS] + 1):
                    trees.factors[taker, 0, i, j] = trees.factors[giver, level, i, j]
            for place in range(counts[GROUPS]):
                trees.lists[taker, 0, place] = trees.lists[giver, level, place]
                trees.costs[taker, 0, place] = trees.costs[giver, level, place]
            for place in range(len(counts)):
                trees.counts[taker, 0, place] = counts[place] if place < CHILD else child
            trees.rss[taker, 0], levels[taker] = trees.rss[giver, level], 0
            return


@helper
def _ceiling(counts: Index, child: int, best_rss: Vector) -> float:
    """The RSS that a child must start under, to improve on any size that it can reach."""
    ceiling = -np.inf
    for size in range(child + 1 + _all_single(counts), min(counts[GROUPS], len(best_rss))):
        ceiling = max(ceiling, best_rss[size])
    return ceiling


@helper
def _all_single(counts: Index) -> bool:
    """No free group has several columns, so the node looks one level ahead."""
    return bool(counts[COLUMNS] == counts[GROUPS] - counts[FIXED])


@helper
def _drop(tree: Tree, level: int, child: int, below: int) -> None:
    """Make at `below` the child of the node at `level` that drops the group in place `child`."""
    parent, factor, groups = tree.factors[level], tree.factors[below], tree.counts[level, GROUPS]
    start, width = 0, tree.widths[tree.lists[level, child]]
    for place in range(tree.counts[level, FIXED], child):
        start += tree.widths[tree.lists[level, place]]
    rows = tree.counts[level, COLUMNS] - start
    columns = rows - width
    for i in range(rows):
        for j in range(columns + 1):
            factor[i, j] = parent[start + i, start + width + j]
    _triangularise(factor, rows, columns, width)
    rss = tree.rss[level]
    for i in range(columns, rows):
        rss += factor[i, columns] ** 2
    for place in range(groups - 1):
        tree.lists[below, place] = tree.lists[level, place + (place >= child)]
    tree.rss[below], counts = rss, tree.counts[below]
    counts[FIXED], counts[GROUPS], counts[COLUMNS] = child, groups - 1, columns


@helper
def _triangularise(factor: Matrix, rows: int, columns: int, band: int) -> None:
    """By Givens rotations, where at most `band` entries below each diagonal one are not 0."""
    for j in range(columns):
        for i in range(min(j + band, rows - 1), j, -1):
            if factor[i, j] == 0.0:
                continue
            norm = np.sqrt(factor[i - 1, j] ** 2 + factor[i, j] ** 2)
            cosine, sine = factor[i - 1, j] / norm, factor[i, j] / norm
            factor[i - 1, j], factor[i, j] = norm, 0.0
            for k in range(np.uint64(j + 1), np.uint64(columns + 1)):
                upper, lower = factor[i - 1, k], factor[i, k]
                factor[i - 1, k] = cosine * upper + sine * lower
                factor[i, k] = cosine * lower - sine * upper


@kernel
def visit(tree: Tree, level: int, trust: float, root: bool) -> None:
    """Sort a new node, and record the subsets that it yields."""
    factor, groups, counts = tree.factors[level], tree.lists[level], tree.counts[level]
    fixed, columns, largest = counts[FIXED], counts[COLUMNS], len(tree.best_rss) - 1
    single = _all_single(counts)
    for place in range(fixed, counts[GROUPS]):
        tree.costs[level, place] = 0.0
    due = columns <= LARGEST_SORTED and counts[GROUPS] % SORTED_EVERY == 0
    if (root or due) and fixed + single < largest:
        _sort(tree, level, trust)
    counts[CHILD], counts[LAST] = min(counts[GROUPS] - 2, largest - 1 - single), fixed
    if single:
        _try_each_next(tree, level)
        return
    rss, row = tree.rss[level], columns
    for size in range(counts[GROUPS], fixed, -1):
        if size <= largest and rss < tree.best_rss[size]:
            _record(tree, level, size, rss)
        for _ in range(tree.widths[groups[size - 1]]):
            row -= 1
            rss += factor[row, columns] ** 2


@helper
def _record(tree: Tree, level: int, size: int, rss: float) -> None:
    tree.best_rss[size] = rss
    for place in range(size):
        tree.best_lists[size, place] = tree.lists[level, place]


@helper
def _try_each_next(tree: Tree, level: int) -> None:
    """Every leading run of the list with any one later column: a level of the tree at once."""
    factor, best_rss, counts = tree.factors[level], tree.best_rss, tree.counts[level]
    fixed, columns = counts[FIXED], counts[COLUMNS]
    products, squares, total = tree.scratch[0], tree.scratch[1], tree.rss[level]
    for i in range(columns - 1, -1, -1):
        size, along, hopeful = fixed + i + 1, factor[i, columns], 0
        total += along**2
        needed = total * (1 - 1e-13) - (best_rss[size] if size < len(best_rss) else -np.inf)
        products[i] = squares[i] = 0.0
        for j in range(np.uint64(i), np.uint64(columns)):
            products[j] += factor[i, j] * along
            squares[j] += factor[i, j] ** 2
            hopeful += products[j] ** 2 > needed * squares[j]
        for j in range(i, columns if hopeful else i):
            if products[j] ** 2 > needed * squares[j]:
                rss = tree.rss[level]  # again, this time without cancellation
                for k in range(i, columns):
                    rss += (factor[k, columns] - factor[k, j] * products[j] / squares[j]) ** 2
                if rss < best_rss[size]:
                    _record(tree, level, size, rss)
                    tree.best_lists[size, size - 1] = tree.lists[level, fixed + j]


@helper
def _sort(tree: Tree, level: int, trust: float) -> None:
    """Dropping column j costs βⱼ²/‖row j of R⁻¹‖², and a group no less than any of its own."""
    factor, groups, costs = tree.factors[level], tree.lists[level], tree.costs[level]
    fixed, count, columns = (
        tree.counts[level, FIXED],
        tree.counts[level, GROUPS],
        tree.counts[level, COLUMNS],
    )
    inverse, starts, moved = tree.scratch, tree.scratch[-1], tree.scratch[-2]
    i = columns
    for place in range(count - 1, fixed - 1, -1):
        for _ in range(tree.widths[groups[place]]):
            i -= 1
            for j in range(np.uint64(i), np.uint64(columns)):
                inverse[i, j] = 0.0
            inverse[i, i], inverse[i, columns] = 1.0, factor[i, columns]  # β rides along, last
            for k in range(np.uint64(i + 1), np.uint64(columns)):
                entry = factor[i, k]
                for j in range(k, np.uint64(columns + 1)):
                    inverse[i, j] -= entry * inverse[k, j]
            scale, squares = 1.0 / factor[i, i], 0.0
            for j in range(np.uint64(i), np.uint64(columns)):
                inverse[i, j] *= scale
                squares += inverse[i, j] ** 2
            inverse[i, columns] *= scale
            costs[place] = max(costs[place], inverse[i, columns] ** 2 / squares)
        starts[place - fixed] = i
    for place in range(fixed + 1, count):  # by insertion, as the parent's order is nearly right
        while place > fixed and costs[place] > costs[place - 1]:
            costs[place], costs[place - 1] = costs[place - 1], costs[place]
            groups[place], groups[place - 1] = groups[place - 1], groups[place]
            at = place - fixed
            starts[at], starts[at - 1] = starts[at - 1], starts[at]
            place -= 1
    target, band = 0, 0
    for place in range(fixed, count):
        costs[place] *= trust
        for within in range(tree.widths[groups[place]]):
            moved[target] = starts[place - fixed] + within
            band = max(band, int(moved[target]) - target)
            target += 1
    for i in range(columns):
        for j in range(columns):
            inverse[0, j] = factor[i, j]
        for j in range(columns):
            factor[i, j] = inverse[0, np.uint64(moved[j])]
    _triangularise(factor, columns, columns, band)
