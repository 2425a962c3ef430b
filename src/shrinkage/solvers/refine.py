"""Iterative refinement of a least-squares fit, with residuals in double length."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from shrinkage.arrays import Array, Matrix, Vector
from shrinkage.design.problems.base import Problem
from shrinkage.runtime.jit import strict_kernel
from shrinkage.runtime.threads import parallel_map
from shrinkage.table.encoding.batch import Batch
from shrinkage.table.source import Source

ROUNDS = 2


def refined(
    source: Source, problem: Problem, factor: Matrix, beta: Matrix, intercepts: Vector
) -> tuple[Matrix, Vector]:
    """Solve XᵀWX·δ = XᵀW·r for the correction, where `factor`·`factor`ᵀ is the inverse."""
    margins, centre = problem.margins, problem.units.centre
    beyond_centre = ((margins.anchor - margins.mean) + margins.offset)[: margins.width, None]
    for _ in range(ROUNDS):
        job = partial(_residual_sums, centre, np.ascontiguousarray(beta.T), intercepts)
        sums = source.total(job, "refining the coefficients")
        both = (sums.high + sums.low).T
        gradient, residual_sum = both[:-1], both[-1] * problem.scaling.intercept
        step = factor @ (factor.T @ (gradient - beyond_centre * residual_sum))
        beta, intercepts = beta + step, intercepts + (residual_sum / margins.weight - centre @ step)
    return beta, intercepts


@dataclass(frozen=True, eq=False)
class _Sums:
    """For each response: Σw·r·(x − centre) by term, then Σw·r. Each is high + low."""

    high: Matrix
    low: Matrix

    def __add__(self, other: Self) -> Self:
        high, error = _two_sum.py_func(self.high, other.high)  # type: ignore[attr-defined]
        return type(self)(high, self.low + other.low + error)


def _residual_sums(centre: Vector, beta: Matrix, intercepts: Vector, batch: Batch) -> _Sums:
    def of_block(block: Batch) -> _Sums:
        X, weights = np.ascontiguousarray(block.dense()), block.row_weights
        high, low = np.zeros((2, len(beta), len(centre) + 1))
        for each, y in enumerate(np.ascontiguousarray(block.responses.T)):
            _accumulate(X, y, weights, centre, beta[each], intercepts[each], high[each], low[each])
        return _Sums(high, low)

    first, *rest = parallel_map(of_block, batch.blocks(), 10 * len(batch) * beta.size)
    return sum(rest, first)


@strict_kernel
def _two_sum(a: float, b: float) -> tuple[float, float]:
    """The rounded sum, and exactly what the rounding lost (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@strict_kernel
def _two_product(a: float, b: float) -> tuple[float, float]:
    """The rounded product, and exactly what the rounding lost (Dekker)."""
    split = 2.0**27 + 1
    a_high, b_high = split * a - (split * a - a), split * b - (split * b - b)
    a_low, b_low, product = a - a_high, b - b_high, a * b
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


@strict_kernel
def _accumulate(
    X: Matrix,
    y: Vector,
    weights: Vector,
    centre: Vector,
    beta: Vector,
    intercept: float,
    high: Array,
    low: Array,
) -> None:
    width = len(beta)
    for i in range(len(y)):
        residual, residual_low = _two_sum(y[i], -intercept)
        for j in range(width):
            product, product_low = _two_product(X[i, j], beta[j])
            residual, lost = _two_sum(residual, -product)
            residual_low += lost - product_low
        residual, residual_low = _two_sum(residual, residual_low)
        residual, lost = _two_product(residual, weights[i])
        residual_low = residual_low * weights[i] + lost
        for j in range(width):
            x, x_low = _two_sum(X[i, j], -centre[j])
            product, product_low = _two_product(x, residual)
            high[j], lost = _two_sum(high[j], product)
            low[j] += lost + product_low + x * residual_low + x_low * residual
        high[width], lost = _two_sum(high[width], residual)
        low[width] += lost + residual_low
