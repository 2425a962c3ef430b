"""The directions in which an axis's values can vary: centred, and uncorrelated over the rows.

Along a line they are the line itself, a gap's own effect, and then ever rougher curves, whose prior
variances are those of a random walk from knot to knot. That is a penalty on first differences, in
Demmler and Reinsch's form. Levels with no order have independent effects.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shrinkage.arrays import Index, Mask, Matrix, Vector, ratio
from shrinkage.design.tables.columns import Axis

LINE, LEVEL, CURVE = range(3)
# Within a pair, the prior variances of a line and of an even split, where a level's leads with 1.
OF_LINE, OF_GAP, OF_CURVE = 0.4, 0.4, 0.25


@dataclass(frozen=True, eq=False)
class Basis:
    values: Matrix  # (slots, directions), each with variance 1
    variances: Vector  # before the data is seen, but for a factor
    kinds: Index
    shares: Vector  # of the weight, in each slot

    @classmethod
    def of(cls, axis: Axis, weights: Vector, tied: Mask | None = None) -> Self:
        """`tied` marks the neighbours that must have the same value."""
        size, left = axis.count + 2, axis.places.astype(np.intp)
        right = weights * (axis.places - left)
        shares = np.bincount(left, weights - right, size + 1) + np.bincount(
            left + 1, right, size + 1
        )
        total = shares.sum()
        shares = shares[:size] / total
        if axis.positions is None:
            parts = [_of_levels(shares)]
        else:
            # A row between two knots couples them.
            coupled = np.bincount(left, right * (left + 1 - axis.places), size)[:-1] / total
            mass = np.diag(shares - np.append(coupled, 0) - np.append(0, coupled))
            mass += np.diag(coupled, 1) + np.diag(coupled, -1)
            parts = [_of_gap(shares, axis.count), *_along(axis.positions, shares, mass, tied)]
        values, variances, kinds = zip(*parts, strict=True)
        kinds_of = np.repeat(kinds, list(map(len, variances)))
        return cls(np.hstack(values), np.concatenate(variances), kinds_of, shares)

    @property
    def squares(self) -> Matrix:
        """Times the weight in each slot, these give about each direction's weighted squares."""
        return ratio(self.values**2, self.shares @ self.values**2)


_Part = tuple[Matrix, Vector, int]


def _of_levels(shares: Vector) -> _Part:
    values, variances = _principal(np.eye(len(shares)) - shares, np.diag(shares))
    return values * (shares > 0)[:, None], variances, LEVEL


def _of_gap(shares: Vector, slot: int) -> _Part:
    if not 1e-12 < (share := shares[slot]) < 1 - 1e-12:
        return np.empty((len(shares), 0)), np.empty(0), LEVEL
    values = np.append((np.arange(slot + 1) == slot) - share, 0) / np.sqrt(share * (1 - share))
    return values[:, None], np.array([OF_GAP * 4 * share * (1 - share)]), LEVEL


def _along(positions: Vector, shares: Vector, mass: Matrix, tied: Mask | None) -> list[_Part]:
    count = len(positions)
    free = np.ones(max(count - 1, 0), bool) if tied is None else ~tied
    if not free.any():
        return []
    steps = np.zeros((len(shares), free.sum()))
    steps[:count] = np.tri(count, count - 1, -1)[:, free]
    steps[:count] -= shares[:count] @ steps[:count] / shares[:count].sum()
    widths = np.diff(positions / np.abs(positions).max())[free]
    line, _ = _principal(steps @ (widths / widths.max())[:, None], mass)
    curves, variances = _principal(steps - line @ (line.T @ mass @ steps), mass)
    return [(line, np.full(line.shape[1], OF_LINE), LINE), (curves, OF_CURVE * variances, CURVE)]


def _principal(effects: Matrix, mass: Matrix) -> tuple[Matrix, Vector]:
    """The components of these independent effects over the rows, and their relative variances."""
    variances, vectors = np.linalg.eigh(effects.T @ mass @ effects)
    kept = np.flatnonzero(variances > 1e-11 * max(variances[-1], 1))[::-1]
    return effects @ vectors[:, kept] / np.sqrt(variances[kept]), variances[kept] / variances[-1]
