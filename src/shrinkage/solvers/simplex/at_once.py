"""A short table's whole path by pivots on all its rows, with the vertices then checked together.

Checked one by one, half the time would be Python's, and a second thread would gain nothing.
"""

import numpy as np

from shrinkage.arrays import EPSILON, Array, Mask, Matrix
from shrinkage.solvers.simplex.simplex import NUDGE, TOLERANCE, Simplex, Vertex

MOST_ENTRIES = 200_000  # with more, pivots that see only a band of the rows are quicker
MOST_HELD = 2**22  # numbers, in the bases and residuals of all the lanes


def suits(simplex: Simplex, costs: Array) -> bool:
    rows, (lanes, _, width) = len(simplex.y), costs.shape
    small = rows * max(width, 30) <= MOST_ENTRIES and lanes * (rows + width**2) <= MOST_HELD
    return lanes > 3 and small


def at_once(simplex: Simplex, costs: Array) -> tuple[list[Vertex], Matrix, Mask]:
    """Each lane's vertex and b, and whether that is proved to be the best."""
    costs = simplex.capped(costs)
    found, _, _ = simplex.pivoted(np.arange(len(simplex.y)), costs, NUDGE)
    try:
        return found, *_checked(simplex, found, costs)
    except np.linalg.LinAlgError:
        return found, np.zeros(costs[:, 0].shape), np.zeros(len(found), bool)


def _checked(simplex: Simplex, found: list[Vertex], costs: Array) -> tuple[Matrix, Mask]:
    """As in the pivots, the penalty is further rows, whose residuals are −b."""
    (lanes, _, width), rows = costs.shape, len(simplex.y)
    Z, y = np.vstack([simplex.rows.dense(), np.eye(width)]), np.append(simplex.y, np.zeros(width))
    sides = np.zeros((lanes, rows + width))
    for own, vertex in zip(sides, found, strict=True):
        own[:rows], own[rows + vertex.active] = vertex.sides, -vertex.signs
    up, down = (
        np.hstack([np.broadcast_to(own, (lanes, rows)), costs[:, side]])
        for side, own in enumerate((simplex.up, simplex.down))
    )
    bases = np.nonzero(sides == 0)[1].reshape(lanes, width)
    squares, B = Z[bases], np.zeros((lanes, width))
    edges = np.linalg.inv(squares)
    for _ in range(2):
        B += np.einsum("ljk,lk->lj", edges, y[bases] - np.einsum("lkj,lj->lk", squares, B))
    lengths = np.sqrt(np.einsum("ljk,ljk->lk", edges, edges))
    sizes = np.sqrt(np.einsum("lkj,lkj->l", squares, squares)) * np.linalg.norm(lengths, axis=1)
    rounding = (16 * EPSILON * (1 + sizes / width) * np.linalg.norm(B, axis=1))[:, None]
    B[(sides[:, rows:] == 0) | (np.abs(B) <= rounding)] = 0
    on_side = sides * (y - B @ Z.T) >= -rounding * np.append(simplex.norms, np.zeros(width))
    gains = np.einsum("lj,ljk->lk", np.where(sides > 0, up, sides * down) @ Z, edges)
    above, below = (np.take_along_axis(each, bases, 1) for each in (up, down))
    falls = np.maximum(gains - below, -gains - above)
    level = falls <= TOLERANCE * simplex.weight * np.where(bases < rows, lengths, 1)
    return B, on_side.all(axis=1) & level.all(axis=1)
