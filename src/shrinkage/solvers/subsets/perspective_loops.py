"""The search for the best subset of one size, with a bound that knows how many groups may enter.

Take a diagonal D that leaves Q = G − D convex. Then for any θ and τ ≥ 0, no k groups lower
the RSS by more than θᵀQθ + kτ + Σ(score − τ)₊, where a group's score is its wᵀD⁻¹w and
w = Zᵀy − Qθ. That is the dual of the perspective relaxation. It also settles each group whose score
is far from τ (Atamtürk and Gómez, 2020). The nearer D is to G, the tighter it is.

A node is what its fixed groups leave of G. One child fixes a group, and the other drops it.
"""

from typing import NamedTuple

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector
from shrinkage.runtime.jit import helper, kernel

FREE, IN, OUT = range(3)
COLUMNS, GROUPS, FIXED = range(3)
CROSS, THETA, NEED, PROBE = range(4)
SHARE, SLOPE, CURVATURE, PULL, SCORE, SPARE = range(6)
SWEEPS = 12
ENOUGH_SETTLED = 0.15  # of the groups: a new bound on the rest is then better than a branch
LEAST_NEED = 0.05
TIED = 1e-13


class Tree(NamedTuple):
    """The nodes from the root down to the current one. A group's columns lie side by side."""

    grams: Array  # (depth, columns, columns)
    inverses: Array  # of those, which only steer
    vectors: Array  # (depth, 4, columns): Zᵀy, θ, the NEED for D, and an eigenvector's PROBE
    owners: Array  # (depth, columns): the group of each
    counts: Array  # (depth, 3): free COLUMNS, free GROUPS, FIXED groups
    rss: Vector
    fixed: Array  # (depth, largest size): the groups that are in
    widths: Index  # of each group
    best_rss: Vector  # one number
    best: Index  # as long as the subset that is sought
    fates: Index  # of each column
    work: Matrix  # (6, columns): D's SHARE, the SLOPE w, and four more for each group's first
    factor: Matrix


def bare_tree(largest: int, widths: Index) -> Tree:
    """With room for subsets up to the `largest` size, and nothing in it."""
    depth, columns = largest + 1, int(widths.sum())
    return Tree(
        grams=np.zeros((depth, columns, columns)),
        inverses=np.zeros((depth, columns, columns)),
        vectors=np.zeros((depth, 4, columns)),
        owners=np.zeros((depth, columns), np.int64),
        counts=np.zeros((depth, 3), np.int64),
        rss=np.zeros(depth),
        fixed=np.zeros((depth, largest), np.int64),
        widths=widths,
        best_rss=np.zeros(0),
        best=np.zeros(0, np.int64),
        fates=np.zeros(columns, np.int64),
        work=np.zeros((6, columns)),
        factor=np.zeros((columns, columns)),
    )


def replanted(
    tree: Tree, gram: Matrix, inverse: Matrix, cross: Vector, best_rss: float, best: Index
) -> Tree:
    """At its root, where the RSS is 1, to seek a subset as long as `best` and write it there."""
    tree.grams[0], tree.inverses[0], tree.rss[0], tree.vectors[0] = gram, inverse, 1, 0
    tree.vectors[0, CROSS], tree.vectors[0, NEED] = cross, 1
    tree.owners[0] = np.arange(len(tree.widths)).repeat(tree.widths)
    tree.counts[0] = len(gram), len(tree.widths), 0
    return tree._replace(best_rss=np.array([best_rss]), best=best)


@kernel
def explore(tree: Tree, level: int, work: float) -> tuple[int, float]:
    """Go on depth first. The level reached, which is below 0 at the end, and the work unspent."""
    while level >= 0 and work > 0:
        columns, groups, fixed = _counts(tree, level)
        room = len(tree.best) - fixed
        if 0 < room < groups:
            work -= node_work(columns)
            level = _visit(tree, level, room)
            continue
        if room == groups:
            for j in range(columns):
                tree.fates[j] = IN
            _settle(tree, level)
        if room in (0, groups) and tree.rss[level] < tree.best_rss[0]:
            tree.best_rss[0] = tree.rss[level]
            for place in range(len(tree.best)):
                tree.best[place] = tree.fixed[level, place]
        level -= 1
    return level, work


@helper
def node_work(columns: int) -> float:
    return (columns + 40.0) ** 3 / 4


@helper
def _counts(tree: Tree, level: int) -> tuple[int, int, int]:
    return tree.counts[level, COLUMNS], tree.counts[level, GROUPS], tree.counts[level, FIXED]


@helper
def _end(tree: Tree, level: int, first: int) -> int:
    """Of the group that starts at this column."""
    end: int = first + tree.widths[tree.owners[level, first]]
    return end


@helper
def _squares(vector: Vector, first: int, end: int) -> float:
    total = 0.0
    for j in range(np.uint64(first), np.uint64(end)):
        total += vector[j] ** 2
    return total


@helper
def _add(total: Vector, amount: float, vector: Vector, first: int, end: int) -> None:
    for j in range(np.uint64(first), np.uint64(end)):
        total[j] += amount * vector[j]


@helper
def _visit(tree: Tree, level: int, room: int) -> int:
    """Cut the node, shrink it or split it. The level to go on from."""
    columns, groups, _ = _counts(tree, level)
    theta, need = tree.vectors[level, THETA], tree.vectors[level, NEED]
    needed = tree.rss[level] - tree.best_rss[0] + TIED
    _choose_diagonal(tree, level)
    gain, multiplier = _relax(tree, level, room, needed)
    if gain <= needed:
        return level - 1
    first, entering, leaving, branch, largest = 0, 0, 0, 0, -1.0
    while first < columns:
        end, excess = _end(tree, level, first), tree.work[SCORE, first] - multiplier
        fate = FREE if abs(excess) <= gain - needed else IN if excess > 0 else OUT
        entering, leaving = entering + (fate == IN), leaving + (fate == OUT)
        size, scale = _squares(theta, first, end), tree.grams[level, first, first]
        if fate == FREE and size * scale > largest:
            branch, largest = first, size * scale
        # The least D at which the bound would leave this group where the relaxation has it.
        least = multiplier / size if size else _squares(tree.work[SLOPE], first, end) / multiplier
        for j in range(first, end):
            tree.fates[j], need[j] = fate, least / scale
        first = end
    if entering > room or groups - leaving < room:
        return level - 1
    if entering + leaving > ENOUGH_SETTLED * groups or entering == room:
        _settle(tree, level)
        return level
    _copy(tree, level)
    # The child that drops the group takes its parent's place, so the depth never passes the size.
    for below in range(level, level + 2):
        for j in range(branch, _end(tree, below, branch)):
            tree.fates[j] = OUT if below == level else IN
        _settle(tree, below)
    return level + 1


@helper
def _choose_diagonal(tree: Tree, level: int) -> None:
    """Most of D goes to the groups that are in doubt, and that the others say little about."""
    columns, inverse = tree.counts[level, COLUMNS], tree.inverses[level]
    shares, precisions = tree.work[SHARE], tree.work[SPARE]
    for j in range(columns):
        precisions[j] = 1 / inverse[j, j]
    first = 0
    while first < columns:
        end, share = _end(tree, level, first), np.inf
        for i in range(first, end):
            overlap = 0.0
            for j in range(columns):
                overlap += inverse[i, j] ** 2 * precisions[j]
            overlap = np.sqrt(max(overlap * precisions[i] - 1, 0.0))
            share = min(share, precisions[i] / (1 + 1.5 * overlap))
        share *= np.sqrt(min(max(2 * tree.vectors[level, NEED, first], LEAST_NEED), 1.0))
        for i in range(first, end):
            shares[i] = share
        first = end
    scale, convex = 0.98 / _largest_eigenvalue(tree, level), False
    while not convex:
        for j in range(columns):
            shares[j] *= scale
        scale, convex = 0.93, _leaves_convex(tree, level)


@helper
def _largest_eigenvalue(tree: Tree, level: int) -> float:
    """Of G⁻¹D, roughly and from below, by the power method."""
    columns, inverse, shares = tree.counts[level, COLUMNS], tree.inverses[level], tree.work[SHARE]
    probe, product, value = tree.vectors[level, PROBE], tree.work[SPARE], 1.0
    for j in range(columns):
        probe[j] += 0.01  # what was inherited may be all zeros
    for _ in range(8):
        for j in range(columns):
            product[j] = 0.0
        for j in range(columns):
            _add(product, shares[j] * probe[j], inverse[j], 0, columns)
        value = 0.0
        for j in range(columns):
            value += shares[j] * product[j] ** 2
        value = np.sqrt(value)
        for j in range(columns):
            probe[j] = product[j] / value
    return value


@helper
def _leaves_convex(tree: Tree, level: int) -> bool:
    """Whether G − D has a Cholesky factor, with a margin for rounding."""
    columns, gram, factor = tree.counts[level, COLUMNS], tree.grams[level], tree.factor
    for i in range(columns):
        row = factor[i]
        for j in range(np.uint64(i), np.uint64(columns)):
            row[j] = gram[i, j]
        row[i] -= 1.001 * tree.work[SHARE, i]
        for k in range(0, i - 3, 4):
            a, b, c, d = factor[k, i], factor[k + 1, i], factor[k + 2, i], factor[k + 3, i]
            for j in range(np.uint64(i), np.uint64(columns)):
                row[j] -= (
                    a * factor[k, j]
                    + b * factor[k + 1, j]
                    + c * factor[k + 2, j]
                    + d * factor[k + 3, j]
                )
        for k in range(i - i % 4, i):
            _add(row, -factor[k, i], factor[k], i, columns)
        if row[i] <= 0:
            return False
        scale = 1 / np.sqrt(row[i])
        for j in range(np.uint64(i), np.uint64(columns)):
            row[j] *= scale
    return True


@helper
def _relax(tree: Tree, level: int, room: int, needed: float) -> tuple[float, float]:
    """Lower the bound by coordinate descent. Returns it and its multiplier, and sets the scores."""
    columns, gram = tree.counts[level, COLUMNS], tree.grams[level]
    cross, theta = tree.vectors[level, CROSS], tree.vectors[level, THETA]
    shares, slopes, curvatures = tree.work[SHARE], tree.work[SLOPE], tree.work[CURVATURE]
    for j in range(columns):
        slopes[j] = cross[j] + shares[j] * theta[j]
    first = 0
    while first < columns:
        end, curvatures[first] = _end(tree, level, first), 0.0
        for i in range(first, end):
            spread = -shares[i]
            for j in range(first, end):
                spread += abs(gram[i, j])
            curvatures[first] = max(curvatures[first], spread)
            if theta[i]:
                _add(slopes, -theta[i], gram[i], 0, columns)
        first = end
    gain, multiplier = np.inf, 0.0
    for _ in range(SWEEPS):
        before, reach = gain, _reach(tree, level, room)
        _sweep(tree, level, reach)
        multiplier, first = 1 / reach**2, 0
        gain = room * multiplier
        while first < columns:
            end = _end(tree, level, first)
            tree.work[SCORE, first] = _squares(slopes, first, end) / shares[first]
            gain += max(tree.work[SCORE, first] - multiplier, 0.0)
            for j in range(first, end):
                gain += theta[j] * (cross[j] - slopes[j])
            first = end
        if gain <= needed or abs(before - gain) < 0.02 * (gain - needed):
            break
    return gain, multiplier


@helper
def _pull(tree: Tree, level: int, first: int, end: int) -> float:
    """√D times the size of the slope that a group would have at θ = 0."""
    total, curvature = 0.0, tree.work[CURVATURE, first]
    for j in range(first, end):
        total += (tree.work[SLOPE, j] + curvature * tree.vectors[level, THETA, j]) ** 2
    return float(np.sqrt(total * tree.work[SHARE, first]))


@helper
def _reach(tree: Tree, level: int, room: int) -> float:
    """The 1/√τ at which the parts of the groups that would enter add up to `room`."""
    rates, offsets = tree.work[PULL], tree.work[SPARE]
    first, groups, fastest = 0, 0, 1e-100
    while first < tree.counts[level, COLUMNS]:
        end, curvature = _end(tree, level, first), tree.work[CURVATURE, first]
        rates[groups] = _pull(tree, level, first, end) / curvature
        offsets[groups] = tree.work[SHARE, first] / curvature
        fastest = max(fastest, rates[groups] / offsets[groups])
        first, groups = end, groups + 1
    reach, step = 1e3 / fastest, 1e3
    for _ in range(16):
        parts, step = 0.0, np.sqrt(step)
        for group in range(groups):
            parts += min(max(reach * rates[group] - offsets[group], 0.0), 1.0)
        reach = reach / step if parts > room else reach * step
    return reach


@helper
def _sweep(tree: Tree, level: int, reach: float) -> None:
    columns, theta = tree.counts[level, COLUMNS], tree.vectors[level, THETA]
    slopes, changes, first = tree.work[SLOPE], tree.work[SPARE], 0
    while first < columns:
        end = _end(tree, level, first)
        share, curvature = tree.work[SHARE, first], tree.work[CURVATURE, first]
        part = min(max((reach * _pull(tree, level, first, end) - share) / curvature, 0.0), 1.0)
        shrinkage = part / (curvature * part + share)
        for j in range(first, end):
            changes[j] = (slopes[j] + curvature * theta[j]) * shrinkage
        for j in range(first, end):
            change = changes[j] - theta[j]
            if change:
                theta[j] = changes[j]
                _add(slopes, -change, tree.grams[level, j], 0, columns)
                slopes[j] += share * change
        first = end


@helper
def _copy(tree: Tree, level: int) -> None:
    columns, below = tree.counts[level, COLUMNS], level + 1
    for i in range(columns):
        for j in range(columns):
            tree.grams[below, i, j] = tree.grams[level, i, j]
            tree.inverses[below, i, j] = tree.inverses[level, i, j]
        for kind in range(4):
            tree.vectors[below, kind, i] = tree.vectors[level, kind, i]
        tree.owners[below, i] = tree.owners[level, i]
    for kind in range(3):
        tree.counts[below, kind] = tree.counts[level, kind]
    for place in range(tree.counts[level, FIXED]):
        tree.fixed[below, place] = tree.fixed[level, place]
    tree.rss[below] = tree.rss[level]


@helper
def _settle(tree: Tree, level: int) -> None:
    """A column that enters is eliminated from G, and one that leaves from G⁻¹."""
    counts, fates, owners = tree.counts[level], tree.fates, tree.owners[level]
    columns, cross = counts[COLUMNS], tree.vectors[level, CROSS]
    for j in range(columns):
        if fates[j] == FREE:
            continue
        matrix = tree.grams[level] if fates[j] == IN else tree.inverses[level]
        if j == 0 or owners[j] != owners[j - 1]:
            counts[GROUPS] -= 1
            if fates[j] == IN:
                tree.fixed[level, counts[FIXED]] = owners[j]
                counts[FIXED] += 1
        if fates[j] == IN:
            tree.rss[level] -= cross[j] ** 2 / matrix[j, j]
            _add(cross, -cross[j] / matrix[j, j], matrix[j], 0, columns)
        for i in range(columns):
            if i > j or fates[i] == FREE:
                _add(matrix[i], -matrix[j, i] / matrix[j, j], matrix[j], 0, columns)
    kept, places = 0, tree.work[SPARE]
    for j in range(columns):
        places[kept] = j
        kept += fates[j] == FREE
    for i in range(kept):
        source = np.uint64(places[i])
        for j in range(kept):
            tree.grams[level, i, j] = tree.grams[level, source, np.uint64(places[j])]
            tree.inverses[level, i, j] = tree.inverses[level, source, np.uint64(places[j])]
        for kind in range(4):
            tree.vectors[level, kind, i] = tree.vectors[level, kind, source]
        owners[i] = owners[source]
    counts[COLUMNS] = kept
