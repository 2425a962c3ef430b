"""Each column regressed on the others by the scaled lasso, from their correlations.

Column j's residual rⱼ = Zc is nearly orthogonal to every other column. That is all that is asked of
it, so coordinate descent's accuracy is enough.
"""

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector, spans
from shrinkage.runtime.jit import helper, kernel
from shrinkage.runtime.threads import parallel_map

LEAST_SPREAD = 1e-3  # of a residual: a column with less left of it is a sum of others
SETTLED, MOST_SWEEPS, MOST_ROUNDS = 1e-5, 500, 100
JOINING = 24  # columns at a time
_NODES_AT_ONCE = 64


def nodewise(G: Matrix, rows: int, level: float) -> tuple[Matrix, Vector, Vector]:
    """For each column: a row c, rⱼ·rⱼ and rⱼ·zⱼ. The penalty is `level` times the size of rⱼ."""
    count = len(G)
    combinations, found = np.eye(count), np.zeros((count, 2))

    def run(nodes: slice) -> None:
        most = min(count, 16 * JOINING)
        room = (
            np.empty(count),
            np.empty(most, np.int64),
            np.empty((2, most)),
            np.empty((most, most)),
        )
        _regress(G, float(rows), level, combinations, nodes.start, nodes.stop, found, *room)

    parallel_map(run, list(spans(count, 1, _NODES_AT_ONCE)), 100.0 * count**2, "Debiasing")
    return combinations, found[:, 0], found[:, 1]


@kernel
def _regress(
    G: Matrix,
    rows: float,
    level: float,
    combinations: Matrix,
    first: int,
    stop: int,
    found: Matrix,
    slopes: Vector,
    members: Index,
    pair: Matrix,
    block: Matrix,
) -> None:
    gammas, own = pair[0], pair[1]  # of the members: γ, and their slopes zᵀr
    for node in range(first, stop):
        size, spread = 0, 1.0
        for _ in range(MOST_ROUNDS):
            size = _slopes(G, node, members, gammas, size, slopes)
            grown = _joined(slopes, level * spread + SETTLED, members, gammas, own, size)
            if grown == size:
                break
            size = grown
            for row in range(size):
                for column in range(size):
                    block[row, column] = G[members[row], members[column]]
            spread = _descend(G[node], rows, level, members, gammas, own, block, size, spread)
        along, along_others = 1.0, 0.0
        for place in range(size):
            along -= gammas[place] * G[node, members[place]]
            along_others += gammas[place] * own[place]
            combinations[node, members[place]] = -gammas[place]
        found[node, 0], found[node, 1] = along - along_others, along


@helper
def _slopes(G: Matrix, node: int, members: Index, gammas: Vector, size: int, slopes: Vector) -> int:
    """Of every column outside the fit. Members at 0 leave it, and the number left is returned."""
    source = G[node]
    for term in range(len(slopes)):
        slopes[term] = source[term]
    kept = 0
    for place in range(size):
        if gammas[place] != 0:
            gamma, source = gammas[place], G[members[place]]
            for term in range(len(slopes)):
                slopes[term] -= gamma * source[term]
            members[kept], gammas[kept] = members[place], gamma
            kept += 1
    slopes[node] = 0
    return kept


@helper
def _joined(
    slopes: Vector, limit: float, members: Index, gammas: Vector, own: Vector, size: int
) -> int:
    """Add the few columns whose slopes pass the limit by most, and return the new size."""
    for place in range(size):
        own[place], slopes[members[place]] = slopes[members[place]], 0
    end, last = size, min(size + JOINING, len(members))
    for term in range(len(slopes) if size < last else 0):
        if abs(slopes[term]) > limit:
            end = min(end + 1, last)
            place = end - 1
            while place > size and abs(own[place - 1]) < abs(slopes[term]):
                members[place], own[place] = members[place - 1], own[place - 1]
                place -= 1
            members[place], own[place], gammas[end - 1] = term, slopes[term], 0
            if end == last:
                limit = abs(own[end - 1])
    return end


@helper
def _descend(
    cross: Vector,
    rows: float,
    level: float,
    members: Index,
    gammas: Vector,
    own: Vector,
    block: Matrix,
    size: int,
    spread: float,
) -> float:
    """On the members alone, with the penalty following the residual's size, which is returned.

    That size is as a new row would find it, so that the fit stops short of matching the rows.
    """
    for _ in range(MOST_SWEEPS):
        moved, limit = 0.0, level * spread
        for place in range(size):
            free = gammas[place] + own[place]
            step = free - min(max(free, -limit), limit) - gammas[place]
            if step != 0:
                gammas[place] += step
                moved, row = max(moved, abs(step)), block[place]
                for other in range(size):
                    own[other] -= step * row[other]
        square, free_rows = 1.0, rows
        for place in range(size):
            square -= gammas[place] * (cross[members[place]] + own[place])
            free_rows -= gammas[place] != 0
        spread = min(spread, max(square, LEAST_SPREAD**2) ** 0.5 * rows / max(free_rows, 1.0))
        if moved < SETTLED:
            break
    return spread
