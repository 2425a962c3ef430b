"""The best subsets of columns that are far from dependent, one size at a time.

Its nodes are dearer than those of the search for all sizes, and far fewer.

Its bound uses how few columns may enter, so it parts many weak rivals, but it fades as columns grow
dependent. So it starts with the largest size, where it fails soonest.
"""

import numpy as np

from shrinkage.arrays import Array, Matrix, Vector
from shrinkage.runtime.threads import checkpoint
from shrinkage.solvers.subsets import perspective_loops as loops
from shrinkage.solvers.subsets.branches import Branch
from shrinkage.solvers.subsets.perspective_loops import Tree, node_work

MOST_INFLATION = 1e4  # of a coefficient's variance: beyond it G loses digits, and D is all but 0
FEW_NODES = 6  # for each size: a search that cannot have as many seldom ends
A_TURN = 2e8  # of work, between chances to interrupt
AHEAD = 5  # even shares of the work that one size may take, since the largest are the hardest


def is_affordable(terms: int, best_rss: Vector, work: float) -> bool:
    return FEW_NODES * len(_wanted(best_rss)) * node_work(terms) <= work


def by_sizes(branch: Branch, best_rss: Vector, best_lists: Array, work: float) -> bool:
    """Improve the best subsets in place, and say whether all were proved within so much `work`."""
    if branch.damped or not is_affordable(len(branch.R), best_rss, work):
        return False
    # Only its span matters to a group, and the bound is the tighter for an orthonormal basis.
    blocks = np.split(branch.R, np.cumsum(branch.widths)[:-1], axis=1)
    A = np.hstack([_orthonormal(block) for block in blocks])
    inverse = np.linalg.inv(A)
    inverse = inverse @ inverse.T
    if inverse.diagonal().max() > MOST_INFLATION:
        return False
    total = float(branch.b @ branch.b)  # which the loops take as their unit
    root = A.T @ A, inverse, A.T @ branch.b / np.sqrt(total)
    sizes = _wanted(best_rss[: len(branch.widths) + 1])
    tree = loops.bare_tree(max(sizes, default=0), branch.widths)
    while sizes:
        allowed, size = work * min(AHEAD / len(sizes), 1), sizes.pop()
        known = best_rss[size] / total
        tree = loops.replanted(tree, *root, known, best_lists[size, :size])
        spent = _explored(tree, allowed)
        if tree.best_rss[0] < known:
            best_rss[size] = tree.best_rss[0] * total
        if spent is None:
            return False
        work -= spent
    return True


def _wanted(best_rss: Vector) -> list[int]:
    return [size for size in range(1, len(best_rss)) if best_rss[size] > -np.inf]


def _orthonormal(block: Matrix) -> Matrix:
    return block / np.linalg.norm(block) if block.shape[1] == 1 else np.linalg.qr(block).Q


def _explored(tree: Tree, allowed: float) -> float | None:
    """The work spent, or None if that was not enough."""
    level, spent = 0, 0.0
    while level >= 0 and spent < allowed:
        checkpoint()
        turn = min(allowed - spent, A_TURN)
        level, unspent = loops.explore(tree, level, turn)
        spent += turn - unspent
    return spent if level < 0 else None
