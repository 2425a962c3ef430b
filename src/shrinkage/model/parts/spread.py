"""How the size of held-out errors varies: its log is a sum of a few broken lines.

A line joins only where a test, corrected for the number tried, finds it. So a constant spread stays
constant.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from shrinkage.arrays import Matrix, Vector, ratio

PREDICTION, WEIGHT = -1, -2  # the sources that are no term
SIGNIFICANCE = 0.05
MOST_STEPS = 8
SHORTLIST = 4  # of the terms, at each step
LEAST_ROWS, ROWS_AT_AN_END = 30, 8
WILD = 6  # times its expected size: no error counts for more
_SHARES = np.array([0.005, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.995])  # of rows, below a knot


@dataclass(frozen=True, eq=False)
class Bend:
    """A broken line, level beyond its ends."""

    source: int  # a term, `PREDICTION` or `WEIGHT`
    knots: Vector
    values: Vector


@dataclass(frozen=True, eq=False)
class Spread:
    level: float = 0.0
    bends: tuple[Bend, ...] = ()

    def at(self, sources: Mapping[int, Vector]) -> Vector:
        lines = (np.interp(sources[each.source], each.knots, each.values) for each in self.bends)
        return np.exp(sum(lines, np.full(len(sources[PREDICTION]), self.level)))


class _Shape(NamedTuple):
    source: int
    knots: Vector
    lines: Matrix  # (knots, lines): their values there
    columns: Matrix  # and at the rows


def spread_of(errors: Vector, sources: Mapping[int, Vector], power: int) -> Spread:
    """Of |error|^power: 1 is steadier under heavy tails, and 2 gives a variance."""
    sizes, limit = np.abs(errors) ** power, WILD**power
    typical = np.minimum(sizes, np.quantile(sizes, 0.99)).mean()
    if not typical > 0:
        return Spread()
    sizes, shapes, A = sizes / typical, list[_Shape](), np.ones((len(sizes), 1))
    weights, screen = _fitted(A, sizes, limit), _Screen(sources)
    for _ in range(MOST_STEPS if len(sizes) >= LEAST_ROWS else 0):
        excess = np.minimum(sizes / np.exp(A @ weights), 0.6 * limit)
        if (shape := _most_telling(excess, A, screen)) is None:
            break
        shapes.append(shape)
        A = np.hstack([A, shape.columns])
        weights = _fitted(A, sizes, limit)
    ends = np.cumsum([1, *(each.lines.shape[1] for each in shapes)])
    bends = (
        Bend(each.source, each.knots, each.lines @ own)
        for each, own in zip(shapes, np.split(weights, ends)[1:-1], strict=True)
    )
    return Spread(float(weights[0] + np.log(typical)), tuple(bends))


def _fitted(A: Matrix, sizes: Vector, limit: float) -> Vector:
    """Minimise Σ size/s + log s, for log s = A·weights, by Fisher's scoring with a slight ridge."""
    ridge = np.append(0, np.full(A.shape[1] - 1, 0.1))
    inverse, weights = np.linalg.inv(A.T @ A + np.diag(ridge)), np.zeros(A.shape[1])
    for _ in range(40):
        excess = np.minimum(sizes / np.exp(A @ weights), limit) - 1
        weights += 0.8 * (step := inverse @ (A.T @ excess - ridge * weights))
        if np.abs(step).max() < 1e-4:
            break
    return weights


def _most_telling(excess: Vector, A: Matrix, screen: "_Screen") -> _Shape | None:
    """The shape whose score test passes by the widest margin, if any passes."""
    from scipy.special import chdtri

    known = _orthonormal(A)
    excess = excess - known @ (known.T @ excess)
    if not (noise := excess.var()) > 1e-12:
        return None
    best, widest = None, 0.0
    for source in screen.shortlist(excess):
        chance = SIGNIFICANCE / (2 * len(screen.terms) if source >= 0 else 2)
        for shape in screen.shapes(source):
            new = _orthonormal(shape.columns - known @ (known.T @ shape.columns))
            if new.size and 10 * (known.shape[1] + new.shape[1]) <= len(excess):
                margin = np.sum((excess @ new) ** 2) / noise - chdtri(new.shape[1], chance)
                margin /= (
                    1 + 0.15 * new.shape[1]
                )  # a simple shape first: a later step may add to it
                best, widest = (shape, margin) if margin > widest + 1e-6 else (best, widest)
    return best


def _orthonormal(columns: Matrix) -> Matrix:
    """Of columns whose entries are about 1 in size, or else only rounding."""
    values, vectors = np.linalg.eigh(columns.T @ columns)
    real = values > 1e-6 * len(columns)
    basis: Matrix = columns @ (vectors[:, real] / np.sqrt(values[real]))
    return basis


class _Screen:
    """The sources that are worth a test."""

    def __init__(self, sources: Mapping[int, Vector]) -> None:
        self.terms = [source for source in sources if source >= 0]
        self._others = [source for source in sources if source < 0]
        self.shapes = cache(lambda source: list(_shapes(source, sources[source])))
        X = np.array([sources[term] for term in self.terms]).reshape(-1, len(sources[PREDICTION]))
        X -= X.mean(axis=1, keepdims=True)
        X = np.clip(X * ratio(1, X.std(axis=1, keepdims=True)), -3, 3)
        self._views = [x / np.sqrt(x.var(axis=1, keepdims=True) + 1e-6) for x in (X, np.abs(X))]

    def shortlist(self, excess: Vector) -> list[int]:
        """Of the terms, those that go with it most: by value, or by distance from their mean."""
        told = np.sum([(view @ excess) ** 2 for view in self._views], axis=0)
        foremost = np.argsort(-told, kind="stable")[:SHORTLIST]
        return [*self._others, *(self.terms[place] for place in foremost)]


def _shapes(source: int, values: Vector) -> Iterator[_Shape]:
    """A line and a parabola in the value's normal score, then free lines with 5 and 9 knots."""
    from scipy.special import ndtri

    edge = ROWS_AT_AN_END / len(values)
    shares = _SHARES.clip(edge, 1 - edge)
    knots = np.quantile(values, shares, method="nearest")
    apart = np.append(True, np.diff(knots) > 1e-9 * np.abs(knots).max())
    if apart.sum() < 2:
        return
    knots, scores = knots[apart], ndtri(shares[apart])
    free = np.eye(len(knots))
    coarse = np.array([np.interp(scores, scores[::2], row[::2]) for row in free[2::2]]).T
    at_rows = np.array([np.interp(values, knots, row) for row in free]).T
    for lines in (scores[:, None], np.column_stack([scores, scores**2]), coarse, free[:, 1:]):
        if lines.size:
            yield _Shape(source, knots, lines, at_rows @ lines)
