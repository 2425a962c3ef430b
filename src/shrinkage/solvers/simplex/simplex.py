"""One quantile regression, moved from penalty to penalty.

Pivots see only a band of rows near the fit, and take the others to stay on their sides (Portnoy
and Koenker, 1997). Each vertex that they reach is worked out afresh and checked on all the rows.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkage.arrays import EPSILON, Array, Index, Matrix, Vector, column_squares
from shrinkage.design.sweeps.rows import Rows
from shrinkage.hashing import uniform
from shrinkage.losses.quantile import Quantile
from shrinkage.runtime import memory
from shrinkage.runtime.threads import checkpoint
from shrinkage.solvers.simplex.pivots import pivot

TOLERANCE = 1e-12  # of all the weight: a slope that is only rounding
TILT = 1e-10  # taken from τ, so that of equally good fits the lowest is found, in any row order
NUDGE = 1e-8  # of a typical residual: it parts tied rows, on which pivots could go round for ever
LEAST_BAND = 150  # rows
MOST_ROUNDS = 2000
MOST_WORK = 2e9  # operations between two looks at Ctrl-C


@dataclass(frozen=True, eq=False)
class Vertex:
    """The fit passes through as many rows as it has active coordinates."""

    through: Index
    active: Index
    signs: Vector  # of the active coordinates, which one that is 0 needs too
    sides: Vector  # of each row's residual: 0 in `through`, and either for another that is 0

    @classmethod
    def empty(cls, rows: int) -> Self:
        return cls(np.empty(0, int), np.empty(0, int), np.empty(0), np.ones(rows))


@dataclass(frozen=True, eq=False)
class _Point:
    """A vertex, and what follows from it whatever the penalty."""

    vertex: Vertex
    basis: Matrix  # the rows that it passes through
    inverse: Matrix  # of their active columns
    b: Vector
    distances: Vector  # each residual's size
    gradient: Vector  # Σ z·w·(τ or τ − 1) over the other rows
    strays: Index  # the rows that were not on the side that they were taken to be


class Simplex:
    """Minimises Σ w·r(τ − [r < 0]) + Σ cost·|b|. `costs` is (2, coordinates): for b < 0, b > 0."""

    def __init__(self, rows: Rows, vertex: Vertex, band: int = 0) -> None:
        assert isinstance(rows.loss, Quantile)
        self.rows, self.band, weights = rows, band, rows.weights[:, 0, 0]
        self.y = (rows.y if rows.offset is None else rows.y - rows.offset)[:, 0, 0]
        share = rows.loss.share * (1 - TILT)
        self.up, self.down = share * weights, (1 - share) * weights
        self.weight = weights.sum()
        self.norms = rows.norms()
        self.point = self._at(vertex, None)

    def solve(self, costs: Matrix) -> float:
        """Returns what is left of the steepest fall, as a share of all the weight."""
        costs = self.capped(costs)
        width, nudge, start = costs.shape[1], NUDGE, self.point.vertex.sides
        band = max(self.band, LEAST_BAND + 2 * width)
        for _ in range(MOST_ROUNDS):
            checkpoint()
            if (fall := self._fall(costs)) <= TOLERANCE:
                break
            near = self._nearest(band)
            (vertex,), made, bounded = self.pivoted(near, costs[None], nudge)
            whole = len(near) == len(self.y)
            if not made and bounded:  # what is left lies along an edge too long to tell
                fall = 0.0
                break
            if not made and whole:
                break
            point = self._at(vertex, self.point) if bounded or whole else None
            if point is None or (not whole and len(point.strays) > len(near) / 4):
                band *= 3
                continue
            if len(point.strays):
                band += band // 2
                nudge /= 100 if np.isin(point.strays, near).any() else 1
            self.point = point
        self.band = min(band, 8 * int(np.count_nonzero(start != self.point.vertex.sides)))
        return fall * (fall > TOLERANCE)

    def capped(self, costs: Array) -> Array:
        """At a size that no gradient reaches."""
        return np.asarray(np.minimum(costs, 20 * (self.up + self.down) @ self.norms))

    def subgradients(self, costs: Matrix) -> Vector:
        """Each row's part in the gradient that shows the fit to be the best."""
        vertex = self.point.vertex
        subgradients = self._subgradients(vertex.sides)
        subgradients[vertex.through] = self._duals(costs)
        return subgradients

    def _subgradients(self, sides: Vector, rows: Index | slice = slice(None)) -> Vector:
        return np.where(sides > 0, self.up[rows], sides * self.down[rows])

    def _slopes(self, costs: Matrix) -> Vector:
        """The gradient, less the penalty's on the active coordinates."""
        vertex, slopes = self.point.vertex, self.point.gradient.copy()
        slopes[vertex.active] -= vertex.signs * costs[(vertex.signs > 0) * 1, vertex.active]
        return slopes

    def _duals(self, costs: Matrix) -> Vector:
        duals: Vector = -self._slopes(costs)[self.point.vertex.active] @ self.point.inverse
        return duals

    def _fall(self, costs: Matrix) -> float:
        point, duals = self.point, self._duals(costs)
        through, total = point.vertex.through, point.gradient + duals @ point.basis
        of_rows = np.maximum(duals - self.up[through], -duals - self.down[through])
        of_rows /= np.sqrt(column_squares(point.inverse))
        of_terms = np.maximum(total - costs[1], -total - costs[0])
        of_terms[point.vertex.active] = 0
        return float(max(of_rows.max(initial=0), of_terms.max()) / self.weight)

    def _nearest(self, band: int) -> Index:
        if 1.5 * band >= len(self.y):
            return np.arange(len(self.y))
        closeness = self.point.distances / self.norms
        closeness[self.point.vertex.through] = -1
        return np.sort(np.argpartition(closeness, band)[:band])

    def pivoted(self, near: Index, lanes: Array, nudge: float) -> tuple[list[Vertex], int, bool]:
        """Where pivots on these rows lead, for each lane's costs in turn. None is checked.

        Also what `pivot` returns for the last.
        """
        costs, point, vertex = lanes[0], self.point, self.point.vertex
        count, width = len(near), costs.shape[1]
        what = f"A quantile's fit to {count:,} rows of {width:,} terms"
        memory.require(width * (2 * count + 3 * width), what, "Use fewer columns or levels.")
        active, state = vertex.active, np.zeros((4, count + width))
        idle = np.flatnonzero(np.bincount(active, minlength=width) == 0)
        state[:, :count] = self.up[near], self.down[near], point.distances[near], vertex.sides[near]
        state[:2, count:], state[2, count:], state[3, count + active] = (
            costs,
            np.abs(point.b),
            -vertex.signs,
        )
        state[2] += nudge * self._typical() * (0.5 + uniform(np.arange(count + width), 0))
        state[2] *= state[3]
        basis = np.concatenate([np.searchsorted(near, vertex.through), count + idle])
        edges = np.zeros((width, width))
        edges[:, active] = np.hstack([point.inverse, -point.inverse @ point.basis[:, idle]]).T
        edges[np.arange(len(active), width), idle] = 1
        columns, gradient = np.ascontiguousarray(self.rows[near].dense().T), self._slopes(costs)
        room = np.empty((3, count + width)), np.empty(count + width, np.int64)
        most = int(np.clip(MOST_WORK / (width * (count + 3 * width)), 200, 200 + 50 * width))
        limits, found, of_terms = (TOLERANCE * self.weight, most), [], state[:, count:]
        for costs in lanes:
            checkpoint()
            gradient += of_terms[3] * np.where(of_terms[3] > 0, *(costs - of_terms[:2]))
            of_terms[:2] = costs
            made, bounded = pivot(columns, state, basis, edges, gradient, *room, *limits)
            sides, active = vertex.sides.copy(), of_terms[3].nonzero()[0]
            sides[near] = state[3, :count]
            found.append(Vertex(near[basis[basis < count]], active, -of_terms[3, active], sides))
        return found, made, bounded

    def _typical(self) -> float:
        """A residual that is not 0."""
        some = self.point.distances[:: len(self.y) // 200 + 1]
        if not len(some := some[some > 0]):
            return float(np.abs(self.point.b).max() or np.abs(self.y).max() or 1.0)
        return float(np.partition(some, len(some) // 2)[len(some) // 2])

    def _at(self, vertex: Vertex, last: _Point | None) -> _Point:
        rows, through, active = self.rows, vertex.through, vertex.active
        basis = rows[through].dense()
        square, b = basis[:, active], np.zeros(basis.shape[1])
        inverse = np.linalg.inv(square)
        for _ in range(2):
            b[active] += inverse @ (self.y[through] - square @ b[active])
        condition = np.linalg.norm(square) * np.linalg.norm(inverse) / max(len(active), 1)
        rounding = 16 * EPSILON * (1 + condition) * np.linalg.norm(b)
        residuals = self.y - rows.times(b[:, None])[:, 0]
        distances = np.abs(residuals)
        distances[distances <= rounding * self.norms] = 0
        b[np.abs(b) <= rounding] = 0
        sides, strays = vertex.sides.copy(), np.flatnonzero(vertex.sides * residuals < 0)
        strays = strays[distances[strays] > 0]
        sides[strays] *= -1
        signs = np.where(b[active], np.sign(b[active]), vertex.signs)
        changed = None if last is None else np.flatnonzero(sides != last.vertex.sides)
        if last is None or changed is None or 16 * len(changed) > len(sides):
            gradient = rows.back(self._subgradients(sides)[:, None])[:, 0]
        else:
            now, before = (
                self._subgradients(each[changed], changed) for each in (sides, last.vertex.sides)
            )
            gradient = last.gradient + (now - before) @ rows[changed].dense()
        own = replace(vertex, signs=signs, sides=sides)
        return _Point(own, basis, inverse, b, distances, gradient, strays)
