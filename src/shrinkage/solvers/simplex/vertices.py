"""A quantile's fit at each penalty, each from the vertex of the one before."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector
from shrinkage.design.sweeps.rows import Rows
from shrinkage.losses.quantile import Quantile
from shrinkage.penalties.weights import BARRED, PenaltyWeights
from shrinkage.solvers.simplex import at_once
from shrinkage.solvers.simplex.simplex import TILT, TOLERANCE, Simplex, Vertex

FEW_TERMS = 120  # with more, pivots see only the active ones and those that are likely to enter
LEAST_ADDED = 40
THINNING = 8
LEAST_THINNED = 40  # rows a coordinate


def vertices(rows: Rows, weights: PenaltyWeights) -> tuple[Matrix, Vector, Vector]:
    """B and the KKT residual of each lane, and each row's subgradient in the last."""
    assert weights.plain, "the recipe refuses any penalty but the lasso's"
    below = (
        weights.l1 if weights.lower is None else np.where(weights.lower == 0, BARRED, weights.l1)
    )
    costs = np.stack([below.T, weights.l1.T], axis=1)
    working = _WorkingSet(rows, costs[0])
    is_short = costs.shape[2] <= FEW_TERMS and at_once.suits(working.simplex, costs)
    found = working.together(costs) if is_short else map(working.solved, costs)
    B, kkt_residual = zip(*found, strict=True)
    return (
        np.transpose(B),
        np.array(kkt_residual),
        working.simplex.subgradients(costs[-1][:, working.chosen]),
    )


def evened(rows: Rows, b: Vector, subgradients: Vector) -> Vector:
    """The rows that the fit passes through have many subgradients. These are the evenest."""
    assert isinstance(rows.loss, Quantile)
    tied = np.flatnonzero(rows.slopes(b[:, None, None])[0] == 0)
    Z, roots = rows[tied].dense(), np.sqrt(rows.weights[tied, 0, 0])
    shares = Z @ np.linalg.lstsq(Z * roots[:, None], subgradients[tied] / roots)[0]
    if np.all(np.abs(shares - rows.loss.share + 0.5) <= 0.5 + 2 * TILT):
        subgradients[tied] = shares * roots**2
    return subgradients


class _WorkingSet:
    def __init__(self, rows: Rows, first: Matrix) -> None:
        self.rows, width = rows, rows.Z.shape[1]
        self.chosen: Index = np.arange(width if width <= FEW_TERMS else 1)
        vertex, band = Vertex.empty(len(rows.y)), 0
        if len(rows.y) > THINNING * LEAST_THINNED * (width + 10):  # a sample finds the start
            sample = _WorkingSet(rows[::THINNING], first / THINNING)
            sample.solved(first / THINNING)
            self.chosen, found = sample.chosen, sample.simplex.point.vertex
            vertex.sides[THINNING * found.through] = 0
            vertex = replace(found, through=THINNING * found.through, sides=vertex.sides)
            band = int(2 * np.sqrt(THINNING * len(rows.y) * len(found.active)))
        self.simplex: Simplex = Simplex(self._among(self.chosen), vertex, band)
        self.gradient: Vector | None = None

    def solved(self, costs: Matrix) -> tuple[Vector, float]:
        for again in count():
            if self.gradient is not None:
                self._choose(costs, self.gradient, again > 0)
            own = costs[:, self.chosen]
            kkt_residual = self.simplex.solve(own)
            if len(self.chosen) == costs.shape[1] <= FEW_TERMS or kkt_residual:
                break
            self.gradient = self.rows.back(self.simplex.subgradients(own)[:, None])[:, 0]
            excess = np.maximum(self.gradient - costs[1], -self.gradient - costs[0])
            excess[self.chosen] = 0
            if excess.max() <= TOLERANCE * self.simplex.weight:
                break
        b = np.zeros(costs.shape[1])
        b[self.chosen] = self.simplex.point.b
        return b, kkt_residual

    def together(self, costs: Array) -> Iterator[tuple[Vector, float]]:
        """A lane that is not proved starts from the one before. The last leaves its vertex here."""
        found, B, proved = at_once.at_once(self.simplex, costs)
        for lane, own in enumerate(costs):
            if proved[lane] and lane < len(costs) - 1:
                yield B[lane], 0.0
                continue
            if proved[lane] or (lane and proved[lane - 1]):
                self.simplex = Simplex(self.rows, found[lane - (not proved[lane])])
            yield self.solved(own)

    def _choose(self, costs: Matrix, gradient: Vector, growing: bool) -> None:
        """The active terms, and those whose gradients are nearest to their limits or beyond."""
        vertex = self.simplex.point.vertex
        active = self.chosen[vertex.active]
        excess = np.maximum(gradient - costs[1], -gradient - costs[0])
        excess[np.append(0, active)] = np.inf
        most = min(len(active) + max(len(active) // 4, LEAST_ADDED), len(excess))
        chosen = np.argpartition(-excess, most - 1)[:most]
        # A set only grows at one penalty, so that ties cannot bring an earlier one back.
        self.chosen = np.union1d(chosen, self.chosen if growing else 0)
        vertex = replace(vertex, active=np.searchsorted(self.chosen, active))
        self.simplex = Simplex(self._among(self.chosen), vertex, self.simplex.band)

    def _among(self, chosen: Index) -> Rows:
        return self.rows if len(chosen) == self.rows.Z.shape[1] else self.rows.among(chosen[1:])
